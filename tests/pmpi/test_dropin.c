/* The drop-in, through MPI programs in C and Fortran. */
#include "unit/support.h"

#include <mpi.h>
#include <stdio.h>

#define DROP_IN "'" BUILD_DIR "/lib/libtensor-pmpi.so'"
#define PLAIN " '" BUILD_DIR "/tests/pmpi/plain' "
#define LINKED " '" BUILD_DIR "/tests/pmpi/linked' "
/* Only the ranks load it, since the launcher has no sanitizer. */
#define PRELOAD " LD_PRELOAD=\"$LD_PRELOAD\":" DROP_IN " "
#define LINK_FLAGS "PKG_CONFIG_PATH='" BUILD_DIR "' pkg-config --libs libtensor-pmpi"

TestSuite(dropin, .timeout = TEST_TIMEOUT);

/* `words` are variables, a program and its arguments. Without a single copy, a long message needs
 * its sender to make progress. */
static command launch(int ranks, const char *words)
{
    return shell("OMPI_MCA_btl_vader_single_copy_mechanism=none timeout 200 " MPIEXEC
                 " -n %d env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 %s",
                 ranks, words);
}

static const char *run(int ranks, const char *words)
{
    const command result = launch(ranks, words);
    char verdict[50];
    snprintf(verdict, sizeof verdict, "passed on %d ranks", ranks);
    assert_exit(result, 0);
    assert_contains(result.output, verdict);
    return result.output;
}

Test(dropin, gives_the_bits_of_the_reference_order)
{
    run(3, "START=plain" PRELOAD PLAIN "results buffers large_counts own_libtensor");
    run(5, "TENSOR_TRANSPORT=messages" LINKED "order own_libtensor");
}

Test(dropin, all_ranks_choose_alike)
{
    run(3, "CUDA_AWARE=1" LINKED "shortages passing mismatches invalid devices");
}

Test(dropin, communicators_come_and_go)
{
    const char *output = run(3, PRELOAD PLAIN "finalizing callbacks");
    assert_contains(output, "reduced in MPI_Finalize");
    cr_assert_not(strstr(output, "libtensor"), "%s", output);
    run(2, "TENSOR_PMPI_REPORT=0" PRELOAD PLAIN "laziness churn threads progress devices");
}

Test(dropin, an_attribute_may_outlast_the_drop_in)
{
    assert_contains(run(2,
                        "START=hidden TENSOR_TIMEOUT= TENSOR_PMPI_COMMS= TENSOR_PMPI_REPORT=" LINKED
                        "outlasting"),
                    "reduced after the drop-in's end");
}

Test(dropin, passes_on_when_mpi_has_no_more_communicators)
{
#ifndef MPICH
    cr_skip_test("only MPICH runs out soon enough");
#endif
    run(2, LINKED "exhaustion");
}

Test(dropin, reports_what_it_served_and_why_not)
{
    const char *output =
        run(3, "START=hidden TENSOR_PMPI_COMMS=2 TENSOR_PMPI_REPORT=all" LINKED "limit");
    assert_contains(output, "rank 0: MPI_Allreduce: 2 served\n");
    assert_contains(output, "rank 0: MPI_Allreduce: 1 passed on for a communicator of one rank\n");
    assert_contains(output, "rank 2: MPI_Allreduce: 2 passed on for more communicators than");
    assert_contains(output, "rank 2: in all: 3 served, 2 passed on, 0 failed\n");
}

Test(dropin, a_bad_setting_is_an_error)
{
    const char *output = run(
        2, "BAD=TENSOR_TIMEOUT TENSOR_TIMEOUT=soon TENSOR_PMPI_REPORT=yes" LINKED "bad_setting");
    assert_contains(output, "TENSOR_PMPI_REPORT is \"yes\", not 0, 1 or all");
    assert_contains(output, "rank 0: in all: 0 served, 0 passed on, 2 failed\n");
    cr_assert_not(strstr(output, "rank 1:"), "%s", output);
    run(2, "BAD=TENSOR_PMPI_COMMS TENSOR_PMPI_COMMS=many" LINKED "bad_setting");
}

Test(dropin, the_default_handler_ends_the_job_with_the_cause)
{
    const command result = launch(2, PRELOAD PLAIN "fatal");
    cr_assert(result.status != 0 && result.status != 124, "%s", result.output);
    assert_contains(result.output,
                    "MPI_Allreduce: allreduce: rank 1 has shape [2], rank 0 has [1]");
}

Test(dropin, times_out_only_when_asked_to)
{
    run(2, "TENSOR_TIMEOUT=" LINKED "patience");
    run(2, "TENSOR_TIMEOUT=1" LINKED "timeouts");
}

Test(dropin, leaves_spawned_jobs_free_to_end)
{
#ifndef OPEN_MPI
    cr_skip_test("some builds of MPICH cannot spawn");
#endif
    assert_contains(run(1, "TENSOR_PMPI_REPORT=1" LINKED "spawning"),
                    "1 passed on for ranks of more than one MPI_COMM_WORLD");
}

Test(dropin, exports_only_the_names_of_mpi_and_needs_no_openmp)
{
    command result =
        shell("nm -D --defined-only " DROP_IN
              " >names && grep -q ' MPI_Scan$' names && ! grep -vi ' mpi_[a-z_08]*$' names");
    assert_exit(result, 0);
    result = shell("ldd -r " DROP_IN);
    assert_contains(result.output, "libmpi");
    cr_assert_not(strstr(result.output, "omp.so") || strstr(result.output, "undefined"), "%s",
                  result.output);
}

static void run_fortran(int binding, bool linked)
{
    write_file("probe.f90", binding == 3 ? "use mpi_f08\nend\n" : "use mpi\nend\n");
    if (shell(MPIFC " probe.f90").status)
        cr_skip_test(MPIFC " is missing, or has no compiler");
    /* With no interfaces, gfortran refuses to see one argument with two types. */
    assert_exit(shell(MPIFC " -DBINDING=%d -fallow-argument-mismatch '" SOURCE_DIR
                            "/tests/pmpi/reductions.F90' -Wl,--as-needed $(" LINK_FLAGS
                            " | tr ' ' '\\n' | grep -e '%s')",
                      binding, linked ? "." : "^-fsanitize"),
                0);
    const command result = launch(3, linked ? "TENSOR_PMPI_REPORT=1 ./a.out"
                                            : "TENSOR_PMPI_REPORT=1" PRELOAD "./a.out");
    assert_exit(result, 0);
    assert_contains(result.output, "in all: 8 served, 2 passed on, 2 failed");
}

Test(dropin, serves_mpif_h)
{
    run_fortran(1, false);
}

Test(dropin, serves_use_mpi)
{
    run_fortran(2, true);
}

Test(dropin, serves_use_mpi_f08)
{
    run_fortran(3, false);
    run_fortran(3, true);
}
