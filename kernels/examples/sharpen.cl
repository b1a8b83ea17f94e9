// Sharpens by taking each pixel further from the mean of its four neighbours.
//   --vf kernel=sharpen:amount=1.5

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE
                          | CLK_FILTER_NEAREST;

kernel void sharpen(write_only image2d_t dst, read_only image2d_t src, float amount = 1.0f)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 centre = read_imagef(src, edge, at);
    float4 around = read_imagef(src, edge, at + (int2)(1, 0))
                    + read_imagef(src, edge, at - (int2)(1, 0))
                    + read_imagef(src, edge, at + (int2)(0, 1))
                    + read_imagef(src, edge, at - (int2)(0, 1));
    write_imagef(dst, at, centre + amount * (centre - 0.25f * around));
}
