/* The built-in collective cases. Each is a row in a table. */
#ifndef CONFORM_MPI_ROWS_H
#define CONFORM_MPI_ROWS_H

#include "collective.h"

/* ---- tables.c: what each rank contributes, and what comes of it ---- */

/* The goldens have rows for this many ranks. Larger worlds use DATA_SPOTLIGHT. */
#define GOLDEN_RANKS 64
/* The length of each of those rows. */
#define GOLDEN_PERIOD 67

typedef enum data_kind {
    DATA_EXACT,
    DATA_RANDOM,
    DATA_SPECIAL,
    DATA_SCALED,       /* Random, with a prescale and a postscale. */
    DATA_SPOTLIGHT,    /* For any world: each element hinges on one rank. */
    DATA_RANK_NUMBERS, /* Every element is the rank's number. */
    DATA_COUNT
} data_kind;

/* The kinds that the goldens have. */
static const data_kind golden_data_1_0[] = {DATA_EXACT, DATA_RANDOM, DATA_SPECIAL, DATA_SCALED};

/* Row r of `input` is rank r's data, and row k of `expect` the reduction of ranks 0 to k. */
typedef struct rank_table {
    int64_t period;
    const char *input, *expect;
    const double *exact; /* Like `expect`, or null. */
    double prescale, postscale;
} rank_table;

rank_table reduction_table(tensor_dtype dtype, tensor_reduction reduction, data_kind data,
                           int ranks);
/* Only `input` is set. */
rank_table move_table(tensor_dtype dtype, data_kind data, int ranks);

/* ---- rows.c: a row of the case table, as a problem and as a name ---- */

/* Costs are reckoned as if a host had at most so many of a world's ranks. */
#define RANKS_ON_A_HOST 16

typedef enum spread {
    SPREAD_EVEN,      /* Every rank has, or gets, `rows` rows. */
    SPREAD_REMAINDER, /* Some rows are left over for the default split to deal out. */
    SPREAD_UNEVEN,    /* Counts differ, and some are 0. */
    SPREAD_IDLE,      /* The middle rank gives and gets nothing. */
    SPREAD_SKEWED,    /* Only its block has `rows` rows, and the others have one. */
    SPREAD_COUNT
} spread;

static const spread spreads_1_0[] = {SPREAD_EVEN, SPREAD_REMAINDER, SPREAD_UNEVEN};

typedef struct coll_row {
    coll_op op;
    tensor_reduction reduction;
    tensor_dtype dtype;
    bool in_place, nonblocking;
    int root;
    int64_t rows;
    int columns; /* 0: one dimension. -1: a second one, of extent 0. */
    spread spread;
    data_kind data;
    route route;
    memory_kind memory;
    bool mirrored; /* Uneven counts are in the reverse order. */
    bool doubles_prescale,
        doubles_postscale; /* For scaled f32 data, whose result doubles exactly. */
    bool own_communicator; /* As in coll_problem. */
    int turn;              /* Starts so far into the golden, which gives other data. */
} coll_row;

/* Drops what does not apply to the row's operation, or to a world of this size. */
coll_row settled(coll_row row, int ranks);
/* These take a settled row. */
coll_problem row_problem(const coll_row *row, int ranks, int rank);
void row_name(const coll_row *row, int ranks, char *name, size_t size);
/* The size of the largest tensor on any rank. */
int64_t row_bytes(const coll_row *row, int ranks);
/* Settles the row, and offers it as a case of one call. */
void offer_row(case_list *list, coll_row row, tier t);
/* Whether any case of this operation may be selected. */
bool may_offer_op(const case_list *list, tier t, coll_op op);

/* ---- scenarios.c, mismatches.c, sizes.c, sequences.c and exact.c ---- */

void offer_scenarios(case_list *list);
void offer_mismatches(case_list *list);
void offer_collective_sizes(case_list *list);
void offer_collective_sequences(case_list *list);
void offer_exact(case_list *list);

#endif
