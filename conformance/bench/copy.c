#include "rows.h"

#include "base/hash.h"
#include "peers.h"
#include "reference/reference.h"
#include "runner/rank/port_under_test.h"

/* The source repeats so many random values, which the reference converts. The number is prime. */
#define PERIOD 4093

/* ---- From a name ---- */

/* `least` is the shape that just holds the view, and the default. */
static void take_outer(name_reader *r, const char *word, int ndim, const int64_t *least,
                       int64_t *outer)
{
    const name_reader before = *r;
    const bool is_given = next_axes(r, word, ndim, outer);
    for (int i = 0; i < ndim; i++)
        if (!is_given)
            outer[i] = least[i];
        else if (outer[i] < least[i])
            name_lacks(&before, "a shape that holds the view");
}

copy copy_read(name_reader *r)
{
    static const int64_t ones[TENSOR_MAX_DIMS] = {1, 1, 1, 1, 1, 1, 1, 1};
    copy c = {.from = next_type(r), .elements = 1};
    c.to = next_type(r);
    c.ndim = next_shape(r, 1, TENSOR_MAX_DIMS, c.shape);
    take_outer(r, "step", c.ndim, ones, c.step);
    int64_t least[TENSOR_MAX_DIMS] = {0};
    for (int i = 0; i < c.ndim; i++) {
        c.elements *= c.shape[i];
        c.order[i] = i;
        least[i] = c.shape[i] * c.step[i];
    }
    take_outer(r, "of", c.ndim, least, c.of);
    const name_reader before = *r;
    next_axes(r, "order", c.ndim, c.order);
    for (int i = 0, seen = 0; i < c.ndim; seen |= 1 << c.order[i++]) {
        if (c.order[i] >= c.ndim || seen & 1 << c.order[i])
            name_lacks(&before, "each axis once, counting from 0,");
        least[i] = c.shape[c.order[i]];
    }
    take_outer(r, "into", c.ndim, least, c.into);
    if (*r->rest)
        name_lacks(r, "the end");
    return c;
}

/* ---- The tensors ---- */

typedef struct side {
    tensor_t *whole, *view;
    int64_t first; /* The view's first element in the whole. */
} side;

typedef struct row {
    const char *name;
    side from, to;
    void *expected, *actual; /* All of the destination, on the host. */
} row;

static side side_new(const row *r, tensor_dtype dtype, int ndim, const int64_t *outer,
                     const int64_t *shape, const int64_t *step, const int64_t *order)
{
    side s = {0};
    must(tensor_new(&s.whole, port.device, dtype, ndim, outer), r->name);
    int64_t counts[TENSOR_MAX_DIMS], strides[TENSOR_MAX_DIMS];
    for (int i = 0; i < ndim; i++) {
        const int64_t axis = order ? order[i] : i, pitch = tensor_strides(s.whole)[axis];
        const int64_t apart = step ? step[axis] : 1;
        counts[i] = shape[axis];
        strides[i] = pitch * apart;
        s.first += (outer[axis] - shape[axis] * apart) / 2 * pitch;
    }
    must(tensor_view(&s.view, s.whole, s.first * dtype_table[dtype].size, dtype, ndim, counts,
                     strides),
         r->name);
    return s;
}

static void exchange(const row *r, tensor_t *whole, void *elements, bool to_tensor)
{
    tensor_t *host;
    must(tensor_wrap(&host, NULL, elements, tensor_get_dtype(whole), tensor_ndim(whole),
                     tensor_shape(whole), NULL),
         r->name);
    must(to_tensor ? tensor_copy(whole, host) : tensor_copy(host, whole), r->name);
    tensor_free(host);
}

static tensor_port_array array_of(const tensor_t *view)
{
    tensor_port_array a = {.data.memory = tensor_data(view),
                           .dtype = tensor_get_dtype(view),
                           .ndim = tensor_ndim(view)};
    memcpy(a.shape, tensor_shape(view), a.ndim * sizeof *a.shape);
    memcpy(a.strides, tensor_strides(view), a.ndim * sizeof *a.strides);
    return a;
}

/* Libraries differ in how they make integers of fractions and of values out of range, so a copy to
 * or from integers has small whole numbers. */
static uint64_t random_element(const copy *c, int64_t i)
{
    const uint64_t bits = hash_mix(i);
    if (c->from == c->to && !is_float(c->from) && c->from != TENSOR_BOOL)
        return bits & all_bits(c->from);
    if (is_float(c->from) && is_float(c->to))
        return bits_of(c->from, (double)(int64_t)bits * 0x1p-61);
    return bits_of(c->from, c->from == TENSOR_BOOL ? bits % 2 : bits % 121);
}

/* Writes what the copy should give, from axis `axis` inwards. */
static void predict(const tensor_port_elementwise *q, const uint64_t *converted, void *expected,
                    int axis, int64_t from, int64_t to)
{
    const int64_t from_step = q->input.strides[axis] % PERIOD, to_step = q->output.strides[axis];
    const tensor_dtype dtype = q->output.dtype;
    const bool is_last = axis + 1 == q->input.ndim;
    for (int64_t left = q->input.shape[axis]; left; left--, to += to_step) {
        if (is_last)
            store_bits(dtype, expected, to, converted[from]);
        else
            predict(q, converted, expected, axis + 1, from, to);
        from += from_step - (from + from_step < PERIOD ? 0 : PERIOD);
    }
}

static void spoil(const void *context)
{
    const row *r = context;
    must(tensor_fill(r->to.whole, -100), r->name);
}

static void prepare_data(row *r, const copy *c, const tensor_port_elementwise *q)
{
    sample source = sample_new(c->from, c->ndim, c->of, NULL, 0);
    void *values = sample_allocate_period(&source, PERIOD);
    uint64_t *converted = scratch(PERIOD * sizeof *converted);
    for (int64_t i = 0; i < source.runs->period; i++) {
        const uint64_t bits = random_element(c, i);
        store_bits(c->from, values, i, bits);
        converted[i] = reference_elementwise(q, &(behaviour){0}, bits).bits;
    }
    r->actual = scratch(larger(sample_bytes(&source), (int64_t)tensor_nbytes(r->to.whole)));
    sample_expand(&source, r->actual);
    exchange(r, r->from.whole, r->actual, true);

    r->expected = scratch(tensor_nbytes(r->to.whole));
    spoil(r);
    exchange(r, r->to.whole, r->expected, false);
    predict(q, converted, r->expected, 0, r->from.first % PERIOD, r->to.first);
}

/* ---- The row ---- */

static tensor_status call(const void *context)
{
    const row *r = context;
    return tensor_copy(r->to.view, r->from.view);
}

static const char *check(const void *context, const criteria *by, const tensor_peer_code *code)
{
    (void)by, (void)code;
    const row *r = context;
    const tensor_dtype dtype = tensor_get_dtype(r->to.whole);
    exchange(r, r->to.whole, r->actual, false);
    if (memcmp(r->actual, r->expected, tensor_nbytes(r->to.whole)) == 0)
        return NULL;
    int64_t i = 0;
    while (load_bits(dtype, r->actual, i) == load_bits(dtype, r->expected, i))
        i++;
    return wrong_value(dtype, i, load_bits(dtype, r->actual, i), load_bits(dtype, r->expected, i));
}

static int64_t bytes_read(const copy *c, const tensor_t *whole)
{
    const int64_t size = dtype_table[c->from].size;
    int64_t bytes = size;
    for (int i = 0; i < c->ndim; i++) {
        const tensor_port_axis axis = {c->of[i], c->shape[i], 1, c->step[i], 1, 0, 0};
        const int64_t pitch = tensor_strides(whole)[i] * size,
                      cells = floor_cells_read(&axis, pitch);
        bytes *= i && (c->of[i] - cells) * pitch < CACHE_LINE ? c->of[i] : cells;
    }
    return bytes;
}

static const char *kind_of(const copy *c)
{
    const int last = c->ndim - 1;
    if (smaller(c->shape[last], c->shape[c->order[last]]) < 8)
        return "short inner axis";
    return c->order[last] == last ? "rows" : "transpose";
}

void bench_copy(const run_options *o, const char *name, const copy *c)
{
    row r = {.name = name};
    r.from = side_new(&r, c->from, c->ndim, c->of, c->shape, c->step, c->order);
    r.to = side_new(&r, c->to, c->ndim, c->into, tensor_shape(r.from.view), NULL, NULL);
    const tensor_port_elementwise request = {.size = sizeof request,
                                             .op = TENSOR_PORT_COPY,
                                             .output = array_of(r.to.view),
                                             .input = array_of(r.from.view)};
    prepare_data(&r, c, &request);
    hold_contest(o, &(contest){.name = name,
                               .pass = "copy",
                               .kind = kind_of(c),
                               .copy = &request,
                               .floor.reads = {{r.from.whole, bytes_read(c, r.from.whole)}},
                               .floor.writes = {{r.to.whole, (int64_t)tensor_nbytes(r.to.view)}},
                               .context = &r,
                               .call = call,
                               .spoil = spoil,
                               .check = check});
    tensor_t *const all[] = {r.from.view, r.from.whole, r.to.view, r.to.whole};
    for (int i = 0; i < COUNT(all); i++)
        tensor_free(all[i]);
    scratch_reset();
}
