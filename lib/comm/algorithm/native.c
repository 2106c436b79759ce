/* Native: MPI's own reduction, for fabrics that offload it, at whatever cost MPI has.
 *
 * Only what Open MPI and MPICH get right is handed over. They saturate sums of 8 and 16 bits,
 * compare u64 as signed, and lose NaN in min and max; and they have no 16-bit floats, average or
 * scale. Signed sums and products go as unsigned, which wrap. A chunk is a tensor, and a phase is
 * TENSOR_NATIVE_BYTES of it. */
#include "algorithms.h"
#include "comm/wire/wire.h"

/* MPI_DATATYPE_NULL if MPI cannot be trusted with it. */
static MPI_Datatype mpi_type(tensor_dtype dtype, tensor_reduction reduction)
{
    const size_t size = tensor_dtype_size(dtype);
    const bool integer = !tensor_dtype_is_float(dtype) && dtype != TENSOR_BOOL;
    if (reduction == TENSOR_MIN || reduction == TENSOR_MAX) {
        if (dtype == TENSOR_I32 || dtype == TENSOR_I64)
            return size == 4 ? MPI_INT32_T : MPI_INT64_T;
    } else if (reduction >= TENSOR_AND) {
        if (integer)
            return MPI_BYTE;
    } else if (reduction != TENSOR_AVG && size >= 4) {
        if (integer)
            return size == 4 ? MPI_UINT32_T : MPI_UINT64_T;
        return size == 4 ? MPI_FLOAT : MPI_DOUBLE;
    }
    return MPI_DATATYPE_NULL;
}

static bool suits(const tensor_call *call)
{
    const tensor_signature *signature = &call->signature;
    bool applies = call->op->reduces && !call->op->scatters && !tensor_op_is_scan(call->op) &&
                   signature->prescale == 1 && signature->postscale == 1;
    for (int i = 0; i < call->part_count && applies; i++)
        applies = mpi_type(call->parts[i].dtype, signature->reduction) != MPI_DATATYPE_NULL;
    return applies;
}

static bool on_host(const tensor_operand *operand)
{
    return operand->host || !operand->bytes;
}

static bool can_run(const tensor_call *call)
{
    /* MPI computes inside any of the program's calls to it, in whatever mode the program is in. */
    bool reached = !call->odd_float_mode;
    for (int i = 0; i < call->part_count && reached; i++)
        reached = on_host(&call->parts[i].in) && on_host(&call->parts[i].out);
    return reached;
}

static tensor_range range_of(const tensor_channel *channel)
{
    const tensor_part *part = &channel->call->parts[channel->chunk];
    return tensor_cut((tensor_range){0, part->in.bytes}, channel->phase, TENSOR_NATIVE_BYTES);
}

static tensor_status start(tensor_channel *channel)
{
    const MPI_Op ops[] = {[TENSOR_SUM] = MPI_SUM, [TENSOR_PROD] = MPI_PROD, [TENSOR_MIN] = MPI_MIN,
                          [TENSOR_MAX] = MPI_MAX, [TENSOR_AND] = MPI_BAND,  [TENSOR_OR] = MPI_BOR,
                          [TENSOR_XOR] = MPI_BXOR};
    const tensor_signature *signature = &channel->call->signature;
    const tensor_part *part = &channel->call->parts[channel->chunk];
    const tensor_range range = range_of(channel);
    channel->cursor = 0;
    channel->posted = range.bytes != 0;
    if (!range.bytes)
        return TENSOR_OK;

    MPI_Datatype type = mpi_type(part->dtype, signature->reduction);
    MPI_Op op = ops[signature->reduction];
    MPI_Comm mpi = channel->comm->mpi;
    const int count = (int)tensor_elements(type == MPI_BYTE ? TENSOR_U8 : part->dtype, range.bytes);
    const void *from = part->in_place ? MPI_IN_PLACE : part->in.host + range.start;
    void *to = part->out.host ? part->out.host + range.start : NULL;
    return tensor_mpi_status(
        signature->op == TENSOR_PORT_REDUCE
            ? MPI_Ireduce(from, to, count, type, op, signature->root, mpi, channel->requests)
            : MPI_Iallreduce(from, to, count, type, op, mpi, channel->requests));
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
    .can_run = can_run,
};
