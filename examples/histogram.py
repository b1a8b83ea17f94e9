"""Counts each frame's luma values on the device, and prints the commonest.

python examples/histogram.py IN
"""

import sys

import av
import numpy as np
from numpy.typing import NDArray

import vidkernel

SOURCE = """
kernel void count(write_only image2d_t dst, read_only image2d_t src, int plane, global uint *counts)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sample = read_imagef(src, at);
    if (plane == 0)
        atomic_inc(counts + (int)(255 * sample.x + 0.5f));
    write_imagef(dst, at, sample);
}
"""


def show(counts: NDArray[np.uint32], index: int) -> None:
    print(index, counts.argmax(), counts.max())


kernel = vidkernel.Kernel.from_source(SOURCE, counts=vidkernel.Output(256, "uint32", show))
with av.open(sys.argv[1]) as clip, vidkernel.Stage(kernel) as stage:
    for frame in clip.decode(video=0):
        stage.process(frame)
