/* Between the files of the reference port. Its memory is the host's. */
#ifndef REFERENCE_DEVICE_H
#define REFERENCE_DEVICE_H

#include "reference.h"

#include <pthread.h>

/* An array's elements in row-major order. It must stay where it is while its sample is in use. */
typedef struct held {
    sample sample;
    run run;
} held;

typedef struct reference_device {
    behaviour behaviour;
    /* Under the faults of early completion, an element that is still to be written. */
    void *late_place;
    uint64_t late_bits;
    tensor_dtype late_dtype;
    bool late_once_more; /* The next synchronize will leave it too. */

    /* What the faults of history and of calls at once keep. */
    pthread_mutex_t lock;
    int64_t calls;
    tensor_port_pool last_pool;
    struct {
        const void *address;
        size_t bytes;
        void *elements;
    } cached;
    char scratch[1 << 20]; /* The lock does not cover it. */
} reference_device;

/* The device's behaviour, with its fault only if that belongs to the area. */
behaviour behaviour_in(const tensor_port_call *call, fault_trait area);
/* Fails under the fault of refusing late. */
tensor_status accept_request(const tensor_port_call *call, const behaviour *m);

/* These are where the faults of memory and order come in. */
void hold_elements(held *h, tensor_dtype dtype, const void *elements, int64_t count);
/* The caller frees the result. */
void *read_array(const tensor_port_call *call, const tensor_port_array *a, const behaviour *m);
void write_element(const tensor_port_call *call, const tensor_port_array *a, const behaviour *m,
                   int64_t index, answer value);
/* The least multiple of `step` after which a held sample is seen to repeat, counted in parts of so
 * many elements, but at most `limit`. A result that repeats with its inputs is computed only once,
 * which makes the large cases bearable. */
int64_t period_of(const sample *s, int64_t part, int64_t step, int64_t limit);
/* A one-dimensional array. */
tensor_port_array dense_array(tensor_port_buffer data, tensor_dtype dtype, int64_t count);
int64_t array_length(const tensor_port_array *a);
tensor_status complete_work(const tensor_port_call *call);

/* ---- triggers.c: the faults that show in some calls only ---- */

/* What a collective's rank has seen of the call, besides its request. */
typedef struct circumstances {
    int ranks;
    int64_t number;                     /* Of the call on its communicator, from 1. */
    double waited;                      /* Seconds. */
    bool overtaken;                     /* Another rank has begun a call that this one has not. */
    bool unlike;                        /* The ranks' inputs are not aligned alike. */
    const tensor_port_collective *last; /* The request before. Its lists are gone. */
} circumstances;

/* Each gives the behaviour for one call, and may change the request as a stale plan would. */
behaviour behaviour_in_elementwise(const tensor_port_call *call, const tensor_port_elementwise *r);
behaviour behaviour_in_pool(const tensor_port_call *call, tensor_port_pool *r);
behaviour behaviour_in_collective(const tensor_port_call *call, const circumstances *c,
                                  tensor_port_collective *r);
/* Whether an elementwise fault leaves the element unwritten. */
bool skips_element(const tensor_port_elementwise *r, fault_id fault, int64_t index);

/* exchange.c: the entries for collectives. */
tensor_status reference_group_create(const tensor_port_call *call, const tensor_port_group *setup,
                                     void **handle);
void reference_group_destroy(const tensor_port_call *call, void *handle);
tensor_status reference_start(const tensor_port_call *call, void *handle,
                              const tensor_port_collective *request, void **operation);
tensor_status reference_poll(const tensor_port_call *call, void *handle, void *operation,
                             int32_t *done);
void reference_abort(const tensor_port_call *call, void *handle, void *operation);

#endif
