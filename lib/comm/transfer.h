/* A point-to-point call: a half that sends, a half that receives, or both.
 *
 * The sender posts a letter with the type and shape, and with the data if that is short. Otherwise
 * the receiver fits its output and replies, and only if it accepts does the data follow. */
#ifndef TENSOR_COMM_TRANSFER_H
#define TENSOR_COMM_TRANSFER_H

#include "communicator.h"

/* A transfer has a tag for its reply, and one for each track. */
#define TENSOR_TRANSFER_TAGS (1 + TENSOR_TRACKS)
/* The number of a letter that nothing follows. */
#define TENSOR_ENCLOSED (-1)

_Static_assert(TENSOR_TAG_TRANSFERS + TENSOR_TRANSFERS * TENSOR_TRANSFER_TAGS <= 32767,
               "MPI promises no higher tag");

typedef struct tensor_letter {
    uint64_t checksum; /* Of the members up to the data. */
    int32_t failed;    /* The sender could not send, and encloses the blame. */
    int32_t number;    /* Of the transfer, which gives its tags. */
    int32_t dtype, ndim;
    int64_t shape[TENSOR_MAX_DIMS];
    union {
        char data[TENSOR_LETTER_BYTES];
        tensor_blame blame;
    };
} tensor_letter;

/* Carries every other chunk of a half. */
typedef struct tensor_carrier {
    enum { TENSOR_CARRIER_FREE, TENSOR_CARRIER_MOVING, TENSOR_CARRIER_LOADED } state;
    int64_t chunk;
    char *data;
    void *fence;
    MPI_Request request;
} tensor_carrier;

typedef struct tensor_half {
    enum { TENSOR_HALF_DONE, TENSOR_HALF_GREETING, TENSOR_HALF_ACCEPTED } state;
    tensor_operand operand;
    int peer, tag;
    int32_t reply; /* The receiver's status. */
    bool spoilt;   /* The sender's device has failed. */
    MPI_Request letter_request, reply_request;
    tensor_stage stage;
    tensor_carrier carriers[TENSOR_TRACKS];
    tensor_offloaded offloaded;
    tensor_letter letter;
} tensor_half;

typedef struct tensor_transfer_call {
    tensor_request request;
    bool started, in_place;
    bool has_letter; /* The receiving half's letter has come. */
    double unpaired; /* Since when one half has waited for the other to enter a port, or 0. */
    tensor_envelope *envelope;
    tensor_half send, receive;
} tensor_transfer_call;

static inline int tensor_transfer_tag(const tensor_half *half, int index)
{
    return TENSOR_TAG_TRANSFERS + half->letter.number * TENSOR_TRANSFER_TAGS + index;
}

/* How the data of accepted halves travels. */
typedef struct tensor_carriage {
    /* Reserves what a half needs. An error is the request's own. */
    tensor_status (*prepare)(tensor_transfer_call *call, tensor_half *half);
    /* Marks each half done as it ends. An error is the communicator's. */
    tensor_status (*advance)(tensor_transfer_call *call);
} tensor_carriage;

extern const tensor_carriage tensor_by_messages, tensor_by_port;

#endif
