/* Copy, fill, divide and scale. Each works on dense runs, and strided rows pass through a block. */
#include "loops.h"
#include "ops.h"

#include <string.h>

enum { BLOCK = 512 };

static inline void move_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                                 int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

void tensor_cpu_move(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int size)
{
    if (to_step == size && from_step == size)
        memcpy(to, from, count * size);
    else if (size == 1)
        move_elements(to, to_step, from, from_step, count, 1);
    else if (size == 2)
        move_elements(to, to_step, from, from_step, count, 2);
    else if (size == 4)
        move_elements(to, to_step, from, from_step, count, 4);
    else
        move_elements(to, to_step, from, from_step, count, 8);
}

void tensor_cpu_fill(char *to, uint64_t bits, int64_t count, int size)
{
    bits &= UINT64_MAX >> (64 - 8 * size);
    if (bits == 0) {
        memset(to, 0, count * size);
        return;
    }
    for (int filled = size; filled < 8; filled *= 2)
        bits |= bits << 8 * filled;
    const uint64_t pattern[] = {bits, bits, bits, bits};
    const int64_t whole = count * size / (int64_t)sizeof pattern * (int64_t)sizeof pattern;
    for (int64_t at = 0; at < whole; at += sizeof pattern)
        memcpy(to + at, pattern, sizeof pattern);
    tensor_cpu_move(to + whole, size, (const char *)pattern, 0, count - whole / size, size);
}

/* The quotient is worked out on magnitudes, so that no case overflows, and then wraps. */
static void divide_integers(const tensor_cpu *cpu, char *data, tensor_dtype dtype, int64_t count,
                            int64_t divisor)
{
    const uint64_t by = divisor < 0 ? 0 - (uint64_t)divisor : (uint64_t)divisor;
    uint64_t wide[BLOCK];
    for (int64_t at = 0; at < count; at += BLOCK) {
        const int64_t length = tensor_cpu_min(BLOCK, count - at);
        char *const part = data + at * tensor_cpu_size(dtype);
        tensor_cpu_convert(cpu, wide, TENSOR_U64, part, dtype, length);
        for (int64_t i = 0; i < length; i++) {
            const bool negative = tensor_dtype_is_signed(dtype) && (int64_t)wide[i] < 0;
            const uint64_t quotient = (negative ? 0 - wide[i] : wide[i]) / by;
            wide[i] = negative != (divisor < 0) ? 0 - quotient : quotient;
        }
        tensor_cpu_convert(cpu, part, dtype, wide, TENSOR_U64, length);
    }
}

static void run_dense(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                      const char *from, int64_t count)
{
    const tensor_dtype dtype = request->output.dtype;
    if (request->op == TENSOR_PORT_COPY) {
        tensor_cpu_convert(cpu, to, dtype, from, request->input.dtype, count);
    } else if (request->op == TENSOR_PORT_FILL) {
        uint64_t bits;
        memcpy(&bits, request->value, sizeof bits);
        tensor_cpu_fill(to, bits, count, tensor_cpu_size(dtype));
    } else if (!tensor_dtype_is_float(dtype)) {
        divide_integers(cpu, to, dtype, count, request->divisor);
    } else {
        /* A sum of one source, with its divisor and postscale, is exactly this operation. */
        tensor_cpu_combine job = {to, to, NULL, count, true, true, 1, 1, 1};
        if (request->op == TENSOR_PORT_SCALE)
            job.postscale = request->factor;
        else
            job.divisor = dtype == TENSOR_F64 ? (double)request->divisor : (float)request->divisor;
        cpu->combine->by[dtype][TENSOR_SUM](&job);
    }
}

static void run_row(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                    const char *from, const tensor_cpu_loop *row)
{
    const bool copy = request->op == TENSOR_PORT_COPY;
    const int to_size = tensor_cpu_size(request->output.dtype);
    const int from_size = copy ? tensor_cpu_size(request->input.dtype) : to_size;
    const int64_t to_step = row->step[TENSOR_CPU_TO], from_step = row->step[TENSOR_CPU_FROM];
    const bool pack = from_step != from_size && request->op != TENSOR_PORT_FILL;
    const bool unpack = to_step != to_size;
    const int64_t block = pack || unpack ? BLOCK : row->count;
    uint64_t to_block[BLOCK], from_block[BLOCK];
    char *const packed = (char *)(copy ? from_block : to_block);
    for (int64_t at = 0; at < row->count; at += block) {
        const int64_t length = tensor_cpu_min(block, row->count - at);
        char *const target = to + at * to_step;
        const char *const source = from + at * from_step;
        if (pack)
            tensor_cpu_move(packed, from_size, source, from_step, length, from_size);
        run_dense(cpu, request, unpack ? (char *)to_block : target, pack ? packed : source, length);
        if (unpack)
            tensor_cpu_move(target, to_step, (char *)to_block, to_size, length, to_size);
    }
}

void tensor_cpu_walk(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                     const char *from, tensor_cpu_loop *loops, int depth)
{
    tensor_cpu_sort_loops(loops, depth, TENSOR_CPU_TO);
    depth = tensor_cpu_merge_loops(loops, depth);
    tensor_cpu_turn turn = {0};
    do
        run_row(cpu, request, to + turn.offset[TENSOR_CPU_TO], from + turn.offset[TENSOR_CPU_FROM],
                loops);
    while (tensor_cpu_next_turn(&turn, loops + 1, depth - 1));
}

tensor_status tensor_cpu_elementwise(const tensor_port_call *call,
                                     const tensor_port_elementwise *request)
{
    const tensor_port_array *to = &request->output;
    const tensor_port_array *from = request->op == TENSOR_PORT_COPY ? &request->input : to;
    tensor_cpu_loop loops[TENSOR_MAX_DIMS] = {{0}};
    for (int i = 0; i < to->ndim; i++)
        loops[i] = (tensor_cpu_loop){to->shape[i],
                                     {from->strides[i] * tensor_cpu_size(from->dtype),
                                      to->strides[i] * tensor_cpu_size(to->dtype)}};
    tensor_cpu_walk(call->device, request, tensor_port_pointer(to->data),
                    tensor_port_pointer(from->data), loops, to->ndim);
    return TENSOR_OK;
}
