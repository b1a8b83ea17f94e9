// Flips, turns, crops, pads and re-packs one plane in a single pass.
//
// Built for one shape of pixel; sizes are arguments, so that a new size needs no new build.
//   SAMPLE_BYTES, CHANNELS, SOURCE_CHANNELS
//   SOURCE_OF, CHANNEL_OF  where each target channel comes from: a hex digit each, lowest first
//   COPY, INTERLEAVE or EXTRACT  defined where that can be done 16 bytes at a time
//   RUN         pixels that fill a whole number of blocks
//   TRANSPOSED  then an item moves a square of RUN x RUN pixels; else RUNS runs of one row

#define PIXEL_BYTES (SAMPLE_BYTES * CHANNELS)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define SOURCES VK_SOURCE(a), VK_SOURCE(b), VK_SOURCE(c), VK_SOURCE(d)
#define PASS_SOURCES VK_PASS(a), VK_PASS(b), VK_PASS(c), VK_PASS(d)

typedef struct {
    int4 rect;
    uchar fill[16];  // the pixel, repeated
} Border;

VK_INLINE bool holds(int4 rect, int x, int y, int width, int height)
{
    return x >= rect.x && y >= rect.y && x + width <= rect.z && y + height <= rect.w;
}

VK_INLINE bool misses(int4 rect, int x, int y, int width)
{
    return x >= rect.z || y >= rect.w || x + width <= rect.x || y < rect.y;
}

VK_INLINE uchar read_byte(SOURCES, int2 at, int byte)
{
    int digit = byte / SAMPLE_BYTES * 4;
    int channel = at.x * SOURCE_CHANNELS + (CHANNEL_OF >> digit & 3);
    int x = channel * SAMPLE_BYTES + byte % SAMPLE_BYTES;
    switch (SOURCE_OF >> digit & 3) {
    case 0: return vk_read1(VK_PASS(a), x, at.y);
    case 1: return vk_read1(VK_PASS(b), x, at.y);
    case 2: return vk_read1(VK_PASS(c), x, at.y);
    default: return vk_read1(VK_PASS(d), x, at.y);
    }
}

// One run, pixel by pixel: for edges, borders, and pixels that don't divide a block.
static void move_pixels(VK_TARGET(target), SOURCES, int2 origin, int2 step, int4 content,
                        global const Border *borders, int x, int y)
{
    union {
        uchar16 blocks[RUN * PIXEL_BYTES / 16];
        uchar bytes[RUN * PIXEL_BYTES];
    } run = {{(uchar16)0}};
    int count = min(RUN, VK_ROW_BYTES(target) / PIXEL_BYTES - x);
    for (int i = 0; i < count; i++) {
        if (holds(content, x + i, y, 1, 1)) {
            int2 at = origin + step * (int2)(x + i, y);
#pragma unroll
            for (int byte = 0; byte < PIXEL_BYTES; byte++)
                run.bytes[i * PIXEL_BYTES + byte] =
                    read_byte(PASS_SOURCES, TRANSPOSED ? at.yx : at, byte);
        } else {
            global const Border *border = borders;
            while (!holds(border->rect, x + i, y, 1, 1))
                border++;
            for (int byte = 0; byte < PIXEL_BYTES; byte++)
                run.bytes[i * PIXEL_BYTES + byte] = border->fill[byte];
        }
    }
    for (int i = 0; i * 16 < count * PIXEL_BYTES; i++)
        vk_write_block(VK_PASS(target), x * PIXEL_BYTES + i * 16, y, run.blocks[i]);
}

#if (defined COPY || defined INTERLEAVE || defined EXTRACT) && 8 % PIXEL_BYTES == 0
#define WIDE

#if PIXEL_BYTES == 1
#define PIXELS uchar16
#define REVERSED sfedcba9876543210
#elif PIXEL_BYTES == 2
#define PIXELS ushort8
#define REVERSED s76543210
#elif PIXEL_BYTES == 4
#define PIXELS uint4
#define REVERSED s3210
#else
#define PIXELS ulong2
#define REVERSED s10
#endif
#define AS_PIXELS VK_JOIN(as_, PIXELS)

// A block of target pixels, from source pixel (x, y) rightwards.
VK_INLINE PIXELS read_run(SOURCES, int x, int y)
{
#if defined COPY
    return AS_PIXELS(vk_read16(VK_PASS(a), x * PIXEL_BYTES, y));
#elif defined EXTRACT
    PIXELS first = AS_PIXELS(vk_read16(VK_PASS(a), x * 2 * PIXEL_BYTES, y));
    PIXELS second = AS_PIXELS(vk_read16(VK_PASS(a), x * 2 * PIXEL_BYTES + 16, y));
    return CHANNEL_OF ? (PIXELS)(first.odd, second.odd) : (PIXELS)(first.even, second.even);
#elif SAMPLE_BYTES == 1
    uchar16 pairs;
    pairs.even = vk_read8(VK_PASS(a), x, y);
    pairs.odd = vk_read8(VK_PASS(b), x, y);
    return AS_PIXELS(pairs);
#else
    ushort8 pairs;
    pairs.even = as_ushort4(vk_read8(VK_PASS(a), 2 * x, y));
    pairs.odd = as_ushort4(vk_read8(VK_PASS(b), 2 * x, y));
    return AS_PIXELS(pairs);
#endif
}

VK_INLINE void prefetch_source(SOURCES, int x, int y)
{
    VK_PREFETCH(a, x * SOURCE_CHANNELS * SAMPLE_BYTES, y);
#ifdef INTERLEAVE
    VK_PREFETCH(b, x * SAMPLE_BYTES, y);
#endif
}

// Zipping the top half's rows with the bottom half's, log2(RUN) times, transposes the square.
VK_INLINE void zip_rows(const PIXELS *rows, PIXELS *zipped)
{
#pragma unroll
    for (int i = 0; i < RUN / 2; i++) {
        PIXELS low, high;
        low.even = rows[i].lo;
        low.odd = rows[i + RUN / 2].lo;
        high.even = rows[i].hi;
        high.odd = rows[i + RUN / 2].hi;
        zipped[2 * i] = low;
        zipped[2 * i + 1] = high;
    }
}

VK_INLINE void move_square(VK_TARGET(target), SOURCES, int2 origin, int2 step, int x, int y)
{
    PIXELS rows[RUN], spare[RUN];
    int first_row = step.y > 0 ? y : y + RUN - 1;
#pragma unroll
    for (int i = 0; i < RUN; i++)
        rows[i] = read_run(PASS_SOURCES, origin.y + step.y * first_row, origin.x + step.x * (x + i));
    // For the next work-group. Four squares share a cache line, so each asks for a quarter.
    int ahead = x + 8 * RUN;
#pragma unroll
    for (int i = 0; i < RUN; i += 4) {
        int source_row = origin.x + step.x * (ahead + i + y / RUN % 4);
        prefetch_source(PASS_SOURCES, origin.y + step.y * first_row, source_row);
        VK_PREFETCH(target, ahead * PIXEL_BYTES, y + i + x / RUN % 4);
    }
    zip_rows(rows, spare);
    if (RUN >= 4) zip_rows(spare, rows);
    if (RUN >= 8) zip_rows(rows, spare);
    if (RUN >= 16) zip_rows(spare, rows);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
        PIXELS row = RUN == 2 || RUN == 8 ? spare[i] : rows[i];
        vk_write16(VK_PASS(target), x * PIXEL_BYTES, first_row + step.y * i, as_uchar16(row));
    }
}

VK_INLINE void move_runs(VK_TARGET(target), SOURCES, int2 origin, int2 step, int x, int y, int runs)
{
    int2 at = origin + step * (int2)(x, y);
    if (step.x > 0) {
        for (int i = 0; i < runs; i++) {
            prefetch_source(PASS_SOURCES, at.x + i * RUN, at.y + 2 * step.y);
            PIXELS run = read_run(PASS_SOURCES, at.x + i * RUN, at.y);
            vk_write16(VK_PASS(target), x * PIXEL_BYTES + i * 16, y, as_uchar16(run));
        }
    } else {
        for (int i = 0; i < runs; i++) {
            prefetch_source(PASS_SOURCES, at.x - i * RUN, at.y + 2 * step.y);
            PIXELS run = read_run(PASS_SOURCES, at.x - (i + 1) * RUN + 1, at.y).REVERSED;
            vk_write16(VK_PASS(target), x * PIXEL_BYTES + i * 16, y, as_uchar16(run));
        }
    }
}
#endif

// One run that isn't part of a larger, plain piece.
static void move_run(VK_TARGET(target), SOURCES, int2 origin, int2 step, int4 content,
                     global const Border *borders, int x, int y)
{
#ifdef WIDE
    if (!TRANSPOSED && holds(content, x, y, RUN, 1)) {
        move_runs(VK_PASS(target), PASS_SOURCES, origin, step, x, y, 1);
        return;
    }
    if (misses(content, x, y, RUN) && holds(borders->rect, x, y, RUN, 1)) {
        vk_write16(VK_PASS(target), x * PIXEL_BYTES, y, vload16(0, borders->fill));
        return;
    }
#endif
    move_pixels(VK_PASS(target), PASS_SOURCES, origin, step, content, borders, x, y);
}

VK_KERNEL void remap(VK_TARGET(target), SOURCES, int2 origin, int2 step, int4 content,
                  global const Border *borders)
{
    const int item_width = TRANSPOSED ? RUN : RUN * RUNS, item_height = TRANSPOSED ? RUN : 1;
    int x = get_global_id(0) * item_width, y = get_global_id(1) * item_height;
    int right = LESSER(x + item_width, VK_ROW_BYTES(target) / PIXEL_BYTES);
    int bottom = LESSER(y + item_height, VK_ROWS(target));
    if (x >= right || y >= bottom)
        return;
#if defined COPY && !defined WIDE
    // Three-channel pixels straddle blocks, which only matters when they change their order.
    if (!TRANSPOSED && step.x > 0 && holds(content, x, y, item_width, 1)) {
        int2 at = origin + step * (int2)(x, y);
        for (int i = 0; i < item_width * PIXEL_BYTES; i += 16) {
            uchar16 block = vk_read16(VK_PASS(a), at.x * PIXEL_BYTES + i, at.y);
            vk_write16(VK_PASS(target), x * PIXEL_BYTES + i, y, block);
        }
        return;
    }
#elif defined WIDE
    if (TRANSPOSED && holds(content, x, y, RUN, RUN)) {
        move_square(VK_PASS(target), PASS_SOURCES, origin, step, x, y);
        return;
    }
    if (!TRANSPOSED && holds(content, x, y, RUN, 1)) {
        int runs = RUNS == 1 ? 1 : LESSER(RUNS, (content.z - x) / RUN);
        move_runs(VK_PASS(target), PASS_SOURCES, origin, step, x, y, runs);
        x += runs * RUN;
    }
#endif
    for (int row = y; row < bottom; row++)
        for (int column = x; column < right; column += RUN)
            move_run(VK_PASS(target), PASS_SOURCES, origin, step, content, borders, column, row);
}
