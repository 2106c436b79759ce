/* Copy, fill, divide and scale. Only a copy has strides: the library packs for the others. */
#include "convert.h"

namespace gpu
{
namespace
{

/* ---- Dense arrays, a vector to a thread ---- */

template <class To, class From> constexpr int MAP_LANES = least(LANES<To>, LANES<From>);

template <class To, class From, class Function>
KERNEL map_kernel(To *to, const From *from, int64_t count, Function function)
{
    constexpr int N = MAP_LANES<To, From>;
    for (int64_t at = first_item() * N; at < count; at += item_step() * N) {
        const Pack<From, N> given = load_some<N>(from + at, count - at);
        Pack<To, N> result;
#pragma unroll
        for (int i = 0; i < N; i++)
            result.lane[i] = function(given.lane[i]);
        store_some(to + at, count - at, result);
    }
}

template <class To, class From = To, class Function>
tensor_status map(Call call, void *to, const void *from, int64_t count, Function function)
{
    return launch_items(call, map_kernel<To, From, Function>, ceil_div(count, MAP_LANES<To, From>),
                        static_cast<To *>(to), static_cast<const From *>(from), count, function);
}

template <class T> KERNEL fill_kernel(T *to, int64_t count, T value)
{
    constexpr int N = LANES<T>;
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; i++)
        pack.lane[i] = value;
    for (int64_t at = first_item() * N; at < count; at += item_step() * N)
        store_some(to + at, count - at, pack);
}

template <class T> struct Scale {
    Wide<T> factor;
    F8Format f8;

    DEVICE T operator()(T x) const
    {
        return narrow<T>(widen(x, f8) * factor, f8);
    }
};

template <class T> struct Divide {
    int64_t divisor;
    F8Format f8;

    /* Dividing magnitudes is defined even for INT64_MIN / -1, and for a u64 by a negative
     * divisor. */
    DEVICE T operator()(T x) const
    {
        if constexpr (IS_INTEGER<T>) {
            const uint64_t quotient = magnitude(x) / magnitude(divisor);
            return T(is_negative(x) != (divisor < 0) ? 0 - quotient : quotient);
        } else {
            return narrow<T>(widen(x, f8) / Wide<T>(divisor), f8);
        }
    }
};

/* Between f32 and a type whose accumulator it is. */
template <class To, class From> struct Cast {
    F8Format f8;

    DEVICE To operator()(From x) const
    {
        return narrow<To>(widen(x, f8), f8);
    }
};

template <class To, class From>
tensor_status cast(Call call, void *to, const void *from, int64_t count, F8Format f8)
{
    return map<To, From>(call, to, from, count, Cast<To, From>{f8});
}

/* BLAS libraries differ on whether a factor of 0 clears NaN, so the port's own kernel does that. */
tensor_status scale(Call call, tensor_dtype dtype, void *data, int64_t count, double factor)
{
    if (blas_takes(call, dtype) && isnormal(float(factor)))
        return blas_scale(call, dtype, data, count, factor);
    return with_float(dtype, [&](auto type) {
        using T = decltype(type);
        return map<T>(call, data, data, count, Scale<T>{Wide<T>(factor), f8_format(dtype)});
    });
}

/* ---- Any strides and types, an element to a thread ---- */

struct Walk {
    char *to;
    const char *from;
    Format to_format, from_format;
    bool converts;
    int ndim;
    int64_t count;
    Divider extents[TENSOR_MAX_DIMS];
    int64_t to_steps[TENSOR_MAX_DIMS], from_steps[TENSOR_MAX_DIMS]; /* In bytes. */
};

KERNEL walk_kernel(CONSTANT Walk walk)
{
    for (int64_t item = first_item(); item < walk.count; item += item_step()) {
        char *to = walk.to;
        const char *from = walk.from;
        int64_t rest = item;
        for (int i = walk.ndim - 1; i >= 0; i--) {
            const int64_t along = walk.extents[i].take(rest);
            to += along * walk.to_steps[i];
            from += along * walk.from_steps[i];
        }
        if (walk.to_format.size == VECTOR_BYTES) {
            store(to, load<VECTOR_BYTES>(from));
        } else {
            const uint64_t bits = load_bits(from, walk.from_format.size);
            store_bits(to, walk.to_format.size,
                       walk.converts ? convert(bits, walk.from_format, walk.to_format) : bits);
        }
    }
}

/* Moves whole rows in the widest words that their addresses and lengths allow. */
void widen_words(Walk &walk)
{
    const int last = walk.ndim - 1, size = walk.to_format.size;
    if (walk.converts || walk.to_steps[last] != size || walk.from_steps[last] != size)
        return;
    const int64_t row_bytes = walk.extents[last].divisor * size;
    uint64_t all = VECTOR_BYTES | row_bytes | reinterpret_cast<uintptr_t>(walk.to) |
                   reinterpret_cast<uintptr_t>(walk.from);
    for (int i = 0; i < last; i++)
        all |= walk.to_steps[i] | walk.from_steps[i];
    const int word = int(all & (0 - all));
    walk.count /= word / size;
    walk.extents[last] = Divider(row_bytes / word);
    walk.to_steps[last] = walk.from_steps[last] = walk.to_format.size = walk.from_format.size =
        word;
}

tensor_status copy_strided(Call call, const tensor_port_array &to, const tensor_port_array &from)
{
    Walk walk = {};
    walk.to = address_of(to.data);
    walk.from = address_of(from.data);
    walk.to_format = format_of(to.dtype);
    walk.from_format = format_of(from.dtype);
    walk.converts = to.dtype != from.dtype || to.dtype == TENSOR_BOOL;
    walk.ndim = to.ndim;
    walk.count = element_count(to);
    for (int i = 0; i < to.ndim; i++) {
        walk.extents[i] = Divider(to.shape[i]);
        walk.to_steps[i] = to.strides[i] * walk.to_format.size;
        walk.from_steps[i] = from.strides[i] * walk.from_format.size;
    }
    widen_words(walk);
    return launch_items(call, walk_kernel, walk.count, walk);
}

tensor_status copy(Call call, const tensor_port_array &to, const tensor_port_array &from)
{
    static constexpr struct {
        tensor_dtype to, from;
        tensor_status (*run)(Call, void *, const void *, int64_t, F8Format);
    } casts[] = {
        {TENSOR_F16, TENSOR_F32, cast<F16, float>},   {TENSOR_BF16, TENSOR_F32, cast<BF16, float>},
        {TENSOR_F32, TENSOR_F16, cast<float, F16>},   {TENSOR_F32, TENSOR_BF16, cast<float, BF16>},
        {TENSOR_F8E4M3, TENSOR_F32, cast<F8, float>}, {TENSOR_F8E5M2, TENSOR_F32, cast<F8, float>},
        {TENSOR_F32, TENSOR_F8E4M3, cast<float, F8>}, {TENSOR_F32, TENSOR_F8E5M2, cast<float, F8>},
    };
    const bool dense = to.ndim == 1 && to.strides[0] == 1 && from.strides[0] == 1;
    for (const auto &entry : casts)
        if (dense && entry.to == to.dtype && entry.from == from.dtype)
            return entry.run(call, address_of(to.data), address_of(from.data), to.shape[0],
                             f8_format(to.dtype == TENSOR_F32 ? from.dtype : to.dtype));
    return copy_strided(call, to, from);
}

} // namespace

tensor_status fill(Call call, void *data, int64_t count, const void *value, size_t size)
{
    return with_size(size, [&](auto word) {
        using T = decltype(word);
        memcpy(&word, value, sizeof word);
        return launch_items(call, fill_kernel<T>, ceil_div(count, LANES<T>), static_cast<T *>(data),
                            count, word);
    });
}

tensor_status elementwise(Call call, const tensor_port_elementwise &request)
{
    const tensor_dtype dtype = request.output.dtype;
    void *const data = address_of(request.output.data);
    const int64_t count = element_count(request.output);
    switch (request.op) {
    case TENSOR_PORT_COPY: return copy(call, request.output, request.input);
    case TENSOR_PORT_FILL: return fill(call, data, count, request.value, tensor_dtype_size(dtype));
    case TENSOR_PORT_SCALE: return scale(call, dtype, data, count, request.factor);
    case TENSOR_PORT_DIVIDE: break;
    }
    return with_number(dtype, [&](auto type) {
        using T = decltype(type);
        return map<T>(call, data, data, count, Divide<T>{request.divisor, f8_format(dtype)});
    });
}

tensor_status check_kernels_load(Call call)
{
    cudaFuncAttributes attributes;
    return check(call, cudaFuncGetAttributes(&attributes, walk_kernel),
                 "loading the kernels for this GPU");
}

} // namespace gpu
