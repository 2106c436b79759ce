/* Pooling, its gradients, and unpool. */
#include "arithmetic.h"
#include "base/util.h"
#include "window.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define CHANNEL_BLOCK 8
#define LONGEST_CHAIN 256

/* The work on one plane. */
typedef struct job {
    const pool_task *task;
    tensor_port_pool r; /* As the fault reads it. */
    numerics n;
    fault_id fault;
    int64_t plane;
    number *terms; /* Room for a window's cells, grown as needed. */
    int64_t room;
} job;

/* Where a choice leaves a result open, f64 follows the rules, so that no stricter choice fits. */
static convention_choice keeps(const job *j, convention id)
{
    const convention_choice choice = j->n.m->keeps.of[id];
    return (choice == ANY || choice == UNSPECIFIED) && j->r.dtype == TENSOR_F64 ? BY_THE_RULES
                                                                                : choice;
}

static uint64_t input_bits(const job *j, int64_t cell)
{
    return sample_bits(&j->task->input, place_in_layout(&j->r, input_cells(&j->r), j->plane, cell));
}

static double input_at(const job *j, int64_t cell)
{
    return read_real(&j->n, input_bits(j, cell));
}

/* From a tensor that has an element for each window. */
static uint64_t pooled_bits(const job *j, const sample *s, int64_t output)
{
    return sample_bits(s, place_in_layout(&j->r, output_cells(&j->r), j->plane, output));
}

static bool is_marker(const job *j, double x)
{
    return j->fault == FAULT_INFINITY_IS_PADDING && isinf(x);
}

/* ---- Max ---- */

static int64_t reported_index(const job *j, const window *w, const cursor *c)
{
    int64_t index = 0;
    switch (j->fault) {
    case FAULT_INDEX_COLUMN_MAJOR:
        for (int axis = WIDTH; axis >= DEPTH; axis--)
            index = index * w->extent[axis] + w->first[axis] + c->along[axis] * w->step[axis];
        return index;
    case FAULT_INDEX_IN_LAYOUT:
        return place_in_layout(&j->r, input_cells(&j->r), j->plane, c->cell);
    case FAULT_INDEX_IN_WINDOW: return c->visited - 1;
    case FAULT_INDEX_16_BITS: return (uint16_t)c->cell;
    case FAULT_INDEX_AS_F32: return smaller((int64_t)(float)c->cell, input_cells(&j->r) - 1);
    default: return c->cell;
    }
}

/* Whether the index moves on to a cell of `x`, from an earlier one of `best`. */
static bool takes_index(const job *j, double x, double best)
{
    if (x == best && j->fault != FAULT_INDEX_ORDERS_ZEROS)
        return j->fault == FAULT_INDEX_LAST_TIE || keeps(j, INDEX_TIE);
    if (isnan(x) && isnan(best) && keeps(j, INDEX_NAN))
        return true;
    return supersedes(&j->n, x, best, 1) || (isnan(x) && j->fault == FAULT_INDEX_LAST_NAN);
}

static double max_floor(const job *j, const window *w)
{
    if (j->fault == FAULT_MAX_FROM_ZERO ||
        (j->fault == FAULT_MAX_PADS_ZERO && w->cells < w->with_padding))
        return 0;
    if (!is_float(j->r.dtype))
        return INT32_MIN;
    if (j->fault != FAULT_MAX_FROM_LOWEST)
        return -INFINITY;
    return j->r.dtype == TENSOR_F64 ? -FLT_MAX : (double)-format_of(j->r.dtype)->largest;
}

static answer max_of(const job *j, const window *w)
{
    double best = keeps(j, MAX_NAN) && is_float(j->r.dtype) ? NAN : -INFINITY;
    cursor chosen = {0};
    for (cursor c = {0}; next_cell(w, &c);) {
        const double x = input_at(j, c.cell);
        if (is_marker(j, x))
            continue;
        if (!chosen.visited || takes_index(j, x, best))
            chosen = c;
        if (supersedes(&j->n, x, best, 1) || (c.visited == 1 && j->fault == FAULT_COMPARED_AS_BITS))
            best = x;
    }
    if (best < max_floor(j, w))
        best = max_floor(j, w);
    return (answer){.bits = is_float(j->r.dtype) ? write_real(&j->n, best)
                                                 : wrapped(j->r.dtype, (whole)best),
                    .index = chosen.visited ? reported_index(j, w, &chosen) : 0};
}

/* ---- Sums, averages and Lp ---- */

static int64_t divisor_of(const job *j, const window *w, int64_t cells)
{
    if (j->r.mode != TENSOR_POOL_AVG)
        return 1;
    if (j->r.divisor && j->fault != FAULT_DIVISOR_IGNORED)
        return j->r.divisor;
    if (j->fault == FAULT_PADDING_UNCOUNTED ||
        (!j->r.include_pad && j->fault != FAULT_PADDING_COUNTED))
        return j->fault == FAULT_COUNT_12_BITS ? (cells - 1) % 4096 + 1 : cells;
    return j->fault == FAULT_OVERHANG_COUNTED ? w->with_overhang : w->with_padding;
}

/* As ONNX defines an average that requantises. */
static whole average_of_scaled_cells(const job *j, const window *w, int64_t divisor)
{
    enum { BEYOND_8_BITS = 512 };
    float sum = 0;
    for (cursor c = {0}; next_cell(w, &c);)
        sum += (float)(input_at(j, c.cell) - j->r.zero_point) * j->r.rescale;
    const float result = rintf(sum / (float)divisor + (float)j->r.output_zero_point);
    return (whole)fmaxf(-BEYOND_8_BITS, fminf(result, BEYOND_8_BITS));
}

static whole integer_sum(const job *j, const window *w, whole zero_point)
{
    const bool is_i16 = j->r.dtype == TENSOR_I16,
               in_f32 = is_i16 && j->fault == FAULT_I16_SUM_IN_F32;
    whole sum = 0;
    for (cursor c = {0}; next_cell(w, &c);) {
        sum += read_integer(&j->n, input_bits(j, c.cell)) - zero_point;
        sum = in_f32 ? (int64_t)(float)(int64_t)sum : sum;
    }
    return j->fault == FAULT_SUM_32_BITS                 ? (int32_t)sum
           : is_i16 && j->fault == FAULT_I16_SUM_16_BITS ? (int16_t)sum
                                                         : sum;
}

static whole integer_average(const job *j, const window *w)
{
    const tensor_port_pool *r = &j->r;
    const int64_t divisor = divisor_of(j, w, w->cells);
    /* A larger scale could overflow a cell. */
    if (j->n.m->rescales == RESCALES_EACH_CELL && dtype_table[r->dtype].size == 1 &&
        r->rescale != 1 && r->rescale < 0x1p64F)
        return average_of_scaled_cells(j, w, divisor);
    return divisor ? requantised(r, j->n.m, integer_sum(j, w, r->zero_point), divisor,
                                 r->include_pad ? w->with_padding - w->cells : 0)
                   : r->output_zero_point;
}

static uint64_t integer_total(const job *j, const window *w)
{
    const tensor_dtype dtype = j->r.dtype;
    const whole result =
        j->r.mode == TENSOR_POOL_AVG ? integer_average(j, w) : integer_sum(j, w, 0);
    const tensor_dtype range = dtype != TENSOR_I16                 ? dtype
                               : j->fault == FAULT_I16_TO_8_BITS   ? TENSOR_I8
                               : j->fault == FAULT_I16_AS_UNSIGNED ? TENSOR_U16
                                                                   : dtype;
    return wrapped(dtype, j->fault == FAULT_RESULT_WRAPS ? result : saturated(range, result));
}

/* Puts the window's cells in j->terms, and returns their number. */
static int64_t collect(job *j, const window *w)
{
    if (w->cells > j->room) {
        j->room = w->cells;
        j->terms = reallocate(j->terms, j->room * sizeof *j->terms);
    }
    int64_t count = 0;
    for (cursor c = {0}; next_cell(w, &c);) {
        j->terms[count].real = input_at(j, c.cell);
        count += !is_marker(j, j->terms[count].real);
    }
    return count;
}

static double float_total(job *j, const window *w, int64_t output)
{
    const int64_t count = collect(j, w), divisor = divisor_of(j, w, count);
    for (int64_t i = 0; j->n.m->divides_first && i < count; i++)
        j->terms[i].real = quotient(&j->n, j->terms[i].real, divisor);
    const double sum = fold(&j->n, add_reals, j->terms, count, output).real;
    return j->n.m->divides_first ? sum : quotient(&j->n, sum, divisor);
}

static bool has_signed_powers(const job *j)
{
    return keeps(j, LP_SIGN) && sign_matters(j->r.p);
}

static double magnitude(const job *j, double x)
{
    return j->fault == FAULT_LP_WITHOUT_ABS || has_signed_powers(j) ? x : fabs(x);
}

static double sum_of_powers(job *j, const window *w, int64_t output, double scale)
{
    const int64_t count = collect(j, w);
    for (number *t = j->terms; t < j->terms + count; t++)
        t->real = power(&j->n,
                        scale == 1 ? magnitude(j, t->real)
                                   : rounded(&j->n, magnitude(j, t->real) / scale),
                        j->r.p);
    const double sum = fold(&j->n, add_reals, j->terms, count, output).real;
    return j->fault == FAULT_LP_RESCALED ? sum * ((double)w->with_overhang / (double)count) : sum;
}

/* Where plain powers would leave the accumulator's range, the cells are first divided by the
 * largest. */
static double norm_of(job *j, const window *w, int64_t output)
{
    const int64_t count = collect(j, w);
    double largest = 0;
    bool is_plain = keeps(j, LP_POWERS) && !isinf(j->r.p);
    for (const number *t = j->terms; t < j->terms + count; t++) {
        is_plain |= t->real < 0 && has_signed_powers(j);
        if (supersedes(&j->n, magnitude(j, t->real), largest, 1))
            largest = magnitude(j, t->real);
    }
    if (is_plain) {
        double sum = sum_of_powers(j, w, output, 1);
        if (keeps(j, LP_POWERS) == ROUNDED)
            sum = (double)value_of(j->r.dtype, bits_of(j->r.dtype, sum));
        return power(&j->n, sum, 1 / j->r.p);
    }
    if (isinf(j->r.p) || (!isfinite(largest) && j->fault != FAULT_LP_WITHOUT_ABS))
        return largest;
    const double sum = sum_of_powers(j, w, output, 1);
    const float_format *sums = format_of(j->n.accumulator);
    const bool in_range =
        isfinite(sum) && sum >= ldexpl(sums->smallest_normal, sums->precision) * count;
    if (in_range || largest == 0 || j->fault == FAULT_LP_UNSCALED)
        return power(&j->n, sum, 1 / j->r.p);
    return rounded(&j->n, largest * power(&j->n, sum_of_powers(j, w, output, largest), 1 / j->r.p));
}

static answer forward(job *j, int64_t output)
{
    const window w = window_of(&j->r, j->fault, output);
    if (j->fault == FAULT_OVERHANG_SKIPPED && w.with_padding < w.with_overhang)
        return (answer){.skipped = true};
    switch (j->r.mode) {
    case TENSOR_POOL_MAX: return max_of(j, &w);
    case TENSOR_POOL_LP: return (answer){.bits = write_real(&j->n, norm_of(j, &w, output))};
    case TENSOR_POOL_AVG:
    case TENSOR_POOL_SUM: break;
    }
    return (answer){.bits = is_float(j->r.dtype) ? write_real(&j->n, float_total(j, &w, output))
                                                 : integer_total(j, &w)};
}

/* ---- Gradients and unpool, which scatter over a stretch of cells ---- */

/* What a cell has received. After a long chain, it keeps what further additions round away. */
typedef struct receipts {
    double sum, lost;
    int64_t count;
} receipts;

typedef struct stretch {
    int64_t first, end;
    answer *answers; /* `skipped` until the cell has received something. */
    receipts *sums;
} stretch;

static void receive(const job *j, const stretch *s, int64_t cell, double share)
{
    if (cell < s->first || cell >= s->end)
        return;
    receipts *r = &s->sums[cell - s->first];
    const double before = j->fault == FAULT_GRADIENT_OVERWRITES ? 0 : r->sum;
    r->sum = rounded(&j->n, before + share);
    if (++r->count > LONGEST_CHAIN && j->n.m->order == ORDER_TREE && isfinite(r->sum))
        r->lost += (double)((long double)before - r->sum + share);
    s->answers[cell - s->first].skipped = false;
}

/* `ties` counts the cells whose magnitude is `y`, if p is infinite. */
static double lp_share(const job *j, double g, double x, double y, int64_t ties)
{
    if (has_signed_powers(j) && y != 0)
        return rounded(&j->n, g * power(&j->n, rounded(&j->n, x / y), j->r.p - 1));
    if ((x == 0 || y == 0) && j->fault != FAULT_LP_GRADIENT_AT_0)
        return 0;
    if (isinf(j->r.p) && fabs(x) != y)
        return isnan(y) ? y : 0;
    const double size = isinf(j->r.p) ? quotient(&j->n, 1, ties)
                                      : power(&j->n, rounded(&j->n, fabs(x) / y), j->r.p - 1);
    return rounded(&j->n, g * (j->fault == FAULT_LP_GRADIENT_SIGN ? size : copysign(size, x)));
}

static void pass_back(job *j, const stretch *s, int64_t output)
{
    const window w = window_of(&j->r, j->fault, output);
    if (!window_meets(&w, s->first, s->end))
        return;
    const double g = read_real(&j->n, pooled_bits(j, &j->task->grad_output, output));
    if (j->r.mode == TENSOR_POOL_MAX) {
        const sample *given = &j->task->indices;
        receive(j, s, given->present ? (int64_t)pooled_bits(j, given, output) : max_of(j, &w).index,
                g);
        return;
    }
    const bool lp = j->r.mode == TENSOR_POOL_LP;
    const double y = lp ? norm_of(j, &w, output) : 0;
    const double even = quotient(&j->n, g, divisor_of(j, &w, w.cells));
    int64_t ties = 0;
    for (cursor c = {0}; lp && isinf(j->r.p) && next_cell(&w, &c);)
        ties += fabs(input_at(j, c.cell)) == y;
    /* A port that need not share g among them gives it to the first. */
    const bool to_first = ties && keeps(j, LP_TIES);
    for (cursor c = {0}; next_cell(&w, &c);) {
        const double x = lp ? input_at(j, c.cell) : 0;
        receive(j, s, c.cell, lp ? lp_share(j, g, x, y, to_first ? 1 : ties) : even);
        if (to_first && fabs(x) == y)
            break;
    }
}

static void backward(job *j, stretch *s)
{
    const int64_t outputs = output_cells(&j->r);
    s->sums = allocate((s->end - s->first) * sizeof *s->sums);
    for (int64_t i = 0; i < outputs; i++)
        pass_back(j, s, j->n.m->order == ORDER_DESCENDING ? outputs - 1 - i : i);
    for (int64_t i = 0; i < s->end - s->first; i++)
        s->answers[i].bits = write_real(&j->n, rounded(&j->n, s->sums[i].sum + s->sums[i].lost));
    free(s->sums);
}

static uint64_t element_sum(const job *j, uint64_t a, uint64_t b)
{
    return is_float(j->r.dtype) ? write_real(&j->n, read_real(&j->n, a) + read_real(&j->n, b))
                                : wrapped(j->r.dtype, a + b);
}

static void unpool(const job *j, const stretch *s)
{
    const int64_t values = input_cells(&j->r);
    for (int64_t i = 0; i < values; i++) {
        const int64_t cell =
            (int64_t)sample_bits(&j->task->indices, place_in_layout(&j->r, values, j->plane, i));
        if (cell < s->first || cell >= s->end)
            continue;
        answer *a = &s->answers[cell - s->first];
        if (!a->skipped && j->fault == FAULT_UNPOOL_ADDS)
            a->bits = element_sum(j, a->bits, input_bits(j, i));
        else if (a->skipped ||
                 (j->fault != FAULT_UNPOOL_FIRST_WINS && !keeps(j, UNPOOL_DUPLICATES)))
            *a = (answer){.bits = input_bits(j, i)};
    }
}

/* ---- A plane ---- */

bool sign_matters(double p)
{
    return isfinite(p) && fmod(p, 2) != 0;
}

static job job_for(const pool_task *task, const behaviour *m, int64_t plane)
{
    job j = {task, task->r, numerics_of(m, task->r.dtype), m->fault, plane, NULL, 0};
    static const char *const names[][2] = {[TENSOR_POOL_MAX] = {"pool.max.", "pool.max_backward."},
                                           [TENSOR_POOL_AVG] = {"pool.avg.", "pool.avg_backward."},
                                           [TENSOR_POOL_SUM] = {"pool.sum.", "pool.sum_backward."},
                                           [TENSOR_POOL_LP] = {"pool.lp.", "pool.lp_backward."}};
    keep_accumulator(&j.n, names[j.r.mode][j.r.pass == TENSOR_PORT_BACKWARD]);
    j.n.drops_nan |= j.r.mode == TENSOR_POOL_MAX && keeps(&j, MAX_NAN);
    j.n.saturates &= j.r.mode != TENSOR_POOL_MAX && !(j.r.mode == TENSOR_POOL_LP && isinf(j.r.p));
    if (j.fault == FAULT_ZERO_POINT_IGNORED) {
        j.r.output_zero_point *= j.r.output_zero_point != j.r.zero_point;
        j.r.zero_point = 0;
    }
    if (j.r.pass != TENSOR_PORT_UNPOOL)
        misread_axes(&j.r, j.fault);
    if (j.fault == FAULT_READS_BATCH_0)
        j.plane %= j.r.channels;
    if (j.fault == FAULT_LAYOUT_IGNORED)
        j.r.layout = TENSOR_CHANNELS_FIRST;
    if (j.fault == FAULT_LP_WHOLE_P)
        j.r.p = trunc(j.r.p);
    return j;
}

static bool skips_plane(const job *j)
{
    const int64_t channels = j->r.channels, in_blocks = channels - channels % CHANNEL_BLOCK;
    return (j->fault == FAULT_ONLY_BATCH_0 && j->plane >= channels) ||
           (j->fault == FAULT_BATCH_8_BITS && j->plane / channels > (j->r.batch - 1) % 256) ||
           (j->fault == FAULT_CHANNEL_TAIL && in_blocks && j->plane % channels >= in_blocks);
}

void reference_pool(const pool_task *task, const behaviour *m, int64_t plane, int64_t first,
                    int64_t count, answer *answers)
{
    job j = job_for(task, m, plane);
    const bool scatters = j.r.pass != TENSOR_PORT_FORWARD;
    const int64_t width =
        j.r.pass == TENSOR_PORT_BACKWARD ? j.r.axes[WIDTH].input : j.r.axes[WIDTH].output;
    stretch s = {first, first + count, answers, NULL};
    for (int64_t i = 0; i < count; i++)
        answers[i] = scatters ? (answer){.skipped = true} : forward(&j, first + i);
    if (j.r.pass == TENSOR_PORT_BACKWARD)
        backward(&j, &s);
    if (j.r.pass == TENSOR_PORT_UNPOOL)
        unpool(&j, &s);
    for (answer *a = answers; a < answers + count; a++) {
        a->skipped = skips_plane(&j) || (a->skipped && (!scatters || j.fault == FAULT_NOT_CLEARED));
        a->skipped |=
            j.fault == FAULT_GRID_16_BITS && (first + (a - answers)) % width >= UINT16_MAX;
        *a = delivered(m, *a);
    }
    free(j.terms);
}
