/* The MPI library's own collectives as a port. */
#include "unit/support.h"

#include <stdio.h>

#define RUN CONFORM " run --port mpi "
#define SMALL_SUMS                                                                                 \
    "'coll.allreduce.sum.[iu]8.*' 'coll.allreduce.sum.[iu]16.*' --ranks 2 --max-bytes 64K"

TestSuite(mpi_port, .timeout = TEST_TIMEOUT);

/* The name of the --expect file for this MPI, which also shows that the port opens. */
static const char *library(void)
{
    const command result = shell(RUN "'coll.barrier.*' --tier smoke --ranks 1");
    assert_exit(result, 0);
    return strstr(result.output, "Open MPI v4.1")   ? "openmpi-4.1"
           : strstr(result.output, "Open MPI v5.0") ? "openmpi-5.0"
           : strstr(result.output, "MPICH")         ? "mpich-5.0"
                                                    : NULL;
}

Test(mpi_port, fails_only_as_its_expect_file_says)
{
    const char *name = library();
    if (!name)
        cr_skip_test("no --expect file goes with this MPI");
    for (int blocking = 0; blocking < 2; blocking++) {
        const command result =
            shell(RUN "'coll.*' --tier smoke --ranks 2 --port-option calls=%sblocking "
                      "--expect '" SOURCE_DIR "/conformance/ports/%s.expect'",
                  blocking ? "" : "non", name);
        assert_exit(result, 0);
        assert_contains(result.output, "MPI has no 16-bit floats");
    }
}

/* MPI forbids MPI_IN_PLACE on only some ranks, and then hangs or crashes. */
Test(mpi_port, ranks_whose_strides_differ_all_work_in_place)
{
    const command result = shell(RUN "'coll.all*.f32.in_place.*.random.mixed.*' --ranks 4 "
                                     "--max-bytes 1M --timeout 20 --no-rerun");
    assert_exit(result, 0);
}

Test(mpi_port, names_open_mpis_saturating_sums)
{
    const char *name = library();
    if (!name || !strstr(name, "openmpi") || shell("grep -q avx2 /proc/cpuinfo").status)
        cr_skip_test("this needs Open MPI's AVX reductions");
    command result = shell(RUN SMALL_SUMS);
    assert_exit(result, 1);
    assert_contains(result.output, "matches: sums saturate");
    result = shell("OMPI_MCA_op=^avx " RUN SMALL_SUMS);
    assert_exit(result, 0);
}

Test(mpi_port, refuses_an_unknown_option)
{
    const command result = shell(RUN "'coll.barrier.*' --port-option calls=sometimes");
    assert_exit(result, 2);
    assert_contains(result.output, "calls=nonblocking or calls=blocking");
}
