/* What a cell receives from the windows of Lp. */
#ifndef TENSOR_GPU_POOL_BACKWARD_LP_H
#define TENSOR_GPU_POOL_BACKWARD_LP_H

#include "gpu/pooling.h"

#include <float.h>

namespace gpu
{

/* factor * (size / largest) ^ exponent, for when the quotient or its power underflows. It works
 * from the power's fourth root, which is in range if the result is. With an exponent of 3 or more
 * it can divide first, since a quotient that underflows then gives 0 anyway. */
template <class T>
static __device__ __noinline__ T faint_share(T factor, T size, T largest, T exponent)
{
    const T root = exponent < 3 ? power(size, exponent / 4) / power(largest, exponent / 4)
                                : power(size / largest, exponent / 4);
    return factor * root * root * root * root;
}

/* `factor` is the gradient over the window's entry of lp_divisors(). */
template <class T> DEVICE T lp_share(T factor, T x, T largest, double p)
{
    const T part = relative_power(x, largest, T(p - 1));
    if (x == 0 || (p == INFINITY && part == 0))
        return 0;
    const T least = sizeof(T) == 4 ? FLT_MIN : DBL_MIN;
    const bool faint = fabs(x) / largest < least || (part < least && fabs(factor) > 1);
    const T share =
        faint && p < INFINITY ? faint_share(factor, fabs(x), largest, T(p - 1)) : factor * part;
    return x < 0 ? -share : is_nan(x) ? x : share;
}

/* With a whole p, from all of the cell's windows. `factor` is the sum of each one's gradient times
 * its entry of lp_factors(). No step leaves the range of f64. */
template <class T> DEVICE T whole_lp_gradient(double factor, T cell, double p)
{
    const float x = widen(cell), share = float(factor * lower_power(fabs(double(x)), p));
    return narrow<T>(x > 0 ? share : x < 0 ? -share : fabsf(x));
}

} // namespace gpu

#endif
