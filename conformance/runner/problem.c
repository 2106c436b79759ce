#include "problem.h"

#include "base/util.h"
#include "family.h"

const char *const memory_names[] = {"aligned",    "unaligned", "page_end",  "page_start", "strided",
                                    "reversed",   "owned",     "read_only", "broadcast",  "padded",
                                    "transposed", "permuted",  "mixed",     "allocated"};
ASSERT_COMPLETE(memory_names, MEMORY_COUNT);

problem problem_new(const family *f, tensor_dtype dtype, int ranks)
{
    return (problem){.family = f,
                     .dtype = dtype,
                     .ranks = ranks,
                     .inputs = scratch(ranks * sizeof(sample)),
                     .expect = scratch(ranks * sizeof(sample))};
}

rule problem_rule(const problem *p)
{
    return p->rule ? p->rule : p->family->rule(p);
}

rule_set problem_rules(const problem *p)
{
    const rule_set own = (rule_set)1 << problem_rule(p);
    if (p->expect_error)
        return own | CITE(TENSOR_ERROR);
    return own | CITE(MEMORY_BOUNDS) | CITE(MEMORY_INPUTS) | CITE(MEMORY_OUTPUTS) |
           cite_if(is_f8(p->dtype) || is_f8(p->expect->dtype), CITE(TYPE_F8)) | p->family->rules(p);
}

int64_t problem_bytes(const problem *p)
{
    int64_t most = 0;
    for (int rank = 0; rank < p->ranks; rank++)
        most = larger(most, larger(sample_bytes(&p->inputs[rank]), sample_bytes(&p->expect[rank])));
    return most;
}
