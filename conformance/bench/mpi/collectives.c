/* The benchmark's collective rows. A size is the larger of a rank's input and output. */
#include "bench/bench.h"

#include "base/hash.h"
#include "negate.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <stdlib.h>
#include <string.h>
#include <tensor/comm.h>

enum { LAUNCHED_RANKS = 2, RESNET_TENSORS = 161, RESNET_BYTES = 102228128, LARGEST = 64 << 20 };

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
    negation ours, peers;        /* What is rewritten before a call. */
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

static void rewrite_ours(void *context)
{
    row *r = context;
    must(r, negate(&r->ours));
}

static void rewrite_peers(void *context)
{
    row *r = context;
    must(r, negate(&r->peers));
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

/* A random whole number. Every sum over ranks is one that the row's type holds, so that every order
 * of summation gives one result. bf16 holds those up to 256, so many ranks take turns to give 0. */
static float draw(const row *r, int64_t at, uint64_t bits)
{
    const int ranks = world_size(), room = r->task == BF16 ? 256 : 1 << 24;
    const int most = ranks > room ? 1 : room / ranks < 100 ? room / ranks : 100;
    if (ranks > room && (at + world_rank()) % ((ranks + room - 1) / room))
        return 0;
    return (float)((int)((hash_mix(bits) >> 32) * (2 * most + 1) >> 32) - most);
}

/* Returns the row's size, which is rounded up to give each rank a whole block. */
static int64_t make_tensors(row *r, int64_t bytes)
{
    const bool small_input = r->task == ALLGATHER, small_output = r->task == REDUCE_SCATTER;
    const int blocks = small_input || small_output || r->task == ALLTOALL ? world_size() : 1;
    uint64_t bits = hash_mix((uint64_t)world_rank() + 1);
    int64_t size = 0;
    r->lengths[0] = (int)((bytes / 4 + blocks - 1) / blocks);
    r->count = r->task == RESNET ? resnet_lengths(r->lengths) : 1;
    for (int i = 0; i < r->count; i++) {
        const int64_t block = r->lengths[i], inputs = block * (small_input ? 1 : blocks);
        r->from[i] = make_pair(r, &r->inputs[i], &r->peer_inputs[i], inputs);
        r->to[i] =
            make_pair(r, &r->outputs[i], &r->peer_outputs[i], block * (small_output ? 1 : blocks));
        for (int64_t at = 0; at < inputs; at++)
            r->from[i][at] = draw(r, at, bits++);
        must(r, tensor_copy(r->inputs[i], r->peer_inputs[i]));
        size += 4 * block * blocks;
    }
    /* Every rank rewrites a broadcast's tensor. If only the root did, the others could finish one
     * call meanwhile, and that time would be taken off with the rewriting. */
    const bool in_place = r->task == BROADCAST;
    r->ours = negation_of(in_place ? r->outputs : r->inputs, r->count, port.device);
    r->peers = negation_of(in_place ? r->peer_outputs : r->peer_inputs, r->count, NULL);
    return size;
}

static void reset_outputs(const row *r, tensor_t *const *outputs)
{
    for (int i = 0; i < r->count; i++)
        must(r, r->task == BROADCAST && world_rank() == 0 ? tensor_copy(outputs[i], r->inputs[i])
                                                          : tensor_fill(outputs[i], 0.5));
}

static uint64_t hash_peer_outputs(const row *r)
{
    uint64_t hash = 0;
    for (int i = 0; i < r->count; i++)
        hash = hash_mix(hash) ^ hash_bytes(r->to[i], tensor_nbytes(r->peer_outputs[i]));
    return hash;
}

/* MPI and the library must give the same values. Hashes spare a copy of each output. */
static void verify(row *r)
{
    reset_outputs(r, r->peer_outputs);
    run_mpi(r);
    const uint64_t expected = hash_peer_outputs(r);
    reset_outputs(r, r->outputs);
    run_ours(r);
    for (int i = 0; i < r->count && !shares_tensors(r); i++)
        must(r, tensor_copy(r->peer_outputs[i], r->outputs[i]));
    if ((r->task != REDUCE || world_rank() == 0) && hash_peer_outputs(r) != expected)
        die("%s: rank %d's output is not what MPI gives", r->name, world_rank());
}

static void measure(const run_options *o, row *r, int64_t bytes)
{
    tensor_comm_options settings;
    tensor_comm_options_init(&settings, sizeof settings);
    settings.device = port.device;
    if (r->task == TCP)
        settings.transport = TENSOR_TRANSPORT_MESSAGES;
    must(r, tensor_comm_new(&r->comm, MPI_COMM_WORLD, &settings));
    const int64_t size = make_tensors(r, bytes);
    verify(r);

    void (*peer)(void *) = has_peer(o, "mpi") ? run_mpi : NULL;
    if (r->task == BF16)
        peer = port.info->flags & TENSOR_PORT_LIBRARY_COLLECTIVES ? run_f32 : NULL;
    bench_measure(o, &(bench_row){.name = r->name,
                                  .sides = {[OURS] = {run_ours, rewrite_ours},
                                            [PEER] = {peer, rewrite_peers},
                                            [FLOOR] = {run_floor, rewrite_peers}},
                                  .context = r,
                                  .on_all_ranks = true,
                                  .bytes = size});

    for (int i = 0; i < r->count; i++) {
        tensor_t *const all[] = {r->inputs[i], r->outputs[i], r->peer_inputs[i],
                                 r->peer_outputs[i]};
        for (int which = 0; which < COUNT(all); which++)
            tensor_free(all[which]);
    }
    negation_free(&r->ours);
    negation_free(&r->peers);
    tensor_comm_free(r->comm);
}

/* ---- The rows ---- */

/* Returns whether any row over TCP, or any other, is wanted, and measures them if `run`. The sizes
 * are 8 B, and then the powers of 4 from 16 B. A bf16 row is named by the size of its f32 peer. */
static bool visit_rows(const run_options *o, bool tcp, bool run)
{
    static row r;
    bool any = false;
    for (r.task = tcp ? TCP : ALLREDUCE; r.task < (tcp ? TASKS : TCP); r.task++) {
        const int64_t only = r.task == RESNET ? RESNET_BYTES : r.task == TENFOLD ? 10 * LARGEST : 0;
        for (int64_t bytes = only ? only : 8; bytes <= (only ? only : LARGEST);
             bytes = bytes == 8 ? 16 : 4 * bytes) {
            if (r.task == RESNET)
                snprintf(r.name, sizeof r.name, "%s.resnet50", prefixes[r.task]);
            else
                bench_name(r.name, sizeof r.name, prefixes[r.task], bytes);
            if (!bench_selects(o, r.name, bytes))
                continue;
            any = true;
            if (run && bench_fits(r.name, bytes, !shares_tensors(&r)))
                measure(o, &r, bytes);
        }
    }
    return (!tcp && bench_exact(o, run)) || any;
}

/* Later launches are to have the variables as they were. */
static void launch_on_loopback(const run_options *o, int ranks)
{
    static const char *const loopback[][2] = {{"OMPI_MCA_pml", "ob1"},
                                              {"OMPI_MCA_btl", "self,tcp"},
                                              {"OMPI_MCA_btl_tcp_if_include", "lo"},
                                              {"MPIR_CVAR_NOLOCAL", "1"},
                                              {"UCX_TLS", "self,tcp"},
                                              {"UCX_NET_DEVICES", "lo"},
                                              {"FI_PROVIDER", "tcp"},
                                              {"FI_TCP_IFACE", "lo"}};
    char *before[COUNT(loopback)];
    for (int i = 0; i < COUNT(loopback); i++) {
        const char *value = getenv(loopback[i][0]);
        before[i] = value ? format_text("%s", value) : NULL;
        setenv(loopback[i][0], loopback[i][1], 1);
    }
    bench_launch(o, ranks, "tcp");
    for (int i = 0; i < COUNT(loopback); i++) {
        if (before[i])
            setenv(loopback[i][0], before[i], 1);
        else
            unsetenv(loopback[i][0]);
        free(before[i]);
    }
}

void bench_collectives(const run_options *o)
{
    const selection *s = &o->selection;
    /* Another library as the peer means its rows alone, unless the patterns say otherwise. */
    if (!port_has_collectives() || (o->peer_count && !has_peer(o, "mpi") && !s->patterns.count))
        return;
    if (o->worker || started_by_launcher()) {
        if (!o->worker && s->rank_count && world_rank() == 0)
            fputs("--ranks is ignored: the benchmark uses all ranks of this launch\n", stderr);
        visit_rows(o, o->worker && strcmp(o->worker, "tcp") == 0, true);
        return;
    }
    /* The peer runs at its best: a launch would otherwise turn off Open MPI's single copy. */
    setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "cma", 0);
    /* MPICH leaves ranks unbound, and is very slow while two share a core. */
    setenv("HYDRA_BINDING", "core", 0);
    const bool wants_tcp = visit_rows(o, true, false);
    if (!wants_tcp && !visit_rows(o, false, false))
        return;
    for (int i = 0; i < (s->rank_count ? s->rank_count : 1); i++) {
        const int ranks = s->rank_count ? s->ranks[i] : LAUNCHED_RANKS;
        /* The loopback interface does not reach another host. */
        if (bench_launch(o, ranks, "host") == 1 && wants_tcp)
            launch_on_loopback(o, ranks);
    }
}
