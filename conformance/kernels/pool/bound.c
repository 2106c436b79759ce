/* What one element of a pooling result may be: its bound, and what conventions leave open. */
#include "bound.h"

#include "runner/judge/compare.h"

#include <math.h>

static tensor_port_axis axis_of(const tensor_pool_options *o, int i, int64_t input, int64_t output)
{
    if (o->window != TENSOR_WINDOW_FIXED)
        return (tensor_port_axis){input, output, 0, 1, 1, 0, 0};
    tensor_port_axis axis = {input,
                             output,
                             o->kernel[i],
                             given_or(o->stride[i], o->kernel[i]),
                             given_or(o->dilation[i], 1),
                             given_or(o->pad_begin[i], 0),
                             given_or(o->pad_end[i], 0)};
    const int64_t total =
        (output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 - input;
    if (total > 0 && (o->padding == TENSOR_PAD_SAME_UPPER || o->padding == TENSOR_PAD_SAME_LOWER)) {
        axis.pad_begin = (total + (o->padding == TENSOR_PAD_SAME_LOWER)) / 2;
        axis.pad_end = total - axis.pad_begin;
    }
    return axis;
}

/* Sets the view to element `index` of the result, and returns that element's cell. */
static int64_t view_element(plane_view *s, int64_t index)
{
    const pool_problem *p = s->p;
    const bool forward = p->pass == TENSOR_PORT_FORWARD;
    const bool first = p->pool.layout == TENSOR_CHANNELS_FIRST;
    const sample *input = p->base.inputs, *pooled = forward ? p->base.expect : &p->grad_output;
    const int rank = input->ndim - 2;
    int64_t input_cells = 1, pooled_cells = 1;
    for (int a = 0; a < AXES; a++) {
        const int i = a - (AXES - rank), dim = 1 + first + i;
        s->axes[a] = i < 0 ? (tensor_port_axis){1, 1, 1, 1, 1, 0, 0}
                           : axis_of(&p->pool, i, input->shape[dim], pooled->shape[dim]);
        input_cells *= s->axes[a].input;
        pooled_cells *= s->axes[a].output;
    }
    /* Channels first is channels last with one channel, and every plane an image. */
    const int64_t step = first ? 1 : input->shape[rank + 1];
    const int64_t cells = forward ? pooled_cells : input_cells;
    const int64_t image = index / step / cells, channel = index % step;
    s->input = (plane){input, image * input_cells * step + channel, step};
    s->grad_output = (plane){&p->grad_output, image * pooled_cells * step + channel, step};
    s->indices =
        (plane){p->indices.present ? &p->indices : &p->known_indices, s->grad_output.start, step};
    return index / step % cells;
}

long double cell_of(const plane *from, int64_t cell)
{
    return sample_value(from->data, from->start + cell * from->step);
}

static window window_at(const plane_view *s, int64_t position)
{
    window w = {.cells = 1};
    for (int a = AXES - 1; a >= 0; position /= s->axes[a--].output) {
        w.spans[a] = tensor_port_window(&s->axes[a], position % s->axes[a].output);
        w.cells *= w.spans[a].count;
    }
    return w;
}

int64_t window_cell(const plane_view *s, const window *w, int64_t k)
{
    int64_t cell = 0, pitch = 1;
    for (int a = AXES - 1; a >= 0; k /= w->spans[a].count, pitch *= s->axes[a--].input)
        cell += (w->spans[a].first + k % w->spans[a].count * s->axes[a].dilation) * pitch;
    return cell;
}

static long double divisor_of(const plane_view *s, const window *w)
{
    const tensor_pool_options *o = &s->p->pool;
    if (o->mode != TENSOR_POOL_AVG)
        return 1;
    if (o->divisor != TENSOR_AUTO)
        return o->divisor;
    return o->include_pad ? w->spans[0].padded * w->spans[1].padded * w->spans[2].padded : w->cells;
}

static bound total_bound(const plane_view *s, const window *w)
{
    const bool has_ties = is_f8(s->p->base.dtype);
    terms t = {0};
    long double grain = INFINITY;
    for (int64_t k = 0; k < w->cells; k++) {
        const long double x = cell_of(&s->input, window_cell(s, w, k));
        grain = has_ties ? fminl(grain, grain_of(x)) : 0;
        /* Adding 0 is exact. Without that, the bound of a very long window would allow anything. */
        if (x != 0 || s->edition == EDITION_1_0)
            add_term(&t, x);
    }
    const bool averages = s->p->pool.mode == TENSOR_POOL_AVG;
    bound b = sum_bound(&s->a, &t, averages ? DIVIDE_ROUNDINGS : 0, 1 / divisor_of(s, w));
    b.is_exact = has_ties && adds_exactly(&s->a, &t, grain, divisor_of(s, w));
    return b;
}

static bound forward_bound(const plane_view *s, int64_t position)
{
    const window w = window_at(s, position);
    long double lost = 0;
    for (int64_t k = 0; s->a.vanishes_below > 0 && k < w.cells; k++)
        lost += vanishing(&s->a, cell_of(&s->input, window_cell(s, &w, k)));
    bound b = s->p->pool.mode == TENSOR_POOL_LP ? lp_norm(s, &w) : total_bound(s, &w);
    b.radius += lost / divisor_of(s, &w);
    b.is_exact &= lost == 0;
    return b;
}

/* ---- Gradients ---- */

static bool window_holds(const plane_view *s, const window *w, int64_t cell)
{
    for (int a = AXES - 1; a >= 0; cell /= s->axes[a--].input) {
        const int64_t along = cell % s->axes[a].input - w->spans[a].first,
                      step = s->axes[a].dilation;
        if (along < 0 || along % step || along / step >= w->spans[a].count)
            return false;
    }
    return true;
}

/* The outputs along one axis whose windows may hold coordinate x: `*count` from `*first`. */
static void nearby_outputs(const tensor_port_axis *axis, int64_t x, int64_t *first, int64_t *count)
{
    const int64_t reach = (axis->kernel - 1) * axis->dilation;
    const int64_t low = axis->kernel ? (x + axis->pad_begin - reach) / axis->stride
                                     : x * axis->output / axis->input - 1;
    const int64_t high =
        axis->kernel ? (x + axis->pad_begin) / axis->stride : (x + 1) * axis->output / axis->input;
    *first = low > 0 ? low : 0;
    const int64_t end = high < axis->output ? high + 1 : axis->output;
    *count = end > *first ? end - *first : 0;
}

/* The cells of a window that max has to choose among. */
typedef struct winners {
    int64_t first, last;
    long double value;
    bool has_nan;
} winners;

static winners winners_of(const plane_view *s, const window *w, bool drops_nan)
{
    winners best = {0};
    for (int64_t k = 0; k < w->cells; k++) {
        const int64_t cell = window_cell(s, w, k);
        const long double x = cell_of(&s->input, cell);
        best.has_nan |= isnan(x) != 0;
        if (k && (x == best.value || (isnan(x) && isnan(best.value))))
            best.last = cell;
        else if (!k || x > best.value || isnan(drops_nan ? best.value : x))
            best = (winners){cell, cell, x, best.has_nan};
    }
    return best;
}

/* What the conventions say of a window's index. */
typedef struct pick_of_max {
    int64_t cell;
    bool is_open; /* The index may name the cell that was asked about, and may name another. */
} pick_of_max;

static pick_of_max pick_in(const plane_view *s, const window *w, const conventions *c, int64_t cell)
{
    const winners best = winners_of(s, w, c->of[MAX_NAN] == IGNORED);
    const convention_choice choice = c->of[isnan(best.value) ? INDEX_NAN : INDEX_TIE];
    const long double x = cell_of(&s->input, cell);
    const bool ties = best.first != best.last && (isnan(x) ? isnan(best.value) : x == best.value);
    return (pick_of_max){choice == LAST ? best.last : best.first,
                         (choice == ANY && ties) ||
                             (best.has_nan && c->of[MAX_NAN] == UNSPECIFIED)};
}

static bool has_own_indices(const conventions *c)
{
    return c->of[MAX_NAN] || c->of[INDEX_NAN] || c->of[INDEX_TIE];
}

/* The cell that max chose by the rules. */
static int64_t chosen_cell(const plane_view *s, const window *w, int64_t position)
{
    return s->indices.data->present ? (int64_t)cell_of(&s->indices, position)
                                    : winners_of(s, w, false).first;
}

/* A port that flushes cannot tell subnormal cells apart, where it is left to find the indices. */
static bool may_choose_either(const plane_view *s, int64_t cell, int64_t chosen)
{
    const long double tiny = format_of(s->p->base.dtype)->smallest_normal;
    return s->a.flushes && !s->p->indices.present && fabsl(cell_of(&s->input, cell)) < tiny &&
           fabsl(cell_of(&s->input, chosen)) < tiny;
}

static bound backward_bound(const plane_view *s, int64_t cell)
{
    const tensor_pool_mode mode = s->p->pool.mode;
    int64_t first[AXES], count[AXES], candidates = 1;
    for (int64_t a = AXES - 1, rest = cell; a >= 0; rest /= s->axes[a--].input) {
        nearby_outputs(&s->axes[a], rest % s->axes[a].input, &first[a], &count[a]);
        candidates *= count[a];
    }

    terms t = {0};
    bound shares = {.judged = true}; /* What the terms bring with them. */
    for (int64_t k = 0; k < candidates; k++) {
        int64_t position = 0;
        for (int64_t a = AXES - 1, rest = k, pitch = 1; a >= 0;
             rest /= count[a], pitch *= s->axes[a--].output)
            position += (first[a] + rest % count[a]) * pitch;
        const window w = window_at(s, position);
        if (!window_holds(s, &w, cell))
            continue;
        pick_of_max chosen = {mode == TENSOR_POOL_MAX ? chosen_cell(s, &w, position) : cell, false};
        if (mode == TENSOR_POOL_MAX && !s->p->indices.present && has_own_indices(s->declared)) {
            const int64_t by_rules = chosen.cell;
            chosen = pick_in(s, &w, s->declared, cell);
            shares.by_convention |= chosen.cell != by_rules;
        }
        if (chosen.is_open || (mode == TENSOR_POOL_MAX && may_choose_either(s, cell, chosen.cell)))
            return (bound){.judged = false, .may_lose_nan = true};
        if (chosen.cell != cell)
            continue;
        const long double g = cell_of(&s->grad_output, position);
        const bound share = mode == TENSOR_POOL_LP
                                ? lp_share(s, &w, g, cell_of(&s->input, cell))
                                : (bound){.judged = true, .value = g / divisor_of(s, &w)};
        add_term(&t, share.value);
        shares.judged &= share.judged;
        shares.may_lose_nan |= share.may_lose_nan;
        shares.by_convention |= share.by_convention;
        shares.radius += share.radius;
    }
    if (mode == TENSOR_POOL_LP && !t.count && spoils_idle_cell(s, cell_of(&s->input, cell)))
        return (bound){.judged = false, .may_lose_nan = true};
    bound b = sum_bound(&s->a, &t, mode == TENSOR_POOL_AVG ? DIVIDE_ROUNDINGS : 0, 1);
    b.judged &= shares.judged;
    b.may_lose_nan = shares.may_lose_nan;
    b.by_convention = shares.by_convention;
    b.radius += shares.radius * (1 + compounded(&s->a, additions_in(&s->a, t.count) + 1));
    return b;
}

static void round_each_step(plane_view *s, const tensor_port_info *declared)
{
    const tensor_port_info own = with_narrow_accumulators(declared);
    const arithmetic steps = arithmetic_of(s->p->base.dtype, &own);
    if (steps.unit > s->a.unit) {
        s->inner = s->a.unit / steps.unit;
        s->a = steps;
    }
}

bound pool_bound(const problem *base, int rank, int64_t index, const criteria *by, bool any_order)
{
    (void)rank;
    const pool_problem *p = as_pool(base);
    plane_view s = {.p = p,
                    .a = arithmetic_of(p->base.dtype, by->info),
                    .edition = by->edition,
                    .declared = &by->conventions};
    if (p->pool.mode == TENSOR_POOL_LP && !isinf(p->pool.p) && s.declared->of[LP_POWERS] == ROUNDED)
        round_each_step(&s, by->info);
    s.a.any_order = any_order;
    const int64_t cell = view_element(&s, index);
    return p->pass == TENSOR_PORT_FORWARD ? forward_bound(&s, cell) : backward_bound(&s, cell);
}

/* ---- An integer average with a rescale ---- */

/* Converting the sum and the divisor, the divisor's reciprocal, two products, and adding the zero
 * point. */
#define RESCALE_ROUNDINGS 6

/* The unrounded result, before the output's zero point is added. */
static bound rescaled_bound(const plane_view *s, const window *w)
{
    const tensor_pool_options *o = &s->p->pool;
    terms t = {0};
    for (int64_t k = 0; k < w->cells; k++)
        add_term(&t, cell_of(&s->input, window_cell(s, w, k)) - o->zero_point);
    const long double multiplier = (float)o->rescale / divisor_of(s, w);
    /* ONNX defines the 8-bit average on cells that have each been scaled to f32. */
    const long double error =
        dtype_table[s->p->base.dtype].size == 1
            ? compounded(&s->a, RESCALE_ROUNDINGS + additions_in(&s->a, t.count)) *
                  (t.positive + t.negative)
            : compounded(&s->a, RESCALE_ROUNDINGS) * fabsl(t.sum);
    bound b = {.value = t.sum * multiplier,
               .radius =
                   error * multiplier +
                   s->a.unit * fabsl((long double)given_or(o->output_zero_point, o->zero_point))};
    /* The first rounding is to the last place before the shift. */
    if (s->declared->of[RESCALE_ROUNDING] && multiplier < 0.5L)
        b.radius += ldexpl(1, ilogbl(multiplier * (1 + s->a.unit)));
    return b;
}

/* What one end of that bound gives. A half goes outwards, to the side of `side`. */
static long double rescaled_end(const plane_view *s, const bound *b, int side)
{
    const tensor_dtype dtype = s->p->base.dtype;
    const convention_choice way = s->declared->of[AVERAGE_ROUNDING];
    const long double end = b->value + side * b->radius, most = all_bits(dtype) >> is_signed(dtype);
    const long double whole = way == TOWARD_ZERO ? truncl(end)
                              : way == DOWN      ? floorl(end)
                                                 : side * floorl(side * end + 0.5L);
    const long double result =
        whole + given_or(s->p->pool.output_zero_point, s->p->pool.zero_point);
    return fmaxl(is_signed(dtype) ? -most - 1 : 0, fminl(result, most));
}

/* A case file may expect what the bound does not allow, and then only that value passes. */
bool pool_allows(const comparison *c, const difference *d)
{
    const pool_problem *p = as_pool(c->p);
    if (!requantises(p))
        return allows_either_zero(c, d);
    if ((float)p->pool.rescale == 1 || c->criteria->exact || c->p->exact || c->criteria->is_ours)
        return false;
    plane_view s = {.p = p,
                    .a = arithmetic_of(TENSOR_F32, &numerics_of_the_rules),
                    .declared = &c->criteria->conventions};
    s.a.any_order = false;
    const window w = window_at(&s, view_element(&s, d->index));
    const bound b = rescaled_bound(&s, &w);
    const long double expected = value_of(p->base.dtype, d->expected),
                      actual = value_of(p->base.dtype, d->actual);
    return rescaled_end(&s, &b, -1) <= fminl(expected, actual) &&
           fmaxl(expected, actual) <= rescaled_end(&s, &b, 1);
}

/* ---- Conventions that allow several exact results ---- */

/* A comparison with NaN may lose the maximum so far, down to the value that a kernel starts from.
 */
static bool is_a_cell_beside_nan(const plane_view *s, const window *w, long double actual)
{
    bool is_cell = actual <= -format_of(s->p->base.dtype)->largest;
    for (int64_t k = 0; k < w->cells; k++)
        is_cell |= cell_of(&s->input, window_cell(s, w, k)) == actual;
    return is_cell && winners_of(s, w, false).has_nan;
}

/* Whether the value is one of several that have this cell as their index. */
static bool is_a_duplicate(const pool_problem *p, int64_t index, uint64_t actual)
{
    const bool first = p->pool.layout == TENSOR_CHANNELS_FIRST;
    const sample *input = p->base.inputs;
    const int64_t channels = input->shape[first ? 1 : input->ndim - 1], step = first ? 1 : channels;
    const int64_t values = sample_row_size(input) / channels;
    const int64_t cells = sample_row_size(p->base.expect) / channels;
    const int64_t start = index / step / cells * values * step + index % step;
    int count = 0;
    bool is_one = false;
    for (int64_t at = start; at < start + values * step; at += step)
        if ((int64_t)sample_bits(&p->indices, at) == index / step % cells) {
            count++;
            is_one |= sample_bits(input, at) == actual;
        }
    return count > 1 && is_one;
}

bool pool_leaves_open(const comparison *c, const difference *d)
{
    const pool_problem *p = as_pool(c->p);
    if (p->mode != MODE_MAX)
        return p->mode == MODE_UNPOOL && is_a_duplicate(p, d->index, d->actual);
    plane_view s = {.p = p};
    const window w = window_at(&s, view_element(&s, d->index));
    if (c->stated == p->base.expect)
        return is_a_cell_beside_nan(&s, &w, value_of(p->base.dtype, d->actual));
    const int64_t cell = (int64_t)d->actual;
    return d->actual < (uint64_t)(s.axes[0].input * s.axes[1].input * s.axes[2].input) &&
           window_holds(&s, &w, cell) && pick_in(&s, &w, &c->criteria->conventions, cell).is_open;
}
