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

/* The pairs of indices that a thread takes. They share two windows, which it finds once. */
constexpr int LOADS = 4;
constexpr int LAST = TENSOR_MAX_SPATIAL - 1;

template <class Int> struct Search {
    using Unsigned = std::make_unsigned_t<Int>;

    const int64_t *indices;
    int32_t *found;
    Int count;
    Int head, pairs; /* The index before the first aligned pair, if any, and the pairs. */
    uint64_t cells;  /* In a plane. */
    DividerOf<Int> inner;
    DividerOf<Int> apart; /* The pairs from one of a thread's to the next. */
    struct {
        DividerOf<Int> input, output, dilation;
        Unsigned a, b, c, limit;
    } axes[TENSOR_MAX_SPATIAL];
};

/* The window of one element, on the last AXES axes. The others have one cell. */
template <class Int, int AXES, bool DILATED> struct Window {
    using Unsigned = typename Search<Int>::Unsigned;
    Unsigned origin[TENSOR_MAX_SPATIAL]; /* c - o * b */

    DEVICE Window(const Search<Int> &search, Int element)
    {
        Int position = search.inner.quotient(element);
#pragma unroll
        for (int n = 0; n < AXES; n++) {
            const auto &axis = search.axes[LAST - n];
            origin[n] = axis.c - Unsigned(axis.output.take(position)) * axis.b;
        }
    }

    DEVICE bool holds(const Search<Int> &search, int64_t index) const
    {
        bool inside = uint64_t(index) < search.cells;
        Int cell = inside ? Int(index) : 0;
#pragma unroll
        for (int n = 0; n < AXES; n++) {
            const auto &axis = search.axes[LAST - n];
            const Unsigned i = n == AXES - 1 ? cell : axis.input.take(cell);
            const Unsigned along = i * axis.a + origin[n];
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
 * In place of a pair past the end, a thread looks at its first again. */
template <class Int, int AXES, bool DILATED> KERNEL search_kernel(CONSTANT Search<Int> search)
{
    using Cells = Window<Int, AXES, DILATED>;
    const Int thread = Int(gridDim.x - 1 - blockIdx.x) * BLOCK + threadIdx.x;
    const Int apart = search.apart.divisor;
    const Int first = thread + search.apart.quotient(thread) * apart * (LOADS - 1);
    bool good = true;
    if (first < search.pairs) {
        const Int at = search.head + 2 * first;
        Pack<int64_t, 2> pairs[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            pairs[i] = load<2>(search.indices + at +
                               (i * apart < search.pairs - first ? 2 * i * apart : 0));
        const Cells windows[] = {{search, at}, {search, at + 1}};
#pragma unroll
        for (int i = 0; i < 2 * LOADS; i++)
            good &= windows[i % 2].holds(search, pairs[i / 2].lane[i % 2]);
    }
    /* The first and the last may be in no pair. */
    if (thread < 2) {
        const Int end = thread * (search.count - 1);
        good &= Cells(search, end).holds(search, search.indices[end]);
    }
    if (!good)
        *search.found = 1;
}

/* A thread's pairs are channels of one pixel, if a warp then takes whole sectors. Otherwise they
 * are at one place in different planes or images. */
int64_t pairs_apart(const tensor_port_pool &request, int64_t inner, bool has_head)
{
    if (!has_head && inner % (4 * LOADS) == 0)
        return inner / (2 * LOADS);
    int64_t period = inner;
    for (const tensor_port_axis &axis : request.axes)
        period *= axis.output;
    const int64_t pairs = period % 2 ? period : period / 2;
    return pairs * ceil_div(BLOCK, pairs);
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
    const int64_t apart = AXES ? pairs_apart(request, search.inner.divisor, search.head) : BLOCK;
    search.apart = Divide(apart);
    const int64_t run = LOADS * apart;
    const int64_t threads = search.pairs / run * apart + least(search.pairs % run, apart);
    return launch_blocks(call, search_kernel<Int, AXES, DILATED>,
                         ceil_div(most<int64_t>(threads, 1), BLOCK), 0, search);
}

} // namespace

tensor_status find_bad_index(Call call, const tensor_port_pool &request, int32_t *found)
{
    if (request.pass == TENSOR_PORT_UNPOOL)
        return search_with<int64_t, 0, false>(call, request, found);
    const tensor_port_axis *axes = request.axes;
    bool dilated = false;
    bool narrow = element_count(request.indices) <= INT32_MAX / (2 * LOADS) &&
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
