// Stands in for a user's kernel that has vectors of more than 16 bytes. It copies the source,
// through built-in functions on such vectors.

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE
                          | CLK_FILTER_NEAREST;

kernel void probe_vectors(write_only image2d_t dst, read_only image2d_t src)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 value = read_imagef(src, edge, at) * 0x1p18f;
    int16 whole = clamp(convert_int16((float16)(value, value, value, value)), (int16)0, (int16)(1 << 20));
    float16 back = convert_float16(whole);
    float8 sums = fmax(back.lo + back.hi, (float8)0);
    write_imagef(dst, at, (sums.lo + sums.hi) * 0x1p-20f);
}
