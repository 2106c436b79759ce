/* Names a host only if chance cannot explain how often the clues lead to it.
 *
 * Hosts draw their places in a team by lot. So if no host is at fault, a clue is as likely to name
 * one host as any other with as many ranks, whatever bug the port has. Each clue then settles a
 * fair bet on each host. A host is singled out when its stake has grown more than HOSTS * ODDS
 * times, which fair bets do for any of the hosts in at most one run of ODDS (Ville's inequality).
 */
#include "census.h"

#include <math.h>
#include <stdlib.h>

#define ODDS 100
/* The part of its stake that a host bets. The rest lets it survive clues that lead astray. */
#define WAGER 0.8
/* A second host in this share of the first one's clues could as well be the cause. */
#define RIVAL_SHARE 0.9

typedef struct account {
    double by_failures, by_damage; /* Logarithms of the stake. */
    double winnings;               /* Summed over the clues of the current bet. */
    int failures, links; /* That name it. The links count only if its damage has gained. */
    int shared;          /* Its clues that also name the first suspect. */
} account;

/* Failures: a host wins by as much as the clue narrows down the hosts with as many ranks. A bad
 * sender has one victim fewer to choose from, and must not make any of them win. */
static void pay_among_equals(const census_launch *l, const clue *k, account *accounts)
{
    const struct layout_host *hosts = l->layout.hosts;
    int most = 0;
    for (int h = 0; h < l->layout.host_count; h++)
        most = (int)larger(most, hosts[h].count);
    struct {
        int all, named;
    } *equals = allocate((most + 1) * sizeof *equals);
    for (int h = 0; h < l->layout.host_count; h++)
        equals[hosts[h].count].all++;
    for (const int *h = k->hosts; h < k->hosts + k->count; h++)
        equals[hosts[*h].count].named++;
    for (int h = 0; h < l->layout.host_count; h++)
        accounts[l->tallies[h]].winnings += !equals[hosts[h].count].named;
    for (const int *h = k->hosts; h < k->hosts + k->count; h++)
        accounts[l->tallies[*h]].winnings +=
            (double)larger(equals[hosts[*h].count].all - k->may_be_victim, 1) /
            equals[hosts[*h].count].named;
    free(equals);
}

/* Damage: by how unlikely a message between any two ranks is to start or end on it. */
static void pay_by_traffic(const census_launch *l, const clue *k, account *accounts)
{
    const double size = l->layout.size;
    for (const int *h = k->hosts; h < k->hosts + k->count; h++) {
        const double others = size - l->layout.hosts[*h].count;
        accounts[l->tallies[*h]].winnings += 1 / (1 - others * (others - 1) / size / (size - 1));
    }
}

static void settle(const census_launch *l, bool is_damage, int clues, account *accounts)
{
    for (int h = 0; h < l->layout.host_count; h++) {
        account *a = &accounts[l->tallies[h]];
        *(is_damage ? &a->by_damage : &a->by_failures) +=
            log(1 - WAGER + WAGER * a->winnings / clues);
        a->winnings = 0;
    }
}

/* The failures of one team share one draw of lots, and so one bet. */
static void bet_on_failures(const census *c, account *accounts)
{
    const clue *first = NULL;
    int clues = 0;
    for (int i = 0; i < c->clue_count; i++) {
        const clue *k = &c->clues[i];
        if (k->is_damage)
            continue;
        if (first && (k->team != first->team || k->launch != first->launch)) {
            settle(&c->launches[first->launch], false, clues, accounts);
            clues = 0;
        }
        first = clues++ ? first : k;
        pay_among_equals(&c->launches[k->launch], k, accounts);
    }
    if (first)
        settle(&c->launches[first->launch], false, clues, accounts);
}

static void bet_on_damage(const census *c, account *accounts)
{
    for (int i = 0; i < c->clue_count; i++) {
        const clue *k = &c->clues[i];
        if (!k->is_damage)
            continue;
        pay_by_traffic(&c->launches[k->launch], k, accounts);
        settle(&c->launches[k->launch], true, 1, accounts);
    }
}

/* Each kind of clue counts alone too, so that a port's bugs cannot hide a host's damage. */
static bool has_won(const census *c, const account *a)
{
    return fmax(a->by_failures, 0) + fmax(a->by_damage, 0) > log((double)ODDS * c->host_count);
}

static void count_clues(const census *c, account *accounts)
{
    for (const clue *k = c->clues; k < c->clues + c->clue_count; k++)
        for (int at = 0; at < k->count; at++) {
            account *a = &accounts[c->launches[k->launch].tallies[k->hosts[at]]];
            a->failures += !k->is_damage;
            a->links += k->is_damage && !k->is_repeat && a->by_damage > 0;
        }
}

static bool is_likelier(const account *a, const account *b)
{
    return a->links != b->links ? a->links > b->links : a->failures > b->failures;
}

/* Damage shows that a link is bad, but how often it recurs only shows how busy the link is, and the
 * failures that it causes point to its victim. So if links speak against `first`, they alone tell
 * it from a rival, and each counts once. */
static void count_shared(const census *c, int first, account *accounts)
{
    const bool by_links = accounts[first].links > 0;
    for (const clue *k = c->clues; k < c->clues + c->clue_count; k++) {
        const int *tallies = c->launches[k->launch].tallies;
        bool has_first = false;
        for (int at = 0; at < k->count; at++)
            has_first |= tallies[k->hosts[at]] == first;
        for (int at = 0; at < k->count; at++)
            accounts[tallies[k->hosts[at]]].shared +=
                has_first && k->is_damage == by_links && !k->is_repeat;
    }
}

blame census_blame(const census *c)
{
    account *accounts = allocate(c->host_count * sizeof *accounts);
    bet_on_failures(c, accounts);
    bet_on_damage(c, accounts);
    count_clues(c, accounts);
    int first = -1, rivals = 0;
    for (int h = 0; h < c->host_count; h++)
        if (has_won(c, &accounts[h]) && (first < 0 || is_likelier(&accounts[h], &accounts[first])))
            first = h;
    blame b = {0};
    if (first >= 0) {
        count_shared(c, first, accounts);
        b.hosts[0] = &c->hosts[first];
        for (int h = 0; h < c->host_count; h++)
            if (h != first && accounts[h].shared >= RIVAL_SHARE * accounts[first].shared) {
                b.hosts[1] = &c->hosts[h];
                rivals++;
            }
        b.count = rivals < 2 ? 1 + rivals : 0;
    }
    free(accounts);
    return b;
}
