// Covers a rectangle with blocks, each the colour of its middle pixel. Sizes are in pixels.
//   --vf kernel=pixelate:x=400:y=120:w=200:h=200:block=24

kernel void pixelate(write_only image2d_t dst, read_only image2d_t src, int2 frame_size,
                     int x = 0, int y = 0, int w = 16384, int h = 16384, int block = 16)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1)), size = get_image_dim(src);
    int2 scale = (frame_size + size - 1) / size;  // 2 in a subsampled chroma plane
    int2 corner = (int2)(x, y), inside = at * scale - corner, from = at;
    if (inside.x >= 0 && inside.y >= 0 && inside.x < w && inside.y < h && block > 0)
        from = clamp((corner + inside / block * block + block / 2) / scale, (int2)0, size - 1);
    write_imagef(dst, at, read_imagef(src, from));
}
