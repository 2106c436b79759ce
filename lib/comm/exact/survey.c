/* The choice of limbs. A type's whole range takes up to 44 limbs for each column, but the values of
 * a block of columns seldom need more than two. So ranks first survey their values. */
#include "sums.h"

enum {
    WIDEST = 50,    /* What add.c can cut from an f64 by rounding. */
    LIMB_BITS = 62, /* A limb's total stays within 2^62. */
    LANES = 8,
    TOP_LANE = 3, /* The 16 bits that hold an f64's exponent. */
    NOT_FINITE = 0x7ff0
};

typedef int16_t lanes __attribute__((vector_size(16)));

/* The top 16 bits of the largest magnitude, and of the number just below the least but zero. */
typedef struct extremes {
    int most, least;
    bool minus_zero;
} extremes;

TENSOR_SPECIALISED extremes find_extremes(const double *values, int64_t count, bool only_finite)
{
    lanes most = {0}, least = most + INT16_MAX;
    tensor_words minus_zero = {0};
    /* Of an odd count, the first value makes a pair with itself. */
    tensor_words bits = {tensor_bits_of(values[0]), tensor_bits_of(values[1 - count % 2])};
    for (int64_t next = 2 - count % 2;; next += 2) {
        tensor_words magnitude = bits & ~TENSOR_SIGN_BIT;
        minus_zero |= (magnitude - 1) & bits;
        if (only_finite)
            magnitude &= ((magnitude + TENSOR_LEADING_BIT) >> 63) - 1;
        const lanes high = (lanes)magnitude, low = (lanes)((magnitude - 1) & ~TENSOR_SIGN_BIT);
        for (int lane = 0; lane < LANES; lane++) {
            most[lane] = (int16_t)(high[lane] > most[lane] ? high[lane] : most[lane]);
            least[lane] = (int16_t)(low[lane] < least[lane] ? low[lane] : least[lane]);
        }
        if (next == count)
            break;
        memcpy(&bits, values + next, sizeof bits);
    }
    return (extremes){(int)tensor_max(most[TOP_LANE], most[LANES - 1]),
                      (int)tensor_min(least[TOP_LANE], least[LANES - 1]),
                      (minus_zero[0] | minus_zero[1]) >> 63};
}

void tensor_survey_tile(int64_t *survey, tensor_dtype dtype, const double *values, int64_t count)
{
    const tensor_format format = tensor_format_of(dtype);
    extremes found = find_extremes(values, count, false);
    if (found.most >= NOT_FINITE) {
        survey[TENSOR_SURVEY_NOT_FINITE] = true;
        found = find_extremes(values, count, true);
    }
    survey[TENSOR_SURVEY_NO_MINUS_ZERO] |= !found.minus_zero;
    if (found.least == INT16_MAX)
        return;
    const int high = tensor_position_of((unsigned)found.most >> 4) + 53;
    const int low = tensor_position_of((unsigned)found.least >> 4) + 53 - format.precision;
    survey[TENSOR_SURVEY_HIGH] = tensor_max(survey[TENSOR_SURVEY_HIGH], high);
    survey[TENSOR_SURVEY_DEPTH] =
        tensor_max(survey[TENSOR_SURVEY_DEPTH], format.high - tensor_max(low, format.low));
}

bool tensor_survey_is_possible(const int64_t *all, const int64_t *own, tensor_dtype dtype)
{
    const tensor_format format = tensor_format_of(dtype);
    bool possible = all[TENSOR_SURVEY_HIGH] <= format.high &&
                    all[TENSOR_SURVEY_DEPTH] <= format.high - format.low;
    for (int word = 0; word < TENSOR_SURVEY_WORDS; word++)
        possible &= all[word] >= own[word];
    return possible;
}

/* A limb leaves room to add one from every rank. */
static int width_for(const tensor_comm *comm)
{
    return (int)tensor_min(WIDEST, LIMB_BITS - comm->rounds);
}

tensor_limb_layout tensor_layout_for(const tensor_comm *comm, tensor_dtype dtype,
                                     const int64_t *survey)
{
    const int width = width_for(comm), high = (int)survey[TENSOR_SURVEY_HIGH];
    /* Zeros alone have no positions, and need no limbs. */
    const int low =
        (int)tensor_min(tensor_format_of(dtype).high - survey[TENSOR_SURVEY_DEPTH], high);
    const int growth = 64 - __builtin_clzll(survey[TENSOR_WORD_ROWS] | 1) + comm->rounds;
    /* The last limb is never carried from, so it may use all its bits. */
    const int bits = high - low + (int)tensor_max(growth - (LIMB_BITS - width), 0);
    return (tensor_limb_layout){
        low,
        high,
        width,
        high == low ? 0 : (bits + width - 1) / width,
        (survey[TENSOR_SURVEY_NOT_FINITE] ? TENSOR_MARK_PLUS_INF | TENSOR_MARK_MINUS_INF : 0) |
            (survey[TENSOR_SURVEY_NO_MINUS_ZERO] ? 0 : TENSOR_MARK_NOT_MINUS_ZERO),
        false};
}

tensor_limb_layout tensor_whole_layout(const tensor_comm *comm, tensor_dtype dtype)
{
    const tensor_format format = tensor_format_of(dtype);
    const int width = width_for(comm), growth = 63;
    return (tensor_limb_layout){format.low,
                                format.high,
                                width,
                                (format.high - format.low + growth + width - 1) / width,
                                (1u << TENSOR_EXACT_MARK_KINDS) - 1,
                                true};
}
