#include "harness.h"

#include "config.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef TENSOR_COVERAGE
void __gcov_dump(void);
#endif

int rank, ranks;
const char *argument;

static tensor_t **kept;
static size_t kept_count;

void leave(int status)
{
    fflush(NULL);
#ifdef TENSOR_COVERAGE
    __gcov_dump();
#endif
    MPI_Abort(MPI_COMM_WORLD, status);
    abort();
}

void fail(const char *file, int line, const char *format, ...)
{
    char text[2 * TENSOR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d of %d: %s\n", file, line, rank, ranks, text);
    leave(1);
}

void expect_status(const char *file, int line, tensor_status status, tensor_status expected,
                   const char *text)
{
    if (status != expected || (expected && !strstr(tensor_last_error(), text)))
        fail(file, line, "expected %s \"%s\", got %s \"%s\"", tensor_status_name(expected),
             expected ? text : "", tensor_status_name(status), status ? tensor_last_error() : "");
}

void meet(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; sched_yield())
        PMPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

tensor_comm_options options_for(tensor_transport transport)
{
    tensor_comm_options options;
    tensor_comm_options_init(&options, sizeof options);
    options.transport = transport;
    options.timeout = 60;
    return options;
}

tensor_comm *open_comm(const tensor_comm_options *options)
{
    tensor_comm *comm;
    OK(tensor_comm_new(&comm, MPI_COMM_WORLD, options));
    return comm;
}

void on_each_transport(void (*body)(tensor_comm *comm))
{
    for (int kind = TENSOR_TRANSPORT_AUTO; kind <= TENSOR_TRANSPORT_MESSAGES; kind++) {
        const tensor_comm_options options = options_for(kind);
        tensor_comm *comm = open_comm(&options);
        body(comm);
        tensor_comm_free(comm);
    }
}

tensor_coll_options coll_options(void)
{
    tensor_coll_options options;
    tensor_coll_options_init(&options, sizeof options);
    return options;
}

tensor_t *keep(tensor_t *tensor)
{
    tensor_t **longer = realloc(kept, (kept_count + 1) * sizeof *kept);
    ASSERT(longer);
    kept = longer;
    return kept[kept_count++] = tensor;
}

void free_kept(void)
{
    while (kept_count)
        tensor_free(kept[--kept_count]);
}

tensor_t *vector_on(tensor_device *device, tensor_dtype dtype, int64_t length, double value)
{
    tensor_t *host, *tensor;
    OK(tensor_new(&host, NULL, dtype, 1, &length));
    OK(tensor_new(&tensor, device, dtype, 1, &length));
    OK(tensor_fill(host, value));
    OK(tensor_copy(tensor, host));
    tensor_free(host);
    return keep(tensor);
}

tensor_t *vector(int64_t length, double value)
{
    return vector_on(NULL, TENSOR_F32, length, value);
}

tensor_t *slice(const tensor_t *base, int64_t start, int64_t stop, int64_t step)
{
    tensor_t *view;
    OK(tensor_slice(&view, base, 0, start, stop, step));
    return keep(view);
}

bool is_vector(const tensor_t *tensor, int64_t length, double value)
{
    if (tensor_ndim(tensor) != 1 || tensor_numel(tensor) != length)
        return false;
    tensor_t *copy;
    OK(tensor_new(&copy, NULL, TENSOR_F64, 1, &length));
    OK(tensor_copy(copy, tensor));
    const double *values = tensor_data(copy);
    bool same = true;
    for (int64_t i = 0; i < length; i++)
        same = same && values[i] == value;
    tensor_free(copy);
    return same;
}
