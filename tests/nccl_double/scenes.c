/* nccl-scenes FILE SCENE [KEY=VALUE]: one scene on each rank of the world, with the adapter and the
 * double of FILE. Each rank prints what it saw. test_nccl.c says what that must be. */
#include "ports/nccl/api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/comm.h>

#define LENGTH 100000 /* More than one of the double's chunks. */
#define POLLS 40      /* Several times what any call here needs, with the ranks in step. */

#define MUST(call) must(!(call), #call)

static const char *file;
static const tensor_port *port;
static tensor_option options[3];
static int option_count, rank, ranks;

static void must(bool holds, const char *what)
{
    if (holds)
        return;
    printf("rank %d: %s has failed: %s\n", rank, what, tensor_last_error());
    exit(1);
}

/* ---- Mistakes, made straight on the double ---- */

static nccl_api nccl;
static char message[TENSOR_MESSAGE_SIZE];
static tensor_port_call call = {.message = message};
static void *stream, *sent, *received;
static nccl_comm *comm;

/* The ranks poll in step, so that a call that stays in progress is stuck, and not merely slow. */
static nccl_result settle(nccl_result result)
{
    for (int i = 0; i < POLLS; i++) {
        if (result == NCCL_IN_PROGRESS)
            MUST(nccl.CommGetAsyncError(comm, &result));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return result;
}

static void join(bool blocking)
{
    void *(*stream_of)(const tensor_port_call *) =
        (void *(*)(const tensor_port_call *))dlsym(dlopen(file, RTLD_NOW), "doubleStreamOf");
    tensor_port_info info = {.size = sizeof info};
    nccl_config config = NCCL_CONFIG(blocking);
    nccl_id id;
    MUST(!nccl_load(&nccl, file, "double", message));
    MUST(port->open(&call, 0, options, option_count, &info, &call.device));
    MUST(port->stream_create(&call, NULL, &call.stream));
    MUST(port->allocate(&call, 1, &sent) || port->allocate(&call, 1, &received));
    stream = stream_of(&call);
    MUST(nccl.GetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (settle(nccl.CommInitRankConfig(&comm, ranks, id, rank, &config)))
        printf("joining: %s\n", nccl.GetLastError(NULL));
}

static nccl_result send_to(int peer)
{
    return nccl.Send(sent, 1, NCCL_U8, peer, comm, stream);
}

static nccl_result receive_from(int peer)
{
    return nccl.Recv(received, 1, NCCL_U8, peer, comm, stream);
}

static nccl_result exchange_with(int peer)
{
    MUST(nccl.GroupStart() || send_to(peer) || receive_from(peer));
    return nccl.GroupEnd();
}

static void tell(const char *what, nccl_result result)
{
    printf("%s: %s\n", what,
           result == NCCL_IN_PROGRESS ? "in progress"
           : result                   ? nccl.GetLastError(NULL)
                                      : "success");
}

static void tell_stream(const char *what)
{
    void *event;
    int32_t done = false;
    MUST(port->event_record(&call, &event));
    for (int i = 0; i < POLLS; i++) {
        MUST(port->event_poll(&call, event, &done));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    port->event_destroy(&call, event);
    printf("%s: %s\n", what, done ? "the stream is idle" : "the stream is stuck");
}

static void self_apart(void)
{
    join(false);
    tell("together", settle(exchange_with(rank)));
    tell_stream("together");
    tell("apart", send_to(rank));
}

static void sends_first(void)
{
    join(false);
    MUST(settle(exchange_with(!rank)));
    tell_stream("together");
    MUST(settle(send_to(!rank)) || settle(receive_from(!rank)));
    tell_stream("apart");
    MUST(nccl.CommAbort(comm));
    tell_stream("aborted");
}

static void too_soon(void)
{
    join(false);
    tell("unconnected", settle(send_to(!rank)));
    tell_stream("an early event");
    tell("the next call", receive_from(!rank));
    MUST(nccl.CommAbort(comm));
}

static void mismatch(void)
{
    join(false);
    MUST(settle(nccl.AllReduce(sent, sent, 1, NCCL_U8, rank ? NCCL_MIN : NCCL_MAX, comm, stream)));
    tell_stream("min and max");
    tell("min and max", settle(NCCL_IN_PROGRESS));
}

static void blocking_abort(void)
{
    join(true);
    MUST(exchange_with(rank));
    nccl.CommAbort(comm);
}

static void just_join(void)
{
    join(false);
}

/* ---- libtensor on the adapter ---- */

static tensor_device *device;

static tensor_status make_comm(tensor_comm **made)
{
    tensor_comm_options o;
    tensor_comm_options_init(&o, sizeof o);
    if (!device) {
        tensor_device_options d;
        tensor_device_options_init(&d, sizeof d);
        d.options = options;
        d.option_count = option_count;
        MUST(tensor_device_open(&device, port, &d));
    }
    o.device = device;
    o.timeout = 60;
    return tensor_comm_new(made, MPI_COMM_WORLD, &o);
}

static tensor_t *filled(int value)
{
    tensor_t *host, *t;
    MUST(tensor_new(&host, NULL, TENSOR_I32, 1, (const int64_t[]){LENGTH}));
    MUST(tensor_new(&t, device, TENSOR_I32, 1, (const int64_t[]){LENGTH}));
    MUST(tensor_fill(host, value) || tensor_copy(t, host));
    tensor_free(host);
    return t;
}

/* Frees the tensor. */
static void expect(tensor_t *t, int value)
{
    tensor_t *host;
    MUST(tensor_new(&host, NULL, TENSOR_I32, 1, (const int64_t[]){LENGTH}));
    MUST(tensor_copy(host, t));
    const int32_t *values = tensor_data(host);
    for (int i = 0; i < LENGTH; i++)
        must(values[i] == value, "the comparison");
    tensor_free(host);
    tensor_free(t);
}

/* Each rank sends to itself and round the ring, and then receives, with tags in the other order.
 * Collectives on two communicators come in between, and ranks differ in which starts first. */
static void crossing(void)
{
    enum { SENDS = 3, CALLS = 2 * SENDS + 2 };
    tensor_comm *comms[2];
    MUST(make_comm(&comms[0]) || make_comm(&comms[1]));
    for (int round = 0; round < 4; round++) {
        tensor_t *t[CALLS];
        tensor_request *requests[CALLS];
        int expected[CALLS], count = 0;
        for (int tag = 0; tag < SENDS; tag++, count++) {
            t[count] = filled(expected[count] = 10 * rank + tag);
            MUST(tensor_send(comms[0], t[count], (rank + !!tag) % ranks, tag, &requests[count]));
        }
        for (int i = 0; i < 2; i++, count++) {
            const int which = (i + rank + round) % 2;
            t[count] = filled(which + 1);
            expected[count] = (which + 1) * ranks;
            MUST(tensor_allreduce(comms[which], t[count], t[count], TENSOR_SUM, NULL,
                                  &requests[count]));
        }
        for (int tag = SENDS; tag--; count++) {
            const int source = (rank + ranks - !!tag) % ranks;
            t[count] = filled(-1);
            expected[count] = 10 * source + tag;
            MUST(tensor_recv(comms[0], t[count], source, tag, NULL, &requests[count]));
        }
        for (int i = 0; i < CALLS; i++)
            MUST(tensor_request_wait(requests[(i + rank * round) % CALLS]));
        for (int i = 0; i < CALLS; i++)
            expect(t[i], expected[i]);
    }
    tensor_comm_free(comms[0]);
    tensor_comm_free(comms[1]);
    printf("rank %d: all arrived\n", rank);
}

static tensor_status sum(double timeout)
{
    tensor_comm *made;
    tensor_status status = make_comm(&made);
    if (status)
        return status;
    tensor_t *t = filled(rank + 1);
    MUST(tensor_comm_set_timeout(made, timeout));
    if ((status = tensor_allreduce(made, t, t, TENSOR_SUM, NULL, NULL)))
        tensor_free(t);
    else
        expect(t, ranks * (ranks + 1) / 2);
    tensor_comm_free(made);
    return status;
}

/* Whatever becomes of the first communicator, a second one must work. */
static void twice(void)
{
    const char *fault = getenv("NCCL_DOUBLE_FAULT");
    const tensor_status status = sum(fault && strstr(fault, "stalls") ? 0.3 : 60);
    printf("rank %d: %s\n", rank,
           status == TENSOR_ERR_TIMEOUT ? "timed out"
           : status                     ? tensor_last_error()
                                        : "summed");
    MPI_Barrier(MPI_COMM_WORLD);
    if (status != TENSOR_ERR_UNSUPPORTED)
        MUST(sum(60));
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"self_apart", self_apart},
                  {"sends_first", sends_first},
                  {"too_soon", too_soon},
                  {"mismatch", mismatch},
                  {"blocking_abort", blocking_abort},
                  {"just_join", just_join},
                  {"crossing", crossing},
                  {"twice", twice}};
    must(count > 2, "the command line");
    file = words[1];
    options[option_count++] = (tensor_option){"library", file};
    options[option_count++] = (tensor_option){"prefix", "double"};
    if (count > 3) {
        const char *key = strsep(&words[3], "=");
        options[option_count++] = (tensor_option){key, words[3]};
    }
    void *library = dlopen(file, RTLD_NOW);
    must(library, "loading the file");
    port = ((const tensor_port *(*)(void))dlsym(library, "tensor_port_entry"))();
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(words[2], scenes[i].name) == 0)
            scenes[i].play();
    if (device)
        tensor_device_close(device);
    MPI_Finalize();
    return 0;
}
