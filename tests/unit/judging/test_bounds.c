/* The error bounds, against the formulas of docs/spec.md. */
#include "problems.h"

#include <float.h>
#include <math.h>

#define U 0x1p-24L /* One rounding in f32. */

#define assert_near(actual, expected)                                                              \
    cr_assert(fabsl((actual) - (expected)) <= 1e-2L * fabsl((long double)(expected)),              \
              "%Lg is not %Lg", (long double)(actual), (long double)(expected))

static bound bound_at(const problem *p, int rank, int64_t index, criteria by, bool any_order)
{
    return p->family->bound(p, rank, index, &by, any_order);
}

Test(bounds, a_sum_may_lose_a_rounding_of_its_magnitudes_for_each_addition)
{
    const problem *p = problem_from("'op': 'pool', 'mode': 'sum', 'dtype': 'f32', 'kernel': [4], "
                                    "'input': {'shape': [1, 1, 4], 'data': [1, 2, 3, -4]}, "
                                    "'expect': {'shape': [1, 1, 1], 'data': [2]}");
    const bound b = bound_at(p, 0, 0, usual_criteria(), false);
    cr_assert(b.judged && b.value == 2);
    assert_near(b.radius, 3 * U * 10);
}

Test(bounds, a_long_sum_is_held_to_a_short_chain_unless_any_order_is_allowed)
{
    const problem *p = problem_from("'op': 'pool', 'mode': 'sum', 'dtype': 'f32', 'global': true, "
                                    "'input': {'shape': [1, 1, 4096], 'data': [1]}, "
                                    "'expect': {'shape': [1, 1, 1], 'data': [4096]}");
    assert_near(bound_at(p, 0, 0, usual_criteria(), false).radius, (256 + 12) * U * 4096);
    assert_near(bound_at(p, 0, 0, usual_criteria(), true).radius, 4095 * U * 4096);
}

Test(bounds, a_declared_accumulator_sets_the_size_of_a_rounding)
{
    const problem *p = problem_from("'op': 'pool', 'mode': 'sum', 'dtype': 'f16', 'kernel': [2], "
                                    "'input': {'shape': [1, 1, 2], 'data': [1, 3]}, "
                                    "'expect': {'shape': [1, 1, 1], 'data': [4]}");
    const tensor_port_info narrow = {
        .accumulators = {TENSOR_F16, TENSOR_F32, TENSOR_F32, TENSOR_F64}};
    assert_near(bound_at(p, 0, 0, usual_criteria(), false).radius, U * 4);
    assert_near(bound_at(p, 0, 0, (criteria){.info = &narrow}, false).radius, 0x1p-11L * 4);
}

Test(bounds, an_average_follows_its_layout_padding_and_divisor)
{
    const problem *p = problem_from(
        "'op': 'pool', 'mode': 'avg', 'dtype': 'f32', 'kernel': [2], 'layout': 'channels_last', "
        "'padding': {'begin': [1], 'end': [0]}, 'include_pad': true, "
        "'input': {'shape': [1, 3, 2], 'data': [1, 10, 2, 20, 4, 40]}, "
        "'expect': {'shape': [1, 2, 2], 'data': [0.5, 5, 3, 30]}");
    for (int i = 0; i < 4; i++)
        cr_assert_eq(bound_at(p, 0, i, usual_criteria(), false).value, sample_value(p->expect, i));
    assert_near(bound_at(p, 0, 3, usual_criteria(), false).radius, (1 + 3) * U * 30);
}

Test(bounds, a_gradient_adds_the_shares_of_the_windows_that_hold_its_cell)
{
    const problem *p = problem_from(
        "'op': 'pool', 'mode': 'avg_backward', 'dtype': 'f32', 'kernel': [2], 'stride': [1], "
        "'input': {'shape': [1, 1, 3]}, 'grad_output': {'shape': [1, 1, 2], 'data': [2, 8]}, "
        "'expect': {'shape': [1, 1, 3], 'data': [1, 5, 4]}");
    for (int i = 0; i < 3; i++)
        cr_assert_eq(bound_at(p, 0, i, usual_criteria(), false).value, sample_value(p->expect, i));
}

Test(bounds, a_scan_counts_only_the_ranks_up_to_its_own_and_an_overflow_is_not_judged)
{
    const problem *p =
        problem_from("'op': 'scan', 'dtype': 'f32', 'expect_error': true, "
                     "'inputs': [{'shape': [1], 'data': [2e38]}, {'shape': [1], 'data': [-1e38]}, "
                     "{'shape': [1], 'data': [2e38]}]");
    cr_assert_eq(bound_at(p, 0, 0, usual_criteria(), true).radius, 0);
    const bound two = bound_at(p, 1, 0, usual_criteria(), true);
    cr_assert(two.judged);
    assert_near(two.value, 1e38L);
    assert_near(two.radius, U * 3e38L);
    cr_assert_not(bound_at(p, 2, 0, usual_criteria(), true).judged);
}

Test(bounds, a_scattered_product_is_bounded_in_its_own_block)
{
    const problem *p = problem_from(
        "'op': 'reduce_scatter', 'reduce': 'prod', 'dtype': 'f32', 'expect_error': true, "
        "'inputs': [{'shape': [2], 'data': [2, 3]}, {'shape': [2], 'data': [5, 7]}]");
    const bound b = bound_at(p, 1, 0, usual_criteria(), true);
    cr_assert_eq(b.value, 21);
    assert_near(b.radius, U * 21);
}

Test(bounds, lp_is_judged_where_its_powers_overflow_but_not_in_edition_1_0)
{
    const problem *p = problem_from("'op': 'pool', 'mode': 'lp', 'dtype': 'f32', 'kernel': [2], "
                                    "'input': {'shape': [1, 1, 2], 'data': [3e30, 4e30]}, "
                                    "'expect': {'shape': [1, 1, 1], 'data': [5e30]}");
    criteria by = usual_criteria();
    const bound b = bound_at(p, 0, 0, by, false);
    cr_assert(b.judged && b.radius < 1e-4L * b.value);
    assert_near(b.value, 5e30L);
    by.edition = EDITION_1_0;
    cr_assert_not(bound_at(p, 0, 0, by, true).judged);
}
