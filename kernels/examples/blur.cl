// Blurs a rectangle. Sizes are in pixels, and the radius is 256 at most.
//   --vf kernel=blur:x=400:y=120:w=200:h=200:radius=24

kernel void blur(write_only image2d_t dst, read_only image2d_t src, int2 frame_size, int vk_axis,
                 int x = 0, int y = 0, int w = 16384, int h = 16384, int radius = 16)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1)), size = get_image_dim(src);
    int2 scale = (frame_size + size - 1) / size;  // 2 in a subsampled chroma plane
    int2 first = max((int2)(x, y), 0) / scale;
    int2 last = min(((int2)(x + w, y + h) + scale - 1) / scale, size) - 1;
    float4 result = read_imagef(src, at);
    if (w > 0 && h > 0 && at.x >= first.x && at.y >= first.y && at.x <= last.x && at.y <= last.y) {
        int2 step = vk_axis ? (int2)(0, 1) : (int2)(1, 0);
        int reach = clamp(radius, 0, 256) / (vk_axis ? scale.y : scale.x);
        // The weights fall off in a straight line, and the region's edge is repeated.
        result *= (float)(reach + 1);
        for (int i = 1; i <= reach; i++)
            result += (float)(reach + 1 - i) * (read_imagef(src, max(at - i * step, first))
                                                + read_imagef(src, min(at + i * step, last)));
        result /= (float)((reach + 1) * (reach + 1));
    }
    write_imagef(dst, at, result);
}
