/* What was written for release 1.0, or stored by it, still works. tests/compat/1.0 is frozen.
 */
#include "unit/support.h"

#define OLD "'" SOURCE_DIR "/tests/compat/1.0'"
#define FLAGS(package) "$(PKG_CONFIG_PATH='" BUILD_DIR "' pkg-config --cflags --libs " package ")"

Test(compat, an_old_port_runs)
{
    const command c = shell(
        "cc -std=c99 -shared -fPIC " OLD "/port.c -o old.so && " CONFORM
        " run --port ./old.so" WITH_RANKS("2") "'pool.max.i32.*' "
                                               "'coll.allreduce.sum.i32.*' --require 'coll.*'");
    assert_exit(c, 0);
    assert_contains(c.output, "frozen: built for 1.0");
    assert_contains(c.output, "only max of i32, without indices");
}

/* Prints the value of each of the old header's constants, and the place of each of its members. */
Test(compat, the_port_table_has_only_grown)
{
    const command c =
        shell("{ echo 'int printf(const char *, ...); int main(void) {'; "
              "sed -nE 's/^(#define|   ) (TENSOR_[A-Z0-9_]+) =? ?[0-9].*/printf(\"\\2 %%d\\\\n\", "
              "\\2);/p' " OLD "/port.h | grep -v MINOR; "
              "sed -E 's/(.*) (.*)/printf(\"& %%zu\\\\n\", offsetof(\\1, \\2));/' " OLD
              "/members.txt; echo '}'; } >probe.c && "
              "cc -include " OLD
              "/port.h probe.c -o old && ./old >old.txt && [ $(wc -l <old.txt) -gt 150 ] && "
              "cc -include '" SOURCE_DIR
              "/lib/include/tensor/port.h' probe.c -o new && ./new | diff old.txt -");
    assert_exit(c, 0);
}

/* The old declarations clash with the headers if a signature has changed. */
Test(compat, an_old_program_runs)
{
#ifdef HAVE_MPI
    assert_exit(shell("cc -DWITH_MPI " OLD
                      "/program.c " FLAGS("libtensor-mpi") " -o old && " MPIEXEC " -n 2 ./old"),
                0);
#else
    assert_exit(shell("cc " OLD "/program.c " FLAGS("libtensor") " -o old && ./old"), 0);
#endif
}

Test(compat, old_files_open)
{
#define RUN CONFORM " run --cases " OLD "/cases.json --expect " OLD "/known.expect" WITH_RANKS("1")
    assert_contains(shell(RUN).output, "\n2 passed, 0 failed, 1 skipped");
    assert_exit(shell(RUN "--edition 1.0 --json new.jsonl"), 0);
    /* The header must describe this machine, but has only the members that 1.0 wrote. */
    command c =
        shell("{ sed -E '1!d; s/,\"(cases_|expect_|)sha256\":\"[0-9a-f]*\"//g; "
              "s/\"edition\":\"[0-9.]*\",//' new.jsonl; "
              "tail -n +2 " OLD "/report.jsonl; } >run.jsonl && " RUN "--json run.jsonl --resume");
    assert_exit(c, 2);
    assert_contains(c.output, "a finished run, whose verdict was pass");
    c = shell("sed -i '$d' run.jsonl && " RUN "--json run.jsonl --resume");
    assert_exit(c, 0);
    assert_contains(c.output, "3 cases have already run");
}

#ifdef HAVE_MPI
Test(compat, old_case_names_remain)
{
    const command c =
        shell("export LC_ALL=C; gzip -dc " OLD "/names.gz >old && [ -s old ] && " CONFORM
              " list | sort | comm -23 old - | head");
    assert_exit(c, 0);
    cr_assert_str_empty(c.output, "%s", c.output);
}
#endif
