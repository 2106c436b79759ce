/* The runner as a Unix process: what it inherits, and whose time it counts. */
#include "runner/rank/memory_limit.h"
#include "unit/support.h"

#define ROGUE                                                                                      \
    CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' --cases '" SOURCE_DIR             \
            "/tests/unit/suite/survival.json' before victim after "
/* The port waits in one case, until there is a file named "go". */
#define WAITING ROGUE "--port-option do=wait "
#define UNTIL_IT_WAITS "until [ -e waiting ] || ! kill -0 $!; do sleep 0.05; done; "
/* The processes below $!, and itself. */
#define FAMILY                                                                                     \
    "family() { echo $1; for c in $(cat /proc/$1/task/*/children); do family $c; done; }; "        \
    "all=$(family $!); "

TestSuite(process, .timeout = TEST_TIMEOUT);

Test(process, inherited_children_are_left_alone)
{
    write_file("run.sh",
               "mkfifo pipe\ncat pipe >log && touch copied &\n"
               "(sleep 0.1; (until [ -e copied ]; do sleep 0.05; done; touch orphan) &) &\n"
               "exec " WAITING ">pipe\n");
    const command c =
        shell("sh run.sh & " UNTIL_IT_WAITS "sleep 0.5; touch go; wait $! || exit; "
              "for i in $(seq 200); do [ -e orphan ] || sleep 0.05; done; cat log; ls orphan");
    assert_exit(c, 0);
    assert_contains(c.output, "3 passed, 0 failed");
}

Test(process, a_hangup_is_ignored_under_nohup)
{
    command c = shell("nohup " WAITING "& " UNTIL_IT_WAITS FAMILY
                      "kill -HUP $all; sleep 0.3; touch go; wait $!");
    assert_exit(c, 0);
    assert_contains(c.output, "3 passed, 0 failed");
    c = shell("rm go waiting; env --default-signal=HUP " WAITING "& " UNTIL_IT_WAITS
              "kill -HUP $!; wait $!");
    assert_exit(c, 129);
}

Test(process, children_can_be_waited_for_whatever_was_inherited)
{
    assert_exit(shell("env --ignore-signal=CHLD " ROGUE), 0);
    const command c =
        shell("env --ignore-signal=CHLD,TERM --block-signal=CHLD " ROGUE "--port-option do=crash");
    assert_exit(c, 1);
    assert_contains(c.output, "signal 6");
}

Test(process, a_killed_runner_leaves_no_process_and_no_pass)
{
    assert_exit(shell(ROGUE "--junit run.xml --html run.html"), 0);
    const command c =
        shell(WAITING "--junit run.xml --html run.html & " UNTIL_IT_WAITS FAMILY
                      "kill -KILL $!; for p in $all; do "
                      "while grep -qs 'State:.[^Z]' /proc/$p/status; do sleep 0.05; done; done; "
                      "cat run.xml run.html");
    assert_contains(c.output, "<error type=\"incomplete\"");
    assert_contains(c.output, ">Incomplete");
}

Test(process, time_spent_suspended_is_not_charged)
{
    const command c = shell(WAITING "--timeout 2 & " UNTIL_IT_WAITS FAMILY
                                    "kill -STOP $all; sleep 4; kill -CONT $all; sleep 0.3; "
                                    "touch go; wait $!");
    assert_exit(c, 0);
}

/* The bound on this gradient takes seconds to work out, and the port's part a millisecond. */
Test(process, time_spent_judging_is_not_charged)
{
    write_file("slow.json",
               "{\"version\": 1, \"cases\": [{\"name\": \"slow\", \"op\": \"pool\", \"mode\": "
               "\"lp_backward\", \"dtype\": \"f32\", \"global\": true, \"input\": {\"shape\": "
               "[1, 1, 1500], \"data\": [1, 2]}, \"grad_output\": {\"shape\": [1, 1, 1], \"data\": "
               "[1]}, \"expect\": {\"shape\": [1, 1, 1500], \"data\": [7]}}]}");
    const command c = shell(CONFORM " run --cases slow.json --timeout 0.1");
    assert_exit(c, 1);
    assert_contains(c.output, "FAIL slow");
}

#ifdef HAVE_MPI
/* The report is more than a pipe holds, so rank 0 is held up while rank 1 waits for it. */
Test(process, time_spent_waiting_for_a_reader_is_not_charged)
{
    const command c =
        shell("mkfifo pipe; { head -n 2 >/dev/null; sleep 10; cat >rest; } <pipe & " MPIEXEC
              " -n 2 " CONFORM
              " run 'coll.allreduce.*.r2.*' --edition 1.0 --timeout 2 --json pipe; s=$?; wait; "
              "[ $(wc -c <rest) -gt 70000 ] && exit $s");
    assert_exit(c, 0);
}
#endif

Test(process, control_groups_limit_the_memory)
{
    shell("mkdir -p proc/self sys/fs/cgroup/job/step sys/fs/cgroup/memory/slurm");
    cr_assert_gt(memory_limit("."), 9000000);
    write_file("proc/self/cgroup", "0::/job/step\n");
    write_file("sys/fs/cgroup/job/step/memory.max", "max\n");
    write_file("sys/fs/cgroup/job/memory.max", "9000000\n");
    cr_assert_eq(memory_limit("."), 9000000);
    write_file("sys/fs/cgroup/memory.max", "8000000\n");
    write_file("proc/self/cgroup", "0::/\n");
    cr_assert_eq(memory_limit("."), 8000000);

    write_file("proc/self/cgroup", "nonsense\n5:cpu,cpuacct:/job\n4:memory:/slurm/unseen\n");
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    write_file("sys/fs/cgroup/memory/slurm/memory.limit_in_bytes", "7000000\n");
    cr_assert_eq(memory_limit("."), 7000000);
}

/* A sanitizer cannot start under such a limit. */
#ifndef __SANITIZE_ADDRESS__
Test(process, a_huge_case_is_unsupported_under_a_limit)
{
    assert_contains(
        shell("ulimit -v 2000000; " CONFORM " run --tier full 'pool.max.*.huge-plane'").output,
        "2 unsupported: the case needs more memory");
}
#endif
