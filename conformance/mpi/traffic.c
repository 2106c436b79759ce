/* Scenarios in which ranks talk otherwise than all together and in their own order. */
#include "call.h"

#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <unistd.h>

#define SENDS_MEANWHILE 70
#define MICROSECONDS_ASLEEP 40000

/* ---- Groups ---- */

/* Even and odd ranks form groups, each in reverse order. From three ranks up, the last joins none.
 */
void play_split(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const int rank = team_rank(), members = ranks > 2 ? ranks - 1 : ranks;
    const int color = rank < members ? rank % 2 : TENSOR_NO_GROUP;
    tensor_comm *group = NULL;
    if (!succeeded(o, RULE_COLL_RESULT, tensor_comm_split(&group, comm, color, -rank)))
        return;
    if ((group != NULL) != (rank < members))
        fail(o, RULE_COLL_RESULT, "the rank is %s group", group ? "in a" : "in no");
    if (!group)
        return;
    const int size = (members + 1 - color) / 2, place = size - 1 - rank / 2;
    if (tensor_comm_size(group) != size || tensor_comm_rank(group) != place)
        fail(o, RULE_COLL_RESULT, "the rank is %d of %d in its group, and should be %d of %d",
             tensor_comm_rank(group), tensor_comm_size(group), place, size);
    coll_row next = *row;
    next.root %= size;
    next.data = color ? DATA_SPECIAL : DATA_RANDOM;
    const coll_problem p = problem_for(next, size, place, o);
    run_call(&p, group, place, false, o);
    tensor_comm_free(group);
}

/* The whole team in another order: the odd ranks, and then the even ones. */
void play_reordered(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const int place = team_rank() / 2 + (team_rank() % 2 ? 0 : ranks / 2);
    tensor_comm *group = NULL;
    if (!succeeded(o, RULE_COLL_RESULT, tensor_comm_split(&group, comm, 0, place)))
        return;
    for (int i = 0; i < 2 && !o->stranded; i++) {
        coll_row next = *row;
        next.rows *= i ? 1 + LONG_TIMES / ranks : 1;
        next.root = (next.root + i) % ranks;
        next.spread = i ? SPREAD_EVEN : SPREAD_UNEVEN;
        const coll_problem p = problem_for(next, ranks, place, o);
        run_call(&p, group, place, false, o);
    }
    if (!o->stranded)
        tensor_comm_free(group);
}

/* The world is a grid. Each rank has a call in flight on its row and on its column at once. */
void play_grid(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    int width = 2;
    while (width < ranks && ranks % width)
        width++;
    const int rank = team_rank(), places[] = {rank % width, rank / width};
    const int sizes[] = {width, ranks / width};
    tensor_comm *groups[2] = {NULL};
    coll_call calls[2];
    for (int i = 0; i < 2; i++)
        if (!succeeded(o, RULE_COLL_RESULT, tensor_comm_split(&groups[i], comm, places[!i], rank)))
            return;
    for (int round = 0; round < 3 && !o->stranded; round++) {
        for (int i = 0; i < 2; i++) {
            coll_row next = *row;
            next.turn = 2 * (round * ranks + places[!i]) + i;
            next.root = round % sizes[i];
            const coll_problem p = problem_for(next, sizes[i], places[i], o);
            call_prepare(&calls[i], &p, places[i], o);
        }
        for (int i = 0; i < 2; i++)
            call_start(&calls[(rank + i) % 2], groups[(rank + i) % 2]);
        for (int i = 0; i < 2; i++)
            call_finish(&calls[i], false, o);
    }
    for (int i = 0; i < 2 && !o->stranded; i++)
        tensor_comm_free(groups[i]);
}

/* ---- Point to point ---- */

/* Messages of one length are told apart by their tags alone: each rank sends several to the next,
 * and asks for those of the one before in the reverse order. */
void play_tags(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    static const int numbers[] = {0, 1, 256, 257, 4096, TENSOR_MAX_TAG};
    coll_call calls[COUNT(numbers)];
    const int rank = team_rank();
    for (int i = 0; i < COUNT(numbers); i++) {
        coll_row next = *row;
        next.turn = i;
        coll_problem p = problem_for(next, ranks, rank, o);
        p.tag = numbers[i];
        call_prepare(&calls[i], &p, rank, o);
    }
    port_work_begin();
    for (coll_call *c = calls; c < calls + COUNT(numbers); c++)
        c->result =
            tensor_send(comm, c->from, c->p.destinations[rank], c->p.tag, &c->second_request);
    for (coll_call *c = calls + COUNT(numbers); c-- > calls;)
        if (!c->result)
            c->result = tensor_recv(comm, c->to, source_of(&c->p, rank), c->p.tag, &c->envelope,
                                    &c->request);
    for (int i = 0; i < COUNT(numbers); i++)
        call_finish(&calls[i], false, o);
}

/* This rank's part, if any, in one message that does not block. */
static void begin_message(coll_call *c, coll_row row, int ranks, int from, int to,
                          tensor_comm *comm, outcome *o)
{
    const int rank = team_rank();
    coll_problem p = problem_for(row, ranks, rank, o);
    int *destinations = scratch(ranks * sizeof *destinations);
    for (int i = 0; i < ranks; i++)
        destinations[i] = i == from ? to : -1;
    p.destinations = destinations;
    p.base.expect[rank] = rank == to ? p.base.inputs[from] : (sample){0};
    call_prepare(c, &p, rank, o);
    if (rank == from)
        c->result = tensor_send(comm, c->from, to, p.tag, &c->second_request);
    if (rank == to && !c->result)
        c->result = tensor_recv(comm, c->to, from, p.tag, &c->envelope, &c->request);
}

/* Each rank has messages of different lengths in flight to and from every rank, itself included. */
void play_all_pairs(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const int rank = team_rank();
    coll_call *calls = scratch(2 * ranks * sizeof *calls), *next = calls;
    port_work_begin();
    for (int i = 0; i < 2 * ranks; i++) {
        const int from = i < ranks ? rank : 2 * ranks - 1 - i, to = i < ranks ? i : rank;
        coll_row message = *row;
        message.rows += 3 * from + to;
        message.turn = to;
        if (i < ranks || from != rank)
            begin_message(next++, message, ranks, from, to, comm, o);
    }
    while (next-- > calls)
        call_finish(next, false, o);
}

/* Rank 1 asks for a message and falls asleep. Meanwhile rank 0 sends many more to the last rank. */
void play_slow_receiver(const coll_row *row, int ranks, tensor_comm *comm, outcome *o)
{
    const int rank = team_rank();
    coll_call slow, other;
    port_work_begin();
    if (rank != 1)
        begin_message(&slow, *row, ranks, 0, 1, comm, o);
    team_barrier();
    if (rank == 1)
        begin_message(&slow, *row, ranks, 0, 1, comm, o);
    bool done;
    if (rank == 1 && slow.request)
        tensor_request_test(slow.request, &done);
    usleep(rank == 1 ? MICROSECONDS_ASLEEP : MICROSECONDS_ASLEEP / 10);
    for (int i = 1; i <= SENDS_MEANWHILE && !o->stranded; i++) {
        coll_row next = *row;
        next.turn = i;
        begin_message(&other, next, ranks, 0, ranks - 1, comm, o);
        call_finish(&other, false, o);
    }
    call_finish(&slow, false, o);
}
