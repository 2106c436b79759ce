/* The libtensor communicator behind each of MPI's.
 *
 * An engine is an attribute of the communicator, and is not copied to a duplicate. When the
 * communicator is freed its engine becomes idle, and may then serve another with the same ranks.
 * That spares programs with many short-lived communicators the cost of setting up. */
#include "dropin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Each engine takes two of MPI's communicators, and MPICH has about 2,000 for the whole program. */
enum { DEFAULT_MOST_ENGINES = 256, MOST_IDLE = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static dropin_engine *engines; /* The newest first. */
static int64_t last_id;
static bool finished;

static int key = MPI_KEYVAL_INVALID;
static dropin_engine *of_world; /* It is never freed, so it needs no attribute. */

/* What communicators have that are not served. */
static dropin_engine refusals[] = {
    [DROPIN_FAILED] = {.reason = DROPIN_FAILED},
    [DROPIN_OTHER_WORLD] = {.reason = DROPIN_OTHER_WORLD},
    [DROPIN_LIMIT] = {.reason = DROPIN_LIMIT},
    [DROPIN_NO_RESOURCES] = {.reason = DROPIN_NO_RESOURCES},
    [DROPIN_FINALIZING] = {.reason = DROPIN_FINALIZING},
};

/* A communicator that this thread is freeing. The program's callbacks may still reduce on it, when
 * its attributes are half gone, so its engine is here instead. */
typedef struct departure {
    MPI_Comm comm;
    dropin_engine *engine;
    struct departure *outer;
} departure;

static _Thread_local departure *departures;

/* ---- Finding ---- */

/* Where a communicator's engine is kept, or null for an attribute. */
static dropin_engine **place_of(MPI_Comm comm)
{
    if (comm == MPI_COMM_WORLD)
        return &of_world;
    for (departure *leaving = departures; leaving; leaving = leaving->outer)
        if (leaving->comm == comm)
            return &leaving->engine;
    return NULL;
}

int dropin_engine_find(dropin_engine **engine, MPI_Comm comm)
{
    dropin_engine **place = place_of(comm);
    int found = 0;
    const int code = place ? MPI_SUCCESS : PMPI_Comm_get_attr(comm, key, engine, &found);
    if (!found)
        *engine = place ? *place : NULL;
    return code;
}

static int assign(MPI_Comm comm, dropin_engine *engine)
{
    dropin_engine **place = place_of(comm);
    if (!place)
        return PMPI_Comm_set_attr(comm, key, engine);
    *place = engine;
    return MPI_SUCCESS;
}

void dropin_engine_break(MPI_Comm comm)
{
    dropin_engine *engine;
    dropin_engine_find(&engine, comm);
    if (engine && engine->comm)
        engine->reason = DROPIN_FAILED;
    assign(comm, &refusals[DROPIN_FAILED]);
}

/* ---- Freeing ---- */

static void destroy(dropin_engine *engine)
{
    tensor_comm_free(engine->comm);
    for (int side = 0; side < 2; side++)
        dropin_side_clear(&engine->sides[side]);
    PMPI_Group_free(&engine->group);
    free(engine);
}

/* Frees all idle engines but the newest few. Ranks need not agree on which. One that has failed
 * stays, since MPI may still use its memory. */
static void trim(int most_idle)
{
    dropin_engine *doomed = NULL;
    pthread_mutex_lock(&lock);
    for (dropin_engine **link = &engines, *engine; (engine = *link);) {
        if (engine->idle && !engine->reason && most_idle-- <= 0) {
            *link = engine->next;
            engine->next = doomed;
            doomed = engine;
        } else {
            link = &engine->next;
        }
    }
    pthread_mutex_unlock(&lock);
    for (dropin_engine *next; doomed; doomed = next) {
        next = doomed->next;
        destroy(doomed);
    }
}

/* MPICH may call this later than MPI_Comm_free, from inside any call, so it takes no lock. */
static int deleted(MPI_Comm comm, int its_key, void *engine, void *extra)
{
    (void)its_key, (void)extra;
    if (!place_of(comm))
        ((dropin_engine *)engine)->idle = true;
    return MPI_SUCCESS;
}

int MPI_Comm_free(MPI_Comm *comm)
{
    if (!comm || *comm == MPI_COMM_NULL || !dropin_is_running() || place_of(*comm))
        return PMPI_Comm_free(comm);
    departure leaving = {*comm, NULL, departures};
    int code = dropin_engine_find(&leaving.engine, *comm);
    if (code)
        return code;
    departures = &leaving;
    if (leaving.engine)
        PMPI_Comm_delete_attr(*comm, key);
    code = PMPI_Comm_free(comm);
    departures = leaving.outer;
    if (leaving.engine && code) {
        assign(leaving.comm, leaving.engine);
    } else if (leaving.engine) {
        leaving.engine->idle = true;
        trim(MOST_IDLE);
    }
    return code;
}

/* ---- Setting up ---- */

/* A communicator of the same ranks, or MPI_COMM_NULL. libtensor duplicates what it is given, which
 * for the program's own communicator would run the callbacks that copy its attributes. */
static MPI_Comm bare_copy(MPI_Comm comm)
{
    MPI_Group group;
    MPI_Errhandler programs;
    MPI_Comm copy;
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_get_errhandler(comm, &programs);
    PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    const int code = PMPI_Comm_create(comm, group, &copy);
    PMPI_Comm_set_errhandler(comm, programs);
    PMPI_Errhandler_free(&programs);
    PMPI_Group_free(&group);
    return code ? MPI_COMM_NULL : copy;
}

/* Sets `engine->comm` on all ranks or on none. A lack of resources is no error. */
static int open_comm(dropin_engine *engine, const dropin_call *call)
{
    MPI_Comm copy = bare_copy(call->comm);
    int64_t copied = copy != MPI_COMM_NULL;
    int code = dropin_least(call, &copied, 1);
    tensor_status status = TENSOR_OK;
    char cause[MPI_MAX_ERROR_STRING];
    if (!code && copied) {
        tensor_comm_options options;
        dropin_options(&options);
        status = tensor_comm_new(&engine->comm, copy, &options);
        snprintf(cause, sizeof cause, "%s", tensor_last_error());
    }
    if (status == TENSOR_ERR_TIMEOUT) {
        dropin_engine_break(call->comm);
        return dropin_raise(call, MPI_ERR_OTHER, "%s", cause);
    }
    if (copy != MPI_COMM_NULL)
        PMPI_Comm_free(&copy);
    if (!status)
        return code;
    /* Only the rank at fault can tell a bad setting from a lack of resources. */
    int64_t is_error = status == TENSOR_ERR_ARGUMENT || status == TENSOR_ERR_MISMATCH;
    code = dropin_least(call, &is_error, 1);
    return code || !is_error ? code : dropin_raise(call, dropin_class_of(status), "%s", cause);
}

/* TENSOR_PMPI_COMMS, or a negative number if that is bad. */
static long most_engines(void)
{
    const char *text = getenv("TENSOR_PMPI_COMMS");
    if (!text || !*text)
        return DEFAULT_MOST_ENGINES;
    char *end;
    const long most = strtol(text, &end, 10);
    return *end ? -1 : most;
}

/* What each rank brings to the vote on an engine. */
enum { SPARE_ID, MINUS_SPARE_ID, NEW_ID, VERDICT };
enum { BAD_LIMIT = -1, NO_OBJECTION = DROPIN_REASONS };

/* An engine would keep two jobs connected, so that neither could end before the other. It is enough
 * that each rank looks for rank 0. */
static bool starts_in_another_world(MPI_Group group)
{
    MPI_Group world;
    int first = 0, there = 0;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &first, world, &there);
    PMPI_Group_free(&world);
    return there == MPI_UNDEFINED;
}

static int64_t objection(const dropin_engine *fresh, long busy)
{
    const long most = most_engines();
    if (most < 0)
        return BAD_LIMIT;
    if (finished)
        return DROPIN_FINALIZING;
    if (!fresh)
        return DROPIN_NO_RESOURCES;
    if (starts_in_another_world(fresh->group))
        return DROPIN_OTHER_WORLD;
    return busy < most ? NO_OBJECTION : DROPIN_LIMIT;
}

/* Takes the newest idle engine with the ranks of `fresh`, if there is one, and fills in the votes.
 */
static dropin_engine *propose(int64_t *votes, const dropin_engine *fresh, int rank)
{
    dropin_engine *spare = NULL;
    long busy = 0;
    pthread_mutex_lock(&lock);
    for (dropin_engine *engine = engines; engine && fresh; engine = engine->next) {
        int likeness = MPI_UNEQUAL;
        if (!engine->idle)
            busy++;
        else if (!spare && !engine->reason)
            PMPI_Group_compare(engine->group, fresh->group, &likeness);
        if (likeness == MPI_IDENT) {
            spare = engine;
            spare->idle = false;
        }
    }
    votes[NEW_ID] = rank ? INT64_MAX : ++last_id;
    pthread_mutex_unlock(&lock);
    votes[SPARE_ID] = spare ? spare->id : 0;
    votes[MINUS_SPARE_ID] = -votes[SPARE_ID];
    votes[VERDICT] = objection(fresh, busy);
    return spare;
}

/* One block has the engine, its sides and its splits. */
static dropin_engine *allocate(MPI_Comm comm, int rank, int ranks)
{
    dropin_engine *engine =
        calloc(1, sizeof *engine + 2 * sizeof(dropin_side) + (size_t)ranks * sizeof(int64_t));
    if (!engine)
        return NULL;
    engine->rank = rank;
    engine->ranks = ranks;
    engine->sides = (dropin_side *)(engine + 1);
    engine->splits = (int64_t *)(engine->sides + 2);
    PMPI_Comm_group(comm, &engine->group);
    return engine;
}

int dropin_engine_attach(dropin_engine **engine, const dropin_call *call, int rank, int ranks)
{
    trim(MOST_IDLE);
    int64_t votes[DROPIN_MOST_BALLOTS];
    dropin_engine *fresh = allocate(call->comm, rank, ranks);
    dropin_engine *spare = propose(votes, fresh, rank);
    int code = dropin_least(call, votes, DROPIN_MOST_BALLOTS);
    if (!code && votes[VERDICT] == BAD_LIMIT)
        code = dropin_raise(call, MPI_ERR_ARG, "TENSOR_PMPI_COMMS is not a number of 0 or more");

    if (code || !fresh || votes[VERDICT] != NO_OBJECTION) {
        *engine = code ? NULL : &refusals[votes[VERDICT]];
    } else if (spare && votes[SPARE_ID] == -votes[MINUS_SPARE_ID]) {
        *engine = spare;
    } else {
        code = open_comm(fresh, call);
        *engine = fresh->comm ? fresh : &refusals[DROPIN_NO_RESOURCES];
    }

    if (spare && *engine != spare)
        spare->idle = true;
    if (fresh && *engine != fresh) {
        destroy(fresh);
    } else if (fresh) {
        fresh->id = votes[NEW_ID];
        pthread_mutex_lock(&lock);
        fresh->next = engines;
        engines = fresh;
        pthread_mutex_unlock(&lock);
    }
    return code ? code : assign(call->comm, *engine);
}

/* ---- The start and the end ---- */

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first. libtensor sets
 * one with its first communicator, and waits in it for the other ranks. If that came before one of
 * the program's on some ranks and after it on others, a collective in the program's would hang. So
 * a communicator is made at once, which makes libtensor's attribute the last to go. */
void dropin_engines_start(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, deleted, &key, NULL);
    tensor_comm_options options;
    tensor_comm *first;
    dropin_options(&options);
    options.transport = TENSOR_TRANSPORT_MESSAGES;
    options.chunk_bytes = 64;
    MPI_Comm self = bare_copy(MPI_COMM_SELF);
    if (!tensor_comm_new(&first, self, &options))
        tensor_comm_free(first);
    if (self != MPI_COMM_NULL)
        PMPI_Comm_free(&self);
}

/* Engines in use stay, for the callbacks of MPI_COMM_WORLD's attributes. */
void dropin_engines_finish(void)
{
    trim(0);
    finished = true;
}
