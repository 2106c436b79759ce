/* Tensors on the host: making, views, resizing, overlap and refusals. */
#include "core/dtype.h"
#include "unit/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <tensor/pool.h>

static const tensor_dtype no_type = (tensor_dtype)TENSOR_DTYPE_COUNT;
static int32_t numbers[24];
static tensor_t *base, *view, *other;

static void set_up(void)
{
    for (int i = 0; i < 24; i++)
        numbers[i] = i;
    assert_ok(tensor_wrap(&base, NULL, numbers, TENSOR_I32, 3, SHAPE(2, 3, 4), NULL));
}

static void tear_down(void)
{
    tensor_free(base);
    tensor_free(view);
    tensor_free(other);
}

TestSuite(tensor, .init = set_up, .fini = tear_down);

static void assert_strides(const tensor_t *tensor, const int64_t *strides)
{
    cr_assert_arr_eq(tensor_strides(tensor), strides, tensor_ndim(tensor) * sizeof *strides);
}

Test(tensor, properties)
{
    cr_assert(tensor_ndim(base) == 3 && tensor_shape(base)[2] == 4);
    assert_strides(base, SHAPE(12, 4, 1));
    cr_assert(tensor_numel(base) == 24 && tensor_nbytes(base) == 96);
    cr_assert(tensor_data(base) == numbers && tensor_get_dtype(base) == TENSOR_I32);
    cr_assert(tensor_is_contiguous(base) && !tensor_get_device(base));
    cr_assert_str_eq(tensor_device_name(NULL), "cpu");
    cr_assert_str_eq(tensor_status_name(TENSOR_ERR_TIMEOUT), "timeout");
    cr_assert(!tensor_dtype_name(no_type) && !tensor_reduction_name(8) && !tensor_status_name(8));
}

/* An unoptimised build does not make this check when it compiles core/dtype.c. */
Test(tensor, the_public_sizes_match_the_table_of_traits)
{
    for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++) {
        const size_t accumulator = tensor_dtypes[tensor_dtype_accumulator(dtype)].size;
        cr_assert_eq(tensor_dtype_size(dtype), (size_t)tensor_dtypes[dtype].size);
        cr_assert_eq(tensor_port_partial_size(dtype, TENSOR_SUM), accumulator);
        cr_assert(!tensor_dtype_is_float(dtype) ||
                  tensor_port_partial_size(dtype, TENSOR_AVG) == accumulator);
    }
    cr_assert_eq(tensor_dtype_size(no_type), 0);
}

Test(tensor, bad_geometry_is_refused)
{
    const int64_t big = INT64_C(1) << 59;
    char message[32];
    snprintf(message, sizeof message, "%d is not a data type", (int)no_type);
    assert_refused(tensor_new(&view, NULL, no_type, 0, NULL), message);
    assert_refused(tensor_new(&view, NULL, TENSOR_U8, -1, NULL), "not -1");
    assert_refused(tensor_new(&view, NULL, TENSOR_U8, 2, NULL), "null");
    assert_refused(tensor_new(&view, NULL, TENSOR_F64, 1, SHAPE(big)), "overflows");
    assert_refused(tensor_new(&view, NULL, TENSOR_U8, 3, SHAPE(big, 0, big)), "overflows");
    assert_refused(tensor_new(NULL, NULL, TENSOR_U8, 0, NULL), "nowhere");
    assert_refused(tensor_new_pinned(&view, NULL, no_type, 0, NULL), "data type");
    assert_fails(tensor_new(&view, NULL, TENSOR_U8, 1, SHAPE(big)), TENSOR_ERR_MEMORY, "memory");
    assert_refused(tensor_wrap(&view, NULL, NULL, TENSOR_U8, 0, NULL, NULL), "null");
    assert_refused(tensor_wrap(&view, NULL, (char *)numbers + 2, TENSOR_I32, 0, NULL, NULL),
                   "not aligned");
    const int64_t wild[][2] = {{INT64_MIN, 1}, {-2 * big, 1}, {big, 1}, {big / 2, -big / 2}};
    for (int i = 0; i < 4; i++)
        assert_refused(tensor_wrap(&view, NULL, numbers, TENSOR_I32, 2, SHAPE(3, 3), wild[i]),
                       "overflows");
    cr_assert_null(view);
    assert_ok(tensor_wrap(&view, NULL, NULL, TENSOR_U8, 1, SHAPE(0), NULL));
}

Test(tensor, slices)
{
    assert_ok(tensor_slice(&view, base, 2, 3, 0, -2));
    cr_assert(tensor_shape(view)[2] == 2 && tensor_data(view) == numbers + 3);
    assert_strides(view, SHAPE(12, 4, -2));
    assert_ok(tensor_slice(&other, base, 1, 1, 3, INT64_MAX));
    cr_assert_eq(tensor_numel(other), 8);
    const int64_t bad[][3] = {{0, 5, 1},  {-1, 2, 1},  {3, 2, 1}, {0, 4, 0},
                              {4, 0, -1}, {2, -2, -1}, {1, 2, -1}};
    for (int i = 0; i < 7; i++)
        assert_refused(tensor_slice(&view, base, 2, bad[i][0], bad[i][1], bad[i][2]), "no slice");
    assert_refused(tensor_slice(&view, base, 3, 0, 1, 1), "no dimension 3");
    assert_refused(tensor_transpose(&view, base, 0, -1), "no dimension -1");
    assert_refused(tensor_transpose(&view, NULL, 0, 0), "null");
}

Test(tensor, reshape_keeps_gaps_where_it_can)
{
    assert_ok(tensor_slice(&view, base, 2, 0, 2, 1));
    assert_ok(tensor_reshape(&other, view, 4, SHAPE(3, 1, 2, 2)));
    cr_assert(tensor_strides(other)[0] == 8 && tensor_strides(other)[2] == 4 &&
              tensor_strides(other)[3] == 1);
    assert_refused(tensor_reshape(&other, view, 2, SHAPE(3, 4)), "needs a copy");
    assert_refused(tensor_reshape(&other, view, 1, SHAPE(11)), "11 elements");
    assert_refused(tensor_reshape(&other, view, 1, SHAPE(-12)), "negative");
    assert_refused(tensor_reshape(&other, NULL, 0, NULL), "null");
}

Test(tensor, a_view_stays_inside_its_storage)
{
    assert_ok(tensor_view(&view, base, 92, TENSOR_U16, 1, SHAPE(3), SHAPE(-2)));
    cr_assert_eq(*(uint16_t *)tensor_data(view), 23);
    assert_refused(tensor_view(&other, base, 92, TENSOR_I64, 0, NULL, NULL), "leaves its storage");
    assert_refused(tensor_view(&other, base, 4, TENSOR_I32, 1, SHAPE(3), SHAPE(-1)), "leaves");
    assert_refused(tensor_view(&other, base, INT64_MAX, TENSOR_U8, 0, NULL, NULL), "leaves");
    assert_refused(tensor_view(&other, base, 1, TENSOR_I32, 0, NULL, NULL), "not aligned");
    assert_refused(tensor_view(&other, base, 0, 99, 0, NULL, NULL), "data type");
    assert_refused(tensor_view(&other, NULL, 0, TENSOR_U8, 0, NULL, NULL), "null");
}

Test(tensor, a_view_outlives_its_base)
{
    assert_ok(tensor_new(&other, NULL, TENSOR_I32, 3, SHAPE(2, 3, 4)));
    assert_ok(tensor_copy(other, base));
    assert_ok(tensor_slice(&view, other, 0, 1, 2, 1));
    tensor_free(other);
    other = NULL;
    cr_assert_eq(*(int32_t *)tensor_data(view), 12);
}

Test(tensor, wrapped_memory_never_grows)
{
    assert_ok(tensor_resize(base, 1, SHAPE(5), SHAPE(3)));
    assert_refused(tensor_resize(base, 1, SHAPE(25), NULL), "96 bytes cannot grow to 100");
    assert_refused(tensor_resize(base, 1, SHAPE(2), SHAPE(-1)), "negative strides");
    assert_refused(tensor_resize(base, 9, NULL, NULL), "not 9");
    assert_refused(tensor_resize(NULL, 0, NULL, NULL), "null");
    cr_assert(tensor_numel(base) == 5 && tensor_strides(base)[0] == 3);
}

Test(tensor, operations_refuse_bad_arguments)
{
    tensor_event *event;
    bool done;
    assert_ok(tensor_view(&view, base, 0, TENSOR_F32, 2, SHAPE(2, 3), SHAPE(0, 1)));
    assert_refused(tensor_fill(view, 1), "overlaps itself");
    assert_refused(tensor_scale(view, 2), "overlaps itself");
    assert_refused(tensor_copy(view, view), "overlaps itself");
    assert_ok(tensor_view(&other, base, 0, TENSOR_BOOL, 0, NULL, NULL));
    assert_refused(tensor_divide(other, 2), "bool");
    assert_refused(tensor_fill(NULL, 1), "null");
    assert_refused(tensor_divide(NULL, 1), "null");
    assert_refused(tensor_scale(NULL, 1), "null");
    assert_refused(tensor_copy(NULL, base), "destination");
    assert_refused(tensor_copy_async(base, NULL, &event), "source");
    assert_refused(tensor_copy_async(base, base, NULL), "nowhere");
    assert_refused(tensor_event_test(NULL, &done), "null");
    assert_refused(tensor_event_wait(NULL), "null");
    assert_ok(tensor_copy(base, base));
    assert_ok(tensor_copy_async(base, base, &event));
    assert_refused(tensor_event_test(event, NULL), "null");
    assert_ok(tensor_event_wait(event));
    for (int i = 0; i < 24; i++)
        cr_assert_eq(numbers[i], i);
}

Test(tensor, options_of_another_size)
{
    tensor_pool_options o;
    int64_t shape[3];
    tensor_pool_options_init(NULL, sizeof o);
    /* A program from before `p` existed gets its default, whatever lies there. */
    tensor_pool_options_init(&o, offsetof(tensor_pool_options, p));
    o.p = 0;
    o.mode = TENSOR_POOL_LP;
    o.kernel[0] = 2;
    assert_ok(tensor_pool_shape(shape, 3, SHAPE(1, 1, 4), &o));
    o.size = 0;
    assert_refused(tensor_pool_shape(shape, 3, SHAPE(1, 1, 4), &o), "initialiser");
    o.size = sizeof o + 8;
    assert_refused(tensor_pool_shape(shape, 3, SHAPE(1, 1, 4), &o), "initialiser");
}

/* ---- Overlap, against a map of the bytes ---- */

static tensor_t *random_view(char *bytes, char *map, int mark, unsigned *seed, const int64_t *shape)
{
    static const tensor_dtype dtypes[] = {TENSOR_U8, TENSOR_U16, TENSOR_U32};
    const tensor_dtype dtype = dtypes[rand_r(seed) % 3];
    const int64_t size = tensor_dtype_size(dtype), start = 1024 + rand_r(seed) % 24 * size;
    const int64_t inner = (1 + rand_r(seed) % 5) * (rand_r(seed) % 4 ? 1 : -1);
    const int64_t strides[] = {llabs(inner) * shape[1] + rand_r(seed) % 9, inner};
    for (int64_t i = 0; i < shape[0]; i++)
        for (int64_t j = 0; j < shape[1]; j++)
            for (int k = 0; k < size; k++)
                map[start + (i * strides[0] + j * strides[1]) * size + k] |= (char)mark;
    tensor_t *made;
    assert_ok(tensor_wrap(&made, NULL, bytes + start, dtype, 2, shape, strides));
    return made;
}

Test(tensor, a_copy_is_refused_exactly_when_bytes_are_shared)
{
    static _Alignas(8) char bytes[4096];
    unsigned seed = 1;
    int refusals = 0;
    for (int trial = 0; trial < 5000; trial++) {
        char map[sizeof bytes] = {0};
        const int64_t shape[] = {1 + rand_r(&seed) % 4, 1 + rand_r(&seed) % 4};
        tensor_t *to = random_view(bytes, map, 1, &seed, shape),
                 *from = random_view(bytes, map, 2, &seed, shape);
        const bool shared = memchr(map, 3, sizeof map);
        const bool same = !memchr(map, 1, sizeof map) && !memchr(map, 2, sizeof map);
        if (!same && (tensor_copy(to, from) != TENSOR_OK) != shared)
            cr_assert_fail("trial %d: the views %s", trial, shared ? "overlap" : "are apart");
        refusals += shared;
        tensor_free(to);
        tensor_free(from);
    }
    cr_assert(refusals > 1000 && refusals < 4000, "%d", refusals);
}

/* Each move copies the contents, so the moves must be few for the time to be linear. */
Test(tensor, growing_by_rows_moves_the_storage_seldom)
{
    enum { ROWS = 20000 };
    tensor_t *tensor;
    int64_t copied = 0;
    assert_ok(tensor_new(&tensor, NULL, TENSOR_I32, 2, SHAPE(0, 8)));
    for (int32_t row = 0; row < ROWS; row++) {
        const uintptr_t before = (uintptr_t)tensor_data(tensor);
        assert_ok(tensor_resize(tensor, 2, SHAPE(row + 1, 8), NULL));
        copied += (uintptr_t)tensor_data(tensor) != before ? row : 0;
        ((int32_t *)tensor_data(tensor))[8 * row] = row;
    }
    cr_assert_leq(copied, 4 * ROWS);
    for (int32_t row = 0; row < ROWS; row++)
        cr_assert_eq(((int32_t *)tensor_data(tensor))[8 * row], row);
    tensor_free(tensor);
}
