/* The rules of docs/spec.md, which cases cite. */
#ifndef CONFORM_RULES_H
#define CONFORM_RULES_H

#include <stdint.h>

#define RULE_LIST(X)                                                                               \
    X(MEMORY_BOUNDS, "memory.bounds")                                                              \
    X(MEMORY_INPUTS, "memory.inputs")                                                              \
    X(TENSOR_SHAPE, "tensor.shape")                                                                \
    X(TENSOR_SIZE, "tensor.size")                                                                  \
    X(TENSOR_RESIZE, "tensor.resize")                                                              \
    X(TENSOR_COPY, "tensor.copy")                                                                  \
    X(TENSOR_FILL, "tensor.fill")                                                                  \
    X(TENSOR_DIVIDE, "tensor.divide")                                                              \
    X(TENSOR_SCALE, "tensor.scale")                                                                \
    X(TENSOR_ASYNC_COPY, "tensor.async-copy")                                                      \
    X(TENSOR_ERROR, "tensor.error")                                                                \
    X(POOL_REQUEST, "pool.request")                                                                \
    X(POOL_SIZE, "pool.size")                                                                      \
    X(POOL_SAME, "pool.same")                                                                      \
    X(POOL_CEIL, "pool.ceil")                                                                      \
    X(POOL_EMPTY_WINDOW, "pool.empty-window")                                                      \
    X(POOL_PADDING, "pool.padding")                                                                \
    X(POOL_DIVISOR, "pool.divisor")                                                                \
    X(POOL_GLOBAL, "pool.global")                                                                  \
    X(POOL_ADAPTIVE, "pool.adaptive")                                                              \
    X(POOL_MAX, "pool.max")                                                                        \
    X(POOL_INDEX, "pool.index")                                                                    \
    X(POOL_ACCUMULATE, "pool.accumulate")                                                          \
    X(POOL_ORDER, "pool.order")                                                                    \
    X(POOL_ACCURACY, "pool.accuracy")                                                              \
    X(POOL_INTEGER, "pool.integer")                                                                \
    X(POOL_LP, "pool.lp")                                                                          \
    X(POOL_UNPOOL, "pool.unpool")                                                                  \
    X(POOL_BACKWARD, "pool.backward")                                                              \
    X(POOL_EMPTY, "pool.empty")                                                                    \
    X(COLL_RESULT, "coll.result")                                                                  \
    X(COLL_REDUCTIONS, "coll.reductions")                                                          \
    X(COLL_SCALE, "coll.scale")                                                                    \
    X(COLL_SPLIT, "coll.split")                                                                    \
    X(COLL_WRAP, "coll.wrap")                                                                      \
    X(COLL_MIN_MAX, "coll.min-max")                                                                \
    X(COLL_AVERAGE, "coll.average")                                                                \
    X(COLL_ACCUMULATE, "coll.accumulate")                                                          \
    X(COLL_IDENTICAL, "coll.identical")                                                            \
    X(COLL_ORDER, "coll.order")                                                                    \
    X(COLL_AGREE, "coll.agree")                                                                    \
    X(COLL_TIMEOUT, "coll.timeout")                                                                \
    X(COLL_PROGRESS, "coll.progress")                                                              \
    X(COLL_EMPTY, "coll.empty")                                                                    \
    X(COLL_STRIDES, "coll.strides")                                                                \
    X(COLL_LARGE, "coll.large")

#define RULE_ENUMERATOR(id, name) RULE_##id,
typedef enum rule { NO_RULE, RULE_LIST(RULE_ENUMERATOR) RULE_COUNT } rule;

typedef uint64_t rule_set;
#define CITE(id) ((rule_set)1 << RULE_##id)

extern const char *const rule_names[RULE_COUNT];

#endif
