"""A stand-in for an NVIDIA GPU, so that the logic around one is tested anywhere. Its memory is the
host's, its decoder is software, and the kernels run on whichever OpenCL device there is."""

import contextlib
import ctypes

import av
import numpy as np
import pyopencl as cl

from vidkernel.devices.cuda.gpu import Lease
from vidkernel.devices.opencl.sharing import SharedBlock, Sharing
from vidkernel.picture.memory import CudaMemory, aligned_bytes

ENGINES = 2
MARK = 7  # a type of picture that these codecs don't have, for the frames that are "on the GPU"
PACKINGS = {"yuv420p": "nv12", "yuvj420p": "nv12", "yuv420p10le": "p010le"}


def rows_at(address, pitch, row_bytes, rows):
    memory = (ctypes.c_uint8 * (pitch * (rows - 1) + row_bytes)).from_address(address)
    return np.ndarray((rows, row_bytes), np.uint8, memory, strides=(pitch, 1))


def start_of(region):
    base = region.memory.ctypes.data if region.on_host else region.memory.address
    return base + region.offset


class FakeGpu:
    number, decoding_engines = 0, ENGINES
    current = contextlib.nullcontext

    def allocate(self, size, is_for_a_frame=False):
        lease = Lease()
        lease.memory = np.full(max(size, 1), 0xA5, np.uint8)
        return CudaMemory(lease.memory.ctypes.data, 0, lease)

    def wait(self, for_all_streams=False):
        """Its copies are done at once."""

    def copy(self, source, target, row_bytes, rows):
        self.queue_copy(
            start_of(source), source.pitch, start_of(target), target.pitch, row_bytes, rows
        )

    def queue_copy(self, source, source_pitch, target, pitch, row_bytes, rows):
        rows_at(target, pitch, row_bytes, rows)[:] = rows_at(source, source_pitch, row_bytes, rows)


class FakeSharing(Sharing):
    def __init__(self, runtime):
        self.gpu, self._context = FakeGpu(), runtime.context

    def take(self, size):
        memory = aligned_bytes(size)
        buffer = cl.Buffer(self._context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        return SharedBlock(buffer, CudaMemory(memory.ctypes.data, 0, memory), size)

    def give_back(self, block):
        """Python frees it."""

    @contextlib.contextmanager
    def acquired(self, block, queue):
        """Copies both ways, for a device that keeps a copy of the host's memory."""
        cl.enqueue_copy(queue, block.buffer, block.cuda.owner)
        yield
        cl.enqueue_copy(queue, block.cuda.owner, block.buffer)


class FakeNvdec:
    """`given` counts the frames that all of them have given."""

    given, is_hwaccel = 0, True

    def __init__(self, codec, gpu):
        vars(self)["software"] = av.CodecContext.create(codec, "r")

    def __getattr__(self, name):
        return getattr(self.software, name)

    def __setattr__(self, name, value):
        setattr(self.software, name, value)

    def decode(self, packet):
        frames = [
            frame.reformat(
                format=PACKINGS[frame.format.name],
                src_color_range=frame.color_range,
                dst_color_range=frame.color_range,
                threads=1,
            )
            for frame in self.software.decode(packet)
        ]
        for frame in frames:
            frame.pict_type = MARK
        FakeNvdec.given += len(frames)
        return frames


def install(monkeypatch):
    def replace(name, value, *modules):
        for module in modules:
            monkeypatch.setattr(f"vidkernel.{module}.{name}", value)

    users = (
        "graph.frame media.av_frames media.reading.decoder media.writing.frame_encoder api.stage"
    )
    replace("is_on_cuda", lambda frame: frame.pict_type == MARK, *users.split())
    replace("_gpu", lambda number: FakeGpu(), "devices.cuda.gpu")
    replace("_gpu_count", lambda: 1, "devices.cuda.gpu")
    replace("_sharing_on", FakeSharing, "devices.opencl.sharing")
    replace("nvidia_gpu", lambda backend: 0, "devices.opencl.device_backend.DeviceBackend")
    replace("_new_decoder", FakeNvdec, "media.reading.cuda_decoders")
    replace("_idle", [], "media.reading.cuda_decoders")
    replace("_idle", [], "devices.opencl.batcher")
    monkeypatch.setattr(FakeNvdec, "given", 0)
