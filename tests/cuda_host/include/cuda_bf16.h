/* The stand-in for CUDA's bf16 conversions. */
#ifndef CUDA_HOST_BF16_H
#define CUDA_HOST_BF16_H

struct __nv_bfloat16 {
    unsigned short bits;
};

__nv_bfloat16 __double2bfloat16(double x);
__nv_bfloat16 __float2bfloat16_rn(float x);

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 x)
{
    return x.bits;
}

#endif
