/* Pooling cases that no golden could hold: empty tensors, planes above 2^31 cells, and overlap. */
#include "pool.h"

#include "runner/judge/buffer.h"
#include "runner/rank/port_under_test.h"

#include <string.h>

#define HUGE_WIDTH ((INT64_C(1) << 31) + 77)

typedef struct extreme_row {
    pool_mode mode;
    tensor_layout layout;
    int64_t batch, channels;
    tensor_dtype dtype; /* Of a vast plane. */
} extreme_row;

static sample line(const extreme_row *row, tensor_dtype dtype, int64_t width, uint64_t bits)
{
    const bool first = row->layout == TENSOR_CHANNELS_FIRST;
    const int64_t shape[] = {row->batch, first ? row->channels : width,
                             first ? width : row->channels};
    return sample_new(dtype, 3, shape, scratch_copy(&bits, sizeof bits), 1);
}

static pool_problem start(const extreme_row *row, tensor_dtype dtype)
{
    pool_problem p = pool_problem_new(row->mode, dtype);
    p.pool.layout = row->layout;
    return p;
}

static const problem *build_empty(const test_case *c, int rank)
{
    (void)rank;
    const extreme_row *row = c->row;
    pool_problem p = start(row, TENSOR_F32);
    p.base.rule = RULE_POOL_EMPTY;
    *p.base.inputs = line(row, p.base.dtype, p.pass == TENSOR_PORT_UNPOOL ? 3 : 6, 0);
    *p.base.expect = line(row, p.base.dtype, p.pass == TENSOR_PORT_FORWARD ? 3 : 6, 0);
    if (p.pass == TENSOR_PORT_UNPOOL) {
        p.pool.output_size[0] = 6;
        p.indices = line(row, TENSOR_I64, 3, 0);
    } else {
        p.pool.kernel[0] = 2;
    }
    if (p.pass == TENSOR_PORT_BACKWARD)
        p.grad_output = line(row, p.base.dtype, 3, 0);
    return scratch_copy(&p, sizeof p);
}

/* One window over cells of 200, but for the last, which is 255. */
static const problem *build_huge_plane(const test_case *c, int rank)
{
    (void)rank;
    const extreme_row *row = c->row;
    pool_problem p = start(row, TENSOR_U8);
    const bool max = p.pool.mode == TENSOR_POOL_MAX;
    p.pool.window = TENSOR_WINDOW_GLOBAL;
    *p.base.inputs = line(row, p.base.dtype, HUGE_WIDTH, 200);
    run *runs = scratch(2 * sizeof *runs);
    runs[0] = *line(row, p.base.dtype, HUGE_WIDTH - 1, 200).runs;
    runs[1] = *line(row, p.base.dtype, 1, 255).runs;
    /* A long period lets the input be checked in large pieces. */
    runs[0].period = 1 << 16;
    runs[0].values = memset(scratch(runs[0].period), 200, runs[0].period);
    p.base.inputs->runs = runs;
    p.base.inputs->run_count = 2;
    *p.base.expect = line(row, p.base.dtype, 1, max ? 255 : 200);
    if (max)
        p.expect_indices = line(row, TENSOR_I64, 1, HUGE_WIDTH - 1);
    return scratch_copy(&p, sizeof p);
}

static sample plane_of(tensor_dtype dtype, int64_t rows, int64_t columns, const int64_t *values,
                       int count)
{
    void *bits = scratch(count * sizeof(int64_t));
    for (int i = 0; i < count; i++)
        store_bits(dtype, bits, i, bits_of(dtype, values[i]));
    return sample_new(dtype, 4, (const int64_t[]){1, 1, rows, columns}, bits, count);
}

/* A window at each end of 2^33 cells, whose rows are all one row of memory. */
static const problem *build_vast_plane(const test_case *c, int rank)
{
    (void)rank;
    const extreme_row *row = c->row;
    const int64_t rows = INT64_C(1) << 31, cells[] = {1, 7, 9, 9},
                  indices[] = {2, 4 * (rows - 2) + 2};
    pool_problem p = start(row, row->dtype);
    p.base.memory = MEMORY_BROADCAST;
    p.pool.kernel[0] = 2;
    p.pool.kernel[1] = p.pool.stride[1] = COUNT(cells);
    p.pool.stride[0] = rows - 2;
    *p.base.inputs = plane_of(row->dtype, rows, COUNT(cells), cells, COUNT(cells));
    *p.base.expect = plane_of(row->dtype, 2, 1, &cells[2], 1);
    p.expect_indices = plane_of(TENSOR_I64, 2, 1, indices, COUNT(indices));
    return scratch_copy(&p, sizeof p);
}

static const problem *build_overlap(const test_case *c, int rank)
{
    (void)rank;
    const extreme_row *row = c->row;
    pool_problem p = start(row, TENSOR_F32);
    p.pool.kernel[0] = 2;
    *p.base.inputs = line(row, p.base.dtype, 6, 0x3f800000);
    return scratch_copy(&p, sizeof p);
}

/* The output is the last three columns of the input. */
static void run_overlap(const test_case *c, outcome *o)
{
    const pool_problem p = *as_pool(build_overlap(c, 0));
    const int width = p.pool.layout == TENSOR_CHANNELS_FIRST ? 2 : 1;
    o->rules = CITE(POOL_REQUEST) | CITE(TENSOR_ERROR);
    buffer input;
    tensor_t *output = NULL;
    buffer_open(&input, "input", port.device, p.base.inputs, MEMORY_ALIGNED, false, o);
    if (succeeded(o, RULE_TENSOR_SHAPE, tensor_slice(&output, input.tensor, width, 3, 6, 1)))
        refused(o, RULE_POOL_REQUEST, tensor_pool(output, NULL, input.tensor, &p.pool), "overlap");
    buffer_check_unchanged(&input, RULE_TENSOR_ERROR, o);
    tensor_free(output);
    buffer_close(&input);
}

static void offer(case_list *list, test_case c, extreme_row row, const char *label)
{
    char name[NAME_SIZE];
    c.row = &row;
    c.name = name;
    const problem *p = c.build(&c, 0);
    c.bytes = c.bytes ? c.bytes : problem_bytes(p);
    name_pool_problem(as_pool(p), name, sizeof name);
    append(name, sizeof name, ".%s", label);
    offer_case(list, c, sizeof row);
}

void offer_pool_extremes(case_list *list)
{
    const test_case empty = {.build = build_empty};
    const test_case overlap = {.build = build_overlap, .run = run_overlap};
    const test_case huge = {.build = build_huge_plane, .tier = TIER_FULL, .huge = INT64_C(4) << 30};
    for (int l = 0; l < COUNT(layouts_1_0); l++)
        for (int m = 0; m < COUNT(modes_1_0); m++) {
            const tensor_layout layout = layouts_1_0[l];
            const pool_mode mode = modes_1_0[m];
            offer(list, empty, (extreme_row){mode, layout, 0, .channels = 3}, "empty");
            offer(list, empty, (extreme_row){mode, layout, 2, .channels = 0}, "empty");
            if (pool_problem_new(mode, TENSOR_F32).pass == TENSOR_PORT_FORWARD)
                offer(list, overlap, (extreme_row){mode, layout, 2, .channels = 3},
                      "output-overlaps-input");
            if (mode == MODE_MAX || mode == MODE_AVG)
                offer(list, huge, (extreme_row){mode, layout, 1, .channels = 1}, "huge-plane");
        }
}

void offer_vast_planes(case_list *list)
{
    const test_case vast = {
        .build = build_vast_plane, .tier = TIER_STANDARD, .bytes = 32, .only_for_cpu = true};
    for (int i = 0; i < COUNT(poolable_1_0); i++)
        offer(list, vast, (extreme_row){MODE_MAX, .dtype = poolable_1_0[i]},
              "indices.broadcast.vast-plane");
}
