"""Shows what has moved since the frame before, with a kernel.

python examples/frame_difference.py IN OUT
"""

import sys

import vidkernel

SOURCE = """
kernel void difference(write_only image2d_t dst, read_only image2d_t src,
                       read_only image2d_t previous)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, at, fabs(read_imagef(src, at) - read_imagef(previous, at)));
}
"""

vidkernel.transcode(
    sys.argv[1], sys.argv[2], ["format=gray", vidkernel.Kernel.from_source(SOURCE)], codec="ffv1"
)
