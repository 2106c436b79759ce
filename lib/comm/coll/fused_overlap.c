/* Finding overlaps among the tensors of a fused call, without comparing every pair.
 *
 * Sorting by address divides the tensors into clusters whose spans meet. The columns of a matrix
 * form one such cluster, but their addresses are apart modulo the length of a row. So a large
 * cluster is folded by a common stride, and sorted again. Any modulus is safe, since tensors that
 * share a byte share its remainder too. */
#include "call.h"

#include <stdlib.h>

/* A cluster this small is compared pair by pair. */
enum { FEW = 8 };

static tensor_footprint footprint(const tensor_t *view, int part, bool written)
{
    /* Storages that wrap the same memory have the same addresses, where there are any. */
    const char *address = tensor_storage_address(view->storage);
    int64_t low, high;
    tensor_span(view, &low, &high);
    const uintptr_t start = (uintptr_t)address + (uintptr_t)view->offset + (uintptr_t)low;
    return (tensor_footprint){.space = address ? 0 : (uintptr_t)view->storage,
                              .start = start,
                              .low = start,
                              .high = start + (uintptr_t)(high - low),
                              .view = view,
                              .part = part,
                              .written = written};
}

static int by_address(const void *left, const void *right)
{
    const tensor_footprint *a = left, *b = right;
    if (a->space != b->space)
        return a->space < b->space ? -1 : 1;
    return (a->low > b->low) - (a->low < b->low);
}

static tensor_status check_pair(const tensor_footprint *a, const tensor_footprint *b)
{
    if (!(a->written || b->written) || !tensor_overlap(a->view, b->view))
        return TENSOR_OK;
    return tensor_fail(TENSOR_ERR_ARGUMENT, "tensors %d and %d of the group overlap",
                       (int)tensor_min(a->part, b->part), (int)tensor_max(a->part, b->part));
}

/* What is left of a tensor modulo some bytes, where 0 leaves all of it. */
typedef struct residue {
    int64_t span;   /* In bytes. */
    int64_t stride; /* The largest, in bytes, if there are gaps for other tensors to lie in. */
} residue;

static residue residue_of(const tensor_t *view, int64_t modulus)
{
    const int64_t size = (int64_t)tensor_dtype_size(view->dtype);
    residue left = {size, 0};
    int64_t bytes = size;
    for (int dim = 0; dim < view->ndim; dim++) {
        const int64_t stride = llabs(view->strides[dim]) * size;
        if (view->shape[dim] == 1 || !stride || (modulus && stride % modulus == 0))
            continue;
        left.span += stride * (view->shape[dim] - 1);
        left.stride = tensor_max(left.stride, stride);
        bytes *= view->shape[dim];
    }
    left.stride = bytes < left.span ? left.stride : 0;
    return left;
}

/* A divisor of the last modulus that divides most strides and has room for the cluster, or 0. The
 * search starts in the middle, where a tensor is likely to be like the rest. */
static int64_t next_modulus(const tensor_footprint *list, int64_t count, int64_t last)
{
    int64_t modulus = last;
    for (int64_t i = 0; i < count; i++) {
        const int64_t stride = residue_of(list[(i + count / 2) % count].view, last).stride;
        const int64_t common = tensor_gcd(modulus, stride);
        if (common >= count)
            modulus = common;
    }
    return modulus == last ? 0 : modulus;
}

static tensor_status check_clusters(tensor_footprint *list, int64_t count, int64_t modulus);

/* A tensor that would wrap around the modulus is compared with all the others instead. */
static tensor_status check_folded(tensor_footprint *list, int64_t count, int64_t modulus)
{
    const uintptr_t ring = (uintptr_t)modulus, origin = list->start % ring;
    tensor_status status = TENSOR_OK;
    for (int64_t i = count - 1; i >= 0 && !status; i--) {
        tensor_footprint folded = list[i];
        folded.low = (folded.start % ring + ring - origin) % ring;
        folded.high = folded.low + (uintptr_t)residue_of(folded.view, modulus).span;
        list[i] = folded.high <= ring ? folded : list[--count];
        for (int64_t other = 0; folded.high > ring && other < count && !status; other++)
            status = check_pair(&folded, &list[other]);
    }
    return status ? status : check_clusters(list, count, modulus);
}

static tensor_status check_cluster(tensor_footprint *list, int64_t count, int64_t modulus)
{
    if (count > FEW && (modulus = next_modulus(list, count, modulus)))
        return check_folded(list, count, modulus);
    tensor_status status = TENSOR_OK;
    for (const tensor_footprint *a = list, *end = list + count; a < end; a++)
        for (const tensor_footprint *b = a + 1; b < end && b->low < a->high && !status; b++)
            status = check_pair(a, b);
    return status;
}

static tensor_status check_clusters(tensor_footprint *list, int64_t count, int64_t modulus)
{
    qsort(list, (size_t)count, sizeof *list, by_address);
    tensor_status status = TENSOR_OK;
    for (int64_t first = 0, end; first < count && !status; first = end) {
        uintptr_t high = list[first].high;
        bool written = list[first].written;
        for (end = first + 1;
             end < count && list[end].space == list[first].space && list[end].low < high; end++) {
            high = list[end].high > high ? list[end].high : high;
            written |= list[end].written;
        }
        if (written)
            status = check_cluster(list + first, end - first, modulus);
    }
    return status;
}

tensor_status tensor_check_fused_overlap(const tensor_call *call)
{
    tensor_footprint *list = (tensor_footprint *)(call->parts + call->part_count);
    int64_t count = 0;
    for (int i = 0; i < call->part_count; i++) {
        const tensor_part *part = &call->parts[i];
        if (part->out.bytes)
            list[count++] = footprint(&part->out.view, i, true);
        if (part->in.bytes && !part->in_place)
            list[count++] = footprint(&part->in.view, i, false);
    }
    return check_clusters(list, count, 0);
}
