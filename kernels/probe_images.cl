// Stands in for a user's kernel when a device is proved. Each quarter of the rows reads the source
// in its own way, and probes.py works out the same in NumPy.

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE
                          | CLK_FILTER_NEAREST;
constant sampler_t around = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
constant sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE
                            | CLK_FILTER_LINEAR;

kernel void probe_images(write_only image2d_t dst, read_only image2d_t src)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1)), size = get_image_dim(src);
    float2 middle = convert_float2(at) + 0.5f;
    int quarter = at.y * 4 / size.y;
    float4 value;
    if (quarter == 0)
        value = read_imagef(src, edge, (int2)(at.x, size.y - 1 - at.y));
    else if (quarter == 1)
        value = read_imagef(src, edge, at - (int2)(1, 0));
    else if (quarter == 2)
        value = read_imagef(src, around, (middle + (float2)(3, 0)) / convert_float2(size));
    else
        value = read_imagef(src, smooth, middle - (float2)(0.5f, 0));
    write_imagef(dst, at, value);
}
