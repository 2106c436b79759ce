/* Grid: a large reduction, broadcast or allgather on several hosts. grid.h has the terms.
 *
 *   in       Through shared memory, each rank collects its slice of its host's inputs, and
 *            condenses it.
 *   collect  Along each rail, the partial results of a cell go to its owner, which finishes it.
 *   share    Along each rail, the owner sends the cell to each host that wants it.
 *   out      Through shared memory, each rank shows its slice of the results to its host.
 *
 * Cost: on H hosts, a host with k subtrees sends (k + 1) (H - 1) / H times the tensor in an
 * allreduce, in two network steps for each chunk. A result or a moved byte reaches a host once. */
#include "grid.h"
#include "algorithms.h"
#include "comm/wire/wire.h"

#include <string.h>

/* ---- Cells ---- */

static int owner_of(const tensor_grid *grid, int share)
{
    return share + (share >= grid->skipped_host);
}

/* The share of this rank's host, or TENSOR_NOBODY. */
static int own_share(const tensor_comm *comm)
{
    const int host = comm->topology.host, skipped = comm->grid->skipped_host;
    return host == skipped ? TENSOR_NOBODY : host - (host > skipped);
}

static tensor_range block_of(const tensor_call *call, int rank)
{
    return tensor_block(call->op->gathers ? &call->out_blocks : &call->in_blocks, rank);
}

/* The range of the whole tensor that a cell stands for. It may be empty. */
static tensor_range cell_at(const tensor_call *call, int64_t chunk, int rail, int share)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_grid *grid = comm->grid;
    const bool has_blocks = tensor_grid_has_blocks(call);
    if (share == TENSOR_NOBODY ||
        rail >= (has_blocks ? tensor_ranks_on(&comm->topology, share) : grid->rails))
        return (tensor_range){0, 0};
    if (has_blocks)
        return tensor_cut(block_of(call, tensor_rank_at(&comm->topology, share, rail)), chunk,
                          grid->cell_bytes);
    return tensor_cut((tensor_range){0, call->total},
                      (chunk * grid->rails + rail) * grid->shares + share, grid->cell_bytes);
}

/* A range of the whole, counted from the start of this rank's block. */
static tensor_range in_own_block(const tensor_call *call, tensor_range range)
{
    range.start -= block_of(call, tensor_call_comm(call)->rank).start;
    return range;
}

/* A channel's buffers hold this rank's slice of the results, then the partial results of each cell
 * of the slice, and then those that it receives for one cell. `index` counts the slice's cells. */

static char *result_of(const tensor_channel *channel, int64_t index)
{
    const tensor_comm *comm = channel->comm;
    return comm->buffers + comm->buffer_bytes / TENSOR_CHANNELS * channel->index +
           index * comm->grid->cell_bytes;
}

static int64_t partial_bytes(const tensor_grid *grid, int host, int64_t cell_bytes)
{
    return grid->partials.forest->counts[host] * tensor_partial_stride(grid->partials, cell_bytes);
}

static char *partials_of(const tensor_channel *channel, int64_t index)
{
    const tensor_grid *grid = channel->comm->grid;
    return result_of(channel, 0) + grid->slice_bytes +
           index * partial_bytes(grid, channel->comm->topology.host, grid->cell_bytes);
}

/* ---- Within the host ---- */

/* The part of one cell that a step through shared memory carries. */
typedef struct run {
    int place;          /* Of the rank whose slice it is in. */
    int64_t index;      /* Of the cell, in that slice. */
    tensor_range cell;  /* In the whole tensor. */
    tensor_range range; /* Likewise. */
    int64_t at;         /* Its offset in the stretch of the slice that the step carries. */
} run;

typedef void visitor(tensor_call *call, tensor_channel *channel, const run *r);

static void visit_runs(tensor_call *call, tensor_channel *channel, int place, tensor_range stretch,
                       visitor *visit)
{
    const tensor_comm *comm = channel->comm;
    const tensor_grid *grid = comm->grid;
    const int64_t end = tensor_min(stretch.start + stretch.bytes, grid->slice_bytes);
    run r = {.place = place, .index = stretch.start / grid->cell_bytes};
    for (; r.index * grid->cell_bytes < end; r.index++) {
        const int rail = place + (int)(r.index / grid->shares) * comm->topology.local_count;
        r.cell = cell_at(call, channel->chunk, rail, (int)(r.index % grid->shares));
        const int64_t origin = r.cell.start - r.index * grid->cell_bytes + stretch.start;
        r.range = tensor_intersect(r.cell, (tensor_range){origin, stretch.bytes});
        r.at = r.range.start - origin;
        if (r.range.bytes)
            visit(call, channel, &r);
    }
}

static char *result_at(const tensor_channel *channel, const run *r)
{
    return result_of(channel, r->index) + (r->range.start - r->cell.start);
}

/* A host with one rank has no segment, and a step with no pieces on the direct wire does nothing.
 */
static const tensor_wire *local_wire(const tensor_comm *comm)
{
    return comm->segment ? &tensor_wire_shm : &tensor_wire_direct;
}

/* Begins a step in which each rank fills its slot, at `loaded`, for all the host's ranks to read.
 */
static void begin_local(tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    tensor_step_begin(channel, local_wire(comm), true, TENSOR_SLOT_BYTES);
    channel->loaded = comm->segment ? channel->wire->send_buffer(channel, comm->rank)
                                    : result_of(channel, 0) + comm->buffer_bytes / TENSOR_CHANNELS -
                                          TENSOR_SLOT_BYTES;
}

static void offer(tensor_call *call, tensor_channel *channel, const run *r)
{
    const tensor_comm *comm = channel->comm;
    if (r->place != comm->topology.place || !tensor_input_address(call, r->range))
        tensor_input_load(call, r->range,
                          channel->loaded + r->place * comm->grid->in_bytes + r->at);
}

static void take_in(tensor_call *call, tensor_channel *channel, const run *r)
{
    const tensor_comm *comm = channel->comm;
    const tensor_topology *topology = &comm->topology;
    channel->in[comm->rank].data = channel->loaded;
    for (int place = 0; place < topology->local_count; place++)
        comm->vectors[place] =
            channel->in[topology->locals[place]].data + r->place * comm->grid->in_bytes + r->at;
    char *own = tensor_input_address(call, r->range);
    if (own)
        comm->vectors[topology->place] = own;
    if (call->op->reduces)
        tensor_condense(call, comm->grid->partials, r->cell, r->range,
                        partials_of(channel, r->index));
    else
        memcpy(result_at(channel, r), comm->vectors[topology->place_of[call->signature.root]],
               (size_t)r->range.bytes);
}

static void show(tensor_call *call, tensor_channel *channel, const run *r)
{
    if (channel->comm->segment)
        memcpy(channel->loaded + r->at, result_at(channel, r), (size_t)r->range.bytes);
    if (tensor_gets(call, channel->comm->rank))
        tensor_output_store(call, r->range, result_at(channel, r));
}

static void take_out(tensor_call *call, tensor_channel *channel, const run *r)
{
    tensor_output_store(call, r->range,
                        channel->in[channel->comm->topology.locals[r->place]].data + r->at);
}

/* ---- Between hosts. `turn` counts the rails that this rank serves. ---- */

static int rail_of(const tensor_comm *comm, int turn)
{
    return comm->topology.place + turn * comm->topology.local_count;
}

static void describe_collect(tensor_call *call, tensor_channel *channel, int turn)
{
    const tensor_comm *comm = channel->comm;
    const tensor_topology *topology = &comm->topology;
    const tensor_grid *grid = comm->grid;
    const int rail = rail_of(comm, turn), first = turn * grid->shares;
    tensor_step_begin(channel, grid->wire, false, call->piece_bytes);
    for (int share = 0; share < grid->shares && grid->in_steps; share++) {
        const int64_t bytes = cell_at(call, channel->chunk, rail, share).bytes;
        channel->out[tensor_rank_at(topology, owner_of(grid, share), rail)] =
            call->op->reduces ? (tensor_piece){partials_of(channel, first + share),
                                               {0, partial_bytes(grid, topology->host, bytes)}}
                              : (tensor_piece){result_of(channel, first + share), {0, bytes}};
    }

    const tensor_range cell = cell_at(call, channel->chunk, rail, own_share(comm));
    if (!cell.bytes)
        return;
    char *result = result_of(channel, first + own_share(comm));
    char *inbox = partials_of(channel, (int64_t)grid->turns * grid->shares);
    if (call->op->gathers)
        tensor_input_load(call, in_own_block(call, cell), result);
    else if (!call->op->reduces)
        channel->in[tensor_rank_at(topology, grid->root_host, rail)] = (tensor_piece){result, cell};
    for (int host = 0; host < topology->hosts && call->op->reduces; host++) {
        const int64_t bytes = partial_bytes(grid, host, cell.bytes);
        channel->in[tensor_rank_at(topology, host, rail)] = (tensor_piece){inbox, {0, bytes}};
        inbox += bytes;
    }
}

/* Copies a piece to its place, unless the wire has put it there. */
static void settle(const tensor_piece *piece, char *place)
{
    if (piece->range.bytes && piece->data != place)
        memcpy(place, piece->data, (size_t)piece->range.bytes);
}

static void use_collected(tensor_call *call, tensor_channel *channel, int turn)
{
    const tensor_comm *comm = channel->comm;
    const tensor_topology *topology = &comm->topology;
    const int rail = rail_of(comm, turn);
    const tensor_range cell = cell_at(call, channel->chunk, rail, own_share(comm));
    if (!cell.bytes || call->op->gathers)
        return;
    char *result = result_of(channel, turn * comm->grid->shares + own_share(comm));
    if (!call->op->reduces) {
        settle(&channel->in[tensor_rank_at(topology, comm->grid->root_host, rail)], result);
        return;
    }
    channel->in[comm->rank].data = channel->out[comm->rank].data;
    for (int host = 0; host < topology->hosts; host++)
        comm->vectors[host] = channel->in[tensor_rank_at(topology, host, rail)].data;
    char *home = call->op->scatters ? tensor_output_address(call, in_own_block(call, cell)) : NULL;
    tensor_finish(call, comm->grid->partials, cell, cell, home ? home : result);
    if (call->op->scatters && !home)
        tensor_output_store(call, in_own_block(call, cell), result);
}

/* Whether a host needs other hosts' results. */
static bool lacks_results(const tensor_call *call, int host)
{
    const bool has_root = host == tensor_call_comm(call)->grid->root_host;
    if (call->op->flow == TENSOR_FLOW_ALL)
        return !call->op->scatters;
    return call->op->reduces == has_root;
}

static void describe_share(tensor_call *call, tensor_channel *channel, int turn)
{
    const tensor_comm *comm = channel->comm;
    const tensor_topology *topology = &comm->topology;
    const tensor_grid *grid = comm->grid;
    const int rail = rail_of(comm, turn), first = turn * grid->shares;
    const tensor_range own = cell_at(call, channel->chunk, rail, own_share(comm));
    tensor_step_begin(channel, grid->wire, true, call->piece_bytes);
    for (int host = 0; host < topology->hosts && own.bytes; host++)
        if (lacks_results(call, host))
            channel->out[tensor_rank_at(topology, host, rail)] =
                (tensor_piece){result_of(channel, first + own_share(comm)), own};
    for (int share = 0; share < grid->shares && lacks_results(call, topology->host); share++)
        if (share != own_share(comm))
            channel->in[tensor_rank_at(topology, owner_of(grid, share), rail)] = (tensor_piece){
                result_of(channel, first + share), cell_at(call, channel->chunk, rail, share)};
}

static void use_shared(const tensor_channel *channel, int turn)
{
    const tensor_comm *comm = channel->comm;
    const tensor_grid *grid = comm->grid;
    for (int share = 0; share < grid->shares; share++)
        settle(&channel->in[tensor_rank_at(&comm->topology, owner_of(grid, share),
                                           rail_of(comm, turn))],
               result_of(channel, turn * grid->shares + share));
}

/* ---- The order of a chunk's steps ---- */

typedef struct stage {
    enum { IN, COLLECT, SHARE, OUT, DONE } kind;
    int turn;             /* Between hosts. */
    tensor_range stretch; /* Within the host: the part of each slice. */
} stage;

static stage stage_of(const tensor_channel *channel)
{
    const tensor_grid *grid = channel->comm->grid;
    const int64_t between = channel->phase - grid->in_steps, out = between - 2 * grid->turns;
    if (between < 0)
        return (stage){IN, 0, {channel->phase * grid->in_bytes, grid->in_bytes}};
    if (out < 0)
        return (stage){.kind = between % 2 ? SHARE : COLLECT, .turn = (int)(between / 2)};
    return (stage){out < grid->out_steps ? OUT : DONE, 0, {out * grid->out_bytes, grid->out_bytes}};
}

static void describe(tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const stage now = stage_of(channel);
    switch (now.kind) {
    case IN:
        begin_local(channel);
        for (int place = 0; place < comm->grid->servers && tensor_gives(call, comm->rank); place++)
            visit_runs(call, channel, place, now.stretch, offer);
        break;
    case COLLECT: describe_collect(call, channel, now.turn); break;
    case SHARE: describe_share(call, channel, now.turn); break;
    case OUT:
        begin_local(channel);
        visit_runs(call, channel, comm->topology.place, now.stretch, show);
        break;
    case DONE: break;
    }
}

static bool next(tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const stage now = stage_of(channel);
    switch (now.kind) {
    case IN: visit_runs(call, channel, comm->topology.place, now.stretch, take_in); break;
    case COLLECT: use_collected(call, channel, now.turn); break;
    case SHARE: use_shared(channel, now.turn); break;
    case OUT:
        for (int place = 0; place < comm->grid->servers && tensor_gets(call, comm->rank); place++)
            if (place != comm->topology.place)
                visit_runs(call, channel, place, now.stretch, take_out);
        break;
    case DONE: break;
    }
    channel->phase++;
    describe(call, channel);
    return stage_of(channel).kind != DONE;
}

static bool suits(const tensor_call *call)
{
    return tensor_grid_plan(tensor_call_comm(call)->grid, call);
}

static tensor_status prepare(tensor_call *call)
{
    const tensor_grid *grid = tensor_call_comm(call)->grid;
    call->wire = &tensor_wire_direct;
    call->chunks = grid->chunks;
    return tensor_partials_reserve(call, grid->partials, grid->cell_bytes);
}

const tensor_coll_algorithm tensor_grid_algorithm = {
    .suits = suits,
    .begin = describe,
    .next = next,
    .partitions = true,
    .prepare = prepare,
    .condenses = true,
};
