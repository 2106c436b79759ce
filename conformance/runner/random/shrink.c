/* Each round makes many simpler cases, tries them simplest first, and goes on from the first that
 * fails. */
#include "shrink.h"

#include "simplify.h"

#include <stdlib.h>
#include <string.h>

/* Besides the single steps, a round tries this many random walks of up to 2^WALK_OCTAVES steps. */
#define WALKS 300
#define WALK_OCTAVES 6
#define ELEMENTS_IN_A_BATCH 200000

typedef struct candidate {
    recipe *recipe;
    int64_t elements;
    int steps, number;
} candidate;

static int simplest_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->recipe->ranks != b->recipe->ranks)
        return a->recipe->ranks - b->recipe->ranks;
    if (a->elements != b->elements)
        return a->elements < b->elements ? -1 : 1;
    return a->steps != b->steps ? b->steps - a->steps : a->number - b->number;
}

static void walk(candidate *c, uint64_t *hash)
{
    const int length = 2 << pick(hash, WALK_OCTAVES), steps = step_count(c->recipe);
    /* Each walk leaves some steps alone, since one of them may be the step that loses the fault. */
    const uint64_t taste = hash_mix(*hash);
    for (int tries = 0; c->steps < length && tries < length * steps; tries++) {
        const int step = pick(hash, steps);
        c->steps += hash_mix(taste + step) % 3 == 0 && simplify(c->recipe, step);
    }
}

static int gather_candidates(const recipe *r, candidate *list, uint64_t *hash)
{
    int count = 0;
    for (int i = 0; i < step_count(r) + WALKS; i++) {
        candidate c = {.recipe = recipe_copy(r), .number = i};
        if (i < step_count(r))
            c.steps = simplify(c.recipe, i);
        else
            walk(&c, hash);
        if (c.steps) {
            c.elements = recipe_elements(c.recipe);
            list[count++] = c;
        } else {
            free(c.recipe);
        }
        scratch_reset();
    }
    qsort(list, count, sizeof *list, simplest_first);
    return count;
}

/* Returns whether it found a simpler case that fails. */
static bool shrink_once(recipe *r, uint64_t *hash, first_failure_of *first_failure, void *context)
{
    candidate *list = allocate((step_count(r) + WALKS) * sizeof *list);
    const int count = gather_candidates(r, list, hash);
    recipe **batch = allocate(count * sizeof *batch);
    int failed = NONE_FAILS;
    for (int next = 0; failed == NONE_FAILS && next < count;) {
        int size = 0;
        for (int64_t elements = 0; next < count && elements < ELEMENTS_IN_A_BATCH; next++) {
            batch[size++] = list[next].recipe;
            elements += list[next].elements;
        }
        failed = first_failure(batch, size, context);
    }
    if (failed >= 0)
        memcpy(r, batch[failed], r->family->recipe_size);
    for (int i = 0; i < count; i++)
        free(list[i].recipe);
    free(batch);
    free(list);
    return failed >= 0;
}

void shrink(recipe *r, first_failure_of *first_failure, void *context)
{
    for (uint64_t hash = r->seed; shrink_once(r, &hash, first_failure, context);)
        continue;
}
