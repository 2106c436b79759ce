/* MPI's buffers as tensors.
 *
 * A buffer is wrapped as it is, unless libtensor cannot take it so. Then the tensor is a copy. */
#include "dropin.h"

#include <stdlib.h>
#include <string.h>

enum { COPY_ALIGNMENT = 64 };
#define MOST_COUNT (INT64_MAX / 32)

/* ---- Examining ---- */

int64_t dropin_count_for(const dropin_call *call, int rank)
{
    if (call->kind != DROPIN_REDUCE_SCATTER)
        return call->count;
    return call->counts ? call->counts[rank] : call->large_counts ? call->large_counts[rank] : -1;
}

/* Adds up the counts of the input's blocks. Returns whether they are valid. */
static bool count_input(dropin_operands *operands, const dropin_call *call, int blocks)
{
    for (int block = 0; block < blocks; block++) {
        const int64_t count = dropin_count_for(call, block);
        if (count < 0 || count > MOST_COUNT - operands->in.count)
            return false;
        operands->in.count += count;
        operands->uneven |= count != operands->out.count;
    }
    return true;
}

static bool overlap(const dropin_operand *a, const dropin_operand *b)
{
    return a->bytes && b->bytes && (uintptr_t)a->data < (uintptr_t)b->data + b->bytes &&
           (uintptr_t)b->data < (uintptr_t)a->data + a->bytes;
}

dropin_reason dropin_examine(dropin_operands *operands, const dropin_call *call, int rank,
                             int ranks)
{
    const dropin_reason reason = dropin_translate(&operands->arithmetic, call->type, call->op);
    if (reason)
        return reason;
    const bool scatters =
        call->kind == DROPIN_REDUCE_SCATTER || call->kind == DROPIN_REDUCE_SCATTER_BLOCK;
    const bool in_place = call->send == MPI_IN_PLACE;
    /* MPI ignores the receive buffer of a reduce, except on the root. */
    const bool has_buffer = call->kind != DROPIN_REDUCE || rank == call->root;
    dropin_operand *in = &operands->in, *out = &operands->out;
    *in = (dropin_operand){.data = in_place ? call->receive : (char *)call->send, .used = true};
    *out = (dropin_operand){.data = call->receive,
                            .count = dropin_count_for(call, rank),
                            .used = has_buffer && (call->kind != DROPIN_EXSCAN || rank)};
    operands->uneven = false;
    /* MPI puts the result at the start of the buffer, and libtensor in the rank's own rows. */
    operands->displaced = in_place && scatters && rank;
    if (!count_input(operands, call, scatters ? ranks : 1))
        return DROPIN_BAD_COUNT;
    if (call->root < 0 || call->root >= ranks)
        return DROPIN_BAD_ROOT;

    const int64_t size = operands->arithmetic.size * operands->arithmetic.lanes;
    in->bytes = in->count * size;
    out->bytes = out->used ? out->count * size : 0;
    if ((in->bytes && !in->data) || (out->bytes && !out->data) || (in_place && !has_buffer) ||
        (call->receive == MPI_IN_PLACE && (in_place || out->used)))
        return DROPIN_BAD_BUFFER;
    if (!in_place && overlap(in, out))
        return DROPIN_OVERLAP;
    if ((in->bytes && !dropin_is_on_host(in->data, 0)) ||
        (out->bytes && !in_place && !dropin_is_on_host(out->data, 1)))
        return DROPIN_DEVICE;
    return DROPIN_SERVED;
}

/* ---- Binding ---- */

/* Wrapping allocates, and programs tend to repeat their calls, so the latest tensors are kept. */
static tensor_t *wrap(dropin_side *side, void *data, int64_t count,
                      const dropin_arithmetic *arithmetic)
{
    struct dropin_wrap *kept = &side->wraps[dropin_hash((uintptr_t)data + count) % DROPIN_WRAPS];
    if (kept->tensor && kept->data == data && kept->count == count &&
        kept->dtype == arithmetic->dtype && kept->lanes == arithmetic->lanes)
        return kept->tensor;
    tensor_free(kept->tensor);
    *kept = (struct dropin_wrap){data, count, arithmetic->dtype, arithmetic->lanes, NULL};
    const int64_t shape[] = {count, 2};
    const int ndim = arithmetic->lanes == 1 ? 1 : 2;
    return tensor_wrap(&kept->tensor, NULL, data, arithmetic->dtype, ndim, shape, NULL)
               ? NULL
               : kept->tensor;
}

static bool bind(dropin_operand *operand, dropin_side *side, const dropin_arithmetic *arithmetic,
                 bool copied)
{
    char *data = operand->bytes ? operand->data : NULL;
    if (data && (copied || (uintptr_t)data & (arithmetic->size - 1))) {
        const size_t bytes =
            ((size_t)operand->bytes + COPY_ALIGNMENT - 1) & -(size_t)COPY_ALIGNMENT;
        data = operand->copy = operand->bytes <= DROPIN_SMALL_BYTES
                                   ? (char *)side->small
                                   : aligned_alloc(COPY_ALIGNMENT, bytes);
        if (!data)
            return false;
    }
    operand->tensor = wrap(side, data, operand->count, arithmetic);
    return operand->tensor;
}

#define MAKE_TRUTHS(type)                                                                          \
    for (int64_t i = 0; i < count; i++)                                                            \
    ((type *)data)[i] = ((type *)data)[i] != 0

static void make_truths(void *data, int64_t count, int size)
{
    switch (size) {
    case 1: MAKE_TRUTHS(uint8_t); break;
    case 2: MAKE_TRUTHS(uint16_t); break;
    case 4: MAKE_TRUTHS(uint32_t); break;
    default: MAKE_TRUTHS(uint64_t); break;
    }
}

dropin_reason dropin_bind(dropin_operands *operands, dropin_side *sides)
{
    const dropin_arithmetic *arithmetic = &operands->arithmetic;
    dropin_operand *in = &operands->in, *out = &operands->out;
    if (!bind(in, &sides[0], arithmetic, arithmetic->truth) ||
        (out->used && !bind(out, &sides[1], arithmetic, operands->displaced))) {
        dropin_unbind(operands, false);
        return DROPIN_NO_MEMORY;
    }
    if (in->copy) {
        memcpy(in->copy, in->data, (size_t)in->bytes);
        if (arithmetic->truth)
            make_truths(in->copy, in->count, arithmetic->size);
    }
    return DROPIN_SERVED;
}

void dropin_unbind(const dropin_operands *operands, bool deliver)
{
    const dropin_operand *in = &operands->in, *out = &operands->out;
    if (deliver && out->copy)
        memcpy(out->data, out->copy, (size_t)out->bytes);
    if (in->bytes > DROPIN_SMALL_BYTES)
        free(in->copy);
    if (out->bytes > DROPIN_SMALL_BYTES)
        free(out->copy);
}

void dropin_side_clear(dropin_side *side)
{
    for (int i = 0; i < DROPIN_WRAPS; i++)
        tensor_free(side->wraps[i].tensor);
}
