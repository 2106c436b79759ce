/* Collectives in case files. */
#include "collective.h"

#include "runner/cases/case_file.h"
#include "runner/cases/case_writer.h"

#include <string.h>

static const json_t *list_by_rank(reader *r, const char *key, int ranks, bool required)
{
    const json_t *list = required ? take_required(r, key) : take(r, key);
    if (list && json_array_size(list) != (size_t)ranks)
        reject(r, key, "it is not a list with an entry for each of the %d ranks", ranks);
    return list;
}

static void take_splits(reader *r, coll_problem *p)
{
    const json_t *list = list_by_rank(r, "splits", p->base.ranks, false);
    if (!list)
        return;
    const bool by_rank = p->op == OP_ALLTOALL || json_is_array(json_array_get(list, 0));
    p->splits = scratch(p->base.ranks * sizeof *p->splits);
    for (int rank = 0; rank < p->base.ranks; rank++) {
        int64_t *counts = scratch(p->base.ranks * sizeof *counts);
        read_integers(r, "splits", by_rank ? json_array_get(list, rank) : list, p->base.ranks,
                      p->base.ranks, counts);
        for (int i = 0; i < p->base.ranks; i++)
            if (counts[i] < -(INT64_C(1) << 48) || counts[i] > INT64_C(1) << 48)
                reject(r, "splits", "a count is beyond the limit of 2^48");
        p->splits[rank] = counts;
    }
}

static void take_destinations(reader *r, coll_problem *p)
{
    const json_t *list = list_by_rank(r, "destinations", p->base.ranks, false);
    int *destinations = scratch(p->base.ranks * sizeof *destinations);
    bool *receives = scratch(p->base.ranks * sizeof *receives);
    for (int rank = 0; rank < p->base.ranks; rank++) {
        const json_t *given = json_array_get(list, rank);
        const bool idle = json_is_null(given);
        const uint64_t to = idle    ? 0
                            : given ? read_element(r, "destinations", given, TENSOR_U16)
                                    : (uint64_t)(rank + 1) % p->base.ranks;
        if (!idle && (to >= (uint64_t)p->base.ranks || receives[to]))
            reject(r, "destinations", "each is null or a different rank below %d", p->base.ranks);
        receives[to] |= !idle;
        destinations[rank] = idle ? -1 : (int)to;
    }
    p->destinations = destinations;
    p->tag = (int)take_integer(r, "tag", TENSOR_I32, 0);
}

static void take_reduction(reader *r, coll_problem *p)
{
    const char *names[REDUCTION_COUNT];
    for (int i = 0; i < REDUCTION_COUNT; i++)
        names[i] = tensor_reduction_name(i);
    p->reduction = take_word(r, "reduce", names, REDUCTION_COUNT, TENSOR_SUM);
    p->prescale = take_real(r, "prescale", 1);
    p->postscale = take_real(r, "postscale", 1);
}

static void read_call(reader *r, coll_problem *p)
{
    if (reduces(p->op))
        take_reduction(r, p);
    if (has_root(p->op))
        p->root = (int)take_integer(r, "root", TENSOR_I32, 0);
    if (splits_rows(p->op))
        take_splits(r, p);
    if (is_point_to_point(p->op))
        take_destinations(r, p);
    p->in_place = take_flag(r, "in_place") || p->op == OP_BROADCAST;
    if (p->in_place && p->op == OP_SEND)
        reject(r, "in_place", "send has no in-place form; sendrecv has");
    p->nonblocking = take_flag(r, "nonblocking");
    p->route = take_word(r, "route", route_names, ROUTE_COUNT, ROUTE_AUTO);
    p->own_communicator = take_flag(r, "own_communicator");
    if (take(r, "expect_rank")) {
        p->expect_rank = 1 + (int)take_integer(r, "expect_rank", TENSOR_U16, 0);
        if (!p->base.expect_error || p->expect_rank > p->base.ranks)
            reject(r, "expect_rank", "it is a rank, and goes with \"expect_error\": true");
    }

    const json_t *inputs = take(r, "inputs");
    const json_t *expect =
        list_by_rank(r, "expect", p->base.ranks, !p->base.expect_error && p->op != OP_BARRIER);
    for (int rank = 0; rank < p->base.ranks; rank++) {
        p->base.inputs[rank] =
            read_tensor(r, "inputs", json_array_get(inputs, rank), p->base.dtype, false);
        p->base.expect[rank] =
            read_tensor(r, "expect", json_array_get(expect, rank), p->base.dtype, false);
        if (json_is_number(json_array_get(expect, rank)) &&
            p->base.inputs[rank].ndim > (p->op == OP_ALLREDUCE_EXACT))
            reject(r, "expect", "it is a list with a whole tensor for each rank");
        if (p->base.inputs[rank].run_count > 1)
            reject(r, "inputs", "the input of a collective has \"data\", and no \"runs\"");
        if (!p->base.expect_error && rank_gives(p, rank) && !p->base.inputs[rank].present)
            reject(r, "inputs", "rank %d needs a tensor", rank);
        if (p->op == OP_BROADCAST && rank == p->root && !p->base.expect[rank].present)
            p->base.expect[rank] = p->base.inputs[rank];
        if (!p->base.expect_error && rank_gets(p, rank) && !p->base.expect[rank].present)
            reject(r, "expect", "rank %d gets a result, so its entry cannot be null", rank);
    }
}

problem *coll_read(reader *r, int op)
{
    const tensor_dtype dtype = take_dtype(r, "dtype", op == OP_BARRIER ? TENSOR_U8 : -1);
    const int ranks = case_file_ranks(r->object);
    if (ranks < 1 || ranks > MAX_FILE_RANKS)
        reject(r, "inputs", "it is not a list of 1 to %d tensors, one for each rank",
               MAX_FILE_RANKS);
    coll_problem p = coll_problem_new(op, dtype, ranks);
    read_common_keys(r, &p.base);
    p.base.exact |= op == OP_ALLREDUCE_EXACT;
    read_call(r, &p);
    reject_rest(r, op_names[op]);
    return scratch_copy(&p, sizeof p);
}

/* One list if it is the same on every rank. */
static json_t *splits_json(const coll_problem *p)
{
    json_t *lists = json_array();
    bool by_rank = p->op == OP_ALLTOALL;
    for (int rank = 0; rank < p->base.ranks; rank++) {
        json_array_append_new(lists, integer_list(p->base.ranks, p->splits[rank]));
        by_rank |= memcmp(p->splits[rank], p->splits[0], p->base.ranks * sizeof **p->splits) != 0;
    }
    json_t *splits = json_incref(by_rank ? lists : json_array_get(lists, 0));
    json_decref(lists);
    return splits;
}

void coll_write(json_t *entry, const problem *base)
{
    const coll_problem *p = as_collective(base);
    put_common_keys(entry, op_names[p->op], base);
    put(entry, p->nonblocking, "nonblocking", json_true());
    put(entry, reduces(p->op), "reduce", json_string(tensor_reduction_name(p->reduction)));
    put(entry, p->prescale != 1, "prescale", real_json(p->prescale));
    put(entry, p->postscale != 1, "postscale", real_json(p->postscale));
    put(entry, has_root(p->op), "root", json_integer(p->root));
    put(entry, p->in_place, "in_place", json_true());
    put(entry, p->route != ROUTE_AUTO, "route", json_string(route_names[p->route]));
    put(entry, p->own_communicator, "own_communicator", json_true());
    put(entry, p->expect_rank, "expect_rank", json_integer(p->expect_rank - 1));
    put(entry, p->tag, "tag", json_integer(p->tag));
    if (p->splits)
        put(entry, true, "splits", splits_json(p));
    json_t *peers = json_array(), *inputs = json_array(), *expect = json_array();
    for (int rank = 0; rank < base->ranks; rank++) {
        if (p->destinations)
            json_array_append_new(peers, p->destinations[rank] < 0
                                             ? json_null()
                                             : json_integer(p->destinations[rank]));
        json_array_append_new(inputs, rank_gives(p, rank) || base->expect_error
                                          ? tensor_json(&base->inputs[rank])
                                          : json_null());
        json_array_append_new(expect, tensor_json(&base->expect[rank]));
    }
    put(entry, p->destinations, "destinations", peers);
    put(entry, true, "inputs", inputs);
    put(entry, true, "expect", expect);
}
