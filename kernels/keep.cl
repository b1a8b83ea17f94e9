// Takes a plane's samples from the original where a Python function left their pixels alone, and
// else from its converted result. An item does 16 of the plane's pixels.
// plan/keep.py says the same in NumPy.
//   PIXEL_BYTES, RGB_BYTES  a pixel of the plane, and of the function's arrays
//   ACROSS, DOWN            how many of the arrays' pixels one of the plane's stands for

typedef union {
    uchar16 blocks[ACROSS * RGB_BYTES];
    uchar bytes[16][ACROSS][RGB_BYTES];
} Changes;

typedef union {
    uchar16 blocks[PIXEL_BYTES];
    uchar bytes[16][PIXEL_BYTES];
} Mask;

VK_KERNEL void keep(VK_TARGET(target), VK_SOURCE(converted), VK_SOURCE(original),
                    VK_SOURCE(returned), VK_SOURCE(given), int by_field)
{
    int x = get_global_id(0) * 16, y = get_global_id(1);
    if (x * PIXEL_BYTES >= VK_ROW_BYTES(target) || y >= VK_ROWS(target))
        return;
    Changes changes;
    uchar16 all = (uchar16)0;
#pragma unroll
    for (int i = 0; i < ACROSS * RGB_BYTES; i++) {
        uchar16 block = (uchar16)0;
#pragma unroll
        for (int down = 0; down < DOWN; down++) {
            int row = by_field ? (y & ~1) * DOWN + (y & 1) + 2 * down : y * DOWN + down;
            int at = x * ACROSS * RGB_BYTES + 16 * i;
            row = row < VK_ROWS(given) ? row : VK_ROWS(given) - 1;
            block |= vk_read_block(VK_PASS(returned), at, row) ^ vk_read_block(VK_PASS(given), at, row);
        }
        changes.blocks[i] = block;
        all |= block;
    }
    Mask mask;
#pragma unroll
    for (int i = 0; i < PIXEL_BYTES; i++)
        mask.blocks[i] = (uchar16)0;
    if (as_ulong2(all).x | as_ulong2(all).y) {
        int count = VK_ROW_BYTES(given) / RGB_BYTES - x * ACROSS;  // what lies past it is padding
        for (int pixel = 0; pixel < 16; pixel++) {
            uchar bits = 0;
#pragma unroll
            for (int i = 0; i < ACROSS * RGB_BYTES; i++)
                if (pixel * ACROSS + i / RGB_BYTES < count)
                    bits |= changes.bytes[pixel][i / RGB_BYTES][i % RGB_BYTES];
#pragma unroll
            for (int i = 0; i < PIXEL_BYTES; i++)
                mask.bytes[pixel][i] = bits ? 255 : 0;
        }
    }
#pragma unroll
    for (int i = 0; i < PIXEL_BYTES; i++) {
        int at = x * PIXEL_BYTES + 16 * i;
        if (at < VK_ROW_BYTES(target))
            vk_write_block(VK_PASS(target), at, y,
                           (vk_read_block(VK_PASS(converted), at, y) & mask.blocks[i])
                               | (vk_read_block(VK_PASS(original), at, y) & ~mask.blocks[i]));
    }
}
