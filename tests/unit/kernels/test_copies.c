/* Copies and fills that transpose or have short rows, at each instruction set. */
#include "unit/library/pool_problem.h"

#include <inttypes.h>
#include <stdlib.h>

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
