/* Puts the shards of a run together. */
#include "run.h"

#include "runner/cases/catalogue.h"

#include <stdlib.h>
#include <string.h>

#define MISSING_SHOWN 20

/* ---- Whether they belong together ---- */

static void add_member(json_t *flat, const char *parent, const char *key, json_t *value)
{
    char *name = format_text("%s%s%s", parent, *parent ? "." : "", key);
    json_object_set(flat, name, value);
    free(name);
}

/* Members such as "port.name". A file may have moved, if its checksum tells that it is the same. */
static json_t *identity_of(json_t *header)
{
    static const char *const own[] = {"planned",    "left_out",        "excluded", "shards",
                                      "whole_tier", "selection.shard", "date",     "host"};
    json_t *flat = json_pack("{ss si}", "edition", edition_names[EDITION_1_0], "repeat", 1);
    json_t *value, *inner;
    const char *key, *inner_key;
    json_object_foreach (header, key, value) {
        if (!json_is_object(value))
            add_member(flat, "", key, value);
        json_object_foreach (value, inner_key, inner)
            add_member(flat, key, inner_key, inner);
    }
    for (int i = 0; i < COUNT(own); i++)
        json_object_del(flat, own[i]);
    if (json_object_get(flat, "cases_sha256"))
        json_object_del(flat, "selection.cases");
    if (json_object_get(flat, "expect_sha256"))
        json_object_del(flat, "selection.expect");
    return flat;
}

void compare_headers(json_t *a, json_t *b, difference_sink *found, void *context)
{
    json_t *sides[] = {identity_of(a), identity_of(b)}, *either = json_copy(sides[0]), *unused;
    json_object_update(either, sides[1]);
    const char *key;
    json_object_foreach (either, key, unused) {
        const json_t *values[] = {json_object_get(sides[0], key), json_object_get(sides[1], key)};
        if (json_equal(values[0], values[1]))
            continue;
        char *texts[2];
        for (int i = 0; i < 2; i++)
            texts[i] = json_dumps(values[i], JSON_ENCODE_ANY | JSON_COMPACT);
        found(context, key, texts[0] ? texts[0] : "none", texts[1] ? texts[1] : "none");
        free(texts[0]);
        free(texts[1]);
    }
    json_decref(either);
    json_decref(sides[0]);
    json_decref(sides[1]);
}

static void refuse(void *context, const char *member, const char *a, const char *b)
{
    const stored_run *const *pair = context;
    die("%s is not of the same run as %s: its %s is %.500s, not %.500s", pair[1]->path,
        pair[0]->path, member, b, a);
}

static bool has_shard(const stored_run *stored, json_int_t number)
{
    for (size_t i = 0; i < json_array_size(stored->shards); i++)
        if (json_integer_value(json_array_get(stored->shards, i)) == number)
            return true;
    return false;
}

static void check_parts(stored_run *const *parts, int count)
{
    const int shards = parts[0]->options.selection.shards;
    for (int i = 1; i < count; i++) {
        const stored_run *part = parts[i], *pair[] = {parts[0], part};
        compare_headers(parts[0]->header, part->header, refuse, (void *)pair);
        if (part->options.selection.shards != shards)
            die("%s is not of the same run as %s: its number of shards is %d, not %d", part->path,
                parts[0]->path, part->options.selection.shards, shards);
        if (shards == 1)
            die("%s and %s both have the whole run; `diff` compares two runs", parts[0]->path,
                part->path);
        for (size_t at = 0; at < json_array_size(part->shards); at++) {
            const int number = (int)json_integer_value(json_array_get(part->shards, at));
            for (int other = 0; other < i; other++)
                if (has_shard(parts[other], number))
                    die("%s and %s both have shard %d of %d", parts[other]->path, part->path,
                        number, shards);
        }
    }
}

/* ---- The whole ---- */

static void absorb(stored_run *whole, const stored_run *part)
{
    results *all = &whole->results;
    const results *more = &part->results;
    all->planned += more->planned;
    for (const record *r = more->records; r < more->records + more->count; r++) {
        const bool is_known = results_find(all, r->name);
        if (is_known && !is_closing(r))
            die("%s and another shard both have the case %s", part->path, r->name);
        all->planned -= is_known;
        results_put_gravest(all, r);
    }
    all->seconds = all->seconds < 0 || more->seconds < 0 ? -1 : all->seconds + more->seconds;
    if (all->date && more->date && strcmp(more->date, all->date) < 0) {
        all->date = intern(more->date);
        json_object_set_new(whole->header, "date", json_string(all->date));
    }
    add_omissions(&all->left_out, more->left_out);
    for (int i = 0; i < more->shrunk_count && all->shrunk_count < CAUSES_SHRUNK; i++)
        all->shrunk[all->shrunk_count++] = more->shrunk[i];
    if (!*part->options.port.name)
        whole->options.port.name = "";
    json_array_extend(whole->shards, part->shards);
    json_object_set_new(whole->header, "planned",
                        json_integer(member_integer(whole->header, "planned") +
                                     member_integer(part->header, "planned")));
}

/* Each reason, with the file that it is about. Null if every part has finished. */
static const char *reasons_of(stored_run *const *parts, int count)
{
    char text[2048] = "";
    for (int i = 0; i < count; i++) {
        const char *reason = parts[i]->results.stopped;
        if (reason)
            append(text, sizeof text, "%s%s", *text ? "; and by " : "", reason);
        if (reason && count > 1 && !strstr(reason, parts[i]->path))
            append(text, sizeof text, ", in %s", parts[i]->path);
    }
    return *text ? intern(text) : NULL;
}

static const char *missing_shards(const stored_run *stored)
{
    const int shards = stored->options.selection.shards;
    int count = 0;
    char list[400] = "";
    for (int64_t number = 1; number <= shards && count <= MISSING_SHOWN; number++)
        if (!has_shard(stored, number))
            append(list, sizeof list, ++count > MISSING_SHOWN ? "%s..." : "%s%d", *list ? ", " : "",
                   (int)number);
    char text[sizeof list + 40];
    snprintf(text, sizeof text, "shard%s %s of %d", count == 1 ? "" : "s", list, shards);
    return count ? intern(text) : NULL;
}

/* No shard's header claims the tier, so the selection has to tell. */
static bool covers_tier(const stored_run *stored)
{
    const json_t *chosen = json_object_get(stored->header, "selection");
    const json_t *ranks = json_object_get(chosen, "ranks");
    const selection *s = &stored->options.selection;
    const results *r = &stored->results;
    if (s->cases || s->random || json_array_size(json_object_get(chosen, "patterns")) ||
        json_object_get(chosen, "first") || json_object_get(chosen, "last") || !r->mpi ||
        omitted(r->left_out))
        return false;
    catalogue usual = catalogue_open(s, 0);
    bool covers = json_array_size(ranks) == (size_t)usual.count - 1;
    for (int i = 1; covers && i < usual.count; i++)
        covers = json_integer_value(json_array_get(ranks, i - 1)) == usual.rank_counts[i];
    catalogue_close(&usual);
    for (int i = 0; covers && i < r->count; i++)
        covers = strcmp(r->records[i].message, TOO_FEW_RANKS) != 0;
    return covers;
}

/* With every shard, it becomes the header of a run that was never split. */
static void complete_header(stored_run *stored)
{
    results *r = &stored->results;
    r->missing = missing_shards(stored);
    r->whole_tier = !r->missing && covers_tier(stored);
    json_object_set_new(stored->header, "whole_tier", json_boolean(r->whole_tier));
    if (omitted(r->left_out))
        json_object_update_new(stored->header,
                               json_pack("{si si}", "left_out", omitted(r->left_out), "excluded",
                                         r->left_out.excluded));
    json_incref(r->port); /* It goes last, as in a run's own header. */
    json_object_del(stored->header, "port");
    json_object_set_new(stored->header, "port", r->port);
    if (r->missing) {
        json_object_set(stored->header, "shards", stored->shards);
        return;
    }
    json_object_del(stored->header, "shards");
    json_object_set_new(json_object_get(stored->header, "selection"), "shard",
                        json_pack("[ii]", 1, 1));
}

static int by_shard(const void *a, const void *b)
{
    return (*(stored_run *const *)a)->options.selection.shard -
           (*(stored_run *const *)b)->options.selection.shard;
}

stored_run *merge_files(const char *const *paths, int count)
{
    stored_run **parts = NULL;
    int total = 0;
    for (int i = 0; i < count; i++) {
        for (stored_run *stored = read_runs(paths[i]); stored; stored = stored->next) {
            parts = reallocate(parts, (total + 1) * sizeof *parts);
            parts[total++] = stored;
        }
    }
    if (total == 0)
        die("there is no run to read");
    check_parts(parts, total);
    qsort(parts, total, sizeof *parts, by_shard);
    stored_run *whole = parts[0];
    whole->results.stopped = reasons_of(parts, total);
    whole->next = NULL;
    for (int i = 1; i < total; i++) {
        absorb(whole, parts[i]);
        stored_run_free(parts[i]);
    }
    free(parts);
    if (whole->options.selection.shards > 1)
        complete_header(whole);
    return whole;
}
