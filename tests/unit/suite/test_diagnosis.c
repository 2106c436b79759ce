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

/* Most of these quotients are 0, as the library's own outputs are at first. */
Test(diagnosis, right_zeros_are_no_evidence_that_nothing_was_written)
{
    const command c = shell(CONFORM " run 'tensor.divide.u16.*.owned' --tier smoke --no-rerun "
                                    "--port reference --port-option fault=vector-tail");
    assert_exit(c, 1);
    cr_assert_null(strstr(c.output, "matches:"));
}

#define STANDARD CONFORM " run --port reference --no-rerun --json run.jsonl --port-option "

Test(diagnosis, a_tile_seam_is_one_finding_with_its_shape_and_all_its_cases)
{
    command c = shell(
        STANDARD "fault=tile-seam 'pool.*293*.extent' 'pool.max.*.k9x9.*.extent' --max-bytes 80K");
    assert_contains(c.output, "Finding 1 of 1");
    assert_contains(c.output, "only every 64th column, from column 63 on");
    assert_contains(c.output, "pool.max pool.avg pool.sum pool.lp");
    c = shell("sed -n 's/.*\"name\":\\(\"pool[^\"]*\"\\),\"status\":\"fail\".*/\\1/p' run.jsonl "
              ">failed && "
              "tail -n 1 run.jsonl | sed 's/.*\"id\":\"wrong-pool.avg.*\"cases\":[[]//; s/].*//' | "
              "tr , '\\n' | diff - failed");
    assert_exit(c, 0);
}

/* With 257 images, it computes only the first. */
Test(diagnosis, a_batch_that_wraps_is_not_taken_for_another_fault)
{
    const command c =
        shell("echo '{\"cases\": [{\"name\": \"x\", \"op\": \"pool\", \"mode\": \"max\", "
              "\"dtype\": \"f32\","
              "\"kernel\": [2], \"input\": {\"shape\": [257, 1, 2], \"data\": [1, 2]},"
              "\"expect\": {\"shape\": [257, 1, 1], \"data\": [2]}}]}' >x.json; " STANDARD
              "fault=batch-8-bits --cases x.json");
    assert_contains(c.output, "never written; everything from batch 1 on");
    assert_contains(c.output, "memory.outputs");
    cr_assert_null(strstr(c.output, "matches:"));
}

#ifdef HAVE_MPI
Test(diagnosis, names_the_rank_that_is_left_out)
{
    assert_matches(
        "fault=rank-left-out --port-option rank=3 --ranks 5 'coll.allreduce.sum.[fi]32.*'",
        "matches: rank 3 left out");
}

Test(diagnosis, names_the_only_rank_that_is_wrong)
{
    assert_matches("fault=flips-a-bit --port-option rank=1 --ranks 3 'coll.allgather.move.f32.*'",
                   "a single flipped bit, number 30; only rank 1 is wrong");
}

Test(diagnosis, a_wrong_value_after_a_refusal_joins_the_other_wrong_values)
{
    const command c = shell(STANDARD "fault=flips-a-bit 'coll.allreduce.sum.f32.*' --tier smoke "
                                     "--ranks 3 --max-bytes 4K; cat run.jsonl");
    assert_contains(c.output, "Finding 1 of 1");
    assert_contains(c.output, "\"call_name\":\"coll.allgather.");
}

Test(diagnosis, names_another_order_under_exact)
{
    assert_matches("variant=descending --exact --ranks 5 'coll.allreduce.sum.f32.*'",
                   "matches: the terms are combined in another order");
}
#endif
