/* Whether a call takes the grid algorithm, and the shape of its grid. */
#include "comm/wire/wire.h"
#include "grid.h"

#include <math.h>

static bool applies(const tensor_call *call)
{
    const tensor_op *op = call->op;
    if (op->reduces)
        return !tensor_op_is_scan(op);
    /* Other moves send each byte to one rank only, so hosts would save nothing. */
    return !op->scatters && op->flow != TENSOR_FLOW_TO_ROOT;
}

/* What a host sends for each byte of a cell that another owns. */
static int64_t width_of(const tensor_grid *grid, int host)
{
    return grid->partials.forest->counts[host] * grid->partials.ratio;
}

static int host_without_share(const tensor_grid *grid, const tensor_call *call)
{
    /* A root's host sends or receives the whole tensor anyway. */
    if (tensor_call_comm(call)->topology.hosts > 2 || !call->op->reduces)
        return grid->root_host;
    /* Of two hosts, the root's owns all of a reduction, or the result would just travel back. */
    if (grid->root_host != TENSOR_NOBODY)
        return !grid->root_host;
    /* So does a host whose partial results are much the wider, since they then stay where they are.
     */
    const int narrow = width_of(grid, 1) < width_of(grid, 0);
    const bool pays = 2 * width_of(grid, narrow) <= width_of(grid, !narrow);
    return pays && !call->op->scatters ? narrow : TENSOR_NOBODY;
}

static void choose_owners(tensor_grid *grid, const tensor_call *call)
{
    const tensor_topology *topology = &tensor_call_comm(call)->topology;
    const bool has_root = call->op->flow != TENSOR_FLOW_ALL;
    grid->root_host = has_root ? topology->host_of[call->signature.root] : TENSOR_NOBODY;
    grid->skipped_host = host_without_share(grid, call);
    grid->shares = topology->hosts - (grid->skipped_host != TENSOR_NOBODY);
}

/* The longest cell for which a channel's buffers hold any rank's results, its partial results,
 * those that it receives, and a stand-in for a slot. */
static int64_t longest_cell(const tensor_grid *grid, const tensor_comm *comm, int64_t column)
{
    const tensor_forest *forest = grid->partials.forest;
    const int64_t ratio = grid->partials.ratio;
    const int64_t pipelined =
        tensor_min(column / TENSOR_PIPELINE_CHUNKS, TENSOR_LONG_CELL_BYTES) * ratio * forest->most;
    const int64_t wanted =
        tensor_min(tensor_max(pipelined + TENSOR_LINE_BYTES, TENSOR_SHORT_CELL_BYTES),
                   TENSOR_LONG_CELL_BYTES - TENSOR_CONTROL_BYTES);
    const int64_t slice = tensor_ceil_div(grid->rails, comm->topology.fewest) * grid->shares;
    const int64_t cells = slice * (1 + forest->most * ratio) + forest->count * ratio;
    const int64_t message = tensor_min(comm->options.chunk_bytes, wanted) / forest->most;
    const int64_t room = comm->buffer_bytes / TENSOR_CHANNELS - TENSOR_SLOT_BYTES;
    const int64_t bytes = tensor_min(message / ratio, room / cells);
    return bytes & (bytes > TENSOR_LINE_BYTES ? -TENSOR_LINE_BYTES : -8);
}

/* Returns false if no cell is short enough. */
static bool cut_cells(tensor_grid *grid, const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    int64_t column = call->largest;
    grid->rails = comm->topology.most;
    if (!tensor_grid_has_blocks(call)) {
        /* Each rail costs its own messages, so a short tensor has few. */
        const int64_t each = tensor_ceil_div(TENSOR_RAIL_BYTES, grid->rails);
        grid->rails = (int)tensor_min(grid->rails, tensor_ceil_div(call->total, each));
        column = tensor_ceil_div(call->total, (int64_t)grid->rails * grid->shares);
    }
    const int64_t longest = longest_cell(grid, comm, column);
    if (!longest)
        return false;
    grid->chunks = tensor_ceil_div(column, longest);
    grid->cell_bytes = tensor_piece_bytes_for(tensor_ceil_div(column, grid->chunks));
    return true;
}

/* Whether the busiest host sends about as little as it would with owners. Wide partial results of
 * many subtrees, or one huge block, can undo the gain. */
static bool saves_bytes(const tensor_grid *grid, const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_topology *topology = &comm->topology;
    const double width = (double)(grid->partials.forest->most * grid->partials.ratio);
    if (tensor_grid_has_blocks(call))
        return width <= topology->most && (double)call->largest * width * (topology->hosts - 1) <=
                                              (double)call->total * (topology->most + 1);
    /* As multiples of the tensor, in an allreduce. */
    double in_grid = 0, with_owners = 0;
    for (int host = 0; host < topology->hosts; host++) {
        const double ranks = tensor_ranks_on(topology, host);
        const double owned = host == grid->skipped_host ? 0 : 1.0 / grid->shares;
        in_grid = fmax(in_grid,
                       (double)width_of(grid, host) * (1 - owned) + owned * (topology->hosts - 1));
        with_owners = fmax(with_owners, 2 * ranks * (comm->size - ranks) / comm->size);
    }
    /* The grid also spares the other hosts, and the messages within each. */
    return in_grid <= 1.2 * with_owners;
}

/* Short cells among many hosts are better relayed. If the leaders cannot do that, and a host has
 * too few ranks to save much by condensing, this returns null. */
static const tensor_wire *choose_wire(const tensor_grid *grid, const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const int hosts = comm->topology.hosts;
    const int64_t bytes =
        grid->partials.forest->most * tensor_partial_stride(grid->partials, grid->cell_bytes);
    if (hosts <= TENSOR_DIRECT_HOSTS || bytes >= comm->relay->max_piece ||
        comm->options.algorithm == TENSOR_ALGORITHM_BANDWIDTH)
        return &tensor_wire_direct;
    const bool fits =
        grid->rails == 1 && grid->chunks == 1 && tensor_leaders_can_carry(comm, hosts, bytes);
    if (fits)
        return &tensor_wire_leaders;
    return hosts <= TENSOR_HOSTS_PER_RANK * comm->topology.most ? &tensor_wire_direct : NULL;
}

static void plan_host(tensor_grid *grid, const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_topology *topology = &comm->topology;
    const bool has_root = topology->host == grid->root_host;
    grid->servers = (int)tensor_min(grid->rails, topology->local_count);
    grid->turns = (int)tensor_ceil_div(grid->rails, topology->local_count);
    grid->slice_bytes = (int64_t)grid->turns * grid->shares * grid->cell_bytes;
    grid->out_bytes = tensor_min(TENSOR_SLOT_BYTES, comm->options.chunk_bytes);
    grid->in_bytes =
        tensor_min(grid->out_bytes, TENSOR_SLOT_BYTES / grid->servers & -TENSOR_LINE_BYTES);
    const bool gives = call->op->reduces || has_root;
    const bool gets = !call->op->scatters && (call->op->flow != TENSOR_FLOW_TO_ROOT || has_root);
    grid->in_steps = gives ? tensor_ceil_div(grid->slice_bytes, grid->in_bytes) : 0;
    grid->out_steps = gets ? tensor_ceil_div(grid->slice_bytes, grid->out_bytes) : 0;
}

/* Whether the call is short enough to go through the leaders with its vote, and the grid would not
 * send much less. */
static bool is_better_relayed(const tensor_grid *grid, const tensor_call *call)
{
    const int64_t width = grid->partials.forest->most * grid->partials.ratio;
    const bool reduces = call->op->reduces;
    if (reduces && width < tensor_call_comm(call)->topology.most)
        return false;
    return tensor_plan_wire(call, reduces && !call->op->scatters) == &tensor_wire_leaders;
}

bool tensor_grid_plan(tensor_grid *grid, const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    if (!tensor_is_clustered(comm) || !applies(call) || !call->total ||
        comm->options.algorithm == TENSOR_ALGORITHM_LATENCY)
        return false;
    grid->partials = tensor_partials_of(call);
    choose_owners(grid, call);
    if (is_better_relayed(grid, call) || !cut_cells(grid, call) || !saves_bytes(grid, call))
        return false;
    grid->wire = choose_wire(grid, call);
    plan_host(grid, call);
    return grid->wire != NULL;
}
