#include "round.h"

#include "base/util.h"

#include <string.h>

const char *const operation_names[OPERATIONS] = {
    "allreduce", "broadcast", "alltoall", "reduce_scatter", "allgather", "send", "local sum"};

int64_t fitted_bytes(operation op, int64_t bytes, int ranks)
{
    if (op == OP_SEND || op == OP_BROADCAST)
        return bytes;
    const int64_t unit = op == OP_ALLREDUCE || op == OP_LOCAL_SUM ? 8 : 8 * ranks;
    return larger(bytes / unit, 1) * unit;
}

bool takes_part(const layout *r, int rank, const order *o)
{
    return !is_meeting(o) || partner_of(r, rank, o->turn) != NOBODY;
}

void add_lost_call(damage *d)
{
    add_damage(d, &(damage){.failed_calls = 1, .lost = 1, .first = "a call never ended"});
}

void add_damage(damage *sum, const damage *more)
{
    if (!*sum->first)
        memcpy(sum->first, more->first, sizeof sum->first);
    sum->moves += more->moves;
    sum->sums += more->sums;
    sum->failed_calls += more->failed_calls;
    sum->lost += more->lost;
    sum->elements += more->elements;
    sum->bits_set += more->bits_set;
    sum->bits_cleared += more->bits_cleared;
    sum->mask |= more->mask;
}
