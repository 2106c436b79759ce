/* The stand-in's 16-bit floats. As in CUDA, rounding is to nearest even, and any NaN gives 0x7fff.
 */
#include <algorithm>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

namespace
{

template <int FRACTION_BITS> unsigned short round_to_16(double x)
{
    constexpr int TOP = (1 << (15 - FRACTION_BITS)) - 1, BIAS = TOP / 2;
    if (isnan(x))
        return 0x7fff;
    const uint64_t bits = cuda_host::bit_cast<uint64_t>(x);
    const int exponent = std::clamp(int(bits >> 52 & 2047) - 1023 + BIAS, 1, TOP);
    /* The value in units of its last place. A carry out of the fraction raises the exponent. */
    const uint64_t inverse_unit = uint64_t(1023 + FRACTION_BITS + BIAS - exponent) << 52;
    const double units = rint(fabs(x) * cuda_host::bit_cast<double>(inverse_unit));
    const double size =
        std::min<double>(((exponent - 1) << FRACTION_BITS) + units, TOP << FRACTION_BITS);
    return bits >> 63 << 15 | unsigned(size);
}

} // namespace

__half __double2half(double x)
{
    return {round_to_16<10>(x)};
}

__half __float2half_rn(float x)
{
    return __double2half(x);
}

__nv_bfloat16 __double2bfloat16(double x)
{
    return {round_to_16<7>(x)};
}

__nv_bfloat16 __float2bfloat16_rn(float x)
{
    return __double2bfloat16(x);
}

float __half2float(__half x)
{
    const unsigned size = x.bits & 0x7fff;
    const float value = size > 0x7c00    ? NAN
                        : size == 0x7c00 ? INFINITY
                        : size < 0x400   ? size * 0x1p-24F
                                         : __uint_as_float((size << 13) + ((127 - 15) << 23));
    return x.bits >> 15 ? -value : value;
}
