#include "partials.h"

static bool depends_on_order(const tensor_call *call, const tensor_part *part)
{
    return tensor_dtype_is_float(part->dtype) &&
           tensor_reduction_kind_of(call->signature.reduction) == TENSOR_ARITHMETIC;
}

tensor_partials tensor_partials_of(const tensor_call *call)
{
    const tensor_topology *topology = &tensor_call_comm(call)->topology;
    tensor_partials partials = {&topology->unordered, 1};
    for (int i = 0; i < call->part_count && call->op->reduces; i++) {
        partials.ratio = tensor_max(partials.ratio, tensor_partial_ratio(call, &call->parts[i]));
        if (depends_on_order(call, &call->parts[i]))
            partials.forest = &topology->ordered;
    }
    return partials;
}

/* A staged device's work memory holds the result, and then each source. */
static int64_t work_stride(const tensor_call *call)
{
    return tensor_round_up(call->piece_bytes, (int64_t)call->staged->info.alignment);
}

tensor_status tensor_partials_reserve(tensor_call *call, tensor_partials partials,
                                      int64_t cell_bytes)
{
    tensor_comm *comm = tensor_call_comm(call);
    const int64_t sources = tensor_max(comm->topology.most, partials.forest->count);
    const int64_t longest =
        tensor_min(tensor_partial_stride(partials, cell_bytes), TENSOR_STEP_BYTES / sources);
    call->piece_bytes = tensor_round_up(longest, TENSOR_LINE_BYTES);
    const tensor_status status = tensor_choose_reducers(call);
    if (status || !call->staged)
        return status;
    return tensor_stage_reserve(&comm->stage, call->staged, 0,
                                tensor_max(cell_bytes, (sources + 1) * work_stride(call)));
}

/* ---- Blocks ---- */

/* As much of one part as is reduced at a time. */
typedef struct block {
    tensor_call *call;
    const tensor_part *part;
    int64_t bytes;
    int64_t at, partial_at; /* Where it starts in the range, and in a partial result. */
    int64_t stride;
    const tensor_forest *forest;
} block;

/* Reduces the first `count` of `comm->sources`, which are host addresses. */
static void reduce(const block *b, int count, bool widen, bool finish, char *to)
{
    tensor_call *call = b->call;
    const tensor_comm *comm = tensor_call_comm(call);
    tensor_port_reduce request = tensor_combine_request(call, b->part, b->bytes);
    request.source_count = count;
    request.widen = widen;
    request.finish = finish;
    request.output = (tensor_port_buffer){to, 0};
    if (b->part->reducer != call->staged) {
        tensor_combine_run(call, b->part, &request);
        return;
    }
    const size_t narrow = (size_t)b->bytes,
                 wide = narrow * (size_t)tensor_partial_ratio(call, b->part);
    request.output = (tensor_port_buffer){comm->stage.work->memory, 0};
    for (int i = 0; i < count; i++) {
        const tensor_port_buffer place = {request.output.memory, (i + 1) * work_stride(call)};
        tensor_call_note(call, tensor_device_upload(call->staged, place, comm->sources[i].memory,
                                                    widen ? narrow : wide));
        comm->sources[i] = place;
    }
    tensor_combine_run(call, b->part, &request);
    tensor_call_note(
        call, tensor_device_download(call->staged, to, request.output, finish ? narrow : wide));
}

static void for_each_block(tensor_call *call, tensor_partials partials, tensor_range cell,
                           tensor_range range, void (*visit)(const block *b, char *to), char *to)
{
    const int64_t widest = tensor_min(call->piece_bytes, tensor_call_comm(call)->partial_bytes);
    const int64_t longest = widest / partials.ratio;
    block b = {.call = call,
               .stride = tensor_partial_stride(partials, cell.bytes),
               .forest = partials.forest};
    for (b.part = tensor_first_part(call, range); tensor_part_is_in(call, b.part, range);
         b.part++) {
        const tensor_range own = tensor_intersect(range, b.part->extent);
        /* A part with a smaller ratio than the call's leaves the end of its space unused. */
        const int64_t origin = tensor_max(cell.start, b.part->extent.start);
        for (int64_t at = own.start; at < own.start + own.bytes; at += longest) {
            b.bytes = tensor_min(longest, own.start + own.bytes - at);
            b.at = at - range.start;
            b.partial_at = partials.ratio * (origin - cell.start) +
                           tensor_partial_ratio(call, b.part) * (at - origin);
            visit(&b, to);
        }
    }
    if (call->staged)
        tensor_call_note(call, tensor_device_synchronize(call->staged));
}

/* ---- Condensing ---- */

static void condense(const block *b, char *to)
{
    const tensor_comm *comm = tensor_call_comm(b->call);
    char *const *inputs = comm->vectors;
    for (int index = 0; index < b->forest->counts[comm->topology.host]; index++) {
        const int count = b->forest->own[index];
        for (int i = 0; i < count; i++)
            comm->sources[i] = (tensor_port_buffer){*inputs++ + b->at, 0};
        reduce(b, count, true, false, to + index * b->stride + b->partial_at);
    }
}

void tensor_condense(tensor_call *call, tensor_partials partials, tensor_range cell,
                     tensor_range range, char *to)
{
    for_each_block(call, partials, cell, range, condense, to);
}

/* ---- Finishing ---- */

static char *address_of(const block *b, const tensor_subtree *subtree)
{
    return tensor_call_comm(b->call)->vectors[subtree->host] + subtree->index * b->stride +
           b->partial_at;
}

/* Reduces the subtrees that make up one node of the reference tree. The stack is free from `spare`
 * upwards. A port reduces its sources as leaves of a tree, which is right if all are alike but for
 * a smaller last one. Otherwise the node is taken as its two halves. */
static void reduce_node(const block *b, const tensor_subtree *subtrees, int count, bool finish,
                        char *to, char *spare)
{
    const tensor_comm *comm = tensor_call_comm(b->call);
    int leaves = 0, left = 0;
    bool alike = true;
    for (int i = 0; i < count; i++) {
        alike = alike && leaves == i * subtrees->leaves && subtrees[i].leaves <= subtrees->leaves;
        leaves += subtrees[i].leaves;
        comm->sources[i] = (tensor_port_buffer){address_of(b, &subtrees[i]), 0};
    }
    if (alike) {
        reduce(b, count, false, finish, to);
        return;
    }
    for (int rest = tensor_left_leaves(leaves); rest; left++)
        rest -= subtrees[left].leaves;
    char *halves[] = {address_of(b, subtrees), address_of(b, subtrees + left)};
    if (left > 1) {
        halves[0] = spare;
        reduce_node(b, subtrees, left, false, spare, spare);
        spare += comm->partial_bytes;
    }
    if (count - left > 1) {
        halves[1] = spare;
        reduce_node(b, subtrees + left, count - left, false, spare, spare);
    }
    for (int i = 0; i < 2; i++)
        comm->sources[i] = (tensor_port_buffer){halves[i], 0};
    reduce(b, 2, false, finish, to);
}

static void finish(const block *b, char *to)
{
    reduce_node(b, b->forest->subtrees, b->forest->count, true, to + b->at,
                tensor_call_comm(b->call)->partials);
}

void tensor_finish(tensor_call *call, tensor_partials partials, tensor_range cell,
                   tensor_range range, char *to)
{
    for_each_block(call, partials, cell, range, finish, to);
}
