/* A run outlives whatever its port does, and leaves no process behind. */
#include "unit/support.h"

#define ROGUE_RUN                                                                                  \
    CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' --cases '" SOURCE_DIR             \
            "/tests/unit/suite/survival.json' "
#define LOCAL ROGUE_RUN "before victim after "

/* Every process of a run has this test's directory as its own. */
static void assert_none_left(void)
{
    const command left = shell("for p in /proc/[0-9]*; do [ \"$p/cwd\" -ef . ] && "
                               "tr '\\0' ' ' <$p/cmdline | grep -e '--worke[r]'; done; true");
    cr_assert_str_empty(left.output, "%s", left.output);
}

static void assert_charged(command c, const char *heading, const char *cause)
{
    assert_exit(c, 1);
    assert_contains(c.output, heading);
    assert_contains(c.output, cause);
    assert_contains(c.output, "\n2 passed, 1 failed, 0 skipped\n");
}

Test(survival, each_way_of_ending)
{
    static const char *const rows[][3] = {
        {"crash", "CRASH victim", "signal 6"},
        {"kill", "CRASH victim", "signal 9"},
        {"exit", "CRASH victim", "exited with status 0"},
        {"vanish", "CRASH victim", "exited with status 2"},
        {"kill_supervisor", "CRASH victim", "the launch ended"},
        {"hang --timeout 0.5", "TIMEOUT victim", "still running"},
        {"nothing", "FAIL victim", "left unwritten"},
        {"underrun", "FAIL victim", "before the start of the output"},
        {"scribble", "FAIL victim", "the input was changed"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        assert_charged(shell(LOCAL "--port-option do=%s", rows[i][0]), rows[i][1], rows[i][2]);
    assert_none_left();
}

Test(survival, a_port_may_print)
{
    const command c = shell(LOCAL "--port-option do=chatter");
    assert_exit(c, 0);
    assert_contains(c.output, "a line of the port's");
}

Test(survival, a_crash_outside_any_case_is_trouble)
{
    for (int i = 0; i < 2; i++) {
        const command c =
            shell(LOCAL "--port-option do=crash --port-option at=%s", i ? "open" : "close");
        assert_exit(c, 2);
        assert_contains(c.output, "outside any case");
    }
    const command c = shell(LOCAL "--launcher false");
    assert_exit(c, 2);
    assert_contains(c.output, "by \"false\" ended with status 1");
}

Test(survival, fail_fast_stops_at_once)
{
    for (int i = 0; i < 2; i++) {
        const command c =
            shell(LOCAL "--port-option do=nothing --fail-fast %s", i ? "--in-process" : "");
        assert_exit(c, 1);
        assert_contains(c.output, "after 2 of 3 cases\n1 passed, 1 failed");
    }
}

#ifdef HAVE_MPI

Test(survival, a_crash_is_charged_to_its_rank)
{
    assert_charged(shell(ROGUE_RUN "'ranks-*' --port-option do=crash"), "CRASH ranks-victim",
                   "rank       1\n");
    assert_none_left();
}

Test(survival, a_hang_is_charged_to_its_rank)
{
    assert_charged(shell(ROGUE_RUN "'ranks-*' --port-option do=hang --timeout 1"),
                   "TIMEOUT ranks-victim", "rank       1\n");
    assert_none_left();
}

Test(survival, an_interrupt_leaves_nothing_and_can_be_resumed)
{
    const command c =
        shell(ROGUE_RUN
              "'ranks-*' --port-option do=hang --json run.jsonl & "
              "until [ -e hanging ] || ! kill -0 $!; do sleep 0.05; done; kill -INT $!; wait $!");
    assert_exit(c, 130);
    assert_contains(c.output, "stopped");
    assert_none_left();
    assert_contains(shell("tail -n 1 run.jsonl").output, "\"verdict\":\"incomplete\"");
}

Test(survival, under_another_launcher_it_resumes)
{
#define IN_WORLD                                                                                   \
    MPIEXEC " -n 2 " ROGUE_RUN "'ranks-*' --port-option do=crash --json run.jsonl --resume"
    command c = shell(IN_WORLD);
    cr_assert_neq(c.status, 0);
    assert_contains(c.output, "CRASH ranks-victim");
    c = shell(IN_WORLD);
    cr_assert_neq(c.status, 0);
    assert_contains(c.output, "2 passed, 1 failed, 0 skipped");
    cr_assert_str_eq(
        shell("grep -o '\"status\":\"[a-z]*' run.jsonl | cut -c 11- | sort | xargs").output,
        "crash pass pass\n");
}

Test(survival, a_given_world_runs_what_fits_in_it)
{
    command c = shell(MPIEXEC " -n 3 " ROGUE_RUN);
    assert_exit(c, 0);
    assert_contains(c.output, "7 passed, 0 failed, 0 skipped");
    c = shell(MPIEXEC " -n 1 " ROGUE_RUN);
    assert_contains(c.output, "3 unsupported: the case needs more ranks");
}

#endif
