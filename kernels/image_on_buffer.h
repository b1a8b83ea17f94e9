// OpenCL's 2D image functions on a plane in a buffer. A user's image kernel, compiled unchanged
// after this header, runs without the slow image emulation of CPU runtimes.
// Built with VK_SAMPLE (a type), VK_SHIFT, VK_ONE (the sample that means 1.0) and VK_PEAK.

typedef struct {
    global uchar *first_row;
    long pitch;
    int width, height, channels;
    int is_float;  // as between two passes
} vk_image;

// A write_only image. It is a type of its own, so that neither kind can be used as the other.
typedef struct {
    global uchar *first_row;
    long pitch;
    int width, height, channels, is_float;
} vk_target;

// Tells the compiler that a side is small and positive, which spares it many checks.
#define VK_SIZE(side) ((int)(((side) - 1) & 0x7fff) + 1)

#undef CLK_NORMALIZED_COORDS_FALSE
#undef CLK_NORMALIZED_COORDS_TRUE
#undef CLK_ADDRESS_NONE
#undef CLK_ADDRESS_CLAMP_TO_EDGE
#undef CLK_ADDRESS_CLAMP
#undef CLK_ADDRESS_REPEAT
#undef CLK_ADDRESS_MIRRORED_REPEAT
#undef CLK_FILTER_NEAREST
#undef CLK_FILTER_LINEAR
#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 16
#define CLK_FILTER_LINEAR 32
#define VK_ADDRESSING(sampler) ((sampler) & 14)

#define VK_OVERLOAD VK_INLINE __attribute__((overloadable))

// Plain comparisons and casts: a runtime's own min, clamp and floor may be calls that aren't
// inlined in time for the work-items to be vectorised.
VK_INLINE int vk_clamp(int value, int size)
{
    // The first test is the launch's own bounds check, so it is free for a pixel's own place.
    return (uint)value < (uint)size ? value : value < 0 ? 0 : size - 1;
}

VK_INLINE int vk_floor(float value)
{
    value = value > -1e9f ? value : -1e9f;  // also catches NaN
    value = value < 1e9f ? value : 1e9f;
    int whole = (int)value;
    return whole - (value < whole);
}

VK_INLINE global VK_SAMPLE *vk_pixel(vk_image image, int x, int y)
{
    return (global VK_SAMPLE *)(image.first_row + image.pitch * y) + x * image.channels;
}

VK_INLINE global float *vk_floats(vk_image image, int x, int y)
{
    return (global float *)(image.first_row + image.pitch * y) + x * image.channels;
}

VK_INLINE float vk_sample(vk_image image, int x, int y, int channel)
{
    if (channel >= image.channels)
        return channel == 3;
    if (image.is_float)
        return vk_floats(image, x, y)[channel];
    return (vk_pixel(image, x, y)[channel] >> VK_SHIFT) * (1.0f / VK_ONE);
}

// With no address mode, OpenCL leaves a read outside the image undefined. It gets the border
// colour, as FFmpeg's does on PoCL, and never foreign memory.
VK_INLINE float4 vk_fetch(vk_image image, int sampler, int x, int y)
{
    if (VK_ADDRESSING(sampler) != CLK_ADDRESS_CLAMP && VK_ADDRESSING(sampler) != CLK_ADDRESS_NONE) {
        x = vk_clamp(x, image.width);
        y = vk_clamp(y, image.height);
    } else if ((uint)x >= (uint)image.width || (uint)y >= (uint)image.height) {
        return (float4)(0, 0, 0, image.channels < 4);
    }
    return (float4)(vk_sample(image, x, y, 0), vk_sample(image, x, y, 1),
                    vk_sample(image, x, y, 2), vk_sample(image, x, y, 3));
}

VK_INLINE float vk_in_pixels(int sampler, float position, int size)
{
    if (!(sampler & CLK_NORMALIZED_COORDS_TRUE))
        return position;
    if (VK_ADDRESSING(sampler) == CLK_ADDRESS_REPEAT)
        position -= floor(position);
    if (VK_ADDRESSING(sampler) == CLK_ADDRESS_MIRRORED_REPEAT)
        position = fabs(position - 2 * rint(0.5f * position));
    return position * size;
}

VK_INLINE int vk_wrap(int sampler, int index, int size)
{
    if (VK_ADDRESSING(sampler) != CLK_ADDRESS_REPEAT)
        return index;
    return index < 0 ? index + size : index >= size ? index - size : index;
}

VK_OVERLOAD float4 vk_read_image(vk_image image, int2 at)
{
    return vk_fetch(image, CLK_ADDRESS_NONE, at.x, at.y);
}

VK_OVERLOAD float4 vk_read_image(vk_image image, int sampler, int2 at)
{
    return vk_fetch(image, sampler, at.x, at.y);
}

VK_OVERLOAD float4 vk_read_image(vk_image image, int sampler, float2 at)
{
    float u = vk_in_pixels(sampler, at.x, image.width);
    float v = vk_in_pixels(sampler, at.y, image.height);
    if (!(sampler & CLK_FILTER_LINEAR))
        return vk_fetch(image, sampler, vk_wrap(sampler, vk_floor(u), image.width),
                        vk_wrap(sampler, vk_floor(v), image.height));
    int x = vk_floor(u - 0.5f), y = vk_floor(v - 0.5f);
    float across = u - 0.5f - x, down = v - 0.5f - y;
    int left = vk_wrap(sampler, x, image.width), right = vk_wrap(sampler, x + 1, image.width);
    int top = vk_wrap(sampler, y, image.height), bottom = vk_wrap(sampler, y + 1, image.height);
    return (1 - down) * ((1 - across) * vk_fetch(image, sampler, left, top)
                         + across * vk_fetch(image, sampler, right, top))
           + down * ((1 - across) * vk_fetch(image, sampler, left, bottom)
                     + across * vk_fetch(image, sampler, right, bottom));
}

VK_INLINE void vk_store(vk_image image, int2 at, int channel, float value)
{
    if (channel >= image.channels)
        return;
    if (image.is_float) {
        vk_floats(image, at.x, at.y)[channel] = value;
        return;
    }
    value = value * VK_ONE;
    value = value > 0 ? value : 0;
    value = value < VK_PEAK ? value : VK_PEAK;
    // Adding 2^23 leaves the nearest whole number, ties to even, in the low bits.
    vk_pixel(image, at.x, at.y)[channel] = as_uint(value + 0x1p23f) << VK_SHIFT;
}

VK_INLINE void vk_write_image(vk_target to, int2 at, float4 value)
{
    vk_image image = {to.first_row, to.pitch, to.width, to.height, to.channels, to.is_float};
    if ((uint)at.x >= (uint)image.width || (uint)at.y >= (uint)image.height)
        return;
    vk_store(image, at, 0, value.x);
    vk_store(image, at, 1, value.y);
    vk_store(image, at, 2, value.z);
    vk_store(image, at, 3, value.w);
}

#undef image2d_t
#undef sampler_t
#undef read_imagef
#undef write_imagef
#undef get_image_dim
#undef get_image_width
#undef get_image_height
#define image2d_t vk_image
#define sampler_t int
#define read_imagef vk_read_image
#define write_imagef vk_write_image
#define get_image_dim(image) ((int2)((image).width, (image).height))
#define get_image_width(image) ((image).width)
#define get_image_height(image) ((image).height)
#define read_only
#define write_only
#define __read_only
#define __write_only
