/* How the reference port reaches the caller's arrays, rightly and wrongly. */
#include "base/util.h"
#include "device.h"

#include <sched.h>
#include <string.h>

#define LEAST_CACHED_BYTES 65536
/* Only the first place at which so many first bytes come again is tried as a period. */
#define OPENING_BYTES 1024

behaviour behaviour_in(const tensor_port_call *call, fault_trait area)
{
    behaviour m = ((const reference_device *)call->device)->behaviour;
    if (!(known_faults[m.fault].traits & area))
        m.fault = NO_FAULT;
    return m;
}

tensor_status accept_request(const tensor_port_call *call, const behaviour *m)
{
    if (m->fault != FAULT_REFUSES_LATE)
        return TENSOR_OK;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "there is no kernel for this after all");
    return TENSOR_ERR_UNSUPPORTED;
}

void hold_elements(held *h, tensor_dtype dtype, const void *elements, int64_t count)
{
    h->run = (run){.count = count, .period = count, .values = elements};
    h->sample = (sample){.present = elements != NULL,
                         .dtype = dtype,
                         .ndim = 1,
                         .shape = {count},
                         .run_count = 1,
                         .runs = &h->run};
}

int64_t period_of(const sample *s, int64_t part, int64_t step, int64_t limit)
{
    const int64_t bytes = sample_bytes(s), unit = part * dtype_table[s->dtype].size;
    const char *first = s->runs->values;
    for (int64_t period = step; period < limit; period += step) {
        const int64_t rest = bytes - period * unit;
        if (rest <= 0)
            return period;
        if (memcmp(first, first + period * unit, smaller(rest, OPENING_BYTES)) == 0)
            return memcmp(first, first + period * unit, rest) == 0 ? period : limit;
    }
    return limit;
}

tensor_port_array dense_array(tensor_port_buffer data, tensor_dtype dtype, int64_t count)
{
    return (tensor_port_array){data, dtype, 1, {data.memory ? count : 0}, {1}};
}

int64_t array_length(const tensor_port_array *a)
{
    int64_t length = a->ndim > 0;
    for (int i = 0; i < a->ndim; i++)
        length *= a->shape[i];
    return length;
}

/* In elements, from the array's origin. */
static int64_t offset_of(const tensor_port_array *a, int64_t index)
{
    int64_t offset = 0;
    for (int i = a->ndim - 1; i > 0; index /= a->shape[i--])
        offset += index % a->shape[i] * a->strides[i];
    return offset + index * a->strides[0];
}

/* The offset of the element just outside the array: above it, or below. */
static int64_t offset_outside(const tensor_port_array *a, bool above)
{
    int64_t offset = above ? 1 : -1;
    for (int i = 0; i < a->ndim; i++)
        if ((a->strides[i] > 0) == above)
            offset += (a->shape[i] - 1) * a->strides[i];
    return offset;
}

static bool is_repeat(const tensor_port_array *a, int64_t index)
{
    bool repeat = false;
    for (int i = a->ndim - 1; i >= 0; index /= a->shape[i--])
        repeat |= a->strides[i] == 0 && index % a->shape[i];
    return repeat;
}

static void pass_through_cache(reference_device *d, const void *address, void *elements,
                               size_t bytes)
{
    pthread_mutex_lock(&d->lock);
    if (d->cached.address != address || d->cached.bytes != bytes) {
        d->cached.address = address;
        d->cached.bytes = bytes;
        d->cached.elements = memcpy(reallocate(d->cached.elements, bytes), elements, bytes);
    }
    memcpy(elements, d->cached.elements, bytes);
    pthread_mutex_unlock(&d->lock);
}

static void pass_through_scratch(reference_device *d, void *elements, size_t bytes)
{
    memcpy(d->scratch, elements, bytes);
    sched_yield();
    memcpy(elements, d->scratch, bytes);
}

void *read_array(const tensor_port_call *call, const tensor_port_array *a, const behaviour *m)
{
    const int64_t length = array_length(a), size = (int64_t)tensor_dtype_size(a->dtype);
    if (length == 0)
        return NULL;
    char *origin = tensor_port_pointer(a->data), *elements = allocate(length * size);
    /* Even a port that ignores strides is kept within the array here. */
    const bool as_dense = m->fault == FAULT_STRIDES_IGNORED && offset_outside(a, true) >= length;
    const int64_t width = a->shape[a->ndim - 1], step = as_dense ? 1 : a->strides[a->ndim - 1];
    for (int64_t row = 0; row < length; row += width) {
        const char *from = origin + (as_dense ? row : offset_of(a, row)) * size;
        if (step == 1)
            memcpy(elements + row * size, from, width * size);
        for (int64_t i = 0; step != 1 && i < width; i++)
            store_bits(a->dtype, elements, row + i, load_bits(a->dtype, from, i * step));
    }
    if (m->fault == FAULT_READS_PAST_END || m->fault == FAULT_READS_BEFORE_START)
        (void)((volatile char *)origin)[offset_outside(a, m->fault == FAULT_READS_PAST_END) * size];
    const int changes = m->fault == FAULT_BORROWS_INPUT ? 2 : m->fault == FAULT_INPUT_CHANGED;
    for (int i = 0; i < changes; i++)
        ((volatile char *)origin)[offset_of(a, length - 1) * size] ^= 1;
    for (int64_t i = 0; m->fault == FAULT_STRIDE_0 && i < length; i++)
        if (is_repeat(a, i))
            store_bits(a->dtype, elements, i, 0);
    reference_device *d = call->device;
    if (m->fault == FAULT_CACHED_INPUT && length * size >= LEAST_CACHED_BYTES)
        pass_through_cache(d, origin, elements, length * size);
    if (m->fault == FAULT_SHARED_SCRATCH && length * size <= (int64_t)sizeof d->scratch)
        pass_through_scratch(d, elements, length * size);
    return elements;
}

tensor_status complete_work(const tensor_port_call *call)
{
    reference_device *d = call->device;
    if (d->late_once_more) {
        d->late_once_more = false;
    } else if (d->late_place) {
        store_bits(d->late_dtype, d->late_place, 0, d->late_bits);
        d->late_place = NULL;
    }
    return TENSOR_OK;
}

void write_element(const tensor_port_call *call, const tensor_port_array *a, const behaviour *m,
                   int64_t index, answer value)
{
    char *origin = tensor_port_pointer(a->data);
    const fault_id fault = m->fault && index == array_length(a) - 1 ? m->fault : NO_FAULT;
    if (fault == FAULT_WRITES_PAST_END || fault == FAULT_WRITES_BEFORE_START)
        store_bits(a->dtype, origin, offset_outside(a, fault == FAULT_WRITES_PAST_END), value.bits);
    if (fault == FAULT_EARLY_COMPLETION || fault == FAULT_EARLY_SYNCHRONIZE) {
        reference_device *d = call->device;
        complete_work(call);
        d->late_place = origin + offset_of(a, index) * (int64_t)tensor_dtype_size(a->dtype);
        d->late_bits = value.bits;
        d->late_dtype = a->dtype;
        d->late_once_more = fault == FAULT_EARLY_SYNCHRONIZE;
    } else if (!value.skipped) {
        store_bits(a->dtype, origin, offset_of(a, index), value.bits);
    }
}
