// For FFmpeg's program_opencl, and so for ours.

const sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

__kernel void flip(__write_only image2d_t dst, unsigned int index, __read_only image2d_t src)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, at, read_imagef(src, edge, (int2)(at.x, get_image_height(src) - 1 - at.y)));
}

__kernel void five_taps(__write_only image2d_t dst, unsigned int index, __read_only image2d_t src)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 around = read_imagef(src, edge, at + (int2)(1, 0)) + read_imagef(src, edge, at - (int2)(1, 0))
                    + read_imagef(src, edge, at + (int2)(0, 1)) + read_imagef(src, edge, at - (int2)(0, 1));
    write_imagef(dst, at, 2.0f * read_imagef(src, edge, at) - 0.25f * around);
}
