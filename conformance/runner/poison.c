#include "poison.h"

#include "base/util.h"

/* A NaN with a telling payload, unless a NaN would be right. A type without infinity has no
 * payload, and a right result near its limit may be NaN, so it gets a large number of the wrong
 * sign. */
uint64_t poison_for(tensor_dtype dtype, uint64_t expected)
{
    const uint64_t mask = all_bits(dtype);
    if (!is_float(dtype))
        return (expected ^ UINT64_C(0xa5a5a5a5a5a5a5a5)) & mask;
    if (format_of(dtype)->lacks_infinity)
        return dtype_table[dtype].poison | (~expected & (mask / 2 + 1));
    return is_nan(dtype, expected) ? UINT64_C(0x5a5a5a5a5a5a5a5a) & mask
                                   : dtype_table[dtype].poison;
}

sample sample_poison(const sample *s)
{
    sample poison = *s;
    poison.runs = scratch(s->run_count * sizeof *poison.runs);
    for (int i = 0; i < s->run_count; i++) {
        const run *r = &s->runs[i];
        void *values = scratch(r->period * tensor_dtype_size(s->dtype));
        for (int64_t j = 0; j < r->period; j++)
            store_bits(s->dtype, values, j,
                       poison_for(s->dtype, load_bits(s->dtype, r->values, j)));
        poison.runs[i] =
            (run){.count = r->count, .period = r->period, .phase = r->phase, .values = values};
    }
    return poison;
}
