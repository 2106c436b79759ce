#include "bench.h"

#include "runner/launch/message.h"
#include "runner/launch/process.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"
#include "runner/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 21
#define QUICK_ROUNDS 5
/* A sample repeats a short call for about this long, to rise above the clock's own cost. */
#define SAMPLE_SECONDS 1e-3

enum { OURS, PEER, FLOOR, SIDES };

static journal rows;
static int row_count;

/* Takes the row. */
static void print_row(json_t *row)
{
    const double us = json_number_value(json_object_get(row, "us"));
    const double peer = json_number_value(json_object_get(row, "peer_us"));
    const double floor = json_number_value(json_object_get(row, "floor_us"));
    if (row_count++ == 0)
        printf("%-58s %10s %10s %10s %9s %10s\n", "row", "us", "peer us", "floor us", "peer/ours",
               "ours/floor");
    printf("%-58s %10.2f ", member_text(row, "name"), us);
    if (peer > 0)
        printf("%10.2f %10.2f %9.2f %10.2f\n", peer, floor, peer / us, us / floor);
    else
        printf("%10s %10.2f %9s %10.2f\n", "-", floor, "-", us / floor);
    fflush(stdout);
    journal_write(&rows, row);
}

/* ---- Timing ---- */

static double time_calls(const bench_row *row, void (*call)(void *), int count)
{
    if (row->on_all_ranks)
        world_barrier();
    const double start = seconds_now();
    for (int i = 0; i < count; i++)
        call(row->context);
    const double seconds = seconds_now() - start;
    return (row->on_all_ranks ? world_max(seconds) : seconds) / count;
}

void bench_measure(const run_options *o, const bench_row *row)
{
    void (*const calls[SIDES])(void *) = {row->ours, row->peer, row->floor};
    const int rounds = o->quick ? QUICK_ROUNDS : ROUNDS;
    double times[SIDES][ROUNDS] = {{0}};
    int repeats[SIDES] = {0};
    for (int side = 0; side < SIDES; side++)
        if (calls[side]) {
            /* The fastest of three, since one stall would make every sample too short. */
            double best = INFINITY;
            for (int i = 0; i < 3; i++)
                best = fmin(best, time_calls(row, calls[side], best < SAMPLE_SECONDS ? 8 : 1));
            repeats[side] = 1 + (int)(SAMPLE_SECONDS / fmax(best, 1e-7));
        }
    /* The order changes, so that no side always inherits another's cache. */
    for (int round = 0; round < rounds; round++)
        for (int turn = 0; turn < SIDES; turn++) {
            const int side = (round + (round % 2 ? SIDES - turn : turn)) % SIDES;
            if (calls[side])
                times[side][round] = 1e6 * time_calls(row, calls[side], repeats[side]);
        }
    if (world_rank() != 0)
        return;

    for (int side = 0; side < SIDES; side++)
        sort_doubles(times[side], rounds);
    json_t *result =
        json_pack("{ss sf so sf}", "name", row->name, "us", times[OURS][rounds / 2], "peer_us",
                  row->peer ? json_real(times[PEER][rounds / 2]) : json_null(), "floor_us",
                  times[FLOOR][rounds / 2]);
    if (o->worker)
        send_message(STDOUT_FILENO, result);
    else
        print_row(result);
}

/* ---- The command ---- */

static launch_news on_line(char *line, void *context)
{
    (void)context;
    json_t *row = message_in_line(line);
    if (row)
        print_row(row);
    else
        report_output(line);
    return LAUNCH_GOES_ON;
}

void bench_launch(const run_options *o, int ranks, const char *share)
{
    const int status = launch(o, &(launch_request){ranks, share, 600, on_line, NULL});
    if (status)
        die("the benchmark on %d ranks ended with status %d", ranks, status);
}

int bench_main(const run_options *o)
{
    const bool in_world = o->worker || started_by_launcher();
    if (in_world)
        world_join(false, false);
    if (!o->worker && world_rank() == 0) {
        check_report_path(o, o->reports.json);
        rows.path = o->reports.json;
        journal_cut(&rows, 0);
    }
    port_open(o, world_local_rank());

    if (!o->worker && world_rank() == 0)
        bench_pool(o);

#ifdef HAVE_MPI
    bench_collectives(o);
#endif

    port_close();
    world_leave();
    if (!o->worker && world_rank() == 0 && row_count == 0)
        die("no benchmark row matches");
    finish_output();
    return 0;
}
