// Makes 16-bit samples from floats between 0 and 1. An item does 16 of them.
// plan/unpack.py says the same in NumPy.

VK_INLINE int4 quantised(VK_SOURCE(source), int x, int y)
{
    float4 values = as_float4(vk_read_block(VK_PASS(source), 4 * x, y));
    values = values > 0 ? values : 0;  // also catches NaN
    values = values < 1 ? values : 1;
    // One product and no sum, which a compiler could fuse and so round in another way.
    return (VK_CONVERT(int4, values * 131070.0f) + 1) >> 1;
}

VK_KERNEL void quantise(VK_TARGET(target), VK_SOURCE(source))
{
    int x = get_global_id(0) * 16, y = get_global_id(1);
    if (2 * x >= VK_ROW_BYTES(target) || y >= VK_ROWS(target))
        return;
    int16 samples = (int16)(quantised(VK_PASS(source), x, y), quantised(VK_PASS(source), x + 4, y),
                            quantised(VK_PASS(source), x + 8, y),
                            quantised(VK_PASS(source), x + 12, y));
    vk_write_samples(VK_PASS(target), 2, x, y, samples);
}
