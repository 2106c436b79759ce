/* A pooling request as the kernels see it. Every array is dense and [outer, D, H, W, inner]: with
 * channels first, `outer` counts the planes and `inner` is 1; with channels last, they are the
 * batch and the channels. */
#ifndef TENSOR_GPU_POOLING_H
#define TENSOR_GPU_POOLING_H

#include "axis.h"
#include "numbers.h"

namespace gpu
{

/* With indices, a thread takes this many channels at most. With more, its indices would lie so far
 * from its neighbour's that a warp would move them much more slowly. */
constexpr int INDEXED_LANES = 4;

struct Divisor {
    int64_t by;
    float reciprocal;
};

/* The largest divisor whose reciprocal is in a table. */
constexpr int SMALL_DIVISOR = 9;

/* What turns a sum into a result. A plain sum is an average with a divisor of 1. */
struct Averaging {
    Divisor usual; /* That of a window that nothing clips. */
    bool always;   /* Every window has that divisor. */
    bool include_pad;
    int32_t zero_point;
    float rescale;
    int32_t output_zero_point;
    float reciprocals[1 + SMALL_DIVISOR] = {0,        1,        1 / 2.0F, 1 / 3.0F, 1 / 4.0F,
                                            1 / 5.0F, 1 / 6.0F, 1 / 7.0F, 1 / 8.0F, 1 / 9.0F};

    /* The reciprocal is rounded once, so a divisor that f32 cannot hold goes through f64. */
    template <class Int> DEVICE Divisor divisor(Int cells, Int padded) const
    {
        const Int by = include_pad ? padded : cells;
        if (always || by == Int(usual.by))
            return usual;
        return {by, by <= 1 << 24 ? 1 / float(int32_t(by)) : float(1 / double(by))};
    }

    /* The same, if no divisor is above SMALL_DIVISOR. */
    DEVICE Divisor small_divisor(int32_t cells, int32_t padded) const
    {
        return tabled(always ? int32_t(usual.by) : include_pad ? padded : cells);
    }

    DEVICE Divisor tabled(int32_t by) const
    {
        return {by, reciprocals[by]};
    }
};

/* Divides by a window's divisor with two roundings at most. */
template <class T> struct Share {
    T by; /* For f32, its reciprocal. */

    Share() = default;

    DEVICE Share(const Averaging &, int64_t, Divisor divisor)
        : by(sizeof(T) == 4 ? divisor.reciprocal : T(divisor.by))
    {
    }

    DEVICE T of(T sum) const
    {
        return sizeof(T) == 4 ? sum * by : sum / by;
    }
};

/* What a request does with the cells of a window, wherever they are. */
struct Arithmetic {
    F8Format f8;
    Averaging averaging;
    double p, inverse_p;
};

struct Pooling : Arithmetic {
    tensor_dtype dtype;
    tensor_port_pool_pass pass;
    tensor_pool_mode mode;
    int64_t outer, inner;
    Axis axes[AXES];
    int64_t input_cells, output_cells; /* In one plane. */
    /* The arrays of the request. Unused ones are null. */
    const void *input, *grad_output;
    void *output, *grad_input;
    int64_t *indices;
    /* What a first pass of Lp leaves for each window. See find_largest() and lp_factors(). */
    void *largest;
    double *factors;

    /* Whether this is a gradient of Lp that works from `factors`, or could. */
    bool has_factors() const
    {
        return mode == TENSOR_POOL_LP && pass == TENSOR_PORT_BACKWARD && has_whole_p() && !largest;
    }

    /* The cells of the largest window, with its padding. */
    double widest_padded() const
    {
        double cells = 1;
        for (const Axis &axis : axes)
            cells *= double(most(axis.kernel, axis.widest()));
        return cells;
    }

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

    bool has_whole_p() const
    {
        return dtype != TENSOR_F64 && (p == 1 || p == 2 || p == 3);
    }

    /* Whether there is one window, which holds the whole plane and no padding. */
    bool is_global() const;
    void set_axis(int which, tensor_port_axis axis);
    /* Up to `count` of `outer`, from `first` on. */
    Pooling part(int64_t first, int64_t count) const;
};

inline tensor_port_axis unchanged(int64_t extent)
{
    return {extent, extent, 1, 1, 1, 0, 0};
}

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

/* size ^ (p - 1), for a p of 1, 2 or 3. */
DEVICE double lower_power(double size, double p)
{
    return (p >= 2 ? size : 1) * (p >= 3 ? size : 1);
}

/* Whether the forward pass of Lp works from `largest`. */
bool needs_largest(const Pooling &job);
/* Writes the largest magnitude in each window to `largest`, in the accumulator's type. */
tensor_status find_largest(Call call, const Pooling &job);
tensor_status pool_forward(Call call, const Pooling &job);
/* Writes (y / largest) ^ (p - 1) for each result y of Lp, in the accumulator's type. */
tensor_status lp_divisors(Call call, const Pooling &job);
/* Whether the gradient of Lp needs only lp_factors(), and no `largest`. */
bool takes_lp_factors(const Pooling &job);
/* Writes y ^ (1 - p) to `factors`, for each result y of Lp. */
tensor_status lp_factors(Call call, const Pooling &job);
/* For Lp, it needs `factors`, or else `largest` and the result of lp_divisors() in `output`. */
tensor_status pool_backward(Call call, const Pooling &job);
/* The scratch memory that unpooling needs for each element of its output. */
int owner_bytes(const Pooling &job);
tensor_status unpool(Call call, const Pooling &job, void *owners);

} // namespace gpu

#endif
