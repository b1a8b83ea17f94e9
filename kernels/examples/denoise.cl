// Averages each pixel with the same one in the two frames before and after it. A frame counts for
// less the more it differs there, and for nothing past `threshold`, so movement leaves no trail.
//   --vf kernel=denoise:threshold=0.1

kernel void denoise(write_only image2d_t dst, read_only image2d_t src,
                    read_only image2d_t previous, read_only image2d_t next,
                    read_only image2d_t previous2, read_only image2d_t next2,
                    float threshold = 0.1f)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 own = read_imagef(src, at), change = 0.0f, total = 1.0f;
    float4 others[4] = {read_imagef(previous, at), read_imagef(next, at),
                        read_imagef(previous2, at), read_imagef(next2, at)};
    float falloff = threshold > 1e-6f ? 1 / (threshold * threshold) : 1e12f;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        float4 difference = others[i] - own, weight = 1 - difference * difference * falloff;
        weight = weight > 0 ? weight : 0;
        change += weight * difference;
        total += weight;
    }
    write_imagef(dst, at, own + change / total);
}
