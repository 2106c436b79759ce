/* Native: MPI's own reduction, for fabrics that offload it, at whatever cost MPI has.
 *
 * Only what Open MPI and MPICH get right is handed over. They saturate sums of 8 and 16 bits,
 * compare u64 as signed, and lose NaN in min and max; and they have no 16-bit floats, average or
 * scale. Signed sums and products go as unsigned, which wrap. A chunk is a tensor, and a phase is
 * TENSOR_NATIVE_BYTES of it. */
#include "call.h"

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

bool tensor_native_applies(const tensor_call *call)
{
    const tensor_terms *terms = &call->terms;
    bool applies = call->op->reduces && !call->op->deals && !tensor_op_is_scan(call->op) &&
                   !tensor_call_comm(call)->offloaded && terms->prescale == 1 &&
                   terms->postscale == 1;
    for (int i = 0; i < call->part_count && applies; i++)
        applies = mpi_type(call->parts[i].dtype, terms->reduction) != MPI_DATATYPE_NULL;
    return applies;
}

static bool on_host(const tensor_operand *operand)
{
    return operand->host || !operand->bytes;
}

bool tensor_native_can_reach(const tensor_call *call)
{
    /* MPI computes inside any of the program's calls to it, in whatever mode the program is in. */
    bool reached = !call->odd_float_mode;
    for (int i = 0; i < call->part_count && reached; i++)
        reached = on_host(&call->parts[i].in) && on_host(&call->parts[i].out);
    return reached;
}

static tensor_range range_of(const tensor_track *track)
{
    const tensor_part *part = &track->call->parts[track->chunk];
    return tensor_cut((tensor_range){0, part->in.bytes}, track->phase, TENSOR_NATIVE_BYTES);
}

static tensor_status start(tensor_track *track)
{
    const MPI_Op ops[] = {[TENSOR_SUM] = MPI_SUM, [TENSOR_PROD] = MPI_PROD, [TENSOR_MIN] = MPI_MIN,
                          [TENSOR_MAX] = MPI_MAX, [TENSOR_AND] = MPI_BAND,  [TENSOR_OR] = MPI_BOR,
                          [TENSOR_XOR] = MPI_BXOR};
    const tensor_terms *terms = &track->call->terms;
    const tensor_part *part = &track->call->parts[track->chunk];
    const tensor_range range = range_of(track);
    track->cursor = 0;
    track->posted = range.bytes != 0;
    if (!range.bytes)
        return TENSOR_OK;

    MPI_Datatype type = mpi_type(part->dtype, terms->reduction);
    MPI_Op op = ops[terms->reduction];
    MPI_Comm mpi = track->comm->mpi;
    const int count = (int)tensor_elements(type == MPI_BYTE ? TENSOR_U8 : part->dtype, range.bytes);
    const void *from = part->in_place ? MPI_IN_PLACE : part->in.host + range.start;
    void *to = part->out.host ? part->out.host + range.start : NULL;
    return tensor_mpi_status(
        terms->op == TENSOR_PORT_REDUCE
            ? MPI_Ireduce(from, to, count, type, op, terms->root, mpi, track->requests)
            : MPI_Iallreduce(from, to, count, type, op, mpi, track->requests));
}

static const tensor_wire wire = {start, tensor_track_test};

static void begin(tensor_call *call, tensor_track *track)
{
    (void)call;
    track->wire = &wire;
}

static bool next(tensor_call *call, tensor_track *track)
{
    (void)call;
    track->phase++;
    return range_of(track).bytes != 0;
}

const tensor_algorithm_steps tensor_native = {begin, next};
