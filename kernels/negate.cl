// Makes a negative. An item does 16 samples. Built with SAMPLE_BYTES.

VK_KERNEL void negate(VK_TARGET(target), VK_SOURCE(source), int peak, int shift)
{
    int x = get_global_id(0) * 16, y = get_global_id(1);
    if (x * SAMPLE_BYTES >= VK_ROW_BYTES(target) || y >= VK_ROWS(target))
        return;
    int16 samples = vk_read_samples(VK_PASS(source), SAMPLE_BYTES, x, y) >> shift;
    vk_write_samples(VK_PASS(target), SAMPLE_BYTES, x, y, (peak - samples) << shift);
}
