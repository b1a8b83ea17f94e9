// Corrects radial lens distortion. A negative k1 straightens a wide lens's bulging lines.
// The radius is 1 at the corners, and the centre is a share of the width and the height.
//   --vf kernel=undistort:k1=-0.2:k2=0.02

constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE
                            | CLK_FILTER_LINEAR;

kernel void undistort(write_only image2d_t dst, read_only image2d_t src, int2 frame_size,
                      float k1 = -0.1f, float k2 = 0, float2 centre = (float2)(0.5f, 0.5f))
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 offset = (convert_float2(at) + 0.5f) / convert_float2(get_image_dim(dst)) - centre;
    float2 size = convert_float2(frame_size), in_pixels = offset * size;
    float r2 = 4 * dot(in_pixels, in_pixels) / dot(size, size);
    write_imagef(dst, at, read_imagef(src, smooth, centre + offset * (1 + (k1 + k2 * r2) * r2)));
}
