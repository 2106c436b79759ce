#include "floor.h"

/* The floor uses AVX2 where there is any, whatever the cap on the other two. It reads several
 * streams and writes as it goes, which one core does up to twice as fast as one thing at a time. */
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static void
stream(char *to, size_t to_bytes, const char *from, size_t from_bytes)
{
    typedef uint64_t piece __attribute__((vector_size(32), aligned(8)));
    const size_t part = from_bytes / 4 / sizeof(piece), pieces = to_bytes / sizeof(piece);
    const size_t turns = (part < pieces ? part : pieces) / 16 + 1;
    const size_t reads = part / turns + 1, writes = pieces / turns + 1;
    const piece *in = (const piece *)from, *const in_end = in + part;
    piece *out = (piece *)to, *const out_end = out + pieces, seen = {0};
    while (in < in_end || out < out_end) {
        for (const piece *end = (size_t)(in_end - in) > reads ? in + reads : in_end; in < end; in++)
            seen |= in[0] | in[part] | in[2 * part] | in[3 * part];
        for (piece *end = (size_t)(out_end - out) > writes ? out + writes : out_end; out < end;
             out++)
            *out = seen;
    }
}

/* Indices are streamed with half of the other side. */
static void run_on_host(const floor_job *job)
{
    const int parts = job->reads[1] || job->writes[1] ? 2 : 1;
    for (int i = 0; i < parts; i++) {
        const tensor_t *to = job->writes[job->writes[1] ? i : 0],
                       *from = job->reads[job->reads[1] ? i : 0];
        const size_t to_bytes = tensor_nbytes(to) / (job->writes[1] ? 1 : parts) / 8 * 8;
        const size_t from_bytes = tensor_nbytes(from) / (job->reads[1] ? 1 : parts) / 8 * 8;
        stream((char *)tensor_data(to) + (job->writes[1] ? 0 : i * to_bytes), to_bytes,
               (char *)tensor_data(from) + (job->reads[1] ? 0 : i * from_bytes), from_bytes);
    }
}

/* On a device the floor is a copy that moves as many bytes in all. */
tensor_status floor_run(const floor_job *job, tensor_device *device)
{
    if (!job->halves[0]) {
        run_on_host(job);
        return TENSOR_OK;
    }
    const tensor_status status = tensor_copy(job->halves[0], job->halves[1]);
    return status ? status : tensor_device_synchronize(device);
}

tensor_status floor_prepare(floor_job *job, tensor_device *device)
{
    if (tensor_device_info(device)->flags & TENSOR_PORT_HOST_MEMORY)
        return TENSOR_OK;
    int64_t bytes = 0;
    for (int i = 0; i < 2; i++)
        bytes += (job->reads[i] ? tensor_nbytes(job->reads[i]) : 0) +
                 (job->writes[i] ? tensor_nbytes(job->writes[i]) : 0);
    tensor_status status = TENSOR_OK;
    for (int i = 0; i < 2 && !status; i++)
        status = tensor_new(&job->halves[i], device, TENSOR_F32, 1, (int64_t[]){bytes / 8});
    return status;
}
