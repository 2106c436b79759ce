/* Fails the Nth allocation, and then the Nth call to a port, for every N, in each public call that
 * needs no MPI. The call must give an error and leak nothing, and after a failed allocation no
 * tensor may have changed. Linked with --wrap for the allocation functions. */
#include "config.h"
#include "ports/queued.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/dlpack.h>
#include <tensor/pool.h>
#ifdef HAVE_DLPACK_DLPACK_H
#include <dlpack/dlpack.h>
#endif

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

/* ---- The allocator ---- */

static long until_failure, live;

void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes), *__wrap_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes),
    *__wrap_aligned_alloc(size_t alignment, size_t bytes);
void __real_free(void *memory), __wrap_free(void *memory);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes);

static bool may_allocate(void)
{
    const bool may = --until_failure != 0;
    live += may;
    return may;
}

void *__wrap_malloc(size_t bytes)
{
    return may_allocate() ? __real_malloc(bytes) : NULL;
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return may_allocate() ? __real_calloc(count, bytes) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    return may_allocate() ? __real_aligned_alloc(alignment, bytes) : NULL;
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    *memory = __wrap_aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
    return *memory ? 0 : ENOMEM;
}

void __wrap_free(void *memory)
{
    live -= memory != NULL;
    __real_free(memory);
}

/* ---- The calls ---- */

enum { WIDE, X, STRIDED, POOLED, PLACES, SMALL, SMALL_PLACES, HOST, TENSORS };

static tensor_device *device;
static tensor_t *t[TENSORS], *made;
static tensor_pool_options o;

static tensor_status copy_async(tensor_t *to, const tensor_t *from)
{
    tensor_event *event;
    const tensor_status status = tensor_copy_async(to, from, &event);
    return status ? status : tensor_event_wait(event);
}

static tensor_status open_another(void)
{
    tensor_device *another = NULL;
    const tensor_status status = tensor_device_open(&another, tensor_port_cpu(), NULL);
    tensor_device_close(another);
    return status;
}

static tensor_status grow_and_shrink(void)
{
    const tensor_status status = tensor_resize(t[X], 1, SHAPE(9999), NULL);
    return status ? status : tensor_resize(t[X], 1, SHAPE(99), NULL);
}

static tensor_status through_dlpack(void)
{
    tensor_status status = TENSOR_OK;
#ifdef HAVE_DLPACK_DLPACK_H
    DLManagedTensor *managed;
    if (!(status = tensor_to_dlpack(&managed, t[HOST])) &&
        (status = tensor_from_dlpack(&made, NULL, managed)))
        managed->deleter(managed);
#endif
    return status;
}

enum { FIRST_POOLING = 17, CALLS = FIRST_POOLING + 4 * 3 };

static tensor_status make_call(int which)
{
    static float spare;
    switch (which) {
    case 0: return open_another();
    case 1: return tensor_new(&made, device, TENSOR_F32, 1, SHAPE(9));
    case 2: return tensor_new_pinned(&made, device, TENSOR_F32, 1, SHAPE(9));
    case 3: return tensor_wrap(&made, device, &spare, TENSOR_F32, 0, NULL, NULL);
    case 4: return tensor_slice(&made, t[X], 0, 0, 1, 1);
    case 5: return tensor_transpose(&made, t[X], 0, 1);
    case 6: return tensor_reshape(&made, t[X], 1, SHAPE(tensor_numel(t[X])));
    case 7: return tensor_view(&made, t[X], 0, TENSOR_U8, 0, NULL, NULL);
    case 8: return grow_and_shrink();
    case 9: return tensor_fill(t[STRIDED], 5);
    case 10: return tensor_divide(t[STRIDED], 5);
    case 11: return tensor_copy(t[STRIDED], t[HOST]);
    case 12: return copy_async(t[HOST], t[STRIDED]);
    case 13: return through_dlpack();
    case 14: return tensor_pool(t[SMALL], t[SMALL_PLACES], t[STRIDED], &o);
    case 15: return tensor_pool_backward(t[SMALL], t[POOLED], t[X], t[PLACES], &o);
    case 16:
        o.output_size[0] = 6, o.output_size[1] = 40;
        return tensor_unpool(t[STRIDED], t[POOLED], t[PLACES], &o);
    default: o.mode = (which - FIRST_POOLING) / 3;
    }
    const tensor_t *places = o.mode == TENSOR_POOL_MAX ? t[PLACES] : NULL;
    switch ((which - FIRST_POOLING) % 3) {
    case 0: return tensor_pool(t[SMALL], NULL, t[X], &o);
    case 1: return tensor_pool_backward(t[X], t[POOLED], t[STRIDED], places, &o);
    default: return tensor_pool_backward(t[STRIDED], t[POOLED], t[X], places, &o);
    }
}

static void must(tensor_status status)
{
    if (status) {
        printf("setting up failed: %s\n", tensor_last_error());
        exit(1);
    }
}

static void set_up(const tensor_port *port, const tensor_option *options, int count)
{
    const tensor_device_options opening = {sizeof opening, .options = options,
                                           .option_count = count};
    must(tensor_device_open(&device, port, &opening));
    tensor_pool_options_init(&o, sizeof o);
    o.kernel[0] = o.kernel[1] = 2;
    must(tensor_new(&t[HOST], NULL, TENSOR_F16, 4, SHAPE(2, 3, 6, 40)));
    must(tensor_new(&t[WIDE], device, TENSOR_F32, 4, SHAPE(2, 3, 6, 80)));
    must(tensor_slice(&t[STRIDED], t[WIDE], 3, 0, 80, 2));
    must(tensor_new(&t[X], device, TENSOR_F32, 4, SHAPE(2, 3, 6, 40)));
    must(tensor_fill(t[HOST], 1));
    must(tensor_copy(t[X], t[HOST]));
    must(tensor_fill(t[HOST], 2));
    for (int i = POOLED; i < HOST; i++)
        must(tensor_new(&t[i], device, (i - POOLED) % 2 ? TENSOR_I64 : TENSOR_F32, 0, NULL));
    must(tensor_pool(t[POOLED], t[PLACES], t[X], &o));

    tensor_t *host;
    for (int i = 0; i < 3; i++) {
        tensor_t *target = t[i ? SMALL + i - 1 : WIDE];
        must(tensor_new(&host, NULL, TENSOR_U8, tensor_ndim(target), tensor_shape(target)));
        must(tensor_fill(host, 3) || tensor_copy(target, host));
        tensor_free(host);
    }
    must(tensor_device_synchronize(device));
}

static void tear_down(void)
{
    for (int i = 0; i < TENSORS; i++)
        tensor_free(t[i]);
    tensor_free(made);
    made = NULL;
    tensor_device_close(device);
}

/* A checksum of every tensor's shape and values. */
static double state(void)
{
    double sum = 0;
    for (int i = 0; i < TENSORS; i++) {
        tensor_t *host;
        must(tensor_new(&host, NULL, TENSOR_F64, tensor_ndim(t[i]), tensor_shape(t[i])));
        must(tensor_copy(host, t[i]));
        for (int64_t j = 0; j < tensor_numel(host); j++)
            sum += (((double *)tensor_data(host))[j] + 7) * (double)(j + 1 + i);
        tensor_free(host);
    }
    return sum;
}

static int trials, flaws;

static void judge(bool right, const char *what, int which, long n)
{
    trials++;
    if (!right) {
        flaws++;
        printf("call %d, failure %ld: %s (%s)\n", which, n, what, tensor_last_error());
    }
}

/* A call may do without what it could not allocate, but then its result must be the usual one. */
static void fail_allocations(const tensor_port *port, int which)
{
    set_up(port, NULL, 0);
    must(make_call(which));
    const double usual = state();
    tear_down();
    for (long n = 1, reached = true; reached; n++) {
        const long live_before = live;
        set_up(port, NULL, 0);
        const double before = state();
        until_failure = n;
        const tensor_status status = make_call(which);
        reached = until_failure <= 0;
        until_failure = 0;
        /* Queued work may fail after its call has returned. */
        if (status || tensor_device_synchronize(device) != TENSOR_ERR_MEMORY)
            judge(status ? status == TENSOR_ERR_MEMORY && !made && state() == before
                         : state() == usual,
                  "the wrong status or a changed tensor", which, n);
        tear_down();
        judge(live == live_before, "a leak", which, n);
    }
}

static void fail_port_calls(const char *without, int which)
{
    const tensor_option options[] = {{"without", without}};
    for (long n = 1, reached = true; reached; n++) {
        const long live_before = live;
        set_up(queued_port(), options, 1);
        queued_fail_after(n);
        const tensor_status status = make_call(which);
        reached = queued_fail_after(0) <= 0;
        judge(status == TENSOR_OK || (status == TENSOR_ERR_UNSUPPORTED && *without) ||
                  (status == TENSOR_ERR_DEVICE && strstr(tensor_last_error(), "port queued")),
              "the wrong status", which, n);
        tear_down();
        judge(live == live_before, "a leak", which, n);
    }
}

int main(void)
{
    must(!tensor_device_info(NULL));
    for (int which = 0; which < CALLS; which++) {
        fail_allocations(tensor_port_cpu(), which);
        fail_allocations(queued_port(), which);
        fail_port_calls("", which);
        fail_port_calls("elementwise", which);
    }
    printf("%d checks, %d flaws\n", trials, flaws);
    return flaws != 0;
}
