/* Moves elements as they are, between any strides. */
#include "cpu/kernels/transpose.h"
#include "ops.h"

#include <string.h>
#include <wchar.h>

enum { FROM = TENSOR_CPU_FROM, TO = TENSOR_CPU_TO };
enum { PIECE = 16, SHORT_ROW = 256, REPEATED_BYTES = 1024 };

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

void tensor_cpu_fill(char *to, uint64_t bits, int64_t count, int size)
{
    static const uint64_t repeaters[] = {0x0101010101010101, 0x0001000100010001, 0x100000001, 1};
    const int64_t bytes = count * size;
    bits = (bits & UINT64_MAX >> (64 - 8 * size)) * repeaters[__builtin_ctz(size)];
    const uint64_t pattern[] = {bits, bits, bits, bits};
    const int64_t last = bytes - (int64_t)sizeof pattern;
    if (bits == 0 || size == 1) {
        memset(to, (int)(bits & UINT8_MAX), bytes);
    } else if (size <= (int)sizeof(wchar_t) && bytes > SHORT_ROW) {
        /* The C library has the machine's widest stores. It needs aligned ones. */
        const int64_t head = (0 - (uintptr_t)to) % sizeof(wchar_t);
        memcpy(to, pattern, sizeof(wchar_t));
        wmemset((wchar_t *)(to + head), (wchar_t)bits, (bytes - head) / sizeof(wchar_t));
        memcpy(to + bytes - sizeof(wchar_t), pattern, sizeof(wchar_t));
    } else if (last < 0) {
        memcpy(to, pattern, bytes);
    } else {
        for (int64_t at = 0; at < last; at += sizeof pattern)
            memcpy(to + at, pattern, sizeof pattern);
        memcpy(to + last, pattern, sizeof pattern);
    }
}

static uint64_t bits_at(const char *from, int size)
{
    uint64_t bits = 0;
    for (int i = 0; i < size; i++)
        bits |= (uint64_t)(unsigned char)from[i] << 8 * i;
    return bits;
}

/* The array `planar` is dense along `cells`, and the other along `lines`. */
static void transpose(const tensor_cpu *cpu, char *to, const char *from,
                      const tensor_cpu_loop *lines, const tensor_cpu_loop *cells, int planar,
                      int size)
{
    char *const arrays[] = {[FROM] = (char *)from, [TO] = to};
    const int interleaved = FROM + TO - planar;
    tensor_cpu_matrix m = {
        arrays[planar],      arrays[interleaved],      lines->count, cells->count,
        lines->step[planar], cells->step[interleaved], lines->count, 0};
    if (m.line_step == m.cells * size)
        m.planar_end = (uintptr_t)m.planar + m.lines * m.line_step;
    tensor_cpu_transpose(cpu, size,
                         planar == FROM ? TENSOR_CPU_INTERLEAVE : TENSOR_CPU_DEINTERLEAVE, &m);
}

void tensor_cpu_move_block(const tensor_cpu *cpu, char *to, const char *from,
                           const tensor_cpu_loop *row, const tensor_cpu_loop *rows, int size)
{
    if (row->step[TO] != size && rows->step[TO] == size) {
        tensor_cpu_move_block(cpu, to, from, rows, row, size);
        return;
    }
    const bool writes_rows = row->step[TO] == size;
    const bool transposes = writes_rows && rows->step[FROM] == size && rows->count > 1;
    const bool interleaves = transposes && row->count * size >= cpu->vector_bytes;
    const bool deinterleaves = transposes && rows->count * size >= cpu->vector_bytes;
    if (writes_rows && row->step[FROM] == size) {
        tensor_cpu_move(to, rows->step[TO], from, rows->step[FROM], rows->count, row->count * size);
    } else if (writes_rows && row->step[FROM] == 0 && row->count * size >= 2 * PIECE) {
        for (int64_t i = 0; i < rows->count; i++)
            tensor_cpu_fill(to + i * rows->step[TO], bits_at(from + i * rows->step[FROM], size),
                            row->count, size);
    } else if (deinterleaves && (!interleaves || rows->step[TO] > row->step[FROM])) {
        /* The planar side is visited a few runs at a time, so it is the one with the longer step.
         */
        transpose(cpu, to, from, rows, row, TO, size);
    } else if (interleaves) {
        transpose(cpu, to, from, row, rows, FROM, size);
    } else {
        const tensor_cpu_loop *inner =
            row->count >= PIECE || row->count >= rows->count ? row : rows;
        const tensor_cpu_loop *outer = inner == row ? rows : row;
        for (int64_t i = 0; i < outer->count; i++)
            tensor_cpu_move(to + i * outer->step[TO], inner->step[TO], from + i * outer->step[FROM],
                            inner->step[FROM], inner->count, size);
    }
}
