/* A failing case is run again, and the command that is given for it fails. */
#include "unit/support.h"

#define ROGUE                                                                                      \
    CONFORM " run --tier smoke --json run.jsonl --port '" BUILD_DIR                                \
            "/tests/unit/bin/rogue.so' --port-option do="

TestSuite(rerun, .timeout = TEST_TIMEOUT);

/* Every command of the text report fails, and so does the first in the JSON report. */
static void assert_rerun(const char *arguments, const char *conclusion, const char *option)
{
    command c = shell(ROGUE "%s >report; cat report", arguments);
    assert_contains(c.output, conclusion);
    c = shell("sed -n 's/^  repeat  *//p' report | tee commands");
    assert_contains(c.output, option);
    assert_exit(shell("sed -n '/\"type\":\"case\"/s/.*\"repeat\":\"\\([^\"]*\\)\".*/\\1/p' "
                      "run.jsonl | head -n 1 >>commands; "
                      "while read -r line; do eval \"$line --no-rerun\"; [ $? = 1 ] || exit 1; "
                      "done <commands"),
                0);
    assert_exit(shell("[ $(grep -c '\"type\":\"case\"' run.jsonl) = $(sed -n "
                      "'1s/.*\"planned\":\\([0-9]*\\).*/\\1/p' run.jsonl) ]"),
                0);
}

Test(rerun, a_plain_failure_fails_alone)
{
    assert_rerun("nothing 'pool.avg.f32.*.k2.*.special.*'", "alone      it fails too",
                 " run pool.avg.f32.");
}

Test(rerun, an_intermittent_failure_is_repeated)
{
    assert_rerun("falter 'pool.avg.f32.*.special.*'",
                 "it is intermittent or depends on earlier calls", " --repeat ");
}

Test(rerun, a_failure_that_needs_earlier_calls_gets_them)
{
    assert_rerun("remember 'pool.avg.f32.*.special.*' 'pool.max.f32.*.special.*' --shuffle 1",
                 "so it depends on earlier calls", " --first pool.");
}

#define AVERAGE(width, outputs)                                                                    \
    "{\"name\": \"w" #width "\", \"op\": \"pool\", \"mode\": \"avg\", \"dtype\": \"f32\", "        \
    "\"kernel\": [2], \"input\": {\"shape\": [1, 1, " #width "], \"data\": [1, 3]}, "              \
    "\"expect\": {\"shape\": [1, 1, " #outputs "], \"data\": [2]}}"

/* The smallest case fails alone. The others fail alike, but only once it has run. */
Test(rerun, every_case_of_a_finding_gets_a_command_that_fails)
{
    write_file("cases.json",
               "{\"cases\": [" AVERAGE(2, 1) ", " AVERAGE(4, 2) ", " AVERAGE(6, 3) "]}");
    command c = shell(ROGUE "sulk --cases cases.json --rerun-for 200");
    assert_contains(c.output, "Finding 1 of 1");
    assert_contains(c.output, "run alone  3 of the 3 cases: 1 failed, 2 passed, such as w4");
    assert_contains(shell("grep '\"name\":\"w6\"' run.jsonl").output,
                    "\"alone\":\"it passes, but fails after the 2 cases before it");
    c = shell("sed -n '/\"type\":\"case\"/s/.*\"repeat\":\"\\([^\"]*\\)\".*/\\1/p' run.jsonl | "
              "while read -r line; do eval \"$line --no-rerun\" >/dev/null; printf $?; done");
    cr_assert_str_eq(c.output, "111");
}

Test(rerun, another_failure_of_the_case_is_not_taken_for_this_one)
{
    write_file("cases.json", "{\"cases\": [" AVERAGE(2, 1) ", " AVERAGE(4, 2) "]}");
    shell(ROGUE "err_then_idle --cases cases.json --rerun-for 200");
    const command c = shell("grep '\"name\":\"w4\"' run.jsonl");
    assert_contains(c.output, "it fails too, but in this way only after the case before it");
    assert_contains(c.output, " --first w2 --last w4 ");
}

Test(rerun, a_failure_that_changes_is_said_to)
{
    write_file("cases.json", "{\"cases\": [" AVERAGE(6, 3) "]}");
    const command c = shell(ROGUE "wander --cases cases.json");
    assert_contains(c.output, "it fails too, but not in the same way");
    assert_contains(c.output, " --repeat 100");
}

Test(rerun, a_case_that_a_new_run_never_reaches_is_not_said_to_pass)
{
    write_file("cases.json", "{\"cases\": [" AVERAGE(2, 1) "]}");
    const command c = shell(ROGUE "burn_out --cases cases.json");
    assert_exit(c, 1);
    assert_contains(c.output, "alone      not known, since the new run ended before the case did");
}

Test(rerun, it_can_be_turned_off)
{
    const command c = shell(ROGUE "falter 'pool.avg.f32.*' --no-rerun");
    assert_exit(c, 1);
    assert_contains(c.output, "  alone      not tried\n  repeat ");
    cr_assert_null(strstr(c.output, "run alone"));
}

Test(rerun, a_command_in_a_stored_report_is_never_run)
{
#define FAILING ROGUE "nothing 'pool.avg.f32.*.k2.*.special.*'"
    const command c = shell(
        FAILING
        "; sed -i '$d; s/\"repeat\":\"[^\"]*\"/\"repeat\":\"touch planted\"/' run.jsonl; " FAILING
        " --resume; [ ! -e planted ]");
    assert_exit(c, 0);
    assert_contains(c.output, "cases have already run");
}
