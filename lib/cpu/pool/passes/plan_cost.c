/* Estimates what each way of pooling narrow pixels costs, in cycles for one image. The figures are
 * rough: they need only tell a route that fills its vectors from one that does not. */
#include "plan.h"

#include <math.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

/* What the estimates share. */
typedef struct sizes {
    double per_lane;             /* 1 over the partial results in a vector. */
    double tap;                  /* To read a vector of data and fold it in. */
    double rows, outputs;        /* Of an image's outputs. */
    double row_taps;             /* In depth and height, for each output. */
    double vertical, horizontal; /* The same and those in width, or what a running fold reads. */
} sizes;

#define TAP 0.6       /* To read a vector of partial results and fold it in. */
#define VECTOR 1.0    /* To write a vector. */
#define RUN 1.5       /* To start a run. */
#define SHORT_RUN 6.0 /* To write part of a vector. */

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double reads(const tensor_cpu_plan *plan, int a)
{
    const tensor_cpu_axis *axis = &plan->axes[a];
    return plan->runs[a] ? 2 * axis->stride + TENSOR_CPU_RUNNING_COST : axis->taps;
}

static double run_cost(const tensor_cpu_plan *plan, int64_t length, double taps)
{
    const int64_t vectors = ((length - 1) >> plan->lane_bits) + 1;
    return vectors * (VECTOR + taps) + RUN + (length >> plan->lane_bits ? 0 : SHORT_RUN);
}

/* For each line, which is moved in pieces of 16 bytes. */
static double transposing_cost(const tensor_cpu_plan *plan, double cells, int size)
{
    const double per_vector = 4.4 - 0.8 * __builtin_ctz(size);
    return per_vector * larger(cells * size + 6, 20) / plan->cpu->vector_bytes;
}

static double rows_cost(const tensor_cpu_plan *plan, const sizes *s)
{
    return s->rows * run_cost(plan, plan->axes[W].inputs * plan->channels, s->vertical * s->tap);
}

static double gates_cost(const tensor_cpu_plan *plan, const sizes *s)
{
    const double vectors = s->outputs * plan->channels * s->per_lane;
    const bool joins_rows = plan->axes[H].stride == 1;
    const double edges =
        plan->axes[H].taps * run_cost(plan, plan->axes[W].inputs * plan->channels, 0);
    return (joins_rows ? vectors * (VECTOR + s->vertical * s->tap) + edges : rows_cost(plan, s)) +
           vectors * (VECTOR + 3 * TAP * (plan->axes[W].taps - 1));
}

static double transposed_cost(const tensor_cpu_plan *plan, const sizes *s)
{
    const tensor_cpu_axis *w = &plan->axes[W];
    const double lines = plan->images * s->rows * tensor_cpu_segments_in(plan);
    const double idle = larger(1, 1 / (lines * s->per_lane));
    const double row = transposing_cost(plan, (double)w->inputs * plan->channels, plan->partial) +
                       (VECTOR + TAP * s->horizontal) * w->outputs * plan->channels * s->per_lane +
                       transposing_cost(plan, (double)w->outputs * plan->channels, plan->size);
    const double finish =
        tensor_cpu_weighs_unevenly(plan) * 3.0 * s->outputs * plan->channels * s->per_lane;
    return rows_cost(plan, s) + s->rows * row * idle * (idle > 1 ? 2 : 1) + finish;
}

static double route_cost(const tensor_cpu_plan *plan, const sizes *s, tensor_cpu_route route)
{
    const tensor_cpu_axis *w = &plan->axes[W];
    const int64_t row = w->outputs * plan->channels;
    switch (route) {
    case TENSOR_CPU_BY_WINDOWS:
        if (w->given.kernel == 1 && w->given.stride == 1) /* The pixels of a row are one run. */
            return s->rows * run_cost(plan, row, s->row_taps * s->tap);
        return s->outputs * run_cost(plan, plan->channels, s->row_taps * w->taps * (1 + s->tap));
    case TENSOR_CPU_BY_LANES:
        if (plan->backward)
            return s->rows * (w->inputs * (RUN + run_cost(plan, w->given.kernel, 0)));
        return s->outputs *
               (10 - 2 * __builtin_ctz(plan->partial) + (w->taps * s->per_lane + 2) * s->tap);
    case TENSOR_CPU_BY_PAIRS: return s->rows * run_cost(plan, row, 2 * s->row_taps * s->tap);
    case TENSOR_CPU_BY_GATES: return gates_cost(plan, s);
    case TENSOR_CPU_BY_SLIDING:
        return rows_cost(plan, s) + s->rows * run_cost(plan, row, 1.5 * TAP * w->taps);
    case TENSOR_CPU_BY_HALVING:
        return rows_cost(plan, s) +
               s->rows * (((row - 1) >> plan->lane_bits) + 1) * (2 * VECTOR + 1.5 * TAP * w->taps);
    case TENSOR_CPU_BY_TRANSPOSING:
    case TENSOR_CPU_BY_COLUMNS: break;
    }
    return transposed_cost(plan, s);
}

/* Planes that lie a multiple of this far apart compete for a few sets of the cache. */
static double crowding(int64_t step)
{
    return step % 1024 ? 1 : step % 2048 ? 1.3 : 3;
}

static double interleaved_cost(const tensor_cpu_plan *plan, const sizes *s)
{
    const tensor_cpu_axis *axes = plan->axes;
    const double cells = (double)axes[D].inputs * axes[H].inputs * axes[W].inputs;
    const double direct = s->row_taps * axes[W].taps * s->tap;
    const double by_columns =
        (VECTOR + s->vertical * s->tap) * axes[W].inputs / axes[W].outputs + TAP * s->horizontal;
    /* Large planes leave the first-level cache, or are read in short pieces. */
    const double far = cells * plan->size > 2048 && s->row_taps > 1 ? 1.3 : 1;
    const double moves = transposing_cost(plan, cells, plan->size) * crowding(plan->from.image) +
                         transposing_cost(plan, s->outputs, plan->size) * crowding(plan->to.image);
    return (moves +
            s->outputs * s->per_lane * (VECTOR + (direct < by_columns ? direct : by_columns))) *
           far * tensor_cpu_whole_vectors(plan, plan->images, plan->size) / plan->images;
}

tensor_cpu_route tensor_cpu_cheapest(const tensor_cpu_plan *plan, unsigned routes)
{
    const tensor_cpu_axis *axes = plan->axes;
    sizes s = {.per_lane = 1.0 / (1 << plan->lane_bits),
               .tap = plan->kind == plan->partial_kind ? TAP : 1.7 * TAP,
               .rows = (double)axes[D].outputs * axes[H].outputs,
               .row_taps = (double)axes[D].taps * axes[H].taps,
               .vertical = axes[D].taps * reads(plan, H),
               .horizontal = reads(plan, W)};
    s.outputs = s.rows * axes[W].outputs;
    tensor_cpu_route best = TENSOR_CPU_BY_WINDOWS;
    double least = INFINITY;
    for (; routes; routes &= routes - 1) {
        const tensor_cpu_route route = __builtin_ctz(routes);
        const double cost = route == TENSOR_CPU_BY_COLUMNS ? interleaved_cost(plan, &s)
                                                           : route_cost(plan, &s, route);
        if (cost < least) {
            least = cost;
            best = route;
        }
    }
    return best;
}
