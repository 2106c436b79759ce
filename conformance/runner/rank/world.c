#include "world.h"

#include "post.h"
#include "runner/hosts/transport.h"
#include "supervisor.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size = 1, local_rank;
static bool has_threads;

typedef char host_name[65];
static char *names; /* As a host list. Null until they are known. */
static layout places;

bool world_has_threads(void)
{
    return has_threads;
}

int world_rank(void)
{
    return rank;
}

int world_size(void)
{
    return size;
}

int world_local_rank(void)
{
    return local_rank;
}

const char *world_host(int of_rank)
{
    static host_name own;
    if (names)
        return layout_name(&places, of_rank);
    if (!*own && (gethostname(own, sizeof own - 1) || !*own))
        snprintf(own, sizeof own, "unnamed");
    return of_rank == rank ? own : "an unknown host";
}

/* Collective, unless the world is this process alone. */
static void learn_hosts(void)
{
    host_name *gathered = allocate(size * sizeof *gathered), own = "";
    free(names);
    names = NULL;
    layout_free(&places);
    json_t *valid = json_text(world_host(rank));
    snprintf(own, sizeof own, "%s", json_string_value(valid));
    json_decref(valid);
    world_allgather(own, gathered, sizeof own);
    const char **each = allocate(size * sizeof *each);
    for (int i = 0; i < size; i++)
        each[i] = gathered[i];
    names = host_list(each, size);
    places = layout_of(names);
    free(each);
    free(gathered);
}

const char *world_hosts(void)
{
    if (!names)
        learn_hosts();
    return names;
}

const layout *world_layout(void)
{
    world_hosts();
    return &places;
}

const char *world_transport(void)
{
    const layout *l = world_layout();
    return mpi_transport(l->host_count > 1, l->hosts[l->host_of[rank]].count > 1);
}

circle world_circle(void)
{
    return (circle){size, rank, NULL};
}

void world_broadcast(void *bytes, size_t length, int root)
{
    post_broadcast(world_circle(), bytes, length, root);
}

void world_allgather(const void *mine, void *all, size_t length)
{
    post_allgather(world_circle(), mine, all, length);
}

double world_max(double value)
{
    post_largest(world_circle(), &value, 1);
    return value;
}

/* The main thread holds this except in the suite's own time, when it makes no MPI call. */
static pthread_mutex_t using_mpi = PTHREAD_MUTEX_INITIALIZER;
static bool has_heartbeat;
static int own_depth;
static double last_sign; /* When the other ranks last had reason to think this one alive. */

void own_time_begin(void)
{
    if (own_depth++)
        return;
    watch_paused(true);
    if (has_heartbeat) {
        last_sign = seconds_now();
        pthread_mutex_unlock(&using_mpi);
    }
}

void own_time_end(void)
{
    if (--own_depth)
        return;
    if (has_heartbeat)
        pthread_mutex_lock(&using_mpi);
    watch_paused(false);
}

#ifdef HAVE_MPI

#define HEARTBEAT_TAG 1
#define WORLD_TAG 2
#define TEAM_TAG 3
#define MICROSECONDS_BETWEEN_LOOKS 200000

static MPI_Comm world = MPI_COMM_NULL;

MPI_Comm world_comm(void)
{
    return world;
}

const char *mpi_version(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}

/* While the suite's own work keeps this rank, a thread tells the others that it has not hung. */
static void *beat(void *unused)
{
    for (;; usleep(MICROSECONDS_BETWEEN_LOOKS)) {
        if (pthread_mutex_trylock(&using_mpi))
            continue;
        if (seconds_now() - last_sign > watch_seconds() / 2) {
            for (int other = 0; other < size; other++)
                if (other != rank)
                    MPI_Send(NULL, 0, MPI_BYTE, other, HEARTBEAT_TAG, world);
            last_sign = seconds_now();
        }
        pthread_mutex_unlock(&using_mpi);
    }
    return unused;
}

static void hear_heartbeats(void)
{
    MPI_Status status;
    for (int heard; MPI_Iprobe(MPI_ANY_SOURCE, HEARTBEAT_TAG, world, &heard, &status), heard;) {
        MPI_Recv(NULL, 0, MPI_BYTE, status.MPI_SOURCE, HEARTBEAT_TAG, world, MPI_STATUS_IGNORE);
        watch_waiting(true);
    }
}

void world_join(bool watched, bool threaded)
{
    MPI_Comm host;
    int provided;
    watch_stage(IN_MPI_INIT);
    MPI_Init_thread(NULL, NULL,
                    threaded  ? MPI_THREAD_MULTIPLE
                    : watched ? MPI_THREAD_SERIALIZED
                              : MPI_THREAD_SINGLE,
                    &provided);
    watch_stage(PAST_MPI_INIT);
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    check_world_size(size);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_free(&host);
    learn_hosts();
    watch_stage(NOT_STARTING);
    has_threads = threaded && world_max(provided < MPI_THREAD_MULTIPLE) == 0;

    pthread_t thread;
    pthread_mutex_lock(&using_mpi);
    has_heartbeat = watched && size > 1 && provided >= MPI_THREAD_SERIALIZED &&
                    pthread_create(&thread, NULL, beat, NULL) == 0 && pthread_detach(thread) == 0;
}

void world_leave(void)
{
    if (world == MPI_COMM_NULL)
        return;
    world_barrier();
    hear_heartbeats();
    watch_waiting(false);
    MPI_Finalize();
}

/* Some MPIs spin while they block, which starves the other ranks when they outnumber the cores. */
static void finish(MPI_Request *request)
{
    enum { TESTS_BETWEEN_PROBES = 64 };
    watch_waiting(true);
    int done = 0;
    for (unsigned tests = 1; MPI_Test(request, &done, MPI_STATUS_IGNORE), !done; tests++) {
        if (tests % TESTS_BETWEEN_PROBES == 0)
            hear_heartbeats();
        sched_yield();
    }
    watch_waiting(false);
}

void world_exchange(bool in_team, int to, const void *sent, int from, void *received, size_t length)
{
    const int tag = in_team ? TEAM_TAG : WORLD_TAG;
    MPI_Request receiving = MPI_REQUEST_NULL, sending = MPI_REQUEST_NULL;
    if (from >= 0)
        MPI_Irecv(received, (int)length, MPI_BYTE, from, tag, world, &receiving);
    if (to >= 0)
        MPI_Isend(sent, (int)length, MPI_BYTE, to, tag, world, &sending);
    finish(&receiving);
    finish(&sending);
}

#else

const char *mpi_version(void)
{
    return NULL;
}

void world_join(bool watched, bool threaded)
{
    (void)watched, (void)threaded;
    check_world_size(size);
}

void world_leave(void)
{
}

void world_exchange(bool in_team, int to, const void *sent, int from, void *received, size_t length)
{
    (void)in_team, (void)to, (void)sent, (void)from, (void)received, (void)length;
}

#endif
