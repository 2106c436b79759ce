#include "calls.h"

#include "base/hash.h"
#include "buffer.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* Later rounds are late by up to so many octaves less than the first. */
#define DELAY_OCTAVES 10

typedef struct call {
    const problem *p;
    void *state; /* The family's. */
    outcome outcome;
    atomic_int *absent; /* Threads that have yet to reach their call. */
} call;

static void prepare(call *c, const problem *p, const sequence *s, int place)
{
    c->p = p;
    c->state = scratch(p->family->call_size);
    c->outcome.rules = problem_rules(p) | sequence_rules(s);
    p->family->prepare(c->state, p, s, place, &c->outcome);
}

static void start(call *c)
{
    c->p->family->start(c->state, &c->outcome);
}

static void finish(call *c)
{
    c->p->family->finish(c->state, &c->outcome);
    /* A refusal is the library's, even if it fetched something from the port to decide. */
    c->outcome.reached_port &= !c->p->expect_error;
}

void run_problem(const problem *p, outcome *o)
{
    call c = {.outcome = *o};
    prepare(&c, p, &(sequence){0}, 0);
    port_work_begin();
    start(&c);
    finish(&c);
    *o = c.outcome;
}

/* ---- Threads ---- */

/* The threads spin, since one that had to be woken would find a short call already over. */
static void *start_with_the_others(void *argument)
{
    call *c = argument;
    for (--*c->absent; *c->absent;)
        sched_yield();
    start(c);
    return NULL;
}

static void start_on_threads(call *calls, int count)
{
    atomic_int absent = count;
    pthread_t *threads = scratch(count * sizeof *threads);
    for (int i = count - 1; i >= 0; i--) {
        calls[i].absent = &absent;
        const int error =
            i ? pthread_create(&threads[i], NULL, start_with_the_others, calls + i) : 0;
        if (error)
            die("cannot start a thread: %s", strerror(error));
    }
    start_with_the_others(calls);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* ---- Late and early ranks ---- */

/* Where this rank sleeps in a round. */
typedef struct lag {
    double seconds;
    int before;  /* The call that it holds back, or -1. */
    bool stalls; /* It sleeps again once its calls are under way, and so is slow to read. */
} lag;

/* Every rank draws the same. In the first round, the last rank is as late as the case allows. With
 * a delay of seconds, rank 0 is as late in the second, and rank 1 as early in the third. */
static lag lag_in(const sequence *s, int ranks, int round)
{
    const double most = fmin(s->delay, watch_seconds() / 4);
    if (round == 0)
        return (lag){most, team_rank() == ranks - 1 ? 0 : -1, false};
    if (s->delay >= 1 && round < 3)
        return (lag){most, (round == 1 ? team_rank() == 0 : team_rank() != 1) ? 0 : -1, false};
    uint64_t hash = round;
    const bool is_odd_one = team_rank() == pick(&hash, ranks), is_early = pick(&hash, 3) == 0;
    const double seconds = ldexp(most, -pick(&hash, DELAY_OCTAVES));
    const int before = pick(&hash, 2) ? 0 : pick(&hash, s->width);
    return is_odd_one == is_early ? (lag){0, -1, false} : (lag){seconds, before, pick(&hash, 2)};
}

static void sleep_for(double seconds)
{
    if (seconds > 0)
        usleep((useconds_t)(seconds * 1e6));
}

/* ---- Rounds ---- */

/* Calls on different communicators may start in any order, and any calls may be waited for in any.
 */
static void start_in_turn(const sequence *s, call *calls, int round, const lag *late)
{
    const bool backwards = s->pace == PACE_COMMUNICATORS && round % 2 && team_rank() % 2;
    for (int i = 0; i < s->width; i++) {
        sleep_for(i == late->before ? late->seconds : 0);
        start(&calls[backwards ? s->width - 1 - i : i]);
    }
    sleep_for(late->stalls ? late->seconds : 0);
}

static bool has_failed(const outcome *o)
{
    return o->status != STATUS_PASS && o->status != STATUS_UNSUPPORTED;
}

/* Adds what became of call number `step`. The first that fails speaks for the case, or else the
 * first that is unsupported. */
static void take_in(outcome *o, const call *c, const sequence *s, int step)
{
    const outcome before = *o, *next = &c->outcome;
    if (!has_failed(&before) && next->status > before.status) {
        *o = *next;
        o->call = step + 1;
        o->calls = s->rounds * s->width;
        if (!*o->call_name)
            c->p->family->name(c->p, o->call_name, sizeof o->call_name);
    }
    o->rules = before.rules | next->rules;
    o->reached_port = before.reached_port || next->reached_port;
    o->used_host = before.used_host || next->used_host;
    o->stranded = before.stranded || next->stranded;
    o->own_result = larger(before.own_result, next->own_result);
    o->deviation = before.deviation ? before.deviation : next->deviation;
}

/* Returns whether there is reason to go on. A rank that has failed must, or the others would hang.
 */
static bool run_round(const sequence *s, problem_source *source, const void *context, int round,
                      outcome *o)
{
    call *calls = scratch(s->width * sizeof *calls);
    for (int i = 0; i < s->width; i++) {
        own_time_begin();
        const problem *p = source(context, round * s->width + i);
        own_time_end();
        calls[i].outcome.status = has_failed(o) ? o->status : STATUS_PASS;
        prepare(&calls[i], p, s, i);
    }
    port_work_begin();
    const lag late = lag_in(s, calls->p->ranks, round);
    if (s->pace == PACE_THREADS) {
        sleep_for(late.before >= 0 ? late.seconds : 0);
        start_on_threads(calls, s->width);
    } else {
        start_in_turn(s, calls, round, &late);
    }
    for (int i = 0; i < s->width; i++)
        finish(&calls[(round + team_rank()) % 2 ? i : s->width - 1 - i]);
    for (int i = 0; i < s->width; i++)
        take_in(o, &calls[i], s, round * s->width + i);
    const bool is_refused = round > 0 && o->status == STATUS_UNSUPPORTED && !o->reached_port;
    return !o->stranded && (calls->p->family->uses_ranks || (!has_failed(o) && !is_refused));
}

void run_sequence(const sequence *s, problem_source *source, const void *context, outcome *o)
{
    keep_addresses(true);
    for (int round = 0; round < s->rounds && run_round(s, source, context, round, o); round++) {
        scratch_reset();
        watch_again();
    }
    keep_addresses(false);
}
