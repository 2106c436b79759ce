#include "trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const double POISON = -80;

tensor_dtype trial_type = TENSOR_F32;

static tensor_dtype type_of(int part)
{
    return part == 0 ? trial_type : part == 1 ? TENSOR_I8 : TENSOR_F64;
}

static bool is_f8(int part)
{
    return type_of(part) == TENSOR_F8E4M3 || type_of(part) == TENSOR_F8E5M2;
}

const char *trial_name(int op)
{
    static const char *const names[] = {"broadcast",      "reduce",  "allreduce", "scan",
                                        "exscan",         "gather",  "allgather", "scatter",
                                        "reduce_scatter", "alltoall"};
    return names[op];
}

uint64_t scramble(uint64_t value)
{
    value = (value + UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 29) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 32;
}

/* ---- The model ---- */

static bool is(const trial *t, int op)
{
    return t->plan.op == op;
}

static bool is_gather(const trial *t)
{
    return is(t, TENSOR_PORT_GATHER) || is(t, TENSOR_PORT_ALLGATHER);
}

static bool is_scatter(const trial *t)
{
    return is(t, TENSOR_PORT_SCATTER) || is(t, TENSOR_PORT_REDUCE_SCATTER);
}

/* The rows that pass between two ranks, the same both ways. Other operations use `b` = 0. */
static int64_t block_rows(const trial *t, int a, int b)
{
    const plan *p = &t->plan;
    if (p->spread == ALL_ON_ONE)
        return a + b == p->root ? p->rows * t->ranks : 0;
    return p->spread == EVEN ? p->rows : (int64_t)(scramble(p->seed + a + b) % 3) * p->rows;
}

static int64_t rows_before(const trial *t, int a, int b)
{
    int64_t rows = 0;
    for (int r = 0; r < a; r++)
        rows += block_rows(t, r, b);
    return rows;
}

static int64_t input_rows(const trial *t, int part)
{
    if (is_gather(t))
        return block_rows(t, t->rank, 0);
    if (is_scatter(t) || is(t, TENSOR_PORT_ALLTOALL))
        return rows_before(t, t->ranks, is_scatter(t) ? 0 : t->rank);
    return t->plan.rows + part;
}

static int64_t output_rows(const trial *t, int part)
{
    if (is_gather(t))
        return rows_before(t, t->ranks, 0);
    return is_scatter(t) ? block_rows(t, t->rank, 0) : input_rows(t, part);
}

static bool has_output(const trial *t)
{
    if (is(t, TENSOR_PORT_REDUCE) || is(t, TENSOR_PORT_GATHER))
        return t->rank == t->plan.root;
    return !is(t, TENSOR_PORT_EXSCAN) || t->rank;
}

static double input_value(const trial *t, int part, int source, int64_t index)
{
    const uint64_t bits = scramble(t->plan.seed + (uint64_t)(index * 1031 + source) * 3 + part);
    if (is_f8(part))
        return ((int)(bits % 15) - 7) / (double)(1 << (bits >> 62));
    if (type_of(part) == TENSOR_I8 || t->plan.any_order)
        return (int8_t)bits;
    return (float)(int32_t)bits / (float)(1 << (bits >> 60));
}

static double partial_sum(const trial *t, int part, int first, int count, int64_t index)
{
    if (count == 1)
        return input_value(t, part, first, index);
    int half = 1;
    while (2 * half < count)
        half *= 2;
    const double a = partial_sum(t, part, first, half, index);
    const double b = partial_sum(t, part, first + half, count - half, index);
    if (type_of(part) == TENSOR_I8)
        return (int8_t)((int)a + (int)b);
    return type_of(part) == TENSOR_F32 ? (float)a + (float)b : a + b;
}

/* Sums of 8-bit floats are exact until they are rounded, and are never subnormal or too large. */
static double sum(const trial *t, int part, int first, int count, int64_t index)
{
    const double total = partial_sum(t, part, first, count, index);
    if (!is_f8(part) || total == 0)
        return total;
    const int unit = ilogb(total) - (type_of(part) == TENSOR_F8E4M3 ? 3 : 2);
    return ldexp(rint(ldexp(total, -unit)), unit);
}

static double joined_value(const trial *t, int64_t index)
{
    const int me = is_gather(t) ? 0 : t->rank;
    int source = 0;
    for (; index >= block_rows(t, source, me) * t->plan.width; source++)
        index -= block_rows(t, source, me) * t->plan.width;
    return input_value(t, 0, source, index + rows_before(t, me, source) * t->plan.width);
}

static double output_value(const trial *t, int part, int64_t index)
{
    if (is_scatter(t))
        index += rows_before(t, t->rank, 0) * t->plan.width;
    switch (t->plan.op) {
    case TENSOR_PORT_BROADCAST:
    case TENSOR_PORT_SCATTER: return input_value(t, 0, t->plan.root, index);
    case TENSOR_PORT_SENDRECV: return input_value(t, 0, (t->rank + t->ranks - 1) % t->ranks, index);
    case TENSOR_PORT_GATHER:
    case TENSOR_PORT_ALLGATHER:
    case TENSOR_PORT_ALLTOALL: return joined_value(t, index);
    case TENSOR_PORT_SCAN: return sum(t, 0, 0, t->rank + 1, index);
    case TENSOR_PORT_EXSCAN: return sum(t, 0, 0, t->rank, index);
    default: return sum(t, part, 0, t->ranks, index);
    }
}

/* ---- Tensors ---- */

static tensor_t *on_host(const tensor_t *like)
{
    tensor_t *host;
    OK(tensor_new(&host, NULL, TENSOR_F64, tensor_ndim(like), tensor_shape(like)));
    return host;
}

static void write_values(const trial *t, int part, tensor_t *tensor, bool poison)
{
    tensor_t *host = on_host(tensor);
    double *values = tensor_data(host);
    for (int64_t i = 0; i < tensor_numel(host); i++)
        values[i] = poison ? POISON : input_value(t, part, t->rank, i);
    OK(tensor_copy(tensor, host));
    tensor_free(host);
}

static tensor_t *make(const trial *t, int part, int64_t rows, layout kind)
{
    const int64_t width = t->plan.width, room = 2 * rows * width + 1;
    const tensor_dtype dtype = type_of(part);
    tensor_t *base, *view;
    if (kind == DENSE || kind == GROWING) {
        OK(tensor_new(&view, t->plan.device, dtype, 2, SHAPE(kind == DENSE ? rows : 0, width)));
    } else {
        OK(tensor_new(&base, t->plan.device, dtype, 1, &room));
        OK(tensor_view(&view, base, (int64_t)tensor_dtype_size(dtype), dtype, 2, SHAPE(rows, width),
                       kind == STRIDED ? SHAPE(2, 2 * rows) : NULL));
        tensor_free(base);
    }
    write_values(t, part, view, true);
    return view;
}

static tensor_t *own_rows(const trial *t, const tensor_t *whole)
{
    tensor_t *view;
    const int64_t first = rows_before(t, t->rank, 0);
    OK(tensor_slice(&view, whole, 0, first, first + block_rows(t, t->rank, 0), 1));
    return view;
}

static void make_tensors(trial *t, int part)
{
    const plan *p = &t->plan;
    const layout fixed = p->layout == GROWING ? DENSE : p->layout;
    tensor_t **input = &t->inputs[part], **output = &t->outputs[part];
    if (p->in_place && is_gather(t)) {
        *output = make(t, part, output_rows(t, part), fixed);
        *input = own_rows(t, *output);
    } else {
        *input = make(t, part, input_rows(t, part), fixed);
        if (p->in_place || (is(t, TENSOR_PORT_BROADCAST) && t->rank == p->root))
            *output = is_scatter(t) ? own_rows(t, *input) : *input;
        else
            *output = make(t, part, output_rows(t, part), p->layout);
    }
    write_values(t, part, *input, false);
}

void trial_prepare(trial *t, tensor_comm *comm, const plan *given)
{
    t->plan = *given;
    t->comm = comm;
    t->rank = tensor_comm_rank(comm);
    t->ranks = tensor_comm_size(comm);
    t->count = is(t, FUSED) ? FUSED_COUNT : !is(t, TENSOR_PORT_BARRIER);
    ASSERT(t->ranks <= MOST_RANKS);
    for (int part = 0; part < t->count; part++)
        make_tensors(t, part);
    for (int r = 0; r < t->ranks; r++)
        t->splits[r] = block_rows(t, r, is_scatter(t) ? 0 : t->rank);
}

/* Ranks differ in this, and so in whether they can take the library's fast path. */
static bool has_options(const trial *t)
{
    return t->plan.spread != EVEN || scramble(t->plan.seed + (uint64_t)t->rank) % 4 == 0;
}

tensor_status trial_call(trial *t, tensor_request **request)
{
    tensor_comm *comm = t->comm;
    tensor_t *out = t->outputs[0], *in = t->inputs[0];
    const int root = t->plan.root, next = (t->rank + 1) % t->ranks;
    tensor_coll_options all = coll_options();
    all.splits = t->plan.spread == EVEN && t->plan.seed % 4 ? NULL : t->splits;
    all.received = t->received;
    const tensor_coll_options *o = has_options(t) ? &all : NULL;
    switch ((tensor_port_collective_op)t->plan.op) {
    case TENSOR_PORT_BROADCAST: return tensor_broadcast(comm, out, root, o, request);
    case TENSOR_PORT_REDUCE: return tensor_reduce(comm, out, in, TENSOR_SUM, root, o, request);
    case TENSOR_PORT_ALLREDUCE: return tensor_allreduce(comm, out, in, TENSOR_SUM, o, request);
    case TENSOR_PORT_SCAN: return tensor_scan(comm, out, in, TENSOR_SUM, o, request);
    case TENSOR_PORT_EXSCAN: return tensor_exscan(comm, out, in, TENSOR_SUM, o, request);
    case TENSOR_PORT_GATHER: return tensor_gather(comm, out, in, root, o, request);
    case TENSOR_PORT_ALLGATHER: return tensor_allgather(comm, out, in, o, request);
    case TENSOR_PORT_SCATTER: return tensor_scatter(comm, out, in, root, o, request);
    case TENSOR_PORT_REDUCE_SCATTER:
        return tensor_reduce_scatter(comm, out, in, TENSOR_SUM, o, request);
    case TENSOR_PORT_ALLTOALL: return tensor_alltoall(comm, out, in, o, request);
    case TENSOR_PORT_SENDRECV:
        return tensor_sendrecv(comm, out, in, next, 7, (t->rank + t->ranks - 1) % t->ranks,
                               TENSOR_ANY_TAG, &t->envelope, request);
    case TENSOR_PORT_BARRIER: return tensor_barrier(comm, request);
    }
    return tensor_allreduce_group(comm, FUSED_COUNT, t->outputs,
                                  t->plan.in_place ? NULL : t->inputs, TENSOR_SUM, o, request);
}

/* ---- Verdicts ---- */

typedef enum contents { AS_GIVEN, AS_MODELLED, POISONED } contents;

static void compare(const trial *t, int part, const tensor_t *tensor, int64_t rows, contents what)
{
    const plan *p = &t->plan;
    const int64_t *shape = tensor_shape(tensor);
    CHECK(tensor_ndim(tensor) == 2 && shape[0] == rows && shape[1] == p->width,
          "operation %d: %" PRId64 " rows, not %" PRId64, p->op, shape[0], rows);
    tensor_t *host = on_host(tensor);
    OK(tensor_copy(host, tensor));
    const double *values = tensor_data(host);
    for (int64_t i = 0; i < rows * p->width; i++) {
        const double expected = what == AS_GIVEN      ? input_value(t, part, t->rank, i)
                                : what == AS_MODELLED ? output_value(t, part, i)
                                                      : POISON;
        CHECK(values[i] == expected,
              "%s, operation %d, rows %" PRId64 ", spread %d, root %d, in place %d, layout %d: "
              "tensor %d.%d has %.9g at %" PRId64 ", not %.9g",
              tensor_comm_transport(t->comm), p->op, p->rows, p->spread, p->root, p->in_place,
              p->layout, part, what, values[i], i, expected);
    }
    tensor_free(host);
}

void trial_discard(trial *t)
{
    for (int part = 0; part < t->count; part++) {
        if (t->outputs[part] != t->inputs[part])
            tensor_free(t->outputs[part]);
        tensor_free(t->inputs[part]);
    }
}

static void compare_unchanged(const trial *t, int part)
{
    compare(t, part, t->inputs[part], input_rows(t, part), AS_GIVEN);
    if (!t->plan.in_place && t->outputs[part] != t->inputs[part])
        compare(t, part, t->outputs[part], t->plan.layout == GROWING ? 0 : output_rows(t, part),
                POISONED);
}

void trial_verify_unchanged(trial *t)
{
    for (int part = 0; part < t->count; part++)
        compare_unchanged(t, part);
    trial_discard(t);
}

void trial_verify(trial *t)
{
    for (int part = 0; part < t->count; part++) {
        if (!has_output(t)) {
            compare_unchanged(t, part);
            continue;
        }
        compare(t, part, t->outputs[part], output_rows(t, part), AS_MODELLED);
        if (!t->plan.in_place)
            compare(t, part, t->inputs[part], input_rows(t, part), AS_GIVEN);
    }
    for (int r = 0; r < t->ranks && has_output(t) && has_options(t); r++)
        if (is_gather(t) || is(t, TENSOR_PORT_ALLTOALL))
            ASSERT(t->received[r] == block_rows(t, r, is_gather(t) ? 0 : t->rank));
    if (is(t, TENSOR_PORT_SENDRECV))
        ASSERT(t->envelope.tag == 7 && (t->envelope.source + 1) % t->ranks == t->rank);
    trial_discard(t);
}

void trial_run(tensor_comm *comm, const plan *given)
{
    trial t;
    trial_prepare(&t, comm, given);
    OK(trial_call(&t, NULL));
    trial_verify(&t);
}

void trial_sweep(tensor_comm *comm, tensor_device *device, const int64_t *rows, int count)
{
    plan p = {.width = 3, .device = device};
    for (p.op = 0; p.op < OPERATIONS; p.op++) {
        for (int i = 0; i < count * 2 * (has_blocks(p.op) ? SPREADS : 1) * LAYOUTS; i++) {
            /* Ranks differ in their layouts on every other plan. */
            p.seed = scramble(p.seed);
            p.layout = (i + (p.seed >> 8) % 2 * tensor_comm_rank(comm)) % LAYOUTS;
            p.in_place = i / LAYOUTS % 2;
            p.rows = rows[i / LAYOUTS / 2 % count];
            p.spread = i / LAYOUTS / 2 / count;
            p.root = (int)((p.seed >> 16) % (uint64_t)tensor_comm_size(comm));
            trial_run(comm, &p);
        }
    }
}
