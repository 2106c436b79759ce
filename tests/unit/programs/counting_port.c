/* The CPU port with counters, which count its pooling requests. With COUNTS_NOTHING set, it lacks a
 * count that a ratio names. */
#include "ports/counters.h"

#include <stdlib.h>
#include <tensor/port.h>
#include <tensor/tensor.h>

static tensor_count counts[] = {{"requests", 0}, {"none", 0}, {0}};

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    counts[0].value++;
    return tensor_port_cpu()->pool(call, request);
}

const tensor_port *tensor_port_entry(void)
{
    static tensor_port table;
    table = *tensor_port_cpu();
    table.pool = pool;
    return &table;
}

static void start(void)
{
    counts[0].value = 0;
}

static const tensor_count *stop(void)
{
    return counts + (getenv("COUNTS_NOTHING") ? 2 : 0);
}

const tensor_counters *tensor_counters_entry(void)
{
    static const tensor_ratio ratios[] = {{"per_byte", "req/B", "requests", NULL},
                                          {"undefined", "req/none", "requests", "none"},
                                          {0}};
    static const tensor_counters table = {start, stop, ratios};
    return &table;
}
