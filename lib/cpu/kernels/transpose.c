/* Transposes a matrix a block at a time. A block is a vector's worth of lines, and a piece of each.
 * Loading or storing the pieces one by one leaves only shuffles within a piece, which are cheap. */
#include "transpose.h"

#include "simd.h"

#define SIDE(size) (PIECE_BYTES / (size))
#define LINES(size) (VECTOR_BYTES / (size))

/* Transposes the square that lies in each piece of the vectors, by repeated perfect shuffles. */
INLINE void transpose_squares(vec *v, int size)
{
#pragma GCC unroll 4
    for (int round = 1; round < SIDE(size); round *= 2) {
        vec next[PIECE_BYTES];
#pragma GCC unroll 16
        for (int i = 0; i < SIDE(size); i++)
            next[i] = zip(v[i / 2], v[i / 2 + SIDE(size) / 2], size, i % 2);
#pragma GCC unroll 16
        for (int i = 0; i < SIDE(size); i++)
            v[i] = next[i];
    }
}

/* Moves the first `cells` cells of a block. Lines are written in order, so each may overrun. */
INLINE void move_block(char *planar, int64_t line_step, char *interleaved, int64_t cell_step,
                       int cells, int size, bool interleaves)
{
    vec v[PIECE_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < SIDE(size); i++)
        v[i] = interleaves ? load_pieces(planar + i * line_step, SIDE(size) * line_step)
                           : load(interleaved + (i < cells ? i * cell_step : 0));
    transpose_squares(v, size);
    if (interleaves) {
#pragma GCC unroll 16
        for (int i = 0; i < SIDE(size); i++, interleaved += cell_step)
            if (i < cells)
                store(interleaved, v[i]);
    } else {
#pragma GCC unroll 64
        for (int i = 0; i < LINES(size); i++, planar += line_step)
            store_piece(planar, v[i % SIDE(size)], i / SIDE(size));
    }
}

typedef void block_mover(char *planar, int64_t line_step, char *interleaved, int64_t cell_step,
                         int cells);

/* A block whose pieces are not all there goes through a copy of them. */
static void move_edge(const tensor_cpu_matrix *m, int64_t line, int64_t cell, int cells, int size,
                      bool interleaves, block_mover *move)
{
    char pieces[LINES(1) * PIECE_BYTES + VECTOR_BYTES];
    char *const interleaved = m->interleaved + cell * m->cell_step + line * size;
    const int lines = m->lines - line < LINES(size) ? m->lines - line : LINES(size);
    char *at = m->planar + line * m->line_step + cell * size;
    if (!interleaves)
        move(pieces, PIECE_BYTES, interleaved, m->cell_step, cells);
    for (int i = 0; i < lines; i++, at += m->line_step) {
        char *const piece = pieces + i * PIECE_BYTES;
        if (cells == SIDE(size) || (uintptr_t)at + PIECE_BYTES <= m->planar_end)
            memcpy(interleaves ? piece : at, interleaves ? at : piece, PIECE_BYTES);
        else if (interleaves)
            store(piece, load_part(at, cells * size));
        else
            store_part(at, load(piece), cells * size);
    }
    if (!interleaves)
        return;
    for (int i = lines; i < LINES(size); i++)
        memcpy(pieces + i * PIECE_BYTES, pieces + (lines - 1) * PIECE_BYTES, PIECE_BYTES);
    move(pieces, PIECE_BYTES, interleaved, m->cell_step, cells);
}

/* The last block in each direction overlaps the one before, if there is one. */
INLINE void move_matrix(const tensor_cpu_matrix *given, int size, bool interleaves,
                        block_mover *move)
{
    const tensor_cpu_matrix m = *given;
    const int cells = m.cells < SIDE(size) ? m.cells : SIDE(size);
    const int64_t last_line = m.width - LINES(size), last_cell = m.cells - cells;
    for (int64_t next_line = 0; next_line < m.lines; next_line += LINES(size)) {
        const int64_t line = next_line < last_line ? next_line : last_line;
        char *const planar = m.planar + line * m.line_step;
        char *const interleaved = m.interleaved + line * size;
        const bool has_lines = line + LINES(size) <= m.lines;
        if (has_lines && cells == SIDE(size)) {
            for (int64_t next = 0; next < m.cells; next += SIDE(size)) {
                const int64_t cell = next < last_cell ? next : last_cell;
                move_block(planar + cell * size, m.line_step, interleaved + cell * m.cell_step,
                           m.cell_step, SIDE(size), size, interleaves);
            }
        } else if (has_lines && (uintptr_t)planar + (LINES(size) - 1) * m.line_step + PIECE_BYTES <=
                                    m.planar_end) {
            move(planar, m.line_step, interleaved, m.cell_step, cells);
        } else {
            for (int64_t next = 0; next < m.cells; next += SIDE(size))
                move_edge(given, line, next < last_cell ? next : last_cell, cells, size,
                          interleaves, move);
        }
    }
}

#define DEFINE(name, size, interleaves)                                                            \
    __attribute__((noinline)) static void name##_block_##size(                                     \
        char *planar, int64_t line_step, char *interleaved, int64_t cell_step, int cells)          \
    {                                                                                              \
        move_block(planar, line_step, interleaved, cell_step, cells, size, interleaves);           \
    }                                                                                              \
    static void name##_##size(const tensor_cpu_matrix *job)                                        \
    {                                                                                              \
        move_matrix(job, size, interleaves, name##_block_##size);                                  \
    }
#define DEFINE_BOTH(size) DEFINE(interleave, size, true) DEFINE(deinterleave, size, false)
DEFINE_BOTH(1)
DEFINE_BOTH(2)
DEFINE_BOTH(4)
DEFINE_BOTH(8)

const tensor_cpu_transpose_kernels TENSOR_CPU_TABLE(transpose) = {{{interleave_1, deinterleave_1},
                                                                   {interleave_2, deinterleave_2},
                                                                   {interleave_4, deinterleave_4},
                                                                   {interleave_8, deinterleave_8}}};
