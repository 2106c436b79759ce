/* A pooling request as the kernels see it. Every array is dense and [outer, D, H, W, inner]: with
 * channels first, `outer` counts the planes and `inner` is 1; with channels last, they are the
 * batch and the channels. */
#ifndef TENSOR_GPU_POOLING_H
#define TENSOR_GPU_POOLING_H

#include "numbers.h"

namespace gpu
{

enum { D, H, W, AXES };

struct Axis : tensor_port_axis {
    Divider by_input, by_output, by_stride, by_dilation;
    int64_t step; /* The dilation, cut to the input's extent so that offsets cannot overflow. */

    /* As tensor_port_window(), without its divisions. */
    DEVICE tensor_port_span window(int64_t index) const
    {
        if (kernel == 0) {
            const int64_t first = by_output.quotient(index * input);
            const int64_t count = by_output.quotient((index + 1) * input + output - 1) - first;
            return {first, count, count};
        }
        const int64_t start = index * stride - pad_begin;
        if (dilation == 1) {
            const int64_t first = most<int64_t>(start, 0);
            return {first, least(start + kernel, input) - first,
                    least(kernel, input + pad_end - start)};
        }
        const int64_t before = taps_below(0, start);
        return {start + before * dilation, taps_below(input, start) - before,
                taps_below(input + pad_end, start)};
    }

    DEVICE int64_t taps_below(int64_t limit, int64_t start) const
    {
        return limit <= start ? 0 : least(kernel, by_dilation.quotient(limit - 1 - start) + 1);
    }

    /* No window has more input cells than this. */
    int64_t widest() const
    {
        return least(input, kernel ? kernel : ceil_div(input, output) + 1);
    }

    /* No cell is in more windows than this. */
    int64_t most_holders() const
    {
        return least(output, kernel ? least(kernel, (kernel - 1) * dilation / stride + 1)
                                    : ceil_div(output, input) + 1);
    }

    /* About how many windows share a cell. */
    int64_t overlap() const
    {
        return kernel ? least(output, most<int64_t>(widest() / stride, 1)) : 1;
    }
};

/* What turns a sum into a result. A plain sum is an average with a divisor of 1. */
struct Averaging {
    int64_t usual; /* The divisor of a window that nothing clips. */
    bool always;   /* Every window has that divisor. */
    bool include_pad;
    int32_t zero_point;
    float usual_reciprocal;
    float rescale;
    int32_t output_zero_point;

    DEVICE int64_t divisor(int64_t cells, int64_t padded) const
    {
        return always ? usual : include_pad ? padded : cells;
    }

    /* Rounded once, so a divisor that f32 cannot hold goes through f64. */
    DEVICE float reciprocal(int64_t by) const
    {
        if (by == usual)
            return usual_reciprocal;
        return by <= 1 << 24 ? 1 / float(int32_t(by)) : float(1 / double(by));
    }
};

/* Divides by a window's divisor with two roundings at most. */
template <class T> struct Share {
    T by; /* For f32, its reciprocal. */

    DEVICE Share(const Averaging &averaging, int64_t cells, int64_t padded)
    {
        const int64_t divisor = averaging.divisor(cells, padded);
        by = sizeof(T) == 4 ? averaging.reciprocal(divisor) : T(divisor);
    }

    DEVICE T of(T sum) const
    {
        return sizeof(T) == 4 ? sum * by : sum / by;
    }
};

struct Pooling {
    tensor_dtype dtype;
    F8Format f8;
    tensor_pool_mode mode;
    int64_t outer, inner;
    Axis axes[AXES];
    int64_t input_cells, output_cells; /* In one plane. */
    Averaging averaging;
    double p, inverse_p;
    /* The arrays of the request. Unused ones are null. */
    const void *input, *grad_output;
    void *output, *grad_input;
    int64_t *indices;
    void *largest; /* For Lp: the largest magnitude in each window, in the accumulator's type. */
    int64_t spent; /* The additions that the input's cells have been through already. */

    int64_t widest() const
    {
        return axes[D].widest() * axes[H].widest() * axes[W].widest();
    }

    int64_t overlap() const
    {
        return axes[D].overlap() * axes[H].overlap() * axes[W].overlap();
    }

    /* Whether every cell of every array starts a whole number of vectors of `lanes` elements. */
    bool has_vectors(int lanes) const
    {
        return inner % lanes == 0 && is_vector_aligned(input) && is_vector_aligned(grad_output) &&
               is_vector_aligned(output) && is_vector_aligned(grad_input) &&
               is_vector_aligned(indices);
    }

    /* Whether the depth can be ignored. */
    bool is_flat() const
    {
        return axes[D].input == 1 && axes[D].output == 1 && axes[D].kernel <= 1;
    }

    /* Whether there is one window, which holds the whole plane and no padding. */
    bool is_global() const;
    void set_axis(int which, const tensor_port_axis &axis);
};

/* Leaves `averaging` to the caller. */
Pooling describe(const tensor_port_pool &request);

/* (abs(x) / largest) ^ exponent */
template <class T> DEVICE T relative_power(T x, T largest, T exponent)
{
    if (exponent == T(INFINITY))
        return isnan(largest) ? largest : fabs(x) == largest;
    const T ratio = fabs(x) / largest;
    return exponent == 1 ? ratio : exponent == 2 ? ratio * ratio : power(ratio, exponent);
}

/* Whether the forward pass of Lp works from `largest`. Its gradient always does. */
bool needs_largest(const Pooling &job);
tensor_status find_largest(Call call, const Pooling &job);
tensor_status pool_forward(Call call, const Pooling &job);
/* Writes (y / largest) ^ (p - 1) for each result y of Lp, in the accumulator's type. */
tensor_status lp_divisors(Call call, const Pooling &job);
/* For Lp, `output` holds the result of lp_divisors(). */
tensor_status pool_backward(Call call, const Pooling &job);
/* `owners` is scratch memory, with an entry for each element of the output. */
tensor_status unpool(Call call, const Pooling &job, unsigned long long *owners);

} // namespace gpu

#endif
