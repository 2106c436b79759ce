/* No one loop is the fastest at every size, so the floor tries a few on each row. They use AVX2
 * where there is any, whatever the cap on the other sides. */
#include "floor.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define WITH_AVX2
#endif

#define TRIALS 3
#define TRIAL_BYTES (1 << 18)

typedef uint64_t piece __attribute__((vector_size(32), aligned(1)));

/* Reads four streams and writes as it goes, which beyond the cache one core does up to twice as
 * fast as one thing at a time. The last bytes of each side, fewer than a step, are left out. */
WITH_AVX2 static void interleave(const floor_stream *s)
{
    const size_t part = s->from_bytes / 4 / sizeof(piece), reads = s->reads, writes = s->writes;
    const piece *in = (const piece *)s->from, *const in_end = in + part;
    piece *out = (piece *)s->to, *const out_end = out + s->to_bytes / sizeof(piece), seen = {0};
    while (in < in_end || out < out_end) {
        for (const piece *end = (size_t)(in_end - in) > reads ? in + reads : in_end; in < end; in++)
            seen |= in[0] | in[part] | in[2 * part] | in[3 * part];
        for (piece *end = (size_t)(out_end - out) > writes ? out + writes : out_end; out < end;
             out++)
            *out = seen;
    }
    /* Without this, the reads for an output shorter than a vector could be dropped. */
    if (s->to_bytes)
        *s->to = (char)(seen[0] | seen[1] | seen[2] | seen[3]);
}

WITH_AVX2 static void read_then_write(const floor_stream *s)
{
    const piece *in = (const piece *)s->from;
    piece seen = {0};
    for (size_t left = s->from_bytes / 4 / sizeof(piece); left; left--, in += 4)
        seen |= in[0] | in[1] | in[2] | in[3];
    memset(s->to, (char)(seen[0] | seen[1] | seen[2] | seen[3]), s->to_bytes);
}

static void copy_then_rest(const floor_stream *s)
{
    const size_t both = s->to_bytes < s->from_bytes ? s->to_bytes : s->from_bytes;
    memcpy(s->to, s->from, both);
    read_then_write(&(floor_stream){s->to + both, s->from + both, s->to_bytes - both,
                                    s->from_bytes - both, 0, 0});
}

/* Where one side has two parts, each is streamed with its share of the other side. */
static void plan_streams(floor_job *job)
{
    const bool two_written = job->writes[1].tensor;
    const floor_part *pair = two_written ? job->writes : job->reads;
    const floor_part *single = two_written ? job->reads : job->writes;
    const double share = (double)pair[0].bytes / (double)(pair[0].bytes + pair[1].bytes);
    const int64_t cut = pair[1].tensor
                            ? (int64_t)(share * (double)single->bytes) / CACHE_LINE * CACHE_LINE
                            : single->bytes;
    job->stream_count = pair[1].tensor ? 2 : 1;
    for (int i = 0; i < job->stream_count; i++) {
        char *own = tensor_data(pair[i].tensor), *shared = tensor_data(single->tensor);
        const size_t shared_bytes = i ? single->bytes - cut : cut;
        floor_stream *s = &job->streams[i];
        *s = two_written ? (floor_stream){own, shared + i * cut, pair[i].bytes, shared_bytes, 0, 0}
                         : (floor_stream){shared + i * cut, own, shared_bytes, pair[i].bytes, 0, 0};
        const size_t part = s->from_bytes / 4 / sizeof(piece), pieces = s->to_bytes / sizeof(piece);
        const size_t turns = (part < pieces ? part : pieces) / 16 + 1;
        s->reads = part / turns + 1;
        s->writes = pieces / turns + 1;
    }
}

static void choose_move(floor_job *job)
{
    void (*const moves[])(const floor_stream *) = {interleave, read_then_write, copy_then_rest};
    const int64_t calls = TRIAL_BYTES / (floor_bytes(job) + CACHE_LINE) + 1;
    double least = INFINITY;
    int best = 0;
    for (int trial = 0; trial < TRIALS * COUNT(moves); trial++) {
        job->move = IN_TURN(trial, moves);
        const double start = seconds_now();
        for (int64_t i = 0; i < calls; i++)
            floor_run(job);
        const double seconds = seconds_now() - start;
        if (seconds < least) {
            least = seconds;
            best = trial;
        }
    }
    job->move = IN_TURN(best, moves);
}

int64_t floor_bytes(const floor_job *job)
{
    return job->reads[0].bytes + job->reads[1].bytes + job->writes[0].bytes + job->writes[1].bytes;
}

/* On a device the floor is a copy that moves as many bytes in all. */
tensor_status floor_prepare(floor_job *job, tensor_device *device)
{
    job->device = device;
    if (tensor_device_info(device)->flags & TENSOR_PORT_HOST_MEMORY) {
        plan_streams(job);
        choose_move(job);
        return TENSOR_OK;
    }
    tensor_status status = TENSOR_OK;
    for (int i = 0; i < 2 && !status; i++)
        status =
            tensor_new(&job->halves[i], device, TENSOR_F32, 1, (int64_t[]){floor_bytes(job) / 8});
    return status;
}

tensor_status floor_run(const floor_job *job)
{
    for (int i = 0; i < job->stream_count; i++)
        job->move(&job->streams[i]);
    if (job->stream_count)
        return TENSOR_OK;
    const tensor_status status = tensor_copy(job->halves[0], job->halves[1]);
    return status ? status : tensor_device_synchronize(job->device);
}

void floor_release(floor_job *job)
{
    tensor_free(job->halves[0]);
    tensor_free(job->halves[1]);
}

int64_t floor_cells_read(const tensor_port_axis *axis, int64_t pitch)
{
    bool *used = allocate(axis->input);
    for (int64_t i = 0; i < axis->output; i++) {
        const tensor_port_span span = tensor_port_window(axis, i);
        for (int64_t k = 0; k < span.count; k++)
            used[span.first + k * axis->dilation] = true;
    }
    int64_t count = 0;
    for (int64_t cell = 0, gap = 0; cell < axis->input; cell++) {
        count += used[cell] ? 1 + (gap * pitch < CACHE_LINE ? gap : 0) : 0;
        gap = used[cell] ? 0 : gap + 1;
    }
    free(used);
    return count;
}
