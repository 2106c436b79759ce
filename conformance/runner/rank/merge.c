/* Makes one outcome of the ranks' own, and notes what they tell about the hosts. */
#include "post.h"
#include "supervisor.h"

#include <stdlib.h>
#include <string.h>

/* One look at the damage to the suite's messages keeps so many links, and a sounding so many. */
#define LINKS_KEPT 8
#define LINKS_SOUNDED 96
#define FEWEST_SOUNDINGS 6
#define SECONDS_TO_SOUND 2

static const char *const transports[] = {"window", "messages", "port"};
static bool is_used[COUNT(transports)];

void team_uses(const char *transport)
{
    const int found = find_word(transport, transports, COUNT(transports));
    if (found >= 0)
        is_used[found] = true;
}

/* What one rank saw. Its ranks are the world's, or -1. */
typedef struct testimony {
    int has_failed, is_right;
    int source;  /* Whose data was wrong. */
    int damaged; /* Whose message was. */
} testimony;

static const testimony *hear_all(const outcome *own)
{
    static testimony *all;
    const circle team = team_circle();
    const testimony mine = {own->status == STATUS_FAIL, own->own_result == OWN_RESULT_RIGHT,
                            own->source ? circle_member(team, own->source - 1) : -1,
                            post_take_damage()};
    all = reallocate(all, world_size() * sizeof *all);
    world_allgather(&mine, all, sizeof mine);
    return all;
}

/* Takes the text, in place of the one that was kept there. */
static const char *keep(char **place, char *text)
{
    free(*place);
    return *place = text;
}

static int host_of(int rank)
{
    return rank < 0 ? -1 : world_layout()->host_of[rank];
}

/* ---- Damage ---- */

typedef struct link_list {
    const char *ends[2 * (LINKS_SOUNDED + LINKS_KEPT)];
    int count; /* Of ends. */
} link_list;

static bool has_seen_damage;

bool world_has_damage(void)
{
    return has_seen_damage;
}

/* An even sample, which starts at another link each time. */
static void add_links(link_list *links, const testimony *all)
{
    static unsigned turn;
    int count = 0;
    for (int rank = 0; rank < world_size(); rank++)
        count += all[rank].damaged >= 0;
    has_seen_damage |= count > 0;
    const unsigned stride = count > LINKS_KEPT ? (count + LINKS_KEPT - 1) / LINKS_KEPT : 1;
    for (unsigned rank = 0, seen = turn++; rank < (unsigned)world_size(); rank++)
        if (all[rank].damaged >= 0 && seen++ % stride == 0) {
            links->ends[links->count++] = world_host(all[rank].damaged);
            links->ends[links->count++] = world_host((int)rank);
        }
}

/* Sends messages only to see where they are damaged, for so long, or for longer if any is. A host
 * that corrupts data often ends the run within a few cases, which alone would not name it. */
static void sound(link_list *links, double seconds)
{
    enum { HAS_DAMAGE, HAS_TIME, BYTES = 65536 };
    const double began = seconds_now();
    for (int round = 0; links->count < 2 * LINKS_SOUNDED; round++) {
        watch_again();
        post_probe(world_circle(), round % 4 ? BYTES / 32 : BYTES);
        double values[] = {[HAS_DAMAGE] = post_has_damage(),
                           [HAS_TIME] =
                               seconds_now() - began < (links->count ? SECONDS_TO_SOUND : seconds)};
        post_largest(world_circle(), values, COUNT(values));
        if (values[HAS_DAMAGE] > 0)
            add_links(links, hear_all(&(outcome){0}));
        else if (values[HAS_TIME] == 0 && round >= FEWEST_SOUNDINGS)
            break;
    }
}

const char *world_sound(void)
{
    static char *damaged;
    link_list links = {0};
    if (world_layout()->host_count > 1)
        sound(&links, 0);
    return keep(&damaged, host_list(links.ends, links.count));
}

/* ---- Failures ---- */

/* Whether each failure was on the host, or in data that came from it. */
static bool explains(const testimony *all, int host)
{
    for (int rank = 0; rank < world_size(); rank++)
        if (all[rank].has_failed && host_of(rank) != host && host_of(all[rank].source) != host)
            return false;
    return true;
}

/* A rank on the one host whose results were right, or -1. What a host sends badly, it may still
 * combine well itself. */
static int only_right(const testimony *all)
{
    int found = -1;
    for (int rank = 0; rank < world_size(); rank++) {
        if (all[rank].has_failed || !all[rank].is_right)
            continue;
        if (found >= 0 && host_of(found) != host_of(rank))
            return -1;
        found = rank;
    }
    return found;
}

/* `first` is a rank that failed. */
static char *pointed_at(const testimony *all, int first)
{
    const char *names[2] = {0};
    const int source = all[first].source;
    int count = 0;
    if (explains(all, host_of(first)))
        names[count++] = world_host(first);
    if (source >= 0 && explains(all, host_of(source)))
        names[count++] = world_host(source);
    if (count == 0 && only_right(all) >= 0)
        names[count++] = world_host(only_right(all));
    return host_set(names, count);
}

static void add_evidence(outcome *o, const outcome *own)
{
    static char *damaged, *points_to;
    static bool has_sounded;
    const testimony *all = hear_all(own);
    if (o->status == STATUS_FAIL && world_layout()->host_count > 1)
        o->where.points_to = keep(&points_to, pointed_at(all, o->rank));
    link_list links = {0};
    add_links(&links, all);
    if (world_layout()->host_count > 1 && (!has_sounded || o->stranded))
        sound(&links, o->stranded ? SECONDS_TO_SOUND : SECONDS_TO_SOUND / 8.0);
    has_sounded = true;
    o->where.damaged = keep(&damaged, host_list(links.ends, links.count));
}

static const char *transport_words(const double *used)
{
    static char words[32];
    *words = '\0';
    for (int i = 0; i < COUNT(transports); i++)
        if (used[i] > 0)
            append(words, sizeof words, "%s%s", *words ? " " : "", transports[i]);
    return words;
}

void world_merge(outcome *o)
{
    enum { GRAVEST, REACHED_PORT, USED_HOST, STRANDED, DEVIATION, DAMAGE };
    enum { ANY_RIGHT = DAMAGE + 1, LOWEST, HIGHEST, USED };
    const int size = world_size(), place = team_rank();
    const bool is_wrong = o->own_result == OWN_RESULT_WRONG;
    /* The team's lowest rank speaks, wherever it is in the world. */
    const int64_t precedence = (int64_t)o->status * (size + 1) + size - place;
    double facts[USED + COUNT(transports)] = {
        [GRAVEST] = (double)(precedence * size + size - 1 - world_rank()),
        [REACHED_PORT] = o->reached_port,
        [USED_HOST] = o->used_host,
        [STRANDED] = o->stranded,
        [DEVIATION] = o->deviation,
        [DAMAGE] = post_has_damage(),
        [ANY_RIGHT] = o->own_result == OWN_RESULT_RIGHT,
        [LOWEST] = is_wrong ? -place : -size,
        [HIGHEST] = is_wrong ? place : -1};
    for (int i = 0; i < COUNT(transports); i++)
        facts[USED + i] = is_used[i];
    memset(is_used, 0, sizeof is_used);
    o->rank = world_rank();
    o->where = (whereabouts){0};
    const outcome own = *o;
    post_largest(world_circle(), facts, COUNT(facts));

    const int64_t gravest = (int64_t)facts[GRAVEST];
    if (gravest / size / (size + 1) != STATUS_PASS)
        world_broadcast(o, sizeof *o, size - 1 - (int)(gravest % size));
    o->reached_port = facts[REACHED_PORT] > 0;
    o->used_host = facts[USED_HOST] > 0;
    o->stranded = facts[STRANDED] > 0;
    o->deviation = (rule)facts[DEVIATION];
    o->where.transport = transport_words(facts + USED);
    if (facts[ANY_RIGHT] > 0 && -facts[LOWEST] == facts[HIGHEST])
        add_to_shape(&o->shape, "one-rank", "only rank %d is wrong", (int)facts[HIGHEST]);
    if (facts[DAMAGE] > 0 || (o->status >= STATUS_TIMEOUT && world_layout()->host_count > 1))
        add_evidence(o, &own);
}
