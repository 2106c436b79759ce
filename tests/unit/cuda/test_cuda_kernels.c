/* The CUDA kernels against the CPU port, on shapes large enough to fill several tiles, teams and
 * slices, which the suite's small tensors seldom are. POOL_SEEDS sets how many are drawn. */
#include "against_cpu.h"

#include <stdlib.h>

static tensor_dtype dtype_for(uint64_t seed, tensor_pool_mode mode)
{
    return pool_dtype(seed, mode == TENSOR_POOL_LP);
}

Test(cuda_kernels, drawn_problems_match_the_cpu)
{
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t seed = 0; seed < (given ? strtoull(given, NULL, 10) : 56); seed++) {
        const problem p = draw_problem(seed, seed % 4, dtype_for(seed / 4, seed % 4), 8000);
        compare_passes(&p, (setting){device, seed / 28 % 2, seed % 5 ? 0 : seed});
    }
    tensor_device_close(device);
}

/* Each layer has a max and an average, in types that change from one to the next. With POOL_SEEDS
 * it has every mode and type. */
Test(cuda_kernels, each_route_matches_the_cpu)
{
    static const layer layers[] = {
        {FIRST, {1, 2, 91, 75}, 3, 2, 1, 0}, /* Bands of rows that start unaligned. */
        {FIRST, {1, 1, 101, 81}, 0, 0, 0, 30},
        {FIRST, {2, 301, 5, 3}, 0, 0, 0, 0},  /* Many planes to a tile, and fewer in the last. */
        {FIRST, {1, 1, 6, 2102}, 2, 2, 0, 0}, /* Too many columns for a tile. */
        {FIRST, {1, 1, 9, 1501}, 3, 1, 1, 0},
        {LAST, {1, 301, 5, 14}, 3, 2, 1, 0},
        {FIRST, {1, 2, 22, 12, 14}, 2, 2, 0, 0}, /* Tiles of some slabs of a volume. */
        {FIRST, {1, 1, 5, 41, 43}, 3, 2, 1, 0},  /* Bands of several slabs. */
        {FIRST, {1, 3, 20, 20}, 13, 1, 6, 0},    /* A max in two passes. */
        {FIRST, {1, 2, 30, 30}, 2, 9, 0, 0},     /* Windows too sparse for a tile. */
        {FIRST, {3, 3, 64, 48}, 0, 0, 0, 0},     /* Teams of several warps. */
        {FIRST, {1, 5, 47, 45}, 0, 0, 0, 0},
        {LAST, {3, 6, 11, 9}, 0, 0, 0, 0}, /* Images that start within a vector. */
        {LAST, {2, 96, 6, 5}, 5, 1, 2, 0},
        {LAST, {2, 16, 11, 9}, 4, 3, 1, 0},
        {LAST, {1, 3, 61, 60}, 2, 2, 0, 0},
        {LAST, {3, 176, 7, 7}, 0, 0, 0, 0},
        {LAST, {2, 37, 15, 15}, 0, 0, 0, 0},
        {FIRST, {1, 2, 103, 71}, 3, 1, 1, 0}, /* Several strips to a column. */
        {FIRST, {1, 1, 107, 95}, 3, 4, 1, 0}, /* Bands that start between two windows. */
        {LAST, {2, 8, 7, 8, 9}, 2, 3, 1, 0},
    };
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t round = 0; round < (given ? 14 : 1); round++)
        for (uint64_t i = 0; i < 2 * sizeof layers / sizeof *layers; i++) {
            const tensor_pool_mode mode = i % 2 + round / 7 * 2;
            const problem p = problem_from(&layers[i / 2], i, mode, dtype_for(i + round + 3, mode));
            compare_passes(&p, (setting){device, layers[i / 2].layout, 0});
        }
    tensor_device_close(device);
}

/* These kernels are compiled apart for each type, and pack its elements in their own ways. */
Test(cuda_kernels, each_unrolled_window_matches_the_cpu_in_each_type)
{
    static const tensor_dtype types[] = {TENSOR_F32, TENSOR_F16, TENSOR_BF16, TENSOR_I8, TENSOR_U8};
    static const layer layers[] = {
        {FIRST, {1, 3, 6, 10}, 2, 2, 0, 0},   {FIRST, {1, 3, 5, 16}, 2, 2, 0, 0},
        {LAST, {1, 16, 4, 6}, 2, 2, 0, 0},    {LAST, {1, 20, 4, 4}, 2, 2, 0, 0},
        {FIRST, {1, 3, 12, 9}, 3, 2, 1, 0},   {FIRST, {1, 2, 8, 8}, 3, 2, 0, 0},
        {LAST, {1, 16, 6, 7}, 3, 2, 1, 0},    {FIRST, {1, 40, 7, 7}, 3, 1, 1, 0},
        {FIRST, {1, 2, 4, 7}, 3, 1, 2, 0},    {LAST, {1, 16, 5, 4}, 3, 1, 1, 0},
        {FIRST, {1, 2, 4, 4, 6}, 2, 2, 0, 0}, {LAST, {1, 16, 4, 2, 4}, 2, 2, 0, 0},
        {FIRST, {1, 3, 1, 23}, 4, 3, 1, 0},   {FIRST, {1, 2, 9, 9}, 5, 3, 1, 0},
        {FIRST, {1, 9, 7, 7}, 0, 0, 0, 0},    {FIRST, {1, 2, 4, 64}, 2, 2, 0, 0},
    };
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t i = 0; i < 10 * sizeof layers / sizeof *layers; i++) {
        problem p = problem_from(&layers[i / 10], i, i % 2, types[i % 5]);
        if (p.options.mode == TENSOR_POOL_AVG && !tensor_dtype_is_float(p.dtype))
            p.options.zero_point = i / 10 * 9 % 127;
        compare_passes(&p, (setting){device, layers[i / 10].layout, 0});
    }
    tensor_device_close(device);
}

/* A thread takes several columns and rows at once, so each remainder and each padding is a case of
 * its own. */
Test(cuda_kernels, small_windows_match_the_cpu_at_every_edge)
{
    static const tensor_dtype types[] = {TENSOR_I8, TENSOR_BF16, TENSOR_U8, TENSOR_F16, TENSOR_F32};
    static const int windows[][2] = {{3, 1}, {3, 2}, {3, 3}, {2, 2}, {2, 3}, {3, 1}};
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t seed = 0; seed < (given ? 20 * strtoull(given, NULL, 10) : 480); seed++) {
        uint64_t state = seed;
        const int kernel = windows[seed % 6][0];
        const layer l = {seed / 60 % 4 == 3, {2, 3, 3, 3}, kernel, windows[seed % 6][1], 0, 0};
        problem p = problem_from(&l, seed / 6, seed / 6 % 2, types[seed / 12 % 5]);
        p.input_shape[1] = l.layout == LAST && draw(&state, 0, 1) ? 8 : 3;
        p.options.ceil_mode = draw(&state, 0, 1);
        if (p.options.mode == TENSOR_POOL_AVG) {
            p.options.divisor = draw(&state, 0, 5) ? TENSOR_AUTO : 9;
            p.options.zero_point = tensor_dtype_is_float(p.dtype) ? 0 : draw(&state, 0, 127);
        }
        do
            for (int a = 0; a < 2; a++) {
                p.input_shape[2 + a] = draw(&state, 1, 11);
                p.options.pad_begin[a] = draw(&state, 0, kernel - 1) * draw(&state, 0, 1);
                p.options.pad_end[a] = draw(&state, 0, kernel - 1);
            }
        while (!resolve_problem(&p));
        p.seed = seed;
        compare_passes(&p, (setting){device, l.layout, 0});
    }
    tensor_device_close(device);
}

/* Draws a window of at most 9 cells. In half of them no two windows overlap. */
static void draw_stencil(problem *p, uint64_t *state)
{
    tensor_pool_options *o = &p->options;
    const bool apart = draw(state, 0, 1);
    do {
        o->ceil_mode = draw(state, 0, 1);
        for (int64_t n = 0, first = draw(state, 0, 2), left = 9; n < p->ndim - 2; n++) {
            const int64_t a = (first + n) % (p->ndim - 2);
            const int64_t side = draw(state, 1, left > 3 && draw(state, 0, 5) ? 3 : left);
            left /= side;
            o->kernel[a] = apart && !draw(state, 0, 3) ? draw(state, 1, side) : side;
            o->stride[a] = apart ? side : draw(state, 1, 3);
            o->dilation[a] = apart || draw(state, 0, 2) ? 1 : draw(state, 2, 3);
            o->pad_begin[a] = apart ? 0 : draw(state, 0, o->kernel[a] - 1);
            o->pad_end[a] = draw(state, 0, o->kernel[a] - 1) * draw(state, 0, 1);
        }
    } while (!resolve_problem(p));
}

/* The shapes make threads walk along each axis, in tiles with each cut and in device memory. */
Test(cuda_kernels, stencils_match_the_cpu)
{
    static const layer layers[] = {
        {FIRST, {2, 67, 5, 4}, 1, 1, 0, 0},     {FIRST, {1, 3, 37, 19}, 1, 1, 0, 0},
        {FIRST, {1, 1, 71, 53}, 1, 1, 0, 0},    {FIRST, {1, 1, 4, 1201}, 1, 1, 0, 0},
        {FIRST, {2, 9, 6, 3, 5}, 1, 1, 0, 0},   {FIRST, {1, 1, 18, 13, 17}, 1, 1, 0, 0},
        {FIRST, {1, 1, 2, 41, 47}, 1, 1, 0, 0}, {LAST, {2, 3, 17, 23}, 1, 1, 0, 0},
        {LAST, {2, 131, 5, 4}, 1, 1, 0, 0},     {LAST, {2, 16, 6, 5, 4}, 1, 1, 0, 0},
        {LAST, {1, 5, 1, 611}, 1, 1, 0, 0},
    };
    enum { LAYERS = sizeof layers / sizeof *layers };
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t seed = 0; seed < (given ? 10 * strtoull(given, NULL, 10) : 154); seed++) {
        uint64_t state = seed;
        const layer *l = &layers[seed % LAYERS];
        const tensor_pool_mode mode = draw(&state, 0, 5) % 4;
        const tensor_dtype dtype =
            draw(&state, 0, 1) ? TENSOR_BF16 : dtype_for(seed / LAYERS, mode);
        problem p = problem_from(l, seed, mode, dtype);
        if (mode == TENSOR_POOL_LP)
            p.options.p = draw(&state, 1, 3);
        draw_stencil(&p, &state);
        compare_passes(&p, (setting){device, l->layout, 0});
    }
    tensor_device_close(device);
}

/* A stencil's loop is compiled apart for each type, mode and number of taps, in tiles and in device
 * memory. The last window of each row is clipped, and the last row is in no window. */
Test(cuda_kernels, each_stencil_matches_the_cpu_in_each_type)
{
    static const tensor_dtype types[] = {TENSOR_F32, TENSOR_F16, TENSOR_BF16, TENSOR_F8E4M3,
                                         TENSOR_I8,  TENSOR_U8,  TENSOR_I16};
    static const int kernels[][2] = {{1, 2}, {1, 3}, {2, 2}, {2, 3}, {3, 3}};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 7 * 5 * 3 * 3 * 2; i++) {
        const tensor_dtype dtype = types[i % 7];
        const int *kernel = kernels[i / 7 % 5], kind = i / 35 % 3, memory = i / 105 % 3;
        const bool overlaps = i / 315, is_float = tensor_dtype_is_float(dtype);
        const int64_t channels[] = {3, 128 / tensor_dtype_size(dtype) + 1, 8};
        if ((memory == 2 || overlaps) && (!is_float || dtype == TENSOR_F8E4M3) && kind != 1)
            continue;
        const layer l = {memory ? LAST : FIRST,
                         {1, channels[memory], 2 * kernel[0] + 1, 2 * kernel[1] + 1},
                         1,
                         1,
                         0,
                         0};
        problem p = problem_from(&l, i,
                                 kind == 0               ? TENSOR_POOL_MAX
                                 : kind == 2 && is_float ? TENSOR_POOL_LP
                                                         : TENSOR_POOL_AVG,
                                 dtype);
        p.options.p = 3;
        p.options.pad_end[1] = kernel[1] - 1;
        for (int a = 0; a < 2; a++)
            p.options.kernel[a] = p.options.stride[a] = kernel[a];
        p.options.stride[1] -= overlaps;
        if (!is_float && kind == 2)
            p.options.rescale = 0.7f;
        if (!is_float && kind == 1 && overlaps)
            p.options.divisor = 11;
        cr_assert(resolve_problem(&p));
        compare_passes(&p, (setting){device, l.layout, 0});
    }
    tensor_device_close(device);
}

/* So are the kernels of global windows: on planes, on vectors of channels and on single ones. Each
 * request leaves some teams, and some columns of a team, with nothing to do. */
Test(cuda_kernels, each_global_window_matches_the_cpu_in_each_type)
{
    static const layer layers[] = {{FIRST, {1, 3, 23, 13}, 0, 0, 0, 0},
                                   {LAST, {1, 48, 5, 7}, 0, 0, 0, 0},
                                   {LAST, {1, 3, 13, 11}, 0, 0, 0, 0}};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 3 * 3 * 10; i++) {
        const tensor_dtype dtype = pool_dtype(i / 9, false);
        const int kind = i / 3 % 3;
        const bool is_lp = kind == 2 && tensor_dtype_is_float(dtype);
        problem p = problem_from(&layers[i % 3], i,
                                 is_lp  ? TENSOR_POOL_LP
                                 : kind ? TENSOR_POOL_AVG
                                        : TENSOR_POOL_MAX,
                                 dtype);
        if (kind == 2 && !is_lp)
            p.options.rescale = 0.7f;
        compare_passes(&p, (setting){device, layers[i % 3].layout, 0});
    }
    tensor_device_close(device);
}

/* One block would take long over each of these images, so several share it. */
Test(cuda_kernels, a_long_global_window_runs_in_pieces)
{
    static const struct {
        layer layer;
        tensor_pool_mode mode;
        tensor_dtype dtype;
    } cases[] = {
        {{FIRST, {1, 1, 521, 509}, 0, 0, 0, 0}, TENSOR_POOL_AVG, TENSOR_U8},
        {{FIRST, {1, 2, 259, 257}, 0, 0, 0, 0}, TENSOR_POOL_MAX, TENSOR_F32},
        {{FIRST, {1, 1, 191, 190}, 0, 0, 0, 0}, TENSOR_POOL_LP, TENSOR_F64},
        {{LAST, {1, 24, 65, 64}, 0, 0, 0, 0}, TENSOR_POOL_AVG, TENSOR_BF16},
        {{LAST, {1, 24, 65, 64}, 0, 0, 0, 0}, TENSOR_POOL_MAX, TENSOR_F16},
        {{LAST, {2, 19, 37, 29}, 0, 0, 0, 0}, TENSOR_POOL_AVG, TENSOR_I8},
        {{LAST, {1, 37, 25, 23}, 0, 0, 0, 0}, TENSOR_POOL_LP, TENSOR_F32},
        {{LAST, {1, 17, 71, 67}, 0, 0, 0, 0}, TENSOR_POOL_SUM, TENSOR_F32},
    };
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        problem p = problem_from(&cases[i].layer, i, cases[i].mode, cases[i].dtype);
        const layer *l = &cases[i].layer;
        const int64_t *n = l->shape;
        tensor_t *y, *x = filled_with(1, device, p.dtype, 4,
                                      l->layout == LAST ? SHAPE(n[0], n[2], n[3], n[1]) : n);
        tensor_pool_options options = p.options;
        options.layout = l->layout;
        assert_ok(tensor_new(&y, device, p.dtype, 0, NULL));
        const long launches = cuda_host_calls("cudaLaunchKernel");
        assert_ok(tensor_pool(y, NULL, x, &options));
        cr_assert_geq(cuda_host_calls("cudaLaunchKernel") - launches, 2, "case %d", (int)i);
        tensor_free(x);
        tensor_free(y);
        compare_passes(&p, (setting){device, l->layout, 0});
    }
    tensor_device_close(device);
}

/* Each plane needs more scratch memory than one slice of a request may have. */
Test(cuda_kernels, a_request_runs_in_slices)
{
    enum { WIDTH = (4 << 20) + 1 };
    tensor_device *device = open_cuda(0, NULL);
    tensor_t *x = filled_with(0, device, TENSOR_U8, 3, SHAPE(1, 2, 1)), *y, *host;
    tensor_t *at = filled_with(0, device, TENSOR_I64, 3, SHAPE(1, 2, 1));
    int64_t given[] = {5, WIDTH - 2};
    assert_ok(tensor_wrap(&host, NULL, given, TENSOR_I64, 3, SHAPE(1, 2, 1), NULL));
    assert_ok(tensor_copy(at, host));
    assert_ok(tensor_copy(x, host));
    tensor_free(host);

    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.output_size[0] = WIDTH;
    assert_ok(tensor_new(&y, device, TENSOR_U8, 0, NULL));
    const long launches = cuda_host_calls("cudaLaunchKernel");
    assert_ok(tensor_unpool(y, x, at, &options));
    cr_assert_eq(cuda_host_calls("cudaLaunchKernel") - launches,
                 1 + 2 * 3); /* The check, and two slices. */
    host = filled_with(1, NULL, TENSOR_U8, 3, SHAPE(1, 2, WIDTH));
    assert_ok(tensor_copy(host, y));
    uint8_t *cells = tensor_data(host);
    cr_assert(cells[5] == 5 && cells[2 * WIDTH - 2] == 255);
    cells[5] = cells[2 * WIDTH - 2] = 0;
    cr_assert(cells[0] == 0 && memcmp(cells, cells + 1, 2 * WIDTH - 1) == 0);
    tensor_t *const all[] = {x, y, at, host};
    for (int i = 0; i < 4; i++)
        tensor_free(all[i]);
    tensor_device_close(device);
}
