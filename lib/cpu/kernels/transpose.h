/* Transposes a matrix a block at a time. A block is a vector's worth of lines, and a piece of each.
 * Loading or storing the pieces one by one leaves only shuffles within a piece, which are cheap. */
#ifndef TENSOR_CPU_TRANSPOSE_H
#define TENSOR_CPU_TRANSPOSE_H

#include "copy.h"
#include "simd.h"

#define SIDE(size) (PIECE_BYTES / (size))
#define LINES(size) (VECTOR_BYTES / (size))

/* Takes the same piece of `count` vectors as one sequence, and gives it perfect shuffles or undoes
 * them. That interleaves `ways` equal parts of it, or else parts every `ways` elements. `count` is
 * even and `ways` is a power of two. */
INLINE void shuffle(vec *v, int count, int ways, int size, bool interleaves)
{
#pragma GCC unroll 5
    for (int done = 1; done < ways; done *= 2) {
        vec next[PIECE_BYTES];
#pragma GCC unroll 16
        for (int i = 0; i < count; i++)
            next[i] = interleaves
                          ? zip(v[i / 2], v[i / 2 + count / 2], size, i % 2)
                          : unzip(v[2 * i % count], v[2 * i % count + 1], size, 2 * i >= count);
#pragma GCC unroll 16
        for (int i = 0; i < count; i++)
            v[i] = next[i];
    }
}

/* ---- Many lines ---- */

/* Moves the first `cells` cells of a block. Lines are written in order, so each may overrun. */
INLINE void move_block(char *planar, int64_t line_step, char *interleaved, int64_t cell_step,
                       int cells, int size, bool interleaves)
{
    const int side = SIDE(size), lines = LINES(size);
    vec v[PIECE_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        v[i] = interleaves ? load_pieces(planar + i * line_step, side * line_step)
                           : load(interleaved + (i < cells ? i * cell_step : 0));
    shuffle(v, side, side, size, true);
    if (interleaves) {
#pragma GCC unroll 16
        for (int i = 0; i < side; i++, interleaved += cell_step)
            if (i < cells)
                store(interleaved, v[i]);
    } else {
#pragma GCC unroll 64
        for (int i = 0; i < lines; i++, planar += line_step)
            store_piece(planar, v[i % side], i / side);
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

/* ---- Few lines ---- */

/* A block has a vector of each line, or two if the runs are an odd `period` of elements apart. To
 * interleave its lines is to part its cells, and the number of those is always a power of two. */
INLINE void move_few(const tensor_cpu_matrix *m, int64_t cell, int period, int size,
                     bool interleaves)
{
    const int each = 1 + period % 2, count = each * period, step = period * PIECE_BYTES;
    char *const planar = m->planar + cell * size;
    char *const interleaved = m->interleaved + cell * period * size;
#define PLANAR(i) (planar + (i) / each * m->line_step + (i) % each * VECTOR_BYTES)
#define INTERLEAVED(i)                                                                             \
    (interleaved + (i) / period * period * VECTOR_BYTES + (i) % period * PIECE_BYTES)
    vec v[2 * TENSOR_CPU_FEW_LINES];
#pragma GCC unroll 6
    for (int i = 0; i < count; i++)
        v[i] = interleaves ? load(PLANAR(i)) : load_pieces(INTERLEAVED(i), step);
#pragma GCC unroll 6
    for (int at = 0; at < count * VECTOR_BYTES; at += TENSOR_CPU_LINE)
        tensor_cpu_prefetch((uintptr_t)interleaved + m->ahead + at, 1);
    if (each == 1)
        shuffle(v, count, period, size, interleaves);
    else
        shuffle(v, count, each * SIDE(size), size, !interleaves);
#pragma GCC unroll 6
    for (int i = 0; i < count; i++) {
#pragma GCC unroll 4
        for (int piece = 0; piece < VECTOR_BYTES / PIECE_BYTES; piece++)
            if (interleaves)
                store_piece(INTERLEAVED(i) + piece * step, v[i], piece);
        if (!interleaves && i / each < m->lines)
            store(PLANAR(i), v[i]);
    }
#undef PLANAR
#undef INTERLEAVED
}

/* The last block overlaps the one before. The gap after the last run may not be read. */
INLINE void move_with_period(const tensor_cpu_matrix *m, int period, int size, bool interleaves)
{
    const bool has_gaps = !interleaves && m->lines < period;
    const int64_t cells = (1 + period % 2) * LINES(size), last = m->cells - cells - has_gaps;
    for (int64_t next = 0; next < last + cells; next += cells)
        move_few(m, next < last ? next : last, period, size, interleaves);
    for (int64_t line = 0, cell = m->cells - 1; has_gaps && line < m->lines; line++)
        memcpy(m->planar + line * m->line_step + cell * size,
               m->interleaved + (cell * period + line) * size, size);
}

INLINE void move_few_lines(tensor_cpu_matrix m, int size, bool interleaves)
{
    _Static_assert(TENSOR_CPU_FEW_LINES == 4, "each period has a loop");
    if (m.cell_step == 2 * size)
        move_with_period(&m, 2, size, interleaves);
    else if (m.cell_step == 3 * size)
        move_with_period(&m, 3, size, interleaves);
    else
        move_with_period(&m, 4, size, interleaves);
}

#endif
