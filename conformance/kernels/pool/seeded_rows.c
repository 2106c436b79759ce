#include "seeded.h"

#include <math.h>

#define U8_OFFSET 128

int rows_of_entry(const json_t *entry, seeded_row *rows)
{
    int count = 0;
    for (int i = 0; i < COUNT(modes_1_0); i++) {
        const pool_mode mode = modes_1_0[i];
        for (int padded = 0; padded <= (mode == MODE_AVG || mode == MODE_AVG_BACKWARD); padded++)
            if (json_object_get(json_object_get(entry, "digests"), call_name(mode, padded)))
                rows[count++] =
                    (seeded_row){entry,      mode,
                                 padded,     .dtype = TENSOR_F32,
                                 .batch = 1, .channels = seeded_planes(entry, TENSOR_F32)};
    }
    return count;
}

/* The offset of u8 data would show in a sum, and in the cells that unpool leaves empty. */
tensor_dtype other_dtype(const seeded_row *row, uint64_t *hash)
{
    static const tensor_dtype types_1_1[] = {TENSOR_F16, TENSOR_BF16, TENSOR_F16, TENSOR_BF16,
                                             TENSOR_F64, TENSOR_I8,   TENSOR_I32, TENSOR_I8,
                                             TENSOR_U8,  TENSOR_U8};
    const int choices = row->mode == MODE_MAX || row->mode == MODE_AVG      ? COUNT(types_1_1)
                        : row->mode == MODE_SUM || row->mode == MODE_UNPOOL ? 8
                                                                            : 5;
    return types_1_1[pick(hash, choices)];
}

static extents extents_of(const seeded_row *row, const char *key)
{
    reader r = golden_reader(&seeded_goldens, row->entry);
    return take_extents(&r, key);
}

int64_t seeded_cells(const seeded_row *row)
{
    return larger(extents_of(row, "input_size").cells, extents_of(row, "result_size").cells);
}

int64_t seeded_bytes(const seeded_row *row)
{
    const bool has_indices = row->mode == MODE_MAX_BACKWARD || row->mode == MODE_UNPOOL ||
                             (row->mode == MODE_MAX && row->variant);
    const int64_t of_indices = extents_of(row, "result_size").cells * (int64_t)sizeof(int64_t);
    return row->batch * row->channels *
           larger(seeded_cells(row) * dtype_table[row->dtype].size, has_indices ? of_indices : 0);
}

/* With an even count of planes, a step of 2 would bring an image round too soon. */
static replication replication_of(const seeded_row *row)
{
    const int planes = seeded_planes(row->entry, row->dtype);
    replication to = replication_new(row->layout, row->batch, row->channels, planes);
    to.first = row->turn;
    to.image_step = row->same_images ? 0 : 1 + planes % 2;
    to.channel_step = !row->same_channels;
    return to;
}

/* The call without its data. For unpool, it is still the forward call that gives the indices. */
static pool_problem windows_of(const seeded_row *row)
{
    reader r = golden_reader(&seeded_goldens, row->entry);
    pool_problem p = pool_problem_new(row->mode, row->dtype);
    read_window_options(&r, &p.pool);
    p.pool.layout = row->layout;
    p.pool.include_pad = row->include_pad;
    if (row->mode == MODE_AVG && row->dtype == TENSOR_U8)
        p.pool.zero_point = U8_OFFSET - row->lower;
    p.base.memory = row->memory;
    const replication to = replication_of(row);
    const extents input = extents_of(row, "input_size");
    *p.base.inputs = shape_only(&to, row->dtype, &input);
    return p;
}

static pool_problem outline(const seeded_row *row)
{
    if (row->mode != MODE_UNPOOL)
        return windows_of(row);
    pool_problem p = pool_problem_new(MODE_UNPOOL, row->dtype);
    const replication to = replication_of(row);
    const extents input = extents_of(row, "input_size"), pooled = extents_of(row, "result_size");
    p.pool.layout = row->layout;
    p.base.memory = row->memory;
    memcpy(p.pool.output_size, input.sizes, input.rank * sizeof *input.sizes);
    *p.base.inputs = shape_only(&to, row->dtype, &pooled);
    return p;
}

/* ---- Names ---- */

void name_seeded_row(const seeded_row *row, char *name, size_t size)
{
    const pool_problem p = outline(row);
    const char *stripes = member_text(row->entry, "stripes");
    const char *kind = *stripes ? stripes : member_text(row->entry, "gradient");
    name_pool_problem(&p, name, size);
    append(name, size, "%s.seeded.%s.%s", row->variant ? variant_field(&p) : "",
           memory_names[row->memory], member_text(row->entry, "label"));
    append(name, size, "%s%s%s%s", *kind ? "-" : "", kind, row->same_images ? ".same-images" : "",
           row->same_channels ? ".same-channels" : "");
}

uint64_t seeded_hash(const seeded_row *row)
{
    char name[NAME_SIZE];
    name_seeded_row(row, name, sizeof name);
    return hash_text(name);
}

/* ---- Data ---- */

/* Whole numbers of 7 bits would hide a loss of precision, so they are multiplied by an odd number
 * that the type still holds exactly. Every mode's result grows by the same factor. */
static double multiplier(const seeded_row *row)
{
    switch (row->dtype) {
    case TENSOR_F16: return 15 * 0x1p-6;
    case TENSOR_F32: return 4093 * 0x1p-12;
    case TENSOR_F64: return 536870909 * 0x1p-29;
    case TENSOR_I16: return row->mode == MODE_SUM ? 1 : 251;
    case TENSOR_I32: return row->mode == MODE_SUM ? 1 : 1048573;
    default: return 1;
    }
}

static uint64_t element_for(const seeded_row *row, double value)
{
    if (is_float(row->dtype))
        return bits_of(row->dtype, value);
    const double half =
        (double)(all_bits(row->dtype) / 2 + 1); /* NOLINT(bugprone-integer-division) */
    const double offset = row->dtype == TENSOR_U8 ? U8_OFFSET - row->lower : 0;
    const double least = is_signed(row->dtype) ? -half : 0;
    return bits_of(row->dtype, fmin(fmax(rint(value) + offset, least), least + 2 * half - 1));
}

static sample blank_planes(const replication *to, tensor_dtype dtype, const extents *plane,
                           void **values)
{
    sample s = bare_planes(to->planes, dtype, plane);
    *values = sample_allocate(&s);
    return s;
}

/* Data has few values, so each is converted once. */
static sample data_planes(const seeded_row *row, const replication *to, const float *data,
                          const extents *plane)
{
    enum { LEAST = -128, VALUES = 256 };
    uint64_t known[VALUES] = {0};
    void *values;
    const sample s = blank_planes(to, row->dtype, plane, &values);
    const double factor = multiplier(row);
    for (int64_t i = 0; i < s.runs->count; i++) {
        uint64_t once = 0, *bits = isfinite(data[i]) ? &known[(int)data[i] - LEAST] : &once;
        if (!*bits)
            *bits = element_for(row, data[i] * factor);
        store_bits(s.dtype, values, i, *bits);
    }
    return replicate(to, &s, plane);
}

/* An f64 result has been rounded more than once, so it does not count as the exact one. */
static sample result_planes(const seeded_row *row, const replication *to, const double *result,
                            const extents *plane)
{
    void *values;
    const sample s = blank_planes(to, row->dtype, plane, &values);
    const bool keeps_exact = is_float(row->dtype) && row->dtype != TENSOR_F64 &&
                             row->mode != MODE_MAX && row->mode != MODE_UNPOOL;
    double *exact = keeps_exact ? scratch(s.runs->count * sizeof *exact) : NULL;
    const double factor = multiplier(row);
    for (int64_t i = 0; i < s.runs->count; i++) {
        store_bits(s.dtype, values, i, element_for(row, result[i] * factor));
        if (exact)
            exact[i] = result[i] * factor;
    }
    s.runs->exact = exact;
    s.runs->exact_count = s.runs->count;
    return replicate(to, &s, plane);
}

static sample index_planes(const replication *to, const int64_t *indices, const extents *plane)
{
    void *values;
    const sample s = blank_planes(to, TENSOR_I64, plane, &values);
    memcpy(values, indices, sample_bytes(&s));
    return replicate(to, &s, plane);
}

const problem *seeded_problem(const seeded_row *row)
{
    const pool_problem windows = windows_of(row);
    const solution *s = solve_seeded(row->entry, &windows);
    pool_problem p = row->mode == MODE_UNPOOL ? outline(row) : windows;
    const replication to = replication_of(row);
    const extents input = extents_of(row, "input_size"), pooled = extents_of(row, "result_size");
    const bool forward = p.pass == TENSOR_PORT_FORWARD, unpool = p.pass == TENSOR_PORT_UNPOOL;

    *p.base.expect = result_planes(row, &to, s->result, forward ? &pooled : &input);
    if (!forward)
        *(unpool ? p.base.inputs : &p.grad_output) = data_planes(row, &to, s->gradient, &pooled);
    if (s->indices && (row->variant || !forward))
        *(forward                  ? &p.expect_indices
          : row->variant || unpool ? &p.indices
                                   : &p.known_indices) = index_planes(&to, s->indices, &pooled);
    if (forward || (!unpool && (!row->variant || p.pool.mode == TENSOR_POOL_LP)))
        *p.base.inputs = data_planes(row, &to, s->input, &input);
    return scratch_copy(&p, sizeof p);
}
