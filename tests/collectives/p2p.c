/* Point to point, between ranks 0 and 1. */
#include "scenarios.h"

static const int64_t LENGTHS[] = {0, 3, 256, 257, 300000};

static void shapes_travel(tensor_comm *comm, tensor_device *device)
{
    tensor_t *output = vector_on(device, TENSOR_F32, 1, 0);
    for (int i = 0; i < COUNT(LENGTHS); i++) {
        tensor_envelope envelope;
        if (rank == 0) {
            OK(tensor_send(comm, vector_on(device, TENSOR_F32, LENGTHS[i], i), 1, i, NULL));
            continue;
        }
        OK(tensor_recv(comm, output, TENSOR_ANY_SOURCE, TENSOR_ANY_TAG, &envelope, NULL));
        ASSERT(is_vector(output, LENGTHS[i], i) && envelope.source == 0 && envelope.tag == i);
    }
}

/* One tag keeps its order, long and short alike, and another tag may overtake it. */
static void order_is_kept(tensor_comm *comm, tensor_device *device)
{
    enum { MANY = 70 };
    tensor_t *tensors[MANY];
    tensor_request *flying[MANY];
    for (int i = 0; i < MANY; i++) {
        const int at = rank ? (i + MANY - 1) % MANY : i, tag = at == MANY - 1 ? TENSOR_MAX_TAG : 0;
        tensors[at] = vector_on(device, TENSOR_F32, rank ? 0 : at == 5 ? 2 : 300 + at, at);
        OK(rank ? tensor_recv(comm, tensors[at], 0, tag, NULL, &flying[at])
                : tensor_send(comm, tensors[at], 1, tag, &flying[at]));
    }
    for (int i = MANY - 1; i >= 0; i--) {
        OK(tensor_request_wait(flying[i]));
        ASSERT(is_vector(tensors[i], i == 5 ? 2 : 300 + i, i));
    }
}

static void misfits_are_dropped(tensor_comm *comm, tensor_device *device)
{
    tensor_t *other = vector_on(device, TENSOR_I32, 3, 9);
    tensor_t *fixed = slice(vector_on(device, TENSOR_F32, 2, 9), 0, 2, 1);
    for (int i = 1; i < COUNT(LENGTHS); i += 3) {
        for (int copy = 0; copy < 2 && rank == 0; copy++)
            OK(tensor_send(comm, vector_on(device, TENSOR_F32, LENGTHS[i], 1), 1, 0, NULL));
        if (rank == 0)
            continue;
        FAILS(tensor_recv(comm, other, 0, 0, NULL, NULL), TENSOR_ERR_MISMATCH,
              "recv: rank 0 sent type f32, the output has i32");
        REFUSED(tensor_recv(comm, fixed, 0, 0, NULL, NULL), "has shape [2]");
    }
    ASSERT(is_vector(other, 3, 9) && is_vector(fixed, 2, 9));
}

static void swap_in_place(tensor_comm *comm, tensor_device *device)
{
    static const int64_t pairs[][2] = {{3, 700000}, {500000, 700000}, {300, 0}};
    for (int i = 0; i < COUNT(pairs); i++) {
        tensor_t *tensor = vector_on(device, TENSOR_F32, 700000, rank);
        tensor_request *request;
        OK(tensor_resize(tensor, 1, &pairs[i][rank], NULL));
        OK(tensor_sendrecv(comm, tensor, tensor, !rank, 0, !rank, 0, NULL, &request));
        OK(tensor_request_wait(request));
        ASSERT(is_vector(tensor, pairs[i][!rank], !rank));
    }
}

/* A sendrecv meets a send and then a receive, and halves of two types. */
static void halves_are_independent(tensor_comm *comm, tensor_device *device)
{
    tensor_t *mine = vector_on(device, TENSOR_F32, 5000, rank);
    tensor_t *theirs = vector_on(device, TENSOR_F32, 0, 0);
    if (rank == 0) {
        OK(tensor_sendrecv(comm, theirs, mine, 1, 0, 1, 0, NULL, NULL));
    } else {
        OK(tensor_send(comm, mine, 0, 0, NULL));
        OK(tensor_recv(comm, theirs, 0, 0, NULL, NULL));
    }
    ASSERT(is_vector(theirs, 5000, !rank));

    mine = vector_on(device, rank ? TENSOR_I8 : TENSOR_F64, 5000, rank);
    theirs = vector_on(device, rank ? TENSOR_F64 : TENSOR_I8, 0, 0);
    OK(tensor_sendrecv(comm, theirs, mine, !rank, 0, !rank, 0, NULL, NULL));
    ASSERT(is_vector(theirs, 5000, !rank));
}

void send_between_two(tensor_comm *comm, tensor_device *device)
{
    if (rank > 1)
        return;
    shapes_travel(comm, device);
    order_is_kept(comm, device);
    misfits_are_dropped(comm, device);
    swap_in_place(comm, device);
    halves_are_independent(comm, device);
}

static tensor_status to_self(tensor_comm *comm, tensor_t *output, const tensor_t *input)
{
    return tensor_sendrecv(comm, output, input, rank, 0, rank, 0, NULL, NULL);
}

static void refuse_bad_arguments(tensor_comm *comm)
{
    tensor_t *data = vector(8, 1), *beyond = slice(data, 2, 6, 1);
    tensor_request *request = (tensor_request *)data;
    REFUSED(tensor_send(NULL, data, 0, 0, NULL), "send: the communicator is null");
    REFUSED(tensor_send(comm, NULL, 0, 0, &request), "the input is null");
    ASSERT(!request);
    REFUSED(tensor_recv(comm, NULL, 0, 0, NULL, NULL), "the output is null");
    REFUSED(tensor_send(comm, data, TENSOR_ANY_SOURCE, 0, NULL), "destination -1");
    REFUSED(tensor_recv(comm, data, ranks, 0, NULL, NULL), "source");
    REFUSED(tensor_send(comm, data, 0, TENSOR_ANY_TAG, NULL), "tag -1");
    REFUSED(tensor_recv(comm, data, 0, TENSOR_MAX_TAG + 1, NULL, NULL), "tag 32768");
    REFUSED(to_self(comm, data, beyond), "not in place");
    OK(tensor_resize(data, 1, SHAPE(1), NULL));
    REFUSED(to_self(comm, data, beyond), "the resized output overlaps the input");

    OK(tensor_resize(data, 1, SHAPE(3), SHAPE(2)));
    OK(tensor_send(comm, beyond, rank, 1, &request));
    REFUSED(tensor_sendrecv(comm, data, data, rank, 2, rank, 1, NULL, NULL), "a strided tensor");
    OK(tensor_request_wait(request));
    OK(tensor_recv(comm, data, rank, 2, NULL, NULL));
}

/* The send after the last that may be in flight fails at both ends, and the others arrive. */
static void exceed_the_limit(tensor_comm *comm)
{
    enum { LIMIT = 8192 };
    static tensor_request *flying[2 * LIMIT];
    tensor_t *input = vector(257, 3), *outputs[LIMIT];
    for (int i = 0; i < LIMIT; i++)
        OK(tensor_send(comm, input, rank, 0, &flying[i]));
    /* MPI need not buffer a send to oneself, and MPICH does not. */
    tensor_request *excess;
    OK(tensor_send(comm, input, rank, 1, &excess));
    FAILS(tensor_recv(comm, vector(0, 0), rank, 1, NULL, NULL), TENSOR_ERR_MISMATCH,
          "8192 large sends");
    FAILS(tensor_request_wait(excess), TENSOR_ERR_MEMORY, "8192 large sends");
    for (int i = 0; i < LIMIT; i++) {
        outputs[i] = vector(0, 0);
        OK(tensor_recv(comm, outputs[i], rank, 0, NULL, &flying[LIMIT + i]));
    }
    for (int i = 0; i < 2 * LIMIT; i++)
        OK(tensor_request_wait(flying[i]));
    for (int i = 0; i < LIMIT; i++)
        ASSERT(is_vector(outputs[i], 257, 3));
}

void many_sends(void)
{
    tensor_comm *comm = open_comm(NULL);
    exceed_the_limit(comm);
    tensor_comm_free(comm);
}

void p2p(void)
{
    tensor_comm *comm = open_comm(NULL);
    refuse_bad_arguments(comm);
    send_between_two(comm, NULL);
    tensor_comm_free(comm);
}
