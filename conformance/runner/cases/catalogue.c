#include "catalogue.h"

#include "case_file.h"
#include "runner/random/recipe.h"
#include "runner/rank/world.h"

#include <stdlib.h>
#include <string.h>

/* So many draws in a row that match no pattern end the drawing. */
#define PATIENCE 100000

/* Each tier's rank counts, ended by 0. */
static const int *const tier_ranks_1_0[TIER_COUNT] = {
    (const int[]){1, 2, 5, 0},
    (const int[]){1, 2, 3, 4, 5, 7, 8, 16, 0},
    (const int[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 32, 64, 0},
};

/* Worlds that split into equal groups of a size other than a power of two. The standard tier gives
 * them the cases of 1.1, and those of 1.0 that are in the smoke tier. */
static const int reduced_ranks_1_1[] = {6, 9, 12};

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void add_rank_count(catalogue *c, int ranks)
{
    for (int i = 0; i < c->count; i++)
        if (c->rank_counts[i] == ranks)
            return;
    c->rank_counts = reallocate(c->rank_counts, (c->count + 1) * sizeof ranks);
    c->rank_counts[c->count++] = ranks;
    qsort(c->rank_counts, c->count, sizeof ranks, ascending);
}

static void add_tier_ranks(catalogue *c)
{
    for (const int *ranks = tier_ranks_1_0[c->selection->tier]; *ranks; ranks++)
        add_rank_count(c, *ranks);
    c->reduces = c->selection->tier == TIER_STANDARD && c->selection->edition >= EDITION_1_1;
    for (int i = 0; c->reduces && i < COUNT(reduced_ranks_1_1); i++)
        add_rank_count(c, reduced_ranks_1_1[i]);
}

/* A pattern with a field such as "r4" asks for that rank count, whatever the world's is. */
static void add_named_ranks(catalogue *c, int world)
{
    add_rank_count(c, world);
    for (int i = 0; i < c->selection->patterns.count; i++)
        for (char *at = (char *)c->selection->patterns.words[i]; (at = strstr(at, ".r"));) {
            const long ranks = strtol(at + 2, &at, 10);
            if (ranks > 0 && ranks <= MAX_RANKS && (*at == '.' || !*at) && !c->selection->random)
                add_rank_count(c, (int)ranks);
        }
}

catalogue catalogue_open(const selection *s, int world)
{
    catalogue c = {.selection = s, .file = s->cases ? case_file_load(s->cases) : NULL};
    add_rank_count(&c, 0);
    if (s->rank_count)
        for (int i = 0; i < s->rank_count; i++)
            add_rank_count(&c, s->ranks[i]);
    else if (c.file)
        for (size_t i = 0; i < json_array_size(c.file); i++)
            add_rank_count(&c, case_file_ranks(json_array_get(c.file, i)));
    else if (world)
        add_named_ranks(&c, world);
    else
        add_tier_ranks(&c);
    return c;
}

void catalogue_close(catalogue *c)
{
    free(c->rank_counts);
    json_decref(c->file);
}

static const problem *build_random(const test_case *c, int rank)
{
    return recipe_call(c->row, c->step, rank);
}

static void offer_recipe(case_list *list, const recipe *r, const char *name)
{
    enum { COPIES = 12 };
    const int64_t bytes = recipe_bytes(r);
    offer_case(
        list,
        (test_case){.name = name,
                    .bytes = bytes,
                    .huge = memory_for(bytes, r->ranks ? 3 * r->ranks * larger(r->sequence.width, 1)
                                                       : COPIES),
                    .sequence = r->sequence,
                    .build = build_random,
                    .row = r},
        r->family->recipe_size);
}

/* Each seed leads to the next, whichever list its case belongs to. */
static void offer_random_cases(const catalogue *c, case_list *list)
{
    const int worlds = mpi_version() ? c->count - 1 : 0;
    uint64_t seed = c->selection->seed;
    for (int drawn = 0, missed = 0; drawn < c->selection->random && missed < PATIENCE;
         seed = next_seed(seed, c->selection->edition)) {
        recipe *r = recipe_draw(seed, worlds ? c->rank_counts[1 + hash_mix(~seed) % worlds] : 0,
                                c->selection->edition);
        char name[NAME_SIZE];
        recipe_name(r, name, sizeof name);
        const bool wanted = selects_name(c->selection, name);
        if (wanted && list->ranks == r->ranks)
            offer_recipe(list, r, name);
        drawn += wanted;
        missed = wanted ? 0 : missed + 1;
        free(r);
        scratch_reset();
    }
}

static void offer_built_in_cases(const catalogue *c, case_list *list)
{
    bool is_reduced = false;
    for (int i = 0; i < COUNT(reduced_ranks_1_1); i++)
        is_reduced |= c->reduces && list->ranks == reduced_ranks_1_1[i];
    for (const family *const *f = families; *f; f++) {
        if (!(*f)->offer || (*f)->uses_ranks != (list->ranks > 0) ||
            !may_offer(list, TIER_SMOKE, (*f)->prefix))
            continue;
        for (list->edition = EDITION_1_0; list->edition <= c->selection->edition; list->edition++) {
            list->tier =
                is_reduced && list->edition == EDITION_1_0 ? TIER_SMOKE : c->selection->tier;
            (*f)->offer(list);
        }
    }
}

/* The smallest tier comes first, since listing the full one takes a second. */
case_list built_in_case(const char *name, int ranks)
{
    selection s = {.edition = NEWEST_EDITION, .shard = 1, .shards = 1, .first = name, .last = name};
    add_pattern(&s.patterns, name);
    case_list list = {0};
    for (s.tier = TIER_SMOKE; s.tier < TIER_COUNT && !list.count; s.tier++) {
        free(list.cases);
        list = case_list_begin(&s, ranks);
        offer_built_in_cases(&(catalogue){.selection = &s}, &list);
        case_list_end(&list);
    }
    list.selection = NULL;
    clear_patterns(&s.patterns);
    return list;
}

case_list select_cases(const catalogue *c, int ranks)
{
    case_list list = case_list_begin(c->selection, ranks);
    if (c->file)
        offer_file_cases(&list, c->file);
    else if (c->selection->random)
        offer_random_cases(c, &list);
    else
        offer_built_in_cases(c, &list);
    case_list_end(&list);
    return list;
}
