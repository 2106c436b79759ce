/* Looks for an index outside its window, or for unpooling its plane, at the speed of memory.
 *
 * On each axis, cell i is in window o just if 0 <= i * a - o * b + c < limit. For a fixed window
 * that number is the cell's distance from the window's start, which a dilation must also divide.
 * For an adaptive one it comes of multiplying out floor(o I / O) <= i < ceil((o + 1) I / O). */
#include "kernel.h"

namespace gpu
{
namespace
{

constexpr int LOADS = 4; /* The pairs of indices that a thread has in flight. */
constexpr int LAST = TENSOR_MAX_SPATIAL - 1;

template <class Int> struct Search {
    using Unsigned = std::make_unsigned_t<Int>;

    const int64_t *indices;
    int32_t *found;
    Int count;
    Int head, pairs; /* The index before the first aligned pair, if any, and the pairs. */
    uint64_t cells;  /* In a plane. */
    DividerOf<Int> inner;
    struct {
        DividerOf<Int> input, output, dilation;
        Unsigned a, b, c, limit;
    } axes[TENSOR_MAX_SPATIAL];

    /* Looks at the last AXES axes. The others have one cell. */
    template <int AXES, bool DILATED> DEVICE bool fits(int64_t index, Int element) const
    {
        bool inside = uint64_t(index) < cells;
        Int cell = inside ? Int(index) : 0, position = inner.quotient(element);
#pragma unroll
        for (int n = 0; n < AXES; n++) {
            const auto &axis = axes[LAST - n];
            const Unsigned i = n == AXES - 1 ? cell : axis.input.take(cell);
            const Unsigned along =
                i * axis.a - Unsigned(axis.output.take(position)) * axis.b + axis.c;
            inside &= along < axis.limit;
            if constexpr (DILATED) {
                Int distance = inside ? Int(along) : 0;
                inside &= axis.dilation.take(distance) == 0;
            }
        }
        return inside;
    }
};

/* Blocks go backwards, so that the cache is left with the indices that the next kernel reads first.
 * Threads past the end look at the last pair again. */
template <class Int, int AXES, bool DILATED> KERNEL search_kernel(CONSTANT Search<Int> search)
{
    const Int first = Int(gridDim.x - 1 - blockIdx.x) * (BLOCK * LOADS) + threadIdx.x;
    bool good = true;
    if (search.pairs) {
        Int at[LOADS];
        Pack<int64_t, 2> pairs[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            at[i] = search.head + 2 * least<Int>(first + i * BLOCK, search.pairs - 1);
            pairs[i] = load<2>(search.indices + at[i]);
        }
#pragma unroll
        for (int i = 0; i < 2 * LOADS; i++)
            good &=
                search.template fits<AXES, DILATED>(pairs[i / 2].lane[i % 2], at[i / 2] + i % 2);
    }
    /* The first and the last may be in no pair. */
    if (first < 2) {
        const Int end = first * (search.count - 1);
        good &= search.template fits<AXES, DILATED>(search.indices[end], end);
    }
    if (!good)
        *search.found = 1;
}

/* What the kernel needs of an axis. */
struct Test {
    int64_t a, b, c, limit, dilation;
};

Test test_of(const tensor_port_axis &axis)
{
    if (axis.kernel == 0)
        return {axis.output, axis.input, axis.output - 1, axis.input + axis.output - 1, 1};
    const int64_t dilation = axis.kernel > 1 ? axis.dilation : 1;
    return {1, axis.stride, axis.pad_begin, (axis.kernel - 1) * dilation + 1, dilation};
}

template <class Int, int AXES, bool DILATED>
tensor_status search_with(Call call, const tensor_port_pool &request, int32_t *found)
{
    using Unsigned = typename Search<Int>::Unsigned;
    using Divide = DividerOf<Int>;
    Search<Int> search = {};
    search.indices = reinterpret_cast<const int64_t *>(address_of(request.indices.data));
    search.found = found;
    search.count = Int(element_count(request.indices));
    search.head = !is_vector_aligned(search.indices);
    search.pairs = (search.count - search.head) / 2;
    search.inner = Divide(request.layout == TENSOR_CHANNELS_FIRST ? 1 : request.channels);
    search.cells = 1;
    for (const tensor_port_axis &axis : request.axes)
        search.cells *= request.pass == TENSOR_PORT_UNPOOL ? axis.output : axis.input;
    for (int a = LAST; a > LAST - AXES; a--) {
        const Test test = test_of(request.axes[a]);
        search.axes[a] = {Divide(request.axes[a].input),
                          Divide(request.axes[a].output),
                          Divide(test.dilation),
                          Unsigned(test.a),
                          Unsigned(test.b),
                          Unsigned(test.c),
                          Unsigned(test.limit)};
    }
    const int64_t blocks = most<int64_t>(ceil_div(search.pairs, BLOCK * LOADS), 1);
    return launch_blocks(call, search_kernel<Int, AXES, DILATED>, blocks, 0, search);
}

} // namespace

tensor_status find_bad_index(Call call, const tensor_port_pool &request, int32_t *found)
{
    if (request.pass == TENSOR_PORT_UNPOOL)
        return search_with<int64_t, 0, false>(call, request, found);
    const tensor_port_axis *axes = request.axes;
    bool dilated = false;
    bool narrow = element_count(request.indices) <= INT32_MAX &&
                  axes[0].input * axes[1].input * axes[2].input <= INT32_MAX;
    for (const tensor_port_axis &axis : request.axes) {
        const Test test = test_of(axis);
        dilated |= test.dilation > 1;
        narrow &= __int128(axis.input) * test.a + test.c <= INT32_MAX &&
                  __int128(axis.output) * test.b <= INT32_MAX && test.limit <= INT32_MAX;
    }
    if (!narrow)
        return search_with<int64_t, 3, true>(call, request, found);
    /* A window is never empty, so a depth of one cell is in all of them. */
    if (axes[0].input == 1)
        return (dilated ? search_with<int32_t, 2, true>
                        : search_with<int32_t, 2, false>)(call, request, found);
    return (dilated ? search_with<int32_t, 3, true> : search_with<int32_t, 3, false>)(call, request,
                                                                                      found);
}

} // namespace gpu
