/* The stand-in for CUDA's f16 conversions. */
#ifndef CUDA_HOST_FP16_H
#define CUDA_HOST_FP16_H

struct __half {
    unsigned short bits;
};

__half __double2half(double x);
__half __float2half_rn(float x);
float __half2float(__half x);

inline __half __ushort_as_half(unsigned short bits)
{
    return {bits};
}

inline unsigned short __half_as_ushort(__half x)
{
    return x.bits;
}

#endif
