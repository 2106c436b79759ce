/* The NCCL adapter on the double, and the double's own strictness. */
#include "unit/support.h"

#include "base/util.h"

#define DOUBLE "'" BUILD_DIR "/tests/unit/bin/nccl-double.so'"
#define RUN CONFORM " run --no-rerun --port " DOUBLE " "
#define RUN_DOUBLE RUN "--port-option library=" DOUBLE " --port-option prefix=double "
#define ONE_CASE "'coll.barrier.*' --tier smoke --ranks 1 "

TestSuite(nccl, .timeout = TEST_TIMEOUT);

static command play(const char *environment, int ranks, const char *scene)
{
    return shell("%s timeout 120 " MPIEXEC " -n %d '" BUILD_DIR
                 "/tests/unit/bin/nccl-scenes' " DOUBLE " %s",
                 environment, ranks, scene);
}

static void assert_scene(const char *environment, int ranks, const char *scene,
                         const char *const *lines)
{
    const command result = play(environment, ranks, scene);
    assert_exit(result, 0);
    for (; *lines; lines++)
        assert_contains(result.output, *lines);
}

#define LINES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* ---- The double ---- */

Test(nccl, the_double_refuses_a_send_to_oneself_in_another_group_than_its_receive)
{
    assert_scene("", 1, "self_apart",
                 LINES("together: success", "together: the stream is idle",
                       "apart: a send to oneself and its receive are not in one group"));
}

Test(nccl, the_double_blocks_ranks_that_both_send_first)
{
    assert_scene("", 2, "sends_first",
                 LINES("together: the stream is idle", "apart: the stream is stuck",
                       "aborted: the stream is idle"));
}

Test(nccl, the_double_has_launched_nothing_while_it_is_in_progress)
{
    assert_scene("", 2, "too_soon",
                 LINES("unconnected: in progress", "an early event: the stream is idle",
                       "the next call: the communicator is still in progress"));
}

Test(nccl, the_double_refuses_unlike_calls_a_shared_gpu_and_an_unsafe_abort)
{
    assert_scene("", 2, "mismatch", LINES("min and max: the ranks' calls do not match"));
    assert_scene("NCCL_MULTI_RANK_GPU_ENABLE=0", 2, "just_join", LINES("ranks share a GPU"));
    const command result = play("", 1, "blocking_abort");
    cr_assert_neq(result.status, 0);
    assert_contains(result.output, "only a non-blocking communicator can be aborted safely");
}

/* ---- The adapter ---- */

/* NCCL adds and multiplies 8-bit floats in their own type, which the rules do not allow. */
Test(nccl, the_smoke_tier_passes_with_the_profile)
{
    const command result = shell(RUN_DOUBLE "'coll.*' --tier smoke --ranks 1,2,3,4 --profile nccl "
                                            "--exclude 'coll.allreduce.*.f8*'");
    assert_exit(result, 0);
    assert_contains(result.output, "nccl-double.so 23000");
    assert_contains(result.output, "scans: the library has no such operation");
    cr_assert_null(strstr(result.output, "share a GPU"), "%s", result.output);
}

Test(nccl, two_ranks_reduce_8_bit_floats_and_the_average_needs_its_convention)
{
    static const char cases[] =
        RUN_DOUBLE "'coll.allreduce.*.f8*.random.*' --ranks 2 --max-bytes 1K";
    assert_exit(shell("%s --profile nccl", cases), 0);
    assert_exit(shell("grep -v coll.avg '" SOURCE_DIR "/conformance/ports/nccl.profile' >less"), 0);
    const command result = shell("%s --profile ./less", cases);
    assert_exit(result, 1);
    assert_contains(result.output, "FAIL coll.allreduce.avg.f8");
}

Test(nccl, sends_receives_and_collectives_may_start_in_any_order)
{
    assert_scene("", 2, "crossing", LINES("rank 0: all arrived", "rank 1: all arrived"));
    assert_scene("", 3, "crossing", LINES("rank 0: all arrived", "rank 2: all arrived"));
}

Test(nccl, a_stall_times_out_and_a_new_communicator_works)
{
    assert_scene("NCCL_DOUBLE_FAULT='launch stalls'", 2, "twice",
                 LINES("rank 0: timed out", "rank 1: timed out"));
    assert_scene("NCCL_DOUBLE_FAULT='kernel stalls'", 2, "twice",
                 LINES("rank 0: timed out", "rank 1: timed out"));
    assert_scene("NCCL_DOUBLE_FAULT='init stalls'", 2, "twice timeout=3",
                 LINES("NCCL made no communicator in 3 s"));
}

Test(nccl, an_error_reaches_every_rank_and_a_new_communicator_works)
{
    static const char *const rows[][3] = {
        {"NCCL_DOUBLE_FAULT='id fails'", "ncclGetUniqueId: system error", "another rank failed"},
        {"NCCL_DOUBLE_FAULT='init fails'", "communicator: system error", "NCCL failed on rank 1"},
        {"NCCL_DOUBLE_FAULT='launch fails'", "error: failing as asked", "NCCL failed on rank 1"},
        {"NCCL_DOUBLE_FAULT='kernel fails'", "error: failing as asked", "NCCL failed on rank 1"}};
    for (int i = 0; i < COUNT(rows); i++)
        assert_scene(rows[i][0], 2, "twice", LINES(rows[i][1], rows[i][2]));
}

Test(nccl, ranks_share_a_gpu_only_where_nccl_lets_them)
{
    static const char old[] = "NCCL_DOUBLE_VERSION=22809", refused[] = "ranks that share a GPU";
    assert_scene(old, 2, "twice", LINES(refused));
    assert_scene(old, 2, "twice loopback=on", LINES("rank 0: summed", "rank 1: summed"));
    assert_scene("NCCL_MULTI_RANK_GPU_ENABLE=0", 2, "twice", LINES(refused));
}

Test(nccl, a_bad_option_or_library_is_explained)
{
    static const char *const rows[][2] = {
        {RUN ONE_CASE "--port-option library=./none.so", "name the library with library=FILE"},
        {RUN ONE_CASE "--port-option library=" DOUBLE, "has no function ncclGetVersion; say how"},
        {RUN_DOUBLE ONE_CASE "--port-option cublas=off", "they are library, prefix, loopback and"},
        {RUN ONE_CASE "--port-option loopback=yes", "loopback is on or off, not \"yes\""},
        {RUN ONE_CASE "--port-option timeout=3s", "timeout is a number of seconds above 0"},
        {"NCCL_COMM_BLOCKING=1 " RUN_DOUBLE ONE_CASE, "NCCL_COMM_BLOCKING: unset it"}};
    for (int i = 0; i < COUNT(rows); i++) {
        const command result = shell("%s", rows[i][0]);
        assert_exit(result, 2);
        assert_contains(result.output, rows[i][1]);
    }
}

Test(nccl, the_report_has_a_checksum_of_the_library_that_was_loaded)
{
    assert_exit(shell("cp " DOUBLE " one.so && cp one.so two.so && echo >>two.so"), 0);
    shell("for name in one two; do " RUN "'tensor.copy.*' --tier smoke --shard 1/50 --json report "
          "--port-option library=./$name.so --port-option prefix=double; "
          "grep -o '\"libraries_sha256\":\"[0-9a-f]*' report >$name; rm report; done");
    assert_exit(shell("test -s one && test -s two && ! cmp one two"), 0);
}
