/* Once a call has run, it runs again without allocating, freeing or synchronising. */
#include "harness.h"

#include <stdio.h>

enum { CALLS = 22 };
#define IMAGE 4, SHAPE(2, 3, 12, 20)

static tensor_device *device;
static tensor_comm *comm;
static tensor_t *x, *y, *places, *pinned, *halves, *grown, *summed;

static tensor_status wrap_and_free(void)
{
    tensor_t *wrapped;
    OK(tensor_wrap(&wrapped, device, tensor_data(halves), TENSOR_F16, 1, SHAPE(9), NULL));
    OK(tensor_fill(wrapped, 1));
    tensor_free(wrapped);
    return TENSOR_OK;
}

static tensor_status copy_async(tensor_t *to, const tensor_t *from)
{
    tensor_event *event;
    OK(tensor_copy_async(to, from, &event));
    return tensor_event_wait(event);
}

static tensor_status send_and_receive(void)
{
    tensor_request *request;
    OK(tensor_send(comm, x, (rank + 1) % ranks, 0, &request));
    OK(tensor_recv(comm, y, (rank + ranks - 1) % ranks, 0, NULL, NULL));
    return tensor_request_wait(request);
}

static tensor_status pool(tensor_pool_mode mode, bool backward)
{
    tensor_pool_options options = wide_max();
    options.mode = mode;
    options.p = 3;
    return backward ? tensor_pool_backward(y, x, x, NULL, &options)
                    : tensor_pool(y, NULL, x, &options);
}

static tensor_status make_call(int which, tensor_request **request)
{
    const tensor_pool_options max = wide_max();
    switch (which) {
    case 0: return wrap_and_free();
    case 1: return tensor_fill(x, 2);
    case 2: return tensor_scale(x, 3);
    case 3: return tensor_divide(x, 3);
    case 4: return tensor_copy(y, x);
    case 5: return tensor_copy(halves, x);
    case 6: return copy_async(y, x);
    case 7: return copy_async(pinned, halves);
    case 8: return pool(TENSOR_POOL_MAX, false);
    case 9: return pool(TENSOR_POOL_LP, false);
    case 10: return pool(TENSOR_POOL_LP, true);
    case 11: return pool(TENSOR_POOL_AVG, true);
    case 12: return tensor_pool(y, places, x, &max);
    case 13: return send_and_receive();
    case 14:
        return tensor_sendrecv(comm, y, x, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks, 0,
                               NULL, request);
    case 15: return tensor_allreduce(comm, y, x, TENSOR_SUM, NULL, request);
    case 16:
        return tensor_allreduce_group(comm, 2, (tensor_t *[]){y, halves}, NULL, TENSOR_MAX, NULL,
                                      request);
    case 17: return tensor_allreduce_exact(comm, summed, x, TENSOR_SUM, NULL, request);
    case 18: return tensor_scan(comm, y, x, TENSOR_SUM, NULL, request);
    case 19: return tensor_broadcast(comm, y, 0, NULL, request);
    case 20: return tensor_allgather(comm, grown, x, NULL, request);
    default: return tensor_reduce(comm, y, x, TENSOR_MAX, 0, NULL, request);
    }
}

static void make_both_forms(int which)
{
    tensor_request *request = NULL;
    OK(make_call(which, NULL));
    OK(make_call(which, &request));
    if (request)
        OK(tensor_request_wait(request));
}

/* These calls are complete when they return, so they wait. */
static void make_waiting_calls(void)
{
    const tensor_pool_options max = wide_max();
    OK(tensor_pool_backward(y, x, NULL, places, &max));
    OK(tensor_copy(pinned, x));
    OK(tensor_copy(y, pinned));
}

static void run_with(tensor_t *make(double, tensor_device *, tensor_dtype, int, const int64_t *),
                     bool agree)
{
    device = open_gpu(NULL);
    comm = open_comm(TENSOR_PROGRESS_CALLER, agree);
    x = make(2, device, TENSOR_F32, IMAGE);
    y = make(2, device, TENSOR_F32, IMAGE);
    places = make(0, device, TENSOR_I64, IMAGE);
    halves = filled(2, device, TENSOR_F16, IMAGE);
    grown = filled(0, device, TENSOR_F32, 0, NULL);
    summed = filled(0, device, TENSOR_F32, 0, NULL);
    OK(tensor_new_pinned(&pinned, device, TENSOR_F16, IMAGE));
    own(pinned);
    /* How many events a call needs at once depends on timing, so this leaves some to spare. */
    tensor_event *events[8];
    for (int i = 0; i < COUNT(events); i++)
        OK(tensor_copy_async(x, x, &events[i]));
    for (int i = 0; i < COUNT(events); i++)
        OK(tensor_event_wait(events[i]));

    for (int warm = 0; warm < 2; warm++) {
        for (int which = 0; which < CALLS; which++) {
            reset_tally();
            make_both_forms(which);
            if (warm && counted.allocations + counted.frees + counted.waits)
                printf("call %d: %ld allocations, %ld frees, %ld waits\n", which,
                       counted.allocations, counted.frees, counted.waits);
            ASSERT(!warm || counted.allocations + counted.frees + counted.waits == 0);
        }
        reset_tally();
        make_waiting_calls();
        ASSERT(counted.waits > 0 &&
               (warm ? counted.allocations + counted.frees == 0 : counted.allocations > 0));
    }
    ASSERT(is_all(grown, 2) && is_all(summed, 4 * ranks) && is_all(y, 2));
    tensor_comm_free(comm);
    free_owned();
    tensor_device_close(device);
}

void hot_paths(void)
{
    run_with(filled, false);
    run_with(strided, true);
}
