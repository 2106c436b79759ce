/* The divisors of averages, in the forms that the kernels use. */
#include "core/requantise.h"
#include "plan.h"

#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

/* The weight for divide_16() in kernels/fold/kinds.h. With a shift, the inverse is exact for
 * dividends below 2^15. Without one, it is exact for the sums of up to 16 cells. A factor of 2^16
 * does not fit, so 2^16 - 1 is used: that takes 1 off the product, and the bias makes up for it. */
static tensor_cpu_weight weight_16(const tensor_cpu_plan *plan, int64_t divisor, int64_t bias)
{
    const int shift = plan->shifts && divisor > 2 ? 31 - __builtin_clz(divisor - 1) : 0;
    const int64_t lift = plan->lift + (plan->shifts && !shift);
    tensor_cpu_weight weight;
    weight.word[TENSOR_CPU_INVERSE] =
        tensor_cpu_min(tensor_cpu_ceil(INT64_C(65536) << shift, divisor), UINT16_MAX);
    weight.word[TENSOR_CPU_BIAS] = bias - lift * divisor - (divisor - 1) / 2 - (divisor == 1);
    weight.word[TENSOR_CPU_EVEN] = divisor % 2 == 0;
    weight.word[TENSOR_CPU_SHIFT] = tensor_cpu_min(65536 >> shift, UINT16_MAX);
    return weight;
}

static uint64_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The factors for divide_32() in kernels/fold/kinds.h. They are far enough apart to enclose the
 * exact product in spite of three roundings. A power of two needs no margin while products are
 * exact. */
static void enclose_factor(const tensor_cpu_plan *plan, double divisor, tensor_cpu_weight *weight)
{
    /* Any larger factor saturates whatever is not 0, and is left to the exact division. */
    const double rescale = plan->request->rescale;
    const double factor = rescale < 0x1p30 * divisor ? rescale / divisor : 0x1p30;
    const bool is_exact = bits_of((float)factor) % (1 << 23) == 0 &&
                          (float)factor * divisor == rescale && plan->largest_sum <= 0x1p24 &&
                          plan->largest_sum * factor < 0x1p22;
    const double margin = is_exact ? 0 : 0x1p-21;
    weight->word[TENSOR_CPU_LOW] = bits_of((float)(factor * (1 - margin)));
    weight->word[TENSOR_CPU_HIGH] = bits_of((float)(factor * (1 + margin)));
}

static tensor_cpu_weight make_weight(const tensor_cpu_plan *plan, double divisor, int64_t cells)
{
    tensor_cpu_weight weight = {{0}};
    const int64_t bias = plan->request->zero_point * cells;
    if (plan->request->dtype == TENSOR_F64) {
        memcpy(weight.word, &(double){1 / divisor}, sizeof(double));
    } else if (tensor_dtype_is_float(plan->request->dtype)) {
        weight.word[TENSOR_CPU_SCALE] = bits_of((float)(1 / divisor));
    } else if (plan->partial == 2) {
        weight = weight_16(plan, (int64_t)divisor, bias);
    } else {
        weight.word[TENSOR_CPU_DIVISOR] = (int64_t)divisor;
        weight.word[TENSOR_CPU_BIAS] = bias;
        enclose_factor(plan, divisor, &weight);
    }
    return weight;
}

/* One axis's factor of the divisor. An explicit divisor is all on the last. */
static int64_t factor(const tensor_port_pool *request, int axis, int64_t count, int64_t padded)
{
    if (request->mode != TENSOR_POOL_AVG)
        return 1;
    if (request->divisor)
        return axis == W ? request->divisor : 1;
    return request->include_pad ? padded : count;
}

tensor_cpu_weight tensor_cpu_weight_of(const tensor_cpu_plan *plan,
                                       const tensor_cpu_stretch *const *stretches)
{
    double divisor = 1;
    int64_t cells = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        divisor *= factor(plan->request, a, stretches[a]->count, stretches[a]->padded);
        cells *= stretches[a]->count;
    }
    return make_weight(plan, divisor, cells);
}

void tensor_cpu_plan_weights(tensor_cpu_plan *plan)
{
    tensor_cpu_stretch first[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_port_span span = tensor_port_window(&plan->forward[a].given, 0);
        first[a] = (tensor_cpu_stretch){.count = span.count, .padded = span.padded};
    }
    plan->unit_weight = make_weight(plan, 1, 0);
    if (plan->request->mode == TENSOR_POOL_AVG && !plan->divides_late)
        plan->weight =
            tensor_cpu_weight_of(plan, (const tensor_cpu_stretch *[]){first, first + H, first + W});
}

static bool is_uniform(const tensor_port_pool *request, const tensor_cpu_range *ranges)
{
    bool uniform = true;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_cpu_stretch *first = ranges[a].stretches;
        for (const tensor_cpu_stretch *s = first + 1; s < first + ranges[a].count; s++)
            uniform &= factor(request, a, s->count, s->padded) ==
                           factor(request, a, first->count, first->padded) &&
                       (!request->zero_point || s->count == first->count);
    }
    return uniform;
}

/* Writes the rows of one depth stretch and one height stretch. */
static void weigh_rows(const tensor_cpu_plan *plan, const tensor_cpu_range *ranges,
                       const tensor_cpu_stretch *d, const tensor_cpu_stretch *h, char *table)
{
    const int words = tensor_dtype_is_float(plan->request->dtype) ? 1 : TENSOR_CPU_WEIGHT_WORDS;
    const int64_t pixel = plan->channel_block * plan->partial, row = ranges[W].size * pixel;
    char *const first = table + (d->start * ranges[H].size + h->start) * row;
    for (int64_t i = 0; i < ranges[W].count; i++) {
        const tensor_cpu_stretch *w = &ranges[W].stretches[i];
        const tensor_cpu_weight weight =
            tensor_cpu_weight_of(plan, (const tensor_cpu_stretch *[]){d, h, w});
        for (int k = 0; k < words; k++)
            tensor_cpu_fill(plan->cpu, first + k * plan->table_gap + w->start * pixel,
                            weight.word[k], w->outputs * plan->channel_block, plan->partial);
    }
    for (int k = 0; k < words; k++) {
        char *const from = first + k * plan->table_gap;
        for (int64_t i = 1; i < d->outputs * h->outputs; i++)
            memcpy(from + (i / h->outputs * ranges[H].size + i % h->outputs) * row, from, row);
    }
}

bool tensor_cpu_weigh(const tensor_cpu_plan *plan, const tensor_cpu_range *ranges,
                      tensor_cpu_weight *weight, char *table)
{
    if (is_uniform(plan->request, ranges)) {
        *weight = tensor_cpu_weight_of(plan, (const tensor_cpu_stretch *[]){ranges[D].stretches,
                                                                            ranges[H].stretches,
                                                                            ranges[W].stretches});
        return false;
    }
    for (int64_t d = 0; d < ranges[D].count; d++)
        for (int64_t h = 0; h < ranges[H].count; h++)
            weigh_rows(plan, ranges, &ranges[D].stretches[d], &ranges[H].stretches[h], table);
    return true;
}

/* Saturated to i32. */
static int64_t integer_average(const tensor_port_pool *request, int64_t sum, int64_t cells,
                               int64_t divisor)
{
    const int64_t result = tensor_requantise(sum - (tensor_int128)request->zero_point * cells,
                                             divisor, request->rescale) +
                           request->output_zero_point;
    return tensor_cpu_max(tensor_cpu_min(result, INT32_MAX), INT32_MIN);
}

static void divide_pixel(const tensor_cpu_plan *plan, const int64_t *at, int64_t *sums,
                         int64_t channels)
{
    int64_t divisor = 1, cells = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_port_span span = tensor_port_window(&plan->forward[a].given, at[a]);
        divisor *= factor(plan->request, a, span.count, span.padded);
        cells *= span.count;
    }
    for (int64_t c = 0; c < channels; c++)
        sums[c] = integer_average(plan->request, sums[c], cells, divisor);
}

void tensor_cpu_divide_late(const tensor_cpu_plan *plan, const tensor_cpu_range *ranges, char *tile,
                            int64_t images, int64_t channels)
{
    const int64_t pixels = images * ranges[D].size * ranges[H].size * ranges[W].size;
    for (int64_t i = 0; i < pixels; i++) {
        int64_t at[TENSOR_MAX_SPATIAL], rest = i;
        for (int a = W; a >= D; rest /= ranges[a--].size)
            at[a] = ranges[a].begin + rest % ranges[a].size;
        divide_pixel(plan, at, (int64_t *)tile + i * channels, channels);
    }
}
