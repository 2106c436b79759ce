/* A case file is refused, or its cases can be run. */
#include "fuzz.h"

#include "runner/case_file.h"
#include "runner/port_under_test.h"

#include <stdlib.h>

#define MOST_ELEMENTS 4096

static bool is_small(const sample *s)
{
    for (int i = 0; s->strides && i < s->ndim; i++)
        if (llabs(s->strides[i]) > MOST_ELEMENTS)
            return false;
    return sample_numel(s) <= MOST_ELEMENTS;
}

static void parse(char *text, size_t size)
{
    json_t *cases = case_file_parse("input", text, size), *entry;
    size_t i;
    json_array_foreach (cases, i, entry) {
        const problem p = case_file_problem("input", entry);
        outcome o = {.rules = problem_rules(&p)};
        const bool small = is_small(p.inputs) && is_small(p.expect) && is_small(&p.grad_output) &&
                           is_small(&p.indices);
        if (small && !p.expect_error && !is_collective(p.op))
            (p.op == OP_POOL ? run_pool_problem : run_tensor_problem)(&p, &o);
        json_decref(outcome_record(&o));
    }
    json_decref(cases);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!port.device)
        port_open(0);
    parse_or_refuse(parse, data, size);
    return 0;
}
