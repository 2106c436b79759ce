/* Which known fault a wrong output is said to match. */
#include "unit/support.h"

#define REFERENCE CONFORM " run --port reference --tier smoke --port-option "

TestSuite(diagnosis, .timeout = TEST_TIMEOUT);

static void assert_matches(const char *arguments, const char *fault)
{
    const command result = shell(REFERENCE "%s", arguments);
    assert_exit(result, 1);
    assert_contains(result.output, fault);
}

Test(diagnosis, names_faults_of_tensors_and_of_each_pooling_pass)
{
    assert_matches("fault=division-floors 'tensor.divide.*'",
                   "matches: integer division rounds down");
    assert_matches("fault=channel-tail 'pool.avg.*'", "matches: channels past a multiple of 8");
    assert_matches("fault=index-last-tie 'pool.max.*'", "matches: the index names the last");
    assert_matches("fault=gradient-overwrites 'pool.sum_backward.*'", "matches: overlapping");
    assert_matches("fault=unpool-adds 'pool.unpool.*'", "matches: values with equal indices add");
}

/* The port's order is not the reference's, so its wrong sums differ from the fault's own. */
Test(diagnosis, sees_a_fault_through_another_order)
{
    assert_matches("fault=padding-uncounted --port-option variant=lanes 'pool.avg.f32.*'",
                   "matches: include_pad is ignored");
}

/* Each window is [-2, 5, -3] or [-4, -6, -7], of which the second shows the fault. */
static command max_from_zero(int channels, int first_expected)
{
    const command written = shell(
        "echo '{\"cases\": [{\"name\": \"x\", \"op\": \"pool\", \"mode\": \"max\", \"dtype\": "
        "\"f32\","
        "\"kernel\": [3], \"input\": {\"shape\": [1, %d, 6], \"data\": [-2, 5, -3, -4, -6, -7]},"
        "\"expect\": {\"shape\": [1, %d, 2], \"data\": [%d, -4]}}]}' >x.json",
        channels, channels, first_expected);
    assert_exit(written, 0);
    const command result = shell(REFERENCE "fault=max-from-zero --cases x.json");
    assert_exit(result, 1);
    return result;
}

Test(diagnosis, needs_evidence)
{
    cr_assert_null(strstr(max_from_zero(1, 5).output, "matches:"));
    const command result = max_from_zero(100000, 5);
    assert_contains(result.output, "matches: max starts from 0");
}

Test(diagnosis, names_no_fault_for_a_wrong_expectation)
{
    cr_assert_null(strstr(max_from_zero(100, 6).output, "matches:"));
}

/* Turns one pass into a failure that looks like the fault's own, and matches nothing. */
static command flushes_and_one_more(const char *data)
{
    const char *const run = REFERENCE "fault=flushes --tier standard 'pool.avg.bf16.*first*.k4.*'";
    return shell(
        "rm -f run.json; %s --json run.json >first;"
        "sed -i '$d; 0,/\\(\\.%s\\..*\"status\":\\)\"pass\"/s//\\1\"fail\","
        "\"message\":\"a value is outside its bound\",\"rule\":\"pool.divisor\"/' run.json &&"
        "%s --json run.json --resume",
        run, data, run);
}

Test(diagnosis, a_fault_of_special_values_does_not_explain_plain_ones)
{
    assert_contains(flushes_and_one_more("special").output, "Finding 1 of 1");
    assert_contains(flushes_and_one_more("random").output, "Finding 2 of 2");
}

#ifdef HAVE_MPI
Test(diagnosis, names_the_rank_that_is_left_out)
{
    assert_matches(
        "fault=rank-left-out --port-option rank=3 --ranks 5 'coll.allreduce.sum.[fi]32.*'",
        "matches: rank 3 left out");
}

Test(diagnosis, names_another_order_under_exact)
{
    assert_matches("variant=descending --exact --ranks 5 'coll.allreduce.sum.f32.*'",
                   "matches: the terms are combined in another order");
}
#endif
