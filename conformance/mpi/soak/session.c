/* The leader repeats its order until every rank has done it. When a round is stuck, a rank ends or
 * a signal comes, each host's first supervisor calls the roll of the others. The lowest host that
 * anyone has heard then writes the report, so that it is written even if the leader is the one that
 * has gone. The second host, the deputy, keeps a copy of the ledger for that. */
#include "session.h"

#include "network.h"
#include "outlet.h"
#include "pace.h"
#include "verdict/records.h"
#include "ward.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEADER 0
#define TICK_MILLISECONDS 20
/* In seconds: between two questions to a rank that owes an answer, and to one that does not. */
#define ASK_AGAIN 0.1
#define ASK_EVERYONE 1.0
#define ROLL_CALL 2.5
/* Open MPI follows its SIGTERM with SIGKILL after a second. */
#define HURRIED_ROLL_CALL 0.6
#define FAREWELL 1.0
#define MOST_FAILED_CALLS 1000

static const run_options *options;
static ward *own;
static const layout *all;
static sighting *seen;   /* By rank. Only a host's first supervisor has these. */
static int64_t *settled; /* By rank: the latest round whose result is in the ledger. */
static ledger books;
static pace plan;
static time_t began;
static double started_at, progress_at, asked_at, all_asked_at, roll_began, signal_at;
static double all_running_since;
static int64_t failed_round; /* The latest in which a call has failed. */
static int owing;            /* The ranks that have not done the leader's order. */
static bool is_stale;        /* It was frozen, and has not since heard that the soak goes on. */

static int deputy(void)
{
    return all->host_count > 1 ? first_rank_on(all, 1) : LEADER;
}

static bool is_spokesman(int rank)
{
    return first_rank_on(all, all->host_of[rank]) == rank;
}

static bool keeps_books(void)
{
    return own->rank == LEADER || own->rank == deputy();
}

/* ---- Hearing ---- */

static void settle(int rank)
{
    const status *s = &seen[rank].latest;
    if (s->order.round > settled[rank] && keeps_books() && !is_last(&s->order))
        ledger_add(&books, rank, &s->order, &s->result);
    settled[rank] = s->order.round;
}

static bool is_owing(int rank)
{
    const status *s = &seen[rank].latest;
    return takes_part(all, rank, &plan.order) && !(s->order.round >= plan.order.round && s->done);
}

static void begin_roll_call(void)
{
    if (own->status.calling_roll || !is_spokesman(own->rank) || is_last(&own->status.order))
        return;
    own->status.calling_roll = true;
    roll_began = seconds_awake();
    asked_at = -INFINITY;
    for (int rank = 0; rank < all->size; rank++)
        seen[rank].asked = keeps_books() || is_spokesman(rank);
}

/* Some ports sleep while they wait, so a rank stands still only beside one that runs. */
static bool is_anyone_running(void)
{
    for (int rank = 0; rank < all->size; rank++)
        if (is_owing(rank) && seen[rank].latest.still_for < 1)
            return true;
    return false;
}

/* A pause counts once it is over. One that lasts is for the roll call. */
static void note_pauses(int rank, const status *s)
{
    const sighting *of = &seen[rank];
    host_account *host = &books.hosts[all->host_of[rank]];
    const double now = seconds_awake(), unheard = now - of->heard_at, still = of->latest.still_for;
    if (own->rank != LEADER || own->status.calling_roll || of->latest.order.kind == ROUND_OPEN)
        return;
    host->unheard = fmax(host->unheard, fmax(unheard, s->unasked_for));
    if (still > fmax(host->still, 1) && s->still_for < still && is_anyone_running())
        host->still = still;
    /* After an outage, TCP may wait as long again before it tries. */
    if (unheard > 2 * ASK_EVERYONE)
        all_running_since = fmax(all_running_since, now + unheard);
}

static void take_status(int rank, const status *s)
{
    sighting *of = &seen[rank];
    const int host = all->host_of[rank];
    if (*s->death || s->signal)
        begin_roll_call();
    note_pauses(rank, s);
    of->ever_heard = true;
    of->answered = own->status.calling_roll;
    own->status.hears[host / 8] |= (of->answered && is_spokesman(rank)) << host % 8;
    /* Datagrams may overtake each other. */
    const int64_t newer = s->order.round - of->latest.order.round;
    if (newer < 0 || (!newer && of->latest.done && !s->done))
        return;
    if (newer)
        settle(rank);
    if (s->calls != of->latest.calls || s->done != of->latest.done)
        progress_at = seconds_awake();
    owing -= is_owing(rank);
    of->latest = *s;
    owing += is_owing(rank);
    of->heard_at = seconds_awake();
    if (s->done && s->result.received.failed_calls)
        failed_round = s->order.round;
}

static void tell_keepers(void)
{
    network_send(LEADER, false, ward_status(own));
    if (deputy() != LEADER)
        network_send(deputy(), false, &own->status);
}

static void answer(const datagram *d)
{
    const order *o = &d->status.order;
    if (d->status.calling_roll)
        begin_roll_call();
    if (d->from == LEADER && own->rank != LEADER && !d->status.calling_roll) {
        static double last;
        progress_at = seconds_awake();
        own->status.unasked_for =
            last > 0 ? fmaxf(own->status.unasked_for, (float)(progress_at - last)) : 0;
        last = progress_at;
    }
    const bool is_new = o->round > own->status.order.round;
    ward_give(own, o);
    if (!is_new || own->status.done)
        network_send(d->from, false, ward_status(own));
}

static void listen_a_moment(int milliseconds)
{
    static double listened_at;
    struct pollfd ends[] = {
        {own->udp, POLLIN, 0}, {own->socket, POLLIN, 0}, {own->signals, POLLIN, 0}};
    poll(ends, COUNT(ends), milliseconds);
    /* After a long gap, the others may have given this host up and written the report. */
    const bool has_thawed = listened_at > 0 && seconds_now() - listened_at > options->timeout;
    listened_at = seconds_now();
    is_stale |= has_thawed && all->host_count > 1;
    if (ward_look(own))
        tell_keepers();
    if (own->status.signal && !signal_at)
        signal_at = seconds_awake();
    if (own->status.signal || *own->status.death)
        begin_roll_call();
    for (datagram d; network_receive(&d);) {
        if (is_last(&d.status.order))
            ward_give(own, &d.status.order);
        else if (has_thawed)
            continue;
        else if (all->host_of[d.from] != all->host_of[own->rank])
            is_stale = false;
        if (d.is_question)
            answer(&d);
        else if (seen)
            take_status(d.from, &d.status);
    }
}

/* ---- Asking ---- */

static bool has_failed(int rank)
{
    const status *s = &seen[rank].latest;
    return s->order.round == plan.order.round && s->done && s->result.received.failed_calls;
}

/* Its partner has left, or all have been waiting for a while although none has hung. The limit
 * keeps memory level, since what is given up is never freed. */
static bool waits_in_vain(int rank)
{
    if (own->status.calling_roll || books.failed_calls >= MOST_FAILED_CALLS)
        return false;
    if (!is_meeting(&plan.order))
        return failed_round == plan.order.round;
    const int partner = partner_of(all, rank, plan.order.turn);
    const double waited = seconds_awake() - fmax(progress_at, all_running_since);
    return (partner != NOBODY && has_failed(partner)) || waited > long_pause(options);
}

static void ask(bool (*is_wanted)(int rank))
{
    enum { BETWEEN_LISTENINGS = 64 }; /* Or the answers would overflow the socket. */
    asked_at = seconds_awake();
    for (int rank = 0, count = 0; rank < all->size; rank++) {
        if (is_wanted && !is_wanted(rank))
            continue;
        status question = {.order = order_for(&plan, all->host_of[rank]),
                           .calling_roll = own->status.calling_roll};
        question.order.gives_up = own->rank == LEADER && waits_in_vain(rank);
        network_send(rank, true, &question);
        if (++count % BETWEEN_LISTENINGS == 0)
            listen_a_moment(0);
    }
}

static void count_owing(void)
{
    owing = 0;
    for (int rank = 0; rank < all->size; rank++)
        owing += is_owing(rank);
    progress_at = seconds_awake();
}

/* Tells everyone that the report is written. */
static _Noreturn void end_with(int exit_status)
{
    /* One that missed this after a pass would go on to fail the job. */
    const double deadline = seconds_awake() + (exit_status ? FAREWELL : options->timeout);
    plan.order = (order){.round = INT64_MAX, .kind = ROUND_END, .exit_status = exit_status};
    count_owing();
    ask(is_owing);
    for (; owing && seconds_awake() < deadline; listen_a_moment(TICK_MILLISECONDS))
        if (seconds_awake() - asked_at > ASK_AGAIN)
            ask(is_owing);
    ward_end(exit_status);
}

/* ---- Reports ---- */

static soak_state state_now(void)
{
    return (soak_state){.options = options,
                        .ledger = &books,
                        .transport = ward_transport(),
                        .began = began,
                        .seconds = seconds_awake() - started_at,
                        .rounds = own->status.order.round};
}

static pid_t writer; /* Of a checkpoint, or 0. */

/* A launcher may kill the whole job without warning, so the reports are kept up to date. A child
 * writes them, since the leader must not fall silent. */
static void write_checkpoint(void)
{
    static double forked_at, cost;
    const double now = seconds_awake(), elapsed = now - started_at;
    if (writer > 0 && waitpid(writer, NULL, WNOHANG) == 0) {
        cost = now - forked_at;
        return;
    }
    writer = 0;
    const double interval = fmax(fmin(fmax(elapsed / 4, 1), 30), fmin(10 * cost, 300));
    if (is_stale || now - fmax(forked_at, started_at) < interval)
        return;
    forked_at = now;
    cost = 0;
    const soak_state s = state_now();
    writer = fork();
    if (writer == 0)
        exit_now(publish(options, soak_records(&s)));
}

static int write_report(const soak_state *s)
{
    if (writer > 0)
        waitpid(writer, NULL, 0);
    return publish(options, soak_records(s));
}

/* ---- The leader's rounds ---- */

static void lead(void)
{
    const double now = seconds_awake();
    if (owing) {
        const bool asks_all = now - all_asked_at > fmin(ASK_EVERYONE, options->timeout / 8);
        all_asked_at = asks_all ? now : all_asked_at;
        if (!asks_all && now - asked_at < ASK_AGAIN)
            return;
        for (int rank = 0; rank < all->size; rank++)
            if (is_owing(rank) && now - seen[rank].heard_at + seen[rank].latest.still_for > 1)
                all_running_since = fmax(all_running_since, now);
        ask(asks_all ? NULL : is_owing);
        return;
    }
    for (int rank = 0; rank < all->size; rank++)
        if (seen[rank].latest.done)
            settle(rank);
    if (plan.order.kind == ROUND_OPEN)
        started_at = now;
    const bool is_over = now - started_at >= options->duration && !is_stale;
    /* MPI_Finalize might wait for a call that has failed. */
    if (plan.order.kind == ROUND_CLOSE || (is_over && books.failed_calls)) {
        soak_state s = state_now();
        s.finished = true;
        end_with(write_report(&s));
    }
    if (is_over) {
        plan.order = (order){.round = plan.order.round + 1, .kind = ROUND_CLOSE};
    } else {
        write_checkpoint();
        next_round(&plan, options, &books, now - started_at);
    }
    count_owing();
    ask(is_owing);
}

/* ---- The roll call ---- */

static bool was_asked(int rank)
{
    return seen[rank].asked;
}

static bool roll_call_is_over(void)
{
    const double now = seconds_awake();
    bool is_complete = true, has_crash = false;
    for (const sighting *s = seen; s < seen + all->size; s++) {
        is_complete &= s->answered || !s->asked;
        has_crash |= *s->latest.death && !s->latest.gave_up;
    }
    if (signal_at > 0)
        return is_complete || now - signal_at > HURRIED_ROLL_CALL;
    return now - roll_began > (is_complete && has_crash ? 2 * ASK_AGAIN : ROLL_CALL);
}

/* One that hears nobody leaves the report to the many, unless it is the leader. */
static bool is_writer(const roll_call *call)
{
    const int host = all->host_of[own->rank];
    int heard = 0, lower = 0;
    for (int other = 0; other < all->host_count; other++) {
        const bool is_there = other != host && is_heard(all, call, other);
        heard += is_there;
        lower += is_there && other < host;
    }
    return !is_stale && !lower && (heard || own->rank == LEADER || all->host_count == 2);
}

static void call_the_roll(void)
{
    while (!roll_call_is_over() && !is_last(&own->status.order)) {
        if (seconds_awake() - asked_at > (signal_at > 0 ? 1 : 2) * ASK_AGAIN)
            ask(was_asked);
        listen_a_moment(TICK_MILLISECONDS);
    }
    const roll_call call = {seen, own->rank, own->status.order, options->timeout,
                            own->status.signal};
    if (is_last(&own->status.order) || !is_writer(&call))
        return;
    /* Unless a message was lost, calls fail because the rank at their other end has gone. */
    const bool is_loss = is_unexplained(&books, &call);
    for (int rank = 0; rank < all->size; rank++) {
        damage *last = &seen[rank].latest.result.received;
        if (is_loss && is_meeting(&call.order) && is_stuck(all, &call, rank))
            add_lost_call(last);
        if (!is_loss && last->failed_calls)
            *last = (damage){0};
        settle(rank);
    }
    soak_state s = state_now();
    s.roll_call = &call;
    const int judged = write_report(&s);
    end_with(call.signal && judged != EXIT_FAILURES ? 128 + call.signal : judged);
}

/* A launcher ends the job when one process exits, so none does before the report is written. */
static _Noreturn void linger(void)
{
    const double since = seconds_awake();
    const status *s = &own->status;
    while (!is_last(&s->order) &&
           seconds_awake() < (signal_at > 0 ? signal_at + 2 * ROLL_CALL
                                            : since + options->timeout + 4 * ROLL_CALL))
        listen_a_moment(TICK_MILLISECONDS);
    if (!is_last(&s->order) && !s->signal)
        fprintf(stderr, "tensor-conform: rank %d has lost touch with the others\n", own->rank);
    ward_end(is_last(&s->order) ? s->order.exit_status : EXIT_FAILURES);
}

void supervise_soak(const run_options *o)
{
    options = o;
    began = time(NULL);
    own = ward_start(o);
    all = &own->layout;
    if (is_spokesman(own->rank)) {
        seen = allocate(all->size * sizeof *seen);
        settled = allocate(all->size * sizeof *settled);
        books = ledger_open(all);
    }
    started_at = progress_at = seconds_awake();
    const status *s = &own->status;
    while (!is_last(&s->order) && !s->calling_roll) {
        if (own->rank == LEADER)
            lead();
        listen_a_moment(TICK_MILLISECONDS);
        /* The leader waits for progress, and the others for the leader. */
        const bool is_setup = own->rank == LEADER &&
                              (plan.order.kind == ROUND_OPEN || plan.order.kind == ROUND_CLOSE);
        const bool is_stuck =
            seconds_awake() - progress_at > (is_setup ? setup_seconds(o) : o->timeout);
        if (is_stuck && seen)
            begin_roll_call();
        else if (is_stuck || (s->signal && !seen))
            break;
    }
    if (s->calling_roll)
        call_the_roll();
    linger();
}
