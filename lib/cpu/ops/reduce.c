/* Reduces any number of vectors in the reference order. More than two go through a stack of partial
 * results a block at a time, so that each source is read once and the output is written once. */
#include "ops.h"

#include <string.h>

enum { STACK_BYTES = 16384, WIDE_BLOCK = 128 };

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

typedef struct reduction {
    const tensor_port_reduce *request;
    tensor_cpu_combine_kernel kernel;
    int scale; /* The kernel's elements in one of the request's. */
    int source_size, partial_size, output_size;
} reduction;

static reduction choose_kernel(const tensor_cpu *cpu, const tensor_port_reduce *request)
{
    tensor_dtype dtype = request->dtype;
    const tensor_reduction op = request->reduction == TENSOR_AVG ? TENSOR_SUM : request->reduction;
    const int size = tensor_cpu_size(dtype);
    const int partial = (int)tensor_port_partial_size(dtype, request->reduction);
    reduction r = {request, NULL,
                   1,       request->widen ? size : partial,
                   partial, request->finish ? size : partial};
    if (tensor_reduction_is_bitwise(op) && dtype != TENSOR_BOOL) {
        dtype = TENSOR_U8;
        r.scale = size;
    } else if ((op == TENSOR_SUM || op == TENSOR_PROD) && tensor_dtype_is_signed(dtype)) {
        dtype = tensor_dtype_unsigned(dtype);
    }
    r.kernel = cpu->combine->by[dtype][op];
    return r;
}

static const char *source_at(const reduction *r, int source, int64_t at)
{
    return (const char *)tensor_port_pointer(r->request->sources[source]) + at * r->source_size;
}

static void step(const reduction *r, char *to, const char *left, const char *right, int64_t count,
                 bool first, bool last)
{
    const tensor_port_reduce *request = r->request;
    const tensor_cpu_combine job = {to,
                                    left,
                                    right,
                                    count * r->scale,
                                    first && request->widen,
                                    last && request->finish,
                                    request->prescale,
                                    request->reduction == TENSOR_AVG ? (double)request->ranks : 1,
                                    request->postscale};
    r->kernel(&job);
}

/* The sum of each pair of sources is pushed on a stack, and two entries that cover equally many
 * sources are merged at once. What is left at the end merges from the top down. This gives the
 * reference order, which splits the sources at the largest power of two. */
static void reduce_block(const reduction *r, char *to, int64_t at, int64_t count, char *stack,
                         int64_t slot)
{
    const int64_t sources = r->request->source_count;
    char *top = stack;
    for (int64_t i = 0; i < sources; i += 2, top += slot) {
        step(r, top, source_at(r, i, at), i + 1 < sources ? source_at(r, i + 1, at) : NULL, count,
             true, false);
        for (int64_t pairs = i / 2; (pairs & 1) && i + 2 < sources; pairs /= 2, top -= slot)
            step(r, top - slot, top - slot, top, count, false, false);
    }
    for (top -= slot; top - slot > stack; top -= slot)
        step(r, top - slot, top - slot, top, count, false, false);
    step(r, to, stack, top, count, false, true);
}

static void reduce_many(const reduction *r, char *to)
{
    _Alignas(TENSOR_CPU_WIDEST_VECTOR) char stack[STACK_BYTES];
    const tensor_port_reduce *request = r->request;
    const int depth = 32 - __builtin_clz(request->source_count - 1);
    const int64_t slot = STACK_BYTES / depth / 256 * 256;
    const int64_t block = slot >> __builtin_ctzl(r->partial_size);
    for (int64_t at = 0; at < request->count; at += block)
        reduce_block(r, to + at * r->output_size, at, tensor_cpu_min(block, request->count - at),
                     stack, slot);
}

/* An average of integers of up to 32 bits. The sum is exact, so its order does not matter. */
static void average_narrow(const tensor_cpu *cpu, const reduction *r, char *to, int64_t at,
                           int64_t count)
{
    const tensor_port_reduce *request = r->request;
    const tensor_dtype source = request->widen ? request->dtype : TENSOR_I64;
    int64_t sum[WIDE_BLOCK], term[WIDE_BLOCK];
    const tensor_cpu_combine add = {(char *)sum, (char *)sum, (char *)term, count, 0, 0, 1, 1, 1};
    tensor_cpu_convert(cpu, sum, TENSOR_I64, source_at(r, 0, at), source, count);
    for (int s = 1; s < request->source_count; s++) {
        tensor_cpu_convert(cpu, term, TENSOR_I64, source_at(r, s, at), source, count);
        cpu->combine->by[TENSOR_U64][TENSOR_SUM](&add);
    }
    for (int64_t i = 0; request->finish && i < count; i++)
        sum[i] /= request->ranks;
    tensor_cpu_convert(cpu, to, request->finish ? request->dtype : TENSOR_I64, sum, TENSOR_I64,
                       count);
}

/* One element of an average of 64-bit integers. */
static void average_wide(const reduction *r, char *to, int64_t at)
{
    const tensor_port_reduce *request = r->request;
    uint128 sum = 0;
    for (int s = 0; s < request->source_count; s++) {
        const uint64_t *words = (const uint64_t *)source_at(r, s, at);
        const uint64_t sign = request->dtype == TENSOR_I64 ? 0 - (words[0] >> 63) : 0;
        sum += (uint128)(request->widen ? sign : words[1]) << 64 | words[0];
    }
    if (request->finish)
        sum = (int128)sum / request->ranks;
    memcpy(to, &sum, r->output_size);
}

tensor_status tensor_cpu_reduce(const tensor_port_call *call, const tensor_port_reduce *request)
{
    const reduction r = choose_kernel(call->device, request);
    char *const to = tensor_port_pointer(request->output);
    const int64_t count = request->count;
    if (request->reduction != TENSOR_AVG || tensor_dtype_is_float(request->dtype)) {
        if (request->source_count > 2)
            reduce_many(&r, to);
        else
            step(&r, to, source_at(&r, 0, 0),
                 request->source_count == 2 ? source_at(&r, 1, 0) : NULL, count, true, true);
    } else if (tensor_cpu_size(request->dtype) < 8) {
        for (int64_t at = 0; at < count; at += WIDE_BLOCK)
            average_narrow(call->device, &r, to + at * r.output_size, at,
                           tensor_cpu_min(WIDE_BLOCK, count - at));
    } else {
        for (int64_t at = 0; at < count; at++)
            average_wide(&r, to + at * r.output_size, at);
    }
    return TENSOR_OK;
}
