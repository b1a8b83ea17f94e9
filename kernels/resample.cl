// Makes each row a weighted sum of source rows. An item does RUNS runs of 16 samples.
// Built with SAMPLE_BYTES, WEIGHT_BITS and RUNS. `taps` holds (row, weight) pairs, row by row.

#define TOGETHER (RUNS < 4 ? 1 : 4)  // runs that share the work of looking up each tap

#if SAMPLE_BYTES == 1
#define READ_WHOLE(x, row) VK_CONVERT(int16, vk_read16(VK_PASS(source), x, row))
#else
#define READ_WHOLE(x, row) vk_read_samples(VK_PASS(source), SAMPLE_BYTES, x, row)
#endif

VK_INLINE void finish(VK_TARGET(target), int x, int y, int16 sum, int peak, int shift)
{
    sum = (sum + (1 << (WEIGHT_BITS + shift - 1))) >> (WEIGHT_BITS + shift);
    vk_write_samples(VK_PASS(target), SAMPLE_BYTES, x, y, vk_clip(sum, peak) << shift);
}

VK_KERNEL void resample(VK_TARGET(target), VK_SOURCE(source), global const short2 *taps,
                        int tap_count, int peak, int shift)
{
    int x = get_global_id(0) * 16 * RUNS, y = get_global_id(1);
    if (y >= VK_ROWS(target))
        return;
    if (SAMPLE_BYTES == 1) {  // lets the compiler use saturating packs
        peak = 255;
        shift = 0;
    }
    taps += y * tap_count;
    int end = min(x + 16 * RUNS, VK_ROW_BYTES(target) / SAMPLE_BYTES);
    for (; x + 16 * TOGETHER <= end; x += 16 * TOGETHER) {
        int16 sums[TOGETHER] = {0};
        for (int i = 0; i < tap_count; i++) {
            short2 tap = taps[i];
#pragma unroll
            for (int run = 0; run < TOGETHER; run++)
                sums[run] += READ_WHOLE(x + 16 * run, tap.x) * VK_CONVERT(int16, (short16)tap.y);
        }
#pragma unroll
        for (int run = 0; run < TOGETHER; run++)
            finish(VK_PASS(target), x + 16 * run, y, sums[run], peak, shift);
    }
    for (; x < end; x += 16) {
        int16 sum = 0;
        for (int i = 0; i < tap_count; i++)
            sum += vk_read_samples(VK_PASS(source), SAMPLE_BYTES, x, taps[i].x) * (int)taps[i].y;
        finish(VK_PASS(target), x, y, sum, peak, shift);
    }
}
