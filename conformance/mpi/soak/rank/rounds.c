#include "rounds.h"

#include "base/hash.h"
#include "board.h"
#include "carrier.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a meeting has. Rare faults show in many small messages, and speed in a few large ones. */
#define BURSTS 16
#define SENDS_IN_BURST 256
#define SENDS_IN_LIBRARYS_BURST 64 /* Each of those is several messages. */
#define PAIR_COLLECTIVES 120
#define PINGS 16
#define TIMED_SENDS 2
#define SMALL_BYTES 16384
#define CALLS_PER_BLOCKING 64

#define REPEATS_OF_SMALL 4
/* In a world of up to so many ranks, a pair keeps its communicator. */
#define KEPT_PAIRS 16

static const carrier *way;
static const layout *everyone;
static group world, kept[KEPT_PAIRS];
static void *input, *output_buffer;
static uint64_t draws; /* The ranks of a group draw the same numbers. */

/* ---- One call ---- */

static void note_failure(group *g, tensor_status s, const char *what)
{
    damage failure = {.failed_calls = 1};
    snprintf(failure.first, sizeof failure.first, "%s failed: %.120s", what, way->last_error());
    if (s == TENSOR_ERR_TIMEOUT)
        add_lost_call(&board->result.received);
    else
        add_damage(&board->result.received, &failure);
    g->is_broken = true;
}

static void note_origin(const group *g, int origin)
{
    int *known = &board->result.origin;
    const int host = origin == NOBODY ? SEVERAL_HOSTS : everyone->host_of[origin];
    if (g == &world)
        *known = *known == NOBODY || *known == host ? host : SEVERAL_HOSTS;
}

static void check_output(const group *g, const soak_call *c)
{
    result *r = &board->result;
    const bool is_local = c->op == OP_LOCAL_SUM;
    damage *d = is_local ? &r->local : &r->received;
    const int64_t count = output_count(c), bytes = count * element_bytes(c);
    bool is_wrong = false;
    for (int block = 0; block < count / c->block; block++)
        if (check_block(c, g->output, block, d)) {
            is_wrong = true;
            note_origin(g, origin_of(c, block));
        }
    *(is_sum(c->op) ? &d->sums : &d->moves) += is_wrong;
    if (is_local || !count)
        return;
    r->messages++;
    r->sums += is_sum(c->op);
    r->bytes += bytes;
    r->largest = larger(r->largest, bytes);
}

static soak_call draw_call(const group *g, operation op, int64_t bytes, int root)
{
    static const tensor_dtype summed[] = {TENSOR_F32, TENSOR_F64, TENSOR_I32};
    soak_call c = {.op = op, .rank = g->rank, .ranks = g->ranks, .root = root, .block = 1};
    c.dtype = is_sum(op) ? ONE_OF(&draws, summed) : TENSOR_U8;
    c.seed = draws = hash_mix(draws);
    const int64_t blocks = larger(input_count(&c), output_count(&c));
    c.block = fitted_bytes(op, bytes, g->ranks) / blocks / element_bytes(&c);
    return c;
}

typedef enum timing {
    UNTIMED,
    UNTIL_RETURN,
    UNTIL_ARRIVAL /* A send may return long before its data is there. */
} timing;

/* Returns its seconds, or infinity if it failed or is unsupported. */
static double make_call(group *g, soak_call c, timing t)
{
    if (g->is_broken)
        return INFINITY;
    fill_input(&c, g->input);
    tensor_status s = way->load ? way->load(g, &c) : TENSOR_OK;
    s = s || t == UNTIMED ? s : line_up(g);
    const double start = seconds_now();
    s = s ? s : way->perform(g, &c);
    s = s || t != UNTIL_ARRIVAL ? s : line_up(g);
    const double seconds = seconds_now() - start;
    s = s || !way->fetch ? s : way->fetch(g, &c);
    if (s == TENSOR_OK)
        check_output(g, &c);
    else if (s != TENSOR_ERR_UNSUPPORTED)
        note_failure(g, s, operation_names[c.op]);
    board->calls++;
    board->pulse++;
    return s ? INFINITY : seconds;
}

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
                 .epoch = o->epoch};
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

static double send_timed(group *g, int64_t bytes, int root, timing t)
{
    return make_call(g, draw_call(g, OP_SEND, bytes, root), t);
}

/* Other work can only make a time longer, so the least is the link's own. The first large send
 * warms the path, and uses up any burst that a rate limit allows. */
static void measure(group *g, const order *o, int root)
{
    double trip = INFINITY, transfer = INFINITY;
    for (int i = 0; i < PINGS; i++) {
        const double start = seconds_now();
        const double there = send_timed(g, 8, root, UNTIMED);
        if (isfinite(there + send_timed(g, 8, !root, UNTIMED)))
            trip = fmin(trip, seconds_now() - start);
    }
    send_timed(g, o->timed_bytes, root, UNTIMED);
    for (int i = 0; i < TIMED_SENDS; i++)
        transfer = fmin(transfer, send_timed(g, o->timed_bytes, root, UNTIL_ARRIVAL));
    if (g->rank == root && isfinite(trip + transfer)) {
        board->result.latency = trip / 2;
        board->result.bandwidth = (double)o->timed_bytes / transfer;
    }
}

static void meet(const order *o)
{
    const int partner = partner_of(everyone, world_rank(), o->turn);
    group passing = {0}, *g = world_size() <= KEPT_PAIRS ? &kept[partner] : &passing;
    draws = hash_mix(draws + smaller(world_rank(), partner));
    open_group(g, o, partner);
    /* Every pair is timed first, so that none competes with another's checking. */
    measure(g, o, 0);
    measure(g, o, 1);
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
