/* Bounds on pooling and its gradients. */
#include "bound.h"

#include <math.h>

/* The stated error of pow(): 16 units in the last place, each up to two roundings. */
#define POW_ROUNDINGS 32
#define AXES TENSOR_MAX_SPATIAL

/* One (batch, channel) plane of a tensor. */
typedef struct plane {
    const sample *data;
    int64_t start, step; /* Cell i is element start + i * step. */
} plane;

typedef struct scene {
    const problem *p;
    arithmetic a;
    tensor_port_axis axes[AXES];
    plane input, grad_output, indices;
} scene;

static int64_t or_default(int64_t value, int64_t otherwise)
{
    return value == TENSOR_AUTO ? otherwise : value;
}

static tensor_port_axis axis_of(const tensor_pool_options *o, int i, int64_t input, int64_t output)
{
    if (o->window != TENSOR_WINDOW_FIXED)
        return (tensor_port_axis){input, output, 0, 1, 1, 0, 0};
    tensor_port_axis axis = {input,
                             output,
                             o->kernel[i],
                             or_default(o->stride[i], o->kernel[i]),
                             or_default(o->dilation[i], 1),
                             or_default(o->pad_begin[i], 0),
                             or_default(o->pad_end[i], 0)};
    const int64_t total =
        (output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 - input;
    if (total > 0 && (o->padding == TENSOR_PAD_SAME_UPPER || o->padding == TENSOR_PAD_SAME_LOWER)) {
        axis.pad_begin = (total + (o->padding == TENSOR_PAD_SAME_LOWER)) / 2;
        axis.pad_end = total - axis.pad_begin;
    }
    return axis;
}

/* Sets the scene for element `index` of the result, and returns that element's cell. */
static int64_t set_scene(scene *s, int64_t index)
{
    const problem *p = s->p;
    const bool forward = p->pass == TENSOR_PORT_FORWARD;
    const bool first = p->pool.layout == TENSOR_CHANNELS_FIRST;
    const sample *input = p->inputs, *pooled = forward ? p->expect : &p->grad_output;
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
    s->indices = (plane){&p->indices, s->grad_output.start, step};
    return index / step % cells;
}

static long double cell_of(const plane *from, int64_t cell)
{
    return sample_value(from->data, from->start + cell * from->step);
}

typedef struct window {
    tensor_port_span spans[AXES];
    int64_t cells;
} window;

static window window_at(const scene *s, int64_t position)
{
    window w = {.cells = 1};
    for (int a = AXES - 1; a >= 0; position /= s->axes[a--].output) {
        w.spans[a] = tensor_port_window(&s->axes[a], position % s->axes[a].output);
        w.cells *= w.spans[a].count;
    }
    return w;
}

/* The plane's cell that is number `k` of the window, in row-major order. */
static int64_t window_cell(const scene *s, const window *w, int64_t k)
{
    int64_t cell = 0, pitch = 1;
    for (int a = AXES - 1; a >= 0; k /= w->spans[a].count, pitch *= s->axes[a--].input)
        cell += (w->spans[a].first + k % w->spans[a].count * s->axes[a].dilation) * pitch;
    return cell;
}

static long double divisor_of(const scene *s, const window *w)
{
    const tensor_pool_options *o = &s->p->pool;
    if (o->mode != TENSOR_POOL_AVG)
        return 1;
    if (o->divisor != TENSOR_AUTO)
        return o->divisor;
    return o->include_pad ? w->spans[0].padded * w->spans[1].padded * w->spans[2].padded : w->cells;
}

/* The relative error of x^e: pow's own, and that of an exponent rounded `roundings` times. */
static long double power_error(const arithmetic *a, long double x, long double e, int roundings)
{
    const long double from_exponent = x > 0 ? compounded(a, roundings) * e * fabsl(logl(x)) : 0;
    return expm1l(from_exponent) +
           compounded(a, POW_ROUNDINGS + a->conversions * e) * expl(from_exponent);
}

/* A window's Lp norm is largest * sum ^ (1 / p), in which no power can leave the range. */
typedef struct norm {
    long double largest, sum;
    bound y;
} norm;

static long double magnitude_at(const scene *s, const window *w, int64_t k)
{
    return fabsl(cell_of(&s->input, window_cell(s, w, k)));
}

/* Rounding the exponent acts as if each cell x were moved by a factor of exp(unit * abs(ln x)). So
 * the powers are summed three times: as they are, moved up, and moved down. */
static void bound_norm(const scene *s, const window *w, norm *n)
{
    const arithmetic *a = &s->a;
    const long double p = s->p->pool.p, unit = compounded(a, 1), log_largest = logl(n->largest);
    terms exact = {0};
    long double up = 0, down = 0, last = 0, powers[3] = {0};
    for (int64_t k = 0; k < w->cells; k++) {
        const long double x = magnitude_at(s, w, k);
        if (x == 0)
            continue;
        if (x != last) {
            const long double log_ratio = logl(x / n->largest);
            const long double move = unit * (fabsl(log_ratio + log_largest) - fabsl(log_largest));
            for (int i = 0; i < 3; i++)
                powers[i] = expl(p * (log_ratio + (i - 1) * move));
            last = x;
        }
        down += powers[0] - powers[1];
        add_term(&exact, powers[1]);
        up += powers[2] - powers[1];
    }
    n->sum = exact.sum;
    const long double lost =
        w->cells * (POW_ROUNDINGS + 1) * a->underflow * fminl(1, expl(-p * log_largest));
    const long double roundings = (POW_ROUNDINGS + additions_in(a, w->cells)) / p + a->conversions;
    const long double move = unit * fabsl(log_largest);
    const long double y = n->largest * powl(n->sum, 1 / p);
    const long double high =
        n->largest * powl(n->sum + up + lost, 1 / p) * expl(move + roundings * log1pl(a->unit));
    const long double low = n->largest * powl(fmaxl(n->sum + down - lost, 0), 1 / p) *
                            expl(-move + roundings * log1pl(-a->unit));
    /* The root's exponent is rounded twice. A cell may vanish as it is converted or flushed. */
    const long double root =
        expm1l(compounded(a, 2) * fabsl(logl(high)) + POW_ROUNDINGS * log1pl(a->unit));
    const long double radius =
        fmaxl(high - y, y - low) + high * root +
        (POW_ROUNDINGS + (a->conversions || a->flushes) * powl(w->cells, 1 / p)) * a->underflow;
    n->y =
        (bound){.judged = y + radius <= a->largest || (y - radius > a->largest && !a->conversions),
                .value = y,
                .radius = radius};
}

static norm norm_of(const scene *s, const window *w)
{
    norm n = {.sum = 1};
    int64_t ties = 0;
    for (int64_t k = 0; k < w->cells && !isnan(n.largest); k++) {
        const long double x = magnitude_at(s, w, k);
        ties = x == n.largest ? ties + 1 : x < n.largest ? ties : 1;
        n.largest = x < n.largest ? n.largest : x;
    }
    n.y = (bound){.judged = true, .value = n.largest};
    if (isinf(s->p->pool.p))
        n.sum = ties;
    else if (n.largest > 0 && isfinite(n.largest))
        bound_norm(s, w, &n);
    return n;
}

static bound forward_bound(const scene *s, int64_t position)
{
    const window w = window_at(s, position);
    if (s->p->pool.mode == TENSOR_POOL_LP)
        return norm_of(s, &w).y;
    terms t = {0};
    for (int64_t k = 0; k < w.cells; k++)
        add_term(&t, cell_of(&s->input, window_cell(s, &w, k)));
    const bool averages = s->p->pool.mode == TENSOR_POOL_AVG;
    return sum_bound(&s->a, &t, averages ? DIVIDE_ROUNDINGS : 0, 1 / divisor_of(s, &w));
}

/* ---- Gradients ---- */

static bool window_holds(const scene *s, const window *w, int64_t cell)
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

/* The cell that max chose: the given index, or else the first largest or first NaN. */
static int64_t chosen_cell(const scene *s, const window *w, int64_t position)
{
    if (s->p->indices.present)
        return (int64_t)cell_of(&s->indices, position);
    int64_t best = window_cell(s, w, 0);
    for (int64_t k = 1; k < w->cells && !isnan(cell_of(&s->input, best)); k++)
        if (!(cell_of(&s->input, window_cell(s, w, k)) <= cell_of(&s->input, best)))
            best = window_cell(s, w, k);
    return best;
}

/* A port that flushes cannot tell subnormal cells apart, where it is left to find the indices. */
static bool may_choose_either(const scene *s, int64_t cell, int64_t chosen)
{
    const long double tiny = format_of(s->p->dtype)->smallest_normal;
    return s->a.flushes && !s->p->indices.present && fabsl(cell_of(&s->input, cell)) < tiny &&
           fabsl(cell_of(&s->input, chosen)) < tiny;
}

/* With an infinite p, the cells of the largest magnitude share g evenly. */
static bound tied_share(const arithmetic *a, const norm *n, long double g, long double x)
{
    const bool blurs = a->conversions || (a->flushes && n->largest < a->underflow);
    const long double share = isnan(n->largest)        ? NAN
                              : fabsl(x) == n->largest ? copysignl(1, x) * g / n->sum
                                                       : 0;
    return (bound){.judged = !blurs,
                   .value = share,
                   .radius = fabsl(share) * compounded(a, DIVIDE_ROUNDINGS) +
                             (share != 0) * DIVIDE_ROUNDINGS * a->underflow,
                   .may_lose_nan = blurs || (a->flushes && fabsl(x) < a->underflow)};
}

/* g sign(x) (|x| / y)^(p - 1), which a port may also take as a quotient of two powers. */
static bound lp_share(const scene *s, const window *w, long double g, long double x)
{
    const arithmetic *a = &s->a;
    const long double p = s->p->pool.p, size = fabsl(x);
    if (x == 0)
        return (bound){.judged = true};
    const norm n = norm_of(s, w);
    if (isinf(p))
        return tied_share(a, &n, g, x);
    const bound y = n.y;
    const long double share =
        copysignl(powl(size / n.largest, p - 1) / powl(n.sum, 1 - 1 / p), x) * g;
    /* The quotient may underflow, and for p below 2 the power magnifies what it loses. */
    const long double ratio = isinf(y.value) ? 1 : size / y.value;
    const long double lost =
        powl(ratio + a->underflow, p - 1) - powl(fmaxl(ratio - a->underflow, 0), p - 1);
    /* An infinite result is exact, and leaves only the roundings of the steps after it. */
    const long double error =
        isinf(y.value)
            ? compounded(a, 2 * POW_ROUNDINGS + p + 3)
            : powl(y.value / (y.value - y.radius), p - 1) * (1 + power_error(a, size, p, 2)) *
                      (1 + power_error(a, y.value, p, 2)) * (1 + compounded(a, p + 3)) -
                  1;
    const bool y_fits = isinf(y.value) || y.value + y.radius <= a->largest;
    return (bound){
        .judged = y_fits && y.radius < y.value && !(a->flushes && size < a->underflow) &&
                  fmaxl(1, fabsl(g)) * (1 + error) <= a->largest && isfinite(lost),
        .value = share,
        .radius = fabsl(share) * error + fabsl(g) * lost * (1 + error) +
                  2 * POW_ROUNDINGS * a->underflow * (1 + fabsl(g)),
        .may_lose_nan = y.radius >= y.value || (a->flushes && size < a->underflow),
    };
}

static bound backward_bound(const scene *s, int64_t cell)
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
        const int64_t chosen = mode == TENSOR_POOL_MAX ? chosen_cell(s, &w, position) : cell;
        if (mode == TENSOR_POOL_MAX && may_choose_either(s, cell, chosen))
            return (bound){.judged = false, .may_lose_nan = true};
        if (chosen != cell)
            continue;
        const long double g = cell_of(&s->grad_output, position);
        const bound share = mode == TENSOR_POOL_LP
                                ? lp_share(s, &w, g, cell_of(&s->input, cell))
                                : (bound){.judged = true, .value = g / divisor_of(s, &w)};
        add_term(&t, share.value);
        shares.judged &= share.judged;
        shares.may_lose_nan |= share.may_lose_nan;
        shares.radius += share.radius;
    }
    bound b = sum_bound(&s->a, &t, mode == TENSOR_POOL_AVG ? DIVIDE_ROUNDINGS : 0, 1);
    b.judged &= shares.judged;
    b.may_lose_nan = shares.may_lose_nan;
    b.radius += shares.radius * (1 + compounded(&s->a, additions_in(&s->a, t.count) + 1));
    return b;
}

bound pool_bound(const problem *p, int64_t index, const tensor_port_info *info, bool any_order)
{
    scene s = {.p = p, .a = arithmetic_of(p->dtype, info)};
    s.a.any_order = any_order;
    const int64_t cell = set_scene(&s, index);
    return p->pass == TENSOR_PORT_FORWARD ? forward_bound(&s, cell) : backward_bound(&s, cell);
}
