/* Why a soak cannot go on. One rank's silence stops all the others, so the plainest sign counts,
 * and the rest are taken as its effects. */
#include "suspects.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const sighting *spokesman(const layout *r, const roll_call *call, int host)
{
    return &call->of[first_rank_on(r, host)];
}

static bool has_list(const layout *r, const roll_call *call, int host)
{
    return spokesman(r, call, host)->answered && spokesman(r, call, host)->latest.calling_roll;
}

/* One that has said that it is being ended may be gone by now, through no fault of its own. */
static bool is_missing(const sighting *s)
{
    return s->asked && !s->answered && !s->latest.signal;
}

bool is_heard(const layout *r, const roll_call *call, int host)
{
    bool heard = !is_missing(spokesman(r, call, host));
    for (int other = 0; !heard && other < r->host_count; other++)
        heard = has_list(r, call, other) && hears(&spokesman(r, call, other)->latest, host);
    return heard;
}

static const char *activity(const order *o)
{
    if (o->kind == ROUND_OPEN || o->kind == ROUND_CLOSE)
        return o->kind == ROUND_OPEN ? "as it opened the port" : "as it closed the port or MPI";
    return is_meeting(o) ? "in a meeting of two ranks" : "in a collective of the whole world";
}

void find_pauses(inquiry *q, double seconds)
{
    const ledger *l = q->ledger;
    const int hosts = l->layout->host_count;
    double with_all = hosts > 2 ? INFINITY : 0;
    for (int host = 1; host < hosts; host++)
        with_all = fmin(with_all, l->hosts[host].unheard);
    if (with_all >= seconds)
        say(accuse(q, 0, NOBODY, "silent", "pause"),
            "It was out of touch with all other hosts for %.0f seconds, and then came back.",
            with_all);
    for (int host = 0; host < hosts; host++) {
        const host_account *h = &l->hosts[host];
        if (h->unheard >= seconds && with_all < seconds)
            say(accuse(q, hosts == 2 ? 0 : host, hosts == 2 && host ? host : NOBODY, "silent",
                       "pause"),
                "%s was out of touch with rank 0 for %.0f seconds, and then came back.",
                l->layout->hosts[host].name, h->unheard);
        if (h->still >= seconds)
            say(accuse(q, host, NOBODY, "silent", "pause"),
                "One of its ranks stopped running for %.0f seconds, and then went on.", h->still);
    }
}

/* ---- The signs, from the plainest ---- */

static bool find_lost_hosts(inquiry *q, const roll_call *call)
{
    const layout *r = q->ledger->layout;
    const int own = r->host_of[call->caller];
    const int64_t before = q->accusations;
    int heard = 0;
    for (int host = 0; host < r->host_count; host++)
        heard += is_heard(r, call, host);
    if (heard == 1 && r->host_count > 2) {
        if (!call->signal)
            say(accuse(q, own, NOBODY, "silent", "unreachable"),
                "It lost touch with all %d other hosts at once.", r->host_count - 1);
        return !call->signal;
    }
    for (int host = 0; host < r->host_count; host++) {
        int rank = is_heard(r, call, host) ? NOBODY : first_rank_on(r, host);
        for (int i = 1; spokesman(r, call, host)->answered && i < r->hosts[host].count; i++)
            if (is_missing(&call->of[r->hosts[host].ranks[i]]))
                rank = r->hosts[host].ranks[i];
        if (rank == NOBODY)
            continue;
        json_t *evidence = accuse(q, host, NOBODY, "silent", "unreachable");
        if (rank == first_rank_on(r, host))
            say(evidence, "It answers no other host: it has frozen, died or lost its network.");
        else
            say(evidence, "Its rank %d has frozen or died, with that rank's supervisor.", rank);
        if (!call->of[rank].ever_heard && call->caller == 0)
            say(evidence, "It has not answered since MPI started, so a firewall may block UDP.");
    }
    return q->accusations > before;
}

static bool find_cut_links(inquiry *q, const roll_call *call)
{
    const layout *r = q->ledger->layout;
    graph g = graph_new(r->host_count);
    for (int a = 0; a < r->host_count; a++)
        for (int b = 0; has_list(r, call, a) && b < r->host_count; b++)
            if (a != b && !hears(&spokesman(r, call, a)->latest, b) &&
                !(has_list(r, call, b) && hears(&spokesman(r, call, b)->latest, a)))
                add_weight(&g, a, b, 1);
    const int64_t before = q->accusations;
    name_hosts(&g, 0);
    for (int a = 0; a < g.hosts; a++) {
        if (g.named[a])
            say(accuse(q, a, NOBODY, "silent", "unreachable"),
                "It answers some hosts, but not others.");
        for (int b = a + 1; b < g.hosts; b++)
            if (is_left(&g, a, b))
                say(accuse(q, a, b, "silent", "unreachable"),
                    "Each of them answers other hosts, but they cannot reach each other.");
    }
    graph_free(&g);
    return q->accusations > before;
}

/* Damage to MPI's own headers can crash or hang a healthy receiver. */
static bool meets_corruption(const inquiry *q, const order *o, int rank)
{
    const layout *r = q->ledger->layout;
    const int partner = is_meeting(o) ? partner_of(r, rank, o->turn) : NOBODY;
    if (partner != NOBODY)
        return q->is_corrupt[r->host_of[partner]];
    return o->kind == ROUND_WORLD && memchr(q->is_corrupt, true, r->host_count);
}

/* The rank that ended first, or NOBODY. `is_everywhere`: every host had the same end. */
static int first_death(const layout *r, const roll_call *call, bool *is_everywhere)
{
    int first = NOBODY, alike = 0;
    for (int rank = 0; rank < r->size; rank++) {
        const status *s = &call->of[rank].latest;
        if (*s->death && (first == NOBODY || s->dead_for > call->of[first].latest.dead_for))
            first = rank;
    }
    for (int host = 0; first != NOBODY && host < r->host_count; host++) {
        bool is_alike = false;
        for (int i = 0; i < r->hosts[host].count; i++)
            is_alike |= !strcmp(call->of[r->hosts[host].ranks[i]].latest.death,
                                call->of[first].latest.death);
        alike += is_alike;
    }
    *is_everywhere = alike == r->host_count;
    return first;
}

/* Someone has ended a part of the job. */
static bool find_signalled_hosts(inquiry *q, const roll_call *call)
{
    const layout *r = q->ledger->layout;
    const int64_t before = q->accusations;
    for (int host = 0; host < r->host_count; host++)
        for (int i = 0; i < r->hosts[host].count; i++) {
            const int number = call->of[r->hosts[host].ranks[i]].latest.signal;
            if (number) {
                say(accuse(q, host, NOBODY, "silent", "signal"),
                    "Its rank %d was sent %s, and the rest of the job was not.",
                    r->hosts[host].ranks[i], signal_words(number));
                break;
            }
        }
    return q->accusations > before;
}

bool is_stuck(const layout *r, const roll_call *call, int rank)
{
    const status *s = &call->of[rank].latest;
    return s->order.round == call->order.round && !s->done && takes_part(r, rank, &s->order);
}

static bool is_still(const layout *r, const roll_call *call, int rank)
{
    return is_stuck(r, call, rank) && call->of[rank].latest.still_for > call->seconds / 2;
}

/* A call may sleep while it waits, so a rank in one stands out only if another host's that it works
 * with does not. */
static bool stands_out(const layout *r, const roll_call *call, int rank, bool are_all_still)
{
    if (!is_still(r, call, rank) || !call->of[rank].latest.is_blocked)
        return is_still(r, call, rank);
    if (!is_meeting(&call->order))
        return !are_all_still;
    const int partner = partner_of(r, rank, call->order.turn);
    return r->host_of[partner] == r->host_of[rank] || !is_still(r, call, partner);
}

static bool find_hung_ranks(inquiry *q, const roll_call *call)
{
    const layout *r = q->ledger->layout;
    const int64_t before = q->accusations;
    int stuck = 0, still = 0;
    for (int rank = 0; rank < r->size; rank++) {
        stuck += is_stuck(r, call, rank);
        still += is_still(r, call, rank);
    }
    /* Those that have opened the port wait for nobody. */
    const bool are_all_still =
        still > 1 && still == (call->order.kind == ROUND_OPEN ? r->size : stuck);
    for (int host = 0; host < r->host_count; host++)
        for (int i = 0; i < r->hosts[host].count; i++)
            if (stands_out(r, call, r->hosts[host].ranks[i], are_all_still)) {
                say(accuse(q, host, NOBODY, "silent", "hang"),
                    "Its rank %d stopped running %s, and had not run for %.0f seconds.",
                    r->hosts[host].ranks[i], activity(&call->order),
                    call->of[r->hosts[host].ranks[i]].latest.still_for);
                break;
            }
    return q->accusations > before;
}

static bool has_heard_another_host(const layout *r, const roll_call *call)
{
    bool heard = r->host_count == 1;
    for (int rank = 0; rank < r->size; rank++)
        heard |= call->of[rank].ever_heard && r->host_of[rank] != r->host_of[call->caller];
    return heard;
}

static char *explain_death(inquiry *q, const roll_call *call, int rank, bool is_everywhere,
                           bool *is_fault)
{
    const layout *r = q->ledger->layout;
    const status *s = &call->of[rank].latest;
    *is_fault = !(is_everywhere && s->gave_up);
    if (is_everywhere && (r->host_count > 1 || s->gave_up))
        return format_text("a rank on every host, which %s", s->death);
    if (!meets_corruption(q, &s->order, rank))
        say(accuse(q, r->host_of[rank], NOBODY, "silent", "crash"), "Its rank %d %s, %s.", rank,
            s->death, activity(&s->order));
    return format_text("rank %d, which %s", rank, s->death);
}

char *find_silent(inquiry *q, const roll_call *call, bool *is_fault)
{
    const layout *r = q->ledger->layout;
    *is_fault = has_heard_another_host(r, call);
    if (!*is_fault && !call->signal)
        return format_text("the lack of any answer from other hosts: soak needs UDP over IPv4 "
                           "between them");
    if (*is_fault && find_lost_hosts(q, call))
        return format_text("a host that did not answer");
    bool is_everywhere;
    const int dead = first_death(r, call, &is_everywhere);
    if (dead != NOBODY)
        return explain_death(q, call, dead, is_everywhere, is_fault);
    *is_fault = !call->signal;
    if (call->signal)
        return format_text("%s", signal_words(call->signal));
    if (find_signalled_hosts(q, call))
        return format_text("a signal to a part of the job");
    q->is_unexplained = !find_cut_links(q, call) && !find_hung_ranks(q, call);
    if (q->is_unexplained && !is_meeting(&call->order))
        say(q->notes, "%s",
            memchr(q->is_corrupt, true, r->host_count)
                ? "Damage to MPI's own messages can stop a run in this way."
                : "Every host runs and answers, so none can be named for the stall.");
    if (!is_meeting(&call->order) && call->order.kind != ROUND_WORLD)
        return format_text("a hang as the port or MPI was opened or closed");
    return format_text("%g seconds without progress, %s", call->seconds,
                       is_meeting(&call->order) ? "as pairs of hosts met" : "in the whole world");
}

bool is_unexplained(const ledger *l, const roll_call *call)
{
    inquiry q = inquiry_open(l);
    bool is_fault;
    free(find_silent(&q, call, &is_fault));
    inquiry_close(&q);
    return q.is_unexplained;
}
