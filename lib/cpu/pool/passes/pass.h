/* A pass: one run of a fold kernel over one item of a plan's work. */
#ifndef TENSOR_CPU_PASS_H
#define TENSOR_CPU_PASS_H

#include "plan.h"

/* One thread's state, and the item that it is working on. */
typedef struct tensor_cpu_item {
    const tensor_cpu_plan *plan;
    char *scratch;
    int64_t box;
    tensor_cpu_range ranges[TENSOR_MAX_SPATIAL];
    tensor_cpu_range sources[TENSOR_MAX_SPATIAL]; /* Backward: the outputs that reach the box. */
    int64_t cells[TENSOR_MAX_SPATIAL], outputs[TENSOR_MAX_SPATIAL]; /* The box's sizes. */
    int64_t images, planes;
    int64_t
        channels; /* The planes of an image, made up to whole vectors if they are interleaved. */
    tensor_cpu_weight weight; /* The weight of the whole box, if one serves. */
    bool has_table;
    tensor_cpu_fold job; /* Each pass changes what it needs to. */
    int64_t fetches;     /* The prefetches that the item's passes have made. */
    const char *last;    /* Where the item before started in the input. */
} tensor_cpu_item;

/* The input or output of a pass, starting at the item's first cell or output. */
typedef struct tensor_cpu_operand {
    tensor_cpu_view view;
    bool is_data; /* Of the data's type, rather than partial results. */
    uintptr_t readable_end;
} tensor_cpu_operand;

/* What a pass does along one axis. */
typedef struct tensor_cpu_pass_axis {
    /* If null, the pass does not pool this axis, and keeps its `count` elements as they are. */
    const tensor_cpu_stretch *stretches;
    int64_t count;
    /* As in tensor_cpu_axis. A step of 0 means no pooling, but a separate job for each stretch. */
    int64_t step, period;
} tensor_cpu_pass_axis;

typedef enum tensor_cpu_weighting {
    TENSOR_CPU_UNWEIGHTED,
    TENSOR_CPU_BY_BOX,
    TENSOR_CPU_BY_STRETCH
} tensor_cpu_weighting;

typedef struct tensor_cpu_pass {
    tensor_cpu_form form;
    const tensor_cpu_operand *from, *to;
    tensor_cpu_weighting weighting;
    tensor_cpu_pass_axis axes[TENSOR_MAX_SPATIAL];
} tensor_cpu_pass;

static inline char *tensor_cpu_tile_at(const tensor_cpu_item *item, tensor_cpu_tile tile)
{
    return item->scratch + item->plan->tiles[tile];
}

/* Whether the kernels of a form prefetch once for each vector that they write. */
static inline bool tensor_cpu_form_prefetches(tensor_cpu_form form)
{
    switch (form) {
    case TENSOR_CPU_DIRECT:
    case TENSOR_CPU_WIDEN:
    case TENSOR_CPU_NARROW:
    case TENSOR_CPU_PAIRS:
    case TENSOR_CPU_GATED:
    case TENSOR_CPU_EVENS: return true;
    case TENSOR_CPU_RUNNING_WIDEN:
    case TENSOR_CPU_RUNNING_NARROW:
    case TENSOR_CPU_ACROSS:
    case TENSOR_CPU_FORM_COUNT: break;
    }
    return false;
}

/* pass.c */
void tensor_cpu_run_pass(tensor_cpu_item *item, const tensor_cpu_pass *pass);
/* Runs the item's job, and advances its prefetch address. */
void tensor_cpu_run_job(tensor_cpu_item *item, tensor_cpu_fold_kernel kernel, int fetches);

/* routes.c: takes the item through every step of its plan. */
void tensor_cpu_run_item(tensor_cpu_item *item, const tensor_cpu_operand *from,
                         const tensor_cpu_operand *to);

#endif
