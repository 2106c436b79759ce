/* The reference port and `make mutants`, which runs the rest of its faults. */
#include "reference/device.h"
#include "unit/support.h"

#define REFERENCE CONFORM " run --port reference --tier smoke "
#define MUTANTS "'" SOURCE_DIR "/conformance/reference/mutants' "

TestSuite(reference, .timeout = TEST_TIMEOUT);

Test(reference, gives_the_goldens_bit_for_bit)
{
    const command result = shell(REFERENCE "--exact" WITH_RANKS("1,3") "--require '*'");
    assert_exit(result, 0);
    assert_contains(result.output, " 0 failed, 0 skipped");
}

/* Results are copied from one period to the next, so a false period would be a false result. */
Test(reference, takes_only_a_period_that_holds_to_the_end)
{
    static int32_t values[5000];
    for (int i = 0; i < 5000; i++)
        values[i] = i % 67;
    held h;
    hold_elements(&h, TENSOR_I32, values, 5000);
    cr_assert_eq(period_of(&h.sample, 1, 1, 5000), 67);
    cr_assert_eq(period_of(&h.sample, 1, 3, 5000), 201);
    cr_assert_eq(period_of(&h.sample, 10, 1, 500), 67);
    cr_assert_eq(period_of(&h.sample, 1, 1, 60), 60);
    values[4999]++;
    cr_assert_eq(period_of(&h.sample, 1, 1, 5000), 5000);
}

Test(reference, refuses_an_unknown_option)
{
    static const char *const wrong[] = {"fault=nothing", "variant=half-away", "rank=-1", "size=1"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        const command result = shell(REFERENCE "'tensor.fill.*' --port-option %s", wrong[i]);
        assert_exit(result, 2);
        assert_contains(result.output, wrong[i]);
    }
}

Test(reference, mutants_counts_faults_and_variants)
{
    const command result = shell(MUTANTS CONFORM " half-away vector-tail");
    assert_exit(result, 0);
    assert_contains(result.output,
                    "1 of 2 faults named correctly, 0 misnamed\n2 of 2 faults caught\n");
}

Test(reference, the_faults_of_narrow_types_and_rescaling_are_named)
{
    const command result = shell(MUTANTS CONFORM " i16-sum-32-bits rescale-late rescale-q31");
    assert_exit(result, 0);
    assert_contains(result.output, "1 of 1 correct variants pass\n2 of 2 faults named correctly");
}

/* A runner that passes, fails or breaks whatever it is given. */
static command mutants_with_status(int status, const char *names)
{
    write_file("runner",
               "#!/bin/sh\n[ \"$1\" = run ] || exec " CONFORM " \"$@\"\nexit \"$STATUS\"\n");
    return shell("chmod +x runner && STATUS=%d " MUTANTS "./runner %s", status, names);
}

Test(reference, mutants_fails_on_a_miss_a_broken_run_or_a_false_alarm)
{
    for (int status = 0; status <= 2; status += 2) {
        const command result = mutants_with_status(status, "half-away");
        assert_exit(result, 1);
        assert_contains(result.output, "0 of 1 faults caught");
    }
    const command result = mutants_with_status(1, "reciprocal");
    assert_exit(result, 1);
    assert_contains(result.output, "0 of 1 correct variants pass");
}
