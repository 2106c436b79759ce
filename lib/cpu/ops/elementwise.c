/* Copy, fill, divide and scale. Each works on dense runs, and whatever is strided passes through a
 * tile. */
#include "cpu/kernels/copy.h"
#include "loops.h"
#include "ops.h"

enum { FROM = TENSOR_CPU_FROM, TO = TENSOR_CPU_TO };
enum {
    BLOCK = 512,        /* Integers that are divided at a time. */
    TILE_BYTES = 16384, /* A tile of the source and one of the result fit the first-level cache. */
    SQUARE_SIDE = 64,   /* Of a tile that is transposed. */
    SHORTEST_RUN = 32   /* Shorter rows are gathered into one run. */
};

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

static void divide_or_scale(const tensor_cpu *cpu, const tensor_port_elementwise *request,
                            char *data, int64_t count)
{
    const tensor_dtype dtype = request->output.dtype;
    if (!tensor_dtype_is_float(dtype)) {
        divide_integers(cpu, data, dtype, count, request->divisor);
        return;
    }
    /* A sum of one source, with its divisor and postscale, is exactly this operation. */
    tensor_cpu_combine job = {data, data, NULL, count, true, true, 1, 1, 1};
    if (request->op == TENSOR_PORT_SCALE)
        job.postscale = request->factor;
    else
        job.divisor = dtype == TENSOR_F64 ? (double)request->divisor : (float)request->divisor;
    cpu->combine->by[dtype][TENSOR_SUM](&job);
}

static void run_dense(const tensor_cpu *cpu, const tensor_port_elementwise *request,
                      tensor_cpu_rows *job)
{
    if (request->op == TENSOR_PORT_COPY) {
        cpu->copy->convert(job);
    } else if (request->op == TENSOR_PORT_FILL) {
        job->from = (const char *)request->value;
        job->from_step = 0;
        cpu->copy->fill[__builtin_ctz(tensor_cpu_size(job->to_dtype))](job);
    } else {
        for (int64_t i = 0; i < job->count; i++)
            divide_or_scale(cpu, request, job->to + i * job->to_step, job->length);
    }
}

/* Packs the source if need be, runs the operation, and unpacks the result. */
static void run_tile(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                     const char *from, const tensor_cpu_loop *row, const tensor_cpu_loop *rows)
{
    const bool copy = request->op == TENSOR_PORT_COPY;
    const int to_size = tensor_cpu_size(request->output.dtype);
    const int from_size = copy ? tensor_cpu_size(request->input.dtype) : to_size;
    /* A transpose writes pieces of as many rows as a vector has lanes. */
    const int lanes = cpu->vector_bytes >> __builtin_ctz(to_size);
    const bool collides =
        row->step[FROM] != from_size && rows->step[FROM] == from_size &&
        tensor_cpu_rows_collide(tensor_cpu_min(rows->count, lanes), rows->step[TO]);
    if (copy && request->input.dtype == request->output.dtype &&
        request->input.dtype != TENSOR_BOOL && !collides) {
        tensor_cpu_move_block(cpu, to, from, row, rows, to_size);
        return;
    }
    const bool by_rows = row->count >= SHORTEST_RUN || rows->count == 1;
    const bool pack = !by_rows || row->step[FROM] != from_size;
    const bool unpack = !by_rows || row->step[TO] != to_size;
    _Alignas(TENSOR_CPU_WIDEST_VECTOR) char tiles[2][TILE_BYTES];
    char *const results = unpack ? tiles[TO] : to, *const packed = copy ? tiles[FROM] : results;
    const int64_t from_pitch = pack ? row->count * from_size : rows->step[FROM];
    const int64_t to_pitch = unpack ? row->count * to_size : rows->step[TO];
    if (pack && request->op != TENSOR_PORT_FILL)
        tensor_cpu_move_block(
            cpu, packed, from, &(tensor_cpu_loop){row->count, {row->step[FROM], from_size}},
            &(tensor_cpu_loop){rows->count, {rows->step[FROM], from_pitch}}, from_size);
    run_dense(cpu, request,
              &(tensor_cpu_rows){results, pack ? packed : from,
                                 by_rows ? row->count : row->count * rows->count,
                                 by_rows ? rows->count : 1, to_pitch, from_pitch,
                                 request->output.dtype, request->input.dtype});
    if (unpack)
        tensor_cpu_move_block(cpu, to, results,
                              &(tensor_cpu_loop){row->count, {to_size, row->step[TO]}},
                              &(tensor_cpu_loop){rows->count, {to_pitch, rows->step[TO]}}, to_size);
}

/* Cuts the two innermost loops into tiles. Long rows that are dense in both arrays need none. */
static void run_tiles(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                      const char *from, const tensor_cpu_loop *loops, int from_size)
{
    const int to_size = tensor_cpu_size(request->output.dtype);
    tensor_cpu_loop row = loops[0], rows = loops[1];
    const int64_t room = TILE_BYTES >> __builtin_ctz(tensor_cpu_max(to_size, from_size));
    const bool is_dense = row.step[TO] == to_size && row.step[FROM] == from_size;
    if (row.count * rows.count <= room || (is_dense && row.count >= SHORTEST_RUN)) {
        run_tile(cpu, request, to, from, &row, &rows);
        return;
    }
    const bool transposes = llabs(rows.step[FROM]) < llabs(row.step[FROM]);
    const int64_t width = tensor_cpu_min(
        row.count,
        transposes ? tensor_cpu_max(room / rows.count & -SQUARE_SIDE, SQUARE_SIDE) : room);
    const int64_t height = room / tensor_cpu_max(width, 1);
    for (int64_t y = 0; y < loops[1].count; y += height)
        for (int64_t x = 0; x < loops[0].count; x += width) {
            row.count = tensor_cpu_min(width, loops[0].count - x);
            rows.count = tensor_cpu_min(height, loops[1].count - y);
            run_tile(cpu, request, to + x * row.step[TO] + y * rows.step[TO],
                     from + x * row.step[FROM] + y * rows.step[FROM], &row, &rows);
        }
}

void tensor_cpu_walk(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                     const char *from, tensor_cpu_loop *loops, int depth)
{
    const int from_size = tensor_cpu_size(request->op == TENSOR_PORT_COPY ? request->input.dtype
                                                                          : request->output.dtype);
    tensor_cpu_sort_loops(loops, depth, TO);
    depth = tensor_cpu_merge_loops(loops, depth);
    /* A tile spans the result's innermost loop and the source's. */
    for (int i = 2; i < depth; i++)
        if (loops[i].step[FROM] == from_size) {
            const tensor_cpu_loop second = loops[1];
            loops[1] = loops[i];
            loops[i] = second;
        }
    const tensor_cpu_loop inner[] = {loops[0], depth > 1 ? loops[1] : (tensor_cpu_loop){1, {0}}};
    tensor_cpu_turn turn = {0};
    do
        run_tiles(cpu, request, to + turn.offset[TO], from + turn.offset[FROM], inner, from_size);
    while (depth > 2 && tensor_cpu_next_turn(&turn, loops + 2, depth - 2));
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
