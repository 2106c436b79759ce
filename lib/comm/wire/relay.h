/* The relay's state, of which a communicator has one. */
#ifndef TENSOR_COMM_WIRE_RELAY_H
#define TENSOR_COMM_WIRE_RELAY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tensor_relay {
    int64_t max_piece;     /* The longest piece that it takes. */
    int64_t message_bytes; /* The longest message. */
    char *memory;          /* The outgoing message, then the inbox: every packet received. */
    int64_t used;          /* Of the inbox. */
    int64_t distance;      /* To this round's partners. */
    int64_t arrived;       /* Of this round's message. */
    bool complete;
} tensor_relay;

/* Sets the limits, and returns how much memory the relay needs. */
int64_t tensor_relay_size(tensor_relay *relay, int ranks, int rounds);

#endif
