/* Turns a pass into jobs: one for each combination of stretches, with loops merged where
 * possible. */
#include "pass.h"

#include "cpu/kernels/copy.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };
enum { FROM = TENSOR_CPU_FROM, TO = TENSOR_CPU_TO, WEIGHTS = TENSOR_CPU_WEIGHTS };

enum {
    FEWEST_PARTED = 4, /* Fewer runs are not worth a second job. */
    SMALL_JOB = 64     /* A job of fewer vectors takes about as long to start as to do. */
};

/* The run, then the axes and the images. */
typedef struct nest {
    tensor_cpu_loop loops[2 + TENSOR_MAX_SPATIAL];
    int last;
} nest;

static inline void add_loop(nest *n, int64_t count, int64_t from, int64_t to, int64_t weights)
{
    tensor_cpu_loop *loop = &n->loops[n->last];
    if (count == 1)
        return;
    if (from == loop->count * loop->step[FROM] && to == loop->count * loop->step[TO] &&
        weights == loop->count * loop->step[WEIGHTS]) {
        loop->count *= count;
        return;
    }
    n->loops[++n->last] = (tensor_cpu_loop){count, {from, to, weights}};
}

void tensor_cpu_run_job(tensor_cpu_item *item, tensor_cpu_fold_kernel kernel, int fetches)
{
    tensor_cpu_fold *job = &item->job;
    const int64_t vectors = ((job->length - 1) >> item->plan->lane_bits) + 1;
    const int64_t made = vectors * job->inner.count * job->outer.count * fetches;
    kernel(job);
    job->ahead += made * job->ahead_step;
    item->fetches += made;
}

static inline void set_loop(tensor_cpu_loop *to, const nest *n, int level)
{
    const tensor_cpu_loop *from = &n->loops[level <= n->last ? level : 0];
    to->count = level <= n->last ? from->count : 1;
    to->step[FROM] = from->step[FROM];
    to->step[TO] = from->step[TO];
    to->step[WEIGHTS] = from->step[WEIGHTS];
}

/* A job of short runs is slow if a whole vector at its last tap would pass the end of the input. So
 * the turns that come near the end, first of the outer loop and then of the inner, go by
 * themselves.
 */
static void run_short(tensor_cpu_item *item, tensor_cpu_fold_kernel kernel, int fetches)
{
    tensor_cpu_fold *job = &item->job;
    int64_t excess = (uintptr_t)job->from + 2 * item->plan->cpu->vector_bytes - job->readable_end;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        excess += (job->taps[a].count - 1) * job->taps[a].step;
    excess += (job->outer.count - 1) * job->outer.step[FROM];
    excess += (job->inner.count - 1) * job->inner.step[FROM];
    tensor_cpu_loop *const loop = job->outer.count > 1 ? &job->outer : &job->inner;
    if (excess <= 0 || loop->count < FEWEST_PARTED * (loop == &job->inner) ||
        loop->step[FROM] <= 0) {
        tensor_cpu_run_job(item, kernel, fetches);
        return;
    }
    const int64_t count = loop->count;
    const char *const from = job->from, *const weights = job->weights;
    char *const to = job->to;
    const int64_t near = tensor_cpu_min(tensor_cpu_ceil(excess, loop->step[FROM]), count);
    for (int64_t turn = 0; turn < count; turn += loop->count) {
        loop->count = turn < count - near ? count - near : loop == &job->inner ? near : 1;
        job->from = from + turn * loop->step[FROM];
        job->to = to + turn * loop->step[TO];
        job->weights = weights ? weights + turn * loop->step[WEIGHTS] : NULL;
        (loop == &job->inner ? tensor_cpu_run_job : run_short)(item, kernel, fetches);
    }
    loop->count = count;
}

/* A gradient's cells that lie in no window. A running fold would not see that they have no taps. */
static void clear_runs(const tensor_cpu_item *item, tensor_cpu_form form, const nest *n)
{
    static const uint64_t zero;
    const tensor_cpu_fold *job = &item->job;
    const bool has_line = form == TENSOR_CPU_RUNNING_WIDEN || form == TENSOR_CPU_RUNNING_NARROW;
    const tensor_cpu_loop *const rows = has_line ? &job->line : &job->inner;
    const int outer = has_line ? 1 : 2;
    tensor_cpu_turn turn = {0};
    do
        item->plan->cpu->copy->fill[__builtin_ctz(n->loops[0].step[TO])](
            &(tensor_cpu_rows){job->to + turn.offset[TO], (const char *)&zero, job->length,
                               rows->count, .to_step = rows->step[TO]});
    while (tensor_cpu_next_turn(&turn, n->loops + outer, n->last + 1 - outer));
}

/* The kernel does the run and the next two loops. If those would make a small job, the last loop
 * takes the place of the second. */
static void run_nest(tensor_cpu_item *item, const tensor_cpu_pass *pass, nest *n)
{
    if (n->last > 2 && n->loops[n->last].count > n->loops[2].count &&
        n->loops[0].count * n->loops[1].count * n->loops[2].count >> item->plan->lane_bits <
            SMALL_JOB) {
        const tensor_cpu_loop second = n->loops[2];
        n->loops[2] = n->loops[n->last];
        n->loops[n->last] = second;
    }
    const tensor_cpu_plan *plan = item->plan;
    const bool converts = pass->from->is_data || pass->to->is_data;
    const tensor_cpu_fold_kernel kernel =
        plan->cpu->fold->by[converts ? plan->kind : plan->partial_kind][pass->form];
    const int fetches = pass->from->is_data && pass->to->is_data
                            ? TENSOR_CPU_DIRECT_FETCHES(plan->cpu->vector_bytes)
                            : tensor_cpu_form_prefetches(pass->form);
    tensor_cpu_fold *job = &item->job;
    job->length = n->loops[0].count;
    set_loop(&job->inner, n, 1);
    set_loop(&job->outer, n, 2);
    if (plan->backward && !(job->taps[D].count && job->taps[H].count && job->taps[W].count)) {
        clear_runs(item, pass->form, n);
        return;
    }
    const char *const from = job->from, *const weights = job->weights;
    char *const to = job->to;
    const bool is_short = job->length >> plan->lane_bits < 2 && pass->from->is_data &&
                          job->readable_end && job->readable_end != UINTPTR_MAX;
    (is_short ? run_short : tensor_cpu_run_job)(item, kernel, fetches);
    if (n->last < 3)
        return;
    for (tensor_cpu_turn turn = {0}; tensor_cpu_next_turn(&turn, n->loops + 3, n->last - 2);) {
        job->from = from + turn.offset[FROM];
        job->to = to + turn.offset[TO];
        job->weights = weights ? weights + turn.offset[WEIGHTS] : NULL;
        (is_short ? run_short : tensor_cpu_run_job)(item, kernel, fetches);
    }
}

/* The loop over the channels, which the loops outside it may continue. */
static tensor_cpu_loop channel_run(const tensor_cpu_item *item, const tensor_cpu_pass *pass,
                                   int64_t weight_size)
{
    const tensor_cpu_plan *plan = item->plan;
    const int64_t from = pass->from->is_data ? plan->size : plan->partial;
    return (tensor_cpu_loop){item->channels,
                             {pass->form == TENSOR_CPU_PAIRS ? 2 * from : from,
                              pass->to->is_data ? plan->size : plan->partial, weight_size}};
}

static void run_stretches(tensor_cpu_item *item, const tensor_cpu_pass *pass,
                          const tensor_cpu_stretch *const *stretches)
{
    const tensor_cpu_plan *plan = item->plan;
    const tensor_cpu_view *from = &pass->from->view, *to = &pass->to->view;
    const bool by_table = pass->weighting == TENSOR_CPU_BY_BOX && item->has_table;
    const int64_t *table_sizes = pass->to->is_data ? item->outputs : item->cells;
    /* Gates are laid out like a table of weights, so they limit the merging of loops in the same
     * way. */
    const int64_t weight_size = by_table || pass->form == TENSOR_CPU_GATED ? plan->partial : 0;
    int64_t table_step = weight_size * item->channels, offsets[3] = {0};
    tensor_cpu_fold *job = &item->job;
    nest n;
    n.last = 0;
    n.loops[0] = channel_run(item, pass, weight_size);
    /* The run lies along the window, so no outer loop can extend it. */
    if (pass->form == TENSOR_CPU_ACROSS)
        n.loops[0] = (tensor_cpu_loop){stretches[W]->count, {0}};
#pragma GCC unroll 3
    for (int a = W; a >= D; a--) {
        const tensor_cpu_stretch *s = stretches[a];
        const tensor_cpu_pass_axis *along = &pass->axes[a];
        const bool pools = along->step != 0;
        offsets[FROM] += (pools ? s->first : s->start) * from->step[a];
        offsets[TO] += s->start * to->step[a];
        offsets[WEIGHTS] += s->start * table_step;
        job->taps[a].count = pools && (a != W || pass->form != TENSOR_CPU_PAIRS) ? s->count : 1;
        job->taps[a].step = s->count > 1 ? along->step * from->step[a] : 0;
        add_loop(&n, s->outputs, (pools ? s->advance : 1) * from->step[a],
                 (pools ? along->period : 1) * to->step[a], table_step);
        table_step *= table_sizes[a];
    }
    add_loop(&n, item->images, from->image, to->image, 0);
    job->from = from->at + offsets[FROM];
    job->to = to->at + offsets[TO];
    job->weights = by_table ? tensor_cpu_tile_at(item, TENSOR_CPU_TABLE) + offsets[WEIGHTS] : NULL;
    if (pass->weighting == TENSOR_CPU_BY_STRETCH)
        job->weight = tensor_cpu_weight_of(plan, stretches);
    run_nest(item, pass, &n);
}

void tensor_cpu_run_pass(tensor_cpu_item *item, const tensor_cpu_pass *pass)
{
    tensor_cpu_stretch whole[TENSOR_MAX_SPATIAL];
    const tensor_cpu_stretch *begin[TENSOR_MAX_SPATIAL], *end[TENSOR_MAX_SPATIAL], *s[3];
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_cpu_pass_axis *along = &pass->axes[a];
        whole[a] = (tensor_cpu_stretch){.outputs = along->count};
        begin[a] = along->stretches ? along->stretches : &whole[a];
        end[a] = begin[a] + (along->stretches ? along->count : along->count > 0);
    }
    item->job.readable_end = pass->from->readable_end;
    item->job.weight = pass->weighting ? item->weight : item->plan->unit_weight;
    for (s[D] = begin[D]; s[D] < end[D]; s[D]++)
        for (s[H] = begin[H]; s[H] < end[H]; s[H]++)
            for (s[W] = begin[W]; s[W] < end[W]; s[W]++)
                run_stretches(item, pass, s);
}
