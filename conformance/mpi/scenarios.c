/* Collective cases of several calls, or with a rank that holds back. */
#include "call.h"

#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <sched.h>

#define REPEATS 10
#define SHORT_TIMEOUT 0.02
#define BARRIER_POLLS 50
#define LONGEST_IN_GROUP 9001
#define IN_FLIGHT_TIMES 40
#define SMOKE_BYTES 4096

typedef struct scenario {
    const char *label;
    scene *play;
    coll_row row;
    int least_ranks;
    rule_set rules;
} scenario;

/* The library's own results never vary, so they are held to their bits. */
coll_problem problem_for(coll_row row, int ranks, int rank, outcome *o)
{
    row = settled(row, ranks);
    coll_problem p = row_problem(&row, ranks, rank);
    p.base.exact = port.criteria.is_ours;
    o->rules |= problem_rules(&p.base);
    return p;
}

static void repeated(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const coll_problem p = problem_for(*row, ranks, team_rank(), o);
    for (int i = 0; i < REPEATS && !o->stranded; i++)
        run_call(&p, comm, team_rank(), true, o);
}

/* A call must not see what the one before it left behind. */
static void alternating(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    coll_row next = *row;
    for (int i = 0; i < 4 && !o->stranded; i++) {
        next.data = i % 2 ? DATA_EXACT : DATA_RANDOM;
        const coll_problem p = problem_for(next, ranks, team_rank(), o);
        run_call(&p, comm, team_rank(), true, o);
    }
}

/* One of every operation but send, which is the last, waited for in an order that differs from rank
 * to rank. */
static void in_flight(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    enum { CALLS = COUNT(ops_1_0) - 1 };
    coll_call calls[CALLS];
    for (int i = 0; i < CALLS; i++) {
        coll_row next = *row;
        next.op = ops_1_0[i];
        next.root = i % ranks;
        next.in_place = i % 2;
        next.rows = i % 3 ? row->rows + i : row->rows * IN_FLIGHT_TIMES / ranks + 1;
        const coll_problem p = problem_for(next, ranks, team_rank(), o);
        call_prepare(&calls[i], &p, team_rank(), o);
        call_start(&calls[i], comm);
    }
    for (int i = 0; i < CALLS; i++) {
        coll_call *c = &calls[(team_rank() % 2 ? CALLS - 1 - i : i + team_rank()) % CALLS];
        bool done = i % 2 || !c->request;
        while (!done && succeeded(o, RULE_COLL_PROGRESS, tensor_request_test(c->request, &done)))
            sched_yield();
        call_finish(c, false, o);
    }
}

static void resize_in_flight(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const coll_problem p = problem_for(*row, ranks, team_rank(), o);
    coll_call c;
    call_prepare(&c, &p, team_rank(), o);
    /* The last rank holds back, so the others' calls are certain to be in flight. */
    if (team_rank() < ranks - 1) {
        call_start(&c, comm);
        refused(o, RULE_COLL_PROGRESS, tensor_resize(c.from, 1, (const int64_t[]){1}, NULL),
                "in flight");
    }
    team_barrier();
    if (team_rank() == ranks - 1)
        call_start(&c, comm);
    call_finish(&c, true, o);
}

static void grouped(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    static const int64_t lengths[] = {139, 1, 0, 1100, 7, 64, LONGEST_IN_GROUP};
    enum { TENSORS = 2 * COUNT(numbers_1_0) };
    coll_call calls[TENSORS];
    tensor_t *outputs[TENSORS], *inputs[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        coll_row next = *row;
        next.dtype = numbers_1_0[i * 5 % COUNT(numbers_1_0)];
        next.rows = lengths[i % COUNT(lengths)];
        next.columns = i % 3 == 2 ? 3 : 0;
        next.memory = memories_1_0[i * 3 % COUNT(memories_1_0)];
        next.in_place |= i % 4 == 1;
        const coll_problem p = problem_for(next, ranks, team_rank(), o);
        call_prepare(&calls[i], &p, team_rank(), o);
        outputs[i] = calls[i].to;
        inputs[i] = calls[i].from;
    }
    tensor_request *request = NULL;
    port_work_begin();
    tensor_status result =
        tensor_allreduce_group(comm, TENSORS, outputs, row->in_place ? NULL : inputs,
                               row->reduction, NULL, row->nonblocking ? &request : NULL);
    if (!result && request)
        result = tensor_request_wait(request);
    for (int i = 0; i < TENSORS; i++) {
        calls[i].result = result;
        call_finish(&calls[i], false, o);
    }
}

/* The first rank and then the last hold back, while the others look whether they have got through.
 * With a `turn`, so many barriers come first, and then each rank holds back. */
static void late_rank(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const coll_problem p = problem_for(*row, ranks, team_rank(), o);
    for (int i = 0; i < row->turn && !o->stranded; i++)
        succeeded(o, RULE_COLL_RESULT, tensor_barrier(comm, NULL));
    for (int late = 0; late < ranks && !o->stranded; late += row->turn ? 1 : ranks - 1) {
        coll_call c;
        call_prepare(&c, &p, team_rank(), o);
        bool done = false;
        if (team_rank() != late)
            call_start(&c, comm);
        for (int i = 0; c.request && !done && i < BARRIER_POLLS; i++) {
            tensor_request_test(c.request, &done);
            sched_yield();
        }
        team_barrier();
        if (team_rank() == late)
            call_start(&c, comm);
        call_finish(&c, true, o);
        if (done)
            fail(o, RULE_COLL_RESULT, "the barrier ended before rank %d had entered it", late);
    }
}

/* The last rank never calls. The tensor is the library's, so the library keeps it alive. */
static void absent_rank(const coll_row *row, int ranks, tensor_comm *shared, outcome *o)
{
    (void)shared;
    tensor_comm *comm = new_comm(row->route, o);
    tensor_t *tensor = NULL;
    if (comm && team_rank() < ranks - 1 &&
        succeeded(o, RULE_TENSOR_SHAPE,
                  tensor_new(&tensor, port.device, row->dtype, 1, &row->rows))) {
        tensor_comm_set_timeout(comm, SHORT_TIMEOUT);
        const tensor_status result =
            row->op == OP_SEND ? tensor_recv(comm, tensor, ranks - 1, 0, NULL, NULL)
                               : tensor_allreduce(comm, tensor, tensor, TENSOR_SUM, NULL, NULL);
        if (result == TENSOR_OK)
            fail(o, RULE_COLL_TIMEOUT, "the call ended though a rank never made it");
        else if (result != TENSOR_ERR_TIMEOUT)
            succeeded(o, RULE_COLL_TIMEOUT, result);
        else if (ranks == 2 || row->op == OP_SEND)
            check_names_rank(RULE_COLL_TIMEOUT, ranks - 1, o);
        if (result == TENSOR_ERR_TIMEOUT && tensor_barrier(comm, NULL) != TENSOR_ERR_COMM)
            fail(o, RULE_COLL_TIMEOUT, "the communicator took another call after its timeout");
    }
    team_barrier();
    tensor_free(tensor);
    if (comm)
        tensor_comm_free(comm);
}

#define F32(operation, ...)                                                                        \
    {                                                                                              \
        .op = (operation), .dtype = TENSOR_F32, .rows = 139, .data = DATA_RANDOM, __VA_ARGS__      \
    }

static const scenario scenarios_1_0[] = {
    {"repeated", repeated, F32(OP_ALLREDUCE), 1, 0},
    {"repeated", repeated,
     F32(OP_ALLREDUCE, .reduction = TENSOR_PROD, .in_place = true, .columns = 63), 1, 0},
    {"repeated", repeated, F32(OP_REDUCE_SCATTER), 1, 0},
    {"repeated",
     repeated,
     {OP_ALLREDUCE, TENSOR_MAX, TENSOR_F32, .rows = 139, .data = DATA_SPECIAL},
     1,
     0},
    {"alternating", alternating, F32(OP_ALLREDUCE), 1, 0},
    {"alternating", alternating, F32(OP_ALLTOALL), 1, 0},
    {"in_flight", in_flight, F32(OP_ALLREDUCE, .nonblocking = true), 1, CITE(COLL_PROGRESS)},
    {"resize_in_flight", resize_in_flight, F32(OP_ALLREDUCE, .nonblocking = true), 2,
     CITE(COLL_PROGRESS)},
    {"grouped", grouped, F32(OP_ALLREDUCE), 1, 0},
    {"grouped", grouped,
     F32(OP_ALLREDUCE, .reduction = TENSOR_AVG, .in_place = true, .nonblocking = true), 1, 0},
    {"split", play_split, F32(OP_ALLREDUCE), 1, 0},
    {"split", play_split, F32(OP_ALLGATHER, .spread = SPREAD_UNEVEN), 1, 0},
    {"late_rank", late_rank, {OP_BARRIER, .dtype = TENSOR_U8, .nonblocking = true}, 2, 0},
    /* The agreement check is a barrier too, and would hide a port's that is none. */
    {"late_rank",
     late_rank,
     {OP_BARRIER, .dtype = TENSOR_U8, .nonblocking = true, .route = ROUTE_UNCHECKED},
     2,
     0},
    {"timeout", absent_rank, F32(OP_ALLREDUCE, .in_place = true), 2, CITE(COLL_TIMEOUT)},
    {"timeout", absent_rank, F32(OP_SEND), 2, CITE(COLL_TIMEOUT)},
};

static const scenario scenarios_1_1[] = {
    {"grid", play_grid, F32(OP_ALLREDUCE, .nonblocking = true), 4, CITE(CALL_CONCURRENT)},
    {"grid", play_grid, F32(OP_BROADCAST, .nonblocking = true), 4, CITE(CALL_CONCURRENT)},
    {"grid", play_grid, F32(OP_ALLGATHER, .nonblocking = true, .columns = 67), 4,
     CITE(CALL_CONCURRENT)},
    {"tags", play_tags, F32(OP_SENDRECV, .nonblocking = true), 2, CITE(CALL_CONCURRENT)},
    {"all_pairs", play_all_pairs, F32(OP_SEND, .nonblocking = true), 2, CITE(CALL_CONCURRENT)},
    {"all_pairs", play_all_pairs, F32(OP_SEND, .nonblocking = true, .columns = 131), 2,
     CITE(CALL_CONCURRENT)},
    {"slow_receiver", play_slow_receiver, F32(OP_SEND, .nonblocking = true, .columns = 17), 3,
     CITE(COLL_TIMING)},
    {"slow_receiver", play_slow_receiver, F32(OP_SEND, .nonblocking = true, .columns = 259), 3,
     CITE(COLL_TIMING)},
    {"each_rank_late",
     late_rank,
     {OP_BARRIER, .dtype = TENSOR_U8, .nonblocking = true, .route = ROUTE_UNCHECKED, .turn = 300},
     2,
     CITE(COLL_TIMING)},
};

/* These choose their own lengths. */
static int64_t scenario_bytes(const scenario *s, int ranks)
{
    const int64_t bytes = row_bytes(&s->row, ranks);
    return s->play == grouped          ? LONGEST_IN_GROUP * INT64_C(3) * (int64_t)sizeof(double)
           : s->play == in_flight      ? bytes * (IN_FLIGHT_TIMES + 2 * ranks)
           : s->play == play_reordered ? bytes * (1 + LONG_TIMES / ranks)
           : s->play == play_all_pairs ? bytes / s->row.rows * (s->row.rows + 4 * ranks)
                                       : bytes;
}

static void play(const test_case *c, outcome *o)
{
    const scenario *s = c->row;
    o->rules = s->rules;
    tensor_comm *comm = shared_comm(s->row.route, 0, o);
    if (comm)
        s->play(&s->row, c->ranks, comm, o);
}

/* For export: the call that the scenario is named after. */
static const problem *build(const test_case *c, int rank)
{
    const coll_problem p = row_problem(&((const scenario *)c->row)->row, c->ranks, rank);
    return scratch_copy(&p, sizeof p);
}

static void offer(case_list *list, scenario s, tier t)
{
    s.row = settled(s.row, list->ranks);
    char name[NAME_SIZE];
    row_name(&s.row, list->ranks, name, sizeof name);
    append(name, sizeof name, ".%s", s.label);
    offer_case(list,
               (test_case){.name = name,
                           .tier = t,
                           .bytes = scenario_bytes(&s, list->ranks),
                           .build = s.play == absent_rank ? NULL : build,
                           .run = play,
                           .row = &s},
               sizeof s);
}

/* Every operation, on communicators whose ranks are not the world's. */
static void offer_other_groups(case_list *list)
{
    for (int i = 0; i < COUNT(ops_1_0) && list->ranks > 2; i++) {
        const coll_row row = F32(ops_1_0[i], .root = 1, .in_place = (i + list->ranks) % 2);
        offer(list, (scenario){"reordered", play_reordered, row, 0, 0}, TIER_STANDARD);
        offer(list, (scenario){"split", play_split, row, 0, 0},
              list->ranks > 3 && (i + list->ranks) % 3 == 0 ? TIER_STANDARD : TIER_FULL);
    }
}

void offer_scenarios(case_list *list)
{
    const bool is_first = list->edition == EDITION_1_0;
    const scenario *scenarios = is_first ? scenarios_1_0 : scenarios_1_1;
    for (int i = 0; i < (is_first ? COUNT(scenarios_1_0) : COUNT(scenarios_1_1)); i++) {
        scenario s = scenarios[i];
        if (list->ranks < s.least_ranks)
            continue;
        offer(list, s, is_first || row_bytes(&s.row, 1) < SMOKE_BYTES ? TIER_SMOKE : TIER_STANDARD);
        s.row.route = s.row.route == ROUTE_UNCHECKED ? ROUTE_MESSAGES_UNCHECKED : ROUTE_MESSAGES;
        offer(list, s, TIER_STANDARD);
    }
    if (!is_first)
        offer_other_groups(list);
}
