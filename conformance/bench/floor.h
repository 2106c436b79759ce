/* The floor of a row: the time just to read and write as many bytes as the row must. */
#ifndef CONFORM_BENCH_FLOOR_H
#define CONFORM_BENCH_FLOOR_H

#include <tensor/tensor.h>

/* A gap shorter than this lies in cache lines that are read anyway. */
#define CACHE_LINE 64

/* The floor uses so many bytes from the start of a dense tensor. */
typedef struct floor_part {
    const tensor_t *tensor;
    int64_t bytes;
} floor_part;

typedef struct floor_stream {
    char *to;
    const char *from;
    size_t to_bytes, from_bytes;
    size_t reads, writes; /* The vectors of each turn. */
} floor_stream;

typedef struct floor_job {
    floor_part reads[2], writes[2]; /* At most one of the two has a second part. */

    /* Set by floor_prepare(). */
    tensor_device *device;
    tensor_t *halves[2]; /* For a floor in device memory. */
    floor_stream streams[2];
    int stream_count;
    void (*move)(const floor_stream *s);
} floor_job;

/* Call it once the parts are set. It overwrites those that are written. */
tensor_status floor_prepare(floor_job *job, tensor_device *device);
tensor_status floor_run(const floor_job *job);
void floor_release(floor_job *job);
int64_t floor_bytes(const floor_job *job);

/* How many of an axis's input cells its windows need, when a step along it is `pitch` bytes. */
int64_t floor_cells_read(const tensor_port_axis *axis, int64_t pitch);

#endif
