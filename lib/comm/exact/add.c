/* Adding rows to limbs, in one of three ways:
 *
 *  bins     for a long column (bins.c)
 *  cutting  for a layout of few limbs: vectors of values are cut into limbs by rounding
 *  deposit  for the rest: each value is shifted into the limbs that it touches */
#include "sums.h"

enum {
    BINNED_ROWS = 1024, /* From here on, the bins repay the cost of emptying them. */
    /* The most that a batch of rows, or a use of the bins, adds to the load. A limb has room for
     * twice that. */
    BATCH = 2048,
    MOST_CUTS = 4,
    HIGHEST_CUT = 2040 /* Above this position, the rounding constant would overflow. */
};

void tensor_sums_begin(tensor_sums *sums, const tensor_comm *comm, tensor_limb_layout layout,
                       int64_t columns)
{
    while (tensor_mark_words(comm, layout.marks, columns) + columns * layout.limbs >
           TENSOR_EXACT_WORDS)
        columns = tensor_ceil_div(columns, 2);
    const int64_t mark_words = tensor_mark_words(comm, layout.marks, columns);
    *sums = (tensor_sums){.comm = comm,
                          .layout = layout,
                          .inverse = (1u << 20) / (unsigned)layout.width + 1,
                          .columns = columns,
                          .mark_words = mark_words,
                          .words = TENSOR_HEADER_WORDS + mark_words + columns * layout.limbs,
                          .limbs = comm->exact->words + TENSOR_HEADER_WORDS + mark_words,
                          .binned = -1};
    memset(sums->limbs, 0, (size_t)(columns * layout.limbs) * sizeof *sums->limbs);
    if (layout.marks)
        memset(comm->exact->marks, 0, (size_t)columns);
}

/* Passes each limb's carries on to the next. */
static void carry(tensor_sums *sums)
{
    const int width = sums->layout.width;
    const int64_t columns = sums->columns, count = (sums->layout.limbs - 1) * columns;
    int64_t *limbs = sums->limbs;
    for (int64_t i = 0; i < count; i++) {
        limbs[i + columns] += limbs[i] >> width;
        limbs[i] &= (INT64_C(1) << width) - 1;
    }
    sums->load = 1;
}

static void make_room(tensor_sums *sums, int64_t load)
{
    if (sums->load + load > 2 * (int64_t)BATCH)
        carry(sums);
    sums->load += load;
}

/* Adding 1.5 * 2^52 units to a value rounds it to whole units, and leaves their number in the low
 * bits. What was rounded away is exact, and goes on to the limb below. */
TENSOR_SPECIALISED void cut_values(int64_t *limbs, int64_t stride, const double *values,
                                   size_t bytes, const tensor_reals *shifters, int cuts)
{
    tensor_reals rest = {0};
    memcpy(&rest, values, bytes);
#pragma GCC unroll 4
    for (int limb = cuts - 1; limb >= 0; limb--) {
        const tensor_reals rounded = rest + shifters[limb];
        tensor_words sum = {0};
        memcpy(&sum, limbs + limb * stride, bytes);
        sum += (tensor_words)rounded - (tensor_words)shifters[limb];
        memcpy(limbs + limb * stride, &sum, bytes);
        rest -= rounded - shifters[limb];
    }
}

TENSOR_SPECIALISED void cut_rows(const tensor_sums *sums, const double *values, int64_t rows,
                                 int cuts)
{
    const int64_t columns = sums->columns;
    int64_t *limbs = sums->limbs;
    tensor_reals shifters[MOST_CUTS];
#pragma GCC unroll 4
    for (int limb = 0; limb < cuts; limb++)
        shifters[limb] = (tensor_reals){1.5, 1.5} *
                         tensor_unit_at(sums->layout.low + limb * sums->layout.width + 52);
    for (int64_t row = 0; row < rows; row++, values += columns) {
        int64_t at = 0;
        for (; at + 2 <= columns; at += 2)
            cut_values(limbs + at, columns, values + at, sizeof(tensor_reals), shifters, cuts);
        if (at < columns)
            cut_values(limbs + at, columns, values + at, sizeof(double), shifters, cuts);
    }
}

static void deposit_rows(tensor_sums sums, const double *values, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < sums.columns; column++) {
            const uint64_t bits = tensor_bits_of(*values++);
            tensor_deposit(&sums, column, tensor_significand_of(bits),
                           tensor_position_of(bits >> 52 & 0x7ff), bits >> 63);
        }
}

static void add_batch(tensor_sums *sums, const double *values, int64_t rows)
{
    const tensor_limb_layout *layout = &sums->layout;
    const int cuts = (layout->high - layout->low + layout->width - 1) / layout->width;
    make_room(sums, rows);
    if (layout->marks)
        values = tensor_mark_tile(sums, values, rows);
    switch (layout->high > HIGHEST_CUT ? MOST_CUTS + 1 : cuts) {
    case 0: break;
    case 1: cut_rows(sums, values, rows, 1); break;
    case 2: cut_rows(sums, values, rows, 2); break;
    case 3: cut_rows(sums, values, rows, 3); break;
    case MOST_CUTS: cut_rows(sums, values, rows, MOST_CUTS); break;
    default: deposit_rows(*sums, values, rows); break;
    }
}

void tensor_sums_add(tensor_sums *sums, const double *values, int64_t rows)
{
    sums->rows += rows;
    /* Only the whole layout has limbs for what the bins hold, and for their carries. */
    if (rows >= BINNED_ROWS && sums->layout.is_whole) {
        make_room(sums, BATCH);
        for (int64_t column = 0; column < sums->columns; column++)
            tensor_bin_column(sums, column, values + column, rows);
        return;
    }
    for (int64_t row = 0; row < rows; row += BATCH)
        add_batch(sums, values + row * sums->columns, tensor_min(BATCH, rows - row));
}

void tensor_sums_seal(tensor_sums *sums, bool unfinished)
{
    int64_t *words = sums->comm->exact->words;
    if (sums->binned >= 0) {
        make_room(sums, BATCH);
        tensor_empty_bins(sums);
    }
    if (sums->load > INT64_C(1) << (62 - sums->layout.width - sums->comm->rounds))
        carry(sums);
    words[TENSOR_WORD_ROWS] = sums->rows;
    words[TENSOR_WORD_UNFINISHED] = unfinished;
    tensor_pack_marks(sums, words + TENSOR_HEADER_WORDS);
}
