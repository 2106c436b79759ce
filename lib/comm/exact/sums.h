/* Exact sums of columns of floats, as integers that an ordinary allreduce can add.
 *
 * Every value is first widened to f64. A *position* numbers the bits that an f64 can have, from 0
 * for 2^-1074. A column's sum is a fixed-point number, cut into *limbs*: limb i is an i64 that
 * counts units of position `low + i * width`. A limb's spare bits take carries, so limbs are added
 * independently, in any order, on one rank or across ranks.
 *
 * What an integer cannot say (infinities, NaN and the sign of zero) is kept in a column's *marks*.
 * They travel as counts of the ranks that have each mark, packed several to a word.
 *
 *    words:  | rows | unfinished | marks ... | limb 0 of each column | limb 1 of each | ...
 *
 * All of this needs the default floating-point mode. */
#ifndef TENSOR_COMM_EXACT_SUMS_H
#define TENSOR_COMM_EXACT_SUMS_H

#include "comm/communicator.h"

#include <string.h>

enum {
    TENSOR_EXACT_TILE = 1 << 15,  /* The most values that are added, or rounded, at a time. */
    TENSOR_EXACT_WORDS = 1 << 17, /* The most words of marks and limbs in one allreduce. */
    TENSOR_EXACT_NARROW = 8,      /* Up to so many columns, limbs cover the type's whole range. */
    TENSOR_EXACT_MOST_LIMBS = 72, /* For f64 on 2^31 ranks. */
    TENSOR_EXACT_MARK_KINDS = 3,
    TENSOR_EXACT_BINS = 1 << 12 /* One for each sign and exponent of an f64. */
};

/* The first words of an allreduce: the rows that ranks have read, and whether they have more. */
enum { TENSOR_WORD_ROWS, TENSOR_WORD_UNFINISHED, TENSOR_HEADER_WORDS };

/* NaN sets both of the first two. */
enum { TENSOR_MARK_PLUS_INF = 1, TENSOR_MARK_MINUS_INF = 2, TENSOR_MARK_NOT_MINUS_ZERO = 4 };

/* What ranks must know of each other's values to choose the same limbs, as the words of a max. */
enum {
    TENSOR_SURVEY_HIGH = TENSOR_HEADER_WORDS, /* Every finite value lies below this position. */
    TENSOR_SURVEY_DEPTH,         /* No bit lies further than this below the type's range's top. */
    TENSOR_SURVEY_NOT_FINITE,    /* Some value is infinite or NaN. */
    TENSOR_SURVEY_NO_MINUS_ZERO, /* Some whole row has no -0, so no sum is -0. */
    TENSOR_SURVEY_WORDS
};

/* Each communicator has one. */
typedef struct tensor_exact_scratch {
    /* The result of an allreduce that may have to be made again with more rows. */
    int64_t opening[TENSOR_HEADER_WORDS +
                    TENSOR_EXACT_NARROW * (TENSOR_EXACT_MOST_LIMBS + TENSOR_EXACT_MARK_KINDS)];
    int64_t words[TENSOR_HEADER_WORDS + TENSOR_EXACT_WORDS];
    uint8_t marks[TENSOR_EXACT_TILE];
    double values[TENSOR_EXACT_TILE];
    double packed[TENSOR_EXACT_TILE]; /* A tile of a strided tensor, in its own type. */
    uint64_t bins[TENSOR_EXACT_BINS][2];
} tensor_exact_scratch;

/* A float type's significant bits, and the positions [low, high) of its finite values. */
typedef struct tensor_format {
    int precision, low, high;
} tensor_format;

/* What all ranks' limbs have in common. */
typedef struct tensor_limb_layout {
    int low, high; /* The positions of the values. */
    int width, limbs;
    unsigned marks; /* The kinds that travel. */
    bool is_whole;  /* It takes any number of any values of its type. */
} tensor_limb_layout;

/* One rank's sums of some columns. */
typedef struct tensor_sums {
    const tensor_comm *comm;
    tensor_limb_layout layout;
    uint32_t inverse; /* 2^20 / width, rounded up. */
    int64_t columns, rows;
    int64_t mark_words, words;
    int64_t *limbs;
    int64_t load;   /* No limb but the last exceeds load * 2^width in magnitude. */
    int64_t binned; /* The column that has the bins, or -1 if they are not yet in use. */
} tensor_sums;

#define TENSOR_SIGN_BIT (UINT64_C(1) << 63)
#define TENSOR_LEADING_BIT (UINT64_C(1) << 52)
#define TENSOR_INFINITY_BITS (UINT64_C(0x7ff) << 52)

/* For a function that is compiled once for each constant that it is given. */
#ifdef __OPTIMIZE__
#define TENSOR_SPECIALISED static inline __attribute__((always_inline))
#else
#define TENSOR_SPECIALISED static inline
#endif

typedef double tensor_reals __attribute__((vector_size(16)));
typedef uint64_t tensor_words __attribute__((vector_size(16)));

static inline uint64_t tensor_bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double tensor_real_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The value of the bit at a position. */
static inline double tensor_unit_at(int position)
{
    return tensor_real_of(position < 52 ? UINT64_C(1) << position
                                        : (uint64_t)(position - 51) << 52);
}

/* A finite f64 is its significand times the unit at this position. */
static inline int tensor_position_of(unsigned exponent)
{
    return (int)exponent - (exponent != 0);
}

static inline uint64_t tensor_significand_of(uint64_t bits)
{
    const uint64_t magnitude = bits & ~TENSOR_SIGN_BIT;
    const uint64_t normal = (bits & (TENSOR_LEADING_BIT - 1)) | TENSOR_LEADING_BIT;
    return magnitude < normal ? magnitude : normal;
}

/* Adds `magnitude` units of a position to a column, or subtracts them. Any bits that lie below the
 * layout are zero. */
static inline void tensor_deposit(const tensor_sums *sums, int64_t column, uint64_t magnitude,
                                  int position, bool negative)
{
    const int width = sums->layout.width, limbs = sums->layout.limbs;
    const int64_t stride = sums->columns, sign = -(int64_t)negative;
    const uint64_t mask = (UINT64_C(1) << width) - 1;
    const int above = (int)tensor_max(position - sums->layout.low, 0);
    magnitude >>= tensor_min(above - (position - sums->layout.low), 63);
    int limb = (int)(above * sums->inverse >> 20);
    const int shift = above - limb * width;
    uint64_t part = magnitude << shift & mask, rest = magnitude >> (width - shift);
    for (int64_t *to = sums->limbs + column; limb < limbs; limb++) {
        to[limb * stride] += ((int64_t)part ^ sign) - sign;
        if (!rest)
            break;
        part = rest & mask;
        rest >>= width;
    }
}

/* formats.c */

tensor_format tensor_format_of(tensor_dtype dtype);
/* Returns dense values as f64: where they are, or in the scratch's `values`. */
const double *tensor_widen(const tensor_comm *comm, const void *from, tensor_dtype dtype,
                           int64_t count);
/* Rounds the scratch's `values` to their type. */
void tensor_narrow_values(const tensor_comm *comm, void *to, tensor_dtype dtype, int64_t count);

/* survey.c */

/* Takes a tile into a survey, which starts as zeros. */
void tensor_survey_tile(int64_t *survey, tensor_dtype dtype, const double *values, int64_t count);
/* Whether this could be the max of a rank's own survey and those of others. */
bool tensor_survey_is_possible(const int64_t *all, const int64_t *own, tensor_dtype dtype);
/* The fewest limbs for the values of a survey. */
tensor_limb_layout tensor_layout_for(const tensor_comm *comm, tensor_dtype dtype,
                                     const int64_t *survey);
/* Limbs for any values. */
tensor_limb_layout tensor_whole_layout(const tensor_comm *comm, tensor_dtype dtype);

/* add.c */

/* Starts sums of zero, for as many of the columns as fit in the scratch. */
void tensor_sums_begin(tensor_sums *sums, const tensor_comm *comm, tensor_limb_layout layout,
                       int64_t columns);
/* Adds a tile of dense rows. It may overwrite the scratch's `values`. */
void tensor_sums_add(tensor_sums *sums, const double *values, int64_t rows);
/* Readies the scratch's `words` to be added to other ranks'. More rows may follow. */
void tensor_sums_seal(tensor_sums *sums, bool unfinished);

/* bins.c */

/* Adds and marks one column of a tile, by way of the bins. */
void tensor_bin_column(tensor_sums *sums, int64_t column, const double *values, int64_t rows);
/* Moves what the bins hold to the limbs. */
void tensor_empty_bins(const tensor_sums *sums);

/* marks.c */

static inline unsigned tensor_marks_of(uint64_t bits)
{
    const unsigned finite = bits != TENSOR_SIGN_BIT ? TENSOR_MARK_NOT_MINUS_ZERO : 0;
    if ((bits & TENSOR_INFINITY_BITS) != TENSOR_INFINITY_BITS)
        return finite;
    return finite | (bits != (TENSOR_INFINITY_BITS | TENSOR_SIGN_BIT) ? TENSOR_MARK_PLUS_INF : 0) |
           (bits != TENSOR_INFINITY_BITS ? TENSOR_MARK_MINUS_INF : 0);
}

int64_t tensor_mark_words(const tensor_comm *comm, unsigned kinds, int64_t columns);
/* Marks a tile's columns, and returns its values with 0 for each that is not finite. */
const double *tensor_mark_tile(const tensor_sums *sums, const double *values, int64_t rows);
void tensor_pack_marks(const tensor_sums *sums, int64_t *words);
/* Replaces the results that all ranks' marks decide. */
void tensor_apply_marks(const tensor_sums *sums, const int64_t *words, double *results);

/* round.c */

/* Turns the total of all ranks' words into the scratch's `values`. For f64 they are the results.
 * For another type, tensor_narrow_values() rounds each as it would round the exact result. */
void tensor_sums_round(const tensor_sums *sums, const int64_t *words, tensor_dtype dtype,
                       tensor_reduction reduction);

#endif
