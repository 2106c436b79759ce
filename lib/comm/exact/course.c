/* The order of events in an exact reduction.
 *
 *    a few columns:            add rows -> sum of words -> round
 *    more, for each block:     survey rows -> max of surveys
 *        and each slice of it: add rows -> sum of words -> round
 *
 * Ranks also meet after every ROUND values, so that a rank with many rows shows the others that it
 * is making progress. Until they know each other's row counts, they repeat the sum or the max.
 *
 * A rank that fails goes straight to a vote, which meets the others' next inner call. If a device
 * may fail, the call ends with a vote for that reason. */
#include "exact.h"

enum { ROUND = 1 << 22, IN = 0, OUT = 1 };
/* What a bare vote has in place of a count of words. */
enum { CLOSING = 0, PAUSING = -1 };

static tensor_exact_stage begin_block, read_rows;

static tensor_comm *comm_of(const tensor_exact_call *exact)
{
    return exact->inner.request.comm;
}

static bool has_failed(const tensor_exact_call *exact)
{
    return exact->inner.request.status != TENSOR_OK;
}

static void note(tensor_exact_call *exact, tensor_status status)
{
    tensor_call_note(&exact->inner, status);
}

static bool go_to(tensor_exact_call *exact, tensor_exact_stage *stage)
{
    exact->next = stage;
    return true;
}

static void await_device(tensor_exact_call *exact)
{
    if (exact->staged)
        note(exact, tensor_fence_record(exact->staged, &exact->fence));
}

static bool is_narrow(const tensor_exact_call *exact)
{
    return exact->columns <= TENSOR_EXACT_NARROW;
}

/* ---- Inner calls ---- */

static bool call(tensor_exact_call *exact, const tensor_arguments *arguments,
                 tensor_exact_stage *then)
{
    tensor_call *inner = &exact->inner;
    inner->op = &tensor_ops[arguments->op];
    note(exact, tensor_check_call(inner, arguments));
    inner->fallible |= exact->fallible && !exact->voted;
    tensor_call_ready(inner);
    inner->terms = &exact->terms;
    exact->calling = true;
    return go_to(exact, then);
}

static bool vote(tensor_exact_call *exact, int purpose, tensor_exact_stage *then)
{
    exact->terms.count = purpose;
    return call(exact, &(tensor_arguments){.op = TENSOR_OP_SPLIT}, then);
}

static bool allreduce(tensor_exact_call *exact, int64_t *to, int64_t *from, int64_t count,
                      tensor_reduction reduction, tensor_exact_stage *then)
{
    tensor_comm *comm = comm_of(exact);
    const size_t bytes = (size_t)count * sizeof *from;
    exact->terms.count = (int32_t)count;
    for (int side = IN; side <= OUT; side++) {
        tensor_storage *words = &exact->words[side];
        *words = (tensor_storage){.device = comm->host,
                                  .memory = side == IN ? from : to,
                                  .bytes = bytes,
                                  .references = 1};
        exact->vectors[side] = (tensor_t){comm->offloaded ? exact->copies[side] : words,
                                          0,
                                          TENSOR_I64,
                                          1,
                                          count,
                                          {count},
                                          {1},
                                          false};
    }
    if (comm->offloaded)
        note(exact, tensor_device_upload(comm->options.device, tensor_buffer(&exact->vectors[IN]),
                                         from, bytes));
    tensor_t *output = &exact->vectors[OUT];
    const tensor_t *input = &exact->vectors[IN];
    return call(exact,
                &(tensor_arguments){TENSOR_PORT_ALLREDUCE, 1, &output, &input, reduction, 0, NULL},
                then);
}

static void collect(tensor_exact_call *exact)
{
    const tensor_comm *comm = comm_of(exact);
    if (!exact->voted)
        exact->fallible = exact->inner.fallible;
    exact->voted = true;
    if (!comm->offloaded || !exact->inner.part_count)
        return;
    const tensor_storage *words = &exact->words[OUT];
    note(exact, tensor_device_download(comm->options.device, words->memory,
                                       tensor_buffer(&exact->vectors[OUT]), words->bytes));
    await_device(exact);
}

/* ---- The end ---- */

static bool end(tensor_exact_call *exact)
{
    tensor_operand_end(&exact->in, false);
    tensor_operand_end(&exact->out, !has_failed(exact));
    tensor_storage_release(exact->copies[IN]);
    tensor_storage_release(exact->copies[OUT]);
    exact->inner.request.done = true;
    return false;
}

/* Every stage has waited for its own work on the device. */
static bool close_call(tensor_exact_call *exact)
{
    if (exact->staged)
        note(exact, tensor_device_settle(exact->staged, TENSOR_OK));
    return exact->fallible || has_failed(exact) ? vote(exact, CLOSING, end) : end(exact);
}

/* An inner call has given what no ranks could have sent. */
static bool damaged(tensor_exact_call *exact)
{
    const tensor_comm *comm = comm_of(exact);
    if (comm->offloaded)
        note(exact,
             tensor_fail(TENSOR_ERR_DEVICE, "port %s: an allreduce of i64 gave a wrong result",
                         comm->options.device->port.name));
    else
        exact->damage = tensor_damaged(TENSOR_NOBODY, "the extent of an exact sum");
    return !exact->damage;
}

/* ---- Passes over the rows ---- */

static int64_t pass_columns(const tensor_exact_call *exact)
{
    return exact->surveying ? exact->block_end - exact->first : exact->sums.columns;
}

static bool next_round(tensor_exact_call *exact)
{
    exact->pause += ROUND / tensor_max(pass_columns(exact), 1);
    return go_to(exact, read_rows);
}

static bool begin_pass(tensor_exact_call *exact, bool surveying)
{
    exact->surveying = surveying;
    exact->row = exact->pause = 0;
    return next_round(exact);
}

static bool begin_slice(tensor_exact_call *exact, tensor_limb_layout layout)
{
    tensor_sums_begin(&exact->sums, comm_of(exact), layout, exact->block_end - exact->first);
    return begin_pass(exact, false);
}

static bool begin_block(tensor_exact_call *exact)
{
    exact->block_end = tensor_min(exact->first + TENSOR_EXACT_TILE, exact->columns);
    exact->most_rows = 0;
    if (is_narrow(exact))
        return begin_slice(exact, tensor_whole_layout(comm_of(exact), exact->terms.dtype));
    memset(exact->survey, 0, sizeof exact->survey);
    return begin_pass(exact, true);
}

/* Host memory through which to pass a tile of a tensor that is not dense on the host. */
static char *tile_buffer(const tensor_exact_call *exact)
{
    const tensor_comm *comm = comm_of(exact);
    return exact->staged ? comm->stage.host->memory : (char *)comm->exact->packed;
}

static tensor_range in_bytes(const tensor_exact_call *exact, int64_t first, int64_t count)
{
    const int64_t size = (int64_t)tensor_dtype_size(exact->terms.dtype);
    return (tensor_range){first * size, count * size};
}

static bool store_slice(tensor_exact_call *exact)
{
    const tensor_comm *comm = comm_of(exact);
    const tensor_sums *sums = &exact->sums;
    const tensor_range range = in_bytes(exact, exact->first, sums->columns);
    tensor_sums_round(sums, exact->words[OUT].memory, exact->terms.dtype, exact->terms.reduction);
    if (exact->out.host) {
        tensor_narrow_values(comm, exact->out.host + range.start, exact->terms.dtype,
                             sums->columns);
    } else if (range.bytes) {
        tensor_narrow_values(comm, tile_buffer(exact), exact->terms.dtype, sums->columns);
        note(exact, tensor_operand_store(&exact->out, range, tile_buffer(exact), comm->stage.work));
        await_device(exact);
    }
    exact->first += sums->columns;
    if (exact->first < exact->block_end)
        return begin_slice(exact, sums->layout);
    return go_to(exact, exact->first < exact->columns ? begin_block : close_call);
}

/* Follows the sum or the max that opens a block. */
static bool opened(tensor_exact_call *exact)
{
    const tensor_comm *comm = comm_of(exact);
    const int64_t *all = comm->exact->opening, before = exact->most_rows;
    exact->most_rows = all[TENSOR_WORD_ROWS];
    if (all[TENSOR_WORD_UNFINISHED])
        return exact->most_rows > before ? next_round(exact) : damaged(exact);
    if (!exact->surveying)
        return store_slice(exact);
    if (!tensor_survey_is_possible(all, exact->survey, exact->terms.dtype))
        return damaged(exact);
    return begin_slice(exact, tensor_layout_for(comm, exact->terms.dtype, all));
}

static bool meet(tensor_exact_call *exact)
{
    tensor_exact_scratch *scratch = comm_of(exact)->exact;
    const bool unfinished = exact->row < exact->rows;
    if (exact->surveying) {
        exact->survey[TENSOR_WORD_ROWS] = exact->row;
        exact->survey[TENSOR_WORD_UNFINISHED] = unfinished;
        return allreduce(exact, scratch->opening, exact->survey, TENSOR_SURVEY_WORDS, TENSOR_MAX,
                         opened);
    }
    if (!is_narrow(exact) && exact->pause < exact->most_rows)
        return vote(exact, PAUSING, next_round);
    tensor_sums_seal(&exact->sums, unfinished);
    return allreduce(exact, is_narrow(exact) ? scratch->opening : scratch->words, scratch->words,
                     exact->sums.words, TENSOR_SUM, is_narrow(exact) ? opened : store_slice);
}

/* Other requests, and the caller of a non-blocking call, get a turn between tiles. */
static bool use_tile(tensor_exact_call *exact)
{
    const int64_t count = exact->tile_rows * pass_columns(exact);
    const double *values = tensor_widen(comm_of(exact), exact->tile, exact->terms.dtype, count);
    if (exact->surveying)
        tensor_survey_tile(exact->survey, exact->terms.dtype, values, count);
    else
        tensor_sums_add(&exact->sums, values, exact->tile_rows);
    exact->row += exact->tile_rows;
    exact->next = read_rows;
    return exact->rows * exact->columns <= TENSOR_EXACT_TILE;
}

static bool read_rows(tensor_exact_call *exact)
{
    const int64_t left = tensor_min(exact->pause, exact->rows) - exact->row;
    const int64_t columns = pass_columns(exact);
    if (left <= 0)
        return meet(exact);
    /* Only whole rows follow one another. */
    exact->tile_rows = columns < exact->columns ? 1 : tensor_min(left, TENSOR_EXACT_TILE / columns);
    const tensor_range range =
        in_bytes(exact, exact->row * exact->columns + exact->first, exact->tile_rows * columns);
    exact->tile = exact->in.host ? exact->in.host + range.start : tile_buffer(exact);
    if (!exact->in.host) {
        note(exact, tensor_operand_load(&exact->in, range, tile_buffer(exact),
                                        comm_of(exact)->stage.work));
        await_device(exact);
    }
    return go_to(exact, use_tile);
}

/* ---- The start ---- */

static tensor_status fit_output(tensor_exact_call *exact)
{
    const tensor_t *input = &exact->in.view, *output = &exact->out.view;
    bool overlaps = exact->inner.only.same_handle || tensor_overlap(input, output);
    if (!overlaps) {
        const tensor_status status =
            tensor_operand_fit(&exact->out, &exact->in, input->ndim - 1, input->shape + 1);
        if (status)
            return status;
        overlaps = exact->out.fit.target && tensor_overlap(input, output);
    }
    return overlaps
               ? tensor_fail(TENSOR_ERR_ARGUMENT,
                             "the output overlaps the input, and this call has no in-place form")
               : TENSOR_OK;
}

static tensor_status reserve(tensor_exact_call *exact)
{
    tensor_comm *comm = comm_of(exact);
    tensor_status status = TENSOR_OK;
    if (exact->staged && exact->columns) {
        const int64_t values = tensor_max(exact->rows, 1) * exact->columns;
        const int64_t bytes = in_bytes(exact, 0, tensor_min(values, TENSOR_EXACT_TILE)).bytes;
        status = tensor_stage_reserve(&comm->stage, exact->staged, bytes, bytes);
    }
    const int64_t words = tensor_min(exact->columns, TENSOR_EXACT_TILE) *
                          (TENSOR_EXACT_MOST_LIMBS + TENSOR_EXACT_MARK_KINDS);
    const size_t bytes =
        (TENSOR_HEADER_WORDS + tensor_min(words, TENSOR_EXACT_WORDS)) * sizeof words;
    for (int side = IN; side <= OUT && comm->offloaded && !status; side++)
        status = tensor_storage_borrow(&exact->copies[side], comm->options.device, false, bytes);
    return status;
}

static bool start(tensor_exact_call *exact)
{
    note(exact, fit_output(exact));
    if (has_failed(exact))
        return true;
    exact->columns = exact->out.view.numel;
    exact->rows = exact->columns ? exact->in.view.shape[0] : 0;
    exact->first = 0;
    note(exact, reserve(exact));
    return go_to(exact, begin_block);
}

/* ---- The request ---- */

void tensor_exact_ready(tensor_exact_call *exact)
{
    tensor_call *inner = &exact->inner;
    tensor_call_ready(inner);
    exact->terms = inner->signature;
    if (inner->part_count) {
        exact->in = inner->only.in;
        exact->out = inner->only.out;
    } else {
        tensor_operand_begin(&exact->in, NULL, false);
        tensor_operand_begin(&exact->out, NULL, false);
    }
    inner->part_count = 0;
    exact->staged = inner->staged;
    exact->fallible = inner->fallible;
    exact->voted = exact->calling = false;
    exact->fence = exact->copies[IN] = exact->copies[OUT] = NULL;
    exact->damage = TENSOR_OK;
    exact->next = start;
    if (exact->staged)
        tensor_request_follow(&inner->request, exact->staged, &exact->fence);
}

static tensor_status advance(tensor_request *request)
{
    tensor_exact_call *exact = (tensor_exact_call *)request;
    tensor_comm *comm = request->comm;
    /* Once all ranks have come, a test may wait for their share of the arithmetic. */
    if (exact->voted)
        comm->backlog = tensor_max(comm->backlog, (exact->columns - exact->first) * 8);
    for (bool go_on = true; go_on;) {
        if (exact->calling) {
            const tensor_status status = tensor_collective_kind.advance(request);
            if (status || !request->done)
                return status;
            /* An inner call fails on all ranks or on none. */
            exact->calling = request->done = false;
            if (has_failed(exact)) {
                end(exact);
                return TENSOR_OK;
            }
            collect(exact);
        }
        if (tensor_request_awaits(request, exact->staged, &exact->fence))
            return TENSOR_OK;
        comm->progress++;
        go_on = has_failed(exact) ? close_call(exact) : exact->next(exact);
    }
    return exact->damage;
}

static void name_missing(tensor_request *request, char *text, size_t size)
{
    tensor_collective_kind.name_missing(request, text, size);
}

static void abandon(tensor_request *request)
{
    tensor_exact_call *exact = (tensor_exact_call *)request;
    tensor_operand_hold(&exact->in);
    tensor_operand_hold(&exact->out);
    if (exact->calling)
        tensor_collective_kind.abandon(request);
}

const tensor_request_kind tensor_exact_kind = {
    .size = sizeof(tensor_exact_call),
    .is_collective = true,
    .advance = advance,
    .name_missing = name_missing,
    .abandon = abandon,
};
