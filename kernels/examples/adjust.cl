// Brightness (-1 to 1), contrast, saturation, and hue in degrees.
//   --vf kernel=adjust:saturation=1.3:hue=-10
// Its sources are named y and uv, so it sees both while it writes either.

kernel void adjust(write_only image2d_t dst, read_only image2d_t y, read_only image2d_t uv,
                   int plane, float neutral, float brightness = 0, float contrast = 1,
                   float saturation = 1, float hue = 0)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (plane == 0) {
        write_imagef(dst, at, (read_imagef(y, at) - neutral) * contrast + neutral + brightness);
        return;
    }
    float2 colour = (read_imagef(uv, at).xy - neutral) * saturation;
    if (hue != 0) {
        float2 turn = (float2)(native_cos(radians(hue)), native_sin(radians(hue)));
        colour = colour * turn.x + (float2)(-colour.y, colour.x) * turn.y;
    }
    write_imagef(dst, at, (float4)(colour + neutral, 0, 1));
}
