#include "rounds.h"

#include "base/hash.h"
#include "board.h"
#include "calls.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"
#include "speed.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a meeting has. Rare faults show in many small messages. */
#define BURSTS 16
#define SENDS_IN_BURST 256
#define SENDS_IN_LIBRARYS_BURST 64 /* Each of those is several messages. */
#define PAIR_COLLECTIVES 120
#define SMALL_BYTES 16384
#define CALLS_PER_BLOCKING 64

#define REPEATS_OF_SMALL 4
/* In a world of up to so many ranks, a pair keeps its communicator. */
#define KEPT_PAIRS 16

static const layout *everyone;
static group world, kept[KEPT_PAIRS];
static void *input, *output_buffer;

/* Each octave is as likely as any other. */
static int64_t draw_bytes(int64_t least, int64_t most)
{
    const double fraction = pick(&draws, 1 << 30) / (double)(1 << 30);
    return smaller(most, (int64_t)((double)least * pow((double)(most + 1) / least, fraction)));
}

/* ---- Groups ---- */

/* MPI may still use the communicator of a broken group, so that one is never freed. */
static void close_group(group *g)
{
    if (g->own)
        way->close(g);
    if (g->ranks && !g->is_broken)
        MPI_Comm_free(&g->mpi);
    *g = (group){0};
}

/* Of this rank and its partner, or of the world if that is NOBODY. */
static MPI_Comm new_communicator(int partner)
{
    MPI_Comm comm;
    MPI_Group all, two;
    if (partner == NOBODY) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    } else {
        const int members[] = {(int)smaller(world_rank(), partner),
                               (int)larger(world_rank(), partner)};
        MPI_Comm_group(MPI_COMM_WORLD, &all);
        MPI_Group_incl(all, 2, members, &two);
        MPI_Comm_create_group(MPI_COMM_WORLD, two, 0, &comm);
        MPI_Group_free(&two);
        MPI_Group_free(&all);
    }
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

static void open_group(group *g, const order *o, int partner)
{
    if (g->ranks && g->epoch == o->epoch)
        return;
    set_blocked(true);
    close_group(g);
    *g = (group){new_communicator(partner), .input = input, .output = output_buffer,
                 .world = partner == NOBODY ? everyone : NULL, .epoch = o->epoch};
    MPI_Comm_rank(g->mpi, &g->rank);
    MPI_Comm_size(g->mpi, &g->ranks);
    const tensor_status s = way->open ? way->open(g) : TENSOR_OK;
    if (s)
        note_failure(g, s, "making a communicator");
    set_blocked(false);
}

/* ---- A meeting of two ranks ---- */

static void send_one(group *g, const order *o, operation op, int64_t bytes, int root)
{
    soak_call c = draw_call(g, op, bytes, root);
    c.blocking = o->blocks && pick(&draws, op == OP_SEND ? CALLS_PER_BLOCKING : 2) == 0;
    make_call(g, c, UNTIMED);
}

static void send_many(group *g, const order *o)
{
    const int64_t small = smaller(SMALL_BYTES, larger(o->timed_bytes / 256, 16));
    const int burst = way == &direct_carrier ? SENDS_IN_BURST : SENDS_IN_LIBRARYS_BURST;
    /* Every other one is large enough to fill a packet. */
    for (int i = 0; i < BURSTS * burst; i++)
        send_one(g, o, OP_SEND, draw_bytes(i % 2 ? small / 16 : 1, small), i / burst % 2);
    for (int i = 0; i < PAIR_COLLECTIVES; i++)
        send_one(g, o, i % COLLECTIVES, draw_bytes(1, 4 * small), i % 2);
    const operation any = pick(&draws, OP_SEND + 1);
    for (int root = 0; root < 2; root++)
        send_one(g, o, any, draw_bytes(small, o->most_bytes), root);
    for (int i = 0; o->repeated_bytes && i < 4; i++) {
        soak_call c = draw_call(g, o->repeated, smaller(o->repeated_bytes, o->most_bytes), i % 2);
        c.blocking = i < 2;
        make_call(g, c, UNTIMED);
    }
}

static void add_locally(group *g, const order *o)
{
    for (int i = 0; i < PAIR_COLLECTIVES; i++) {
        const int64_t bytes = draw_bytes(1, smaller(SMALL_BYTES, o->most_bytes));
        soak_call c = draw_call(g, OP_LOCAL_SUM, bytes, 0);
        c.rank = 1;
        fill_input(&c, g->output);
        c.rank = 0;
        make_call(g, c, UNTIMED);
    }
}

static void meet(const order *o)
{
    const int partner = partner_of(everyone, world_rank(), o->turn);
    group passing = {0}, *g = world_size() <= KEPT_PAIRS ? &kept[partner] : &passing;
    draws = hash_mix(draws + smaller(world_rank(), partner));
    open_group(g, o, partner);
    /* Every pair is timed first, so that none competes with another's checking. */
    measure_link(g, o->timed_bytes, 0);
    measure_link(g, o->timed_bytes, 1);
    if (o->kind == ROUND_PAIRS) {
        send_many(g, o);
        add_locally(g, o);
    }
    close_group(&passing);
}

/* ---- A round of the whole world ---- */

/* The timed calls block, as most programs' do. MPI has other algorithms for those that do not. */
static void climb(const order *o)
{
    result *r = &board->result;
    open_group(&world, o, NOBODY);
    for (int rung = 0; rung < RUNGS && BYTES_AT(rung) <= o->most_bytes; rung++) {
        const int64_t bytes = BYTES_AT(rung), before = r->received.elements;
        const int repeats = bytes <= 4 * SMALL_BYTES ? REPEATS_OF_SMALL : 1;
        for (int i = rung == RUNGS - 1; i <= repeats; i++) {
            soak_call c = draw_call(&world, operation_of(o), bytes, pick(&draws, world.ranks));
            c.blocking = i > 0;
            const double seconds = make_call(&world, c, c.blocking ? UNTIL_RETURN : UNTIMED);
            if (c.blocking && isfinite(seconds)) {
                r->rungs[rung].calls++;
                r->rungs[rung].seconds += (float)seconds;
            }
        }
        r->rungs[rung].wrong = r->received.elements - before;
    }
}

/* ---- Orders ---- */

static void open_everything(const run_options *o, const order *first)
{
    const int64_t bytes = larger(first->most_bytes, 8 * world_size());
    way = strcmp(o->port.name, "mpi") == 0 && !o->port.option_count ? &direct_carrier
                                                                    : &library_carrier;
    input = memset(allocate(bytes), 1, bytes);
    output_buffer = memset(allocate(bytes), 1, bytes);
    set_blocked(true);
    if (way == &library_carrier) {
        port_open(o, world_local_rank());
        library_begin(bytes);
    }
    set_blocked(false);
}

static void close_everything(void)
{
    for (int i = 0; i < KEPT_PAIRS; i++)
        close_group(&kept[i]);
    close_group(&world);
    free(input);
    free(output_buffer);
    if (way == &library_carrier) {
        library_end();
        port_close();
    }
}

/* MPI may still have bytes to deliver for a call that has returned. */
static order await_order(int socket)
{
    int flag;
    while (poll(&(struct pollfd){socket, POLLIN, 0}, 1, 2) <= 0) {
        board->pulse++;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    order o;
    if (read(socket, &o, sizeof o) != sizeof o)
        exit_now(EXIT_TROUBLE);
    return o;
}

void obey_orders(const run_options *options, const layout *r, uint64_t seed, int socket)
{
    everyone = r;
    for (order o; (o = await_order(socket)).kind != ROUND_CLOSE;) {
        draws = hash_mix(seed + o.round);
        if (o.kind == ROUND_OPEN)
            open_everything(options, &o);
        else if (is_meeting(&o))
            meet(&o);
        else
            climb(&o);
        if (o.kind != ROUND_PAIRS && o.turn < COLLECTIVES)
            snprintf(board->transport, sizeof board->transport, "%s", world_transport());
        if (write(socket, "", 1) != 1)
            exit_now(EXIT_TROUBLE);
    }
    set_blocked(true);
    close_everything();
}
