// Kernels as people write them for FFmpeg's program_opencl: no bounds checks.

const sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

__kernel void flip(__write_only image2d_t dst, unsigned int index, __read_only image2d_t src)
{
    const sampler_t plain = CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, at, read_imagef(src, plain, (int2)(at.x, get_global_size(1) - 1 - at.y)));
}

float4 near(__read_only image2d_t image, sampler_t how, int x, int y)
{
    return read_imagef(image, how, (int2)(get_global_id(0) + x, get_global_id(1) + y));
}

__kernel void five_taps(__write_only image2d_t dst, unsigned int index, __read_only image2d_t src)
{
    __constant float weights[2] = {2.0f, -0.25f};
    float4 around = near(src, edge, 1, 0) + near(src, edge, -1, 0) + near(src, edge, 0, 1)
                    + near(src, edge, 0, -1);
    write_imagef(dst, (int2)(get_global_id(0), get_global_id(1)),
                 weights[0] * near(src, edge, 0, 0) + weights[1] * around);
}

__kernel void scroll(__write_only image2d_t dst, unsigned int index, __read_only image2d_t src)
{
    const sampler_t border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    write_imagef(dst, (int2)(get_global_id(0), get_global_id(1)), near(src, border, 3 * index, -2));
}

__kernel void blend(__write_only image2d_t dst, unsigned int index, __read_only image2d_t one,
                    __read_only image2d_t other)
{
    write_imagef(dst, (int2)(get_global_id(0), get_global_id(1)),
                 0.75f * near(one, edge, 0, 0) + 0.25f * near(other, edge, 0, 0));
}

__kernel void asks_format(__write_only image2d_t dst, unsigned int index, __read_only image2d_t src)
{
#ifdef ASK_FORMAT
    if (get_image_channel_data_type(src) == CLK_UNORM_INT8)
#endif
        write_imagef(dst, (int2)(get_global_id(0), get_global_id(1)), 1 - near(src, edge, 0, 0));
}
