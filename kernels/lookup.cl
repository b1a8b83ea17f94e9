// Looks each pixel's colour up in a three-dimensional table, and writes one plane of the results.
// An item does RUNS runs of 16 pixels. plan/lookup.py says the same in NumPy.
//   SOURCE_BYTES, SAMPLE_BYTES, CHANNELS  a source's samples; the target's, and how many a pixel
//   PAIRS           the second source has the second and third components side by side
//   DOWN_X, DOWN_Y  the first source has twice the target's samples
//   UP_X, UP_Y      the others have half of them
//   SITE_X, SITE_Y  where a chroma sample lies between two luma samples: 0, 1 (half way) or 2
//   SHAPED          each axis goes through a one-dimensional table first
//   DITHERS, FRACTION_BITS

#define ONE (1 << FRACTION_BITS)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define LANES_8 ((int8)(0, 1, 2, 3, 4, 5, 6, 7))
#define LANES_16 ((int16)(LANES_8, LANES_8 + 8))
#define WIDTH(plane, channels) (VK_ROW_BYTES(plane) / (SOURCE_BYTES * (channels)))

// Weights are quarters: of the luma before, on and after an even place; of a chroma neighbour.
#define BEFORE(site) ((site) == 0 ? 1 : 0)
#define ON(site) ((site) == 2 ? 0 : 2)
#define AFTER(site) (4 - BEFORE(site) - ON(site))
#define NEIGHBOUR(site, is_odd) ((is_odd) ? 2 - (site) : (site))

typedef struct { int16 u, v; } Chroma;
typedef struct { int16 corners[4], weights[4]; } Tetrahedron;

VK_INLINE int read_one(VK_SOURCE(plane), int x, int y)
{
    if (SOURCE_BYTES == 1)
        return vk_read1(VK_PASS(plane), x, y);
    return vk_read1(VK_PASS(plane), 2 * x, y) | vk_read1(VK_PASS(plane), 2 * x + 1, y) << 8;
}

#define READ_EIGHT(plane, x, y) vk_read_eight(VK_PASS(plane), SOURCE_BYTES, x, y)
#define READ(plane, x, y) vk_read_samples(VK_PASS(plane), SOURCE_BYTES, x, y)

// Each of these gives four times the value.
VK_INLINE int16 luma_row(VK_SOURCE(a), int x, int y)
{
    if (!DOWN_X)
        return 4 * READ(a, x, y);
    int16 first = READ(a, 2 * x, y), second = READ(a, 2 * x + 16, y);
    int16 even = (int16)(first.even, second.even), odd = (int16)(first.odd, second.odd);
    odd = 2 * (x + LANES_16) + 1 < WIDTH(a, 1) ? odd : even;
    int16 before = odd.s00123456789abcde;
    if (BEFORE(SITE_X))
        before.s0 = read_one(VK_PASS(a), GREATER(2 * x - 1, 0), y);
    return BEFORE(SITE_X) * before + ON(SITE_X) * even + AFTER(SITE_X) * odd;
}

VK_INLINE int16 doubled(int8 samples, VK_SOURCE(plane), int channel, int x, int y)
{
    int last = WIDTH(plane, 1 + PAIRS) - 1;
    int8 left = samples.s00123456, right = samples.s12345677;
    if (NEIGHBOUR(SITE_X, 0))
        left.s0 = read_one(VK_PASS(plane), GREATER(x - 1, 0) * (1 + PAIRS) + channel, y);
    if (NEIGHBOUR(SITE_X, 1))
        right.s7 = read_one(VK_PASS(plane), LESSER(x + 8, last) * (1 + PAIRS) + channel, y);
    right = x + LANES_8 < last ? right : samples;
    int16 result;
    result.even = 4 * samples + NEIGHBOUR(SITE_X, 0) * (left - samples);
    result.odd = 4 * samples + NEIGHBOUR(SITE_X, 1) * (right - samples);
    return result;
}

VK_INLINE Chroma chroma_row(VK_SOURCE(b), VK_SOURCE(c), int x, int y)
{
    Chroma row;
    if (UP_X && PAIRS) {
        int16 pairs = READ(b, x, y);
        row.u = doubled(pairs.even, VK_PASS(b), 0, x / 2, y);
        row.v = doubled(pairs.odd, VK_PASS(b), 1, x / 2, y);
    } else if (UP_X) {
        row.u = doubled(READ_EIGHT(b, x / 2, y), VK_PASS(b), 0, x / 2, y);
        row.v = doubled(READ_EIGHT(c, x / 2, y), VK_PASS(c), 0, x / 2, y);
    } else if (PAIRS) {
        int16 first = READ(b, 2 * x, y), second = READ(b, 2 * x + 16, y);
        row.u = 4 * (int16)(first.even, second.even);
        row.v = 4 * (int16)(first.odd, second.odd);
    } else {
        row.u = 4 * READ(b, x, y);
        row.v = 4 * READ(c, x, y);
    }
    return row;
}

// These two give sixteen times the value.
VK_INLINE int16 luma_at(VK_SOURCE(a), int x, int y)
{
    if (!DOWN_Y)
        return 4 * luma_row(VK_PASS(a), x, y);
    int16 sum = AFTER(SITE_Y) * luma_row(VK_PASS(a), x, LESSER(2 * y + 1, VK_ROWS(a) - 1));
    if (ON(SITE_Y))
        sum += ON(SITE_Y) * luma_row(VK_PASS(a), x, 2 * y);
    if (BEFORE(SITE_Y))
        sum += BEFORE(SITE_Y) * luma_row(VK_PASS(a), x, GREATER(2 * y - 1, 0));
    return sum;
}

VK_INLINE Chroma chroma_at(VK_SOURCE(b), VK_SOURCE(c), int x, int y)
{
    int row = UP_Y ? y / 2 : y, weight = UP_Y ? NEIGHBOUR(SITE_Y, y & 1) : 0;
    Chroma near = chroma_row(VK_PASS(b), VK_PASS(c), x, row), far = near;
    if (UP_Y) {
        int other = y & 1 ? LESSER(row + 1, VK_ROWS(b) - 1) : GREATER(row - 1, 0);
        far = chroma_row(VK_PASS(b), VK_PASS(c), x, other);
    }
    near.u = 4 * near.u + weight * (far.u - near.u);
    near.v = 4 * near.v + weight * (far.v - near.v);
    return near;
}

// From the cell's first corner, along the axes in the order of their fractions, to its last.
VK_INLINE Tetrahedron tetrahedron_at(int16 red, int16 green, int16 blue, int size)
{
    int16 red_cell = red >> FRACTION_BITS, green_cell = green >> FRACTION_BITS;
    int16 blue_cell = blue >> FRACTION_BITS;
    red &= ONE - 1;
    green &= ONE - 1;
    blue &= ONE - 1;
    int16 most = GREATER(red, green), least = LESSER(red, green);
    most = GREATER(most, blue);
    least = LESSER(least, blue);
    int16 middle = red + green + blue - most - least;
    // The first is always 1, but Oclgrind gives 255 where a vector's ?: picks a constant 1.
    int16 across = LESSER(size, 1), down = size, deep = size * size;
    Tetrahedron found;
    found.corners[0] = red_cell + size * (green_cell + size * blue_cell);
    found.corners[3] = found.corners[0] + (across + down + deep);
    found.corners[1] = found.corners[0] + (red == most ? across : green == most ? down : deep);
    found.corners[2] = found.corners[3] - (blue == least ? deep : green == least ? down : across);
    found.weights[0] = ONE - most;
    found.weights[1] = most - middle;
    found.weights[2] = middle - least;
    found.weights[3] = least;
    return found;
}

// The table has a ushort for each node where the target has one channel, and else uints of two.
VK_INLINE void interpolate(global const uchar *table, const Tetrahedron *where, int16 *sums)
{
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        int16 at = where->corners[corner], weight = where->weights[corner];
        if (CHANNELS == 1) {
            sums[0] += weight * VK_GATHER(int16, ((global const ushort *)table), at);
            continue;
        }
        at *= (CHANNELS + 1) / 2;
        int16 pair = VK_GATHER(int16, ((global const int *)table), at);
        sums[0] += weight * (pair & 0xFFFF);
        sums[1] += weight * (pair >> 16 & 0xFFFF);
        if (CHANNELS == 3)
            sums[2] += weight * VK_GATHER(int16, ((global const int *)table + 1), at);
    }
}

VK_INLINE void write_pixels(VK_TARGET(target), int x, int y, const int16 *channels)
{
    int16 runs[3] = {channels[0], 0, 0};
    if (CHANNELS == 2) {
        runs[0].even = channels[0].lo;
        runs[0].odd = channels[1].lo;
        runs[1].even = channels[0].hi;
        runs[1].odd = channels[1].hi;
    } else if (CHANNELS == 3) {
        VK_INTERLEAVE_3(int16, channels, runs);
    }
#pragma unroll
    for (int run = 0; run < CHANNELS; run++)
        if ((x * CHANNELS + 16 * run) * SAMPLE_BYTES < VK_ROW_BYTES(target))
            vk_write_samples(VK_PASS(target), SAMPLE_BYTES, x * CHANNELS + 16 * run, y, runs[run]);
}

VK_KERNEL void lookup(VK_TARGET(target), VK_SOURCE(a), VK_SOURCE(b), VK_SOURCE(c),
                      global const uchar *table, global const int *shaper,
                      int4 to_red, int4 to_green, int4 to_blue, int source_shift, int source_peak,
                      int weight_bits, int last_place, int size, int spare_bits, int peak, int shift)
{
    int x = get_global_id(0) * 16 * RUNS, y = get_global_id(1);
    if (y >= VK_ROWS(target))
        return;
    int end = LESSER(x + 16 * RUNS, VK_ROW_BYTES(target) / (SAMPLE_BYTES * CHANNELS));
    int16 rounding = (DITHERS ? vk_dither(y) : (int16)64) << (FRACTION_BITS + spare_bits - 7);
    for (; x < end; x += 16) {
        Chroma chroma = chroma_at(VK_PASS(b), VK_PASS(c), x, y);
        int16 luma = luma_at(VK_PASS(a), x, y) >> source_shift;
        int16 u = chroma.u >> source_shift, v = chroma.v >> source_shift;
        if (SOURCE_BYTES == 2) {  // a sample past its depth must not lead out of the table
            luma = LESSER(luma, source_peak);
            u = LESSER(u, source_peak);
            v = LESSER(v, source_peak);
        }
#define PLACE(to) vk_clip((to.x * luma + to.y * u + to.z * v + to.w) >> weight_bits, last_place)
        int16 red = PLACE(to_red), green = PLACE(to_green), blue = PLACE(to_blue);
        if (SHAPED) {
            red = VK_GATHER(int16, shaper, red);
            green = VK_GATHER(int16, (shaper + last_place + 1), green);
            blue = VK_GATHER(int16, (shaper + 2 * (last_place + 1)), blue);
        }
        Tetrahedron where = tetrahedron_at(red, green, blue, size);
        int16 channels[3] = {rounding, rounding, rounding};
        interpolate(table, &where, channels);
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++)
            channels[channel] = vk_clip(channels[channel] >> (FRACTION_BITS + spare_bits), peak) << shift;
        write_pixels(VK_PASS(target), x, y, channels);
    }
}
