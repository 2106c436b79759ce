/* Faults for MPI programs, planted through PMPI. Preload pmpi-faults.so, and give every rank the
 * same FAULT='KIND key=value...'. Several faults are separated by ';'.
 *
 *   flip-send   flips one random bit of what a call sends, in a copy of the caller's buffer
 *   flip-recv   flips one random bit of what a call has received
 *   slow        holds a send back for delay=SECONDS, and for its size at rate=BYTES_PER_SECOND
 *   drop        a send never arrives; a collective never ends, nor do its communicator's later ones
 *   hang        sleeps for ever in a call
 *   stop        sends SIGSTOP to the rank, and with parent=1 first to its parent
 *   crash       the same with SIGKILL, or with signal=N
 *   hang-init   sleeps for ever in MPI_Init or MPI_Init_thread
 *   crash-last  sends SIGKILL to the rank in MPI_Finalize
 *   share-core  binds odd and even ranks to one core each, and ignores sched_yield, as a kernel may
 *
 *   host=NAME      only on this host
 *   peer=NAME      only in traffic with this host; for a collective, if the host takes part
 *   every=N        in one of N calls, at random
 *   after=SECONDS  not until so long after MPI_Init
 *   least=BYTES    only if the message, or a collective's block for one rank, is so large
 *   calls=p2p|moves|reductions|all    a barrier is a move, and MPI_Reduce_local a reduction
 *
 * A flip with a peer is a bad link in one direction: only the receiving host sees the wrong bit.
 * pmpi-calls.c has the calls that are covered. Those with a count for each rank are not.
 *
 * With PRETEND_HOSTS=N, each N consecutive ranks are a host, named n1, n2... for gethostname,
 * MPI_Get_processor_name and MPI_Comm_split_type. A rank's supervisor gets the same name.
 *
 * This file reads the environment, and knows which host each rank is on. */
#include "cluster/pmpi-faults.h"

#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

fault faults[MOST_FAULTS];
int fault_count;

static char (*hosts)[HOST_BYTES]; /* by rank in the world, if a fault has a peer */
static double started;
static bool starting; /* MPI itself must see the real host. */

static _Noreturn void refuse(const char *problem, const char *text)
{
    fprintf(stderr, "pmpi-faults: %s: '%s'\n", problem, text);
    _exit(2);
}

static double number(const char *text, double least)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < least)
        refuse("not a number in range", text);
    return value;
}

/* ---- Hosts ---- */

/* Returns 0 if hosts are real, or if no launcher started this process. */
static int pretended_host(void)
{
    static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    const char *size = getenv("PRETEND_HOSTS");
    for (int i = 0; size && *size && !starting && i < LENGTH(ranks); i++) {
        const char *rank = getenv(ranks[i]);
        if (rank)
            return (int)number(rank, 0) / (int)number(size, 1) + 1;
    }
    return 0;
}

int gethostname(char *name, size_t len)
{
    struct utsname system;
    if (uname(&system))
        return -1;
    int host = pretended_host();
    if (host)
        snprintf(system.nodename, sizeof system.nodename, "n%d", host);
    return (size_t)snprintf(name, len, "%s", system.nodename) < len ? 0 : -1;
}

int MPI_Get_processor_name(char *name, int *length)
{
    if (!pretended_host())
        return PMPI_Get_processor_name(name, length);
    gethostname(name, MPI_MAX_PROCESSOR_NAME);
    *length = (int)strlen(name);
    return MPI_SUCCESS;
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part)
{
    int host = pretended_host();
    if (!host || (type != MPI_COMM_TYPE_SHARED && type != MPI_UNDEFINED))
        return PMPI_Comm_split_type(comm, type, key, info, part);
    return PMPI_Comm_split(comm, type == MPI_UNDEFINED ? MPI_UNDEFINED : host, key, part);
}

bool is_on_host(MPI_Group group, int rank, const char *host)
{
    MPI_Group world;
    int in_world;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &rank, world, &in_world);
    PMPI_Group_free(&world);
    return in_world >= 0 && !strcmp(hosts[in_world], host);
}

static void gather_hosts(const char *own)
{
    int size;
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    hosts = allocate((size_t)size * HOST_BYTES);
    PMPI_Allgather(own, HOST_BYTES, MPI_CHAR, hosts, HOST_BYTES, MPI_CHAR, MPI_COMM_WORLD);
}

/* ---- Cores ---- */

static bool ignores_yields;

int sched_yield(void)
{
    return ignores_yields ? 0 : (int)syscall(SYS_sched_yield);
}

static void share_core(void)
{
    int rank;
    cpu_set_t allowed, chosen = {0};
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0, seen = 0; core < CPU_SETSIZE && seen <= rank % 2; core++)
        if (CPU_ISSET(core, &allowed)) {
            CPU_ZERO(&chosen);
            CPU_SET(core, &chosen);
            seen++;
        }
    sched_setaffinity(0, sizeof chosen, &chosen);
    ignores_yields = true;
}

/* ---- FAULT ---- */

static int place_in(const char *const *names, int count, const char *name, const char *problem)
{
    for (int i = 0; i < count; i++)
        if (!strcmp(names[i], name))
            return i;
    refuse(problem, name);
}

static void read_key(fault *f, char *key)
{
    static const char *const classes[] = {"all", "p2p", "moves", "reductions"};
    char *value = strchr(key, '=');
    if (!value || !value[1])
        refuse("expected key=value", key);
    *value++ = '\0';
    if (!strcmp(key, "host"))
        f->host = value;
    else if (!strcmp(key, "peer"))
        f->peer = value;
    else if (!strcmp(key, "calls"))
        f->calls = place_in(classes, LENGTH(classes), value, "unknown calls");
    else if (!strcmp(key, "every"))
        f->every = (size_t)number(value, 1);
    else if (!strcmp(key, "after"))
        f->after = number(value, 0);
    else if (!strcmp(key, "least"))
        f->least = (size_t)number(value, 0);
    else if (!strcmp(key, "rate") && f->kind == SLOW)
        f->rate = number(value, 1);
    else if (!strcmp(key, "delay") && f->kind == SLOW)
        f->delay = number(value, 0);
    else if (!strcmp(key, "parent") && (f->kind == STOP || f->kind == CRASH))
        f->parent = number(value, 0) != 0;
    else if (!strcmp(key, "signal") && f->kind == CRASH)
        f->signal = (int)number(value, 1);
    else
        refuse("this kind of fault has no such key", key);
}

static fault read_fault(const char *kind, char *keys)
{
    static const char *const kinds[] = {"flip-send",  "flip-recv", "slow",  "drop",
                                        "hang",       "stop",      "crash", "hang-init",
                                        "crash-last", "share-core"};
    fault f = {.kind = place_in(kinds, LENGTH(kinds), kind, "unknown fault"), .every = 1};
    f.signal = f.kind == STOP ? SIGSTOP : SIGKILL;
    for (char *key; (key = strtok_r(NULL, " \t\n", &keys));)
        read_key(&f, key);
    if (f.kind == SLOW && f.rate == 0 && f.delay == 0)
        refuse("expected rate or delay", kind);
    /* A broadcast has one buffer for all receivers, so a link's flip is made at its far end. */
    if (f.kind == FLIP_SEND && f.peer) {
        const char *sender = f.host;
        f.kind = FLIP_RECV;
        f.host = f.peer;
        f.peer = sender;
    }
    return f;
}

/* Keeps the faults of this host. Returns whether any host has one with a peer. */
static bool read_faults(const char *own)
{
    static char text[4096];
    const char *given = getenv("FAULT");
    if (given && (size_t)snprintf(text, sizeof text, "%s", given) >= sizeof text)
        refuse("FAULT is too long", given);
    bool peers = false;
    for (char *rest = text, *one; (one = strsep(&rest, ";"));) {
        char *keys, *kind = strtok_r(one, " \t\n", &keys);
        if (!kind)
            continue;
        fault f = read_fault(kind, keys);
        peers |= f.peer != NULL;
        if (fault_count == MOST_FAULTS)
            refuse("too many faults", given);
        if (!f.host || !strcmp(f.host, own))
            faults[fault_count++] = f;
    }
    return peers;
}

/* ---- Starting and ending ---- */

double seconds_since_init(void)
{
    return PMPI_Wtime() - started;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    char own[HOST_BYTES] = "";
    gethostname(own, sizeof own);
    bool peers = read_faults(own);
    for (int i = 0; i < fault_count; i++)
        if (faults[i].kind == HANG_INIT && !random_below(faults[i].every))
            hang();
    starting = true;
    int error = PMPI_Init_thread(argc, argv, required, provided);
    starting = false;
    if (error)
        return error;
    if (peers)
        gather_hosts(own);
    for (int i = 0; i < fault_count; i++)
        if (faults[i].kind == SHARE_CORE)
            share_core();
    prepare_effects();
    started = PMPI_Wtime();
    return MPI_SUCCESS;
}

int MPI_Init(int *argc, char ***argv)
{
    int provided;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int MPI_Finalize(void)
{
    for (int i = 0; i < fault_count; i++)
        if (faults[i].kind == CRASH_LAST)
            raise(SIGKILL);
    return PMPI_Finalize();
}
