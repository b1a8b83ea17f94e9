// The doctor's image test: one sample from an image whose texels hold their own (x, y).

constant sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE
                            | CLK_FILTER_LINEAR;

#if defined IMAGE_3D
#define IMAGE image3d_t
#define WHERE linear, (float4)(2.25f, 1.75f, 0.5f, 0)
#elif defined IMAGE_2D
#define IMAGE image2d_t
#define WHERE linear, (float2)(2.25f, 1.75f)
#elif defined IMAGE_2D_ARRAY
#define IMAGE image2d_array_t
#define WHERE linear, (float4)(2.25f, 1.75f, 0, 0)
#elif defined IMAGE_1D_ARRAY
#define IMAGE image1d_array_t
#define WHERE linear, (float2)(2.25f, 1.75f)
#else
#define IMAGE image1d_buffer_t
#define WHERE 2
#endif

kernel void sample_image(read_only IMAGE image, global float4 *result)
{
    *result = read_imagef(image, WHERE);
}
