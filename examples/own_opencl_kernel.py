"""Your kernel, our flip, your kernel again: one queue, and no trip through the host."""

import numpy as np
import pyopencl as cl

import vidkernel

WIDTH, HEIGHT = 64, 48
SOURCE = """
kernel void draw(global uchar *nv12) { nv12[get_global_id(0)] = get_global_id(0) / 64; }
kernel void invert(global uchar *nv12) { nv12[get_global_id(0)] ^= 255; }
"""

with vidkernel.Stage() as chooser:  # any context of your own will do; this one is known to work
    assert chooser.context, "there is no OpenCL device"
    context = cl.Context(chooser.context.devices)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
size = WIDTH * HEIGHT * 3 // 2
drawn, flipped = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for _ in range(2))

with vidkernel.Stage("vflip", queue=queue) as stage:
    source, target = (stage.register(buffer, WIDTH, HEIGHT) for buffer in (drawn, flipped))
    program.draw(queue, (size,), None, drawn)
    stage.process_surface(source, target)
    program.invert(queue, (size,), None, flipped)

result = np.empty((HEIGHT * 3 // 2, WIDTH), np.uint8)
cl.enqueue_copy(queue, result, flipped)
print("first column:", result[:4, 0].tolist())
