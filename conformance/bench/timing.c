#include "timing.h"

#include "base/util.h"
#include "runner/rank/world.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 21
#define QUICK_ROUNDS 5
/* A sample repeats a short call for about this long, to rise above the clock's own cost. */
#define SAMPLE_SECONDS 1e-3
/* With --quick, and in one process, samples are shorter, and a slow side is given fewer of them. */
#define QUICK_SAMPLE_SECONDS 0.3e-3
#define QUICK_SIDE_SECONDS 10e-3
/* A link whose rate is limited saves up credit while it is idle, and buffers take the first sends
 * at once. So a sample on several hosts is longer, as it is where a barrier is slow. */
#define NETWORK_SAMPLE_SECONDS 30e-3
#define BARRIERS_IN_A_SAMPLE 20
/* A call that does nothing can come out below zero once the rewriting is taken off. */
#define LEAST_US 1e-3

typedef struct loop {
    bench_side side;
    void *context;
    bool on_all_ranks;
    bool communicates;
    bool hurries;
    const char *link; /* Or null. */
    int count;
} loop;

typedef struct sample {
    double seconds, sent, received;
} sample;

static double read_counter(const char *link, const char *direction)
{
    char *path = format_text("/sys/class/net/%s/statistics/%s_bytes", link, direction), text[32];
    FILE *file = fopen(path, "r");
    if (!file || !fgets(text, sizeof text, file))
        die("--link: %s cannot read %s: %s", world_host(world_rank()), path, strerror(errno));
    fclose(file);
    free(path);
    return strtod(text, NULL);
}

/* Untimed calls before a sample, which use up a link's credit. */
static int lead_in(const loop *l)
{
    return l->communicates ? l->count / 4 : 0;
}

static void repeat(const loop *l, int count)
{
    const bench_side side = l->side;
    for (int i = 0; i < count; i++) {
        if (side.rewrite)
            side.rewrite(l->context);
        side.call(l->context);
    }
}

/* The first rewriting comes before the clock starts, so a long call has none to overlap with. The
 * clock stops when all ranks have finished, since a sender may return before its data arrives. */
static sample run_loop(const loop *l)
{
    sample s = {0};
    if (l->link) {
        s = (sample){0, -read_counter(l->link, "tx"), -read_counter(l->link, "rx")};
        world_barrier();
    }
    repeat(l, lead_in(l));
    if (l->side.rewrite)
        l->side.rewrite(l->context);
    if (l->on_all_ranks)
        world_barrier();
    const double start = seconds_now();
    l->side.call(l->context);
    repeat(l, l->count - 1);
    if (l->communicates)
        world_barrier();
    s.seconds = seconds_now() - start;
    if (l->link) {
        s.sent += read_counter(l->link, "tx");
        s.received += read_counter(l->link, "rx");
    }
    if (l->on_all_ranks)
        s.seconds = world_max(s.seconds);
    return s;
}

static void do_nothing(void *context)
{
    (void)context;
}

/* The time includes the rewriting and the barrier. `overhead` is lowered to the least that those
 * have taken alone, since a stall among them must not make a call look faster. */
static bench_cost take_sample(const loop *l, double *overhead)
{
    const sample with = run_loop(l);
    loop idle = *l;
    idle.side = (bench_side){do_nothing, l->count > 1 ? l->side.rewrite : NULL};
    const sample without = l->side.rewrite ? run_loop(&idle) : (sample){0};
    const double bytes = fmax(with.sent - without.sent, with.received - without.received);
    *overhead = fmin(*overhead, 1e6 * without.seconds / l->count);
    return (bench_cost){1e6 * with.seconds / l->count,
                        l->link ? world_max(fmax(bytes, 0)) / (l->count + lead_in(l)) : 0};
}

static double sample_seconds(const loop *l)
{
    if (!l->communicates)
        return l->hurries ? QUICK_SAMPLE_SECONDS : SAMPLE_SECONDS;
    const loop empty = {.side.call = do_nothing, .on_all_ranks = true, .communicates = true};
    double barrier = INFINITY;
    for (int i = 0; i < 3; i++)
        barrier = fmin(barrier, run_loop(&empty).seconds);
    return fmax(world_layout()->host_count > 1 ? NETWORK_SAMPLE_SECONDS : SAMPLE_SECONDS,
                BARRIERS_IN_A_SAMPLE * barrier);
}

/* Lengthens the loop until it fills a sample. A few calls say little about many, if they run ahead.
 * It must fill it twice, since one stall would make every sample too short. */
static void choose_count(loop *l)
{
    const double wanted = sample_seconds(l), beyond_a_stall = l->hurries ? 0.02 : 0.25;
    l->count = 1;
    for (int filled = 0; filled < 2;) {
        const double seconds = run_loop(l).seconds;
        if (seconds >= 0.8 * wanted) {
            filled += seconds > wanted + beyond_a_stall ? 2 : 1;
        } else {
            filled = 0;
            l->count = (int)ceil(l->count * fmin(wanted / seconds, 16));
        }
    }
}

static double median(double *values, int count)
{
    sort_doubles(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The samples of one side. */
typedef struct series {
    loop loop;
    int count;
    double *times, *bytes;
    double overhead, seconds;
} series;

static series series_new(const run_options *o, const bench_row *row, int side, int rounds)
{
    const bool communicates = row->on_all_ranks && side != FLOOR;
    series s = {.loop = {.side = row->sides[side],
                         .context = row->contexts[side] ? row->contexts[side] : row->context,
                         .on_all_ranks = row->on_all_ranks,
                         .communicates = communicates,
                         .hurries = o->quick && !row->on_all_ranks,
                         .link = communicates ? o->link : NULL},
                .times = allocate(rounds * sizeof(double)),
                .bytes = allocate(rounds * sizeof(double)),
                .overhead = INFINITY};
    if (s.loop.side.call)
        choose_count(&s.loop);
    return s;
}

static void extend(series *s, bool may_stop)
{
    if (!s->loop.side.call || (may_stop && s->loop.hurries && s->seconds > QUICK_SIDE_SECONDS))
        return;
    const bench_cost cost = take_sample(&s->loop, &s->overhead);
    s->times[s->count] = cost.us;
    s->bytes[s->count++] = cost.link_bytes;
    s->seconds += 1e-6 * cost.us * s->loop.count;
}

void time_row(const run_options *o, const bench_row *row, bench_cost *costs)
{
    const int rounds = o->rounds ? o->rounds : o->quick ? QUICK_ROUNDS : ROUNDS;
    series all[MOST_SIDES];
    int sides = 0;
    for (; sides < SIDES || (sides < MOST_SIDES && row->sides[sides].call); sides++)
        all[sides] = series_new(o, row, sides, rounds);
    /* The order changes, so that no side always inherits another's cache. */
    for (int round = 0; round < rounds; round++)
        for (int turn = 0; turn < sides; turn++)
            extend(&all[(round % sides + (round % 2 ? sides - turn : turn)) % sides], !o->rounds);
    for (int side = 0; side < sides; side++) {
        const series *s = &all[side];
        costs[side] = (bench_cost){0};
        if (s->count)
            costs[side] = (bench_cost){fmax(median(s->times, s->count) - s->overhead, LEAST_US),
                                       median(s->bytes, s->count)};
        free(s->times);
        free(s->bytes);
    }
}
