/* The benchmark on a port that has counters. */
#include "unit/support.h"

#define BENCH CONFORM " bench --port '" BUILD_DIR "/tests/unit/bin/counting.so' "
#define ROW "drawn.max.f32.channels_last.1x1x2x4.k1x2.s1x2"

Test(counts, a_row_runs_once_and_has_no_time)
{
    const command result = shell(BENCH ROW " --json rows && cat rows && ! grep 'us\"' rows");
    assert_exit(result, 0);
    assert_contains(result.output, "Counts, not times");
    assert_contains(result.output, "bytes     req/B  req/none\n");
    assert_contains(result.output, " 48      0.02         -\n");
    assert_contains(result.output, "\"window\":[1,2]");
    assert_contains(result.output, "\"counts\":{\"requests\":1,\"none\":0}");
    assert_contains(result.output, "\"undefined\":null");
}

Test(counts, a_record_has_its_window_and_there_is_no_summary)
{
    const command result = shell(
        BENCH
        "drawn.avg.f32.channels_last.1x1x4.global drawn.copy.u8.u8.4 "
        "drawn.avg.f32.channels_last.1x1x4.adaptive2 drawn.unpool.f32.channels_last.1x1x9.k3.s3"
        " --json rows >table && ! grep median table && grep -o '\"window\":[^,]*' rows");
    assert_exit(result, 0);
    cr_assert_str_eq(result.output, "\"window\":\"global\"\n\"window\":null\n"
                                    "\"window\":\"adaptive\"\n\"window\":[3]\n");
}

Test(counts, what_needs_times_is_refused)
{
    assert_contains(shell(BENCH ROW " --vs mpi").output, "never timed");
    assert_contains(shell(BENCH ROW " --summary figures").output, "never timed");
    assert_contains(shell(BENCH "'coll.*'").output, "no rows of collectives");
    assert_contains(shell("COUNTS_NOTHING=1 " BENCH ROW).output, "which it does not count");
}
