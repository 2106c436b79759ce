#include "case_list.h"

#include "base/hash.h"
#include "base/json.h"

#include <stdlib.h>
#include <string.h>

case_list case_list_begin(const selection *s, int ranks)
{
    return (case_list){
        .cases = allocate(0), .ranks = ranks, .selection = s, .names = json_object()};
}

static void *copy_of(const void *bytes, size_t size)
{
    return memcpy(allocate(size), bytes, size);
}

void offer_case(case_list *list, test_case c, size_t row_size)
{
    const selection *s = list->selection;
    if (c.tier > s->tier || !selects_name(s, c.name) ||
        hash_text(c.name) % s->shards != (uint64_t)s->shard - 1 ||
        json_object_get(list->names, c.name))
        return;
    json_object_set_new(list->names, c.name, json_null());
    c.ranks = list->ranks;
    c.name = format_text("%s", c.name);
    c.kind = c.kind ? format_text("%s", c.kind) : NULL;
    c.row = row_size ? copy_of(c.row, row_size) : NULL;
    if ((list->count & (list->count - 1)) == 0)
        list->cases = reallocate(list->cases, 2 * (list->count + 1) * sizeof c);
    list->cases[list->count++] = c;
}

static int by_shuffled_name(const void *a, const void *b, void *seed)
{
    const uint64_t x = hash_mix(hash_text(((const test_case *)a)->name) ^ *(uint64_t *)seed);
    const uint64_t y = hash_mix(hash_text(((const test_case *)b)->name) ^ *(uint64_t *)seed);
    return (x > y) - (x < y);
}

void case_list_end(case_list *list)
{
    uint64_t seed = list->selection->shuffle_seed;
    if (list->selection->shuffle && list->count)
        qsort_r(list->cases, list->count, sizeof *list->cases, by_shuffled_name, &seed);
    json_decref(list->names);
    list->names = NULL;
    scratch_reset();
}

void case_list_free(case_list *list)
{
    for (test_case *c = list->cases; c < list->cases + list->count; c++) {
        free((char *)c->name);
        free((char *)c->kind);
        free((void *)c->row);
    }
    free(list->cases);
}
