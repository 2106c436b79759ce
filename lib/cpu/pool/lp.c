/* Lp. The passes add unscaled powers, which is fast, and correct as long as the powers neither
 * overflow nor underflow. If they meet a cell for which that might happen, the scaled kernel in
 * kernels/lp.h recomputes the outputs that may be wrong. Which method gives an output depends only
 * on that output's window. */
#include "pool.h"

#include <float.h>
#include <math.h>

tensor_status tensor_cpu_lp(const tensor_port_call *call, const tensor_port_pool *request)
{
    const bool is_wide = tensor_dtype_accumulator(request->dtype) == TENSOR_F64;
    const double p = request->p;
    /* More than the factor by which rounding to the type changes a norm. */
    const double margin = tensor_cpu_size(request->dtype) == 1 ? 1.5 : 1.01;
    double cells = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        cells *= tensor_cpu_make_axis(&request->axes[a], false).taps;

    /* If the norm is at least this, underflow in the powers costs less than one rounding. */
    double trusted = margin * pow(cells * (is_wide ? DBL_MIN : FLT_MIN), 1 / p);
    tensor_cpu_limits limits = {margin * trusted,
                                pow((is_wide ? DBL_MAX : FLT_MAX) / 2 / cells, 1 / p), false};
    if (limits.least < limits.most) {
        const tensor_status status = tensor_cpu_pool_by_passes(call, request, &limits);
        if (status || !limits.passed)
            return status;
    } else {
        trusted = INFINITY;
    }
    return tensor_cpu_scaled_lp(call, request, trusted);
}
