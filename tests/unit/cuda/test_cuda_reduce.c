/* The CUDA port's reductions against the CPU port's, with more sources than one launch takes. */
#include "unit/library/cuda_support.h"
#include "unit/library/pool_problem.h"

enum { LENGTH = 37, PITCH = 640, MOST_SOURCES = 70 };

/* Reduces the rows of a copy of `data` into the first, with a port's own entry. */
static void reduce_rows(const tensor_port *port, tensor_port_reduce request, const void *data,
                        void *result)
{
    char message[TENSOR_MESSAGE_SIZE];
    tensor_port_call call = {NULL, NULL, message};
    tensor_port_info info = {.size = sizeof info};
    static char rows[MOST_SOURCES + 1][PITCH] __attribute__((aligned(16)));
    void *memory = memcpy(rows, data, sizeof rows);
    const bool remote = port == tensor_port_cuda();
    assert_ok(port->open(&call, 0, NULL, 0, &info, &call.device));
    if (remote) {
        assert_ok(port->stream_create(&call, NULL, &call.stream));
        assert_ok(port->allocate(&call, sizeof rows, &memory));
        assert_ok(port->upload(&call, (tensor_port_buffer){memory, 0}, rows, sizeof rows));
    }
    tensor_port_buffer sources[MOST_SOURCES];
    for (int i = 0; i < MOST_SOURCES; i++)
        sources[i] = (tensor_port_buffer){memory, (i + 1) * PITCH + i % 2 * 8};
    request.sources = sources;
    request.output = (tensor_port_buffer){memory, 0};
    assert_ok(port->reduce(&call, &request));
    if (remote) {
        assert_ok(port->download(&call, rows, request.output, PITCH));
        assert_ok(port->synchronize(&call));
        port->release(&call, memory);
        port->stream_destroy(&call);
    }
    port->close(&call);
    memcpy(result, rows, PITCH);
}

/* Each stage of a sum whose partial results are four times as wide as its data. */
Test(cuda_reduce, partial_results_of_f8_have_the_bits_of_the_cpu)
{
    static uint8_t data[(MOST_SOURCES + 1) * PITCH];
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = draw(&state, 0x28, 0x3f) + 0x80 * draw(&state, 0, 1);
    for (int i = 0; i < 16; i++) {
        const tensor_port_reduce request = {.size = sizeof request,
                                            .dtype = i % 2 ? TENSOR_F8E4M3 : TENSOR_F8E5M2,
                                            .reduction = TENSOR_AVG,
                                            .count = LENGTH,
                                            .source_count = i / 2 % 2 ? 3 : MOST_SOURCES,
                                            .widen = i / 4 % 2,
                                            .finish = i / 8,
                                            .ranks = 7,
                                            .prescale = 0.3,
                                            .postscale = 1.7};
        char ours[PITCH], theirs[PITCH];
        reduce_rows(tensor_port_cuda(), request, data, ours);
        reduce_rows(tensor_port_cpu(), request, data, theirs);
        cr_assert_arr_eq(ours, theirs, PITCH, "request %d", i);
    }
}

Test(cuda_reduce, many_sources_give_the_bits_of_the_cpu)
{
    static const tensor_dtype kinds[] = {TENSOR_BF16, TENSOR_F32, TENSOR_I16, TENSOR_I64};
    static uint8_t data[(MOST_SOURCES + 1) * PITCH];
    uint64_t state = 1;
    /* Exponents near 1, so that no float is NaN and the order of a sum matters. */
    for (size_t i = 0; i < sizeof data; i++)
        data[i] =
            i % 2 ? draw(&state, 0x3d, 0x41) + 0x80 * draw(&state, 0, 1) : draw(&state, 0, 255);
    for (int i = 0; i < 4 * 4 * 4; i++) {
        const bool real = tensor_dtype_is_float(kinds[i % 4]);
        const tensor_port_reduce request = {.size = sizeof request,
                                            .dtype = kinds[i % 4],
                                            .reduction = TENSOR_AVG,
                                            .count = LENGTH,
                                            .source_count =
                                                SHAPE(7, 9, 27, MOST_SOURCES)[i / 4 % 4],
                                            .widen = !real || i / 16 % 2,
                                            .finish = i / 32,
                                            .ranks = 71,
                                            .prescale = real ? 0.3 : 1,
                                            .postscale = real ? 1.7 : 1};
        char ours[PITCH], theirs[PITCH];
        reduce_rows(tensor_port_cuda(), request, data, ours);
        reduce_rows(tensor_port_cpu(), request, data, theirs);
        cr_assert_arr_eq(ours, theirs, PITCH, "request %d", i);
    }
}
