#include "census.h"

#include <stdlib.h>
#include <string.h>

static int place_of(census *c, const char *name)
{
    if (!c->places)
        c->places = json_object();
    if (!json_object_get(c->places, name)) {
        c->hosts = reallocate(c->hosts, (c->host_count + 1) * sizeof *c->hosts);
        c->hosts[c->host_count] = (host_tally){.name = name};
        json_object_set_new_nocheck(c->places, name, json_integer(c->host_count++));
    }
    return (int)member_integer(c->places, name);
}

static void add_launch(census *c, const char *first, const whereabouts *w)
{
    census_launch l = {w->launch_hosts, w->launch_transport,        first,
                       w->offered,      layout_of(w->launch_hosts), NULL};
    l.tallies = allocate(l.layout.host_count * sizeof *l.tallies);
    for (int i = 0; i < l.layout.host_count; i++)
        l.tallies[i] = place_of(c, l.layout.hosts[i].name);
    c->launches = reallocate(c->launches, (c->launch_count + 1) * sizeof l);
    c->launches[c->launch_count++] = l;
    c->offered = (int)larger(c->offered, w->offered);
}

/* The latest launch's numbers for the names of a host list. */
typedef struct number_list {
    const layout *layout;
    bool *is_listed; /* Null: a host is listed as often as it is named. */
    int *numbers, count;
} number_list;

static void add_number(const char *name, int times, void *context)
{
    number_list *list = context;
    const int number = layout_find(list->layout, name);
    while (number >= 0 && times-- && !(list->is_listed && list->is_listed[number])) {
        if ((list->count & (list->count - 1)) == 0)
            list->numbers = reallocate(list->numbers, (2 * list->count + 1) * sizeof number);
        list->numbers[list->count++] = number;
        if (list->is_listed)
            list->is_listed[number] = true;
    }
}

/* An empty text stands for all. */
static number_list set_in(const layout *l, const char *text)
{
    number_list list = {l, allocate(l->host_count), NULL, 0};
    if (*text) {
        visit_hosts(text, add_number, &list);
    } else {
        list.numbers = allocate(l->host_count * sizeof *list.numbers);
        for (; list.count < l->host_count; list.count++)
            list.numbers[list.count] = list.count;
    }
    free(list.is_listed);
    list.is_listed = NULL;
    return list;
}

static host_tally *tally_in_launch(census *c, int number)
{
    return &c->hosts[c->launches[c->launch_count - 1].tallies[number]];
}

static bool is_known_link(census *c, int from, int to)
{
    const int *tallies = c->launches[c->launch_count - 1].tallies;
    char link[32];
    snprintf(link, sizeof link, "%d %d", tallies[from], tallies[to]);
    if (!c->links)
        c->links = json_object();
    return count_up(c->links, link) > 1;
}

/* A failure has a team, and a damaged message has none. */
static void add_clue(census *c, const char *team, bool may_be_victim, const int *hosts, int count)
{
    const int launch = c->launch_count - 1;
    if (count == 0 || count == c->launches[launch].layout.host_count)
        return;
    if ((c->clue_count & (c->clue_count - 1)) == 0)
        c->clues = reallocate(c->clues, (2 * c->clue_count + 1) * sizeof *c->clues);
    int *copy = memcpy(allocate(count * sizeof *hosts), hosts, count * sizeof *hosts);
    const bool is_repeat = !team && is_known_link(c, hosts[0], hosts[count - 1]);
    c->clues[c->clue_count++] = (clue){!team, is_repeat, may_be_victim, launch, team, copy, count};
}

static void add_damage(census *c, const layout *l, const char *links)
{
    number_list ends = {l, NULL, NULL, 0};
    visit_hosts(links, add_number, &ends);
    for (int i = 0; i + 1 < ends.count; i += 2) {
        const int count = ends.numbers[i] == ends.numbers[i + 1] ? 1 : 2;
        for (int end = 0; end < count; end++)
            tally_in_launch(c, ends.numbers[i + end])->damaged++;
        add_clue(c, NULL, false, ends.numbers + i, count);
        c->damaged++;
    }
    free(ends.numbers);
}

static void add_failure(census *c, const whereabouts *w, const number_list *team,
                        bool is_collective)
{
    /* Between two hosts, a bad sender and a bad receiver look alike. */
    const bool points = *w->points_to && !(is_collective && team->count == 2);
    const number_list pointed = points ? set_in(team->layout, w->points_to) : (number_list){0};
    for (int i = 0; i < pointed.count; i++)
        tally_in_launch(c, pointed.numbers[i])->pointed_at++;
    const number_list *causes = points ? &pointed : team;
    add_clue(c, w->hosts, is_collective && pointed.count == 1, causes->numbers, causes->count);
    c->failures++;
    free(pointed.numbers);
}

static void add_transports(census *c, const char *words)
{
    for (int length; (length = (int)strcspn(words, " ")); words += length + !!words[length]) {
        char word[32];
        snprintf(word, sizeof word, "%.*s", length, words);
        if (!c->transports)
            c->transports = json_object();
        json_object_set_new(c->transports, word, json_null());
    }
}

void census_add(census *c, const char *name, const whereabouts *w, bool is_collective, bool ran,
                bool failed)
{
    if (*w->launch_hosts)
        add_launch(c, name, w);
    if (!c->launch_count)
        return;
    const layout *l = &c->launches[c->launch_count - 1].layout;
    add_damage(c, l, w->damaged);
    if (!ran)
        return;
    add_transports(c, w->transport);
    const number_list team = set_in(l, w->hosts);
    for (int i = 0; i < team.count; i++) {
        host_tally *t = tally_in_launch(c, team.numbers[i]);
        t->cases++;
        t->failed += failed;
        t->across += is_collective && team.count > 1;
    }
    if (failed && l->host_count > 1)
        add_failure(c, w, &team, is_collective);
    free(team.numbers);
}

void census_free(census *c)
{
    for (int i = 0; i < c->launch_count; i++) {
        layout_free(&c->launches[i].layout);
        free(c->launches[i].tallies);
    }
    for (int i = 0; i < c->clue_count; i++)
        free(c->clues[i].hosts);
    free(c->launches);
    free(c->clues);
    free(c->hosts);
    json_decref(c->places);
    json_decref(c->links);
    json_decref(c->transports);
}
