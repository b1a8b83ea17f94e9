// Makes each row a weighted sum of source rows. An item does RUNS runs of 16 samples.
// Built with SAMPLE_BYTES, WEIGHT_BITS and RUNS. `taps` holds (row, weight) pairs, row by row.

VK_KERNEL void resample(VK_TARGET(target), VK_SOURCE(source), global const int2 *taps, int tap_count,
                     int peak, int shift)
{
    int first = get_global_id(0) * 16 * RUNS, y = get_global_id(1);
    if (y >= VK_ROWS(target))
        return;
    taps += y * tap_count;
    int end = min(first + 16 * RUNS, VK_ROW_BYTES(target) / SAMPLE_BYTES);
    for (int x = first; x < end; x += 16) {
        int16 sum = 1 << (WEIGHT_BITS + shift - 1);
        for (int i = 0; i < tap_count; i++)
            sum += vk_read_samples(VK_PASS(source), SAMPLE_BYTES, x, taps[i].x) * taps[i].y;
        sum >>= WEIGHT_BITS + shift;
        sum = sum < 0 ? 0 : sum > peak ? peak : sum;
        vk_write_samples(VK_PASS(target), SAMPLE_BYTES, x, y, sum << shift);
    }
}
