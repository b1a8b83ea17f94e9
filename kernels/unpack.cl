// Makes luma, or pairs of chroma samples, from packed RGB. An item does RUNS runs of 16 pixels.
// plan/unpack.py says the same in NumPy.
//   SOURCE_BYTES, SAMPLE_BYTES  a sample of the source, and of the target
//   CHROMA                      each pair is made from the mean of two pixels in each of ROWS rows

#define DEINTERLEAVE_3(type, from, to) \
    to[0] = (type)(from[0].s0369, from[0].scf, from[1].s258b, from[1].se, from[2].s147a, from[2].sd); \
    to[1] = (type)(from[0].s147a, from[0].sd, from[1].s0369, from[1].scf, from[2].s258b, from[2].se); \
    to[2] = (type)(from[0].s258b, from[0].se, from[1].s147a, from[1].sd, from[2].s0369, from[2].scf)

VK_INLINE void add_pixels(VK_SOURCE(source), int x, int y, int16 *sums)
{
#if SOURCE_BYTES == 1  // bytes are shuffled four times as fast
    uchar16 packed[3], channels[3];
#pragma unroll
    for (int i = 0; i < 3; i++)
        packed[i] = vk_read_block(VK_PASS(source), 3 * x + 16 * i, y);
    DEINTERLEAVE_3(uchar16, packed, channels);
#else
    int16 packed[3], channels[3];
#pragma unroll
    for (int i = 0; i < 3; i++)
        packed[i] = vk_read_samples(VK_PASS(source), 2, 3 * x + 16 * i, y);
    DEINTERLEAVE_3(int16, packed, channels);
#endif
#pragma unroll
    for (int i = 0; i < 3; i++)
        sums[i] += VK_CONVERT(int16, channels[i]);
}

VK_KERNEL void unpack(VK_TARGET(target), VK_SOURCE(source), int8 first, int8 second, int peak,
                      int shift)
{
    int x = get_global_id(0) * 16 * RUNS, y = get_global_id(1);
    if (y >= VK_ROWS(target))
        return;
    int end = min(x + 16 * RUNS, VK_ROW_BYTES(target) / SAMPLE_BYTES);
    for (; x < end; x += 16) {
        int16 c[3] = {(int16)0, (int16)0, (int16)0};
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            add_pixels(VK_PASS(source), x, ROWS * y + row, c);
#if CHROMA
#pragma unroll
        for (int i = 0; i < 3; i++)  // both pixels of a pair get its mean
            c[i] = (c[i] + c[i].s1032547698badcfe + ROWS) >> ROWS;
        int16 is_second = (int16)(0, -1, 0, -1, 0, -1, 0, -1, 0, -1, 0, -1, 0, -1, 0, -1);
        int16 samples = is_second ? vk_weigh(c[0], c[1], c[2], second)
                                  : vk_weigh(c[0], c[1], c[2], first);
#else
        int16 samples = vk_weigh(c[0], c[1], c[2], first);
#endif
        vk_write_samples(VK_PASS(target), SAMPLE_BYTES, x, y, vk_clip(samples, peak) << shift);
    }
}
