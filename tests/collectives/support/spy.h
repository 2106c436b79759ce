/* A view of libtensor's MPI calls, through the profiling interface, and a way to make them fail. */
#ifndef PROGRAMS_SPY_H
#define PROGRAMS_SPY_H

#include <stdbool.h>
#include <stdint.h>

enum { SPY_PEERS = 128 };

typedef struct spy_state {
    int64_t messages, bytes; /* Sent by this rank. */
    struct {
        int64_t messages, bytes;
    } to[SPY_PEERS]; /* Likewise, by destination. */
    int64_t empty_messages, receives, tests, probes;
    int64_t reductions; /* Handed to MPI. */
    /* Counts down with each call that starts or completes a request. At 0, that call fails. */
    int64_t calls_to_failure;
    bool cuda_aware;
    const char *version; /* If set, what the MPI library calls itself. */
    /* If set, sees the buffer of each send and receive, and returns the one to use. */
    void *(*translate)(const void *buffer);
    /* If set, may change each message that arrives, and returns its length. */
    int (*tamper)(unsigned char *message, int length);
} spy_state;

extern _Thread_local spy_state spy;
/* If set, a letter for each rank of the world, which is the name that MPI gives its host. */
extern const char *spy_placement;

#endif
