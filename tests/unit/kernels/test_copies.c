/* Copies and fills that transpose or have short rows, at each instruction set. */
#include "unit/library/pool_problem.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A view of three dimensions, in an order of its own, with gaps between its rows or none. */
typedef struct operand {
    tensor_t *whole, *view;
    int64_t strides[3], count;
} operand;

static operand draw_operand(uint64_t *state, tensor_device *device, tensor_dtype dtype,
                            const int64_t *shape)
{
    operand o = {.count = draw(state, 0, 5) ? 1 : 2};
    const int64_t first = draw(state, 0, 2), turn = draw(state, 1, 2);
    for (int i = 0; i < 3; i++) {
        const int64_t dim = (first + i * turn) % 3;
        o.strides[dim] = o.count;
        o.count = o.count * shape[dim] + (draw(state, 0, 3) ? 0 : 3);
    }
    assert_ok(tensor_new(&o.whole, device, dtype, 1, &o.count));
    assert_ok(tensor_view(&o.view, o.whole, 0, dtype, 3, shape, o.strides));
    return o;
}

/* Between all of an operand's memory and dense values. */
static void exchange(const operand *o, tensor_device *device, double *values, bool writes)
{
    tensor_t *wide;
    assert_ok(tensor_wrap(&wide, device, values, TENSOR_F64, 1, &o->count, NULL));
    assert_ok(writes ? tensor_copy(o->whole, wide) : tensor_copy(wide, o->whole));
    tensor_free(wide);
}

static void check_copy(tensor_device *device, uint64_t seed)
{
    static const tensor_dtype dtypes[] = {TENSOR_U8, TENSOR_BF16, TENSOR_F32, TENSOR_I64};
    enum { UNTOUCHED = 255, FILLED = 253 };
    uint64_t state = seed;
    const int64_t shape[] = {draw(&state, 1, 3), draw(&state, 1, seed % 3 ? 80 : 5),
                             draw(&state, 1, seed % 5 ? 70 : 600)};
    const bool fills = seed % 7 == 0;
    const operand from = draw_operand(&state, device, dtypes[seed % 4], shape);
    const operand to = draw_operand(&state, device, dtypes[(seed + (seed % 11 < 3)) % 4], shape);
    double *x = calloc(from.count, sizeof *x), *y = calloc(2 * to.count, sizeof *y);
    double *const expected = y + to.count;
    for (int64_t i = 0; i < from.count; i++)
        x[i] = i % 251;
    for (int64_t i = 0; i < to.count; i++)
        expected[i] = UNTOUCHED;
    exchange(&from, device, x, true);
    exchange(&to, device, expected, true);
    assert_ok(fills ? tensor_fill(to.view, FILLED) : tensor_copy(to.view, from.view));
    exchange(&to, device, y, false);
    for (int64_t i = 0; i < shape[0]; i++)
        for (int64_t j = 0; j < shape[1]; j++)
            for (int64_t k = 0; k < shape[2]; k++)
                expected[i * to.strides[0] + j * to.strides[1] + k * to.strides[2]] =
                    fills ? FILLED
                          : x[i * from.strides[0] + j * from.strides[1] + k * from.strides[2]];
    cr_assert_arr_eq(y, expected, to.count * sizeof *y, "seed %" PRIu64 ", %s", seed,
                     tensor_device_info(device)->description);
    tensor_t *const all[] = {from.view, from.whole, to.view, to.whole};
    for (int i = 0; i < 4; i++)
        tensor_free(all[i]);
    free(x);
    free(y);
}

Test(copies, every_element_arrives_and_nothing_else_changes)
{
    for (int isa = 0; isa < 4; isa++) {
        tensor_device *device = open_cpu(isa_names[isa], "1");
        for (uint64_t seed = 0; device && seed < 500; seed++)
            check_copy(device, seed);
        if (device)
            tensor_device_close(device);
    }
}

/* The interleaved side ends where its memory does, so a gap after its last cell cannot be read. */
static void check_few_lines(tensor_device *device, char *end, tensor_dtype dtype, int64_t lines,
                            int64_t period, int64_t cells)
{
    const int64_t size = tensor_dtype_size(dtype), bytes = ((cells - 1) * period + lines) * size;
    char *const memory = end - bytes;
    tensor_t *interleaved, *planar;
    assert_ok(
        tensor_wrap(&interleaved, device, memory, dtype, 2, SHAPE(lines, cells), SHAPE(1, period)));
    assert_ok(tensor_new(&planar, device, dtype, 2, SHAPE(lines, cells)));
    const char *const parted = tensor_data(planar);
    for (int64_t i = 0; i < bytes; i++)
        memory[i] = (char)(1 + i % 113);
    assert_ok(tensor_copy(planar, interleaved));
    bool right = true;
    for (int64_t i = 0; i < lines * cells; i++)
        right &= !memcmp(parted + i * size, memory + (i % cells * period + i / cells) * size, size);
    memset(memory, 0, bytes);
    assert_ok(tensor_copy(interleaved, planar));
    for (int64_t i = 0; i < bytes; i++)
        right &= memory[i] == (i / size % period < lines ? 1 + i % 113 : 0);
    cr_assert(right, "%" PRId64 " of %" PRId64 " lines of %" PRId64 " %s, %s", lines, period, cells,
              tensor_dtype_name(dtype), tensor_device_info(device)->description);
    tensor_free(interleaved);
    tensor_free(planar);
}

Test(copies, few_lines_keep_their_gaps_and_stay_inside_their_memory)
{
    static const tensor_dtype dtypes[] = {TENSOR_U8, TENSOR_I16, TENSOR_I32, TENSOR_I64};
    const size_t page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(memory != MAP_FAILED && mprotect(memory + page, page, PROT_NONE) == 0);
    for (int isa = 0; isa < 4; isa++) {
        tensor_device *device = open_cpu(isa_names[isa], "1");
        for (int turn = 0; device && turn < 4 * 4 * 5; turn++) {
            const int64_t lines = turn / 4 % 4 + 1, period = turn / 16 + 1;
            /* From just too short for the narrowest vectors, to several of the widest. */
            for (int bytes = 32; lines <= period && bytes < 400; bytes += 8 + bytes / 64 * 24)
                for (int more = 0; more < 2; more++)
                    check_few_lines(device, memory + page, dtypes[turn % 4], lines, period,
                                    (bytes >> turn % 4) + more);
        }
        if (device)
            tensor_device_close(device);
    }
    munmap(memory, 2 * page);
}

/* The result's rows are 8 KiB apart. Every bit pattern is kept, signalling NaNs too. */
static void check_colliding_rows(tensor_device *device, tensor_dtype dtype, int64_t rows,
                                 int64_t cells)
{
    enum { STEP = 8192 };
    const int64_t size = tensor_dtype_size(dtype);
    char *const actual = calloc(2 * rows, STEP), *const expected = actual + rows * STEP;
    char *const source = malloc(rows * cells * size);
    uint64_t state = rows * cells;
    for (int64_t i = 0; i < rows * cells * size; i++)
        source[i] = (char)draw(&state, 0, 255);
    for (int64_t i = 0; i < rows * cells; i++)
        memcpy(expected + i % rows * STEP + i / rows * size, source + i * size, size);
    tensor_t *from, *to;
    assert_ok(tensor_wrap(&from, device, source, dtype, 2, SHAPE(rows, cells), SHAPE(1, rows)));
    assert_ok(
        tensor_wrap(&to, device, actual, dtype, 2, SHAPE(rows, cells), SHAPE(STEP / size, 1)));
    assert_ok(tensor_copy(to, from));
    cr_assert_arr_eq(actual, expected, rows * STEP, "%" PRId64 " rows of %" PRId64 " %s, %s", rows,
                     cells, tensor_dtype_name(dtype), tensor_device_info(device)->description);
    tensor_free(from);
    tensor_free(to);
    free(source);
    free(actual);
}

Test(copies, a_transpose_into_rows_that_share_a_cache_set_keeps_every_bit)
{
    static const tensor_dtype dtypes[] = {TENSOR_F8E5M2, TENSOR_F16, TENSOR_F32, TENSOR_F64};
    static const int64_t rows[] = {3, 9, 64, 301}, cells[] = {2, 31, 64, 333};
    for (int isa = 0; isa < 4; isa++) {
        tensor_device *device = open_cpu(isa_names[isa], "1");
        for (int turn = 0; device && turn < 4 * 4 * 4; turn++)
            check_colliding_rows(device, dtypes[turn % 4], rows[turn / 4 % 4], cells[turn / 16]);
        if (device)
            tensor_device_close(device);
    }
}
