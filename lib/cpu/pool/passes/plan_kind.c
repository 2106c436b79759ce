/* Chooses a plan's arithmetic: the kind of fold kernel, and the width of an integer sum. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

#define PARTIAL_KIND(name, dtype, partial, is_max, partial_kind) TENSOR_CPU_##partial_kind,
static const tensor_cpu_kind partial_kinds[] = {TENSOR_CPU_KINDS(PARTIAL_KIND)};

/* For each type: its max, and then its sums by the bytes in a partial result. */
#define KIND(name, dtype, partial, is_max, ...)                                                    \
    [TENSOR_##dtype][(is_max) ? 0 : (partial)] = TENSOR_CPU_##name,
static const unsigned char kinds[TENSOR_DTYPE_COUNT][sizeof(int64_t) + 1] = {
    TENSOR_CPU_PLAIN_KINDS(KIND) TENSOR_CPU_CONVERTING_KINDS(KIND)};

/* Fails to compile if a type can be pooled but has no kind. */
#define BIT(name, dtype, ...) | 1 << TENSOR_##dtype
#define HAS_KIND(type, name, size, kind, accumulator, poolable, ...)                               \
    _Static_assert(!(poolable) || TYPES_WITH_KINDS >> TENSOR_##type & 1,                           \
                   "fold.h needs the kinds of " name);
enum { TYPES_WITH_KINDS = 0 TENSOR_CPU_PLAIN_KINDS(BIT) TENSOR_CPU_CONVERTING_KINDS(BIT) };
TENSOR_DTYPES(HAS_KIND)

static double largest_divisor(const tensor_cpu_plan *plan, double cells)
{
    const tensor_port_pool *request = plan->request;
    if (request->mode != TENSOR_POOL_AVG)
        return 1;
    double padded = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        padded *= tensor_cpu_max(plan->forward[a].given.kernel, plan->forward[a].taps);
    return request->divisor ? (double)request->divisor : request->include_pad ? padded : cells;
}

/* In 16 bits the kernels divide without a sign, so the quotient is first lifted by an even number
 * that makes it positive. */
static void plan_16_bit_division(tensor_cpu_plan *plan, int64_t cells, int64_t divisor)
{
    const tensor_port_pool *request = plan->request;
    const bool is_mean = request->mode == TENSOR_POOL_AVG && !request->divisor;
    const int64_t depth =
        request->zero_point - (tensor_dtype_is_signed(request->dtype) ? INT8_MIN : 0);
    const int64_t lift = is_mean ? depth : tensor_cpu_ceil(depth * cells, divisor);
    plan->lift = lift + lift % 2;
    plan->addend -= plan->lift;
    plan->shifts = tensor_cpu_max(cells, divisor) > 16;
}

/* The narrowest integer in which the kernels can sum and divide exactly. They rescale in f64, whose
 * 53 bits must hold the product of a sum and an f32 with one to spare. */
static int integer_sum_size(tensor_cpu_plan *plan, double cells, double divisor)
{
    const bool rescales = plan->request->rescale != 1;
    plan->addend = plan->request->output_zero_point;
    plan->largest_sum = cells * (INT64_C(1) << 8 * plan->size);
    if (plan->size == 1 && !rescales && cells <= 125 && divisor <= 125) {
        plan_16_bit_division(plan, cells, divisor);
        return 2;
    }
    if (plan->size <= 2 && plan->largest_sum <= (rescales ? 0x1p28 : 0x1p31) && divisor < 0x1p31)
        return 4;
    plan->divides_late = rescales || plan->largest_sum > 0x1p50 || divisor > 0x1p50;
    if (plan->divides_late)
        plan->addend = 0;
    return 8;
}

void tensor_cpu_choose_kind(tensor_cpu_plan *plan)
{
    const tensor_dtype dtype = plan->request->dtype;
    const bool is_max = plan->request->mode == TENSOR_POOL_MAX;
    const double cells =
        (double)plan->forward[D].taps * plan->forward[H].taps * plan->forward[W].taps;
    const double divisor = largest_divisor(plan, cells);
    plan->size = plan->partial = tensor_cpu_size(dtype);
    if (is_max) {
        plan->identity = tensor_dtype_is_unsigned(dtype) ? 0 : (uint64_t)1 << (8 * plan->size - 1);
    } else if (tensor_dtype_is_float(dtype)) {
        plan->partial = tensor_cpu_accumulator_size(dtype);
    } else {
        plan->partial = integer_sum_size(plan, cells, divisor);
    }
    plan->kind = kinds[dtype][is_max ? 0 : plan->partial];
    plan->partial_kind = partial_kinds[plan->kind];
    plan->lane_bits = __builtin_ctz(plan->cpu->vector_bytes / plan->partial);
}
