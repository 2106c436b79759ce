/* Shrinking, with a test of failure that runs nothing. */
#include "problems.h"

#include "kernels/pool/pool.h"
#include "mpi/collective.h"
#include "runner/cases/case_writer.h"
#include "runner/random/shrink.h"
#include "runner/random/simplify.h"

typedef struct symptom_test {
    bool (*fails)(const recipe *r);
} symptom_test;

static int first_failure(recipe *const *recipes, int count, void *test)
{
    for (int i = 0; i < count; i++)
        if (((symptom_test *)test)->fails(recipes[i]))
            return i;
    return -1;
}

/* The first failing recipe from `*seed` on, shrunk. */
static recipe *shrunk(uint64_t *seed, bool (*fails)(const recipe *r))
{
    for (;; ++*seed) {
        recipe *r = recipe_draw(*seed, 7, EDITION_1_0);
        if (fails(r)) {
            shrink(r, first_failure, &(symptom_test){fails});
            ++*seed;
            return r;
        }
        free(r);
    }
}

static bool five_channels_last(const recipe *r)
{
    const tensor_pool_options *o =
        r->family == &pool_family ? &((const pool_recipe *)r)->call.pool : NULL;
    return o && o->layout == TENSOR_CHANNELS_LAST && o->window == TENSOR_WINDOW_GLOBAL &&
           r->shape[1] >= 5;
}

Test(shrinking, pooling_keeps_what_the_failure_needs_and_nothing_else)
{
    uint64_t seed = 0;
    for (int i = 0; i < 10; i++) {
        recipe *r = shrunk(&seed, five_channels_last);
        const problem *p = recipe_problem(r, -1);
        cr_assert_eq(p->inputs->ndim, 3);
        cr_assert_arr_eq(p->inputs->shape, SHAPE(1, 1, 5), 3 * sizeof(int64_t));
        cr_assert(p->memory == MEMORY_ALIGNED && r->values == VALUES_PLAIN && !r->variant);
        free(r);
    }
}

static bool root_above_1(const recipe *r)
{
    return r->family == &collective_family && ((const coll_recipe *)r)->call.root > 1;
}

Test(shrinking, a_collective_keeps_only_the_ranks_that_the_failure_needs)
{
    uint64_t seed = 0;
    for (int i = 0; i < 10; i++) {
        recipe *r = shrunk(&seed, root_above_1);
        const coll_problem *p = as_collective(recipe_problem(r, -1));
        cr_assert(p->base.ranks == 3 && p->root == 2);
        cr_assert(r->ndim == 1 && r->shape[0] == 1);
        cr_assert(p->route == ROUTE_AUTO && !p->nonblocking && !p->splits && p->prescale == 1);
        free(r);
    }
}

static bool never(const recipe *r)
{
    (void)r;
    return false;
}

Test(shrinking, a_failure_that_no_simpler_case_shows_stays_as_it_is)
{
    recipe *r = recipe_draw(3, 4, EDITION_1_0), *before = recipe_copy(r);
    shrink(r, first_failure, &(symptom_test){never});
    cr_assert_arr_eq(r, before, r->family->recipe_size);
    free(r);
    free(before);
}

Test(shrinking, a_cropped_tensor_keeps_its_values)
{
    recipe *r = NULL;
    for (uint64_t seed = 0;
         !r || r->ndim != 1 || r->ranks || r->shape[0] < 20 || r->values != VALUES_RANDOM; seed++) {
        free(r);
        r = recipe_draw(seed, 0, EDITION_1_0);
    }
    const sample *whole = recipe_problem(r, -1)->inputs;
    int crops = 0;
    for (int step = 0; step < step_count(r); step++) {
        recipe *next = recipe_copy(r);
        if (simplify(next, step) && next->shape[0] < r->shape[0]) {
            const sample *part = recipe_problem(next, -1)->inputs;
            const int64_t first = next->origin ? r->shape[0] - next->shape[0] : 0;
            for (int64_t i = 0; i < next->shape[0]; i++)
                cr_assert_eq(sample_bits(part, i), sample_bits(whole, first + i));
            crops++;
        }
        free(next);
    }
    cr_assert_eq(crops, 4);
    free(r);
}

/* A step that always applied would make the search endless, and a key that was written wrongly
 * would make the file another case. */
Test(shrinking, steps_come_to_an_end_and_each_stage_survives_a_case_file)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        recipe *r = recipe_draw(seed, 3, EDITION_1_0);
        int rounds = 0;
        for (bool changed = true; changed; rounds++) {
            cr_assert_lt(rounds, 200, "seed %d", (int)seed);
            changed = false;
            for (int step = 0; step < step_count(r); step++)
                changed |= simplify(r, step);
            json_t *written = case_entry(recipe_problem(r, -1), "a");
            json_t *again = case_entry(case_file_problem("a test", written), "a");
            cr_assert(json_equal(written, again), "seed %d", (int)seed);
            json_decref(written);
            json_decref(again);
            scratch_reset();
        }
        free(r);
    }
}
