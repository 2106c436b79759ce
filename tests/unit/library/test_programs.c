/* The examples, the stand-alone test programs, and what a program sees of the library. */
#include "unit/support.h"

#include <stdio.h>
#include <stdlib.h>

#define EXAMPLES "'" BUILD_DIR "/docs/examples'"

Test(programs, the_readme_shows_the_first_example)
{
    cr_assert_str_eq(shell(EXAMPLES "/first").output, "6 8\n");
    assert_exit(shell("sed -n '/^```c$/,/^```$/p' '" SOURCE_DIR
                      "/README.md' | sed '1d;$d' | diff - '" SOURCE_DIR "/docs/examples/first.c'"),
                0);
}

Test(programs, an_image_shrinks)
{
    write_file("in.ppm", "P6\n3 2\n255\nAAAccczzzCCCaaaxxx");
    cr_assert_str_eq(shell(EXAMPLES "/shrink_image 2 <in.ppm").output, "P6\n2 1\n255\nRRRyyy");
    assert_contains(shell(EXAMPLES "/shrink_image 0 <in.ppm").output, "kernel 0 for the height");
    assert_exit(shell("head -c 20 in.ppm | " EXAMPLES "/shrink_image"), 1);
}

#ifdef HAVE_MPI
Test(programs, training_converges_to_the_same_bits_everywhere)
{
    assert_exit(shell(MPIEXEC " -n 3 " EXAMPLES "/train >one && TENSOR_TRANSPORT=messages " MPIEXEC
                              " -n 3 " EXAMPLES "/train >two"),
                0);
    assert_contains(shell("grep -h weights one two | uniq -c").output, "      6 weights");
    char *rest;
    const double first = strtod(shell("sed -nE 's/step (0|400): loss//p' one").output, &rest);
    const double last = strtod(rest, NULL);
    cr_assert(first > 0.01 && last < first / 100, "the loss went from %g to %g", first, last);
}

Test(programs, the_solver_prints_the_same_bits_on_1_to_7_ranks, .timeout = TEST_TIMEOUT)
{
#define SOLVE(counts, argument)                                                                    \
    "for n in " counts "; do " MPIEXEC " -n $n " EXAMPLES "/solver " argument                      \
    " || exit; done >lines"
    assert_exit(shell(SOLVE("1 2 3 4 5 6 7", "")), 0);
    assert_contains(shell("uniq -c lines").output, "      7 converged in ");
    /* The problem is one in which the order of a sum matters. */
    assert_exit(shell(SOLVE("1 2", "ordinary")), 0);
    cr_assert_str_eq(shell("sort -u lines | grep -c converged").output, "2\n");
}

Test(programs, exact_reductions_match_a_plain_sum_and_fail_together, .timeout = TEST_TIMEOUT)
{
    const command c = shell(MPIEXEC " -n 3 '" BUILD_DIR
                                    "/tests/collectives/comm-test' limbs exact exact-failures");
    assert_exit(c, 0);
    assert_contains(c.output, "exact-failures passed on 3 ranks");
}
#endif

Test(programs, any_allocation_or_port_call_may_fail)
{
    assert_exit(shell("'" BUILD_DIR "/tests/unit/bin/failures'"), 0);
}

Test(programs, threads_keep_apart)
{
    assert_exit(shell("'" BUILD_DIR "/tests/unit/bin/threads'"), 0);
}

Test(programs, only_tensor_symbols_are_exported)
{
    const command c = shell(
        "nm -g --defined-only '" BUILD_DIR "'/lib/*.a | awk 'NF == 3 { print $3 }' >symbols && "
        "grep -q '^tensor_pool$' symbols && ! grep -vE '^(__odr_asan[.])?tensor_' symbols");
    assert_exit(c, 0);
}

Test(programs, the_library_never_prints_or_exits)
{
    assert_exit(
        shell("nm -u '" BUILD_DIR "/lib/libtensor.a' >used && grep -qw malloc used && "
              "! grep -wE 'v?f?printf|f?puts|perror|_?exit|abort|__assert_fail|MPI_Abort' used"),
        0);
}

Test(programs, each_header_compiles_alone)
{
#ifdef HAVE_MPI
    const char *headers = "port tensor pool dlpack comm", *package = "libtensor-mpi";
#else
    const char *headers = "port tensor pool dlpack", *package = "libtensor";
#endif
    const command c = shell("flags=\"$(PKG_CONFIG_PATH='" BUILD_DIR
                            "' pkg-config --cflags %s) -DOMPI_SKIP_MPICXX "
                            "-Wall -Wextra -pedantic -Werror -fsyntax-only\"; for h in %s; do "
                            "echo \"#include <tensor/$h.h>\" >$h.c; cc -std=c99 $flags $h.c && c++ "
                            "-x c++ $flags $h.c || exit; done",
                            package, headers);
    assert_exit(c, 0);
}
