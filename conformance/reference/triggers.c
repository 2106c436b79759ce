/* Real faults hide behind a size, a fast path, a history or a race. Most of these become one of the
 * plain faults when their condition holds. */
#include "device.h"
#include "window.h"

#include <string.h>

#define KIB INT64_C(1024)
#define VECTOR_LENGTH 8
#define TILE 32
#define WRAPPING_CALL 65536

static fault_id only_if(bool condition, fault_id fault)
{
    return condition ? fault : NO_FAULT;
}

static fault_id fault_in_type(fault_id fault, tensor_dtype dtype)
{
    switch (fault) {
    case FAULT_F8_THROUGH_F32: return only_if(is_f8(dtype), FAULT_ROUNDS_TWICE);
    case FAULT_F8_TRUNCATES: return only_if(is_f8(dtype), FAULT_TRUNCATES);
    case FAULT_F8_FLUSHES: return only_if(is_f8(dtype), FAULT_FLUSHES);
    case FAULT_F8_NAN_DROPPED: return only_if(is_f8(dtype), FAULT_NAN_DROPPED);
    case FAULT_F8_COMPARED_AS_BITS: return only_if(is_f8(dtype), FAULT_COMPARED_AS_BITS);
    case FAULT_I16_SUM_32_BITS: return only_if(dtype == TENSOR_I16, FAULT_SUM_32_BITS);
    default: return fault;
    }
}

static bool is_wrapping_call(reference_device *d)
{
    pthread_mutex_lock(&d->lock);
    const bool wraps = ++d->calls == WRAPPING_CALL;
    pthread_mutex_unlock(&d->lock);
    return wraps;
}

/* ---- Tensor operations ---- */

behaviour behaviour_in_elementwise(const tensor_port_call *call, const tensor_port_elementwise *r)
{
    behaviour m = behaviour_in(call, IN_TENSOR);
    m.fault = fault_in_type(m.fault, r->output.dtype);
    if (m.fault == FAULT_CALLS_16_BITS)
        m.fault = only_if(is_wrapping_call(call->device), FAULT_OUTPUT_UNWRITTEN);
    return m;
}

bool skips_element(const tensor_port_elementwise *r, fault_id fault, int64_t index)
{
    const tensor_port_array *a = &r->output;
    const int64_t size = dtype_table[a->dtype].size, width = a->shape[a->ndim - 1];
    switch (fault) {
    case FAULT_VECTOR_TAIL:
        return index >= VECTOR_LENGTH && index / VECTOR_LENGTH == array_length(a) / VECTOR_LENGTH;
    case FAULT_PAST_64_MIB: return index * size >= 64 * KIB * KIB;
    case FAULT_LARGE_TRANSPOSE:
        return r->op == TENSOR_PORT_COPY && a->ndim == 2 &&
               array_length(a) * size >= 4 * KIB * KIB &&
               (r->input.strides[0] == 1) != (a->strides[0] == 1) &&
               index % width >= width / TILE * TILE;
    default: return false;
    }
}

/* ---- Pooling ---- */

static bool is_square(const tensor_port_pool *r, int64_t kernel, int64_t stride, int64_t pad)
{
    bool all = r->spatial_rank == 2;
    for (const tensor_port_axis *a = r->axes + HEIGHT; a <= r->axes + WIDTH; a++)
        all &=
            a->kernel == kernel && a->stride == stride && a->dilation == 1 && a->pad_begin == pad;
    return all;
}

static void follow_last_plan(reference_device *d, fault_id fault, tensor_port_pool *r)
{
    pthread_mutex_lock(&d->lock);
    const tensor_port_pool *last = &d->last_pool;
    tensor_port_pool planned = *r;
    if (fault == FAULT_PLAN_IGNORES_RESCALE)
        planned.rescale = last->rescale;
    for (int i = 0; i < AXES && fault == FAULT_PLAN_IGNORES_PADDING; i++) {
        planned.axes[i].pad_begin = last->axes[i].pad_begin;
        planned.axes[i].pad_end = last->axes[i].pad_end;
    }
    if (r->pass == last->pass && r->mode == last->mode && r->dtype == last->dtype &&
        r->layout == last->layout && r->batch == last->batch && r->channels == last->channels &&
        memcmp(planned.axes, last->axes, sizeof last->axes) == 0)
        *r = planned;
    d->last_pool = *r;
    pthread_mutex_unlock(&d->lock);
}

static fault_id fault_in_pool(reference_device *d, fault_id fault, const tensor_port_pool *r)
{
    switch (fault) {
    case FAULT_FAST_2X2_NAN:
        return only_if(is_square(r, 2, 2, 0) && r->layout == TENSOR_CHANNELS_LAST &&
                           r->axes[WIDTH].input % 2,
                       FAULT_NAN_DROPPED);
    case FAULT_FAST_3X3_CEIL: return only_if(is_square(r, 3, 2, 1), FAULT_OVERHANG_COUNTED);
    case FAULT_FAST_5X5_TIE:
        return only_if(is_square(r, 5, 1, 2) && r->axes[HEIGHT].input == 1, FAULT_INDEX_LAST_TIE);
    case FAULT_CALLS_16_BITS: return only_if(is_wrapping_call(d), FAULT_OUTPUT_UNWRITTEN);
    default: return fault_in_type(fault, r->dtype);
    }
}

behaviour behaviour_in_pool(const tensor_port_call *call, tensor_port_pool *r)
{
    behaviour m = behaviour_in(call, IN_POOL);
    if (m.fault == FAULT_PLAN_IGNORES_PADDING || m.fault == FAULT_PLAN_IGNORES_RESCALE)
        follow_last_plan(call->device, m.fault, r);
    m.fault = fault_in_pool(call->device, m.fault, r);
    return m;
}

/* ---- Collectives ---- */

static fault_id fault_in_collective(fault_id fault, const circumstances *c,
                                    const tensor_port_collective *r)
{
    const int64_t bytes = r->output_count * dtype_table[r->dtype].size;
    switch (fault) {
    case FAULT_LARGE_SUM_IN_HALF: return only_if(bytes >= 256 * KIB, FAULT_HALF_ACCUMULATOR);
    case FAULT_LARGE_MAX_DROPS_NAN: return only_if(bytes >= 4 * KIB * KIB, FAULT_NAN_DROPPED);
    case FAULT_CALLS_16_BITS: return only_if(c->number == WRAPPING_CALL, FAULT_OUTPUT_UNWRITTEN);
    case FAULT_IMPATIENT: return only_if(c->waited > 2, FAULT_OUTPUT_ZEROED);
    case FAULT_OVERTAKEN: return only_if(c->overtaken, FAULT_OUTPUT_ZEROED);
    case FAULT_PEERS_LAID_OUT_ALIKE:
        return only_if(c->unlike && r->op == TENSOR_PORT_ALLREDUCE, FAULT_OUTPUT_ZEROED);
    case FAULT_GROUPS_OF_THREE:
        return only_if(c->ranks > 3 && c->ranks % 3 == 0, FAULT_RANK_LEFT_OUT);
    default: return fault_in_type(fault, r->dtype);
    }
}

behaviour behaviour_in_collective(const tensor_port_call *call, const circumstances *c,
                                  tensor_port_collective *r)
{
    behaviour m = behaviour_in(call, IN_COLL);
    if (m.fault == FAULT_PLAN_IGNORES_REDUCTION && r->op == c->last->op &&
        r->dtype == c->last->dtype && r->input_count == c->last->input_count &&
        r->in_place == c->last->in_place)
        r->reduction = c->last->reduction;
    m.fault = fault_in_collective(m.fault, c, r);
    return m;
}
