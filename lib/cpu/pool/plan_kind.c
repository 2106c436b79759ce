/* Chooses a plan's arithmetic: the kind of fold kernel, and the width of an integer sum. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

#define PARTIAL_KIND(name, dtype, partial, is_max, partial_kind) TENSOR_CPU_##partial_kind,
static const tensor_cpu_kind partial_kinds[] = {TENSOR_CPU_KINDS(PARTIAL_KIND)};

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
    plan->addend -= lift + lift % 2;
    plan->shifts = tensor_cpu_max(cells, divisor) > 16;
}

/* The narrowest integer in which the kernels can sum and divide exactly. */
static int integer_sum_size(tensor_cpu_plan *plan, double cells, double divisor)
{
    plan->addend = plan->request->zero_point;
    if (plan->size == 1 && cells <= 125 && divisor <= 125) {
        plan_16_bit_division(plan, cells, divisor);
        return 2;
    }
    if (plan->size == 1 && cells <= 0x1p23 && divisor < 0x1p31)
        return 4;
    plan->divides_late = cells > (plan->size == 1 ? 0x1p42 : 0x1p18) || divisor > 0x1p50;
    return 8;
}

/* `partial` is the size of a partial result. */
static tensor_cpu_kind kind_of(tensor_dtype dtype, bool is_max, int partial)
{
    switch (dtype) {
    case TENSOR_F16: return is_max ? TENSOR_CPU_MAX_F16 : TENSOR_CPU_SUM_F16;
    case TENSOR_BF16: return is_max ? TENSOR_CPU_MAX_BF16 : TENSOR_CPU_SUM_BF16;
    case TENSOR_F32: return is_max ? TENSOR_CPU_MAX_F32 : TENSOR_CPU_SUM_F32;
    case TENSOR_F64: return is_max ? TENSOR_CPU_MAX_F64 : TENSOR_CPU_SUM_F64;
    case TENSOR_I8:
        return is_max         ? TENSOR_CPU_MAX_I8
               : partial == 2 ? TENSOR_CPU_SUM_I8_IN_16
               : partial == 4 ? TENSOR_CPU_SUM_I8_IN_32
                              : TENSOR_CPU_SUM_I8_IN_64;
    case TENSOR_U8:
        return is_max         ? TENSOR_CPU_MAX_U8
               : partial == 2 ? TENSOR_CPU_SUM_U8_IN_16
               : partial == 4 ? TENSOR_CPU_SUM_U8_IN_32
                              : TENSOR_CPU_SUM_U8_IN_64;
    case TENSOR_I32: return is_max ? TENSOR_CPU_MAX_I32 : TENSOR_CPU_SUM_I32_IN_64;
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
    case TENSOR_BOOL: break; /* The library refuses to pool these. */
    }
    __builtin_unreachable();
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
    plan->kind = kind_of(dtype, is_max, plan->partial);
    plan->partial_kind = partial_kinds[plan->kind];
    plan->lane_bits = __builtin_ctz(plan->cpu->vector_bytes / plan->partial);
}
