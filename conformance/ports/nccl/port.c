/* The adapter's options, its groups and its table. */
#include "adapter.h"

#include "ports/mpi_group.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

nccl_api nccl;

/* ---- Options ---- */

/* NCCL reads its environment once, so these hold for the whole process. */
typedef struct settings {
    char library[1024], prefix[64];
    bool loopback;
    double timeout;
} settings;

static settings chosen;

static bool read_text(char *to, size_t size, const char *value)
{
    return *value && (size_t)snprintf(to, size, "%s", value) < size;
}

static tensor_status read_option(const tensor_port_call *call, const tensor_option *o, settings *s)
{
    const char *wanted = NULL;
    char *end;
    if (strcmp(o->key, "library") == 0) {
        wanted = read_text(s->library, sizeof s->library, o->value) ? NULL : "a file's name";
    } else if (strcmp(o->key, "prefix") == 0) {
        wanted = read_text(s->prefix, sizeof s->prefix, o->value) ? NULL : "a word, such as nccl";
    } else if (strcmp(o->key, "loopback") == 0) {
        s->loopback = strcmp(o->value, "on") == 0;
        wanted = s->loopback || strcmp(o->value, "off") == 0 ? NULL : "on or off";
    } else if (strcmp(o->key, "timeout") == 0) {
        s->timeout = strtod(o->value, &end);
        wanted = s->timeout > 0 && !*end ? NULL : "a number of seconds above 0";
    } else {
        snprintf(call->message, TENSOR_MESSAGE_SIZE,
                 "unknown option \"%s\": they are library, prefix, loopback and timeout", o->key);
        return TENSOR_ERR_ARGUMENT;
    }
    if (wanted)
        snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s is %s, not \"%s\"", o->key, wanted,
                 o->value);
    return wanted ? TENSOR_ERR_ARGUMENT : TENSOR_OK;
}

static bool is_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 0) != 0;
}

/* NCCL looks for a shared GPU only among ranks of one host, so each poses as a host of its own. */
static void pose_as_a_host(void)
{
    char name[32];
    snprintf(name, sizeof name, "process-%ld", (long)getpid());
    setenv("NCCL_HOSTID", name, true);
    setenv("NCCL_NET", "Socket", true);
    setenv("NCCL_SOCKET_IFNAME", "lo", true);
    setenv("NCCL_MNNVL_ENABLE", "0", true);
}

static tensor_status load(const tensor_port_call *call, const settings *s)
{
    if (*chosen.library)
        return strcmp(s->library, chosen.library) == 0 && strcmp(s->prefix, chosen.prefix) == 0 &&
                       s->loopback == chosen.loopback && s->timeout == chosen.timeout
                   ? TENSOR_OK
                   : adapter_fail(call, TENSOR_ERR_ARGUMENT, "options",
                                  "they differ from those of an earlier device of this process");
    if (is_on("NCCL_COMM_BLOCKING"))
        return adapter_fail(call, TENSOR_ERR_ARGUMENT, "NCCL_COMM_BLOCKING",
                            "unset it, since no timeout can end a blocking call");
    if (!nccl_load(&nccl, s->library, s->prefix, call->message))
        return TENSOR_ERR_DEVICE;
    if (s->loopback)
        pose_as_a_host();
    else if (nccl.version >= NCCL_WITH_SHARED_GPUS)
        setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", false);
    chosen = *s;
    return TENSOR_OK;
}

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    settings s = {"libnccl.so.2", "nccl", .timeout = 60};
    tensor_status status = TENSOR_OK;
    for (int i = 0; !status && i < option_count; i++)
        status = read_option(call, &options[i], &s);
    pthread_mutex_lock(&lock);
    status = status ? status : load(call, &s);
    pthread_mutex_unlock(&lock);
    if (status || (status = tensor_port_cuda()->open(call, index, NULL, 0, info, device)))
        return status;
    const char *slash = strrchr(s.library, '/');
    adapter_describe(info, slash ? slash + 1 : s.library, nccl.version);
    /* NCCL rounds each partial result to the data's type as it passes between ranks. */
    info->accumulators[TENSOR_F16] = TENSOR_F16;
    info->accumulators[TENSOR_BF16] = TENSOR_BF16;
    return TENSOR_OK;
}

/* ---- Groups ---- */

typedef struct card {
    tensor_status status;
    char host[128], gpu[32];
    bool has_f8, may_share;
    nccl_id id; /* Rank 0's is used. */
} card;

static tensor_status fill_card(const tensor_port_call *call, nccl_group *g, card *mine)
{
    struct cudaDeviceProp properties;
    const int index = tensor_cuda_call_index(call);
    tensor_status status;
    if ((status = adapter_enter(call)) ||
        (status = adapter_check(call, cudaGetDeviceProperties(&properties, index), "the GPU")) ||
        (status = adapter_check(call, cudaDeviceGetPCIBusId(mine->gpu, sizeof mine->gpu, index),
                                "cudaDeviceGetPCIBusId")) ||
        (status = adapter_check(call, cudaStreamCreate(&g->stream), "cudaStreamCreate")) ||
        (status = adapter_check(call, cudaMalloc(&g->token, 1), "cudaMalloc")))
        return status;
    const char *host = getenv("NCCL_HOSTID");
    if (host)
        snprintf(mine->host, sizeof mine->host, "%s", host);
    else
        gethostname(mine->host, sizeof mine->host - 1);
    mine->has_f8 = nccl.version >= NCCL_WITH_F8 && properties.major >= 9;
    mine->may_share = nccl.version >= NCCL_WITH_SHARED_GPUS && is_on("NCCL_MULTI_RANK_GPU_ENABLE");
    return g->rank ? TENSOR_OK : nccl_check(call, nccl.GetUniqueId(&mine->id), "ncclGetUniqueId");
}

/* Every rank sees the same cards, so all of them enter NCCL or none does. */
static tensor_status read_cards(const tensor_port_call *call, nccl_group *g, const card *cards)
{
    bool shared = false, may_share = true;
    for (const card *c = cards; c < cards + g->ranks; c++) {
        if (c->status)
            return adapter_fail(call, TENSOR_ERR_DEVICE, "creating a group", "another rank failed");
        g->has_f8 &= c->has_f8;
        may_share &= c->may_share;
        for (const card *other = cards; other < c; other++)
            shared |= strcmp(c->host, other->host) == 0 && strcmp(c->gpu, other->gpu) == 0;
    }
    if (shared && !may_share)
        g->lack = "ranks that share a GPU, without NCCL 2.30's support or the option loopback=on";
    g->id = cards[0].id;
    return TENSOR_OK;
}

/* The library's timeout does not reach into group_create(). */
static tensor_status join(const tensor_port_call *call, nccl_group *g)
{
    const double deadline = MPI_Wtime() + chosen.timeout;
    nccl_operation *joining;
    int32_t done = false;
    tensor_status status = operation_start(call, g, NULL, &joining);
    while (!status && !(status = operation_poll(call, joining, &done)) && !done) {
        if (MPI_Wtime() > deadline) {
            operation_abort(joining);
            snprintf(call->message, TENSOR_MESSAGE_SIZE,
                     "NCCL made no communicator in %g s; the option timeout=SECONDS sets that",
                     chosen.timeout);
            return TENSOR_ERR_DEVICE;
        }
        usleep(100);
    }
    return status;
}

static void group_destroy(const tensor_port_call *call, void *opaque)
{
    nccl_group *g = opaque;
    adapter_enter(call);
    communicator_end(g);
    /* A failed group may have messages on their way, which must reach no later communicator. */
    if (g->mpi != MPI_COMM_NULL && !g->failure)
        MPI_Comm_free(&g->mpi);
    if (g->stream)
        (void)cudaStreamDestroy(g->stream);
    if (g->token)
        (void)cudaFree(g->token);
    free(g);
}

static tensor_status group_create(const tensor_port_call *call, const tensor_port_group *setup,
                                  void **made)
{
    nccl_group *g = malloc(sizeof *g);
    card *cards = calloc(setup->ranks, sizeof *cards), mine = {0};
    if (!g || !cards) {
        free(g);
        free(cards);
        return adapter_fail(call, TENSOR_ERR_MEMORY, "creating a group", "out of host memory");
    }
    *g = (nccl_group){setup->rank, setup->ranks, .has_f8 = true, .mpi = MPI_COMM_NULL,
                      .call = {call->device, NULL, g->message}};
    mine.status = fill_card(call, g, &mine);
    tensor_status status = setup->allgather(setup->context, &mine, cards, sizeof mine);
    if (!status)
        status = mine.status ? mine.status : read_cards(call, g, cards);
    free(cards);
    if (!status && !g->lack && !(status = mpi_group_join(call, setup, &g->mpi)))
        status = join(call, g);
    if (status) {
        char ignored[TENSOR_MESSAGE_SIZE];
        group_destroy(&(tensor_port_call){call->device, call->stream, ignored}, g);
    } else {
        *made = g;
    }
    return status;
}

/* ---- The table ---- */

static tensor_status collective_check(const tensor_port_call *call, void *group,
                                      const tensor_port_collective *request)
{
    const char *what = nccl_lack(group, request);
    return what ? adapter_refuse(call, what) : TENSOR_OK;
}

static tensor_status collective_start(const tensor_port_call *call, void *group,
                                      const tensor_port_collective *request, void **operation)
{
    nccl_operation *made = NULL;
    const tensor_status status = operation_start(call, group, request, &made);
    *operation = made;
    return status;
}

static tensor_status collective_poll(const tensor_port_call *call, void *group, void *operation,
                                     int32_t *done)
{
    (void)group;
    return operation_poll(call, operation, done);
}

static void collective_abort(const tensor_port_call *call, void *group, void *operation)
{
    (void)call, (void)group;
    operation_abort(operation);
}

const tensor_port *tensor_port_entry(void)
{
    static tensor_port table;
    table = adapter_table("nccl");
    table.open = open_device;
    table.group_create = group_create;
    table.group_destroy = group_destroy;
    table.collective_check = collective_check;
    table.collective_start = collective_start;
    table.collective_poll = collective_poll;
    table.collective_abort = collective_abort;
    return &table;
}
