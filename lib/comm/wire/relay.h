/* The relay, of which a communicator has one. Its stations are all the ranks, or the leaders. */
#ifndef TENSOR_COMM_WIRE_RELAY_H
#define TENSOR_COMM_WIRE_RELAY_H

#include "packet.h"

typedef struct tensor_relay {
    int64_t max_piece;     /* The longest piece that it takes when every rank is a station. */
    int64_t message_bytes; /* The longest message. */
    char *memory;          /* The outgoing message, and then the inbox. */
    tensor_packets inbox;  /* Every packet that this station has had in the step. */
    bool by_leaders;
    int stations, station;
    int64_t distance; /* To this round's partners. */
    int64_t arrived;  /* Of this round's message. */
    bool complete;
} tensor_relay;

/* Sets the limits, and returns how much memory the relay needs. */
int64_t tensor_relay_size(tensor_relay *relay, int ranks, int rounds);

/* Empties the inbox, and returns it for the packets that start from this station. */
tensor_packets *tensor_relay_open(tensor_relay *relay);
/* Like a wire's `start` and `poll`, for those packets. They leave what arrives in the inbox. */
tensor_status tensor_relay_start(tensor_channel *channel, bool by_leaders);
tensor_status tensor_relay_poll(tensor_channel *channel, bool *done);

#endif
