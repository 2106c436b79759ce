/* The part of NCCL's binary interface that the adapter uses. It is declared here so that any
 * library with that interface can be loaded, and none is needed to build. layout.c checks it. */
#ifndef PORTS_NCCL_API_H
#define PORTS_NCCL_API_H

#include <stdbool.h>
#include <stddef.h>

/* Versions, as ncclGetVersion gives them. */
enum { NCCL_WITH_CONFIG = 21400, NCCL_WITH_F8 = 22400, NCCL_WITH_SHARED_GPUS = 23000 };

typedef enum nccl_result {
    NCCL_SUCCESS = 0,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_INVALID_ARGUMENT = 4,
    NCCL_INVALID_USAGE = 5,
    NCCL_IN_PROGRESS = 7
} nccl_result;

typedef enum nccl_op { NCCL_SUM, NCCL_PROD, NCCL_MAX, NCCL_MIN, NCCL_AVG } nccl_op;

typedef enum nccl_type {
    NCCL_I8,
    NCCL_U8,
    NCCL_I32,
    NCCL_U32,
    NCCL_I64,
    NCCL_U64,
    NCCL_F16,
    NCCL_F32,
    NCCL_F64,
    NCCL_BF16,
    NCCL_F8E4M3,
    NCCL_F8E5M2,
    NCCL_NO_TYPE
} nccl_type;

typedef struct nccl_comm nccl_comm;

typedef struct nccl_id {
    char bytes[128];
} nccl_id;

/* As it began. NCCL reads `size` bytes, and gives later members their defaults. */
typedef struct nccl_config {
    size_t size;
    unsigned magic, version;
    int blocking;
    int cluster_size; /* Fills what would be padding. */
} nccl_config;

#define NCCL_CONFIG_MAGIC 0xcafebeef
#define NCCL_UNSET (-0x7fffffff - 1)
#define NCCL_CONFIG(blocking)                                                                      \
    ((nccl_config){sizeof(nccl_config), NCCL_CONFIG_MAGIC, NCCL_WITH_CONFIG, blocking, NCCL_UNSET})

/* X(result, name without its prefix, parameters) */
/* clang-format off */
#define NCCL_FUNCTIONS(X) \
    X(nccl_result, GetVersion, (int *version)) \
    X(const char *, GetErrorString, (nccl_result result)) \
    X(const char *, GetLastError, (nccl_comm *comm)) \
    X(nccl_result, GetUniqueId, (nccl_id *id)) \
    X(nccl_result, CommInitRankConfig, \
      (nccl_comm **made, int ranks, nccl_id id, int rank, nccl_config *config)) \
    X(nccl_result, CommGetAsyncError, (nccl_comm *comm, nccl_result *state)) \
    X(nccl_result, CommAbort, (nccl_comm *comm)) \
    X(nccl_result, GroupStart, (void)) \
    X(nccl_result, GroupEnd, (void)) \
    X(nccl_result, Send, \
      (const void *in, size_t count, nccl_type type, int peer, nccl_comm *comm, void *stream)) \
    X(nccl_result, Recv, \
      (void *out, size_t count, nccl_type type, int peer, nccl_comm *comm, void *stream)) \
    X(nccl_result, Broadcast, (const void *in, void *out, size_t count, nccl_type type, \
                               int root, nccl_comm *comm, void *stream)) \
    X(nccl_result, Reduce, (const void *in, void *out, size_t count, nccl_type type, \
                            nccl_op op, int root, nccl_comm *comm, void *stream)) \
    X(nccl_result, AllReduce, (const void *in, void *out, size_t count, nccl_type type, \
                               nccl_op op, nccl_comm *comm, void *stream)) \
    X(nccl_result, ReduceScatter, (const void *in, void *out, size_t count, nccl_type type, \
                                   nccl_op op, nccl_comm *comm, void *stream)) \
    X(nccl_result, AllGather, (const void *in, void *out, size_t count, nccl_type type, \
                               nccl_comm *comm, void *stream))
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define NCCL_MEMBER(result, name, parameters) result(*name) parameters;
typedef struct nccl_api {
    NCCL_FUNCTIONS(NCCL_MEMBER)
    int version;
} nccl_api;

/* The library then stays loaded. On failure, writes TENSOR_MESSAGE_SIZE bytes at most. */
bool nccl_load(nccl_api *api, const char *library, const char *prefix, char *message);

#endif
