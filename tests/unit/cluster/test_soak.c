/* `tensor-conform soak` as a program, on hosts that are only pretended. Faults in speed, and those
 * below MPI, are for tests/cluster/check-soak. */
#include "unit/support.h"

TestSuite(soak, .timeout = TEST_TIMEOUT);

#define SOAK CONFORM " soak --max-bytes 64K --json soak.jsonl "
#define WITH_FAULT "env LD_PRELOAD=\"$LD_PRELOAD\":'" BUILD_DIR "/tests/cluster/pmpi-faults.so' "
#define ON_THREE_HOSTS(fault) MPIEXEC " -n 3 " WITH_FAULT "PRETEND_HOSTS=1 FAULT='" fault "' " SOAK

/* The suspects of a kind in the report, each as its hosts and its cause. */
static const char *named(const char *kind)
{
    return shell("tail -n 1 soak.jsonl | grep -o "
                 "'\"hosts\":[^{}]*\"kind\":\"%s\",\"cause\":\"[a-z]*\"'"
                 " | sed 's/\"kind\":\"[a-z]*\",//; s/\"[a-z]*\"://g; s/[][\"]//g'",
                 kind)
        .output;
}

#define assert_named(kind, expected)                                                               \
    do {                                                                                           \
        const char *found = named(kind);                                                           \
        cr_assert_str_eq(found, expected, "it names \"%s\"", found);                               \
    } while (0)

Test(soak, one_healthy_host_passes_and_says_that_no_link_was_tested)
{
    const command c = shell(SOAK "--ranks 2 --duration 2s --html soak.html");
    assert_exit(c, 0);
    assert_contains(c.output, "Only one host took part");
    assert_contains(c.output, " left: ");
    assert_contains(c.output, "busbw");
    assert_contains(shell("tail -n 1 soak.jsonl").output, "\"suspects\":[]");
    assert_exit(shell(CONFORM " report soak.jsonl --html again.html && cmp soak.html again.html"),
                0);
}

Test(soak, a_floor_holds_also_on_one_host_and_on_a_port)
{
    assert_exit(shell(SOAK "--ranks 2 --duration 3s --port queued --min-bandwidth 5000"), 1);
    assert_contains(named("slow"), ",bandwidth\n");
    assert_contains(shell("tail -n 1 soak.jsonl").output, "\"errors\":0,");
}

Test(soak, an_error_of_mpi_is_quoted_also_on_a_port)
{
    const command c =
        shell("LD_PRELOAD=\"$LD_PRELOAD\":'" BUILD_DIR "/tests/cluster/failing-barrier.so' " SOAK
              "--ranks 2 --duration 2s --port queued");
    assert_exit(c, 1);
    assert_contains(c.output, "topology");
}

Test(soak, a_host_that_damages_every_message_cannot_damage_the_verdict)
{
    const command c = shell(ON_THREE_HOSTS("flip-send host=n1") "--duration 2s");
    assert_exit(c, 1);
    assert_named("corrupt", "n1,path\n");
    assert_contains(shell("tail -n 1 soak.jsonl").output, "\"finished\":true");
}

Test(soak, bad_arithmetic_is_told_from_a_bad_path)
{
    assert_exit(shell(ON_THREE_HOSTS("flip-recv host=n3 calls=reductions every=3") "--duration 2s"),
                1);
    assert_named("corrupt", "n3,arithmetic\n");
}

Test(soak, it_goes_on_after_a_lost_message_until_it_knows_the_host)
{
    assert_exit(
        shell(ON_THREE_HOSTS("drop host=n2 calls=p2p least=32768") "--duration 6s --timeout 9"), 1);
    assert_named("silent", "n2,stall\n");
}

Test(soak, another_host_writes_the_report_when_the_leaders_freezes)
{
    assert_exit(shell(ON_THREE_HOSTS("stop host=n1 parent=1 after=1") "--timeout 4"), 1);
    assert_named("silent", "n1,unreachable\n");
}

Test(soak, a_rank_that_hangs_is_named_and_not_those_that_wait)
{
    assert_exit(shell("FAULT='hang host=n2 after=1' PRETEND_HOSTS=1 " WITH_FAULT SOAK
                      "--ranks 3 --timeout 4"),
                1);
    assert_named("silent", "n2,hang\n");
}

Test(soak, a_rank_that_crashes_is_named_also_after_the_last_round)
{
    assert_exit(shell(ON_THREE_HOSTS("crash-last host=n1") "--duration 0.5s"), 1);
    assert_named("silent", "n1,crash\n");
    assert_exit(shell(ON_THREE_HOSTS("crash host=n3 after=1")), 1);
    assert_named("silent", "n3,crash\n");
}

Test(soak, a_host_on_which_mpi_does_not_start_is_named)
{
    assert_exit(shell(ON_THREE_HOSTS("hang-init host=n2") "--timeout 2"), 1);
    assert_named("silent", "n2,hang\n");
}

Test(soak, an_interrupted_soak_names_nobody_and_does_not_pass)
{
    const command c = shell(SOAK "--ranks 2 & until grep -qs '\"rounds\":[1-9]' soak.jsonl; do "
                                 "sleep 0.1; done; kill $!; wait $!");
    assert_exit(c, 143);
    assert_contains(c.output, "INCOMPLETE");
    assert_contains(shell("tail -n 1 soak.jsonl").output, "\"suspects\":[]");
}

Test(soak, a_soak_that_tested_nothing_leaves_no_pass)
{
    static const char *const attempts[][2] = {
        {SOAK "--ranks 2 --duration 0.000001s", "Only 0 of 1 pairs were tested"},
        {SOAK "--launcher false", "the end of the launch, with status 1"},
        {MPIEXEC " -n 1 " SOAK, "at least two ranks"},
        {MPIEXEC " -n 2 " SOAK "--port reference --port-option no=such", "cannot open reference"},
    };
    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) {
        write_file("soak.jsonl", "{\"type\":\"summary\",\"verdict\":\"pass\"}\n");
        const command c = shell("%s", attempts[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, attempts[i][1]);
        assert_contains(shell("tail -n 1 soak.jsonl").output, "\"verdict\":\"incomplete\"");
    }
}

Test(soak, a_host_that_was_offered_and_got_no_rank_is_no_pass)
{
    const command c = shell("SLURM_JOB_NUM_NODES=2 " SOAK "--ranks 2 --duration 1s");
    assert_exit(c, 2);
    assert_contains(c.output, "1 of the 2 hosts on offer got no rank");
}

Test(soak, bad_options_are_refused_with_their_cause)
{
    static const char *const refused[][2] = {
        {"--duration 10x", "such as 90s"},      {"--duration nan", "such as 90s"},
        {"--duration -1m", "such as 90s"},      {"--min-bandwidth 100Gbit", "number of GB/s"},
        {"--ranks 2,4", "one rank count"},      {"--max-bytes 8", "at least 1K"},
        {"--timeout 0.1", "at least 1 second"}, {"'coll.*'", "takes no pattern"},
    };
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        const command c = shell(CONFORM " soak %s", refused[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, refused[i][1]);
    }
}
