/* Checks the caller's indices before anything is written, so that a port can trust them. */
#include "pool.h"

#include <inttypes.h>
#include <string.h>

enum { N, C, D, H, W };

/* ---- A quick look, which takes dense indices eight at a time ----
 *
 * An index's offset from its window's first cell is divided by the step between taps on each axis
 * in turn. The index fits if no quotient is past the window's last tap, and nor is what remains.
 * The division is a multiplication that may be wrong for vast windows. A wrong quotient can only
 * make a good index look bad, and the close look then decides. */

enum { LANES = 8, MOST_LISTED = 1024, FEWEST_LISTED = 128, MANY_CHANNELS = 16, PAGE = 4096 };
/* The numbers that describe a window. Before these come the largest quotients. */
enum { REMAINDER = TENSOR_MAX_SPATIAL, FIRST, NUMBERS };
/* The dimensions of dense indices. Channels are among the planes, or else innermost. */
enum { PLANES, SPATIAL, INNER = SPATIAL + TENSOR_MAX_SPATIAL, DIMS };

typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef uint64_t longs __attribute__((vector_size(4 * LANES)));

typedef struct divisions {
    int count;
    struct {
        uint32_t step, factor, shift;
    } by[TENSOR_MAX_SPATIAL];
} divisions;

/* A box of indices, and the windows of as many of them as `listed`. Each window applies to
 * `sharing` indices in a row. */
typedef struct box {
    int64_t dims[DIMS], size[DIMS], listed, sharing;
    divisions divide;
    int number[TENSOR_MAX_SPATIAL]; /* Which number bounds each axis. */
    words windows[MOST_LISTED / LANES + 1][NUMBERS];
} box;

/* Two vectors of indices are narrowed by interleaving them, so windows are listed in that order. */
#define LISTED(b, i, number) ((b)->windows[(i) / LANES][number][(i) % 4 * 2 + (i) / 4 % 2])

/* Inlining is what compiles these for each instruction set. */
#ifdef __OPTIMIZE__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

/* A bad index sets a high half in `bits`, or a top bit in `past`. */
typedef struct signs {
    longs bits;
    words past;
} signs;

/* Looks at `count` indices, of which there are at least LANES. Their windows count from `first`,
 * and are those of the list if `each`, and otherwise all the same. */
INLINE void look_at(signs *seen, const divisions *divide, const words *window, bool each,
                    const int64_t *index, int64_t count, uint32_t first, int64_t ahead)
{
    for (int64_t next = 0; next < count; next += LANES, window += each ? NUMBERS : 0) {
        const int64_t *const at = index + (next < count - LANES ? next : count - LANES);
        longs a, b;
        memcpy(&a, at, sizeof a);
        memcpy(&b, at + LANES / 2, sizeof b);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((void *)((uintptr_t)at + ahead), 0, 2);
        seen->bits |= a | b;
        words rest = (words)(a | b << 32) - (window[FIRST] + first);
#pragma GCC unroll 3
        for (int i = 0; i < TENSOR_MAX_SPATIAL; i++) {
            if (i == divide->count)
                break;
            const words quotient = rest * divide->by[i].factor >> divide->by[i].shift;
            rest -= quotient * divide->by[i].step;
            seen->past |= window[i] - quotient;
        }
        seen->past |= rest | (window[REMAINDER] - rest);
    }
}

/* The next box to be looked at is `ahead` bytes on. */
INLINE bool box_fits(const box *b, const int64_t *index, uint32_t first, int64_t ahead)
{
    const divisions divide = b->divide;
    signs seen = {0};
    if (b->sharing == 1)
        look_at(&seen, &divide, *b->windows, true, index, b->listed, first, ahead);
    for (uint64_t i = 0; b->sharing > 1 && i < (uint64_t)b->listed; i++, index += b->sharing) {
        words window[NUMBERS] = {{0}};
#pragma GCC unroll 5
        for (int n = 0; n < NUMBERS; n++)
            window[n] += LISTED(b, i, n);
        look_at(&seen, &divide, window, false, index, b->sharing, first, ahead);
    }
    const longs bad = seen.bits >> 32 | (longs)(seen.past >> 31);
    return !(bad[0] | bad[1] | bad[2] | bad[3]);
}

static bool box_fits_anywhere(const box *b, const int64_t *index, uint32_t first, int64_t ahead)
{
    return box_fits(b, index, first, ahead);
}

#ifdef __x86_64__
/* Only with AVX2 does the check keep up with memory. */
__attribute__((target("avx2"))) static bool box_fits_avx2(const box *b, const int64_t *index,
                                                          uint32_t first, int64_t ahead)
{
    return box_fits(b, index, first, ahead);
}
#define BOX_FITS (__builtin_cpu_supports("avx2") ? box_fits_avx2 : box_fits_anywhere)
#else
#define BOX_FITS box_fits_anywhere
#endif

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Whether the array is dense with its dimensions in this order. */
static bool is_dense(const tensor_port_array *array, const int *order)
{
    bool dense = true;
    int64_t step = 1;
    for (int i = W; i >= N; step *= array->shape[order[i--]])
        dense &= array->shape[order[i]] == 1 || array->strides[order[i]] == step;
    return dense;
}

static void plan_divisions(box *b, const tensor_port_axis *axes)
{
    int64_t cells = axes[0].input * axes[1].input * axes[2].input;
    b->divide.count = 0;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_port_axis *axis = &axes[a];
        const int64_t taps = axis->kernel
                                 ? least(axis->kernel, (axis->input - 1) / axis->dilation + 1)
                                 : axis->input / axis->output + 2;
        cells /= axis->input;
        b->number[a] = REMAINDER;
        if (least(taps, axis->input) == 1 || cells * axis->dilation == 1)
            continue;
        const uint32_t step = cells * axis->dilation, spare = __builtin_clz(taps);
        const int i = b->number[a] = b->divide.count++;
        b->divide.by[i].step = step;
        b->divide.by[i].shift = spare > 1 ? spare - 1 : 1;
        b->divide.by[i].factor = ((1u << b->divide.by[i].shift) + step - 1) / step;
    }
}

/* A box is consecutive in memory. It has few rows, since its list is likely to serve the next. */
static void plan_box(box *b)
{
    bool whole = true;
    b->sharing = b->dims[INNER] >= MANY_CHANNELS ? b->dims[INNER] : 1;
    b->listed = b->size[INNER] = b->dims[INNER] / b->sharing;
    for (int i = INNER - 1; i >= PLANES; i--) {
        const int64_t room =
            i == INNER - 1 ? MOST_LISTED : (i > PLANES ? MOST_LISTED : FEWEST_LISTED) / b->sharing;
        const int64_t most = whole && room > b->listed ? room / b->listed : 1;
        const int64_t boxes = (b->dims[i] + most - 1) / most;
        b->listed *= b->size[i] = (b->dims[i] + boxes - 1) / boxes;
        whole &= boxes == 1;
    }
}

/* Lists the windows of the box that starts at `at`, counting their cells from `origin`. */
static void list_windows(box *b, const tensor_port_axis *axes, const int64_t *at, int64_t origin)
{
    uint64_t i = 0;
    for (int64_t d = 0; d < b->size[SPATIAL]; d++)
        for (int64_t h = 0; h < b->size[SPATIAL + 1]; h++) {
            const tensor_port_span slab = tensor_port_window(&axes[0], at[0] + d),
                                   row = tensor_port_window(&axes[1], at[1] + h);
            const int64_t start = (slab.first * axes[1].input + row.first) * axes[2].input - origin;
            uint32_t lasts[FIRST] = {0};
            lasts[b->number[0]] += slab.count - 1;
            lasts[b->number[1]] += row.count - 1;
            for (int64_t w = 0; w < b->size[SPATIAL + 2]; w++) {
                const tensor_port_span column = tensor_port_window(&axes[2], at[2] + w);
                for (int64_t c = 0; c < b->size[INNER]; c++, i++) {
#pragma GCC unroll 4
                    for (int n = 0; n < FIRST; n++)
                        LISTED(b, i, n) = lasts[n];
                    LISTED(b, i, b->number[2]) += column.count - 1;
                    LISTED(b, i, FIRST) = start + column.first;
                }
            }
        }
    const uint64_t listed = b->listed, plane = i, tail = b->sharing == 1 ? listed % LANES : 0;
    for (; i < listed; i++)
        for (int n = 0; n < NUMBERS; n++)
            LISTED(b, i, n) = LISTED(b, i - plane, n);
    /* The last vector ends with the last index, so it overlaps the one before. */
    for (i = LANES; tail && i-- > 0;)
        for (int n = 0; n < NUMBERS; n++)
            LISTED(b, listed - tail + i, n) = LISTED(b, listed - LANES + i, n);
}

/* Goes through the boxes of a plane, and takes each through all the planes. The last box on a
 * dimension overlaps the one before, so that all have one size. A box whose windows are whole has
 * the same list as any other such box. */
static bool boxes_fit(box *b, const tensor_port_axis *axes, const int64_t *index)
{
    const int64_t *size = b->size + SPATIAL, *dims = b->dims + SPATIAL;
    const int64_t plane = dims[0] * dims[1] * dims[2] * b->dims[INNER];
    const bool jumps = b->listed * b->sharing < least(plane, PAGE);
    int64_t next[TENSOR_MAX_SPATIAL] = {0}, at[TENSOR_MAX_SPATIAL];
    bool fits = true, was_whole = false;
    while (fits && next[0] < dims[0]) {
        int64_t origin = 0, position = 0;
        bool whole = true;
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
            at[a] = least(next[a], dims[a] - size[a]);
            const tensor_port_span low = tensor_port_window(&axes[a], at[a]),
                                   high = tensor_port_window(&axes[a], at[a] + size[a] - 1);
            whole &=
                size[a] == dims[a] || (low.count == axes[a].kernel && high.count == axes[a].kernel);
            origin = origin * axes[a].input + low.first;
            position = position * dims[a] + at[a];
        }
        if (!whole || !was_whole)
            list_windows(b, axes, at, origin);
        was_whole = whole;
        const int64_t planes = b->size[PLANES], last = b->dims[PLANES] - planes;
        for (int64_t p = 0; p < b->dims[PLANES]; p += planes)
            fits &= BOX_FITS(b, index + least(p, last) * plane + position * b->dims[INNER], origin,
                             p < last && jumps ? 8 * plane : PAGE);
        for (int a = 2; (next[a] += size[a]) >= dims[a] && a > 0; a--)
            next[a] = 0;
    }
    return fits;
}

/* True if every index is in its window. False if not, or if it cannot tell. */
static bool all_fit(const tensor_port_pool *request, const tensor_t *indices)
{
    const tensor_port_array array = tensor_pool_array(request, indices);
    const int64_t *shape = array.shape;
    const bool unpool = request->pass == TENSOR_PORT_UNPOOL;
    const bool channels_first = is_dense(&array, (int[]){N, C, D, H, W});
    int64_t cells = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        cells *= unpool ? request->axes[a].output : request->axes[a].input;
    if (cells > INT32_MAX || indices->numel < MANY_CHANNELS ||
        !(channels_first || is_dense(&array, (int[]){N, D, H, W, C})))
        return false;
    /* Unpool's indices are like the channels of one window that is a whole row. */
    const tensor_port_axis one = {.input = 1, .output = 1, .dilation = 1};
    const tensor_port_axis row[] = {one, one, {.input = cells, .output = 1, .dilation = 1}};
    const int64_t inner = unpool ? indices->numel : channels_first ? 1 : shape[C];
    const tensor_port_axis *axes = unpool ? row : request->axes;
    box b;
    b.dims[INNER] = inner;
    b.dims[PLANES] = indices->numel / inner;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        b.dims[PLANES] /= b.dims[SPATIAL + a] = axes[a].output;
    plan_divisions(&b, axes);
    plan_box(&b);
    return boxes_fit(&b, axes, tensor_port_pointer(array.data));
}

/* ---- A close look, which takes any request and names the first bad index ---- */

static bool in_span(int64_t cell, tensor_port_span span, int64_t dilation)
{
    const int64_t along = cell - span.first;
    return along >= 0 && along <= (span.count - 1) * dilation &&
           (dilation == 1 || along % dilation == 0);
}

/* Whether `index`, which is inside the plane, is a cell of the window. */
static bool in_window(const tensor_port_axis *axes, const tensor_port_span *spans, int64_t index)
{
    const int64_t row = index / axes[2].input;
    const int64_t slab = axes[0].input == 1 ? 0 : row / axes[1].input;
    return in_span(index - row * axes[2].input, spans[2], axes[2].dilation) &&
           in_span(row - slab * axes[1].input, spans[1], axes[1].dilation) &&
           in_span(slab, spans[0], axes[0].dilation);
}

/* Checks every channel at one position of one image. */
static tensor_status check_position(const tensor_port_pool *request, const tensor_port_array *array,
                                    const int64_t *at)
{
    const bool unpool = request->pass == TENSOR_PORT_UNPOOL;
    const int64_t *index = tensor_port_pointer(array->data);
    tensor_port_span spans[TENSOR_MAX_SPATIAL];
    int64_t plane = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_port_axis *axis = &request->axes[a];
        index += at[D + a] * array->strides[D + a];
        plane *= unpool ? axis->output : axis->input;
        spans[a] = tensor_port_window(axis, at[D + a]);
    }
    for (int64_t c = 0; c < request->channels; c++) {
        const int64_t value = index[c * array->strides[C]];
        const bool in_plane = value >= 0 && value < plane;
        if (!in_plane || (!unpool && !in_window(request->axes, spans, value)))
            return tensor_fail(
                TENSOR_ERR_ARGUMENT,
                "index %" PRId64 " at batch %" PRId64 ", channel %" PRId64
                ", position %s is outside %s plane of %" PRId64 " cells",
                value, at[N], c,
                tensor_format_shape(request->spatial_rank, at + W + 1 - request->spatial_rank).text,
                in_plane ? "its window in the" : "the", plane);
    }
    return TENSOR_OK;
}

static tensor_status check_image(const tensor_port_pool *request, const tensor_t *image, int64_t n)
{
    const tensor_port_array array = tensor_pool_array(request, image);
    tensor_status status = TENSOR_OK;
    if (all_fit(request, image))
        return status;
    int64_t at[] = {n, 0, 0, 0, 0};
    for (at[D] = 0; at[D] < array.shape[D]; at[D]++)
        for (at[H] = 0; at[H] < array.shape[H]; at[H]++)
            for (at[W] = 0; at[W] < array.shape[W]; at[W]++)
                if ((status = check_position(request, &array, at)))
                    return status;
    return status;
}

tensor_status tensor_pool_check_indices(const tensor_port_pool *request, const tensor_t *indices)
{
    if (indices->numel == 0)
        return TENSOR_OK;
    tensor_device *device = indices->storage->device;
    const bool readable = tensor_device_has(device, TENSOR_PORT_HOST_MEMORY);
    tensor_t image = tensor_narrow(indices, 0, 0, 1), copy = {.storage = NULL};
    tensor_status status = readable
                               ? tensor_device_synchronize(device)
                               : tensor_temporary(&copy, NULL, TENSOR_I64, image.ndim, image.shape);
    if (!status && readable && all_fit(request, indices))
        return status;
    for (int64_t n = 0; !status && n < request->batch; n++) {
        image = tensor_narrow(indices, 0, n, 1);
        if (readable || !(status = tensor_transfer(&copy, &image)))
            status = check_image(request, readable ? &image : &copy, n);
    }
    tensor_storage_release(copy.storage);
    return status;
}
