/* tensor_allreduce_exact(). `exact=N` compares N times as many random calls with a plain sum. */
#include "reference/tally.h"
#include "scenarios.h"
#include "support/mock.h"
#include "support/spy.h"
#include "unit/float_modes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct float_type {
    tensor_dtype dtype;
    int precision, least, most; /* The exponents of its least and largest values. */
} float_type;

static const float_type types[] = {{TENSOR_F64, 53, -1074, 1023}, {TENSOR_F32, 24, -149, 127},
                                   {TENSOR_F16, 11, -24, 15},     {TENSOR_BF16, 8, -133, 127},
                                   {TENSOR_F8E4M3, 4, -9, 8},     {TENSOR_F8E5M2, 3, -16, 15}};

/* All ranks' rows. Each value follows from the seed and its place. */
typedef struct matrix {
    const float_type *type;
    tensor_reduction reduction;
    int64_t rows, columns;
    uint64_t seed;
    int top, spread; /* Exponents lie in (top - spread, top]. */
    int bits;        /* Few significant bits make ties and cancellation likely. */
    int odd_one_in;  /* If not 0, how rare each of the values that are not finite is. */
    int zeros_of_4;  /* So many values in 4 are zeros, most of them negative. */
    bool positive, strided, nonblocking;
    tensor_device *device;
} matrix;

static uint64_t draw(uint64_t *state, uint64_t count)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (z ^ z >> 31) % count;
}

static double value_at(const matrix *m, int64_t row, int64_t column)
{
    uint64_t state = m->seed + (uint64_t)(row * m->columns + column) * UINT64_C(0xd1342543de82ef95);
    const uint64_t odd = m->odd_one_in ? draw(&state, m->odd_one_in) : 3;
    if (odd < 3)
        return odd == 2 || m->type->dtype == TENSOR_F8E4M3 ? NAN : odd ? -INFINITY : INFINITY;
    if ((int)draw(&state, 4) < m->zeros_of_4)
        return draw(&state, 4 * m->rows) ? -0.0 : 0.0;
    const int unit = m->top - (int)draw(&state, m->spread) - m->bits + 1;
    const double magnitude = ldexp((double)draw(&state, UINT64_C(1) << m->bits),
                                   unit < m->type->least ? m->type->least : unit);
    const double held = m->type->dtype == TENSOR_F8E4M3 ? fmin(magnitude, 448) : magnitude;
    return m->positive || draw(&state, 2) ? held : -held;
}

/* Some ranks have no rows. */
static int64_t first_row(const matrix *m, int of_rank)
{
    uint64_t state = m->seed;
    int64_t row = 0;
    for (int r = 0; r < of_rank; r++)
        row += (m->rows - row) * (int64_t)draw(&state, 4) / 3;
    return of_rank == ranks ? m->rows : row;
}

static tensor_t *make(tensor_device *device, tensor_dtype dtype, int ndim, const int64_t *shape)
{
    tensor_t *tensor;
    OK(tensor_new(&tensor, device, dtype, ndim, shape));
    return keep(tensor);
}

static tensor_t *converted(const tensor_t *from, tensor_dtype dtype, int64_t length)
{
    tensor_t *to = make(NULL, dtype, 1, &length);
    OK(tensor_copy(to, from));
    return to;
}

static tensor_t *input_of(const matrix *m)
{
    const int64_t first = first_row(m, rank), rows = first_row(m, rank + 1) - first;
    tensor_t *values = make(NULL, TENSOR_F64, 2, SHAPE(rows, m->columns));
    tensor_t *input = make(m->device, m->type->dtype, 2, SHAPE(rows, m->columns));
    double *data = tensor_data(values);
    for (int64_t i = 0; i < rows * m->columns; i++)
        data[i] = value_at(m, first + i / m->columns, i % m->columns);
    if (m->strided)
        OK(tensor_resize(input, 2, SHAPE(rows, m->columns), SHAPE(1, rows + 1)));
    OK(tensor_copy(input, values));
    return input;
}

static tensor_t *output_of(const matrix *m)
{
    return m->strided ? slice(vector_on(m->device, m->type->dtype, 2 * m->columns, 7), 0,
                              2 * m->columns, 2)
                      : vector_on(m->device, m->type->dtype, m->seed % 3 ? m->columns : 1, 7);
}

static void verify(const matrix *m, const tensor_t *output)
{
    static tally sum;
    tensor_t *expected = make(NULL, TENSOR_F64, 1, &m->columns);
    double *want = tensor_data(expected);
    for (int64_t column = 0; column < m->columns; column++) {
        for (int64_t row = 0; row < m->rows; row++)
            tally_add(&sum, value_at(m, row, column), 1);
        want[column] = (double)tally_take(&sum, m->reduction == TENSOR_AVG ? m->rows : 1,
                                          m->type->dtype == TENSOR_F64 ? 63 : 53);
    }
    OK(tensor_copy(expected, converted(expected, m->type->dtype, m->columns)));
    const double *got = tensor_data(converted(output, TENSOR_F64, m->columns));
    for (int64_t i = 0; i < m->columns; i++)
        CHECK(isnan(want[i]) ? isnan(got[i])
                             : got[i] == want[i] && signbit(got[i]) == signbit(want[i]),
              "seed %llu, %s %s of %lld x %lld: column %lld is %a, not %a",
              (unsigned long long)m->seed, tensor_dtype_name(m->type->dtype),
              tensor_reduction_name(m->reduction), (long long)m->rows, (long long)m->columns,
              (long long)i, got[i], want[i]);
}

static tensor_status reduce(tensor_comm *comm, const matrix *m, tensor_t *output,
                            const tensor_t *input)
{
    tensor_request *request;
    if (!m->nonblocking)
        return tensor_allreduce_exact(comm, output, input, m->reduction, NULL, NULL);
    OK(tensor_allreduce_exact(comm, output, input, m->reduction, NULL, &request));
    for (bool done = m->seed % 2; !done;)
        OK(tensor_request_test(request, &done));
    return tensor_request_wait(request);
}

static void try(tensor_comm *comm, const matrix *m)
{
    tensor_t *output = output_of(m);
    OK(reduce(comm, m, output, input_of(m)));
    verify(m, output);
    free_kept();
}

static matrix ordinary(int type, int64_t rows, int64_t columns)
{
    return (matrix){&types[type], TENSOR_SUM, rows,        columns,
                    .seed = 5,    .top = 3,   .spread = 9, .bits = types[type].precision};
}

#define ONE_OF(state, ...) ((const int[]){__VA_ARGS__})[draw(state, COUNT(((int[]){__VA_ARGS__})))]

static matrix drawn(uint64_t *state)
{
    matrix m = ordinary((int)draw(state, COUNT(types)), 0, 0);
    const int range = m.type->most - m.type->least;
    m.columns = ONE_OF(state, 0, 1, 1, 3, 8, 9, 40, 101, 300);
    m.rows = m.columns < 10 && draw(state, 4) == 0 ? 1000 + (int)draw(state, 5000)
                                                   : ONE_OF(state, 0, 1, 2, 2, 3, 4, 6, 7, 16, 45);
    m.reduction = draw(state, 2) ? TENSOR_SUM : TENSOR_AVG;
    m.seed = draw(state, UINT64_MAX);
    m.top = ONE_OF(state, 0, 0, m.type->most, m.type->least + m.type->precision,
                   m.type->least + (int)draw(state, range));
    m.spread = ONE_OF(state, 1, 3, 20, 60, 1 + (int)draw(state, 180), range);
    m.bits = ONE_OF(state, 1, 3, m.type->precision, m.type->precision);
    m.odd_one_in = draw(state, 5) ? 0 : 4 + 3 * (int)m.rows;
    m.zeros_of_4 = ONE_OF(state, 0, 0, 0, 0, 0, 2, 4);
    m.positive = draw(state, 4) == 0;
    /* Ranks differ in these. */
    m.strided = (draw(state, 4) + rank) % 4 == 0;
    m.nonblocking = (draw(state, 4) + rank) % 4 == 0;
    return m;
}

static void sweep_with(const tensor_comm_options *options, tensor_device *device, int calls)
{
    static uint64_t state;
    tensor_comm *comm = open_comm(options);
    for (int i = 0; i < calls * (*argument ? strtol(argument, NULL, 10) : 1); i++) {
        matrix m = drawn(&state);
        m.device = device;
        try(comm, &m);
    }
    /* Several blocks; several slices of a block; several tiles of a few columns. */
    matrix large[] = {ordinary(1, 2, 33000), ordinary(0, 2, 4000), ordinary(0, 70000, 2)};
    large[1].spread = 2000;
    large[1].top = 1000;
    large[2].spread = 1;
    large[2].positive = true;
    for (int i = 0; i < COUNT(large); i++) {
        large[i].device = device;
        large[i].strided = calls % 2;
        try(comm, &large[i]);
    }
    tensor_comm_free(comm);
}

/* So many rows of one value take no memory. Returns the messages that this rank sent. */
static int64_t repeat_rows(tensor_comm *comm, int64_t rows, int64_t columns)
{
    const double value = 1 - 0x1p-53;
    tensor_t *input = vector_on(NULL, TENSOR_F64, 1, value),
             *output = make(NULL, TENSOR_F64, 0, NULL);
    OK(tensor_resize(input, 2, SHAPE(rank == ranks - 1 ? rows : rank, columns), SHAPE(0, 0)));
    spy.messages = 0;
    OK(tensor_allreduce_exact(comm, output, input, TENSOR_AVG, NULL, NULL));
    ASSERT(is_vector(output, columns, value));
    return spy.messages;
}

/* A rank with many rows keeps in touch, which is what keeps the others from timing out. */
static void count_traffic(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    tensor_comm *comm = open_comm(&options);
    for (int64_t columns = 1; columns <= 16; columns *= 16) {
        const int64_t few = repeat_rows(comm, 9, columns);
        ASSERT(repeat_rows(comm, (2 << 22) / columns + 1, columns) >= 3 * few);
    }

    /* One limb of 8 bytes carries an ordinary f32. */
    matrix m = ordinary(1, ranks, 50000);
    m.bits = 12;
    m.spread = 4;
    tensor_t *plain = vector_on(NULL, TENSOR_F32, m.columns, 1), *input = input_of(&m);
    spy.bytes = 0;
    OK(tensor_allreduce(comm, plain, plain, TENSOR_SUM, NULL, NULL));
    const int64_t usual = spy.bytes;
    OK(tensor_allreduce_exact(comm, plain, input, TENSOR_SUM, NULL, NULL));
    CHECK(10 * (spy.bytes - usual) <= 22 * usual, "%lld bytes against %lld",
          (long long)(spy.bytes - usual), (long long)usual);
    tensor_comm_free(comm);
}

static void in_float_modes(tensor_comm *comm)
{
    for (int i = 0; i < COUNT(odd_float_modes) * COUNT(types) * 4; i++) {
        matrix m = ordinary(i / 4 % COUNT(types), 7, i % 2 ? 2 : 50);
        m.reduction = TENSOR_AVG;
        m.top = i & 2 ? m.type->least + m.type->precision : 0;
        m.odd_one_in = 60;
        m.nonblocking = i % 3 == 0;
        tensor_t *input = input_of(&m), *output = output_of(&m);
        const tensor_float_mode mode = odd_float_modes[i / 4 / COUNT(types)];
        tensor_float_mode_set(mode);
        const tensor_status status = reduce(comm, &m, output, input);
        const bool kept = is_in_mode(mode);
        tensor_float_mode_set(TENSOR_DEFAULT_FLOAT_MODE);
        OK(status);
        ASSERT(kept);
        verify(&m, output);
        free_kept();
    }
}

/* Requests share the scratch memory, and each keeps its own tensors alive. */
static void queue_requests(tensor_comm *comm)
{
    const matrix m[] = {ordinary(0, 3000, 1), ordinary(1, 5, 700), ordinary(2, 4, 3)};
    tensor_t *outputs[COUNT(m)], *plain = vector(5, 1);
    tensor_request *requests[COUNT(m)], *between;
    for (int i = 0; i < COUNT(m); i++) {
        outputs[i] = make(NULL, m[i].type->dtype, 0, NULL);
        OK(tensor_allreduce_exact(comm, outputs[i], input_of(&m[i]), TENSOR_SUM, NULL,
                                  &requests[i]));
        if (i == 1)
            OK(tensor_allreduce(comm, plain, plain, TENSOR_SUM, NULL, &between));
    }
    for (int i = COUNT(m) - 1; i >= 0; i--) {
        OK(tensor_request_wait(requests[i]));
        verify(&m[i], outputs[i]);
    }
    OK(tensor_request_wait(between));
    ASSERT(is_vector(plain, 5, ranks));
}

void exact(void)
{
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    sweep_with(&options, NULL, 400);
    options.native = true;
    sweep_with(&options, NULL, 21);
    options = options_for(TENSOR_TRANSPORT_MESSAGES);
    options.agree = false;
    sweep_with(&options, NULL, 40);

    mock_reset();
    tensor_device *device = mock_open();
    sweep_with(NULL, rank == 1 ? NULL : device, 41);
    tensor_device_close(device);

    count_traffic();
    on_each_transport(in_float_modes);
    on_each_transport(queue_requests);
}

/* ---- Refusals and failures ---- */

static tensor_status sum(tensor_comm *comm, tensor_t *output, const tensor_t *input)
{
    return tensor_allreduce_exact(comm, output, input, TENSOR_SUM, NULL, NULL);
}

static tensor_t *ones(int ndim, const int64_t *shape)
{
    tensor_t *tensor = make(NULL, TENSOR_F32, ndim, shape);
    OK(tensor_fill(tensor, 1));
    return tensor;
}

static void refuse(tensor_comm *comm)
{
    tensor_t *input = ones(2, SHAPE(2, 3)), *output = vector_on(NULL, TENSOR_F32, 3, 9), *view;
    tensor_t *integers = make(NULL, TENSOR_I32, 2, SHAPE(2, 3));
    REFUSED(sum(NULL, output, input), "allreduce_exact: the communicator is null");
    REFUSED(sum(comm, NULL, input), "the output is null");
    REFUSED(sum(comm, output, NULL), "the input is null");
    REFUSED(sum(comm, vector_on(NULL, TENSOR_I32, 3, 0), integers), "type i32 is not a float type");
    REFUSED(sum(comm, vector_on(NULL, TENSOR_F64, 3, 0), input), "the output has type f64");
    REFUSED(sum(comm, output, ones(0, NULL)), "the input has shape [], and so no rows");
    REFUSED(sum(comm, slice(output, 0, 2, 1), input), "has shape [2] and needs [3]");
    REFUSED(tensor_allreduce_exact(comm, output, input, TENSOR_MAX, NULL, NULL),
            "reduction max is neither sum nor avg");
    for (int i = 0; i < 3; i++) {
        tensor_coll_options options = coll_options();
        options.prescale += i == 0;
        options.postscale += i == 1;
        options.splits = i == 2 ? SHAPE(1) : NULL;
        REFUSED(tensor_allreduce_exact(comm, output, input, TENSOR_SUM, &options, NULL),
                i == 2 ? "splits do not apply" : "a scale does not apply");
    }

    REFUSED(sum(comm, input, input), "the output overlaps the input");
    tensor_t *empty = ones(2, SHAPE(0, 3));
    REFUSED(sum(comm, empty, empty), "the output overlaps the input");
    OK(tensor_view(&view, input, 12, TENSOR_F32, 1, SHAPE(3), NULL));
    REFUSED(sum(comm, keep(view), input), "the output overlaps the input");
    /* Here it would overlap only once it was resized. */
    tensor_t *shrunk = ones(2, SHAPE(3, 3));
    view = slice(shrunk, 0, 3, 1);
    OK(tensor_resize(shrunk, 1, SHAPE(0), NULL));
    REFUSED(sum(comm, shrunk, view), "the output overlaps the input");
    ASSERT(is_vector(output, 3, 9) && tensor_numel(shrunk) == 0);
}

static void differ(tensor_comm *comm)
{
    const bool odd = rank == 1;
    for (int64_t columns = 3; columns <= 30; columns *= 10) {
        tensor_t *input = ones(2, SHAPE(rank + 1, columns)),
                 *output = vector_on(NULL, TENSOR_F32, 1, 9);
        tensor_t *fitting = ones(1, &columns);
        FAILS(sum(comm, output, odd ? ones(2, SHAPE(2, 100000)) : input), TENSOR_ERR_MISMATCH,
              "allreduce_exact: rank 1 has shape [2, 100000], rank 0 has [1, 3");
        FAILS(
            tensor_allreduce_exact(comm, fitting, input, odd ? TENSOR_AVG : TENSOR_SUM, NULL, NULL),
            TENSOR_ERR_MISMATCH, "rank 1 has reduction avg, rank 0 has sum");
        FAILS(odd ? tensor_barrier(comm, NULL) : sum(comm, fitting, input), TENSOR_ERR_MISMATCH,
              "rank 1 has operation barrier, rank 0 has allreduce_exact");
        FAILS(odd ? sum(comm, fitting, input)
                  : tensor_allreduce(comm, fitting, fitting, TENSOR_SUM, NULL, NULL),
              TENSOR_ERR_MISMATCH, "rank 1 has operation allreduce_exact, rank 0 has allreduce");
        FAILS(sum(comm, output, odd ? NULL : input),
              odd ? TENSOR_ERR_ARGUMENT : TENSOR_ERR_MISMATCH, "rank 1: the input is null");
        ASSERT(is_vector(output, 1, 9) && is_vector(fitting, columns, 1));
        OK(sum(comm, output, input));
        ASSERT(is_vector(output, columns, ranks * (ranks + 1) / 2.0));
    }
}

/* Rank 1's device fails at each of its calls in turn. */
static void fail_device(tensor_comm *comm, tensor_device *device, bool all_have_it)
{
    for (int64_t columns = 2; columns <= 20; columns *= 10) {
        matrix m = ordinary(1, 40, columns);
        m.device = rank == 1 || all_have_it ? device : NULL;
        m.strided = true;
        while (first_row(&m, 1) == first_row(&m, 2))
            m.seed++;
        int64_t nth = 0;
        for (int failed = true; failed; free_kept()) {
            tensor_t *input = input_of(&m), *output = output_of(&m);
            queued_fail_after(rank == 1 ? nth + 1 : 0);
            const tensor_status status = reduce(comm, &m, output, input);
            failed = queued_fail_after(0) <= 0 && rank == 1;
            PMPI_Bcast(&failed, 1, MPI_INT, 1, MPI_COMM_WORLD);
            FAILS(status,
                  !failed     ? TENSOR_OK
                  : rank == 1 ? TENSOR_ERR_DEVICE
                              : TENSOR_ERR_MISMATCH,
                  failed ? "rank 1: port mock: failing as asked" : NULL);
            if (!failed)
                verify(&m, output);
            nth++;
        }
        ASSERT(nth > 4);
    }
}

/* A port with collectives of its own, which knows only the allreduce of i64. */
static struct {
    bool refuses;
    int wrong_word; /* If not negative, rank 1 gets `wrong_value` there. */
    int64_t wrong_value;
} own;

static tensor_status own_check(const tensor_port_call *call, void *group,
                               const tensor_port_collective *r)
{
    (void)call, (void)group;
    ASSERT(r->op == TENSOR_PORT_ALLREDUCE && r->dtype == TENSOR_I64 && !r->in_place);
    return own.refuses ? TENSOR_ERR_UNSUPPORTED : TENSOR_OK;
}

static tensor_status own_start(const tensor_port_call *call, void *group,
                               const tensor_port_collective *r, void **operation)
{
    static MPI_Request request;
    OK(own_check(call, group, r));
    ASSERT(!mock.port.synchronize(call));
    int64_t *output = queued_reveal(tensor_port_pointer(r->output));
    MPI_Iallreduce(queued_reveal(tensor_port_pointer(r->input)), output, (int)r->input_count,
                   MPI_INT64_T, r->reduction == TENSOR_SUM ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD,
                   &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1 && own.wrong_word >= 0)
        output[own.wrong_word] = own.wrong_value;
    *operation = NULL;
    return TENSOR_OK;
}

static tensor_status own_poll(const tensor_port_call *call, void *group, void *operation,
                              int32_t *done)
{
    (void)call, (void)group, (void)operation;
    *done = 1;
    return TENSOR_OK;
}

static void use_own_collectives(void)
{
    mock_reset();
    mock.flags = 0;
    mock.port.collective_check = own_check;
    mock.port.collective_start = own_start;
    mock.port.collective_poll = own_poll;
    own.wrong_word = -1;
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    options.device = mock_open();
    sweep_with(&options, options.device, 30);

    tensor_comm *comm = open_comm(&options);
    fail_device(comm, options.device, true);
    matrix m = ordinary(0, 9, 20);
    m.device = options.device;
    tensor_t *input = input_of(&m), *output = vector_on(m.device, TENSOR_F64, 20, 9);
    own.refuses = rank == 1;
    FAILS(sum(comm, output, input), TENSOR_ERR_UNSUPPORTED, "rank 1: port mock");
    own.refuses = false;

    /* Words 2 and 3 of a survey are the range of the values, and must never become an index. */
    static const int64_t wrong[][2] = {{2, 1 << 20}, {3, 1 << 20}, {2, -1}, {3, 2000}, {1, 1}};
    for (int i = 0; i < COUNT(wrong); i++) {
        own.wrong_word = (int)wrong[i][0];
        own.wrong_value = wrong[i][1];
        const bool is_possible = i >= 3;
        FAILS(sum(comm, output, input),
              rank == 1 && !is_possible ? TENSOR_ERR_DEVICE : TENSOR_ERR_MISMATCH,
              "allreduce of i64");
    }
    ASSERT(is_vector(output, 20, 9));
    free_kept();
    tensor_comm_free(comm);
    tensor_device_close(options.device);
}

static void time_out(void)
{
    tensor_comm *comm = open_comm(NULL);
    OK(tensor_comm_set_timeout(comm, 0.1));
    if (rank == 0) {
        tensor_request *queued;
        tensor_t *input = ones(2, SHAPE(2, 30));
        OK(tensor_allreduce_exact(comm, ones(0, NULL), input, TENSOR_SUM, NULL, &queued));
        FAILS(sum(comm, ones(0, NULL), input), TENSOR_ERR_TIMEOUT, "waiting for rank 1");
        FAILS(tensor_request_wait(queued), TENSOR_ERR_TIMEOUT, "allreduce_exact: timed out");
    }
    meet();
    tensor_comm_free(comm);
}

/* It needs two ranks or more. */
void exact_failures(void)
{
    on_each_transport(refuse);
    on_each_transport(differ);
    mock_reset();
    tensor_device *device = mock_open();
    for (int agree = 0; agree < 2; agree++) {
        tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
        options.agree = agree;
        tensor_comm *comm = open_comm(&options);
        fail_device(comm, device, false);
        tensor_comm_free(comm);
    }
    tensor_device_close(device);
    use_own_collectives();
    time_out();
}
