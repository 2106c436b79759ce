/* Random collectives: drawing them, giving them data, and simplifying them. */
#include "collective.h"

#include "runner/random/data.h"
#include "runner/random/simplify.h"
#include "runner/random/source.h"

#include <string.h>

/* ---- Drawing ---- */

static void draw_reduction(coll_problem *p, uint64_t *hash)
{
    do
        p->reduction = pick(hash, 3) ? ONE_OF(hash, reductions_1_0) : TENSOR_SUM;
    while (!is_legal(p->op, p->reduction, p->base.dtype));
    if (is_float(p->base.dtype) && (p->reduction == TENSOR_SUM || p->reduction == TENSOR_AVG) &&
        pick(hash, 3) == 0) {
        p->prescale = (1 + pick(hash, 30)) / 10.0;
        p->postscale = (1 + pick(hash, 30)) / 10.0;
    }
}

void coll_draw(recipe *base, uint64_t *hash)
{
    coll_recipe *r = (coll_recipe *)base;
    const int ranks = base->ranks;
    const coll_op op = pick(hash, 4) ? ONE_OF(hash, ops_1_0) : OP_ALLREDUCE;
    coll_problem *p = &r->call;
    *p = coll_problem_new(op, ONE_OF(hash, dtypes_1_0), ranks);
    if (reduces(op))
        draw_reduction(p, hash);
    p->root = has_root(op) ? pick(hash, ranks) : 0;
    p->in_place = op == OP_BROADCAST || (op != OP_SEND && pick(hash, 2));
    p->nonblocking = pick(hash, 4) == 0;
    p->route = ONE_OF(hash, routes_1_0);
    const bool has_blocks = splits_rows(op) || joins_rows(op);
    r->uneven = has_blocks && pick(hash, 2);
    r->extra_rows = pick(hash, ranks);
    r->shift = 1 + pick(hash, ranks);
    const int64_t budget = ELEMENT_BUDGET / ranks / (has_blocks ? ranks : 1);
    draw_shape(base, hash, 1 + pick(hash, 3), budget);
}

/* A large world gets smaller tensors, so that one host can hold it. */
void coll_widen(recipe *base, uint64_t *hash, bool is_large)
{
    enum { OCTAVE_OF_ALL_RANKS = 29 };
    coll_problem *p = &((coll_recipe *)base)->call;
    const tensor_dtype added = added_type(base, floats_1_1, COUNT(floats_1_1), p->base.dtype);
    if (is_legal(p->op, p->reduction, added))
        p->base.dtype = added;
    if (pick(hash, 8) == 0)
        p->route = ROUTE_BACKGROUND;
    if (!is_large)
        return;
    if (p->route == ROUTE_CHUNKED || p->route == ROUTE_MESSAGES_CHUNKED)
        p->route = ROUTE_AUTO;
    const tensor_dtype usual = ONE_OF(hash, usual_1_1);
    if (pick(hash, 2) && is_legal(p->op, p->reduction, usual) &&
        is_float(usual) == is_float(p->base.dtype))
        p->base.dtype = usual;
    const int blocks = splits_rows(p->op) || joins_rows(p->op) ? base->ranks : 1;
    const int octave_of_ranks = 32 - __builtin_clz(2 * base->ranks - 1) - 1;
    stretch_to_any_octave(base, hash, (int64_t)blocks * dtype_table[p->base.dtype].size,
                          (int)smaller(TOP_OCTAVE, OCTAVE_OF_ALL_RANKS - octave_of_ranks));
}

/* ---- From a recipe to a problem ---- */

/* An input's stream of values is its rank as it was drawn. */
enum { STREAM_COUNTS = -1 };

/* The rank's number as it was drawn. */
static int drawn_rank(const coll_recipe *r, int rank)
{
    for (int i = 0; i <= rank && i < DROPPABLE_RANKS; i++)
        rank += (int)(r->dropped >> i & 1);
    return rank;
}

static int64_t block_rows(const coll_recipe *r, int from, int to)
{
    const recipe first = {.seed = r->base.seed}; /* Counts do not change from call to call. */
    const int64_t a = drawn_rank(r, from), b = drawn_rank(r, to);
    const source_tensor *counts =
        r->base.source ? source_of_stream(&r->base, r->base.source->count - 1) : NULL;
    if (counts && r->uneven)
        return smaller(r->base.shape[0],
                       (int64_t)sample_bits(&counts->values, a * counts->extents[1] + b));
    const int64_t pair = r->call.op != OP_ALLTOALL ? b
                         : r->call.in_place        ? a + b
                                                   : a * MAX_RANKS + b;
    return r->uneven ? r->base.shape[0] * (int64_t)(hash_at(&first, STREAM_COUNTS, pair) % 4) / 2
                     : r->base.shape[0];
}

static void give_peers(const coll_recipe *r, coll_problem *p)
{
    if (splits_rows(p->op) && r->uneven) {
        p->splits = scratch(p->base.ranks * sizeof *p->splits);
        for (int from = 0; from < p->base.ranks; from++) {
            int64_t *counts = scratch(p->base.ranks * sizeof *counts);
            for (int to = 0; to < p->base.ranks; to++)
                counts[to] = block_rows(r, from, to);
            p->splits[from] = counts;
        }
    }
    if (is_point_to_point(p->op)) {
        int *destinations = scratch(p->base.ranks * sizeof *destinations);
        for (int rank = 0; rank < p->base.ranks; rank++)
            destinations[rank] = (rank + r->shift) % p->base.ranks;
        p->destinations = destinations;
    }
}

static int64_t rows_given(const coll_recipe *r, const coll_problem *p, int rank)
{
    if (p->splits)
        return split_start(p, rank, p->base.ranks);
    if (splits_rows(p->op))
        return r->base.shape[0] * p->base.ranks +
               (p->op == OP_ALLTOALL && p->in_place ? 0 : r->extra_rows % p->base.ranks);
    return joins_rows(p->op) ? block_rows(r, rank, rank) : r->base.shape[0];
}

static int64_t rows_received(const coll_problem *p, int rank)
{
    int64_t rows = 0;
    if (!joins_rows(p->op) && p->op != OP_ALLTOALL)
        return splits_rows(p->op) ? split_count(p, rank, rank) : p->base.inputs[rank].shape[0];
    for (int from = 0; from < p->base.ranks; from++)
        rows += joins_rows(p->op) ? p->base.inputs[from].shape[0] : split_count(p, from, rank);
    return rows;
}

static sample with_rows(const coll_recipe *r, int64_t rows)
{
    int64_t *shape = scratch_copy(r->base.shape, sizeof r->base.shape);
    shape[0] = rows;
    return sample_new(r->call.base.dtype, r->base.ndim, shape, NULL, 0);
}

problem *coll_outline(const recipe *base)
{
    const coll_recipe *r = (const coll_recipe *)base;
    coll_problem p = r->call;
    p.base = problem_new(&collective_family, p.base.dtype, base->ranks);
    give_peers(r, &p);
    for (int rank = 0; rank < base->ranks; rank++)
        p.base.inputs[rank] = with_rows(r, rows_given(r, &p, rank));
    return scratch_copy(&p, sizeof p);
}

int64_t coll_largest_tensor(const recipe *base, const problem *outline)
{
    int64_t rows = 0;
    for (int rank = 0; rank < base->ranks; rank++)
        rows = larger(rows, larger(outline->inputs[rank].shape[0],
                                   rows_received(as_collective(outline), rank)));
    return rows * sample_row_size(outline->inputs) * dtype_table[outline->dtype].size;
}

void coll_complete(const recipe *base, problem *outline, int rank)
{
    const coll_recipe *r = (const coll_recipe *)base;
    const coll_problem *p = as_collective(outline);
    for (int i = 0; i < base->ranks; i++)
        give_values(base, &outline->inputs[i], NULL, drawn_rank(r, i), 0);
    for (int i = 0; i < base->ranks; i++)
        if ((rank < 0 || rank == i) && rank_gets(p, i)) {
            outline->expect[i] = with_rows(r, rows_received(p, i));
            answer_collective(p, i, base->period, &outline->expect[i]);
        }
}

void coll_name_drawn(const recipe *r, const problem *base, char *name, size_t size)
{
    coll_name(base, name, size);
    append(name, size, ".");
    append_extents(name, size, r->ndim, r->shape);
}

/* ---- Simplifying ---- */

static bool drop_rank(coll_recipe *r, int drawn)
{
    const uint64_t bit = UINT64_C(1) << drawn;
    const int rank = drawn - __builtin_popcountll(r->dropped & (bit - 1));
    if (r->dropped & bit || rank >= r->base.ranks || r->base.ranks == 1)
        return false;
    r->dropped |= bit;
    r->base.ranks--;
    r->call.root -= r->call.root > rank || r->call.root == r->base.ranks;
    return true;
}

bool coll_simplify(recipe *base, int step)
{
    enum {
        EVEN = DROPPABLE_RANKS,
        NO_EXTRA_ROWS,
        BLOCKING,
        PLACEMENT,
        ROOT,
        ROUTE,
        PRESCALE,
        POSTSCALE,
        BY_DIMENSION
    };
    _Static_assert(COLL_STEPS == BY_DIMENSION + TENSOR_MAX_DIMS, "all steps count");
    coll_recipe *r = (coll_recipe *)base;
    coll_problem *p = &r->call;
    switch (step) {
    case EVEN: return RESET(r->uneven, false);
    case NO_EXTRA_ROWS: return RESET(r->extra_rows, 0);
    case BLOCKING: return RESET(p->nonblocking, false);
    case PLACEMENT: return RESET(p->in_place, p->op == OP_BROADCAST);
    case ROOT: return RESET(p->tag, 0) || RESET(p->root, 0);
    case ROUTE: return RESET(p->own_communicator, false) || RESET(p->route, ROUTE_AUTO);
    case PRESCALE: return RESET(p->prescale, 1);
    case POSTSCALE: return RESET(p->postscale, 1);
    default: break;
    }
    /* Dimension 0 has the rows, so it stays. */
    return step < DROPPABLE_RANKS
               ? drop_rank(r, step)
               : step > BY_DIMENSION && drop_dimension(base, step - BY_DIMENSION);
}

/* ---- Shrinking any case ---- */

/* The last stream has the rows of each block, by sender and receiver. Returns the most. */
static int64_t keep_counts(coll_recipe *r, source *kept, const coll_problem *p, int giver)
{
    const int ranks = p->base.ranks;
    sample counts = sample_new(TENSOR_I64, 2, (const int64_t[]){ranks, ranks}, NULL, 0);
    int64_t *rows = sample_allocate(&counts), most = 0, least = INT64_MAX;
    for (int from = 0; from < ranks; from++)
        for (int to = 0; to < ranks; to++, rows++) {
            *rows = joins_rows(p->op) ? p->base.inputs[to].shape[0]
                                      : split_count(p, p->op == OP_ALLTOALL ? from : giver, to);
            most = larger(most, *rows);
            least = smaller(least, *rows);
        }
    keep_stream(kept, kept->count - 1, &counts, NULL);
    r->uneven = joins_rows(p->op) ? most != least : p->splits != NULL;
    if (r->uneven || joins_rows(p->op))
        return least < 0 ? -1 : most;
    r->extra_rows = (int)(p->base.inputs[giver].shape[0] % ranks);
    return least;
}

/* Point to point, every rank comes to send as far as the first sender does. */
bool coll_restate(recipe *base, source *kept, const problem *given)
{
    const coll_problem *p = as_collective(given);
    coll_recipe *r = (coll_recipe *)base;
    int giver = 0;
    while (giver < given->ranks && !rank_gives(p, giver))
        giver++;
    /* A recipe cannot describe an exact reduction, whose output has no rows. */
    if (p->op == OP_ALLREDUCE_EXACT || giver == given->ranks || !given->inputs[giver].ndim ||
        p->root < 0 || p->root >= given->ranks || !is_legal(p->op, p->reduction, given->dtype))
        return false;
    const sample *first = &given->inputs[giver];
    for (int rank = 0; rank < given->ranks; rank++) {
        const sample *input = rank_gives(p, rank) ? &given->inputs[rank] : first;
        if (input->ndim != first->ndim)
            return false;
        keep_stream(kept, rank, input, NULL);
    }
    r->call = *p;
    r->call.splits = NULL;
    r->call.destinations = NULL;
    r->shift = p->destinations ? p->destinations[giver] - giver + given->ranks : 0;
    base->ndim = first->ndim;
    memcpy(base->shape, first->shape, sizeof base->shape);
    if (splits_rows(p->op) || joins_rows(p->op))
        base->shape[0] = keep_counts(r, kept, p, giver);
    return base->shape[0] >= 0;
}

void coll_aim(recipe *base, int rank, const int64_t *coordinate)
{
    const coll_problem *p = as_collective(coll_outline(base));
    for (int dim = 0; dim < base->ndim; dim++)
        base->focus[dim] = (focus){coordinate[dim], 1, .step = 1};
    if (joins_rows(p->op) || p->op == OP_ALLTOALL)
        base->focus[0].start %= larger(base->shape[0], 1);
    /* The rank's block moves to the front, so that a crop keeps its data. */
    else if (splits_rows(p->op) && rank >= 0 && rank < base->ranks)
        base->focus[0].shift = split_start(p, rank, rank);
}

/* Ranks go at random. Those past DROPPABLE_RANKS can go only from the end. */
void coll_leap(recipe *base, uint64_t *hash)
{
    coll_recipe *r = (coll_recipe *)base;
    const int wishes[] = {
        1,           2,          2, 3, base->ranks / 2, base->ranks / 2 + 1, base->ranks - 1,
        base->ranks, base->ranks};
    const int wish = (int)larger(ONE_OF(hash, wishes), 1);
    while (base->ranks > wish) {
        const int drawn = drawn_rank(r, pick(hash, base->ranks));
        if (drawn < DROPPABLE_RANKS)
            drop_rank(r, drawn);
        else
            r->call.root %= --base->ranks;
    }
}
