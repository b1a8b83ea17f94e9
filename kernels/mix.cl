// Makes each sample a weighted sum of up to three planes' samples: depth, range and matrix
// conversions. An item does 16 samples. Built with TERMS, SOURCE_BYTES, SAMPLE_BYTES, MIX_BITS
// and DITHERS.

#define TERM(plane, weight) \
    VK_CONVERT(long16, vk_read_samples(VK_PASS(plane), SOURCE_BYTES, x, y) >> source_shift) * weight

VK_KERNEL void mix_planes(VK_TARGET(target),
#if TERMS > 0
                       VK_SOURCE(a), VK_SOURCE(b), VK_SOURCE(c),
#endif
                       long4 weights, int source_shift, int peak, int shift)
{
    int x = get_global_id(0) * 16, y = get_global_id(1);
    if (x * SAMPLE_BYTES >= VK_ROW_BYTES(target) || y >= VK_ROWS(target))
        return;
    long16 sum = weights.w;
#if TERMS > 0
    sum += TERM(a, weights.x);
    if (TERMS > 1) sum += TERM(b, weights.y);
    if (TERMS > 2) sum += TERM(c, weights.z);
#endif
    if (DITHERS)  // in place of the half that the bias has for rounding
        sum += VK_CONVERT(long16, (vk_dither(y) - 64) * (1 << (MIX_BITS - 7)));
    int16 samples = vk_clip(VK_CONVERT(int16, sum >> MIX_BITS), peak);
    vk_write_samples(VK_PASS(target), SAMPLE_BYTES, x, y, samples << shift);
}
