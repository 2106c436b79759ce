/* The drop-in: MPI's blocking reductions, made by libtensor. docs/drop-in.md describes it.
 *
 * A call is *served* by libtensor or *passed on* to MPI, and all its ranks must choose alike.
 *
 *   calls.c, fortran.c   MPI's names
 *   serve.c              the course of one call
 *   types.c              MPI's types and operations as libtensor's
 *   memory.c             whether a buffer is on the host
 *   operands.c           MPI's buffers as tensors
 *   vote.c               how ranks compare their choices through MPI
 *   engines.c            the libtensor communicator behind each of MPI's
 *   errors.c, report.c   what the user is told
 *   life.c               the start and the end of MPI
 */
#ifndef TENSOR_PMPI_DROPIN_H
#define TENSOR_PMPI_DROPIN_H

#include <tensor/comm.h>

typedef enum dropin_kind {
    DROPIN_ALLREDUCE,
    DROPIN_REDUCE,
    DROPIN_REDUCE_SCATTER,
    DROPIN_REDUCE_SCATTER_BLOCK,
    DROPIN_SCAN,
    DROPIN_EXSCAN,
    DROPIN_KINDS
} dropin_kind;

/* What became of a call, or why it is passed on. */
typedef enum dropin_reason {
    DROPIN_SERVED,
    DROPIN_FAILED,
    /* The communicator decides these, so they are the same on all ranks. */
    DROPIN_INTERCOMM,
    DROPIN_ONE_RANK,
    DROPIN_OTHER_WORLD,
    DROPIN_LIMIT,
    DROPIN_NO_RESOURCES,
    DROPIN_FINALIZING,
    /* The arguments decide these. It is an error if the ranks differ. */
    DROPIN_OPERATION,
    DROPIN_TYPE,
    DROPIN_PAIRING,
    DROPIN_BAD_COUNT,
    DROPIN_BAD_ROOT,
    DROPIN_BAD_BUFFER,
    /* One rank may meet these alone, and then all pass the call on. */
    DROPIN_OVERLAP,
    DROPIN_DEVICE,
    DROPIN_NO_MEMORY,
    DROPIN_REASONS
} dropin_reason;

/* What a function returns in place of an MPI error code, if the call is to be passed on. */
enum { DROPIN_PASS = -1 };

/* A call's arguments, as MPI got them. */
typedef struct dropin_call {
    dropin_kind kind;
    const void *send;
    void *receive;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
    int root;
    const int *counts; /* MPI_Reduce_scatter has one of these two. */
    const MPI_Count *large_counts;
} dropin_call;

/* Returns DROPIN_PASS, or else an error code for which the handler has been called. */
int dropin_serve(const dropin_call *call);

/* ---- types.c ---- */

typedef struct dropin_arithmetic {
    tensor_dtype dtype;
    tensor_reduction reduction;
    int lanes;  /* Elements of `dtype` in one of MPI's: two for a complex number. */
    int size;   /* Of one lane, in bytes. */
    bool truth; /* Each input must first become 0 or 1. */
} dropin_arithmetic;

void dropin_types_start(void);
dropin_reason dropin_translate(dropin_arithmetic *arithmetic, MPI_Datatype type, MPI_Op op);

/* ---- memory.c ---- */

static inline unsigned dropin_hash(uint64_t value)
{
    return (unsigned)(value * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

void dropin_memory_start(void);
/* `side` is 0 for an input and 1 for an output, so that the two never displace each other. */
bool dropin_is_on_host(const void *data, int side);

/* ---- operands.c ---- */

enum { DROPIN_WRAPS = 16, DROPIN_SMALL_BYTES = 256 };

/* What an engine keeps between calls for its inputs, or for its outputs. */
typedef struct dropin_side {
    struct dropin_wrap {
        const void *data;
        int64_t count;
        tensor_dtype dtype;
        int lanes;
        tensor_t *tensor;
    } wraps[DROPIN_WRAPS];
    uint64_t small[DROPIN_SMALL_BYTES / 8]; /* Holds a short copy. */
} dropin_side;

typedef struct dropin_operand {
    char *data; /* The program's buffer. */
    int64_t count, bytes;
    bool used;  /* Whether this rank has such an operand. */
    char *copy; /* If not null, the tensor is this and not `data`. */
    tensor_t *tensor;
} dropin_operand;

typedef struct dropin_operands {
    dropin_arithmetic arithmetic;
    dropin_operand in, out;
    bool uneven;    /* A reduce_scatter whose ranks get different counts. */
    bool displaced; /* In place, in a way that libtensor's calls are not. */
} dropin_operands;

/* The count that a reduce_scatter gives to a rank. */
int64_t dropin_count_for(const dropin_call *call, int rank);
/* All that a rank can decide alone. It allocates nothing. */
dropin_reason dropin_examine(dropin_operands *operands, const dropin_call *call, int rank,
                             int ranks);
/* Makes the tensors. `sides` has one for the input and one for the output. */
dropin_reason dropin_bind(dropin_operands *operands, dropin_side *sides);
/* Follows dropin_bind(). With `deliver`, the result is in the program's buffer afterwards. */
void dropin_unbind(const dropin_operands *operands, bool deliver);
void dropin_side_clear(dropin_side *side);

/* ---- vote.c ---- */

enum { DROPIN_MOST_BALLOTS = 4 };

/* Replaces each value by the least that any rank has. Returns an error code for which the handler
 * has been called. */
int dropin_least(const dropin_call *call, int64_t *values, int count);
/* Turns this rank's reason into that of all ranks. It is an error if their arguments differ. */
int dropin_vote(const dropin_call *call, int rank, dropin_reason *reason);

/* ---- engines.c ---- */

/* Serves one MPI communicator at a time. Without `comm`, it says why no call is served. */
typedef struct dropin_engine {
    tensor_comm *comm;
    dropin_reason reason;
    int rank, ranks;
    unsigned calls;
    int64_t *splits;    /* One for each rank. */
    dropin_side *sides; /* Two. */

    /* The rest is engines.c's. */
    MPI_Group group;
    int64_t id; /* The same on all its ranks, and not that of another engine of this group. */
    _Atomic bool idle;
    struct dropin_engine *next;
} dropin_engine;

void dropin_engines_start(void);
void dropin_engines_finish(void);
/* Null if the communicator has none yet. Returns MPI's code. */
int dropin_engine_find(dropin_engine **engine, MPI_Comm comm);
/* Collective. Gives the call's communicator an engine. Returns a code as dropin_least() does. */
int dropin_engine_attach(dropin_engine **engine, const dropin_call *call, int rank, int ranks);
/* After a timeout or an MPI error, the ranks are no longer at the same call. */
void dropin_engine_break(MPI_Comm comm);

/* ---- errors.c and report.c ---- */

extern const char *const dropin_kind_names[DROPIN_KINDS];
extern const char *const dropin_reason_texts[DROPIN_REASONS];

/* Calls the communicator's handler with a code of that class and message, and returns the code. */
int dropin_raise(const dropin_call *call, int error_class, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int dropin_class_of(tensor_status status);

void dropin_report_start(void);
void dropin_count(dropin_kind kind, dropin_reason reason);
void dropin_report_print(void);

/* ---- life.c ---- */

/* Whether MPI is between its start and its end. The first time that it is, the drop-in starts. */
bool dropin_is_running(void);
/* Seconds, or INFINITY. */
double dropin_timeout(void);
void dropin_options(tensor_comm_options *options);

#endif
