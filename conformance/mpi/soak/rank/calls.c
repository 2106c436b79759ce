#include "calls.h"

#include "base/hash.h"
#include "board.h"

#include <math.h>
#include <tensor/tensor.h>

const carrier *way;
uint64_t draws;

void note_failure(group *g, tensor_status s, const char *what)
{
    damage failure = {.failed_calls = 1};
    /* On a port too, the soak's own barriers and notes go straight through MPI. */
    const char *from_mpi = take_mpi_error();
    snprintf(failure.first, sizeof failure.first, "%s failed: %.120s", what,
             from_mpi ? from_mpi : tensor_last_error());
    if (s == TENSOR_ERR_TIMEOUT)
        add_lost_call(&board->result.received);
    else
        add_damage(&board->result.received, &failure);
    g->is_broken = true;
}

static void note_origin(const group *g, int origin)
{
    if (!g->world)
        return;
    int *known = &board->result.origin;
    const int host = origin == NOBODY ? SEVERAL_HOSTS : g->world->host_of[origin];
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

soak_call draw_call(const group *g, operation op, int64_t bytes, int root)
{
    static const tensor_dtype summed[] = {TENSOR_F32, TENSOR_F64, TENSOR_I32};
    soak_call c = {.op = op, .rank = g->rank, .ranks = g->ranks, .root = root, .block = 1};
    c.dtype = is_sum(op) ? ONE_OF(&draws, summed) : TENSOR_U8;
    c.seed = draws = hash_mix(draws);
    const int64_t blocks = larger(input_count(&c), output_count(&c));
    c.block = fitted_bytes(op, bytes, g->ranks) / blocks / element_bytes(&c);
    return c;
}

double make_call(group *g, soak_call c, timing t)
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
