/* The exact arithmetic of an integer average that requantises. This header is C, C++ and CUDA. It
 * computes in integers only, so the floating-point mode does not matter. */
#ifndef TENSOR_CORE_REQUANTISE_H
#define TENSOR_CORE_REQUANTISE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define TENSOR_ANYWHERE __host__ __device__
#else
#define TENSOR_ANYWHERE
#endif

__extension__ typedef __int128 tensor_int128;
__extension__ typedef unsigned __int128 tensor_uint128;

/* A result this large saturates every pooled type, whatever zero point is added. */
#define TENSOR_REQUANTISE_LIMIT (INT64_C(1) << 40)

/* dividend * rescale / divisor, with halves rounded to even, and clamped to the limit. The dividend
 * is below 2^80 in magnitude, the divisor is positive, and the rescale is positive and finite. */
TENSOR_ANYWHERE static inline int64_t tensor_requantise(tensor_int128 dividend, int64_t divisor,
                                                        float rescale)
{
    uint32_t bits;
    memcpy(&bits, &rescale, sizeof bits);
    const int exponent = bits >> 23 ? (int)(bits >> 23) : 1;
    const uint32_t significand = bits - ((uint32_t)(exponent - 1) << 23);
    const tensor_uint128 product =
        (tensor_uint128)(dividend < 0 ? -dividend : dividend) * significand;

    /* Twice the rescaled dividend, rounded down. From 2^105 on, any divisor leaves the limit. */
    const int shift = exponent - 149;
    tensor_uint128 twice;
    bool inexact = false;
    if (shift >= 0) {
        twice = product >> (105 - shift) ? (tensor_uint128)1 << 105 : product << shift;
    } else {
        const int dropped = shift < -127 ? 127 : -shift;
        twice = product >> dropped;
        inexact = twice << dropped != product;
    }

    const tensor_uint128 halves =
        twice >> 64 ? twice / (uint64_t)divisor : (uint64_t)twice / (uint64_t)divisor;
    int64_t rounded = TENSOR_REQUANTISE_LIMIT;
    if (halves < (tensor_uint128)(2 * TENSOR_REQUANTISE_LIMIT)) {
        const uint64_t low = (uint64_t)halves;
        inexact |= low * (uint64_t)divisor != (uint64_t)twice;
        rounded = (int64_t)((low + (inexact || low & 2)) >> 1);
    }
    return dividend < 0 ? -rounded : rounded;
}

#endif
