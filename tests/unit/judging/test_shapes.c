/* What is said of a wrong output that no known fault gives. */
#include "problems.h"

#include "kernels/tensor/tensor_ops.h"
#include "runner/judge/compare.h"
#include "runner/poison.h"

typedef uint32_t spoiler(int64_t index, uint32_t right);

/* Of a copy of i32, whose data repeats after `period` elements unless that is 0. */
static outcome judged(int ndim, const int64_t *shape, int64_t period, spoiler *spoil)
{
    tensor_problem p = tensor_problem_new(TENSOR_PORT_COPY, TENSOR_I32);
    *p.base.inputs = sample_new(TENSOR_I32, ndim, shape, NULL, 0);
    uint32_t *values = sample_allocate_period(p.base.inputs, period);
    for (int64_t i = 0; i < p.base.inputs->runs->period; i++)
        values[i] = (uint32_t)hash_mix(i);
    *p.base.expect = *p.base.inputs;
    uint32_t *actual = scratch(sample_bytes(p.base.expect));
    for (int64_t i = 0; i < sample_numel(p.base.expect); i++)
        actual[i] = spoil(i, (uint32_t)sample_bits(p.base.expect, i));
    outcome o = {0};
    const criteria by = usual_criteria();
    cr_assert_not(compare_result(&by, &p.base, 0, actual, &o));
    return o;
}

#define SPOILER(name, condition, bits)                                                             \
    static uint32_t name(int64_t i, uint32_t right)                                                \
    {                                                                                              \
        return (condition) ? (uint32_t)(bits) : right;                                             \
    }

SPOILER(unwritten_far, i >= 65535, poison_for(TENSOR_I32, right))
SPOILER(one_flip, i == 500, right ^ 1 << 22)
SPOILER(stuck_bit, hash_mix(i) % 50 == 0, right ^ 1 << 9)
SPOILER(tail, i >= 997, right * 3)
SPOILER(seam, i % 200 % 64 == 63, right * 3)
SPOILER(wide_seam, i % 200 >= 31 && (i % 200 + 1) % 32 < 2, right * 3)
SPOILER(far_rows, i / 5 % 300 >= 256, 0)
SPOILER(scattered, hash_mix(i) % 9 == 0, right * 3)
SPOILER(by_value, i % 67 == 40, right * 3)
SPOILER(everything, i >= 0, right * 3 + 1)

#define assert_shape(o, expected) cr_assert_str_eq((o).shape.text, expected)

Test(shapes, unwritten_output_has_its_own_rule_and_says_where_it_starts)
{
    const outcome o = judged(1, SHAPE(200000), 0, unwritten_far);
    assert_shape(o, "never written; everything from element 65535 on");
    cr_assert_eq(o.rule, RULE_MEMORY_OUTPUTS);
    cr_assert_eq(o.element.count, 200000 - 65535);
    /* A long run of repeats is not passed over because its start is right. */
    assert_shape(judged(1, SHAPE(200000), 67, unwritten_far), o.shape.text);
}

Test(shapes, flipped_bits)
{
    assert_shape(judged(1, SHAPE(1000), 67, one_flip), "a single flipped bit, number 22");
    assert_shape(judged(1, SHAPE(1000), 0, stuck_bit), "bit 9 is flipped in each");
}

Test(shapes, tails_seams_and_limits)
{
    assert_shape(judged(1, SHAPE(1000), 0, tail),
                 "only the last 3 elements: everything from element 997 on");
    assert_shape(judged(2, SHAPE(9, 200), 0, seam), "only every 64th column, from column 63 on");
    assert_shape(judged(2, SHAPE(9, 200), 0, wide_seam),
                 "only 2 in a tile of 32, from column 31 on");
    assert_shape(judged(3, SHAPE(2, 300, 5), 0, far_rows),
                 "zeros; only the last 44 rows: everything from row 256 on");
    assert_shape(judged(1, SHAPE(10), 0, everything), "the whole output");
}

Test(shapes, no_pattern_is_seen_in_chance_or_in_the_datas_own_period)
{
    assert_shape(judged(2, SHAPE(9, 200), 0, scattered), "");
    assert_shape(judged(1, SHAPE(1000), 67, by_value), "");
    assert_shape(judged(1, SHAPE(1000), 0, by_value),
                 "only every 67th element, from element 40 on");
}

static outcome judged_problem(const char *members, const void *actual)
{
    outcome o = {0};
    const criteria by = usual_criteria();
    cr_assert_not(compare_result(&by, problem_from(members), 0, actual, &o));
    return o;
}

Test(shapes, a_wrong_element_comes_with_its_inputs)
{
    outcome o =
        judged_problem("'op': 'pool', 'mode': 'max', 'dtype': 'i32', 'kernel': [2, 2], "
                       "'input': {'shape': [1, 1, 2, 4], 'data': [1, 2, 3, 4, 5, 6, 7, 8]}, "
                       "'expect': {'shape': [1, 1, 1, 2], 'data': [6, 8]}",
                       (const int32_t[]){6, 99});
    cr_assert_str_eq(o.inputs, "the window holds 3, 4; 7, 8");
    o = judged_problem(
        "'op': 'pool', 'mode': 'max', 'dtype': 'i32', 'global': true, "
        "'input': {'shape': [1, 1, 40], 'data': [1]}, 'expect': {'shape': [1, 1, 1], 'data': [1]}",
        (const int32_t[]){99});
    assert_contains(o.inputs, "1, 1, and 8 more");
    o = judged_problem(
        "'op': 'reduce', 'dtype': 'i32', 'inputs': [{'shape': [2], 'data': [1, 2]}, "
        "{'shape': [2], 'data': [10, 20]}], 'expect': [{'shape': [2], 'data': [11, 22]}, null]",
        (const int32_t[]){11, 99});
    cr_assert_str_eq(o.inputs, "rank 0: 2, rank 1: 20");
}

/* The sum could overflow, so any value would do, but there is none. */
Test(shapes, an_element_without_a_bound_must_still_be_written)
{
    const uint32_t poison = (uint32_t)poison_for(TENSOR_F32, 0);
    const outcome o = judged_problem("'op': 'pool', 'mode': 'sum', 'dtype': 'f32', 'global': true, "
                                     "'input': {'shape': [1, 1, 4], 'data': [3e38, -3e38]}, "
                                     "'expect': {'shape': [1, 1, 1], 'data': [0]}",
                                     &poison);
    cr_assert_eq(o.symptom, SYMPTOM_UNWRITTEN);
}

/* Rank 1 is left out of every element. One far from any sample is wrong in another way. */
Test(shapes, a_fault_must_give_every_wrong_element_of_a_large_output)
{
    enum { LENGTH = 1000000 };
    const char *const sum =
        "'op': 'reduce', 'dtype': 'i32', 'inputs': [{'shape': [1000000], 'data': [1000, 2000]}, "
        "{'shape': [1000000], 'data': [50, 60]}], "
        "'expect': [{'shape': [1000000], 'data': [1050, 2060]}, null]";
    int32_t *actual = scratch(LENGTH * sizeof *actual);
    for (int i = 0; i < LENGTH; i++)
        actual[i] = i % 2 ? 2000 : 1000;
    cr_assert_str_eq(judged_problem(sum, actual).matches, "rank 1 left out");
    actual[123457] = 7;
    const outcome o = judged_problem(sum, actual);
    cr_assert(!*o.matches && !*o.fits);
}

/* Evenly spaced samples of so large a batch would all miss the entries that are right. */
Test(shapes, a_fault_must_give_the_right_elements_before_the_wrong_ones)
{
    enum { BATCH = 1000000 };
    const char *const max = "'op': 'pool', 'mode': 'max', 'dtype': 'i32', 'kernel': [2], "
                            "'input': {'shape': [1000000, 1, 2], 'data': [1, 2000]}, "
                            "'expect': {'shape': [1000000, 1, 1], 'data': [2000]}";
    int32_t *actual = scratch(BATCH * sizeof *actual);
    for (int written = 1; written <= 255; written = 2 * written + 1) {
        for (int i = 0; i < BATCH; i++)
            actual[i] = i < written ? 2000 : (int32_t)poison_for(TENSOR_I32, 2000);
        const outcome o = judged_problem(max, actual);
        cr_assert_eq(strstr(o.fits, "only-batch-0") != NULL, written == 1, "%d written", written);
    }
}
