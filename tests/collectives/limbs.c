/* The limbs of an exact reduction in worlds too large to launch. Every rank has the same rows, so
 * the total of their words is a multiple of one rank's. */
#include "comm/exact/sums.h"
#include "reference/tally.h"
#include "scenarios.h"

#include <float.h>
#include <math.h>

enum { ROWS = 4096, COLUMNS = 6, TILES = 3 };

static tensor_exact_scratch memory;
static double values[ROWS][COLUMNS];

/* Significands of all ones fill the limbs soonest. */
static void fill(int top, int spread)
{
    for (int row = 0; row < ROWS; row++) {
        const double large = ldexp(1 - DBL_EPSILON / 2, top), small = ldexp(large, -(row % spread));
        memcpy(values[row],
               (double[]){large, -large, small, row % 3 ? small : -large, -0.0,
                          row ? large : -INFINITY},
               sizeof values[row]);
    }
}

static void reduce(const tensor_comm *comm, bool whole, tensor_reduction reduction)
{
    int64_t survey[TENSOR_SURVEY_WORDS] = {[TENSOR_WORD_ROWS] = (int64_t)TILES * ROWS};
    tensor_survey_tile(survey, TENSOR_F64, *values, (int64_t)ROWS * COLUMNS);
    tensor_sums sums;
    tensor_sums_begin(&sums, comm,
                      whole ? tensor_whole_layout(comm, TENSOR_F64)
                            : tensor_layout_for(comm, TENSOR_F64, survey),
                      COLUMNS);
    for (int tile = 0; tile < TILES; tile++)
        tensor_sums_add(&sums, *values, ROWS);
    tensor_sums_seal(&sums, false);
    for (int64_t i = 0; i < sums.words; i++)
        ASSERT(!__builtin_mul_overflow(memory.words[i], comm->size, &memory.words[i]));
    tensor_sums_round(&sums, memory.words, TENSOR_F64, reduction);

    static tally sum;
    for (int column = 0; column < COLUMNS; column++) {
        for (int row = 0; row < ROWS; row++)
            tally_add(&sum, values[row][column], (int64_t)TILES * comm->size);
        const double want = (double)tally_take(&sum, reduction == TENSOR_AVG ? sum.terms : 1, 63);
        CHECK(tensor_bits_of(memory.values[column]) == tensor_bits_of(want),
              "%d ranks, column %d: %a, not %a", comm->size, column, memory.values[column], want);
    }
}

void limbs(void)
{
    static const int rounds[] = {0, 1, 10, 12, 13, 20, 31};
    static const int ranges[][2] = {{0, 1}, {0, 48}, {7, 97}, {0, 140}, {1024, 2100}, {-1022, 40}};
    for (int i = 0; i < COUNT(rounds); i++) {
        const tensor_comm comm = {.size = (int)tensor_min(INT64_C(1) << rounds[i], INT32_MAX),
                                  .rounds = rounds[i],
                                  .exact = &memory};
        for (int j = 0; j < COUNT(ranges); j++) {
            fill(ranges[j][0], ranges[j][1]);
            for (int way = 0; way < 4; way++)
                reduce(&comm, way % 2, way / 2 ? TENSOR_AVG : TENSOR_SUM);
        }
    }
}
