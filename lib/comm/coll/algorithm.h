/* The table that an algorithm fills in, and the functions that it builds its steps with. */
#ifndef TENSOR_COMM_COLL_ALGORITHM_H
#define TENSOR_COMM_COLL_ALGORITHM_H

#include "call.h"

struct tensor_coll_algorithm {
    /* Whether to use it for this call. All ranks must give the same answer. Null means always. */
    bool (*suits)(const tensor_call *call);
    /* Describes the first step of the channel's chunk. */
    void (*begin)(tensor_call *call, tensor_channel *channel);
    /* Uses what a step received. Returns true if it has described another step for the chunk. */
    bool (*next)(tensor_call *call, tensor_channel *channel);
    /* A chunk is cut into one piece for each rank, instead of being one piece. */
    bool partitions;
    /* It reduces in the two stages of partials.h. */
    bool condenses;

    /* For an algorithm that brings its own wire: takes the place of the usual plan. A chunk is then
     * one part, unless this changes `chunks`. Otherwise null. */
    tensor_status (*prepare)(tensor_call *call);
    /* Only for the communicator's `native`: the flags that this rank's tensors add to the vote,
     * since ranks may differ in them. */
    uint32_t (*vote)(const tensor_call *call);
};

/* plan.c */

/* The wire for the call, if each chunk is one piece, or is cut into one for each rank. */
const tensor_wire *tensor_plan_wire(const tensor_call *call, bool partitions);
/* The wire for the step in which ranks tell their shapes. It carries a vote. */
const tensor_wire *tensor_plan_shapes_wire(const tensor_call *call);

/* step.c */

/* Begins to describe a step. What the last step received stays in `in[].data` until the next
 * tensor_step_expect() for that peer. */
void tensor_step_begin(tensor_channel *channel, const tensor_wire *wire, bool multicast,
                       int64_t piece_bytes);
/* Host memory in which to build the piece for `peer`. */
char *tensor_step_send_buffer(const tensor_call *call, const tensor_channel *channel, int peer);
/* The buffer for the piece that comes from `peer`. */
char *tensor_step_receive_buffer(const tensor_call *call, const tensor_channel *channel, int peer);
/* Gives `peer` a range of the input. */
void tensor_step_give(tensor_call *call, tensor_channel *channel, int peer, tensor_range range);
/* Expects a range from `peer`. If it is `final`, it may land in the output. */
void tensor_step_expect(const tensor_call *call, tensor_channel *channel, int peer,
                        tensor_range range, bool final);
/* Makes what a step brought ready for use. */
void tensor_step_collect(const tensor_call *call, tensor_channel *channel);
/* Stores in the output every piece that a step brought. */
void tensor_step_store(tensor_call *call, const tensor_channel *channel);

/* The host address of a range of the input or the output, or null if it has none. */
char *tensor_input_address(const tensor_call *call, tensor_range range);
char *tensor_output_address(const tensor_call *call, tensor_range range);
/* Copy a range to or from host memory. On a staged device the copy is only queued: it is complete
 * when the channel's next step starts. The first returns `to`. */
char *tensor_input_load(tensor_call *call, tensor_range range, char *to);
void tensor_output_store(tensor_call *call, tensor_range range, const char *data);

/* To visit the parts that a range touches, start at the first and go on while the part is in it. */
tensor_part *tensor_first_part(const tensor_call *call, tensor_range range);
static inline bool tensor_part_is_in(const tensor_call *call, const tensor_part *part,
                                     tensor_range range)
{
    return part < call->parts + call->part_count && part->extent.start < range.start + range.bytes;
}

/* The overlap of a range with a part, counted from the part's own start. */
static inline tensor_range tensor_part_range(const tensor_part *part, tensor_range range)
{
    range = tensor_intersect(range, part->extent);
    return (tensor_range){range.start - part->extent.start, range.bytes};
}

/* The address of a range, given the address `first` of the part's tensor. Null if `first` is null
 * or the range goes beyond the part. */
static inline char *tensor_part_address(const tensor_part *part, char *first, tensor_range range)
{
    const int64_t start = range.start - part->extent.start;
    return first && start + range.bytes <= part->extent.bytes ? first + start : NULL;
}

/* combine.c */

/* How many times as wide as its data a part's partial results are. */
int64_t tensor_partial_ratio(const tensor_call *call, const tensor_part *part);
/* Decides for each part whether its port or the host will reduce it. */
tensor_status tensor_choose_reducers(const tensor_call *call);
/* A request to reduce so many bytes of a part from every rank, as yet with no output. */
tensor_port_reduce tensor_combine_request(const tensor_call *call, const tensor_part *part,
                                          int64_t bytes);
/* Gives a request to the part's reducer. */
void tensor_combine_run(tensor_call *call, const tensor_part *part,
                        const tensor_port_reduce *request);
/* How much memory a staged device needs for the call's pieces. */
int64_t tensor_work_bytes(const tensor_call *call);
/* Reduces a range of the pieces that came from the first `count` ranks, starting `skip` bytes into
 * each, into host memory or, if `to` is null, into the output. */
void tensor_combine(tensor_call *call, const tensor_channel *channel, int count, int64_t skip,
                    tensor_range range, char *to);
/* For a scan: computes each rank's prefix of the received pieces, to send in the next step. */
void tensor_combine_prefixes(tensor_call *call, tensor_channel *channel, tensor_range range);

#endif
