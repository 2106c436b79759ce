/* What a collective gives one rank, from every rank's input. */
#include "arithmetic.h"
#include "base/util.h"

#include <math.h>
#include <stdlib.h>

/* The unit in which the faults about chunks move data. */
#define CHUNK_BYTES 4096
#define FEW_RANKS 64

static int64_t length_of(const collective_task *t, int rank)
{
    return t->inputs[rank].present ? sample_numel(&t->inputs[rank]) : 0;
}

/* Where, in rank `from`'s input, the block for rank `to` starts. */
static int64_t block_start(const collective_task *t, fault_id fault, int from, int to)
{
    int64_t start = 0;
    for (int r = 0; r < to && fault != FAULT_FIRST_BLOCK_TO_ALL; r++)
        start += t->blocks[from][fault == FAULT_EVEN_OFFSETS ? to : r];
    return start;
}

/* An element of an input. Only a fault looks for one that is not there, and it finds 0. */
static uint64_t element_of(const collective_task *t, fault_id fault, int rank, int64_t index)
{
    if (fault == FAULT_FIRST_CHUNK_REPEATS)
        index %= CHUNK_BYTES >> __builtin_ctzl(tensor_dtype_size(t->r.dtype));
    return index < length_of(t, rank) ? sample_bits(&t->inputs[rank], index) : 0;
}

/* ---- Reductions ---- */

static bool saturates(const numerics *n, fault_id fault)
{
    return n->m->fault == fault || n->m->keeps.of[INTEGER_OVERFLOW];
}

static number add_integers(const numerics *n, number left, number right)
{
    const whole sum = left.integer + right.integer;
    return (number){.integer = saturates(n, FAULT_SUMS_SATURATE) ? saturated(n->dtype, sum) : sum};
}

static number multiply_integers(const numerics *n, number left, number right)
{
    whole product;
    const bool overflows = __builtin_mul_overflow(left.integer, right.integer, &product);
    if (saturates(n, FAULT_PRODUCTS_SATURATE))
        product = saturated(n->dtype, overflows ? (whole)UINT64_MAX : product);
    return (number){.integer = product};
}

static whole pick_integer(tensor_reduction reduction, whole a, whole b)
{
    switch (reduction) {
    case TENSOR_MIN: return b < a ? b : a;
    case TENSOR_MAX: return b > a ? b : a;
    case TENSOR_AND: return a & b;
    case TENSOR_OR: return a | b;
    default: return a ^ b;
    }
}

static whole integer_average(const collective_task *t, const numerics *n, const number *terms,
                             int count)
{
    const fault_id fault = n->m->fault;
    whole sum = 0;
    for (int i = 0; i < count; i++)
        sum += fault == FAULT_AVERAGE_OF_SHARES ? terms[i].integer / t->ranks : terms[i].integer;
    if (fault == FAULT_AVERAGE_WRAPS)
        sum = read_integer(n, wrapped(n->dtype, sum));
    return fault == FAULT_AVERAGE_OF_SHARES || fault == FAULT_AVERAGE_UNDIVIDED
               ? sum
               : integer_quotient(n->m, sum, t->ranks);
}

static whole reduce_integers(const collective_task *t, const numerics *n, number *terms, int count,
                             int64_t index)
{
    const tensor_reduction reduction = t->r.reduction;
    if (reduction == TENSOR_AVG)
        return integer_average(t, n, terms, count);
    if (reduction == TENSOR_SUM || reduction == TENSOR_PROD)
        return fold(n, reduction == TENSOR_SUM ? add_integers : multiply_integers, terms, count,
                    index)
            .integer;
    whole result = terms[0].integer;
    for (int i = 1; i < count; i++)
        result = pick_integer(reduction, result, terms[i].integer);
    return reduction == TENSOR_MAX && n->m->fault == FAULT_MAX_FROM_ZERO && result < 0 ? 0 : result;
}

static double extreme(const numerics *n, const number *terms, int count, int sign)
{
    double best = sign > 0 && n->m->fault == FAULT_MAX_FROM_ZERO ? 0 : terms[0].real;
    for (int i = 0; i < count; i++)
        if (supersedes(n, terms[i].real, best, sign))
            best = terms[i].real;
    return best;
}

static double reduce_reals(const collective_task *t, const numerics *n, number *terms, int count,
                           int64_t index)
{
    const behaviour *m = n->m;
    const tensor_reduction reduction = t->r.reduction;
    if (reduction == TENSOR_MIN || reduction == TENSOR_MAX)
        return extreme(n, terms, count, reduction == TENSOR_MAX ? 1 : -1);
    if (reduction == TENSOR_PROD)
        return fold(n, multiply_reals, terms, count, index).real;

    const double prescale = m->fault == FAULT_PRESCALE_IGNORED ? 1 : rounded(n, t->r.prescale);
    const double postscale = m->fault == FAULT_POSTSCALE_IGNORED ? 1 : rounded(n, t->r.postscale);
    const int divisor =
        reduction == TENSOR_AVG && m->fault != FAULT_AVERAGE_UNDIVIDED ? t->ranks : 1;
    const bool premultiplies = divisor > 1 && m->keeps.of[RANK_AVERAGE];
    for (int i = 0; i < count; i++) {
        const double scaled = terms[i].real * prescale;
        terms[i].real = m->fuses && i ? scaled : rounded(n, scaled);
        if (premultiplies)
            terms[i].real = as_type(n->dtype, terms[i].real * as_type(n->dtype, 1.0L / divisor));
        else if (m->divides_first)
            terms[i].real = quotient(n, terms[i].real, divisor);
    }
    const double sum = fold(n, add_reals, terms, count, index).real;
    return rounded(n, (premultiplies || m->divides_first ? sum : quotient(n, sum, divisor)) *
                          postscale);
}

int ranks_in_result(const collective_task *t, fault_id fault)
{
    if (fault == FAULT_SCAN_IS_TOTAL)
        return t->ranks;
    if (t->r.op == TENSOR_PORT_EXSCAN)
        return t->rank + (fault == FAULT_EXSCAN_INCLUSIVE);
    return t->r.op == TENSOR_PORT_SCAN ? t->rank + 1 : t->ranks;
}

/* How often a rank's input goes into a result. */
static int times_counted(const collective_task *t, const behaviour *m, int rank)
{
    if (rank != (m->rank < t->ranks ? m->rank : t->ranks - 1))
        return 1;
    return m->fault == FAULT_RANK_LEFT_OUT ? 0 : m->fault == FAULT_RANK_TWICE ? 2 : 1;
}

/* `terms` has room for one more than the ranks. */
static answer reduced(const collective_task *t, const numerics *n, int64_t index, number *terms)
{
    const fault_id fault = n->m->fault;
    if (t->r.op == TENSOR_PORT_REDUCE_SCATTER)
        index += block_start(t, fault, t->rank, t->rank);
    if (fault == FAULT_LONE_RANK_COPIES && ranks_in_result(t, fault) == 1)
        return (answer){.bits = element_of(t, fault, 0, index)};

    int count = 0;
    for (int rank = 0; rank < ranks_in_result(t, fault); rank++) {
        const uint64_t bits = element_of(t, fault, rank, index);
        for (int i = 0; i < times_counted(t, n->m, rank); i++)
            terms[count++] = is_float(n->dtype) ? (number){.real = read_real(n, bits)}
                                                : (number){.integer = read_integer(n, bits)};
    }
    if (count == 0)
        return (answer){.skipped = true};
    return (answer){.bits = is_float(n->dtype)
                                ? write_real(n, reduce_reals(t, n, terms, count, index))
                                : wrapped(n->dtype, reduce_integers(t, n, terms, count, index))};
}

/* ---- Moves ---- */

/* The rank whose block comes at this place in a joined output. */
static int rank_at(const collective_task *t, fault_id fault, int place)
{
    return fault == FAULT_BLOCKS_REVERSED  ? t->ranks - 1 - place
           : fault == FAULT_BLOCKS_ROTATED ? (t->rank + place) % t->ranks
                                           : place;
}

static uint64_t joined(const collective_task *t, fault_id fault, int64_t index)
{
    const bool split = t->r.op == TENSOR_PORT_ALLTOALL;
    for (int place = 0; place < t->ranks; place++) {
        const int from = rank_at(t, fault, place);
        const int64_t length = split ? t->blocks[from][t->rank] : length_of(t, from);
        if (index >= length)
            index -= length;
        else if (!split)
            return element_of(t, fault, from, index);
        else if (fault == FAULT_IN_PLACE_OVERWRITTEN && t->r.in_place && from < t->rank)
            /* That rank received this one's block before it had sent its own. */
            return element_of(t, fault, t->rank, block_start(t, fault, t->rank, from) + index);
        else
            return element_of(t, fault, from, block_start(t, fault, from, t->rank) + index);
    }
    return 0;
}

static uint64_t moved(const collective_task *t, fault_id fault, int64_t index)
{
    const int root = t->r.root;
    switch (t->r.op) {
    case TENSOR_PORT_BROADCAST:
        return element_of(t, fault, fault == FAULT_ROOT_IGNORED ? 0 : root, index);
    case TENSOR_PORT_SCATTER:
        return element_of(t, fault, root, block_start(t, fault, root, t->rank) + index);
    case TENSOR_PORT_SENDRECV: return element_of(t, fault, t->r.source, index);
    default: return joined(t, fault, index);
    }
}

/* ---- An element ---- */

/* How the names of a reduction's cases start. Null for a move. */
static const char *reduction_name(tensor_port_collective_op op)
{
    switch (op) {
    case TENSOR_PORT_REDUCE: return "coll.reduce.";
    case TENSOR_PORT_ALLREDUCE: return "coll.allreduce.";
    case TENSOR_PORT_SCAN: return "coll.scan.";
    case TENSOR_PORT_EXSCAN: return "coll.exscan.";
    case TENSOR_PORT_REDUCE_SCATTER: return "coll.reduce_scatter.";
    case TENSOR_PORT_BROADCAST:
    case TENSOR_PORT_GATHER:
    case TENSOR_PORT_ALLGATHER:
    case TENSOR_PORT_SCATTER:
    case TENSOR_PORT_ALLTOALL:
    case TENSOR_PORT_SENDRECV:
    case TENSOR_PORT_BARRIER: break;
    }
    return NULL;
}

static bool never_arrives(const collective_task *t, fault_id fault, int64_t index)
{
    const int64_t size = (int64_t)tensor_dtype_size(t->r.dtype), chunk = index * size / CHUNK_BYTES;
    if (fault == FAULT_PAST_64_MIB)
        return index * size >= INT64_C(64) << 20;
    if (fault == FAULT_LAST_CHUNK_DROPPED)
        return chunk > 0 && chunk == t->r.output_count * size / CHUNK_BYTES;
    return fault == FAULT_ROOT_IGNORED && t->r.root != 0 &&
           (t->r.op == TENSOR_PORT_REDUCE || t->r.op == TENSOR_PORT_GATHER);
}

answer reference_collective(const collective_task *t, const behaviour *m, int64_t index)
{
    numerics n = numerics_of(m, t->r.dtype);
    const char *name = reduction_name(t->r.op);
    if (never_arrives(t, m->fault, index))
        return (answer){.skipped = true};
    if (!name)
        return delivered(m, (answer){.bits = moved_bits(&n, moved(t, m->fault, index))});
    /* Where the result is left open, f64 follows the rules, so that no stricter choice fits. */
    n.drops_nan |= m->keeps.of[MIN_MAX_NAN] == IGNORED ||
                   (m->keeps.of[MIN_MAX_NAN] == UNSPECIFIED && t->r.dtype != TENSOR_F64);
    n.saturates &= t->r.reduction != TENSOR_MIN && t->r.reduction != TENSOR_MAX;
    keep_accumulator(&n, name);
    number few[FEW_RANKS + 1];
    number *terms = t->ranks <= FEW_RANKS ? few : allocate((t->ranks + 1) * sizeof *terms);
    const answer a = reduced(t, &n, index, terms);
    if (terms != few)
        free(terms);
    return delivered(m, a);
}
