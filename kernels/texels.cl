// Between a plane and an image with one pixel a texel, which is what users' kernels are written
// for. The image may have more channels than the plane. An item does 16 pixels.
// Built with SAMPLE_BYTES, CHANNELS, SHIFT, ONE (the sample that means 1.0) and PEAK.

#define PIXEL_BYTES (SAMPLE_BYTES * CHANNELS)

typedef union {
    uchar16 blocks[PIXEL_BYTES];
#if SAMPLE_BYTES == 1
    uchar samples[16][CHANNELS];
#elif SAMPLE_BYTES == 2
    ushort samples[16][CHANNELS];
#else
    float samples[16][CHANNELS];
#endif
} Run;

#if SAMPLE_BYTES == 4  // floats, as between two passes
#define TO_TEXEL(sample) (sample)
#define FROM_TEXEL(texel) (texel)
#else
#define TO_TEXEL(sample) (((sample) >> SHIFT) / (float)ONE)
#define FROM_TEXEL(texel) (min((int)((texel) * ONE + 0.5f), PEAK) << SHIFT)
#endif
kernel void to_texels(write_only image2d_t image, VK_SOURCE(plane))
{
    int x = get_global_id(0) * 16, y = get_global_id(1);
    int count = min(16, VK_ROW_BYTES(plane) / PIXEL_BYTES - x);
    if (y >= VK_ROWS(plane))
        return;
    Run run;
    for (int i = 0; i * 16 < count * PIXEL_BYTES; i++)
        run.blocks[i] = vk_read_block(VK_PASS(plane), x * PIXEL_BYTES + i * 16, y);
    for (int i = 0; i < count; i++) {
        float texel[4] = {0, 0, 0, 1};
        for (int channel = 0; channel < CHANNELS; channel++)
            texel[channel] = TO_TEXEL(run.samples[i][channel]);
        write_imagef(image, (int2)(x + i, y), vload4(0, texel));
    }
}

kernel void from_texels(VK_TARGET(plane), read_only image2d_t image)
{
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int x = get_global_id(0) * 16, y = get_global_id(1);
    int count = min(16, VK_ROW_BYTES(plane) / PIXEL_BYTES - x);
    if (y >= VK_ROWS(plane))
        return;
    Run run = {{(uchar16)0}};
    for (int i = 0; i < count; i++) {
        float texel[4];
        vstore4(read_imagef(image, nearest, (int2)(x + i, y)), 0, texel);
        for (int channel = 0; channel < CHANNELS; channel++)
            run.samples[i][channel] = FROM_TEXEL(texel[channel]);
    }
    for (int i = 0; i * 16 < count * PIXEL_BYTES; i++)
        vk_write_block(VK_PASS(plane), x * PIXEL_BYTES + i * 16, y, run.blocks[i]);
}
