/* The reference's exact reduction against the cases, whose results come from the goldens. */
#include "problems.h"

#include "mpi/collective.h"
#include "runner/cases/catalogue.h"

#include <stdlib.h>

#ifdef HAVE_MPI
/* How many of the legal cases on three ranks the reference fails. */
static int failures(tier t, exact_fault fault)
{
    setenv("TENSOR_GOLDENS", SOURCE_DIR "/golden/data", true);
    selection s = {.tier = t, .edition = EDITION_1_1, .shard = 1, .shards = 1};
    add_pattern(&s.patterns, "coll.allreduce_exact.*");
    catalogue all = catalogue_open(&s, 3);
    case_list list = select_cases(&all, 3);
    int failed = 0;
    cr_assert_geq(list.count, 40);
    for (const test_case *c = list.cases; c < list.cases + list.count; c++) {
        const coll_problem *p = as_collective(c->build(c, 0));
        const sample *expected = p->base.expect;
        bool same = true;
        for (int64_t i = 0; !p->base.expect_error && i < smaller(sample_numel(expected), 50); i++) {
            const uint64_t want = sample_bits(expected, i);
            const uint64_t got = reference_exact(p->base.inputs, 3, p->reduction, fault, i);
            same &= got == want || (is_nan(expected->dtype, got) && is_nan(expected->dtype, want));
        }
        failed += !same;
    }
    case_list_free(&list);
    catalogue_close(&all);
    clear_patterns(&s.patterns);
    return failed;
}

Test(exact, the_reference_gives_the_goldens)
{
    cr_assert_eq(failures(TIER_STANDARD, EXACT_NO_FAULT), 0);
}

Test(exact, the_smoke_tier_catches_every_fault)
{
    for (int fault = EXACT_NO_FAULT + 1; fault < EXACT_FAULT_COUNT; fault++)
        cr_assert_gt(failures(TIER_SMOKE, fault), 0, "fault %d passes", fault);
}
#endif
