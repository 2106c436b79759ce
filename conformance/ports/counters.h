/* What a port on an emulator or a simulator may give `tensor-conform bench`. If the port's shared
 * object defines tensor_counters_entry, each row runs once and is counted, and nothing is timed. */
#ifndef CONFORM_COUNTERS_H
#define CONFORM_COUNTERS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tensor_count {
    const char *name; /* Its key in the row's record. */
    uint64_t value;
} tensor_count;

/* A column of the table, which shows one count over another. */
typedef struct tensor_ratio {
    const char *name, *heading;
    const char *of, *per; /* The names of counts. A null `per` is the bytes of the row's traffic. */
} tensor_ratio;

/* Each list ends at a null name. */
typedef struct tensor_counters {
    /* The device is idle when these two are called. */
    void (*start)(void);
    /* What has happened since start(). It is valid until the next call. */
    const tensor_count *(*stop)(void);
    const tensor_ratio *ratios;
} tensor_counters;

__attribute__((visibility("default"))) const tensor_counters *tensor_counters_entry(void);

#ifdef __cplusplus
}
#endif

#endif
