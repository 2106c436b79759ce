/* Whether views share memory. Interleaved views, such as even and odd columns, do not. */
#include "core.h"

#include <stdlib.h>

/* Steps of the search after which two views are taken to overlap. */
#define SEARCH_LIMIT 100000

/* A distance in bytes, which may be taken up to `most` times. */
typedef struct term {
    int64_t step, most;
} term;

typedef struct equation {
    term terms[2 * TENSOR_MAX_DIMS]; /* Largest step first. */
    int count;
    int64_t slack; /* Bytes by which the terms may fall short of the target. */
    int budget;
} equation;

static void add_terms(equation *eq, const tensor_t *tensor)
{
    for (int i = 0; i < tensor->ndim; i++) {
        if (tensor->shape[i] == 1)
            continue;
        const term next = {llabs(tensor->strides[i]) * (int64_t)tensor_dtype_size(tensor->dtype),
                           tensor->shape[i] - 1};
        int at = eq->count++;
        for (; at > 0 && eq->terms[at - 1].step < next.step; at--)
            eq->terms[at] = eq->terms[at - 1];
        eq->terms[at] = next;
    }
}

/* Two terms with one step act as a single longer term, which saves searching their sums. */
static void merge_terms(equation *eq)
{
    int kept = 0;
    for (int i = 0; i < eq->count && eq->terms[i].step; i++) {
        if (kept && eq->terms[kept - 1].step == eq->terms[i].step)
            eq->terms[kept - 1].most += eq->terms[i].most;
        else
            eq->terms[kept++] = eq->terms[i];
    }
    eq->count = kept;
}

/* Whether the terms from `first` on can add up to `target`. */
static bool solvable(equation *eq, int first, int64_t target)
{
    if (first == eq->count)
        return target <= eq->slack;
    const term lead = eq->terms[first];
    int64_t rest = eq->slack, divisor = lead.step;
    for (int i = first + 1; i < eq->count; i++) {
        rest += eq->terms[i].step * eq->terms[i].most;
        divisor = tensor_gcd(divisor, eq->terms[i].step);
    }
    if (target % divisor > eq->slack)
        return false;
    int64_t times = target / lead.step < lead.most ? target / lead.step : lead.most;
    for (; times >= 0 && target - times * lead.step <= rest; times--)
        if (--eq->budget < 0 || solvable(eq, first + 1, target - times * lead.step))
            return true;
    return false;
}

/* The distance from a's first element to b's, if the two can be in the same memory at all. */
static bool distance(const tensor_t *a, const tensor_t *b, int64_t *bytes)
{
    *bytes = b->offset - a->offset;
    if (a->storage == b->storage)
        return true;
    const tensor_device *da = a->storage->device, *db = b->storage->device;
    const bool on_host = tensor_device_has(da, TENSOR_PORT_HOST_MEMORY) &&
                         tensor_device_has(db, TENSOR_PORT_HOST_MEMORY);
    if (!on_host && (da->table != db->table || da->index != db->index))
        return false;
    const char *start_a = tensor_storage_address(a->storage);
    const char *start_b = tensor_storage_address(b->storage);
    const uintptr_t apart = (uintptr_t)start_b - (uintptr_t)start_a;
    *bytes += (int64_t)apart;
    return start_a && start_b && (apart < a->storage->bytes || -apart < b->storage->bytes);
}

bool tensor_same_view(const tensor_t *a, const tensor_t *b)
{
    if (a->dtype != b->dtype || !tensor_has_shape(a, b->ndim, b->shape))
        return false;
    if (a->numel == 0)
        return a->storage == b->storage;
    for (int i = 0; i < a->ndim; i++)
        if (a->shape[i] != 1 && a->strides[i] != b->strides[i])
            return false;
    int64_t apart;
    return distance(a, b, &apart) && apart == 0;
}

/* Walk up from a's lowest byte and down from b's highest: they overlap if the walks can meet. */
bool tensor_overlap(const tensor_t *a, const tensor_t *b)
{
    int64_t apart, low_a, high_a, low_b, high_b;
    if (a->numel == 0 || b->numel == 0 || !distance(a, b, &apart))
        return false;
    tensor_span(a, &low_a, &high_a);
    tensor_span(b, &low_b, &high_b);
    if (apart + low_b >= high_a || apart + high_b <= low_a)
        return false;

    equation eq = {.slack = tensor_dtype_size(a->dtype) + tensor_dtype_size(b->dtype) - 2,
                   .budget = SEARCH_LIMIT};
    add_terms(&eq, a);
    add_terms(&eq, b);
    merge_terms(&eq);
    return solvable(&eq, 0, apart + high_b - 1 - low_a);
}

tensor_status tensor_check_writable(const tensor_t *tensor, const char *name)
{
    if (tensor->storage->read_only)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "%s is read-only", name);
    if (tensor_is_contiguous(tensor))
        return TENSOR_OK;
    equation eq = {.count = 0};
    add_terms(&eq, tensor);
    int64_t inner = tensor_dtype_size(tensor->dtype);
    for (int i = eq.count - 1; i >= 0; i--) {
        if (eq.terms[i].step < inner)
            return tensor_fail(TENSOR_ERR_ARGUMENT,
                               "%s overlaps itself: strides %s on shape %s do not nest", name,
                               tensor_format_shape(tensor->ndim, tensor->strides).text,
                               tensor_format_shape(tensor->ndim, tensor->shape).text);
        inner += eq.terms[i].step * eq.terms[i].most;
    }
    return TENSOR_OK;
}
