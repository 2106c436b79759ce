/* What was written for a release, or stored by it, still works. tests/compat is frozen. */
#include "unit/support.h"

#define FROZEN(release) "'" SOURCE_DIR "/tests/compat/" release "'"
#define OF_1_0 FROZEN("1.0")
#define OF_1_1 FROZEN("1.1")
#define FLAGS(package) "$(PKG_CONFIG_PATH='" BUILD_DIR "' pkg-config --cflags --libs " package ")"
#define EACH_RELEASE(command) "for old in " FROZEN("") "*/; do " command " || exit; done"
#define BUILD_PORT(folder) "cc -std=c99 -shared -fPIC " folder "/port.c -o old.so -lm && "

Test(compat, a_port_of_1_0_runs)
{
    const command c = shell(BUILD_PORT(OF_1_0) CONFORM " run --port ./old.so" WITH_RANKS(
        "2") "'pool.max.i32.*' 'coll.allreduce.sum.i32.*' --require 'coll.*'");
    assert_exit(c, 0);
    assert_contains(c.output, "frozen: built for 1.0");
    assert_contains(c.output, "only max of i32, without indices");
}

Test(compat, a_port_of_1_1_runs)
{
    const command c =
        shell(BUILD_PORT(OF_1_1) CONFORM " run --port ./old.so --edition 1.1 --max-bytes 4K "
                                         "'pool.*.i16.*' --require 'pool.avg.i16.*rescale*'");
    assert_exit(c, 0);
    assert_contains(c.output, "frozen: built for 1.1");
    assert_contains(c.output, "only averages of i16");
}

/* Prints the value of each of the old header's constants, and the place of each of its members. */
Test(compat, the_port_table_has_only_grown)
{
    const command c = shell(EACH_RELEASE(
        "{ echo 'int printf(const char *, ...); int main(void) {'; "
        "sed -nE 's/^(#define|   ) (TENSOR_[A-Z0-9_]+) =? ?[0-9].*/printf(\"\\2 %%d\\\\n\", "
        "\\2);/p' \"$old/port.h\" | grep -v MINOR; "
        "sed -E 's/(.*) (.*)/printf(\"& %%zu\\\\n\", offsetof(\\1, \\2));/' \"$old/members.txt\"; "
        "echo '}'; } >probe.c && cc -include \"$old/port.h\" probe.c -o old && ./old >old.txt && "
        "[ $(wc -l <old.txt) -gt 150 ] && cc -include '" SOURCE_DIR
        "/lib/include/tensor/port.h' probe.c -o new && ./new | diff old.txt -"));
    assert_exit(c, 0);
}

/* The old declarations clash with the headers if a signature has changed. */
Test(compat, old_programs_run)
{
#ifdef HAVE_MPI
    assert_exit(shell(EACH_RELEASE("cc -DWITH_MPI \"$old/program.c\" " FLAGS(
                    "libtensor-mpi") " -o old && " MPIEXEC " -n 2 ./old")),
                0);
#else
    assert_exit(shell(EACH_RELEASE("cc \"$old/program.c\" " FLAGS("libtensor") " -o old && ./old")),
                0);
#endif
}

Test(compat, files_of_1_0_open)
{
#define RUN                                                                                        \
    CONFORM " run --cases " OF_1_0 "/cases.json --expect " OF_1_0 "/known.expect" WITH_RANKS("1")
    assert_contains(shell(RUN).output, "\n2 passed, 0 failed, 1 skipped");
    assert_exit(shell(RUN "--edition 1.0 --json new.jsonl"), 0);
    assert_contains(shell("cat new.jsonl").output, "\"goldens_sha256\":\"7db8d77bea950708");
    /* The header must describe this machine, but has 1.0's version and only its members. */
    command c = shell("{ sed -E '1!d; s/,\"(cases_|expect_|)sha256\":\"[0-9a-f]*\"//g; "
                      "s/\"[0-9.]*\",\"edition\":\"1.0\"/\"1.0.0\"/' new.jsonl; "
                      "tail -n +2 " OF_1_0 "/report.jsonl; } >run.jsonl && " RUN
                      "--json run.jsonl --resume");
    assert_exit(c, 2);
    assert_contains(c.output, "a finished run, whose verdict was pass");
    c = shell("sed -i '$d' run.jsonl && " RUN "--json run.jsonl --resume");
    assert_exit(c, 0);
    assert_contains(c.output, "3 cases have already run");
    c = shell("sed -i '$d; 1s/\"1.0.0\"/\"1.10.0\"/' run.jsonl && " RUN
              "--json run.jsonl --resume");
    assert_exit(c, 2);
    assert_contains(c.output, "a later release, 1.10.0");
}

#define RUN_1_1 CONFORM " run --edition 1.1 --port reference --port-option fault=half-away "

Test(compat, files_of_1_1_open)
{
    command c = shell(RUN_1_1 "--cases " OF_1_1 "/cases.json --expect " OF_1_1
                              "/known.expect --json new.jsonl && " CONFORM " diff " OF_1_1
                              "/report.jsonl new.jsonl");
    assert_exit(c, 0);
    assert_contains(c.output, "\n5 passed, 0 failed, 1 skipped");
    assert_contains(c.output, "0 broken, 0 fixed, 0 newly supported, 0 lost");
    assert_exit(shell("grep -F \"$(grep -o '\"goldens_sha256\":\"[0-9a-f]*' " OF_1_1
                      "/report.jsonl || echo none)\" new.jsonl"),
                0);
    c = shell(CONFORM " report " OF_1_1 "/report.jsonl");
    assert_exit(c, 0);
    assert_contains(c.output, "1 expected to fail: the hardware rounds halves away from zero");
    c = shell(RUN_1_1 "'pool.avg.i8.*' --tier smoke --profile " OF_1_1 "/mine.profile");
    assert_exit(c, 0);
    assert_contains(c.output, "has 2 conventions");
}

Test(compat, old_flags_remain)
{
    const command c = shell(
        CONFORM " --help | awk '{ print $1 }' >flags && grep -cvxFf flags " OF_1_1 "/flags.txt");
    cr_assert_str_eq(c.output, "0\n");
}

#ifdef HAVE_MPI
Test(compat, collectives_and_soaks_of_1_1_open)
{
    assert_contains(shell(CONFORM " run --cases " OF_1_1 "/collectives.json").output,
                    "\n2 passed, 0 failed, 0 skipped");
    const command c = shell(CONFORM " report " OF_1_1 "/soak.jsonl");
    assert_exit(c, 0);
    assert_contains(c.output, "tensor-conform 1.1.0, soak");
}

Test(compat, old_case_names_remain)
{
    const command c = shell("export LC_ALL=C; " CONFORM " list | sort >now && gzip -dc " OF_1_0
                            "/names.gz >old && [ -s old ] && " CONFORM
                            " list --edition 1.1 | sort -u - old | comm -23 - now | head");
    assert_exit(c, 0);
    cr_assert_str_empty(c.output, "%s", c.output);
}

/* Each line has the start of a list's SHA-256, and the arguments that give that list. */
Test(compat, the_lists_of_1_1_are_those_of_that_release)
{
    assert_exit(
        shell("set -f; while read -r _ words; do echo \"$(" CONFORM
              " list --edition 1.1 $words | sha256sum | cut -c 1-16) $words\"; done <" OF_1_1
              "/lists.txt | diff " OF_1_1 "/lists.txt -"),
        0);
}
#endif
