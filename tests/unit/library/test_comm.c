/* The collectives, through the scenarios of comm-test: Criterion cannot run under mpirun. */
#include "unit/support.h"

#include "comm/tuning.h"
#include "mpi/boundaries.h"

#include <stdio.h>

#define PROGRAM "'" BUILD_DIR "/tests/collectives/comm-test'"

TestSuite(comm, .timeout = TEST_TIMEOUT);

/* `prefix` is a command that runs the launcher. */
static void run_under(const char *prefix, int ranks, const char *scenarios)
{
    const command result = shell("%s " MPIEXEC " -n %d " PROGRAM " %s", prefix, ranks, scenarios);
    const char *last = strrchr(scenarios, ' ');
    char verdict[100];
    snprintf(verdict, sizeof verdict, "%s passed on %d ranks", last ? last + 1 : scenarios, ranks);
    assert_exit(result, 0);
    assert_contains(result.output, verdict);
}

static void run(int ranks, const char *scenarios)
{
    run_under("", ranks, scenarios);
}

Test(comm, results_match_the_model)
{
    run(1, "sweep many-sends");
    run(3, "sweep requests splits p2p");
    run(4, "native"); /* From 4 ranks, Open MPI has another algorithm for calls in place. */
}

Test(comm, f8_matches_the_model_on_one_host_and_on_several)
{
    run(4, "type=f8e4m3 scans stress=800 type=f8e5m2 place=aabb stress=800 placements=1");
}

Test(comm, a_port_of_1_0_is_told_of_no_newer_type)
{
    run(2, "old-ports");
}

Test(comm, refusals_reach_every_rank)
{
    run(5, "mismatches bad-arguments bad-options");
}

Test(comm, shared_memory_survives_random_calls_and_delays)
{
    run(2, "stress=20000");
}

Test(comm, threads_use_their_own_communicators)
{
    run(2, "threads");
}

Test(comm, timeouts_name_the_missing_ranks)
{
    run(4, "timeouts");
}

Test(comm, a_roll_call_leaves_nothing_behind)
{
    run(3, "roll-calls");
}

Test(comm, a_creation_that_timed_out_blocks_no_other)
{
    run(3, "create-late");
}

Test(comm, late_messages_reach_no_later_communicator)
{
    run(3, "late-messages");
}

Test(comm, running_out_of_mpi_communicators_is_an_error_that_says_so)
{
    run(1, "exhaustion");
}

Test(comm, damaged_messages_crash_no_rank)
{
    run(3, "damage=600");
}

Test(comm, requests_advance_on_a_thread_that_then_ends)
{
    run(2, "progress-thread");
}

Test(comm, without_a_thread_each_call_does_all_that_it_can)
{
    run(2, "progress");
}

Test(comm, fused_calls_on_interleaved_views_are_checked_exactly_and_quickly)
{
    run(1, "fused");
}

Test(comm, floating_point_modes_and_read_only_tensors_are_respected)
{
    run(2, "float-modes read-only");
}

Test(comm, mpi_errors_end_the_communicator)
{
    run(2, "mpi-errors");
}

Test(comm, every_allocation_may_fail)
{
    run(3, "allocations");
}

Test(comm, large_tensors_need_no_more_scratch_memory)
{
    run(2, "scratch=80");
}

Test(comm, large_worlds_send_log_p_messages_and_no_more_bytes)
{
    run(64, "traffic absentees");
}

Test(comm, devices_are_staged_or_use_their_own_collectives)
{
    run(3, "devices offloading");
}

Test(comm, hosts_give_the_same_bits_in_any_placement)
{
    run(4, "place=aabb sweep place=abab partial-results place=abcb stress=2000");
    run(7, "place=aaabbbb partial-results placements=3");
}

Test(comm, large_clusters_relay_short_cells)
{
    run(20, "place=aaabcdefghijklmnopqr many-hosts place=aabcdefghijklmnopqrs many-hosts");
}

Test(comm, only_partial_results_leave_a_host)
{
    run(8, "place=aaaabbbb host-traffic=2,1 place=aaaabbcd host-traffic=4,1 "
           "place=aaabbbcc host-traffic=3,2 place=abcdabcd host-traffic=4,2");
}

Test(comm, hosts_keep_refusals_timeouts_and_devices)
{
    run(5, "place=aabbc mismatches bad-arguments timeouts");
    run(3, "place=abb allocations devices damage=200 place=aab damaged-hosts");
}

Test(comm, large_tensors_on_hosts_need_no_more_scratch_memory)
{
    run(3, "place=aab scratch=80");
}

#define OWN_SHM(size)                                                                              \
    "unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=" size " shm /dev/shm && "
/* Keeps MPI's own files out of /dev/shm. */
#define NO_MPI_SHM "OMPI_MCA_btl=self,tcp MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,tcp UCX_NET_DEVICES=lo "

static void need_own_shm(void)
{
    if (shell(OWN_SHM("1m") "true'").status)
        cr_skip_test("this user cannot make a mount namespace");
}

Test(comm, small_dev_shm_means_messages)
{
    need_own_shm();
    run_under(NO_MPI_SHM OWN_SHM("768k") "exec \"$@\"' -", 2, "transport=messages");
    run_under(NO_MPI_SHM OWN_SHM("2m") "exec \"$@\"' -", 2, "transport=window");
    /* At most one of the two hosts gets its segment. */
    run_under(NO_MPI_SHM OWN_SHM("1800k") "exec \"$@\"' -", 4, "place=aabb transport=messages");
}

Test(comm, crash_leaves_nothing_in_dev_shm)
{
    need_own_shm();
    const command result = shell(NO_MPI_SHM OWN_SHM("8m") "\"$@\"; echo left: $(ls -A /dev/shm).' "
                                                          "- " MPIEXEC " -n 2 " PROGRAM " crash");
    assert_contains(result.output, "crashing with a window");
    assert_contains(result.output, "left: .");
}

static bool is_boundary(long bytes)
{
    static const long boundaries[] = {LENGTH_BOUNDARIES};
    for (size_t i = 0; i < sizeof boundaries / sizeof *boundaries; i++)
        if (boundaries[i] == bytes)
            return true;
    return false;
}

/* Some sizes are shared among ranks. The scenario `native` crosses TENSOR_NATIVE_BYTES. */
Test(comm, suite_tests_both_sides_of_every_size)
{
    static const long sizes[] = {
        TENSOR_LINE_BYTES,        TENSOR_CHUNK_BYTES,      TENSOR_STEP_BYTES / 8,
        TENSOR_WHOLE_BYTES / 4,   TENSOR_WHOLE_BYTES / 16, TENSOR_RELAY_BYTES / 2,
        TENSOR_RELAY_BYTES / 4,   TENSOR_RELAY_BYTES / 16, TENSOR_RELAY_PIECE_BYTES,
        TENSOR_RELAY_LIMIT_BYTES, TENSOR_SLOT_BYTES,       TENSOR_SLOT_BYTES / 2,
        TENSOR_SLOT_HEAD_BYTES,   TENSOR_SCAN_BYTES,       TENSOR_EAGER_BYTES,
        TENSOR_PAIR_WHOLE_BYTES,  TENSOR_STREAM_BYTES,     TENSOR_RELAY_CUT_BYTES,
        TENSOR_RELAY_BYTES,       TENSOR_SUBTREES_BYTES,   TENSOR_RAIL_BYTES / 2,
        TENSOR_LONG_CELL_BYTES,   TENSOR_SHORT_CELL_BYTES};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        cr_expect(is_boundary(sizes[i]), "%ld is not in LENGTH_BOUNDARIES", sizes[i]);
}

static command bench(const char *pattern)
{
    const command result =
        shell(CONFORM " bench '%s' --vs mpi --quick --json rows >table && cat rows", pattern);
    assert_exit(result, 0);
    assert_contains(result.output, "\"peer_us\"");
    cr_assert(!strstr(result.output, "null"), "%s", result.output);
    return result;
}

Test(comm, benchmark_verifies_and_reports_each_kind_of_row)
{
    static const char *const names[] = {
        "coll.allreduce.f32.1KiB",      "coll.broadcast.f32.1KiB",    "coll.reduce.f32.1KiB",
        "coll.allgather.f32.1KiB",      "coll.alltoall.f32.1KiB",     "more.allreduce.bf16.1KiB",
        "coll.reduce_scatter.f32.1KiB", "more.allreduce.tcp.f32.1KiB"};
    const command result = bench("*.1KiB");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_contains(result.output, names[i]);
}

Test(comm, large_fused_call_is_benchmarked)
{
    assert_contains(bench("*.f32.resnet50").output, "more.allreduce_group.f32.resnet50");
}
