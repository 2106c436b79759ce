/* A case file is refused, or its cases can be run. */
#include "fuzz.h"

#include "kernels/pool/pool.h"
#include "runner/cases/case_file.h"
#include "runner/judge/calls.h"
#include "runner/rank/port_under_test.h"
#include "runner/report/record.h"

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
        const problem *p = case_file_problem("input", entry);
        outcome o = {.rules = problem_rules(p)};
        bool small = is_small(p->inputs) && is_small(p->expect);
        if (p->family == &pool_family)
            small &= is_small(&as_pool(p)->grad_output) && is_small(&as_pool(p)->indices);
        if (small && !p->expect_error && !p->family->uses_ranks)
            run_problem(p, &o);
        const record r = record_of(&o);
        json_decref(record_to_json(&r));
    }
    json_decref(cases);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!port.device)
        port_open(
            &(run_options){.port = {"cpu", .device = -1}, .selection.edition = NEWEST_EDITION}, 0);
    parse_or_refuse(parse, NULL, data, size);
    return 0;
}
