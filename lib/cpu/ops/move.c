/* Moves elements between any strides, by the kernels of copy.c where they apply. */
#include "cpu/kernels/copy.h"
#include "ops.h"

#include <string.h>

enum { FROM = TENSOR_CPU_FROM, TO = TENSOR_CPU_TO };
enum { PIECE = 16, SHORT_ROW = 256, REPEATED_BYTES = 1024, LOOK_AHEAD = 2048 };

static inline void move_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                                 int64_t count, size_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

/* Each element goes as pieces of a fixed size, of which the last may overlap the one before. */
static inline void move_in_pieces(char *to, int64_t to_step, const char *from, int64_t from_step,
                                  int64_t count, int64_t size, int64_t piece)
{
    if (size == piece) {
        move_elements(to, to_step, from, from_step, count, piece);
        return;
    }
    for (; count > 0; count--, to += to_step, from += from_step) {
        memcpy(to, from, piece);
        for (int64_t at = piece; piece == PIECE && at < size - piece; at += piece)
            memcpy(to + at, from + at, piece);
        memcpy(to + size - piece, from + size - piece, piece);
    }
}

/* Copies one element, and then ever more of what it has written, up to what stays in the cache. */
static void repeat(char *to, const char *from, int64_t bytes, int64_t size)
{
    memcpy(to, from, size);
    for (int64_t done = size, piece = size; done < bytes; done += piece) {
        piece = done <= REPEATED_BYTES ? done : piece;
        memcpy(to + done, to, tensor_cpu_min(piece, bytes - done));
    }
}

void tensor_cpu_move(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size)
{
    if (to_step == size && from_step == size)
        memcpy(to, from, count * size);
    else if (to_step == size && from_step == 0 && count * size > REPEATED_BYTES)
        repeat(to, from, count * size, size);
    else if (size > SHORT_ROW)
        move_elements(to, to_step, from, from_step, count, size);
    else if (size >= PIECE)
        move_in_pieces(to, to_step, from, from_step, count, size, PIECE);
    else if (size >= 8)
        move_in_pieces(to, to_step, from, from_step, count, size, 8);
    else if (size >= 4)
        move_in_pieces(to, to_step, from, from_step, count, size, 4);
    else if (size >= 2)
        move_in_pieces(to, to_step, from, from_step, count, size, 2);
    else
        move_elements(to, to_step, from, from_step, count, 1);
}

void tensor_cpu_fill(const tensor_cpu *cpu, char *to, uint64_t bits, int64_t count, int size)
{
    cpu->copy->fill[__builtin_ctz(size)](
        &(tensor_cpu_rows){to, (const char *)&bits, count, .count = 1});
}

void tensor_cpu_convert(const tensor_cpu *cpu, void *to, tensor_dtype to_dtype, const void *from,
                        tensor_dtype from_dtype, int64_t count)
{
    cpu->copy->convert(&(tensor_cpu_rows){to, from, count, 1, 0, 0, to_dtype, from_dtype});
}

/* The array `planar` is dense along `cells`, and the other along `lines`. */
static tensor_cpu_matrix matrix_of(char *to, const char *from, const tensor_cpu_loop *lines,
                                   const tensor_cpu_loop *cells, int planar, int size)
{
    char *const arrays[] = {[FROM] = (char *)from, [TO] = to};
    const int interleaved = FROM + TO - planar;
    tensor_cpu_matrix m = {arrays[planar], arrays[interleaved], lines->count,
                           cells->count,   lines->step[planar], cells->step[interleaved],
                           lines->count,   .ahead = LOOK_AHEAD};
    m.planar_end = tensor_cpu_end_of_lines(&m, size);
    return m;
}

static bool has_few_lines(const tensor_cpu *cpu, const tensor_cpu_matrix *m, int size)
{
    return m->cell_step >= tensor_cpu_max(m->lines, 2) * size &&
           m->cell_step <= TENSOR_CPU_FEW_LINES * size && m->cells * size > 2 * cpu->vector_bytes;
}

/* Moves a block whose `row` is dense in the result alone. Returns false if no kernel suits it. */
static bool transpose(const tensor_cpu *cpu, char *to, const char *from, const tensor_cpu_loop *row,
                      const tensor_cpu_loop *rows, int size)
{
    const tensor_cpu_transpose_kernel *const few = cpu->copy->transpose_few[__builtin_ctz(size)];
    tensor_cpu_matrix in = matrix_of(to, from, row, rows, FROM, size),
                      out = matrix_of(to, from, rows, row, TO, size);
    if (rows->step[FROM] != size || rows->count == 1) {
        out.lines = 1; /* Each row is a matrix of its own. */
        if (rows->count > 1 && out.cells * out.cell_step <= 2 * LOOK_AHEAD)
            out.ahead = rows->step[FROM];
        const bool suits = has_few_lines(cpu, &out, size);
        for (int64_t i = 0; suits && i < rows->count; i++) {
            out.planar = to + i * rows->step[TO];
            out.interleaved = (char *)from + i * rows->step[FROM];
            few[TENSOR_CPU_DEINTERLEAVE](&out);
        }
        return suits;
    }
    const bool interleaves = in.lines * size >= cpu->vector_bytes;
    const bool deinterleaves = out.lines * size >= cpu->vector_bytes;
    if (has_few_lines(cpu, &out, size))
        few[TENSOR_CPU_DEINTERLEAVE](&out);
    else if (has_few_lines(cpu, &in, size) && in.cell_step == in.lines * size)
        few[TENSOR_CPU_INTERLEAVE](&in);
    /* The planar side is visited a few runs at a time, so it is the one with the longer step, or
     * else a result whose rows would evict each other. */
    else if (deinterleaves && (!interleaves || out.line_step > in.line_step ||
                               tensor_cpu_rows_collide(out.lines, out.line_step)))
        tensor_cpu_transpose(cpu, size, TENSOR_CPU_DEINTERLEAVE, &out);
    else if (interleaves)
        tensor_cpu_transpose(cpu, size, TENSOR_CPU_INTERLEAVE, &in);
    else
        return false;
    return true;
}

void tensor_cpu_move_block(const tensor_cpu *cpu, char *to, const char *from,
                           const tensor_cpu_loop *row, const tensor_cpu_loop *rows, int size)
{
    if (row->step[TO] != size && rows->step[TO] == size) {
        tensor_cpu_move_block(cpu, to, from, rows, row, size);
        return;
    }
    const bool writes_rows = row->step[TO] == size;
    if (writes_rows && row->step[FROM] == size) {
        tensor_cpu_move(to, rows->step[TO], from, rows->step[FROM], rows->count, row->count * size);
    } else if (writes_rows && row->step[FROM] == 0) {
        cpu->copy->fill[__builtin_ctz(size)](&(tensor_cpu_rows){
            to, from, row->count, rows->count, rows->step[TO], .from_step = rows->step[FROM]});
    } else if (!writes_rows || !transpose(cpu, to, from, row, rows, size)) {
        const tensor_cpu_loop *inner =
            row->count >= PIECE || row->count >= rows->count ? row : rows;
        const tensor_cpu_loop *outer = inner == row ? rows : row;
        for (int64_t i = 0; i < outer->count; i++)
            tensor_cpu_move(to + i * outer->step[TO], inner->step[TO], from + i * outer->step[FROM],
                            inner->step[FROM], inner->count, size);
    }
}
