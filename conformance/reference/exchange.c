/* The reference port's collectives: every rank sends its whole input to every other, and then works
 * out its own result. MPI's errors are fatal here. */
#include "base/util.h"
#include "device.h"
#include "ports/mpi_group.h"

#include <stdlib.h>
#include <string.h>

/* The least that MPI promises. */
#define TAG_COUNT 32768

typedef struct group {
    MPI_Comm collectives, p2p; /* A collective's tag is its number. A send has its own. */
    int rank, ranks, calls;
    bool aborted;
    answer *last_result; /* For the fault of a stale result. */
    int64_t last_count;
    tensor_port_collective last_request;
    int64_t finished; /* Calls of any kind. */
} group;

/* In words, so that an int can count the bytes of 2^31 elements. */
typedef struct message {
    int64_t count, misalignment;
    int64_t words[]; /* A block size for each rank, and then the elements. */
} message;

typedef struct exchange {
    const tensor_port_collective *r;
    int tag;
    double began;
    message *mine, **received; /* By rank. Null until its size is known. */
    MPI_Request *requests;     /* The receives by rank, and then the sends. */
    struct exchange *next;
} exchange;

tensor_status reference_group_create(const tensor_port_call *call, const tensor_port_group *setup,
                                     void **handle)
{
    group g = {.rank = setup->rank, .ranks = setup->ranks};
    const tensor_status result = mpi_group_join(call, setup, &g.collectives);
    if (result)
        return result;
    MPI_Comm_dup(g.collectives, &g.p2p);
    *handle = memcpy(allocate(sizeof g), &g, sizeof g);
    return TENSOR_OK;
}

void reference_group_destroy(const tensor_port_call *call, void *handle)
{
    (void)call;
    group *g = handle;
    /* Stray messages must not reach a communicator that reuses these. */
    if (!g->aborted) {
        MPI_Comm_free(&g->collectives);
        MPI_Comm_free(&g->p2p);
    }
    free(g->last_result);
    free(g);
}

static int message_words(const group *g, const exchange *x, int64_t count)
{
    return 2 + g->ranks + (int)((count * (int64_t)tensor_dtype_size(x->r->dtype) + 7) / 8);
}

static message *pack(const tensor_port_call *call, const group *g, const exchange *x,
                     const behaviour *m)
{
    const tensor_port_array input = dense_array(x->r->input, x->r->dtype, x->r->input_count);
    message *p = allocate(message_words(g, x, input.shape[0]) * sizeof(int64_t));
    p->count = input.shape[0];
    p->misalignment = p->count ? (int64_t)((uintptr_t)tensor_port_pointer(input.data) % 16) : 0;
    if (x->r->input_counts)
        memcpy(p->words, x->r->input_counts, g->ranks * sizeof(int64_t));
    void *elements = read_array(call, &input, m);
    if (elements)
        memcpy(p->words + g->ranks, elements, p->count * tensor_dtype_size(input.dtype));
    free(elements);
    return p;
}

static void receive(exchange *x, int source, int words, int tag, MPI_Comm comm)
{
    x->received[source] = allocate(words * sizeof(int64_t));
    MPI_Irecv(x->received[source], words, MPI_INT64_T, source, tag, comm, &x->requests[source]);
}

/* Copies a message's elements to the device's scratch, or back. */
static void stage(const tensor_port_call *call, const group *g, const exchange *x, message *p,
                  bool there)
{
    reference_device *d = call->device;
    const int64_t bytes = smaller(p->count * dtype_table[x->r->dtype].size, sizeof d->scratch);
    void *elements = p->words + g->ranks;
    memcpy(there ? d->scratch : elements, there ? elements : d->scratch, bytes);
}

tensor_status reference_start(const tensor_port_call *call, void *handle,
                              const tensor_port_collective *request, void **operation)
{
    group *g = handle;
    const behaviour m = behaviour_in(call, IN_COLL);
    if (m.fault == FAULT_REFUSES_LATE)
        return accept_request(call, &m);
    const bool is_p2p = request->op == TENSOR_PORT_SENDRECV;
    exchange *x = *operation = allocate(sizeof *x);
    x->r = request;
    x->tag = is_p2p ? request->send_tag : g->calls++ % TAG_COUNT;
    x->began = seconds_now();
    x->mine = pack(call, g, x, &m);
    if (m.fault == FAULT_SHARED_STAGING)
        stage(call, g, x, x->mine, true);
    x->received = allocate(g->ranks * sizeof *x->received);
    x->requests = allocate(2 * g->ranks * sizeof *x->requests);
    const bool idle = request->op == TENSOR_PORT_BARRIER && m.fault == FAULT_BARRIER_OPEN;
    for (int rank = 0; rank < g->ranks; rank++) {
        x->requests[rank] = x->requests[g->ranks + rank] = MPI_REQUEST_NULL;
        if (is_p2p ? rank == request->destination : !idle)
            MPI_Isend(x->mine, message_words(g, x, x->mine->count), MPI_INT64_T, rank, x->tag,
                      is_p2p ? g->p2p : g->collectives, &x->requests[g->ranks + rank]);
        if (is_p2p && rank == request->source)
            receive(x, rank, message_words(g, x, request->output_count), request->recv_tag, g->p2p);
        else if (is_p2p || idle)
            x->received[rank] = allocate(message_words(g, x, 0) * sizeof(int64_t));
    }
    return TENSOR_OK;
}

static bool all_arrived(const group *g, exchange *x)
{
    for (int rank = 0; rank < g->ranks; rank++) {
        if (x->received[rank])
            continue;
        int found, words;
        MPI_Status status;
        MPI_Iprobe(rank, x->tag, g->collectives, &found, &status);
        if (!found)
            return false;
        MPI_Get_count(&status, MPI_INT64_T, &words);
        receive(x, rank, words, x->tag, g->collectives);
    }
    int done = 1;
    for (int i = 0; done && i < 2 * g->ranks; i++)
        MPI_Test(&x->requests[i], &done, MPI_STATUS_IGNORE);
    return done;
}

/* Remembers the answer, and gives the last call's in its place if that call had the same length. */
static answer stale(group *g, int64_t index, int64_t count, answer fresh)
{
    if (index == 0 && g->last_count != count)
        g->last_result = reallocate(g->last_result, count * sizeof fresh);
    const answer given = g->last_count == count ? g->last_result[index] : fresh;
    g->last_result[index] = fresh;
    if (index == count - 1)
        g->last_count = count;
    return given;
}

static void write_stretch(const tensor_port_call *call, group *g, const collective_task *task,
                          const behaviour *m, int64_t first, int64_t end)
{
    const tensor_port_array output =
        dense_array(task->r.output, task->r.dtype, task->r.output_count);
    for (int64_t i = first; i < end; i++) {
        answer a = reference_collective(task, m, i);
        if (m->fault == FAULT_FLIPS_A_BIT && i == output.shape[0] / 2 &&
            g->rank == smaller(m->rank, g->ranks - 1))
            a.bits ^= all_bits(output.dtype) / 4 + 1;
        write_element(call, &output, m, i,
                      m->fault == FAULT_STALE_RESULT ? stale(g, i, output.shape[0], a) : a);
    }
}

static void write_result(const tensor_port_call *call, group *g, const collective_task *task,
                         behaviour m)
{
    if (m.fault == FAULT_RANKS_DIFFER) {
        m.order = ORDER_RING;
        m.turn = g->rank;
    }
    const tensor_port_collective *r = &task->r;
    if (!r->output.memory || (r->op == TENSOR_PORT_EXSCAN && g->rank == 0))
        return;
    const int64_t size = dtype_table[r->dtype].size;
    /* A ring's order repeats with the number of terms. */
    int64_t period = m.fault ? r->output_count : ranks_in_result(task, NO_FAULT);
    for (int rank = 0; rank < g->ranks; rank++)
        period = period_of(&task->inputs[rank], 1, period, r->output_count);
    for (int64_t block = 0, first = 0, count; first < r->output_count; first += count, block++) {
        count = r->output_counts ? r->output_counts[block] : r->output_count;
        write_stretch(call, g, task, &m, first, first + smaller(period, count));
        char *to = (char *)tensor_port_pointer(r->output) + first * size;
        for (int64_t done = period; done < count; done *= 2)
            memcpy(to + done * size, to, smaller(done, count - done) * size);
    }
}

static circumstances circumstances_of(const tensor_port_call *call, group *g, const exchange *x)
{
    circumstances c = {g->ranks, ++g->finished, seconds_now() - x->began, .last = &g->last_request};
    for (int rank = 0; rank < g->ranks; rank++)
        c.unlike |= x->received[rank]->misalignment != x->mine->misalignment;
    int ahead = 0;
    if (behaviour_in(call, IN_COLL).fault == FAULT_OVERTAKEN && g->finished == g->calls)
        MPI_Iprobe(MPI_ANY_SOURCE, g->calls % TAG_COUNT, g->collectives, &ahead, MPI_STATUS_IGNORE);
    c.overtaken = ahead;
    return c;
}

static void finish(const tensor_port_call *call, group *g, exchange *x)
{
    const circumstances c = circumstances_of(call, g, x);
    tensor_port_collective request = *x->r;
    const behaviour m = behaviour_in_collective(call, &c, &request);
    g->last_request = request;
    if (m.fault == FAULT_SHARED_STAGING && request.op != TENSOR_PORT_SENDRECV)
        stage(call, g, x, x->received[g->rank], false);
    held *holders = allocate(g->ranks * sizeof *holders);
    sample *inputs = allocate(g->ranks * sizeof *inputs);
    const int64_t **blocks = allocate(g->ranks * sizeof *blocks);
    for (int rank = 0; rank < g->ranks; rank++) {
        const message *p = x->received[rank];
        hold_elements(&holders[rank], x->r->dtype, p->words + g->ranks, p->count);
        inputs[rank] = holders[rank].sample;
        blocks[rank] = p->words;
    }
    write_result(call, g, &(collective_task){request, g->rank, g->ranks, inputs, blocks}, m);
    for (int rank = 0; rank < g->ranks; rank++)
        free(x->received[rank]);
    void *const spent[] = {holders, inputs, blocks, x->mine, x->received, x->requests, x};
    for (int i = 0; i < COUNT(spent); i++)
        free(spent[i]);
}

tensor_status reference_poll(const tensor_port_call *call, void *handle, void *operation,
                             int32_t *done)
{
    *done = all_arrived(handle, operation);
    if (*done)
        finish(call, handle, operation);
    return TENSOR_OK;
}

void reference_abort(const tensor_port_call *call, void *handle, void *operation)
{
    (void)call;
    static exchange *volatile abandoned; /* MPI may go on using their memory. */
    ((group *)handle)->aborted = true;
    ((exchange *)operation)->next = abandoned;
    abandoned = operation;
}
