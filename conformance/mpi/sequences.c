/* Collective cases that make several calls, each with new data. */
#include "rows.h"

#define SMALL_ROWS 139
#define LARGE_ROWS 40009

/* The calls alternate between two rows, or go round the operations. */
typedef struct pair {
    coll_row rows[2];
    bool mixed;
} pair;

/* Send is left out: its receiver takes any source, and so might take another call's message. At
 * first the last rank, which a delay holds back, has something that the others need. */
static coll_row row_of_step(const pair *p, const sequence *s, int ranks, int step)
{
    enum { MIXED_OPS = COUNT(ops_1_0) - 1 };
    coll_row row = p->rows[kind_of_call(s, step)];
    row.turn = step;
    if (p->mixed) {
        row.op = ops_1_0[(step + 1) % MIXED_OPS];
        row.root = step / MIXED_OPS % ranks;
        row.root = row.op == OP_BROADCAST || row.op == OP_SCATTER ? ranks - 1 - row.root : row.root;
    }
    return settled(row, ranks);
}

static const problem *build(const test_case *c, int rank)
{
    const coll_row row = row_of_step(c->row, &c->sequence, c->ranks, c->step);
    const coll_problem p = row_problem(&row, c->ranks, rank);
    return scratch_copy(&p, sizeof p);
}

static void offer_in(case_list *list, pair p, sequence s, const char *label, tier t)
{
    const coll_row first = row_of_step(&p, &s, list->ranks, 0);
    if (!may_offer_op(list, t, first.op))
        return;
    char name[NAME_SIZE];
    row_name(&first, list->ranks, name, sizeof name);
    append(name, sizeof name, ".%s", label);
    append_sequence(name, sizeof name, &s);
    int64_t bytes = 0;
    for (int step = 0; step < (p.mixed ? 2 * COUNT(ops_1_0) : 2); step++) {
        const coll_row row = row_of_step(&p, &s, list->ranks, step);
        bytes = larger(bytes, row_bytes(&row, list->ranks));
    }
    offer_case(
        list,
        (test_case){
            .name = name, .tier = t, .bytes = bytes, .sequence = s, .build = build, .row = &p},
        sizeof p);
}

/* Worlds of up to four ranks get every case, and larger ones a share that shrinks as they grow. */
static tier shared_tier(const case_list *list, coll_row row, const sequence *s, const char *label)
{
    uint64_t hash = hash_text(label) + hash_mix(hash_mix(row.op + 100 * row.route) + row.rows) +
                    hash_mix(list->ranks + 100 * s->width) + s->pace + row.dtype;
    const int share = list->ranks == 1 ? 4 : list->ranks <= 4 ? 1 : list->ranks - 2;
    return pick(&hash, share) ? TIER_FULL : TIER_STANDARD;
}

static void offer(case_list *list, coll_row a, coll_row b, sequence s, const char *label)
{
    offer_in(list, (pair){{a, b}, false}, s, label, shared_tier(list, a, &s, label));
}

static coll_row plain(coll_op op, int64_t rows, route way)
{
    return (coll_row){
        .op = op, .dtype = TENSOR_F32, .rows = rows, .data = DATA_RANDOM, .route = way};
}

/* ---- Neighbours, which a cache of plans could confuse ---- */

#define OFFER_CHANGED(argument, ...)                                                               \
    do {                                                                                           \
        coll_row b = a;                                                                            \
        __VA_ARGS__;                                                                               \
        offer(list, a, b, in_turn(a.rows == SMALL_ROWS ? WARMED_NEIGHBOURS : 4),                   \
              "other-" argument);                                                                  \
    } while (0)

static void offer_other_values(case_list *list, coll_row a)
{
    OFFER_CHANGED("type", b.dtype = TENSOR_I32);
    OFFER_CHANGED("width", b.dtype = TENSOR_F64);
    if (!reduces(a.op))
        return;
    OFFER_CHANGED("reduction", b.reduction = TENSOR_MAX);
    OFFER_CHANGED("scales", b.data = DATA_SCALED);
    if (is_legal(a.op, TENSOR_AVG, a.dtype))
        OFFER_CHANGED("divisor", b.reduction = TENSOR_AVG);
    a.data = DATA_SCALED;
    OFFER_CHANGED("prescale", b.doubles_prescale = true);
    OFFER_CHANGED("postscale", b.doubles_postscale = true);
    a.data = DATA_RANDOM;
    a.dtype = TENSOR_F16;
    OFFER_CHANGED("type", b.dtype = TENSOR_BF16);
    a.dtype = TENSOR_F8E4M3;
    OFFER_CHANGED("type", b.dtype = TENSOR_F8E5M2);
    a.dtype = TENSOR_I8;
    a.reduction = TENSOR_MAX;
    OFFER_CHANGED("type", b.dtype = TENSOR_U8);
    OFFER_CHANGED("reduction", b.reduction = TENSOR_MIN);
}

static void offer_neighbours(case_list *list, coll_row a)
{
    offer_other_values(list, a);
    OFFER_CHANGED("length", b.rows++);
    OFFER_CHANGED("size", b.rows = a.rows / 3);
    OFFER_CHANGED("emptiness", b.rows = 0);
    OFFER_CHANGED("alignment", b.memory = MEMORY_UNALIGNED);
    OFFER_CHANGED("strides", b.memory = MEMORY_STRIDED);
    OFFER_CHANGED("waiting", b.nonblocking = true);
    if (a.op != OP_BROADCAST && a.op != OP_SEND)
        OFFER_CHANGED("placement", b.in_place = true);
    if (!is_point_to_point(a.op))
        OFFER_CHANGED("operation", b.op = a.op == OP_ALLTOALL ? OP_REDUCE : a.op + 1);
    if (has_root(a.op))
        OFFER_CHANGED("root", b.root = list->ranks - 1);
    if (!splits_rows(a.op) && !joins_rows(a.op))
        return;
    OFFER_CHANGED("idleness", b.spread = SPREAD_IDLE);
    a.in_place = true;
    OFFER_CHANGED("idleness", b.spread = SPREAD_IDLE);
    a.in_place = false;
    a.spread = SPREAD_UNEVEN;
    OFFER_CHANGED("counts", b.mirrored = true);
}

/* ---- One operation, again and at once ---- */

static void offer_repeats(case_list *list, coll_op op)
{
    const int ranks = list->ranks, blocks = splits_rows(op) || joins_rows(op) ? ranks : 1;
    for (int large = 0; large < 2; large++) {
        coll_row row = plain(op, large ? LARGE_ROWS / blocks : SMALL_ROWS,
                             large ? ROUTE_UNCHECKED : ROUTE_AUTO);
        offer_neighbours(list, row);
        for (int unchecked = 0; unchecked < 2; unchecked++) {
            row.route = unchecked ? ROUTE_UNCHECKED : ROUTE_AUTO;
            row.root = unchecked * (ranks - 1);
            row.nonblocking = false;
            offer(list, row, row, in_turn(3), "same-address");
            offer(list, row, row, (sequence){2, 4, PACE_COMMUNICATORS, 0}, "at-once");
            offer(list, row, row, (sequence){4, 3, PACE_THREADS, 0}, "at-once");
            /* Blocking calls whose tensors are ready follow one another with no pause. */
            offer(list, row, row, (sequence){6, 3, PACE_QUEUED, unchecked ? 4e-3 : 5e-4},
                  "back-to-back");
            row.nonblocking = true;
            offer(list, row, row, (sequence){2, 10, PACE_QUEUED, unchecked * 1e-3}, "at-once");
        }
    }
    static const int64_t lengths_1_1[] = {SMALL_ROWS, LARGE_ROWS, 1 << 20, 1 << 22};
    for (int i = 0; i < 2 * COUNT(lengths_1_1); i++) {
        coll_row row = plain(op, lengths_1_1[i / 2] / blocks + 77, ROUTE_AUTO);
        row.memory = i % 2 ? MEMORY_ALLOCATED : MEMORY_ALIGNED;
        offer_in(list, (pair){{row, row}, false}, in_turn(3), "same-address",
                 ranks == 2 || (ranks == 3 && i < 6) ? TIER_STANDARD : TIER_FULL);
    }
    const coll_row tiny = plain(op, 5, ROUTE_UNCHECKED);
    offer(list, tiny, tiny, in_turn(300), "long-run");
}

/* ---- Every operation in turn ---- */

static void offer_mixed(case_list *list, route way, int64_t rows, sequence s, tier t)
{
    coll_row a = plain(OP_ALLREDUCE, rows, way), b = plain(OP_ALLREDUCE, rows / 2 + 1, way);
    b.in_place = true;
    b.dtype = TENSOR_BF16;
    a.nonblocking = b.nonblocking = s.pace == PACE_QUEUED && s.width > 1;
    offer_in(list, (pair){{a, b}, true}, s, "mixed", t);
}

static void offer_mixtures(case_list *list)
{
    static const route routes_1_1[] = {ROUTE_AUTO, ROUTE_MESSAGES_UNCHECKED, ROUTE_BACKGROUND,
                                       ROUTE_UNCHECKED, ROUTE_MESSAGES};
    const int ranks = list->ranks;
    for (int i = 0; i < COUNT(routes_1_1); i++) {
        const route way = routes_1_1[i];
        const tier t = i < 2 || ranks <= 4 ? TIER_STANDARD : TIER_FULL, basic = i ? t : TIER_SMOKE;
        offer_mixed(list, way, 9, (sequence){2, 3, PACE_COMMUNICATORS, 1e-4}, basic);
        offer_mixed(list, way, 9, (sequence){24, 1, PACE_QUEUED, 2e-3}, t);
        offer_mixed(list, way, 9, (sequence){1, ranks <= 4 ? 300 : 40, PACE_QUEUED, 0}, t);
        offer_mixed(list, way, SMALL_ROWS,
                    (sequence){3, ranks <= 4 ? MOST_COMMUNICATORS : 4, PACE_COMMUNICATORS, 1e-3},
                    t);
        offer_mixed(list, way, LARGE_ROWS / ranks, (sequence){2, 12, PACE_QUEUED, 1e-3}, t);
        offer_mixed(list, way, LARGE_ROWS / ranks, (sequence){6, 3, PACE_THREADS, 0}, t);
    }
}

/* ---- Long runs, and long waits ---- */

static void offer_endurance(case_list *list)
{
    const int ranks = list->ranks;
    const tier on_two = ranks == 2 ? TIER_STANDARD : ranks <= 4 ? TIER_FULL : TIER_COUNT;
    const tier on_three = ranks == 3 ? TIER_STANDARD : TIER_FULL;
    coll_row row = plain(OP_ALLREDUCE, 5, ROUTE_AUTO);
    const coll_row exchange = plain(OP_SENDRECV, 5, ROUTE_AUTO);
    offer_in(list, (pair){{row, row}, false}, in_turn(LONG_RUN), "long-run", on_two);
    offer_in(list, (pair){{exchange, exchange}, false}, in_turn(LONG_RUN), "long-run", on_two);
    offer_mixed(list, ROUTE_MESSAGES_UNCHECKED, 5, in_turn(LONG_RUN + LONG_RUN / 8), on_two);
    offer_mixed(list, ROUTE_UNCHECKED, 5, in_turn(ranks <= 4 ? 4400 : 300), TIER_STANDARD);

    /* With a thread each, every operation waits out the same delay. */
    offer_mixed(list, ROUTE_UNCHECKED, SMALL_ROWS, (sequence){1, 11, PACE_THREADS, 3.2}, on_three);
    offer_mixed(list, ROUTE_UNCHECKED, SMALL_ROWS, (sequence){3, 11, PACE_QUEUED, 1.1}, on_three);
    offer_in(list, (pair){{row, row}, false}, (sequence){1, 1, PACE_QUEUED, 1.2}, "held-back",
             on_two);

    row.own_communicator = true;
    offer_in(list, (pair){{row, row}, false}, in_turn(ranks == 2 ? 300 : 5), "new-communicators",
             TIER_STANDARD);
    offer_in(list, (pair){{row, row}, false}, (sequence){1, 70, PACE_COMMUNICATORS, 0},
             "new-communicators", on_two);
}

void offer_collective_sequences(case_list *list)
{
    for (int i = 0; i < COUNT(ops_1_0) && list->tier > TIER_SMOKE; i++)
        offer_repeats(list, ops_1_0[i]);
    offer_mixtures(list);
    offer_endurance(list);
}
