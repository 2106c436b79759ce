/* The mistakes that can be switched on in the reference, and the correct ways in which it can
 * differ from libtensor. */
#ifndef REFERENCE_FAULTS_H
#define REFERENCE_FAULTS_H

#include "base/conventions.h"

#include <stdbool.h>
#include <tensor/port.h>

typedef enum fault_trait {
    IN_TENSOR = 1 << 0,
    IN_POOL = 1 << 1,
    IN_COLL = 1 << 2,
    IN_ALL = IN_TENSOR | IN_POOL | IN_COLL,
    OF_RANK = 1 << 3,  /* It is about one rank, which is the N of its description. */
    BY_ORDER = 1 << 4, /* What it gives depends on the order of the terms. */
    PATCHY = 1 << 5,   /* Real libraries have it in some elements only, such as a vector body. */
    OF_PORT = 1 << 6,  /* It lies in how the port behaves, so no output can be predicted for it. */
    RARE = 1 << 7,     /* It takes the standard tier to meet it. */
    OF_TYPE = 1 << 8,  /* It is another fault in some types only, and is named as that one. */
    RARE_OF_PORT = RARE | OF_PORT
} fault_trait;

/* X(ID, name, traits, description). A description reads well after "matches: ". If a fault is
 * another one in some calls only, its description starts with the other's. */
/* clang-format off */
#define FAULT_LIST(X) \
    /* Pooling: windows */ \
    X(ONE_OUTPUT_IS_GLOBAL, "one-output-is-global", IN_POOL, "one output is taken as global") \
    X(SAME_NEGATIVE, "same-negative", IN_POOL, "SAME padding goes negative") \
    X(SAME_IGNORES_DILATION, "same-ignores-dilation", IN_POOL, "SAME padding ignores dilation") \
    X(SAME_SIDES_SWAPPED, "same-sides-swapped", IN_POOL, "SAME's odd cell is on the wrong side") \
    X(AXES_SWAPPED, "axes-swapped", IN_POOL, "height and width are swapped") \
    X(END_PAD_FROM_BEGIN, "end-pad-from-begin", IN_POOL, "end padding copies the beginning's") \
    X(PADDING_IGNORED, "padding-ignored", IN_POOL, "windows are not shifted by the padding") \
    X(DILATION_IGNORED, "dilation-ignored", IN_POOL, "dilation is ignored") \
    X(DILATED_CLIP, "dilated-clip", IN_POOL, "a clipped window loses its dilation's phase") \
    X(STRIDE_IS_KERNEL, "stride-is-kernel", IN_POOL, "the kernel is used as the stride") \
    X(DEPTH_IGNORED, "depth-ignored", IN_POOL, "a window has only its first slice of depth") \
    X(GEOMETRY_32_BITS, "geometry-32-bits", IN_POOL, "kernel and padding are cut to 32 bits") \
    X(OVERHANG_SKIPPED, "overhang-skipped", IN_POOL, "windows that overhang are skipped") \
    X(ADAPTIVE_FLOOR, "adaptive-floor", IN_POOL, "an adaptive window's end is rounded down") \
    X(ADAPTIVE_AS_FIXED, "adaptive-as-fixed", IN_POOL, "adaptive windows all have one size") \
    /* Pooling: planes */ \
    X(ONLY_BATCH_0, "only-batch-0", IN_POOL, "only batch 0 is computed") \
    X(READS_BATCH_0, "reads-batch-0", IN_POOL, "every batch entry reads batch 0") \
    X(CHANNEL_TAIL, "channel-tail", IN_POOL, "channels past a multiple of 8 are skipped") \
    X(LAYOUT_IGNORED, "layout-ignored", IN_POOL, "channels last is read as channels first") \
    /* Pooling: values */ \
    X(INFINITY_IS_PADDING, "infinity-is-padding", IN_POOL, "infinity is taken for padding") \
    X(MAX_PADS_ZERO, "max-pads-zero", IN_POOL, "padding counts as 0 in max") \
    X(MAX_FROM_LOWEST, "max-from-lowest", IN_POOL | PATCHY, "max starts from -FLT_MAX") \
    X(OVERHANG_COUNTED, "overhang-counted", IN_POOL, "overhang counts in the divisor") \
    X(PADDING_COUNTED, "padding-counted", IN_POOL, "padding always counts in the divisor") \
    X(PADDING_UNCOUNTED, "padding-uncounted", IN_POOL, "include_pad is ignored") \
    X(DIVISOR_IGNORED, "divisor-ignored", IN_POOL, "the explicit divisor is ignored") \
    X(AVERAGE_TRUNCATES, "average-truncates", IN_POOL, "integer averages truncate") \
    X(HALF_AWAY, "half-away", IN_POOL, "halves round away from zero") \
    X(ZERO_POINT_IGNORED, "zero-point-ignored", IN_POOL, "the zero point is ignored") \
    X(ZERO_POINT_EARLY, "zero-point-early", IN_POOL, "the zero point is added before rounding") \
    X(RESULT_WRAPS, "result-wraps", IN_POOL, "integer results wrap") \
    X(SUM_32_BITS, "sum-32-bits", IN_POOL, "integer sums overflow 32 bits") \
    X(LP_WITHOUT_ABS, "lp-without-abs", IN_POOL, "Lp takes no absolute value") \
    X(LP_WHOLE_P, "lp-whole-p", IN_POOL, "Lp's p is cut to a whole number") \
    X(LP_RESCALED, "lp-rescaled", IN_POOL, "Lp is scaled up at the edges") \
    X(LP_UNSCALED, "lp-unscaled", IN_POOL, "Lp's powers overflow or vanish") \
    /* Pooling: indices, gradients and unpool */ \
    X(INDEX_COLUMN_MAJOR, "index-column-major", IN_POOL, "indices are column-major") \
    X(INDEX_IN_LAYOUT, "index-in-layout", IN_POOL, "indices count through the whole tensor") \
    X(INDEX_IN_WINDOW, "index-in-window", IN_POOL, "indices count within the window") \
    X(INDEX_LAST_TIE, "index-last-tie", IN_POOL, "the index names the last of equal cells") \
    X(INDEX_LAST_NAN, "index-last-nan", IN_POOL, "the index names the last NaN") \
    X(INDEX_ORDERS_ZEROS, "index-orders-zeros", IN_POOL, "the index prefers +0 to an earlier -0") \
    X(GRADIENT_OVERWRITES, "gradient-overwrites", IN_POOL, "overlapping gradients do not add") \
    X(NOT_CLEARED, "not-cleared", IN_POOL, "cells that receive nothing are not cleared") \
    X(LP_GRADIENT_SIGN, "lp-gradient-sign", IN_POOL, "Lp's gradient loses its sign") \
    X(LP_GRADIENT_AT_0, "lp-gradient-at-0", IN_POOL, "Lp's gradient is not 0 at 0") \
    X(UNPOOL_FIRST_WINS, "unpool-first-wins", IN_POOL, "the first of equal indices wins") \
    X(UNPOOL_ADDS, "unpool-adds", IN_POOL, "values with equal indices add up") \
    /* Collectives: values */ \
    X(SUMS_SATURATE, "sums-saturate", IN_COLL | BY_ORDER | PATCHY, "sums saturate") \
    X(PRODUCTS_SATURATE, "products-saturate", IN_COLL | BY_ORDER | PATCHY, "products saturate") \
    X(RANK_LEFT_OUT, "rank-left-out", IN_COLL | OF_RANK, "rank N left out") \
    X(RANK_TWICE, "rank-twice", IN_COLL | OF_RANK, "rank N counted twice") \
    X(COMPARED_AS_BITS, "compared-as-bits", IN_POOL | IN_COLL, \
      "floats are compared as integers") \
    X(AVERAGE_UNDIVIDED, "average-undivided", IN_COLL, "the average is not divided") \
    X(AVERAGE_WRAPS, "average-wraps", IN_COLL, "the sum of an integer average wraps") \
    X(AVERAGE_OF_SHARES, "average-of-shares", IN_COLL, "integers are divided before they add") \
    X(PRESCALE_IGNORED, "prescale-ignored", IN_COLL, "the prescale is ignored") \
    X(POSTSCALE_IGNORED, "postscale-ignored", IN_COLL, "the postscale is ignored") \
    X(BOOL_BITWISE, "bool-bitwise", IN_COLL, "bool is reduced bitwise") \
    X(LONE_RANK_COPIES, "lone-rank-copies", IN_COLL, "a reduction over one rank is a plain copy") \
    X(EXSCAN_INCLUSIVE, "exscan-inclusive", IN_COLL, "exscan includes the rank's own input") \
    X(SCAN_IS_TOTAL, "scan-is-total", IN_COLL, "a scan reduces every rank") \
    X(RANKS_DIFFER, "ranks-differ", IN_COLL | OF_PORT, "ranks receive different bits") \
    /* Collectives: movement */ \
    X(ROOT_IGNORED, "root-ignored", IN_COLL, "rank 0 is taken as the root") \
    X(BLOCKS_REVERSED, "blocks-reversed", IN_COLL, "blocks are in reverse order") \
    X(BLOCKS_ROTATED, "blocks-rotated", IN_COLL, "blocks start with the rank's own") \
    X(FIRST_BLOCK_TO_ALL, "first-block-to-all", IN_COLL, "every rank gets the first block") \
    X(EVEN_OFFSETS, "even-offsets", IN_COLL, "offsets assume blocks of equal size") \
    X(IN_PLACE_OVERWRITTEN, "in-place-overwritten", IN_COLL, "in-place input is overwritten early") \
    X(LAST_CHUNK_DROPPED, "last-chunk-dropped", IN_COLL, "the last chunk is dropped") \
    X(FIRST_CHUNK_REPEATS, "first-chunk-repeats", IN_COLL, "every chunk is read from the first") \
    X(STALE_RESULT, "stale-result", IN_COLL | OF_PORT, "the result is that of the call before") \
    X(BARRIER_OPEN, "barrier-open", IN_COLL | OF_PORT, "a barrier waits for nobody") \
    /* Tensor operations */ \
    X(ROUNDS_TWICE, "rounds-twice", IN_TENSOR, "a conversion rounds to f32 on its way") \
    X(TO_INTEGER_WRAPS, "to-integer-wraps", IN_TENSOR, "float to integer does not saturate") \
    X(TO_INTEGER_ROUNDS, "to-integer-rounds", IN_TENSOR, "float to integer rounds to nearest") \
    X(NAN_TO_MINIMUM, "nan-to-minimum", IN_TENSOR, "NaN converts to the least integer") \
    X(INTEGER_SATURATES, "integer-saturates", IN_TENSOR, "integer to integer saturates") \
    X(BOOL_FROM_LOW_BYTE, "bool-from-low-byte", IN_TENSOR, "to bool looks only at the low byte") \
    X(BOOL_AS_U8, "bool-as-u8", IN_TENSOR, "bool is read as u8") \
    X(DIVIDES_BY_RECIPROCAL, "divides-by-reciprocal", IN_TENSOR, "divide uses a reciprocal") \
    X(FACTOR_UNROUNDED, "factor-unrounded", IN_TENSOR, "the factor is not rounded to f32") \
    X(FILL_BY_BYTE, "fill-by-byte", IN_TENSOR, "fill repeats the value's first byte") \
    X(VECTOR_TAIL, "vector-tail", IN_TENSOR | OF_PORT, "the last partial vector is skipped") \
    /* Arithmetic */ \
    X(NAN_DROPPED, "nan-dropped", IN_POOL | IN_COLL | PATCHY, "NaN is dropped") \
    X(MAX_FROM_ZERO, "max-from-zero", IN_POOL | IN_COLL, "max starts from 0") \
    X(HALF_ACCUMULATOR, "half-accumulator", IN_POOL | IN_COLL | BY_ORDER, \
      "partial results are kept in half precision") \
    X(F64_AS_F32, "f64-as-f32", IN_ALL | BY_ORDER, "f64 is computed in f32") \
    X(TRUNCATES, "truncates", IN_ALL, "floats are truncated, not rounded") \
    X(FLUSHES, "flushes", IN_ALL, "subnormals are flushed to zero") \
    X(UNSIGNED_AS_SIGNED, "unsigned-as-signed", IN_ALL | PATCHY, "unsigned is taken as signed") \
    X(INTEGERS_AS_FLOATS, "integers-as-floats", IN_ALL, "integers pass through floats") \
    X(DIVISION_FLOORS, "division-floors", IN_TENSOR | IN_COLL, "integer division rounds down") \
    X(MOVE_CHANGES_NAN, "move-changes-nan", IN_TENSOR | IN_COLL, "moving a NaN changes its bits") \
    /* 8-bit floats */ \
    X(F8_IN_F8, "f8-in-f8", IN_POOL | IN_COLL | BY_ORDER, "f8 accumulates in its own type") \
    X(F8_IN_F16, "f8-in-f16", IN_POOL | IN_COLL | BY_ORDER, "f8 accumulates in f16") \
    X(F8_IN_BF16, "f8-in-bf16", IN_POOL | IN_COLL | BY_ORDER, "f8 accumulates in bf16") \
    X(F8_SATURATES, "f8-saturates", IN_ALL, "f8 saturates on overflow") \
    X(F8_OVERFLOWS_EARLY, "f8-overflows-early", IN_ALL, "f8 overflows before it is rounded") \
    X(F8_FNUZ_BIAS, "f8-fnuz-bias", IN_TENSOR | IN_COLL, "f8 has the exponent bias of fnuz") \
    X(F8_IEEE_E4M3, "f8-ieee-e4m3", IN_ALL, "f8e4m3 is taken to have infinities") \
    X(F8_NAN_IS_480, "f8-nan-is-480", IN_ALL, "the NaN of f8e4m3 is read as 480") \
    X(F8_SWAPPED, "f8-swapped", IN_ALL, "f8e4m3 and f8e5m2 are swapped") \
    X(F8_TIES_AWAY, "f8-ties-away", IN_ALL, "f8 rounds ties away from zero") \
    X(F8_THROUGH_F16, "f8-through-f16", IN_ALL, "f8 results are rounded to f16 first") \
    X(F8_THROUGH_BF16, "f8-through-bf16", IN_ALL, "f8 results are rounded to bf16 first") \
    X(F8_THROUGH_F32, "f8-through-f32", IN_TENSOR | OF_TYPE, \
      "a conversion rounds to f32 on its way, in f8") \
    X(F8_TRUNCATES, "f8-truncates", IN_ALL | OF_TYPE, "floats are truncated, not rounded, in f8") \
    X(F8_FLUSHES, "f8-flushes", IN_ALL | OF_TYPE, "subnormals are flushed to zero, in f8") \
    X(F8_NAN_DROPPED, "f8-nan-dropped", IN_POOL | IN_COLL | OF_TYPE, "NaN is dropped, in f8") \
    X(F8_COMPARED_AS_BITS, "f8-compared-as-bits", IN_POOL | IN_COLL | OF_TYPE, \
      "floats are compared as integers, in f8") \
    /* Pooling of i16 */ \
    X(I16_SUM_16_BITS, "i16-sum-16-bits", IN_POOL, "sums of i16 overflow 16 bits") \
    X(I16_SUM_32_BITS, "i16-sum-32-bits", IN_POOL | OF_TYPE, \
      "integer sums overflow 32 bits, in i16") \
    X(I16_SUM_IN_F32, "i16-sum-in-f32", IN_POOL, "i16 is summed in f32") \
    X(I16_TO_8_BITS, "i16-to-8-bits", IN_POOL, "i16 results saturate to 8 bits") \
    X(I16_AS_UNSIGNED, "i16-as-unsigned", IN_POOL, "i16 is taken as unsigned") \
    /* An average that requantises */ \
    X(RESCALE_IGNORED, "rescale-ignored", IN_POOL, "the rescale is ignored") \
    X(RESCALE_INVERTED, "rescale-inverted", IN_POOL, "the rescale is inverted") \
    X(RESCALE_LATE, "rescale-late", IN_POOL, "the average is rounded before it is rescaled") \
    X(RESCALE_CLAMPED, "rescale-clamped", IN_POOL, "the average saturates before it is rescaled") \
    X(RESCALE_Q15, "rescale-q15", IN_POOL, "the rescale's multiplier has only 15 bits") \
    X(RESCALE_TWICE, "rescale-twice", IN_POOL, "the rescale rounds both its product and its shift") \
    X(RESCALE_KEEPS_ZERO, "rescale-keeps-zero", IN_POOL, "the output has the input's zero point") \
    X(RESCALE_DROPS_ZERO, "rescale-drops-zero", IN_POOL, "the output's zero point is not added") \
    X(RESCALE_SCALES_ZERO, "rescale-scales-zero", IN_POOL, "the output's zero point is rescaled") \
    X(RESCALE_PADS_0, "rescale-pads-0", IN_POOL, "padding holds 0, not the zero point") \
    X(RESCALE_PADS_OUTPUT, "rescale-pads-output", IN_POOL, "padding holds the output's zero point") \
    /* Memory and order */ \
    X(OUTPUT_UNWRITTEN, "output-unwritten", IN_ALL, "the output is left unwritten") \
    X(OUTPUT_ZEROED, "output-zeroed", IN_ALL, "the output is all zeros") \
    X(WRITES_PAST_END, "writes-past-end", IN_ALL | OF_PORT, "one element past the end is written") \
    X(WRITES_BEFORE_START, "writes-before-start", IN_ALL | OF_PORT, \
      "one element before the start is written") \
    X(READS_PAST_END, "reads-past-end", IN_ALL | OF_PORT, "one element past the end is read") \
    X(READS_BEFORE_START, "reads-before-start", IN_ALL | OF_PORT, \
      "one element before the start is read") \
    X(INPUT_CHANGED, "input-changed", IN_ALL | OF_PORT, "the input is changed") \
    X(STRIDES_IGNORED, "strides-ignored", IN_TENSOR | IN_POOL | OF_PORT, \
      "a strided input is read as dense") \
    X(EARLY_COMPLETION, "early-completion", IN_TENSOR | IN_COLL | OF_PORT, \
      "an event or a collective reports completion early") \
    X(EARLY_SYNCHRONIZE, "early-synchronize", IN_POOL | OF_PORT, \
      "synchronize returns before the work is complete") \
    X(REFUSES_LATE, "refuses-late", IN_ALL | OF_PORT, "a request is accepted and then refused") \
    X(FLIPS_A_BIT, "flips-a-bit", IN_COLL | OF_PORT, "one rank flips a bit in its result") \
    /* Large sizes */ \
    X(LARGE_SUM_IN_HALF, "large-sum-in-half", IN_COLL | RARE_OF_PORT, \
      "partial results are kept in half precision, from 256 KiB up") \
    X(LARGE_MAX_DROPS_NAN, "large-max-drops-nan", IN_COLL | RARE_OF_PORT, \
      "NaN is dropped, from 4 MiB up") \
    X(PAST_64_MIB, "past-64-mib", IN_TENSOR | IN_COLL | RARE_OF_PORT, \
      "nothing past 64 MiB is written") \
    X(LARGE_TRANSPOSE, "large-transpose", IN_TENSOR | RARE_OF_PORT, \
      "a transposing copy of 4 MiB or more skips its partial tiles") \
    /* Limits of hardware */ \
    X(BATCH_8_BITS, "batch-8-bits", IN_POOL | RARE, "the batch size is cut to 8 bits") \
    X(COUNT_12_BITS, "count-12-bits", IN_POOL | RARE, "a window's count of cells is cut to 12 bits") \
    X(INDEX_16_BITS, "index-16-bits", IN_POOL | RARE, "indices are cut to 16 bits") \
    X(INDEX_AS_F32, "index-as-f32", IN_POOL | RARE, "indices pass through f32") \
    X(GRID_16_BITS, "grid-16-bits", IN_POOL | RARE_OF_PORT, "no column from 65535 on is written") \
    X(TILE_SEAM, "tile-seam", IN_POOL | RARE_OF_PORT, \
      "every 64th window of a row loses its last column") \
    /* Fast paths */ \
    X(FAST_2X2_NAN, "fast-2x2-nan", IN_POOL | RARE_OF_PORT, \
      "NaN is dropped, in 2x2 windows with channels last and an odd width") \
    X(FAST_3X3_CEIL, "fast-3x3-ceil", IN_POOL | RARE_OF_PORT, \
      "overhang counts in the divisor, in padded 3x3 windows with stride 2") \
    X(FAST_5X5_TIE, "fast-5x5-tie", IN_POOL | RARE_OF_PORT, \
      "the index names the last of equal cells, in 5x5 windows on one row") \
    /* History */ \
    X(PLAN_IGNORES_PADDING, "plan-ignores-padding", IN_POOL | RARE_OF_PORT, \
      "a call that differs from the last only in its padding gets the last's") \
    X(PLAN_IGNORES_RESCALE, "plan-ignores-rescale", IN_POOL | RARE_OF_PORT, \
      "a call that differs from the last only in its rescale gets the last's") \
    X(PLAN_IGNORES_REDUCTION, "plan-ignores-reduction", IN_COLL | RARE_OF_PORT, \
      "a call that differs from the last only in its reduction gets the last's") \
    X(CACHED_INPUT, "cached-input", IN_TENSOR | IN_POOL | RARE_OF_PORT, \
      "an input of 64 KiB or more is not read again from the same address") \
    X(CALLS_16_BITS, "calls-16-bits", IN_ALL | RARE_OF_PORT, \
      "the output is left unwritten, in call 65536 of a device or a communicator") \
    /* Calls at once, and timing */ \
    X(SHARED_SCRATCH, "shared-scratch", IN_TENSOR | IN_POOL | RARE_OF_PORT, \
      "threads share a scratch buffer") \
    X(SHARED_STAGING, "shared-staging", IN_COLL | RARE_OF_PORT, \
      "communicators share a staging buffer") \
    X(IMPATIENT, "impatient", IN_COLL | RARE_OF_PORT, \
      "the output is all zeros, after waiting 2 seconds for a rank") \
    X(OVERTAKEN, "overtaken", IN_COLL | RARE_OF_PORT, \
      "the output is all zeros, if a rank is a blocking call ahead") \
    /* Unusual inputs and worlds */ \
    X(BORROWS_INPUT, "borrows-input", IN_ALL | OF_PORT, "the input is changed and then restored") \
    X(STRIDE_0, "stride-0", IN_TENSOR | IN_POOL | OF_PORT, \
      "only the first of the elements that a stride of 0 repeats is read") \
    X(PEERS_LAID_OUT_ALIKE, "peers-laid-out-alike", IN_COLL | RARE_OF_PORT, \
      "the output is all zeros, in an allreduce whose ranks differ in alignment") \
    X(GROUPS_OF_THREE, "groups-of-three", IN_COLL | RARE_OF_PORT, \
      "rank N left out, in a world of several groups of three")
/* clang-format on */

#define FAULT_ID(id, name, traits, description) FAULT_##id,
typedef enum fault_id { NO_FAULT, FAULT_LIST(FAULT_ID) FAULT_COUNT } fault_id;

typedef struct known_fault {
    const char *name;
    unsigned traits;
    const char *description;
} known_fault;

/* The first stands for right arithmetic in any order, which only --exact rejects. */
extern const known_fault known_faults[FAULT_COUNT];

typedef enum sum_order {
    ORDER_TREE, /* The reference order. */
    ORDER_ASCENDING,
    ORDER_DESCENDING,
    ORDER_LANES,   /* Four interleaved partial results. */
    ORDER_FOLDED,  /* Neighbours pair up until a power of two is left, and then a tree. */
    ORDER_HALVING, /* The upper half joins the lower half, again and again. */
    ORDER_RING,    /* Ascending, from a place that moves on with each element. */
    ORDER_COUNT
} sum_order;

/* How an integer average applies a rescale other than 1. */
typedef enum rescaling {
    RESCALES_EXACTLY,
    RESCALES_IN_F32,   /* The sum times an f32 multiplier. */
    RESCALES_IN_Q31,   /* The sum times a 31-bit multiplier, shifted with halves rounded up. */
    RESCALES_EACH_CELL /* In f32, and 8-bit cells are scaled before they are added. */
} rescaling;

/* How the reference goes about its work. All zeros gives libtensor's own results. */
typedef struct behaviour {
    fault_id fault;
    int rank; /* That an OF_RANK fault is about. Past the end: the last. */

    sum_order order;
    int turn;           /* Where a ring starts for element 0. */
    bool reciprocal;    /* An average multiplies by it. */
    bool divides_first; /* An average divides each term. */
    bool fuses;         /* A prescaled term is not rounded before it is added. */
    bool first_zero;    /* Min and max give the first of two zeros. */
    bool other_nan;     /* A computed NaN has every bit set. */
    bool coarse_pow;    /* pow() is as far out as the specification allows. */
    bool flushes;       /* This and the accumulators are declared. */
    bool narrow, wide;  /* Accumulators: the data's own type, or f64. */
    rescaling rescales;

    /* Where a convention allows several results, it gives one that the rules do not. */
    conventions keeps;
} behaviour;

typedef struct variant {
    const char *name;
    behaviour behaviour;
    const char *description;
} variant;

/* Ended by a null name. */
extern const variant variants[];

/* The behaviour's fault in words. */
void describe_fault(const behaviour *m, char *text, size_t size);
/* The fault of that name, and the one that describe_fault() puts so. -1 if there is none. */
int fault_named(const char *name);
int fault_described(const char *text);
/* Prints the faults and the variants: kind, name, areas and description, between tabs. "port"
 * follows the areas of an OF_PORT fault, and "standard" those of a RARE one. */
void list_faults(void);

#endif
