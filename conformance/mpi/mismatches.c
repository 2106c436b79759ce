/* Calls in which one rank differs from the others, or is wrong on its own. */
#include "rows.h"

typedef struct mismatch {
    const char *label;
    const char *word; /* Every rank's message has this, and the rank's number. */
    coll_row common;
    void (*deviate)(coll_row *row);
    void (*spoil)(coll_problem *p, int rank);
} mismatch;

static void to_allreduce(coll_row *row)
{
    row->op = OP_ALLREDUCE;
}

static void to_barrier(coll_row *row)
{
    row->op = OP_BARRIER;
}

static void to_i32(coll_row *row)
{
    row->dtype = TENSOR_I32;
}

static void to_max(coll_row *row)
{
    row->reduction = TENSOR_MAX;
}

static void to_next_root(coll_row *row)
{
    row->root++;
}

static void add_row(coll_row *row)
{
    row->rows++;
}

static void to_no_rows(coll_row *row)
{
    row->rows = 0;
}

/* Long enough for another algorithm than the other ranks choose. */
static void to_many_rows(coll_row *row)
{
    row->rows = 100000;
}

static void add_column(coll_row *row)
{
    row->columns++;
}

static void transpose(coll_row *row)
{
    const int rows = (int)row->rows;
    row->rows = row->columns;
    row->columns = rows;
}

static void prescale(coll_problem *p, int rank)
{
    (void)rank;
    p->prescale = 2;
}

static void postscale(coll_problem *p, int rank)
{
    (void)rank;
    p->postscale = 2;
}

static void shift_splits(coll_problem *p, int rank)
{
    int64_t *counts = scratch_copy(p->splits[rank], p->base.ranks * sizeof *counts);
    counts[0]--;
    counts[1]++;
    p->splits[rank] = counts;
}

static void drop_input(coll_problem *p, int rank)
{
    p->base.inputs[rank].present = false;
}

static void shorten_output(coll_problem *p, int rank)
{
    p->base.expect[rank] = sample_rows(p->base.inputs, 0, 1);
}

#define F32(operation, ...)                                                                        \
    {                                                                                              \
        .op = (operation), .dtype = TENSOR_F32, .rows = 4, __VA_ARGS__                             \
    }

static const mismatch mismatches[] = {
    {"operation", "operation", F32(OP_SCAN), to_allreduce, NULL},
    {"barrier", "operation", F32(OP_ALLGATHER), to_barrier, NULL},
    {"type", "type", F32(OP_ALLREDUCE), to_i32, NULL},
    {"type", "type", F32(OP_BROADCAST), to_i32, NULL},
    {"reduction", "reduction", F32(OP_REDUCE_SCATTER), to_max, NULL},
    {"prescale", "scale", F32(OP_ALLREDUCE, .in_place = true), NULL, prescale},
    {"postscale", "scale", F32(OP_REDUCE), NULL, postscale},
    {"root", "root", F32(OP_REDUCE), to_next_root, NULL},
    {"root", "root", F32(OP_BROADCAST), to_next_root, NULL},
    {"splits", "splits", F32(OP_REDUCE_SCATTER, .spread = SPREAD_UNEVEN, .memory = MEMORY_OWNED),
     NULL, shift_splits},
    {"longer", "shape", F32(OP_ALLREDUCE, .in_place = true), add_row, NULL},
    {"empty", "shape", F32(OP_ALLREDUCE), to_no_rows, NULL},
    {"much-longer", "shape", F32(OP_ALLREDUCE), to_many_rows, NULL},
    {"transposed", "shape", F32(OP_EXSCAN, .columns = 3), transpose, NULL},
    {"wider", "shape", F32(OP_ALLGATHER, .columns = 3), add_column, NULL},
    {"wider", "shape", F32(OP_ALLTOALL, .columns = 3), add_column, NULL},
    {"null-input", "input", F32(OP_ALLREDUCE), NULL, drop_input},
    {"short-output", "shape", F32(OP_ALLREDUCE), NULL, shorten_output},
    {"short-output", "shape", F32(OP_ALLGATHER), NULL, shorten_output},
    {"short-output", "shape", F32(OP_SCATTER), NULL, shorten_output},
};

typedef struct mismatch_row {
    const mismatch *kind;
    coll_row row;
    int deviant;
} mismatch_row;

static const problem *build(const test_case *c, int rank)
{
    const mismatch_row *m = c->row;
    coll_row row = m->row;
    if (rank == m->deviant && m->kind->deviate)
        m->kind->deviate(&row);
    coll_problem p = row_problem(&row, c->ranks, rank);
    if (rank == m->deviant && m->kind->spoil)
        m->kind->spoil(&p, rank);
    p.base.expect_error = true;
    p.base.expect_message = m->kind->word;
    p.expect_rank = 1 + m->deviant;
    return scratch_copy(&p, sizeof p);
}

void offer_mismatches(case_list *list)
{
    const int ranks = list->ranks;
    for (int i = 0; ranks > 1 && i < COUNT(mismatches); i++)
        for (int place = 0; place < 3; place++) {
            mismatch_row m = {&mismatches[i], settled(mismatches[i].common, ranks),
                              place * (ranks - 1) / 2};
            m.row.route = (i + place) % 2 ? ROUTE_MESSAGES : ROUTE_AUTO;
            m.row.nonblocking = (i + place) % 3 == 0;
            char name[NAME_SIZE];
            row_name(&m.row, ranks, name, sizeof name);
            append(name, sizeof name, ".mismatch.%s.on%d", m.kind->label, m.deviant);
            coll_row odd = m.row;
            if (m.kind->deviate)
                m.kind->deviate(&odd);
            offer_case(
                list,
                (test_case){.name = name,
                            .tier = place == 2 ? TIER_SMOKE : TIER_STANDARD,
                            .bytes = larger(row_bytes(&m.row, ranks), row_bytes(&odd, ranks)),
                            .build = build,
                            .row = &m},
                sizeof m);
        }
}
