/* However a run ends, it gives its findings and its reports. */
#include "unit/support.h"

#define ROGUE                                                                                      \
    CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' --cases cases.json --no-rerun "   \
            "--junit run.xml --html run.html "
#define LOCAL ROGUE "before victim after --json run.jsonl "
#define UNTIL(file) " & until [ -e " file " ] || ! kill -0 $!; do sleep 0.02; done; "

/* The first case fails, so there is a finding before the port misbehaves. */
static void write_cases(void)
{
    assert_exit(shell("sed '/\"before/s/\\[3\\]}}/[4]}}/' '" SOURCE_DIR
                      "/tests/unit/suite/survival.json' >cases.json"),
                0);
}

TestSuite(early_end, .init = write_cases, .timeout = TEST_TIMEOUT);

static void assert_reports(const char *reason)
{
    assert_exit(shell("grep -q '<failure type=\"fail\"' run.xml && grep -q 'Findings' run.html && "
                      "grep -q '%s' run.xml && grep -q '%s' run.html && "
                      "{ [ ! -e run.jsonl ] || tail -n 1 run.jsonl | "
                      "grep '\"finished\":false.*\"findings\":\\[{.*%s'; } && rm -f run.* waiting",
                      reason, reason, reason),
                0);
}

static void assert_ended(command c, int status, const char *reason, const char *totals)
{
    assert_exit(c, status);
    assert_contains(c.output, "Finding 1 of ");
    assert_contains(c.output, reason);
    assert_contains(c.output, totals);
    assert_reports(reason);
}

Test(early_end, by_a_signal)
{
    static const struct {
        int number;
        const char *reason;
    } rows[] = {{1, "signal 1 "}, {2, "signal 2 "}, {15, "signal 15 "}, {10, "signal 10 "}};
    for (int i = 0; i < 8; i++)
        assert_ended(
            shell("env --default-signal " LOCAL "--port-option do=wait %s" UNTIL(
                      "waiting") "until grep -q '\"fail\"' run.jsonl; do sleep 0.02; done; "
                                 "kill -%d $!; wait $!",
                  i % 2 ? "--in-process" : "", rows[i / 2].number),
            128 + rows[i / 2].number, rows[i / 2].reason, "\n0 passed, 1 failed");
}

Test(early_end, by_a_reader_that_has_gone)
{
    shell("mkfifo pipe; (exec 3<pipe) & exec 4>pipe; wait; "
          "env --default-signal " LOCAL "--port-option do=wait >&4");
    assert_exit(shell("tail -n 1 run.jsonl | grep '\"finished\":false.*signal 13 ' && "
                      "grep 'signal 13 ' run.xml"),
                0);
}

Test(early_end, by_a_launcher_that_stops_working)
{
    write_file("launch", "shift 2; echo >>count; [ $(wc -l <count) -le 2 ] && exec \"$@\"");
    assert_ended(shell(LOCAL "--launcher 'sh launch' --port-option do=crash"), 2,
                 "ended with status 1", "\n0 passed, 2 failed");
}

Test(early_end, by_a_port_that_no_longer_opens)
{
    assert_ended(shell(LOCAL "--port-option do=burn_out"), 2, "a worker could not go on",
                 "\n0 passed, 2 failed");
}

Test(early_end, by_a_failed_device_only_where_no_new_worker_can_start)
{
    assert_ended(shell(LOCAL "--in-process --port-option do=ruin"), 1, "a failure of the device",
                 "\n0 passed, 2 failed");
    const command c = shell(LOCAL "--port-option do=ruin");
    assert_exit(c, 1);
    assert_contains(c.output, "\n1 passed, 2 failed");
}

Test(early_end, by_fail_fast)
{
    assert_ended(shell(LOCAL "--fail-fast"), 1, "fail-fast", "\n0 passed, 1 failed");
}

Test(early_end, by_the_port_in_the_runners_own_process)
{
    assert_ended(shell("ulimit -c 0; " LOCAL "--in-process --port-option do=crash"), 134,
                 "signal 6 ", "\n0 passed, 2 failed");
    assert_ended(shell(LOCAL "--in-process --port-option do=exit"), 2, "called exit",
                 "\n0 passed, 1 failed");
}

Test(early_end, one_report_that_cannot_be_written_does_not_cost_the_others)
{
    const command c = shell(LOCAL "--junit /dev/full");
    assert_exit(c, 2);
    assert_contains(c.output, "Finding 1 of 1");
    assert_exit(shell("grep -q Findings run.html"), 0);
}

#ifdef HAVE_MPI
#define IN_WORLD MPIEXEC " -n 2 " ROGUE "before "

Test(early_end, by_a_crash_on_another_rank_of_a_given_world)
{
    const command c = shell(IN_WORLD "'ranks-*' --port-option do=crash");
    assert_contains(c.output, "CRASH ranks-victim");
    assert_ended(c, c.status ? c.status : 1, "rank 1 ", "\n1 passed, 2 failed");
}

Test(early_end, by_a_hang_on_every_rank_of_a_given_world)
{
    const command c = shell(IN_WORLD "victim --port-option do=hang --timeout 0.2 --json run.jsonl");
    assert_ended(c, c.status ? c.status : 1, "still running", "\n0 passed, 2 failed");
}

Test(early_end, by_a_signal_to_the_launcher_of_a_given_world)
{
    /* This gives back Open MPI's default, a second between SIGTERM and SIGKILL. */
    shell("OMPI_MCA_odls_base_sigkill_timeout=1 " IN_WORLD "'ranks-*' --port-option do=wait "
          "--json run.jsonl" UNTIL("waiting") "kill $!; wait $!");
    assert_reports("signal 15 ");
}
#endif
