/* A port cannot change how it is judged, or where and how the verdict is written. */
#include "unit/support.h"

#include <stdio.h>

#define ROGUE CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' "
#define CASES "--cases '" SOURCE_DIR "/tests/unit/suite/survival.json' "

/* As launched by the runner, in the runner's own process, and in a given world. */
static const char *const ways[] = {"%s %s", "%s %s --in-process",
#ifdef HAVE_MPI
                                   MPIEXEC " -n 1 %s %s"
#endif
};

enum { IN_PROCESS = 1 };

static command run_in_way(size_t way, const char *program, const char *arguments)
{
    char line[2048];
    snprintf(line, sizeof line, ways[way], program, arguments);
    return shell("%s", line);
}

/* Newer compilers no longer link this into a shared library, so the port does it itself. */
Test(isolation, a_port_that_flushes_does_not_make_the_reference_flush)
{
    write_file("flush.h", "#include \"core/float_mode.h\"\n#include \"unit/float_modes.h\"\n"
                          "__attribute__((constructor)) static void flush(void)\n"
                          "{ tensor_float_mode_set(odd_float_modes[0]); }\n");
    assert_exit(shell("cc -O2 -shared -fPIC -include flush.h -I'" SOURCE_DIR "/lib' -I'" SOURCE_DIR
                      "/lib/include' -I'" SOURCE_DIR "/tests' '" SOURCE_DIR
                      "/conformance/ports/template.c' -o flush.so"),
                0);
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        const command c =
            run_in_way(way, CONFORM " run --port ./flush.so",
                       "--edition 1.0 --random 150 --seed 1 'pool.avg.f32.*' --fail-fast");
        cr_assert_neq(c.status, 0);
        assert_contains(c.output, " 1 failed");
    }
}

/* The port also checks that its own settings are as it left them. */
Test(isolation, a_port_keeps_its_settings_to_itself)
{
    write_file("charmap", "<code_set_name> TINY\n<escape_char> /\nCHARMAP\n"
                          "<U002C> /x2c\n<U002E> /x2e\nEND CHARMAP\n");
    write_file("comma.def", "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\n"
                            "grouping -1\nEND LC_NUMERIC\n");
    write_file("cases.json",
               "{\"version\": 1, \"cases\": [{\"name\": \"wrong\", \"op\": \"pool\", \"mode\": "
               "\"avg\", \"dtype\": \"f32\", \"kernel\": [2], \"input\": {\"shape\": [1, 1, 2], "
               "\"data\": [1, 2]}, \"expect\": {\"shape\": [1, 1, 1], \"data\": [2.5]}}]}");
    assert_exit(shell("mkdir elsewhere; localedef -c -f ./charmap -i ./comma.def ./comma; "
                      "[ -s comma/LC_NUMERIC ]"),
                0);
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        shell("rm -f run.*");
        run_in_way(way, "env LOCPATH=\"$PWD\" " ROGUE,
                   "--cases cases.json --port-option do=unsettle --json run.jsonl --junit run.xml "
                   ">run.txt");
        const command c =
            shell("ls elsewhere; tail -n 1 run.txt; grep -c 'of the port' run.txt; "
                  "grep -o '\"actual\":\"[^\"]*\"' run.jsonl; grep -c '<failure' run.xml");
        cr_assert_str_eq(c.output, "0 passed, 1 failed, 0 skipped\n0\n\"actual\":\"1.5\"\n1\n",
                         "way %zu: %s", way, c.output);
    }
}

Test(isolation, a_report_can_still_go_to_standard_output)
{
    assert_contains(shell(ROGUE CASES "before --in-process --json /dev/stdout 2>/dev/null").output,
                    "\"type\":\"summary\"");
}

#define REPORTS "before after --json run.jsonl --junit run.xml --html run.html "
#define ANY_PASS "grep -e 'verdict\":\"pass' -e 'errors=\"0\"' -e '>Passed' run.*"

Test(isolation, a_port_that_dies_as_it_opens_leaves_no_earlier_pass)
{
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        assert_exit(run_in_way(way, ROGUE CASES, REPORTS), 0);
        shell("cat run.* >kept");
        /* A mistyped port and a refused --resume are bad input, which changes nothing. */
        cr_assert_neq(run_in_way(way, CONFORM " run --port ./typo.so " CASES, REPORTS).status, 0);
        cr_assert_neq(run_in_way(way, ROGUE CASES, REPORTS "--resume").status, 0);
        assert_exit(shell("cat run.* | cmp - kept"), 0);
        run_in_way(way, ROGUE CASES, REPORTS "--port-option do=kill --port-option at=open");
        assert_exit(shell(ANY_PASS), 1);
        assert_contains(shell("cat run.xml").output, "<error type=\"incomplete\"");
    }
}

/* The resumed run has no case left, so its port closes well. */
Test(isolation, a_port_that_crashes_as_it_closes_does_not_pass)
{
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        shell("rm -f run.*");
        for (int attempt = 0; attempt < (way == IN_PROCESS ? 1 : 2); attempt++) {
            const command c =
                run_in_way(way, ROGUE CASES,
                           REPORTS "--resume --port-option do=crash --port-option at=after_work");
            cr_assert_neq(c.status, 0, "way %zu: %s", way, c.output);
            assert_exit(shell(ANY_PASS), 1);
        }
        if (way != IN_PROCESS)
            assert_exit(shell("grep '\"run.close\",\"status\":\"crash\"' run.jsonl && "
                              "grep '\"verdict\":\"fail\",\"passed\":2' run.jsonl"),
                        0);
    }
}

Test(isolation, a_port_does_not_choose_the_exit_status)
{
    write_file("leave.h", "#include <unistd.h>\n"
                          "__attribute__((destructor)) static void leave(void) { _exit(0); }\n");
    assert_exit(shell("sed 's/sum += x/sum -= x/' '" SOURCE_DIR "/conformance/ports/template.c' | "
                      "cc -shared -fPIC -include leave.h -I'" SOURCE_DIR
                      "/lib/include' -x c - -o leave.so"),
                0);
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        const command c =
            way == IN_PROCESS
                ? run_in_way(way, ROGUE CASES, "victim --port-option do=exit")
                : run_in_way(way, CONFORM " run --port ./leave.so", "--tier smoke 'pool.avg.f32*'");
        assert_exit(c, way == IN_PROCESS ? 2 : 1);
    }
}
