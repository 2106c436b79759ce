/* A template, for the constant kind `k`: a running fold of long windows that overlap. It builds on
 * fold_runs_tmpl.h.
 *
 * The outputs go in groups whose windows share a point, the pivot, where the last of them starts.
 * Each result is then the fold of a suffix of the cells before the pivot, and a prefix of those
 * after it. So a cell is read twice however long the window is, and a sum subtracts nothing. */
#define start_scan OWN(start_scan)
#define scan_cell OWN(scan_cell)
#define scanned OWN(scanned)
#define run_group OWN(run_group)
#define run_lines OWN(run_lines)
#define fold_running OWN(fold_running)

INLINE void start_scan(vec *sums, tally *t, const tensor_cpu_fold *job)
{
#pragma GCC unroll 4
    for (int v = 0; v < TOGETHER; v++)
        sums[v] = identity(k);
    if (IS_LONG(k, job->line_window))
        start_tally(t);
}

INLINE void scan_cell(vec *sums, tally *t, const lines *l, int64_t offset, bool is_long)
{
#pragma GCC unroll 4
    for (int v = 0; v < TOGETHER; v++)
        sums[v] = merge(sums[v], load_term(l->from[v] + offset, k), k);
    if (!is_long || ++t->terms % SUBTOTAL_TERMS)
        return;
#pragma GCC unroll 4
    for (int v = 0; v < TOGETHER; v++) {
        t->total[v] = sums[v];
        sums[v] = identity(k);
    }
    add_subtotal(t, k.partial);
}

INLINE vec scanned(const vec *sums, const tally *t, int v, bool is_long)
{
    return is_long ? merge(sums[v], t->total[v], k) : sums[v];
}

/* The group is outputs [first, end). */
INLINE void run_group(const tensor_cpu_fold *restrict job, const run *r, const lines *l,
                      int64_t first, int64_t end)
{
    const int64_t step = job->line.step[TENSOR_CPU_FROM], stride = job->line_stride;
    const bool is_long = IS_LONG(k, job->line_window);
    int64_t start = job->line_start + (end - 1) * stride;
    const int64_t pivot = start > 0 ? start : 0;
    vec sums[TOGETHER], *suffix = (vec *)job->suffixes;
    tally t;

    start_scan(sums, &t, job);
    for (int64_t i = first, cell = pivot; i < end; i++, start -= stride, suffix += TOGETHER) {
        while (cell > start && cell > 0)
            scan_cell(sums, &t, l, --cell * step, is_long);
#pragma GCC unroll 4
        for (int v = 0; v < TOGETHER; v++)
            suffix[v] = scanned(sums, &t, v, is_long);
    }

    start_scan(sums, &t, job);
    int64_t reach = start + stride + job->line_window;
    for (int64_t i = first, cell = pivot; i < end; i++, reach += stride) {
        while (cell < reach && cell < job->line_cells)
            scan_cell(sums, &t, l, cell++ * step, is_long);
        suffix -= TOGETHER;
#pragma GCC unroll 4
        for (int v = 0; v < TOGETHER; v++) {
            const vec whole = merge(scanned(sums, &t, v, is_long), suffix[v], k);
            const vec done = finish(first_state(whole), &r->weight, k);
            char *const to = l->to[v] + i * job->line.step[TENSOR_CPU_TO];
            if (job->length >= LANES(k))
                store_low(to, done, LANES(k) * TO_SIZE(k));
            else
                store_short(to, done, job->length * TO_SIZE(k));
        }
    }
}

SEPARATE void run_lines(const tensor_cpu_fold *restrict job, const lines *restrict given)
{
    const run r = first_run(job);
    const lines l = *given;
    const int64_t group = job->line_window / job->line_stride + 1, outputs = job->line.count;
    for (int64_t first = 0; first < outputs; first += group)
        run_group(job, &r, &l, first, group < outputs - first ? first + group : outputs);
}

static inline void fold_running(const tensor_cpu_fold *job)
{
    for_all_lines(job, LANES(k), FROM_SIZE(k), TO_SIZE(k), run_lines);
}
