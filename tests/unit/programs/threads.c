/* Threads that start at once, each on tensors of its own and on views of one shared input. Under
 * ThreadSanitizer, by `make check-threads`, this shows that they share nothing unguarded. */
#include "ports/queued.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tensor/pool.h>

enum { THREADS = 4, ROUNDS = 100 };
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

static pthread_barrier_t barrier;
static tensor_device *queued;
static tensor_t *shared;

static bool one_round(tensor_device *device, int id, int round)
{
    tensor_t *row = NULL, *x = NULL, *y = NULL, *gradient = NULL, *result = NULL;
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = round % 2 ? TENSOR_POOL_SUM : TENSOR_POOL_AVG;
    o.kernel[0] = 4;
    bool right =
        !tensor_slice(&row, shared, 0, id, id + 1, 1) &&
        !tensor_new(&x, device, TENSOR_F32, 3, tensor_shape(row)) && !tensor_copy(x, row) &&
        !tensor_scale(x, id + 1) && !tensor_new(&y, device, TENSOR_F32, 0, NULL) &&
        !tensor_pool(y, NULL, x, &o) && !tensor_new(&gradient, device, TENSOR_F32, 0, NULL) &&
        !tensor_pool_backward(gradient, y, x, NULL, &o) &&
        !tensor_new(&result, NULL, TENSOR_I32, 3, tensor_shape(y)) && !tensor_copy(result, y) &&
        *(int32_t *)tensor_data(result) == (round % 2 ? 8 : 2) * (id + 1);

    /* Each thread has its own message. */
    char mine[32];
    snprintf(mine, sizeof mine, "kernel %d ", 100 + id);
    o.kernel[0] = 100 + id;
    right = right && tensor_pool(y, NULL, x, &o) && strstr(tensor_last_error(), mine);
    tensor_free(row), tensor_free(x), tensor_free(y), tensor_free(gradient), tensor_free(result);
    return right;
}

static void *work(void *argument)
{
    const int id = *(int *)argument;
    pthread_barrier_wait(&barrier);
    bool right = tensor_device_info(NULL); /* Whoever comes first opens the host. */
    if (id == 0)
        right = right && !tensor_new(&shared, NULL, TENSOR_F16, 3, SHAPE(THREADS, 5, 64)) &&
                !tensor_fill(shared, 2);
    pthread_barrier_wait(&barrier);
    for (int round = 0; right && round < ROUNDS; round++)
        right = one_round(round % 4 < 2 ? NULL : queued, id, round);
    if (!right)
        printf("thread %d: %s\n", id, tensor_last_error());
    return right ? NULL : argument;
}

int main(void)
{
    pthread_t threads[THREADS];
    int ids[THREADS], failures = tensor_device_open(&queued, queued_port(), NULL) != TENSOR_OK;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        ids[i] = i;
        pthread_create(&threads[i], NULL, work, &ids[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        failures += failed != NULL;
    }
    tensor_free(shared);
    tensor_device_close(queued);
    printf("%d of %d threads failed\n", failures, THREADS);
    return failures != 0;
}
