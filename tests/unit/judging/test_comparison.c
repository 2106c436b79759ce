/* Which outputs pass, and what is said of those that do not. */
#include "problems.h"

#include "runner/judge/compare.h"
#include "runner/poison.h"

#include <math.h>

#define FLOATS(...) ((const float[]){__VA_ARGS__})

static outcome judged(const problem *p, criteria by, const void *actual)
{
    outcome o = {0};
    const bool passed = compare_result(&by, p, 0, actual, &o);
    cr_assert_eq(passed, o.status == STATUS_PASS);
    return o;
}

static bool passes(const problem *p, criteria by, const void *actual)
{
    return judged(p, by, actual).status == STATUS_PASS;
}

Test(comparison, a_computed_nan_matches_any_nan_and_a_moved_one_keeps_its_bits)
{
    const problem *scaled = problem_from(
        "'op': 'scale', 'dtype': 'f32', 'factor': 2, "
        "'input': {'shape': [1], 'data': ['nan']}, 'expect': {'shape': [1], 'data': ['nan']}");
    const problem *copied =
        problem_from("'op': 'copy', 'dtype': 'f32', 'input': {'shape': [1], 'data': ['nan']}, "
                     "'expect': {'shape': [1], 'data': ['nan']}");
    const uint32_t other_nan = 0xffc00001;
    cr_assert(passes(scaled, usual_criteria(), &other_nan));
    cr_assert_not(passes(scaled, usual_criteria(), FLOATS(0)));
    cr_assert_eq(judged(copied, usual_criteria(), &other_nan).rule, RULE_TENSOR_COPY);
}

Test(comparison, max_may_give_either_zero_unless_the_port_is_ours_or_bits_are_demanded)
{
    const problem *p =
        problem_from("'op': 'reduce', 'reduce': 'max', 'dtype': 'f32', "
                     "'inputs': [{'shape': [1], 'data': ['-0']}, {'shape': [1], 'data': [0]}], "
                     "'expect': [{'shape': [1], 'data': [0]}, null]");
    criteria by = usual_criteria(), exact = by, ours = by;
    exact.exact = ours.is_ours = true;
    cr_assert(passes(p, by, FLOATS(-0.0f)));
    cr_assert_not(passes(p, exact, FLOATS(-0.0f)));
    cr_assert_not(passes(p, ours, FLOATS(-0.0f)));
}

Test(comparison, a_subnormal_may_vanish_only_if_the_port_says_so)
{
    const problem *p = problem_from("'op': 'scale', 'dtype': 'f32', 'factor': 1e10, "
                                    "'input': {'shape': [2], 'data': [1e-40, 1]}, "
                                    "'expect': {'shape': [2], 'data': [9.999946e-31, 1e10]}");
    tensor_port_info flushing = numerics_of_the_rules;
    flushing.flags = TENSOR_PORT_FLUSHES_SUBNORMALS;
    cr_assert_not(passes(p, usual_criteria(), FLOATS(0, 1e10f)));
    cr_assert(passes(p, (criteria){.info = &flushing}, FLOATS(0, 1e10f)));
    cr_assert_not(passes(p, (criteria){.info = &flushing}, FLOATS(0, 0)));
}

static const problem *sums(void)
{
    return problem_from(
        "'op': 'reduce', 'dtype': 'f32', 'inputs': [{'shape': [2, 2], 'data': [1000]}, "
        "{'shape': [2, 2], 'data': [-999]}], 'expect': [{'shape': [2, 2], 'data': [1]}, null]");
}

Test(comparison, a_sum_passes_up_to_its_bound_and_no_further)
{
    const float radius = 1999 * 0x1p-24f, near = 1 + 0.99f * radius, far = 1 - 1.01f * radius;
    criteria by = usual_criteria();
    cr_assert(passes(sums(), by, FLOATS(1, near, 1, 1)));

    const outcome o = judged(sums(), by, FLOATS(1, near, far, NAN));
    cr_assert_eq(o.symptom, SYMPTOM_OUTSIDE_BOUND);
    cr_assert_eq(o.rule, RULE_COLL_ORDER);
    cr_assert(o.element.count == 2 && o.element.numel == 4);
    cr_assert(o.element.coordinate[0] == 1 && o.element.coordinate[1] == 0);
    cr_assert_float_eq(o.element.bound, radius, radius / 1000);

    by.exact = true;
    cr_assert_eq(judged(sums(), by, FLOATS(1, near, 1, 1)).symptom, SYMPTOM_WRONG_VALUE);
}

Test(comparison, poison_is_reported_as_unwritten)
{
    float actual[4];
    const sample poison = sample_poison(sums()->expect);
    sample_expand(&poison, actual);
    cr_assert_eq(judged(sums(), usual_criteria(), actual).symptom, SYMPTOM_UNWRITTEN);
}

Test(comparison, drift_fails_our_ports_marks_others_and_is_no_fault_in_edition_1_0)
{
    const problem *p = problem_from("'op': 'pool', 'mode': 'sum', 'dtype': 'f32', 'global': true, "
                                    "'input': {'shape': [1, 1, 4096], 'data': [1]}, "
                                    "'expect': {'shape': [1, 1, 1], 'data': [4096]}");
    const float drifted = 4096.5f, wrong = 4098; /* The two bounds are about 0.07 and 1. */
    criteria by = usual_criteria();
    outcome o = judged(p, by, &drifted);
    cr_assert(o.status == STATUS_PASS && o.deviation == RULE_POOL_ACCURACY);

    by.is_ours = true;
    o = judged(p, by, &drifted);
    cr_assert(o.symptom == SYMPTOM_DRIFT && o.rule == RULE_POOL_ACCURACY);
    cr_assert_eq(judged(p, by, &wrong).rule, RULE_POOL_ORDER);

    by.edition = EDITION_1_0;
    o = judged(p, by, &drifted);
    cr_assert(o.status == STATUS_PASS && o.deviation == NO_RULE);
    cr_assert_not(passes(p, by, &wrong));
}

Test(comparison, a_fault_is_named_only_if_it_gives_the_whole_output)
{
    const problem *p =
        problem_from("'op': 'reduce', 'dtype': 'i32', "
                     "'inputs': [{'shape': [3], 'data': [1000, 2000, 3000]}, "
                     "{'shape': [3], 'data': [-50, 60, -70]}, {'shape': [3], 'data': [7, -8, 9]}], "
                     "'expect': [{'shape': [3], 'data': [957, 2052, 2939]}, null, null]");
    outcome o = judged(p, usual_criteria(), (const int32_t[]){1007, 1992, 3009});
    cr_assert_str_eq(o.matches, "rank 1 left out");
    o = judged(p, usual_criteria(), (const int32_t[]){1007, 1992, 3010});
    cr_assert(o.status == STATUS_FAIL && !*o.matches);
}
