/* The rules of docs/spec.md, which cases cite. */
#ifndef CONFORM_RULES_H
#define CONFORM_RULES_H

#include "edition.h"

#include <stdbool.h>
#include <stdint.h>

/* X(ID, name, the edition that brought it) */
#define RULE_LIST(X)                                                                               \
    X(MEMORY_BOUNDS, "memory.bounds", 1_0)                                                         \
    X(MEMORY_INPUTS, "memory.inputs", 1_0)                                                         \
    X(TENSOR_SHAPE, "tensor.shape", 1_0)                                                           \
    X(TENSOR_SIZE, "tensor.size", 1_0)                                                             \
    X(TENSOR_RESIZE, "tensor.resize", 1_0)                                                         \
    X(TENSOR_COPY, "tensor.copy", 1_0)                                                             \
    X(TENSOR_FILL, "tensor.fill", 1_0)                                                             \
    X(TENSOR_DIVIDE, "tensor.divide", 1_0)                                                         \
    X(TENSOR_SCALE, "tensor.scale", 1_0)                                                           \
    X(TENSOR_ASYNC_COPY, "tensor.async-copy", 1_0)                                                 \
    X(TENSOR_ERROR, "tensor.error", 1_0)                                                           \
    X(POOL_REQUEST, "pool.request", 1_0)                                                           \
    X(POOL_SIZE, "pool.size", 1_0)                                                                 \
    X(POOL_SAME, "pool.same", 1_0)                                                                 \
    X(POOL_CEIL, "pool.ceil", 1_0)                                                                 \
    X(POOL_EMPTY_WINDOW, "pool.empty-window", 1_0)                                                 \
    X(POOL_PADDING, "pool.padding", 1_0)                                                           \
    X(POOL_DIVISOR, "pool.divisor", 1_0)                                                           \
    X(POOL_GLOBAL, "pool.global", 1_0)                                                             \
    X(POOL_ADAPTIVE, "pool.adaptive", 1_0)                                                         \
    X(POOL_MAX, "pool.max", 1_0)                                                                   \
    X(POOL_INDEX, "pool.index", 1_0)                                                               \
    X(POOL_ACCUMULATE, "pool.accumulate", 1_0)                                                     \
    X(POOL_ORDER, "pool.order", 1_0)                                                               \
    X(POOL_ACCURACY, "pool.accuracy", 1_1)                                                         \
    X(POOL_INTEGER, "pool.integer", 1_0)                                                           \
    X(POOL_LP, "pool.lp", 1_0)                                                                     \
    X(POOL_UNPOOL, "pool.unpool", 1_0)                                                             \
    X(POOL_BACKWARD, "pool.backward", 1_0)                                                         \
    X(POOL_EMPTY, "pool.empty", 1_0)                                                               \
    X(COLL_RESULT, "coll.result", 1_0)                                                             \
    X(COLL_REDUCTIONS, "coll.reductions", 1_0)                                                     \
    X(COLL_SCALE, "coll.scale", 1_0)                                                               \
    X(COLL_SPLIT, "coll.split", 1_0)                                                               \
    X(COLL_WRAP, "coll.wrap", 1_0)                                                                 \
    X(COLL_MIN_MAX, "coll.min-max", 1_0)                                                           \
    X(COLL_AVERAGE, "coll.average", 1_0)                                                           \
    X(COLL_ACCUMULATE, "coll.accumulate", 1_0)                                                     \
    X(COLL_IDENTICAL, "coll.identical", 1_0)                                                       \
    X(COLL_ORDER, "coll.order", 1_0)                                                               \
    X(COLL_AGREE, "coll.agree", 1_0)                                                               \
    X(COLL_TIMEOUT, "coll.timeout", 1_0)                                                           \
    X(COLL_PROGRESS, "coll.progress", 1_0)                                                         \
    X(COLL_EMPTY, "coll.empty", 1_0)                                                               \
    X(COLL_STRIDES, "coll.strides", 1_0)                                                           \
    X(COLL_LARGE, "coll.large", 1_0)                                                               \
    X(MEMORY_OUTPUTS, "memory.outputs", 1_1)                                                       \
    X(CALL_HISTORY, "call.history", 1_1)                                                           \
    X(CALL_CONCURRENT, "call.concurrent", 1_1)                                                     \
    X(COLL_TIMING, "coll.timing", 1_1)                                                             \
    X(COLL_EXACT, "coll.exact", 1_1)                                                               \
    X(TYPE_F8, "type.f8", 1_1)                                                                     \
    X(POOL_RESCALE, "pool.rescale", 1_1)

#define RULE_ENUMERATOR(id, name, since) RULE_##id,
typedef enum rule { NO_RULE, RULE_LIST(RULE_ENUMERATOR) RULE_COUNT } rule;

typedef uint64_t rule_set;
#define CITE(id) ((rule_set)1 << RULE_##id)

static inline rule_set cite_if(bool condition, rule_set rules)
{
    return condition ? rules : 0;
}

extern const char *const rule_names[RULE_COUNT];
bool edition_has_rule(edition e, rule r);
rule_set rules_of_edition(edition e);

#endif
