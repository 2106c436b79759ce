/* Infinities, NaN and the sign of zero. Each kind of mark that travels has a field for each column,
 * wide enough to count all ranks. */
#include "sums.h"

#include <math.h>

enum { WORD_BITS = 62, INFINITIES = TENSOR_MARK_PLUS_INF | TENSOR_MARK_MINUS_INF };

static int field_bits(const tensor_comm *comm)
{
    return comm->rounds + 1;
}

static int64_t words_of_kind(const tensor_comm *comm, int64_t columns)
{
    const unsigned in_word = WORD_BITS / (unsigned)field_bits(comm);
    return ((unsigned)columns + in_word - 1) / in_word;
}

int64_t tensor_mark_words(const tensor_comm *comm, unsigned kinds, int64_t columns)
{
    return words_of_kind(comm, columns) * ((kinds & 1) + (kinds >> 1 & 1) + (kinds >> 2));
}

const double *tensor_mark_tile(const tensor_sums *sums, const double *values, int64_t rows)
{
    uint8_t *marks = sums->comm->exact->marks;
    double *finite = sums->comm->exact->values;
    const int64_t columns = sums->columns;
    /* Gradients have many zeros of either sign, so this case must not branch on them. */
    if (!(sums->layout.marks & INFINITIES)) {
        for (const double *row = values; row < values + rows * columns; row += columns)
            for (int64_t column = 0; column < columns; column++)
                marks[column] |=
                    (tensor_bits_of(row[column]) != TENSOR_SIGN_BIT) * TENSOR_MARK_NOT_MINUS_ZERO;
        return values;
    }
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
    const int bits = field_bits(sums->comm), in_word = WORD_BITS / bits;
    const int64_t columns = sums->columns;
    for (int kind = 0; kind < TENSOR_EXACT_MARK_KINDS; kind++)
        for (int64_t first = 0; sums->layout.marks >> kind & 1 && first < columns;
             first += in_word) {
            uint64_t word = 0;
            for (int64_t column = tensor_min(first + in_word, columns) - 1; column >= first;
                 column--)
                word = word << bits | (marks[column] & 1u << kind);
            *words++ = (int64_t)(word >> kind);
        }
}

/* Stores a value in each column whose field has its lowest bit set. */
static void store_where(double *results, uint64_t fields, int bits, double value)
{
    for (; fields; fields &= fields - 1)
        results[__builtin_ctzll(fields) / bits] = value;
}

void tensor_apply_marks(const tensor_sums *sums, const int64_t *words, double *results)
{
    const int bits = field_bits(sums->comm), in_word = WORD_BITS / bits;
    const int64_t count = words_of_kind(sums->comm, sums->columns);
    const unsigned kinds = sums->layout.marks;
    const int64_t *zeros = words + (kinds & INFINITIES ? 2 * count : 0);
    uint64_t ones = 0;
    for (int64_t field = 0; field < tensor_min(in_word, sums->columns); field++)
        ones = ones << bits | 1;
    for (int64_t i = 0; i < count; i++, results += in_word) {
        ones >>= bits * tensor_max(i ? (i + 1) * in_word - sums->columns : 0, 0);
        /* This carries into the top bit of each field that is not 0. */
        const uint64_t fill = (ones << (bits - 1)) - ones;
        if (kinds & TENSOR_MARK_NOT_MINUS_ZERO)
            store_where(results, ~(zeros[i] + fill) >> (bits - 1) & ones, bits, -0.0);
        if (kinds & INFINITIES) {
            const uint64_t plus = (words[i] + fill) >> (bits - 1) & ones;
            const uint64_t minus = (words[count + i] + fill) >> (bits - 1) & ones;
            store_where(results, plus, bits, INFINITY);
            store_where(results, minus, bits, -INFINITY);
            store_where(results, plus & minus, bits, NAN);
        }
    }
}
