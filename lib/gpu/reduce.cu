/* The arithmetic of the library's collectives, in the reference order. The build turns off fused
 * multiply-add, so each step rounds as it does on the CPU. */
#include "numbers.h"

namespace gpu
{
namespace
{

/* The most sources in one launch. A power of two, so that a launch is a subtree of the order. */
constexpr int FAN_IN = 8;

struct Step {
    const char *sources[FAN_IN];
    int source_count;
    char *output;
    int64_t count, ranks;
    tensor_dtype dtype;
    F8Format f8;
    tensor_reduction reduction;
    bool widen, finish, is_signed;
    int source_size, output_size;
    double prescale, postscale;
};

template <class T> constexpr int STEP_LANES = least(LANES<T>, 8);
template <class T> using Partials = Pack<Wide<T>, STEP_LANES<T>>;

template <class T> DEVICE T combine_one(tensor_reduction reduction, T a, T b)
{
    if (reduction == TENSOR_MIN)
        return minimum(a, b);
    if (reduction == TENSOR_MAX)
        return maximum(a, b);
    if constexpr (IS_INTEGER<T>) {
        switch (reduction) {
        case TENSOR_AND: return a & b;
        case TENSOR_OR: return a | b;
        case TENSOR_XOR: return a ^ b;
        case TENSOR_PROD: return T(uint64_t(a) * uint64_t(b));
        default: return T(uint64_t(a) + uint64_t(b));
        }
    } else {
        return reduction == TENSOR_PROD ? a * b : a + b;
    }
}

template <class T, int N>
DEVICE Pack<T, N> combine(tensor_reduction reduction, Pack<T, N> left, const Pack<T, N> &right)
{
#pragma unroll
    for (int i = 0; i < N; i++)
        left.lane[i] = combine_one(reduction, left.lane[i], right.lane[i]);
    return left;
}

template <class T> DEVICE Partials<T> read_source(const Step &step, int source, int64_t at)
{
    constexpr int N = STEP_LANES<T>;
    const char *from = step.sources[source] + at * step.source_size;
    Partials<T> values;
    if (sizeof(T) != sizeof(Wide<T>) && step.source_size != sizeof(T))
        return load_some<N>(reinterpret_cast<const Wide<T> *>(from), step.count - at);
    const Pack<T, N> given = load_some<N>(reinterpret_cast<const T *>(from), step.count - at);
#pragma unroll
    for (int i = 0; i < N; i++) {
        values.lane[i] = widen(given.lane[i], step.f8);
        if constexpr (!IS_INTEGER<T>)
            values.lane[i] *= Wide<T>(step.prescale);
        else if (sizeof(T) == 1 && step.dtype == TENSOR_BOOL)
            values.lane[i] = values.lane[i] != 0;
    }
    return values;
}

template <class T> DEVICE void write_result(const Step &step, int64_t at, const Partials<T> &values)
{
    char *to = step.output + at * step.output_size;
    if (sizeof(T) != sizeof(Wide<T>) && step.output_size != sizeof(T))
        return store_some(reinterpret_cast<Wide<T> *>(to), step.count - at, values);
    Pack<T, STEP_LANES<T>> result;
#pragma unroll
    for (int i = 0; i < STEP_LANES<T>; i++) {
        Wide<T> value = values.lane[i];
        if constexpr (!IS_INTEGER<T>)
            value = value / Wide<T>(step.ranks) * Wide<T>(step.postscale);
        result.lane[i] = narrow<T>(value, step.f8);
    }
    store_some(reinterpret_cast<T *>(to), step.count - at, result);
}

/* Up to WIDTH sources from `first`: each half on its own, and then left with right. */
template <class T, int WIDTH> DEVICE Partials<T> subtree(const Step &step, int first, int64_t at)
{
    if constexpr (WIDTH == 1) {
        return read_source<T>(step, first, at);
    } else {
        Partials<T> total = {};
#pragma unroll 1
        for (int from = first; from < least(first + WIDTH, step.source_count); from += WIDTH / 2) {
            const Partials<T> half = subtree<T, WIDTH / 2>(step, from, at);
            total = from == first ? half : combine(step.reduction, total, half);
        }
        return total;
    }
}

template <class T> KERNEL reduce_kernel(CONSTANT Step step)
{
    constexpr int N = STEP_LANES<T>;
    for (int64_t at = first_item() * N; at < step.count; at += item_step() * N)
        write_result<T>(step, at, subtree<T, FAN_IN>(step, 0, at));
}

DEVICE __int128_t read_term(const Step &step, int source, int64_t at)
{
    const char *from = step.sources[source] + at * step.source_size;
    const uint64_t low = load_bits(from, step.source_size);
    if (step.source_size > 8)
        return __int128_t(__uint128_t(load_bits(from + 8, 8)) << 64 | low);
    if (step.widen && !step.is_signed)
        return low;
    return extend_sign(low, step.source_size);
}

/* The sum is exact, so its order does not matter. */
KERNEL integer_average_kernel(CONSTANT Step step)
{
    for (int64_t at = first_item(); at < step.count; at += item_step()) {
        __int128_t sum = 0;
        for (int source = 0; source < step.source_count; source++)
            sum += read_term(step, source, at);
        if (step.finish)
            sum /= step.ranks;
        char *to = step.output + at * step.output_size;
        store_bits(to, step.output_size, uint64_t(sum));
        if (step.output_size > 8)
            store_bits(to + 8, 8, uint64_t(sum >> 64));
    }
}

/* Steps that do not apply become a multiplication or a division by 1. */
tensor_status run_step(Call call, const tensor_port_reduce &request, Step step)
{
    const size_t size = tensor_dtype_size(request.dtype);
    const size_t partial_size = tensor_port_partial_size(request.dtype, request.reduction);
    step.count = request.count;
    step.dtype = request.dtype;
    step.f8 = f8_format(request.dtype);
    step.is_signed = tensor_dtype_is_signed(request.dtype);
    step.reduction = request.reduction;
    step.source_size = int(step.widen ? size : partial_size);
    step.output_size = int(step.finish ? size : partial_size);
    step.prescale = step.widen ? request.prescale : 1;
    step.postscale = step.finish ? request.postscale : 1;
    step.ranks = step.finish && request.reduction == TENSOR_AVG ? request.ranks : 1;
    if (request.reduction == TENSOR_AVG && !tensor_dtype_is_float(request.dtype))
        return launch_items(call, integer_average_kernel, step.count, step);
    return with_number(request.dtype, [&](auto type) {
        using T = decltype(type);
        return launch_items(call, reduce_kernel<T>, ceil_div(step.count, STEP_LANES<T>), step);
    });
}

} // namespace

/* With more than FAN_IN sources, each launch leaves a partial result in scratch memory, and those
 * are the sources of the next round. A launch writes over its own first source, or over one that is
 * used up. */
tensor_status reduce(Call call, const tensor_port_reduce &request)
{
    const int64_t bytes =
        request.count * tensor_port_partial_size(request.dtype, request.reduction);
    const int64_t pitch = ceil_div(bytes, VECTOR_BYTES) * VECTOR_BYTES;
    int64_t sources = request.source_count;
    void *scratch = nullptr;
    tensor_status status = sources > FAN_IN
                               ? reserve_scratch(call, ceil_div(sources, FAN_IN) * pitch, &scratch)
                               : TENSOR_OK;
    char *const slots = static_cast<char *>(scratch);
    for (bool first = true, last = false; !last; first = false) {
        last = sources <= FAN_IN;
        for (int64_t from = 0; !status && from < sources; from += FAN_IN) {
            Step step = {};
            step.source_count = int(least<int64_t>(FAN_IN, sources - from));
            for (int i = 0; i < step.source_count; i++)
                step.sources[i] =
                    first ? address_of(request.sources[from + i]) : slots + (from + i) * pitch;
            step.output = last ? address_of(request.output) : slots + from / FAN_IN * pitch;
            step.widen = first && request.widen;
            step.finish = last && request.finish;
            status = run_step(call, request, step);
        }
        sources = ceil_div(sources, FAN_IN);
    }
    return status;
}

} // namespace gpu
