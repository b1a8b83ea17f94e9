"""Writes frames into a mapped OpenGL buffer, bottom row first as OpenGL wants them, and reads
them back: python opengl_buffer.py IN. Needs moderngl, and EGL; no display."""

import ctypes
import itertools
import sys

import av
import moderngl
import numpy as np

import vidkernel

PIXEL_UNPACK_BUFFER, WRITE_ONLY = 0x88EC, 0x88B9

context = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
gl = ctypes.CDLL("libGL.so.1")  # moderngl can't map a buffer
gl.glMapBuffer.restype = ctypes.c_void_p

with av.open(sys.argv[1]) as clip, vidkernel.Stage("vflip") as stage:
    width, height = (
        clip.streams.video[0].codec_context.width,
        clip.streams.video[0].codec_context.height,
    )
    buffer = context.buffer(reserve=width * height * 3 // 2)
    source = stage.surface(width, height, "nv12")
    for frame in itertools.islice(clip.decode(video=0), 3):
        nv12 = frame.to_ndarray(format="nv12")
        with source.mapped() as (y, uv):
            y[:], uv[:] = nv12[:height], nv12[height:].reshape(uv.shape)

        # The address holds only while OpenGL has the buffer mapped, so register it for that long.
        gl.glBindBuffer(PIXEL_UNPACK_BUFFER, buffer.glo)
        address = gl.glMapBuffer(PIXEL_UNPACK_BUFFER, WRITE_ONLY)
        target = stage.register((ctypes.c_ubyte * buffer.size).from_address(address), width, height)
        stage.process_surface(source, target).result()
        target.release()
        gl.glUnmapBuffer(PIXEL_UNPACK_BUFFER)

        stored = np.frombuffer(buffer.read(), np.uint8).reshape(nv12.shape)
        expected = np.vstack([nv12[:height][::-1], nv12[height:][::-1]])
        print("upside down in OpenGL's buffer:", np.array_equal(stored, expected))
