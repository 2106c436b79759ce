/* Infinities, NaN and the sign of zero. Each kind of mark that travels has a field for each column,
 * wide enough to count all ranks. */
#include "sums.h"

#include <math.h>

enum { WORD_BITS = 63, INFINITIES = TENSOR_MARK_PLUS_INF | TENSOR_MARK_MINUS_INF };

static int field_bits(const tensor_comm *comm)
{
    return comm->rounds + 1;
}

int64_t tensor_mark_words(const tensor_comm *comm, unsigned kinds, int64_t columns)
{
    const unsigned fields = (unsigned)columns * ((kinds & 1) + (kinds >> 1 & 1) + (kinds >> 2));
    const unsigned in_word = WORD_BITS / (unsigned)field_bits(comm);
    return (fields + in_word - 1) / in_word;
}

const double *tensor_mark_tile(const tensor_sums *sums, const double *values, int64_t rows)
{
    uint8_t *marks = sums->comm->exact->marks;
    double *finite = sums->comm->exact->values;
    const int64_t columns = sums->columns;
    for (int64_t at = 0; at < rows * columns;)
        for (int64_t column = 0; column < columns; column++, at++) {
            const unsigned own = tensor_marks_of(tensor_bits_of(values[at]));
            marks[column] |= own;
            finite[at] = own & INFINITIES ? 0 : values[at];
        }
    return finite;
}

void tensor_pack_marks(const tensor_sums *sums, int64_t *words)
{
    const uint8_t *marks = sums->comm->exact->marks;
    const int bits = field_bits(sums->comm);
    const int64_t columns = sums->columns;
    int64_t word = 0;
    int shift = 0;
    for (int kind = 0; kind < TENSOR_EXACT_MARK_KINDS; kind++)
        for (int64_t column = 0, end = sums->layout.marks >> kind & 1 ? columns : 0; column < end;
             column++) {
            word |= (int64_t)(marks[column] >> kind & 1) << shift;
            shift += bits;
            if (shift + bits > WORD_BITS) {
                *words++ = word;
                word = shift = 0;
            }
        }
    if (shift)
        *words = word;
}

void tensor_apply_marks(const tensor_sums *sums, const int64_t *words, double *results)
{
    static const double infinite[] = {0, INFINITY, -INFINITY, NAN};
    uint8_t *marks = sums->comm->exact->marks;
    const int bits = field_bits(sums->comm);
    const int64_t columns = sums->columns, mask = (INT64_C(1) << bits) - 1;
    int shift = 0;
    memset(marks, ~sums->layout.marks & TENSOR_MARK_NOT_MINUS_ZERO, (size_t)columns);
    for (int kind = 0; kind < TENSOR_EXACT_MARK_KINDS; kind++)
        for (int64_t column = 0, end = sums->layout.marks >> kind & 1 ? columns : 0; column < end;
             column++) {
            marks[column] |= ((*words >> shift & mask) != 0) << kind;
            shift += bits;
            if (shift + bits > WORD_BITS) {
                words++;
                shift = 0;
            }
        }
    for (int64_t column = 0; column < columns; column++) {
        const uint64_t keep = -(uint64_t)(marks[column] >> 2);
        const uint64_t finite =
            (tensor_bits_of(results[column]) & keep) | (TENSOR_SIGN_BIT & ~keep);
        results[column] = marks[column] & INFINITIES ? infinite[marks[column] & INFINITIES]
                                                     : tensor_real_of(finite);
    }
}
