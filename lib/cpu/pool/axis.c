/* Cuts an axis into stretches of like windows, so that no kernel needs to think about padding. */
#include "pool.h"

__extension__ typedef __int128 int128;

/* Euclid's algorithm. Gives gcd(a, b), and `inverse` such that inverse * a = gcd modulo b. */
static int64_t greatest_divisor(int64_t a, int64_t b, int64_t *inverse)
{
    int64_t x = 1, next_x = 0;
    while (b) {
        const int64_t quotient = a / b, remainder = a % b, after = x - quotient * next_x;
        a = b;
        b = remainder;
        x = next_x;
        next_x = after;
    }
    *inverse = x;
    return a;
}

/* An axis with the same windows, but no needless dilation, and a fixed kernel where possible. */
static tensor_port_axis simplify(tensor_port_axis a)
{
    if (a.kernel == 0 && a.input % a.output == 0)
        a.kernel = a.stride = a.input / a.output;
    else if (a.kernel > 1)
        return a;
    a.dilation = 1;
    return a;
}

tensor_cpu_axis tensor_cpu_make_axis(const tensor_port_axis *given, bool transposed)
{
    const tensor_port_axis a = simplify(*given);
    tensor_cpu_axis axis = {.given = a,
                            .transposed = transposed,
                            .inputs = transposed ? a.output : a.input,
                            .outputs = transposed ? a.input : a.output,
                            .step = a.dilation,
                            .period = 1};
    if (a.kernel == 0) {
        axis.stride = tensor_cpu_max(axis.inputs / axis.outputs, 1);
        axis.taps = tensor_cpu_min(axis.stride + 2, axis.inputs);
    } else if (transposed) {
        axis.common = greatest_divisor(a.stride, a.dilation, &axis.inverse);
        axis.step = a.dilation / axis.common;
        if (a.output > 1 && (a.stride <= TENSOR_CPU_SHORT_STRIDE || a.dilation > 1))
            axis.period = tensor_cpu_min(a.stride, a.input);
        axis.stride = 1;
        axis.taps = tensor_cpu_min(tensor_cpu_ceil(a.kernel, a.stride / axis.common), a.output);
    } else {
        axis.taps = tensor_cpu_min(a.kernel, tensor_cpu_ceil(a.input, a.dilation));
        axis.stride = a.output == 1 ? axis.taps : tensor_cpu_min(a.stride, a.input);
    }
    return axis;
}

int64_t tensor_cpu_extent(const tensor_cpu_axis *axis, int64_t size)
{
    const tensor_port_axis *a = &axis->given;
    const int64_t reach = (a->kernel - 1) * a->dilation + 1;
    if (a->kernel == 0)
        return tensor_cpu_min(size * axis->inputs / axis->outputs + 2, axis->inputs);
    /* Only a count of the forward pass's outputs can be multiplied by the stride. */
    return tensor_cpu_min(axis->transposed ? (size + reach - 2) / a->stride + 1
                                           : (size - 1) * a->stride + reach,
                          axis->inputs);
}

/* The outputs whose windows hold a cell. */
static tensor_port_span covering(const tensor_cpu_axis *axis, int64_t cell)
{
    const tensor_port_axis *a = &axis->given;
    if (a->kernel == 0)
        return tensor_port_window(&(tensor_port_axis){.input = a->output, .output = a->input},
                                  cell);
    const int64_t at = cell + a->pad_begin, earliest = at - (a->kernel - 1) * a->dilation;
    const int64_t last = tensor_cpu_min(at / a->stride, a->output - 1);
    int64_t first = earliest > 0 ? tensor_cpu_ceil(earliest, a->stride) : 0;
    if (a->dilation > 1) {
        /* Only outputs with output * stride = at, modulo the dilation, have a tap on the cell. */
        const int64_t ahead = ((int128)(at / axis->common) * axis->inverse - first) % axis->step;
        first = at % axis->common ? last + 1 : first + ahead + (ahead < 0 ? axis->step : 0);
    }
    const int64_t count = first > last ? 0 : (last - first) / axis->step + 1;
    return (tensor_port_span){count ? first : 0, count, count};
}

/* Adds an output to a stretch, if it is like the rest. */
static bool extend(tensor_cpu_stretch *stretch, tensor_port_span span)
{
    if (span.count != stretch->count || span.padded != stretch->padded)
        return false;
    if (stretch->outputs == 1)
        stretch->advance = span.first - stretch->first;
    if (stretch->advance < 0 || span.first != stretch->first + stretch->outputs * stretch->advance)
        return false;
    stretch->outputs++;
    return true;
}

/* How many of the outputs after this one surely belong to its stretch, because their windows are
 * not clipped. */
static int64_t alike_after(const tensor_cpu_axis *axis, const tensor_cpu_stretch *stretch,
                           tensor_port_span span)
{
    const tensor_port_axis *a = &axis->given;
    if (span.count != a->kernel || stretch->outputs < 2)
        return 0;
    return (a->input - 1 - span.first - (span.count - 1) * a->dilation) / a->stride;
}

/* The same for the cells of a transposed axis: those after `cell`, a period apart, that have all
 * the windows around them. */
static int64_t covered_alike(const tensor_cpu_axis *axis, const tensor_cpu_stretch *stretch,
                             int64_t cell)
{
    const tensor_port_axis *a = &axis->given;
    const int64_t at = cell + a->pad_begin;
    if (!a->kernel || a->dilation > 1 || stretch->outputs < 2)
        return 0;
    if (a->output == 1)
        return tensor_cpu_max(a->kernel - 1 - at, 0);
    if (a->stride > TENSOR_CPU_SHORT_STRIDE) {
        /* The cells until a window could begin or end. */
        const int64_t phase = at % a->stride, last = (a->kernel - 1) % a->stride;
        return stretch->advance ? 0 : (phase <= last ? last : a->stride - 1) - phase;
    }
    return at < a->kernel + a->stride ? 0 : tensor_cpu_max(a->output - 1 - at / a->stride, 0);
}

static void cut_phase(tensor_cpu_range *range, const tensor_cpu_axis *axis, int64_t phase)
{
    tensor_cpu_stretch *stretch = NULL;
    for (int64_t i = phase; i < range->size; i += axis->period) {
        const tensor_port_span span = axis->transposed
                                          ? covering(axis, range->begin + i)
                                          : tensor_port_window(&axis->given, range->begin + i);
        if (!stretch || !extend(stretch, span)) {
            stretch = &range->stretches[range->count++];
            *stretch = (tensor_cpu_stretch){i, 1, span.first, 0, span.count, span.padded};
        }
        const int64_t alike = axis->transposed ? covered_alike(axis, stretch, range->begin + i)
                                               : alike_after(axis, stretch, span);
        const int64_t more =
            alike ? tensor_cpu_min(alike, (range->size - 1 - i) / axis->period) : 0;
        stretch->outputs += more;
        i += more * axis->period;
    }
}

/* Finds the cells that the stretches span, and counts their cells from the first of those. */
static void find_extent(tensor_cpu_range *range, const tensor_cpu_axis *axis)
{
    int64_t low = axis->inputs - 1, high = 0;
    for (int64_t i = 0; i < range->count; i++) {
        const tensor_cpu_stretch *s = &range->stretches[i];
        if (s->count == 0)
            continue;
        low = tensor_cpu_min(low, s->first);
        high = tensor_cpu_max(high, s->first + (s->outputs - 1) * s->advance +
                                        (s->count - 1) * axis->step + 1);
    }
    range->low = low;
    range->extent = tensor_cpu_max(high - low, 0);
    for (int64_t i = 0; i < range->count; i++) {
        tensor_cpu_stretch *s = &range->stretches[i];
        s->first = s->count ? s->first - low : 0;
        s->advance = s->outputs > 1 ? s->advance : 0;
    }
}

bool tensor_cpu_cut(tensor_cpu_range *range, const tensor_cpu_axis *axis, int64_t begin,
                    int64_t size)
{
    size = tensor_cpu_min(size, axis->outputs - begin);
    if (range->begin == begin && range->size == size)
        return false;
    range->begin = begin;
    range->size = size;
    range->count = 0;
    const tensor_port_axis *a = &axis->given;
    const int64_t first = axis->transposed ? -1 : begin * a->stride - a->pad_begin;
    const int64_t extent =
        first < 0 ? 0 : (size - 1) * a->stride + (a->kernel - 1) * a->dilation + 1;
    if (a->kernel && first >= 0 && first + extent <= a->input &&
        size > 0) { /* No window is clipped. */
        range->stretches[range->count++] =
            (tensor_cpu_stretch){0, size, 0, size > 1 ? a->stride : 0, a->kernel, a->kernel};
        range->low = first;
        range->extent = extent;
        return true;
    }
    for (int64_t phase = 0; phase < axis->period && phase < size; phase++)
        cut_phase(range, axis, phase);
    find_extent(range, axis);
    return true;
}

unsigned tensor_cpu_cut_box(tensor_cpu_range *ranges, const tensor_cpu_axis *axes,
                            const int64_t *box, int64_t index)
{
    unsigned changed = 0;
#pragma GCC unroll 3
    for (int a = TENSOR_CPU_W; a >= 0; a--) {
        const int64_t along = index ? tensor_cpu_ceil(axes[a].outputs, box[a]) : 1;
        const int64_t outer = along > 1 ? index / along : index;
        changed |=
            (unsigned)tensor_cpu_cut(&ranges[a], &axes[a], (index - outer * along) * box[a], box[a])
            << a;
        index = outer;
    }
    return changed;
}

int64_t tensor_cpu_box_count(const tensor_cpu_axis *axes, const int64_t *box)
{
    int64_t count = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        count *= tensor_cpu_ceil(axes[a].outputs, box[a]);
    return count;
}
