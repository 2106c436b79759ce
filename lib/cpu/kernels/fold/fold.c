/* The max and sum kernels. The drivers build every pooling pass from the forms in fold.h. */
#include "cpu/kernels/ahead.h"
#include "kinds.h"
#include "running.h"

enum {
    MOST_LISTED = 32,
    BLOCK = 4,                            /* The vectors that accumulate in registers at once. */
    STATE_VECTORS = 12288 / VECTOR_BYTES, /* And those that do in memory. */
    GROUP_TAPS = 8,                       /* Streams that a set of the cache has room for. */
    GROUP_BYTES = 8192                    /* More taps go together if they span no more. */
};

#define TAKES_TABLE(k) (!(k).is_max && !(k).reads_data && (k).writes_results)
#define FETCHES(k)                                                                                 \
    ((k).reads_data && (k).writes_results ? TENSOR_CPU_DIRECT_FETCHES(VECTOR_BYTES) << SPLITS(k)   \
                                          : 1)

/* Only a float sum depends on the order of its terms. A fold from data to results is the only fold
 * that its terms pass through, so it may add twice as many in a chain. */
#define CHAIN_LIMIT(k) (TENSOR_CPU_LONGEST_CHAIN << ((k).reads_data && (k).writes_results))
#define IS_LONG(k, terms) (!(k).is_max && IS_FLOAT(k) && (terms) > CHAIN_LIMIT(k))
/* A float addition is slow, so a few vectors at the end of a run join the block before them. */
#define WIDEST(k) (!(k).is_max && (k).dtype == TENSOR_F32 && !(k).pairs ? 2 * BLOCK - 1 : BLOCK)
/* The additions that a term passes through if vectors are added three at a time, and then lanes. */
#define CHAIN_OF(vectors) ((vectors) / 3 + 8)

/* Not inlined, so that each loop has all the registers to itself. */
#define SEPARATE static __attribute__((noinline, unused))

/* One run of a job, and what stays in registers while it is done. */
typedef struct run {
    const char *from, *weights;
    char *to;
    uintptr_t ahead;
    weight weight;
} run;

INLINE void fetch_ahead(run *r, const tensor_cpu_fold *job, int fetches)
{
    if (fetches > 1 && !job->ahead_step)
        return;
#pragma GCC unroll 8
    for (int i = 0; i < fetches; i++, r->ahead += job->ahead_step)
        tensor_cpu_prefetch(r->ahead, 2);
}

/* Copies fewer bytes than two vectors have. */
SEPARATE const char *copy_short(char *copy, const char *from, int64_t bytes)
{
    const int64_t first = bytes < VECTOR_BYTES ? bytes : VECTOR_BYTES;
    store(copy, load_part(from, first));
    store(copy + VECTOR_BYTES, bytes > first ? load_part(from + first, bytes - first) : (vec){0});
    return copy;
}

/* The taps of a window, or of a part of one. */
typedef struct tap_box {
    const char *from;
    tensor_cpu_taps taps[TENSOR_MAX_SPATIAL];
} tap_box;

INLINE int64_t taps_in(const tensor_cpu_taps *taps)
{
    return taps[0].count * taps[1].count * taps[2].count;
}

/* Cuts across the outermost axis, so that the halves keep the order of memory. */
INLINE void halve_taps(tap_box *parts, const char *from, const tensor_cpu_taps *taps)
{
    const int a = taps[0].count > 1 ? 0 : taps[1].count > 1 ? 1 : 2;
    const int64_t first = taps[a].count / 2;
    parts[0] = (tap_box){from, {taps[0], taps[1], taps[2]}};
    parts[1] = (tap_box){from + first * taps[a].step, {taps[0], taps[1], taps[2]}};
    parts[0].taps[a].count = first;
    parts[1].taps[a].count -= first;
}

/* Lists the taps' offsets and returns their count. Returns 0 if there are too many, or if the runs
 * are shorter than a vector and reading a whole vector would pass `readable_end`. */
static int list_taps(const tensor_cpu_fold *job, int64_t *offsets, int lanes, int size)
{
    const bool are_far = job->taps[2].step >= LOOK_AHEAD && job->length >= BLOCK * lanes;
    if (taps_in(job->taps) > (are_far ? 2 * GROUP_TAPS : MOST_LISTED))
        return 0;
    int taps = 0;
    int64_t offset = 0;
    for (int64_t d = 0; d < job->taps[0].count; d++)
        for (int64_t h = 0; h < job->taps[1].count; h++)
            for (int64_t w = 0; w < job->taps[2].count; w++)
                offsets[taps++] = offset =
                    d * job->taps[0].step + h * job->taps[1].step + w * job->taps[2].step;
    if (job->length >= lanes)
        return taps;
    offset += (job->outer.count - 1) * job->outer.step[TENSOR_CPU_FROM];
    offset += (job->inner.count - 1) * job->inner.step[TENSOR_CPU_FROM];
    return (uintptr_t)job->from + offset + lanes * size <= job->readable_end ? taps : 0;
}

/* Unrolling pays where the arithmetic is light, and for the tap counts that each form often has.
 * Few machines run the baseline, so it saves compile time on all but the commonest type. */
#define LISTS 1
#define UNROLLS_EVEN 2
#define UNROLLS_MOST 3
#define UNROLLS_ALL 4
/* Even heavy arithmetic gains by it in the two passes over a window of 3x3. */
#define UNROLLS_THREE(unrolls, k)                                                                  \
    ((unrolls) >= UNROLLS_MOST || ((unrolls) && (k).reads_data != (k).writes_results))
#define IS_HEAVY(dtype, partial, partial_kind)                                                     \
    (TENSOR_CPU_##partial_kind == TENSOR_CPU_SUM_I32 ||                                            \
     ((partial) == 4 && (TENSOR_##dtype == TENSOR_F8E4M3 || TENSOR_##dtype == TENSOR_F8E5M2)))
#if VECTOR_BYTES == 16 && !defined(SIMD_NEON)
#define IS_TUNED(dtype) (TENSOR_##dtype == TENSOR_F32)
#else
#define IS_TUNED(dtype) true
#endif

/* Each instance of a template has its own functions, and its own constant `k`. */
#define OWN(name) JOIN(name, FORM, KIND)
#define JOIN(name, form, kind) PASTE(name, form, kind)
#define PASTE(name, form, kind) name##_##form##_##kind
#define FACTS(name, dtype, partial, is_max, partial_kind)                                          \
    enum { short_##name = (partial) < 8, heavy_##name = IS_HEAVY(dtype, partial, partial_kind) };  \
    FACT(direct, name, UNROLLS_ALL, dtype, partial, is_max, true, true, false)                     \
    FACT(pairs, name, UNROLLS_EVEN, dtype, partial, is_max, true, true, true)                      \
    FACT(narrow, name, UNROLLS_MOST, dtype, partial, is_max, false, true, false)                   \
    FACT(widen, name, UNROLLS_MOST, dtype, partial, is_max, true, false, false)
#define FACT(form, name, unrolls, dtype, ...)                                                      \
    enum {                                                                                         \
        unrolls_##form##_##name = !short_##name || !IS_TUNED(dtype) ? 0                            \
                                  : heavy_##name                    ? LISTS                        \
                                                                    : (unrolls)                    \
    };                                                                                             \
    static const kind k_##form##_##name = {TENSOR_##dtype, __VA_ARGS__};
TENSOR_CPU_KINDS(FACTS)
#define k OWN(k)

/* NOLINTBEGIN(readability-duplicate-include) */
#define KIND MAX_I16
#include "fold_tmpl.h"
#define KIND MAX_I64
#include "fold_tmpl.h"
#define KIND SUM_I16
#include "fold_tmpl.h"
#define KIND SUM_I32
#include "fold_tmpl.h"
#define KIND SUM_I64
#include "fold_tmpl.h"
#define KIND MAX_I8
#include "fold_tmpl.h"
#define KIND MAX_U8
#include "fold_tmpl.h"
#define KIND MAX_I32
#include "fold_tmpl.h"
#define KIND SUM_F32
#include "fold_tmpl.h"
#define KIND SUM_F64
#include "fold_tmpl.h"
#define KIND MAX_F16
#include "fold_tmpl.h"
#define KIND MAX_BF16
#include "fold_tmpl.h"
#define KIND MAX_F32
#include "fold_tmpl.h"
#define KIND MAX_F64
#include "fold_tmpl.h"
#define KIND SUM_F16
#include "fold_tmpl.h"
#define KIND SUM_BF16
#include "fold_tmpl.h"
#define KIND SUM_I8_IN_16
#include "fold_tmpl.h"
#define KIND SUM_U8_IN_16
#include "fold_tmpl.h"
#define KIND SUM_I8_IN_32
#include "fold_tmpl.h"
#define KIND SUM_U8_IN_32
#include "fold_tmpl.h"
#define KIND SUM_I8_IN_64
#include "fold_tmpl.h"
#define KIND SUM_U8_IN_64
#include "fold_tmpl.h"
#define KIND SUM_I32_IN_64
#include "fold_tmpl.h"
#define KIND SUM_I16_IN_32
#include "fold_tmpl.h"
#define KIND SUM_I16_IN_64
#include "fold_tmpl.h"
#define KIND MAX_F8E4M3
#include "fold_tmpl.h"
#define KIND MAX_F8E5M2
#include "fold_tmpl.h"
#define KIND SUM_F8E4M3
#include "fold_tmpl.h"
#define KIND SUM_F8E5M2
#include "fold_tmpl.h"
/* NOLINTEND(readability-duplicate-include) */

/* A plain max neither converts nor weighs, so one kernel serves several forms. Partial results of
 * 8 bytes are rare, and do without the PAIRS and GATED forms. Only a sum is widened twice. */
#define WHEN(condition, kernel) ((condition) ? (kernel) : NULL)
#define OF_DATA(name)                                                                              \
    [TENSOR_CPU_DIRECT] = fold_runs_direct_##name, [TENSOR_CPU_ACROSS] = fold_across_widen_##name, \
    [TENSOR_CPU_PAIRS] = WHEN(short_##name, fold_runs_pairs_##name),                               \
    [TENSOR_CPU_GATED] = WHEN(short_##name, fold_gated_narrow_##name)

#define INTERNAL(name, dtype, partial, is_max, ...)                                                \
    [TENSOR_CPU_##                                                                                 \
        name] = {[TENSOR_CPU_WIDEN] = WHEN(!(is_max), fold_runs_widen_##name),                     \
                 [TENSOR_CPU_RUNNING_WIDEN] = WHEN(!(is_max), fold_running_widen_##name),          \
                 [TENSOR_CPU_EVENS] = fold_evens_widen_##name},
#define PLAIN(name, dtype, partial, is_max, ...)                                                   \
    [TENSOR_CPU_##name] = {                                                                        \
        [TENSOR_CPU_WIDEN] = (is_max) ? fold_runs_direct_##name : fold_runs_widen_##name,          \
        [TENSOR_CPU_NARROW] = (is_max) ? fold_runs_direct_##name : fold_runs_narrow_##name,        \
        [TENSOR_CPU_RUNNING_NARROW] =                                                              \
            (is_max) ? fold_running_widen_##name : fold_running_narrow_##name,                     \
        OF_DATA(name),                                                                             \
        [TENSOR_CPU_RUNNING_WIDEN] = fold_running_widen_##name,                                    \
        [TENSOR_CPU_EVENS] = fold_evens_widen_##name},
#define CONVERTING(name, ...)                                                                      \
    [TENSOR_CPU_##name] = {[TENSOR_CPU_WIDEN] = fold_runs_widen_##name,                            \
                           [TENSOR_CPU_NARROW] = fold_runs_narrow_##name,                          \
                           [TENSOR_CPU_RUNNING_WIDEN] = fold_running_widen_##name,                 \
                           [TENSOR_CPU_RUNNING_NARROW] = fold_running_narrow_##name,               \
                           OF_DATA(name)},

const tensor_cpu_fold_kernels TENSOR_CPU_TABLE(fold) = {
    {TENSOR_CPU_INTERNAL_KINDS(INTERNAL) TENSOR_CPU_PLAIN_KINDS(PLAIN)
         TENSOR_CPU_CONVERTING_KINDS(CONVERTING)}};
