/* Threads share a handle on cudaStreamPerThread, which is another stream in each of them. */
#include "harness.h"

#include <pthread.h>

#define IMAGE 4, SHAPE(1, 4, 24, 24)

typedef struct job {
    tensor_t *x, *y;
    int first, rounds;
} job;

/* Packing and pooling both use scratch memory. The last round's work is left pending. */
static void *pool_often(void *argument)
{
    const job *j = argument;
    const tensor_pool_options max = wide_max();
    for (int round = 0; round < j->rounds; round++) {
        ASSERT(round == 0 || is_all(j->y, j->first + round - 1));
        if (round + 1 == j->rounds)
            delay(cudaStreamPerThread);
        OK(tensor_fill(j->x, j->first + round));
        OK(tensor_pool(j->y, NULL, j->x, &max));
    }
    return NULL;
}

void threads(void)
{
    enum { ROUNDS = 30 };
    tensor_device *device = open_gpu(cudaStreamPerThread);
    pthread_t workers[2];
    job jobs[COUNT(workers)];
    for (int i = 0; i < COUNT(workers); i++)
        jobs[i] = (job){strided(0, device, TENSOR_F32, IMAGE),
                        strided(0, device, TENSOR_F32, IMAGE), 1000 * i, ROUNDS};
    for (int i = 0; i < COUNT(workers); i++)
        OK(pthread_create(&workers[i], NULL, pool_often, &jobs[i]));
    for (int i = 0; i < COUNT(workers); i++)
        OK(pthread_join(workers[i], NULL));
    for (int i = 0; i < COUNT(workers); i++)
        ASSERT(is_all(jobs[i].y, jobs[i].first + ROUNDS - 1));
    free_owned();
    tensor_device_close(device);
}
