#include "speed.h"

#include "base/hash.h"
#include "board.h"
#include "calls.h"
#include "waiting.h"

#include <math.h>

#define PINGS 12
#define WATCHED_PINGS 7
#define TIMED_SENDS 2

static double send_timed(group *g, int64_t bytes, int sender, timing t)
{
    return make_call(g, draw_call(g, OP_SEND, bytes, sender), t);
}

static double shortest_trip(group *g, int sender)
{
    double trip = INFINITY;
    for (int i = 0; i < PINGS; i++) {
        const double start = seconds_now();
        const double there = send_timed(g, 8, sender, UNTIMED);
        if (isfinite(there + send_timed(g, 8, !sender, UNTIMED)))
            trip = fmin(trip, seconds_now() - start);
    }
    return trip;
}

/* Tells the sender what the other rank overlooked. Returns null if that did not arrive whole. */
static const double *hear_partner(group *g, const double overlooked[WATCHED_PINGS], int sender)
{
    static struct {
        double overlooked[WATCHED_PINGS];
        uint64_t checksum;
    } note;
    memcpy(note.overlooked, overlooked, sizeof note.overlooked);
    note.checksum = hash_bytes(note.overlooked, sizeof note.overlooked);
    const tensor_status s = hand_over(g, &note, sizeof note, sender);
    if (s) {
        note_failure(g, s, operation_names[OP_SEND]);
        return NULL;
    }
    if (note.checksum == hash_bytes(note.overlooked, sizeof note.overlooked))
        return note.overlooked;
    add_damage(&board->result.received,
               &(damage){.moves = 1, .first = "a message of the suite's own had a wrong checksum"});
    return NULL;
}

/* A trip, less the time in which a message may have lain there for a rank to look at it. Each such
 * figure is a lower bound, so this takes the highest but one. Keeping the account takes
 * microseconds, which shortest_trip() must not spend. */
static double trip_without_delays(group *g, int sender)
{
    double trips[WATCHED_PINGS], overlooked[WATCHED_PINGS] = {0};
    seconds_overlooked();
    for (int i = 0; i < WATCHED_PINGS; i++) {
        const double start = seconds_now();
        for (int back = 0; back < 2; back++) {
            send_timed(g, 8, sender ^ back, UNTIMED);
            overlooked[i] += seconds_overlooked();
        }
        trips[i] = seconds_now() - start - overlooked[i];
    }
    const double *partners = g->is_broken ? NULL : hear_partner(g, overlooked, sender);
    for (int i = 0; partners && i < WATCHED_PINGS; i++)
        trips[i] -= partners[i];
    sort_doubles(trips, WATCHED_PINGS);
    return trips[WATCHED_PINGS - 2];
}

/* Other work can only make a time longer, so the least is the link's own. The first large send
 * warms the path, and uses up any burst that a rate limit allows. */
void measure_link(group *g, int64_t bytes, int sender)
{
    const double trip = shortest_trip(g, sender);
    const double undelayed = fmin(trip, trip_without_delays(g, sender));
    double transfer = INFINITY;
    send_timed(g, bytes, sender, UNTIMED);
    for (int i = 0; i < TIMED_SENDS; i++)
        transfer = fmin(transfer, send_timed(g, bytes, sender, UNTIL_ARRIVAL));
    if (g->rank == sender && isfinite(trip + transfer)) {
        board->result.latency = trip / 2;
        board->result.overlooked = (trip - fmax(undelayed, 0)) / 2;
        board->result.bandwidth = (double)bytes / transfer;
    }
}
