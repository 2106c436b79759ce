/* Which results pass for the 8-bit floats, and for an average that requantises. */
#include "problems.h"

#include "runner/judge/compare.h"
#include "runner/poison.h"

#include <math.h>

/* One window. */
#define POOL(mode, dtype, cells, result, more)                                                     \
    problem_from("'op': 'pool', 'global': true, 'mode': '" mode "', 'dtype': '" dtype              \
                 "', 'input': [[[" cells "]]], 'expect': [[[" result "]]]" more)
#define REDUCE(reduction, first, second, result)                                                   \
    problem_from("'op': 'reduce', 'dtype': 'f8e4m3', 'reduce': '" reduction "', 'inputs': [" first \
                 ", " second "], 'expect': [" result ", null]")

static outcome judged(const problem *p, criteria by, uint64_t bits)
{
    outcome o = {.reached_port = true};
    compare_result(&by, p, 0, &bits, &o);
    return o;
}

static bool passes(const problem *p, criteria by, long double actual)
{
    return judged(p, by, bits_of(p->dtype, actual)).status == STATUS_PASS;
}

/* Tries all 256 values. A `high` of NaN takes in NaN too. */
static void assert_only(const problem *p, criteria by, long double low, long double high)
{
    for (uint64_t bits = 0; bits < 256; bits++) {
        const long double x = value_of(p->dtype, bits);
        const bool is_right = isnan(x) ? isnan(high) : x >= low && (x <= high || isnan(high));
        cr_assert_eq(judged(p, by, bits).status == STATUS_PASS, is_right, "%Lg", x);
    }
}

static criteria declaring(convention key, convention_choice choice)
{
    criteria by = usual_criteria();
    by.conventions.of[key] = choice;
    return by;
}

Test(quantised, every_value_comes_back_and_every_tie_goes_to_the_even_one)
{
    for (int i = 0; i < COUNT(floats_1_1); i++) {
        const tensor_dtype dtype = floats_1_1[i];
        const uint64_t last = bits_of(dtype, format_of(dtype)->largest);
        cr_assert_eq(last + 1, overflow_bits(dtype));
        for (uint64_t bits = 0; bits <= last; bits++) {
            const long double x = value_of(dtype, bits);
            const long double next =
                bits < last ? value_of(dtype, bits + 1) : 2 * x - value_of(dtype, bits - 1);
            const long double tie = (x + next) / 2;
            cr_assert_eq(bits_of(dtype, -x), bits | 0x80);
            cr_assert_eq(bits_of(dtype, nextafterl(tie, 0)), bits);
            cr_assert_eq(bits_of(dtype, tie), bits + bits % 2);
            cr_assert_eq(bits_of(dtype, nextafterl(tie, INFINITY)), bits + 1);
        }
    }
}

Test(quantised, a_tie_has_one_result_unless_some_order_rounds)
{
    const criteria by = usual_criteria();
    assert_only(POOL("sum", "f8e4m3", "16, 1", "16", ""), by, 16, 16);
    assert_only(POOL("avg", "f8e4m3", "16, 18", "16", ""), by, 16, 16);
    assert_only(POOL("avg", "f8e4m3", "16, 15, 20", "16", ""), by, 16, 18);
    assert_only(POOL("sum", "f8e5m2", "32768, 4096, 0.000030517578125", "40960", ""), by, 32768,
                40960);
    assert_only(REDUCE("sum", "16", "1", "16"), by, 16, 16);
    assert_only(REDUCE("prod", "3", "7", "20"), by, 20, 20);
}

Test(quantised, nan_passes_for_f8e4m3_only_where_the_bound_reaches_past_the_limit)
{
    const criteria by = usual_criteria(), saturating = declaring(E4M3_OVERFLOW, SATURATES);
    const problem *at_the_limit = POOL("sum", "f8e4m3", "448, 16", "448", "");
    const problem *beyond = POOL("sum", "f8e4m3", "448, 18", "'nan'", "");
    const problem *either = POOL("avg", "f8e4m3", "448, 448, 448, 48", "448", ", 'divisor': 3");
    assert_only(at_the_limit, by, 448, 448);
    assert_only(beyond, by, INFINITY, NAN);
    assert_only(either, by, 448, NAN);
    assert_only(beyond, saturating, 448, 448);
    assert_only(either, saturating, 448, 448);
    assert_only(POOL("sum", "f8e4m3", "'nan', 1", "'nan'", ""), saturating, INFINITY, NAN);
}

Test(quantised, a_saturating_port_may_keep_an_infinity_only_in_max_and_min)
{
    const criteria by = declaring(E5M2_OVERFLOW, SATURATES);
    assert_only(POOL("sum", "f8e5m2", "'inf', 1", "'inf'", ""), by, 57344, 57344);
    assert_only(POOL("max", "f8e5m2", "'inf', 1", "'inf'", ""), by, 57344, INFINITY);
    assert_only(POOL("max", "f8e5m2", "'inf', 1", "'inf'", ""), usual_criteria(), INFINITY,
                INFINITY);
}

Test(quantised, flushing_excuses_only_what_is_subnormal)
{
    const criteria by = declaring(SUBNORMALS, FLUSHED);
    assert_only(POOL("avg", "f8e4m3", "0.03125, 0.0625, 0.046875", "0.046875", ""), by, 0.046875,
                0.046875);
    cr_assert(passes(POOL("sum", "f8e4m3", "0.03125, 0.0078125", "0.0390625", ""), by, 0.03125));
    cr_assert(passes(POOL("sum", "f8e4m3", "0.03125, -0.0234375", "0.0078125", ""), by, 0));
    cr_assert(passes(problem_from("'op': 'scale', 'dtype': 'f8e4m3', 'factor': 0.99, 'input': "
                                  "0.015625, 'expect': 0.015625"),
                     by, 0));
    cr_assert_not(passes(problem_from("'op': 'divide', 'dtype': 'f8e4m3', 'divisor': 2, 'input': "
                                      "0.03125, 'expect': 0.015625"),
                         by, 0));
    cr_assert(passes(REDUCE("prod", "448", "0.0078125", "3.5"), by, 0));
    cr_assert_not(passes(REDUCE("prod", "448", "0.0078125", "3.5"), by, 3));
    cr_assert_not(passes(REDUCE("prod", "448", "0.0078125", "3.5"), usual_criteria(), 0));
}

Test(quantised, an_unwritten_f8e4m3_fails_even_where_no_bound_applies)
{
    for (uint64_t bits = 0; bits < 256; bits++)
        cr_assert((poison_for(TENSOR_F8E4M3, bits) ^ bits) & 0x80);
        /* Some order of these factors overflows f32. */
#define FOUR(x) x ", " x ", " x ", " x
    const problem *p =
        problem_from("'op': 'reduce', 'reduce': 'prod', 'dtype': 'f8e4m3', 'inputs': [" FOUR(
            FOUR("448")) ", 0], 'expect': [0, " FOUR(FOUR("null")) "]");
    cr_assert_eq(judged(p, usual_criteria(), 0xff).status, STATUS_PASS);
    cr_assert_eq(judged(p, usual_criteria(), poison_for(TENSOR_F8E4M3, 0)).rule,
                 RULE_MEMORY_OUTPUTS);
}

Test(quantised, either_neighbour_passes_only_near_a_half_and_with_a_rescale)
{
    const criteria by = usual_criteria();
    criteria exact = by, ours = by;
    exact.exact = ours.is_ours = true;
    assert_only(POOL("avg", "i8", "100, 101", "50", ", 'rescale': 0.5"), by, 50, 50);
    const problem *half = POOL("avg", "i8", "100, 102", "50", ", 'rescale': 0.5");
    assert_only(half, by, 50, 51);
    assert_only(half, exact, 50, 50);
    assert_only(half, ours, 50, 50);
    assert_only(POOL("avg", "i8", "100, 101", "103", ", 'output_zero_point': 3"), by, 103, 103);
    /* One cell has 6 roundings, and these are 4 and 8 of them from a half. */
    assert_only(POOL("avg", "i8", "101", "51", ", 'rescale': '0x1.000004p-1'"), by, 50, 51);
    assert_only(POOL("avg", "i8", "101", "51", ", 'rescale': '0x1.000008p-1'"), by, 51, 51);
    assert_only(POOL("avg", "u8", "101", "255", ", 'rescale': 3.5"), by, 255, 255);
    /* A wrong expectation is not mended. */
    assert_only(POOL("avg", "i8", "100, 102", "52", ", 'rescale': 0.5"), by, 52, 52);
}

Test(quantised, a_wide_result_has_the_error_of_an_f32_multiplier)
{
    const problem *p = POOL("avg", "i32", "1073741824", "536870912", ", 'rescale': 0.5");
    cr_assert(passes(p, usual_criteria(), 536870912 + 6 * 32));
    cr_assert_not(passes(p, usual_criteria(), 536870912 + 6 * 32 + 1));
}

Test(quantised, a_declared_rounding_applies_to_a_rescaled_average)
{
    const problem *whole = POOL("avg", "i8", "-10", "-5", ", 'rescale': 0.5");
    assert_only(whole, declaring(AVERAGE_ROUNDING, DOWN), -6, -5);
    assert_only(whole, declaring(AVERAGE_ROUNDING, TOWARD_ZERO), -5, -4);
    const criteria twice = declaring(RESCALE_ROUNDING, TWICE);
    assert_only(POOL("avg", "i8", "6", "1", ", 'rescale': 0.24"), twice, 1, 2);
    assert_only(POOL("avg", "i8", "5", "1", ", 'rescale': 0.24"), twice, 1, 1);
}
