/* Planning takes longer than pooling a small tensor, and a program repeats a few layers. So each
 * thread keeps its latest plans, which depend on everything in a request but its addresses. */
#include "plan.h"

#include <stddef.h>
#include <string.h>

enum { KEPT = 8, DIMS = 2 + TENSOR_MAX_SPATIAL };

/* The members of a request from `pass` to `has_indices`. */
#define OPTIONS_AT offsetof(tensor_port_pool, pass)
#define OPTIONS_BYTES (offsetof(tensor_port_pool, has_indices) - OPTIONS_AT)

typedef struct entry {
    int64_t strides[2][DIMS];
    unsigned char options[OPTIONS_BYTES];
    float rescale;
    int32_t output_zero_point;
    int vector_bytes; /* 0 in an entry that is not used yet. */
    tensor_cpu_plan plan;
} entry;

static _Thread_local struct {
    entry entries[KEPT];
    unsigned latest, oldest;
} kept;

static bool suits(const entry *e, const tensor_cpu *cpu, const tensor_port_pool *request)
{
    return memcmp(e->strides[0], tensor_cpu_source(request)->strides, sizeof *e->strides) == 0 &&
           memcmp(e->strides[1], tensor_cpu_target(request)->strides, sizeof *e->strides) == 0 &&
           e->vector_bytes == cpu->vector_bytes && e->rescale == request->rescale &&
           e->output_zero_point == request->output_zero_point &&
           memcmp(e->options, (const char *)request + OPTIONS_AT, OPTIONS_BYTES) == 0;
}

static entry *find(const tensor_cpu *cpu, const tensor_port_pool *request)
{
    for (unsigned i = 0; i < KEPT; i++) {
        const unsigned at = (kept.latest + i) % KEPT;
        if (suits(&kept.entries[at], cpu, request))
            return &kept.entries[kept.latest = at];
    }
    entry *const e = &kept.entries[kept.latest = kept.oldest++ % KEPT];
    memcpy(e->strides[0], tensor_cpu_source(request)->strides, sizeof *e->strides);
    memcpy(e->strides[1], tensor_cpu_target(request)->strides, sizeof *e->strides);
    memcpy(e->options, (const char *)request + OPTIONS_AT, OPTIONS_BYTES);
    e->rescale = request->rescale;
    e->output_zero_point = request->output_zero_point;
    e->vector_bytes = cpu->vector_bytes;
    tensor_cpu_make_plan(&e->plan, cpu, request);
    return e;
}

tensor_cpu_plan *tensor_cpu_plan_for(const tensor_cpu *cpu, const tensor_port_pool *request)
{
    tensor_cpu_plan *const plan = &find(cpu, request)->plan;
    plan->cpu = cpu;
    plan->request = request;
    plan->from.at = tensor_port_pointer(tensor_cpu_source(request)->data);
    plan->to.at = tensor_port_pointer(tensor_cpu_target(request)->data);
    return plan;
}
