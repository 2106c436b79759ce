/* Native: MPI's own reduction, for fabrics that offload it, at whatever cost MPI has.
 *
 * Only what Open MPI and MPICH get right is handed over. They saturate sums of 8 and 16 bits,
 * compare u64 as signed, and lose NaN in min and max; and they have no narrow floats, average or
 * scale. Signed sums and products go as unsigned, which wrap. A chunk is a tensor, and a phase is
 * TENSOR_NATIVE_BYTES of it. */
#include "algorithms.h"
#include "comm/wire/wire.h"

#include <string.h>

/* How to ask MPI for a reduction. The type is MPI_DATATYPE_NULL if MPI cannot be trusted with it.
 */
typedef struct mpi_reduction {
    MPI_Datatype type;
    MPI_Op op;
} mpi_reduction;

static mpi_reduction translate(tensor_dtype dtype, tensor_reduction reduction)
{
    MPI_Datatype arithmetic = MPI_DATATYPE_NULL, ordered = MPI_DATATYPE_NULL;
    MPI_Datatype bits = tensor_dtype_is_integer(dtype) ? MPI_BYTE : MPI_DATATYPE_NULL;
    switch (dtype) {
    case TENSOR_F32: arithmetic = MPI_FLOAT; break;
    case TENSOR_F64: arithmetic = MPI_DOUBLE; break;
    case TENSOR_I32:
        arithmetic = MPI_UINT32_T;
        ordered = MPI_INT32_T;
        break;
    case TENSOR_I64:
        arithmetic = MPI_UINT64_T;
        ordered = MPI_INT64_T;
        break;
    case TENSOR_U32: arithmetic = MPI_UINT32_T; break;
    case TENSOR_U64: arithmetic = MPI_UINT64_T; break;
    case TENSOR_F16:
    case TENSOR_BF16:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
    case TENSOR_I8:
    case TENSOR_U8:
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_BOOL: break;
    }
    switch (reduction) {
    case TENSOR_SUM: return (mpi_reduction){arithmetic, MPI_SUM};
    case TENSOR_PROD: return (mpi_reduction){arithmetic, MPI_PROD};
    case TENSOR_MIN: return (mpi_reduction){ordered, MPI_MIN};
    case TENSOR_MAX: return (mpi_reduction){ordered, MPI_MAX};
    case TENSOR_AND: return (mpi_reduction){bits, MPI_BAND};
    case TENSOR_OR: return (mpi_reduction){bits, MPI_BOR};
    case TENSOR_XOR: return (mpi_reduction){bits, MPI_BXOR};
    case TENSOR_AVG: break;
    }
    return (mpi_reduction){MPI_DATATYPE_NULL, MPI_OP_NULL};
}

static bool suits(const tensor_call *call)
{
    const tensor_signature *signature = &call->signature;
    bool applies = (signature->op == TENSOR_PORT_REDUCE || signature->op == TENSOR_PORT_ALLREDUCE ||
                    signature->op == TENSOR_OP_FUSED) &&
                   signature->prescale == 1 && signature->postscale == 1;
    for (int i = 0; i < call->part_count && applies; i++)
        applies = translate(call->parts[i].dtype, signature->reduction).type != MPI_DATATYPE_NULL;
    return applies;
}

static bool on_host(const tensor_operand *operand)
{
    return operand->host || !operand->bytes;
}

static uint32_t vote(const tensor_call *call)
{
    /* MPI computes inside any of the program's calls to it, in whatever mode the program is in. */
    uint32_t flags = call->odd_float_mode ? TENSOR_VOTE_NOT_NATIVE : 0;
    for (const tensor_part *part = call->parts; part < call->parts + call->part_count; part++) {
        if (!on_host(&part->in) || !on_host(&part->out))
            flags |= TENSOR_VOTE_NOT_NATIVE;
        if (part->in_place && call->signature.op != TENSOR_PORT_REDUCE)
            flags |= TENSOR_VOTE_IN_PLACE;
    }
    return flags;
}

static tensor_range range_of(const tensor_channel *channel)
{
    const tensor_part *part = &channel->call->parts[channel->chunk];
    return tensor_cut((tensor_range){0, part->in.bytes}, channel->phase, TENSOR_NATIVE_BYTES);
}

static tensor_status start(tensor_channel *channel)
{
    const tensor_signature *signature = &channel->call->signature;
    const tensor_part *part = &channel->call->parts[channel->chunk];
    const tensor_range range = range_of(channel);
    channel->cursor = 0;
    channel->posted = range.bytes != 0;
    if (!range.bytes)
        return TENSOR_OK;

    const mpi_reduction as = translate(part->dtype, signature->reduction);
    MPI_Comm mpi = channel->comm->mpi;
    const int count =
        (int)tensor_elements(as.type == MPI_BYTE ? TENSOR_U8 : part->dtype, range.bytes);
    const void *from = part->in.host + range.start;
    void *to = part->out.host ? part->out.host + range.start : NULL;
    if (to && (part->in_place || channel->call->all_in_place)) {
        if (to != from)
            memcpy(to, from, range.bytes);
        from = MPI_IN_PLACE;
    }
    return tensor_mpi_status(
        signature->op == TENSOR_PORT_REDUCE
            ? MPI_Ireduce(from, to, count, as.type, as.op, signature->root, mpi, channel->requests)
            : MPI_Iallreduce(from, to, count, as.type, as.op, mpi, channel->requests));
}

static const tensor_wire wire = {.start = start, .poll = tensor_channel_test};

static void begin(tensor_call *call, tensor_channel *channel)
{
    (void)call;
    channel->wire = &wire;
}

static bool next(tensor_call *call, tensor_channel *channel)
{
    (void)call;
    channel->phase++;
    return range_of(channel).bytes != 0;
}

const tensor_coll_algorithm tensor_native = {
    .suits = suits,
    .begin = begin,
    .next = next,
    .vote = vote,
};
