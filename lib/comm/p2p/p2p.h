/* A point-to-point call: a half that sends, a half that receives, or both.
 *
 * The sender first sends a header with the type and shape. Short data goes inside the header
 * (eager). For longer data the receiver resizes its output and replies, and the data follows only
 * if the receiver accepts (rendezvous). */
#ifndef TENSOR_COMM_P2P_H
#define TENSOR_COMM_P2P_H

#include "comm/request.h"

/* A large send has a tag for its reply, and one for each channel. */
#define TENSOR_P2P_TAGS (1 + TENSOR_CHANNELS)
/* The number of a header that no data follows. */
#define TENSOR_EAGER (-1)

_Static_assert(TENSOR_TAG_P2P + TENSOR_LARGE_SENDS * TENSOR_P2P_TAGS <= 32767,
               "MPI promises no higher tag");

typedef struct tensor_p2p_header {
    uint64_t checksum; /* Of the members up to the data. */
    int32_t failed;    /* The sender could not send, and gives its error instead. */
    int32_t number;    /* Of the large send, which gives its tags. */
    int32_t dtype, ndim;
    int64_t shape[TENSOR_MAX_DIMS];
    union {
        char data[TENSOR_EAGER_BYTES];
        tensor_peer_error error;
    };
} tensor_p2p_header;

/* Carries every second chunk of a half, so that one is staged while the other travels. */
typedef struct tensor_p2p_channel {
    enum { TENSOR_P2P_FREE, TENSOR_P2P_MOVING, TENSOR_P2P_LOADED } state;
    int64_t chunk;
    char *data;
    void *fence;
    MPI_Request request;
} tensor_p2p_channel;

typedef struct tensor_half {
    enum { TENSOR_HALF_DONE, TENSOR_HALF_PENDING, TENSOR_HALF_ACCEPTED } state;
    tensor_operand operand;
    int peer, tag;
    int32_t reply;      /* The receiver's status. */
    bool device_failed; /* The sender's device has failed. */
    MPI_Request header_request, reply_request;
    void *fence; /* Before any data moves, the caller's work. Before the end, the unpacking. */
    tensor_stage stage;
    tensor_p2p_channel channels[TENSOR_CHANNELS];
    tensor_offloaded offloaded;
    tensor_p2p_header header;
} tensor_half;

typedef struct tensor_p2p_call {
    tensor_request request;
    bool started, in_place;
    bool has_header; /* The receiving half's header has come. */
    double unpaired; /* Since when one half has waited for the other to enter a port, or 0. */
    tensor_envelope *envelope;
    tensor_half send, receive;
} tensor_p2p_call;

static inline int tensor_p2p_tag(const tensor_half *half, int index)
{
    return TENSOR_TAG_P2P + half->header.number * TENSOR_P2P_TAGS + index;
}

static inline bool tensor_p2p_awaits(tensor_p2p_call *call, const tensor_half *half, void **fence)
{
    return *fence &&
           tensor_request_awaits(&call->request, tensor_operand_device(&half->operand), fence);
}

static inline void tensor_p2p_hold(tensor_p2p_call *call)
{
    tensor_operand_hold(&call->send.operand);
    tensor_operand_hold(&call->receive.operand);
}

extern const tensor_request_kind tensor_p2p_kind;

/* How the data of accepted halves travels. */
typedef struct tensor_p2p_transport {
    /* Reserves what a half needs. An error is the request's own. */
    tensor_status (*prepare)(tensor_p2p_call *call, tensor_half *half);
    /* Marks each half done as it ends. An error is the communicator's. */
    tensor_status (*advance)(tensor_p2p_call *call);
} tensor_p2p_transport;

extern const tensor_p2p_transport tensor_p2p_by_messages, tensor_p2p_by_port;

#endif
