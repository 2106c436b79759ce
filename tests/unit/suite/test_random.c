/* --random, and the shrinking of its failures. */
#include "unit/support.h"

#include <jansson.h>

#define FAULTY CONFORM " run --port reference --seed 4 --port-option fault="
/* Runs the report's first or last repeat command. */
#define REPEAT(which) "sed -n 's/^ *repeat *//p' report | " which " -n 1 | sh"

TestSuite(random, .timeout = TEST_TIMEOUT);

Test(random, the_library_agrees_with_the_reference)
{
    const command result =
        shell(CONFORM " run --random 500 --seed 1" WITH_RANKS("3") "--exact --max-bytes 4M");
    assert_exit(result, 0);
    assert_contains(result.output, " passed, 0 failed, 0 skipped");
    assert_contains(result.output, "drawn from seed 1");
}

/* Each of these once met a bound that was too tight for a right result. */
Test(random, right_ports_pass_where_bounds_are_delicate)
{
    static const char *const runs[] = {
        "'pool.lp_backward.*' --random 100",
        "'pool.[lm]*_backward.*' --random 100 --port reference --port-option variant=flush-to-zero",
        "'pool.*' --random 100 --port reference --port-option variant=wide-accumulator"};
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        const command result = shell(CONFORM " run --edition 1.0 --seed 2 %s", runs[i]);
        assert_exit(result, 0);
    }
}

Test(random, a_seed_fixes_the_cases_and_patterns_keep_their_number)
{
    const command result = shell(
        "list() { " CONFORM " list --random 30 \"$@\"; }; list --seed 7 >a; list --seed 8 >b; "
        "list --seed 7 | cmp - a && sort -u a b | wc -l && list 'pool.lp.*' | grep -c ^pool.lp");
    cr_assert_str_eq(result.output, "60\n30\n");
}

Test(random, bad_usage_is_refused)
{
    static const char *const wrong[][2] = {{"--seed 1", "--seed needs --random"},
                                           {"--random 0", "from 1 to 1000000"},
                                           {"--random 1 --cases x.json", "give one of them"},
                                           {"--random 1 nothing --edition 1.0", "no case matches"}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        const command result = shell(CONFORM " run %s", wrong[i][0]);
        assert_exit(result, 2);
        assert_contains(result.output, wrong[i][1]);
    }
}

/* Checks that both repeat commands fail with `status`, and that the file is right for a right port.
 * Returns the shrunk case. */
static json_t *shrunk(const char *arguments, const char *status)
{
    command result = shell(FAULTY "%s --fail-fast >report", arguments);
    assert_exit(result, 1);
    result = shell(REPEAT("tail"));
    assert_exit(result, 1);
    assert_contains(result.output, status);
    result = shell("cp shrunk-*.json small.json && " CONFORM " run --cases small.json");
    assert_exit(result, 0);
    return json_load_file("small.json", 0, NULL);
}

static size_t count_of(json_t *file, const char *key, const char *inner)
{
    json_t *value = json_object_get(json_array_get(json_object_get(file, "cases"), 0), key);
    return json_array_size(inner ? json_object_get(value, inner) : value);
}

Test(random, a_wrong_value_shrinks_and_repeats)
{
    json_t *file = shrunk("nan-dropped --random 30 'pool.max.f32.*'", "FAIL shrunk");
    cr_assert_eq(count_of(file, "input", "data"), 1);
    json_decref(file);

    /* The drawn case repeats too, and leaves the earlier file alone. */
    const command result =
        shell("echo kept >$(echo shrunk-*.json); " REPEAT("head") "; cat shrunk-*");
    assert_contains(result.output, "0 passed, 1 failed");
    assert_contains(result.output, "-2.json, from pool.max.f32");
    assert_contains(result.output, "kept");
}

Test(random, a_crash_shrinks)
{
    json_t *file = shrunk("reads-past-end --random 5 'tensor.copy.*page_end*'", "CRASH shrunk");
    cr_assert_leq(count_of(file, "input", "data"), 2);
    json_decref(file);
}

#ifdef HAVE_MPI
Test(random, a_collective_shrinks_to_fewer_ranks)
{
    json_t *file = shrunk("blocks-reversed --random 5 --ranks 3 'coll.alltoall.*'", "FAIL shrunk");
    cr_assert_eq(count_of(file, "inputs", NULL), 2);
    json_decref(file);
}

/* A rank's supervisor must draw the same cases as the world does, to name the one that crashed. */
Test(random, a_crash_under_a_launcher_is_charged_to_its_own_case)
{
    const command result = shell(
        MPIEXEC " -n 2 " FAULTY "reads-past-end --random 5 'coll.allreduce.*page_end*' --json "
                "run.jsonl; grep -m 1 '\"crash\"' run.jsonl | grep -c '[.]r2[.]'");
    assert_contains(result.output, "CRASH coll.allreduce.");
    assert_exit(result, 0);
}
#endif
