/* The benchmark's collective rows. A size is the larger of a rank's input and output. */
#include "bench.h"

#include "base/hash.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/comm.h>

enum { LAUNCHED_RANKS = 2, RESNET_TENSORS = 161, LARGEST = 64 << 20 };

typedef enum task {
    ALLREDUCE,
    BROADCAST,
    REDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    BF16,    /* The peer is our own f32 allreduce of as many elements. */
    RESNET,  /* The peer is a loop of MPI_Allreduce. */
    TENFOLD, /* Ten times the largest size. */
    TCP,     /* Without shared memory, in a launch of its own. */
    TASKS
} task;

static const char *const prefixes[TASKS] = {"coll.allreduce.f32",      "coll.broadcast.f32",
                                            "coll.reduce.f32",         "coll.allgather.f32",
                                            "coll.reduce_scatter.f32", "coll.alltoall.f32",
                                            "more.allreduce.bf16",     "more.allreduce_group.f32",
                                            "more.allreduce.f32",      "more.allreduce.tcp.f32"};

/* The peer's tensors are f32 on the host. Where ours are too, they are the same ones. */
typedef struct row {
    char name[64];
    task task;
    tensor_comm *comm;
    int count;
    tensor_t *inputs[RESNET_TENSORS], *outputs[RESNET_TENSORS];
    tensor_t *peer_inputs[RESNET_TENSORS], *peer_outputs[RESNET_TENSORS];
    float *from[RESNET_TENSORS], *to[RESNET_TENSORS];
    int lengths[RESNET_TENSORS]; /* What the peer is given as its count. */
} row;

static void must(const row *r, tensor_status status)
{
    if (status)
        die("%s: %s", r->name, tensor_last_error());
}

/* ---- The calls ---- */

static tensor_status call_ours(row *r)
{
    tensor_t *in = r->inputs[0], *out = r->outputs[0];
    switch (r->task) {
    case BROADCAST: return tensor_broadcast(r->comm, out, 0, NULL, NULL);
    case REDUCE: return tensor_reduce(r->comm, out, in, TENSOR_SUM, 0, NULL, NULL);
    case ALLGATHER: return tensor_allgather(r->comm, out, in, NULL, NULL);
    case REDUCE_SCATTER: return tensor_reduce_scatter(r->comm, out, in, TENSOR_SUM, NULL, NULL);
    case ALLTOALL: return tensor_alltoall(r->comm, out, in, NULL, NULL);
    case RESNET:
        return tensor_allreduce_group(r->comm, r->count, r->outputs, r->inputs, TENSOR_SUM, NULL,
                                      NULL);
    default: return tensor_allreduce(r->comm, out, in, TENSOR_SUM, NULL, NULL);
    }
}

static void run_ours(void *context)
{
    must(context, call_ours(context));
}

static void run_mpi(void *context)
{
    const row *r = context;
    float *from = r->from[0], *to = r->to[0];
    const int n = r->lengths[0];
    MPI_Comm world = MPI_COMM_WORLD;
    switch (r->task) {
    case BROADCAST: MPI_Bcast(to, n, MPI_FLOAT, 0, world); break;
    case REDUCE: MPI_Reduce(from, to, n, MPI_FLOAT, MPI_SUM, 0, world); break;
    case ALLGATHER: MPI_Allgather(from, n, MPI_FLOAT, to, n, MPI_FLOAT, world); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(from, to, n, MPI_FLOAT, MPI_SUM, world); break;
    case ALLTOALL: MPI_Alltoall(from, n, MPI_FLOAT, to, n, MPI_FLOAT, world); break;
    default:
        for (int i = 0; i < r->count; i++)
            MPI_Allreduce(r->from[i], r->to[i], r->lengths[i], MPI_FLOAT, MPI_SUM, world);
    }
}

static void run_f32(void *context)
{
    const row *r = context;
    must(r,
         tensor_allreduce(r->comm, r->peer_outputs[0], r->peer_inputs[0], TENSOR_SUM, NULL, NULL));
}

/* The larger of input and output is a whole number of the smaller. */
static void run_floor(void *context)
{
    const row *r = context;
    const size_t narrowing = r->task == BF16 ? 2 : 1;
    for (int i = 0; i < r->count; i++) {
        const size_t in = tensor_nbytes(r->peer_inputs[i]) / narrowing;
        const size_t out = tensor_nbytes(r->peer_outputs[i]) / narrowing;
        const size_t common = in < out ? in : out;
        memcpy(r->to[i], r->from[i], common);
        memset((char *)r->to[i] + common, 0, out - common);
        /* No byte of the data is 0xff, so the search reads it all. */
        if (memchr((const char *)r->from[i] + common, 0xff, in - common))
            die("%s: the input has changed", r->name);
    }
}

/* ---- Setting up ---- */

/* The weights and biases of ResNet-50's layers, in order. Returns how many there are. */
static int resnet_lengths(int *lengths)
{
    static const int blocks[] = {3, 4, 6, 3};
    int count = 0, channels = 64;
    lengths[count++] = 64 * 3 * 7 * 7;
    lengths[count++] = 64;
    lengths[count++] = 64;
    for (int stage = 0, width = 64; stage < COUNT(blocks); stage++, width *= 2) {
        for (int block = 0; block < blocks[stage]; block++, channels = 4 * width) {
            /* Each convolution's inputs to one output, and its outputs. */
            const int layers[][2] = {
                {channels, width}, {9 * width, width}, {width, 4 * width}, {channels, 4 * width}};
            for (int i = 0; i < (block ? 3 : 4); i++) {
                lengths[count++] = layers[i][0] * layers[i][1];
                lengths[count++] = layers[i][1];
                lengths[count++] = layers[i][1];
            }
        }
    }
    lengths[count++] = 1000 * channels;
    lengths[count++] = 1000;
    return count;
}

static bool shares_tensors(const row *r)
{
    return r->task != BF16 && (port.info->flags & TENSOR_PORT_HOST_MEMORY);
}

/* Makes our tensor and the peer's, and returns the peer's memory. */
static float *make_pair(const row *r, tensor_t **ours, tensor_t **peers, int64_t length)
{
    must(r, tensor_new(ours, port.device, r->task == BF16 ? TENSOR_BF16 : TENSOR_F32, 1, &length));
    must(r, shares_tensors(r) ? tensor_reshape(peers, *ours, 1, &length)
                              : tensor_new(peers, NULL, TENSOR_F32, 1, &length));
    return tensor_data(*peers);
}

/* Random whole numbers that bf16 holds, so that every order of summation gives one result. */
static void make_tensors(row *r, int64_t bytes)
{
    const bool small_input = r->task == ALLGATHER, small_output = r->task == REDUCE_SCATTER;
    const int blocks = small_input || small_output || r->task == ALLTOALL ? world_size() : 1;
    uint64_t bits = hash_mix((uint64_t)world_rank() + 1);
    r->lengths[0] = (int)((bytes / 4 + blocks - 1) / blocks);
    r->count = r->task == RESNET ? resnet_lengths(r->lengths) : 1;
    for (int i = 0; i < r->count; i++) {
        const int64_t block = r->lengths[i], inputs = block * (small_input ? 1 : blocks);
        r->from[i] = make_pair(r, &r->inputs[i], &r->peer_inputs[i], inputs);
        r->to[i] =
            make_pair(r, &r->outputs[i], &r->peer_outputs[i], block * (small_output ? 1 : blocks));
        for (int64_t at = 0; at < inputs; at++)
            r->from[i][at] = (float)((int)(hash_mix(bits++) % 201) - 100);
        must(r, tensor_copy(r->inputs[i], r->peer_inputs[i]));
    }
}

static void reset_outputs(const row *r, tensor_t *const *outputs)
{
    for (int i = 0; i < r->count; i++)
        must(r, r->task == BROADCAST && world_rank() == 0 ? tensor_copy(outputs[i], r->inputs[i])
                                                          : tensor_fill(outputs[i], 0.5));
}

static tensor_t *host_copy(const row *r, const tensor_t *tensor)
{
    tensor_t *copy;
    must(r, tensor_new(&copy, NULL, tensor_get_dtype(r->outputs[0]), 1, tensor_shape(tensor)));
    must(r, tensor_copy(copy, tensor));
    return copy;
}

/* MPI and the library must give the same bytes. */
static void verify(row *r)
{
    tensor_t *expected[RESNET_TENSORS];
    const int count = r->count;
    reset_outputs(r, r->peer_outputs);
    run_mpi(r);
    for (int i = 0; i < count; i++)
        expected[i] = host_copy(r, r->peer_outputs[i]);
    reset_outputs(r, r->outputs);
    run_ours(r);
    for (int i = 0; i < count; i++) {
        tensor_t *actual = host_copy(r, r->outputs[i]);
        if ((r->task != REDUCE || world_rank() == 0) &&
            memcmp(tensor_data(actual), tensor_data(expected[i]), tensor_nbytes(actual)) != 0)
            die("%s: rank %d's output is not what MPI gives", r->name, world_rank());
        tensor_free(actual);
        tensor_free(expected[i]);
    }
}

static void measure(const run_options *o, row *r, int64_t bytes)
{
    tensor_comm_options settings;
    tensor_comm_options_init(&settings, sizeof settings);
    settings.device = port.device;
    if (r->task == TCP)
        settings.transport = TENSOR_TRANSPORT_MESSAGES;
    must(r, tensor_comm_new(&r->comm, MPI_COMM_WORLD, &settings));
    make_tensors(r, bytes);
    verify(r);

    void (*peer)(void *) = o->vs && strcmp(o->vs, "mpi") == 0 ? run_mpi : NULL;
    if (r->task == BF16)
        peer = port.info->flags & TENSOR_PORT_LIBRARY_COLLECTIVES ? run_f32 : NULL;
    bench_measure(o, &(bench_row){r->name, run_ours, peer, run_floor, r, true});

    for (int i = 0; i < r->count; i++) {
        tensor_t *const all[] = {r->inputs[i], r->outputs[i], r->peer_inputs[i],
                                 r->peer_outputs[i]};
        for (int which = 0; which < COUNT(all); which++)
            tensor_free(all[which]);
    }
    tensor_comm_free(r->comm);
}

/* ---- The rows ---- */

/* A bf16 row is named by the size of its f32 peer. */
static void name_row(row *r, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB"};
    const int unit = (bytes >= 1 << 10) + (bytes >= 1 << 20);
    if (r->task == RESNET)
        snprintf(r->name, sizeof r->name, "%s.resnet50", prefixes[r->task]);
    else
        snprintf(r->name, sizeof r->name, "%s.%" PRId64 "%s", prefixes[r->task], bytes >> 10 * unit,
                 units[unit]);
}

/* Returns whether any row over TCP, or any other, is wanted, and measures them if `run`. The sizes
 * are 8 B, and then the powers of 4 from 16 B. */
static bool visit_rows(const run_options *o, bool tcp, bool run)
{
    static row r;
    bool any = false;
    for (r.task = tcp ? TCP : ALLREDUCE; r.task < (tcp ? TASKS : TCP); r.task++) {
        const int64_t last = r.task == TENFOLD ? 10 * LARGEST : LARGEST;
        for (int64_t bytes = r.task == RESNET || r.task == TENFOLD ? last : 8; bytes <= last;
             bytes = bytes == 8 ? 16 : 4 * bytes) {
            name_row(&r, bytes);
            any |= selects_name(&o->selection, r.name);
            if (run && selects_name(&o->selection, r.name))
                measure(o, &r, bytes);
        }
    }
    return any;
}

void bench_collectives(const run_options *o)
{
    /* Another library as the peer means its rows alone, unless the patterns say otherwise. */
    if (!port_has_collectives() ||
        (o->vs && strcmp(o->vs, "mpi") != 0 && !o->selection.patterns.count))
        return;
    if (o->worker || started_by_launcher()) {
        visit_rows(o, o->worker && strcmp(o->worker, "tcp") == 0, true);
        return;
    }
    /* The peer runs at its best: a launch would otherwise turn off Open MPI's single copy. */
    setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "cma", 0);
    /* MPICH leaves ranks unbound, and is very slow while two share a core. */
    setenv("HYDRA_BINDING", "core", 0);
    if (visit_rows(o, false, false))
        bench_launch(o, LAUNCHED_RANKS, "host");

    static const char *const loopback[][2] = {{"OMPI_MCA_pml", "ob1"},
                                              {"OMPI_MCA_btl", "self,tcp"},
                                              {"OMPI_MCA_btl_tcp_if_include", "lo"},
                                              {"MPIR_CVAR_NOLOCAL", "1"},
                                              {"UCX_TLS", "self,tcp"},
                                              {"UCX_NET_DEVICES", "lo"},
                                              {"FI_PROVIDER", "tcp"},
                                              {"FI_TCP_IFACE", "lo"}};
    if (!visit_rows(o, true, false))
        return;
    for (int i = 0; i < COUNT(loopback); i++)
        setenv(loopback[i][0], loopback[i][1], 1);
    bench_launch(o, LAUNCHED_RANKS, "tcp");
}
