/* A program as a user wrote it for release 1.0, with every declaration that it could rely on.
 * Never edit it. */
#include <stdio.h>
#include <tensor/dlpack.h>
#include <tensor/pool.h>

/* NOLINTBEGIN(readability-redundant-declaration) */
const char *tensor_last_error(void);
const char *tensor_status_name(tensor_status status);
const char *tensor_dtype_name(tensor_dtype dtype);
const char *tensor_reduction_name(tensor_reduction reduction);
const tensor_port *tensor_port_cpu(void);
void tensor_device_options_init(tensor_device_options *options, size_t size);
tensor_status tensor_device_count(const tensor_port *port, int *count);
tensor_status tensor_device_open(tensor_device **device, const tensor_port *port,
                                 const tensor_device_options *options);
void tensor_device_close(tensor_device *device);
tensor_status tensor_device_synchronize(tensor_device *device);
const char *tensor_device_name(const tensor_device *device);
const tensor_port_info *tensor_device_info(const tensor_device *device);
void tensor_device_get_stats(const tensor_device *device, tensor_device_stats *stats, size_t size);
tensor_status tensor_new(tensor_t **tensor, tensor_device *device, tensor_dtype dtype, int ndim,
                         const int64_t *shape);
tensor_status tensor_new_pinned(tensor_t **tensor, tensor_device *device, tensor_dtype dtype,
                                int ndim, const int64_t *shape);
tensor_status tensor_wrap(tensor_t **tensor, tensor_device *device, void *data, tensor_dtype dtype,
                          int ndim, const int64_t *shape, const int64_t *strides);
void tensor_free(tensor_t *tensor);
tensor_status tensor_slice(tensor_t **view, const tensor_t *base, int dim, int64_t start,
                           int64_t stop, int64_t step);
tensor_status tensor_transpose(tensor_t **view, const tensor_t *base, int dim0, int dim1);
tensor_status tensor_reshape(tensor_t **view, const tensor_t *base, int ndim, const int64_t *shape);
tensor_status tensor_view(tensor_t **view, const tensor_t *base, int64_t byte_offset,
                          tensor_dtype dtype, int ndim, const int64_t *shape,
                          const int64_t *strides);
tensor_status tensor_resize(tensor_t *tensor, int ndim, const int64_t *shape,
                            const int64_t *strides);
int tensor_ndim(const tensor_t *tensor);
const int64_t *tensor_shape(const tensor_t *tensor);
const int64_t *tensor_strides(const tensor_t *tensor);
int64_t tensor_numel(const tensor_t *tensor);
size_t tensor_nbytes(const tensor_t *tensor);
bool tensor_is_contiguous(const tensor_t *tensor);
tensor_dtype tensor_get_dtype(const tensor_t *tensor);
tensor_device *tensor_get_device(const tensor_t *tensor);
void *tensor_data(const tensor_t *tensor);
tensor_status tensor_fill(tensor_t *tensor, double value);
tensor_status tensor_fill_int(tensor_t *tensor, int64_t value);
tensor_status tensor_copy(tensor_t *to, const tensor_t *from);
tensor_status tensor_divide(tensor_t *tensor, int64_t divisor);
tensor_status tensor_scale(tensor_t *tensor, double factor);
tensor_status tensor_copy_async(tensor_t *to, const tensor_t *from, tensor_event **event);
tensor_status tensor_event_test(tensor_event *event, bool *done);
tensor_status tensor_event_wait(tensor_event *event);
void tensor_pool_options_init(tensor_pool_options *options, size_t size);
tensor_status tensor_pool_shape(int64_t *output_shape, int ndim, const int64_t *input_shape,
                                const tensor_pool_options *options);
tensor_status tensor_pool(tensor_t *output, tensor_t *indices, const tensor_t *input,
                          const tensor_pool_options *options);
tensor_status tensor_pool_backward(tensor_t *grad_input, const tensor_t *grad_output,
                                   const tensor_t *input, const tensor_t *indices,
                                   const tensor_pool_options *options);
tensor_status tensor_unpool(tensor_t *output, const tensor_t *values, const tensor_t *indices,
                            const tensor_pool_options *options);
tensor_status tensor_from_dlpack(tensor_t **tensor, tensor_device *device,
                                 struct DLManagedTensor *managed);
tensor_status tensor_to_dlpack(struct DLManagedTensor **managed, const tensor_t *tensor);

#ifdef WITH_MPI
#include <tensor/comm.h>

void tensor_comm_options_init(tensor_comm_options *options, size_t size);
void tensor_coll_options_init(tensor_coll_options *options, size_t size);
tensor_status tensor_comm_new(tensor_comm **comm, MPI_Comm mpi, const tensor_comm_options *options);
tensor_status tensor_comm_split(tensor_comm **group, tensor_comm *comm, int color, int key);
void tensor_comm_free(tensor_comm *comm);
int tensor_comm_rank(const tensor_comm *comm);
int tensor_comm_size(const tensor_comm *comm);
tensor_status tensor_comm_set_timeout(tensor_comm *comm, double seconds);
const char *tensor_comm_transport(const tensor_comm *comm);
tensor_status tensor_reduce(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                            tensor_reduction reduction, int root,
                            const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_allreduce(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                               tensor_reduction reduction, const tensor_coll_options *options,
                               tensor_request **request);
tensor_status tensor_allreduce_group(tensor_comm *comm, int count, tensor_t *const *outputs,
                                     tensor_t *const *inputs, tensor_reduction reduction,
                                     const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_scan(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                          tensor_reduction reduction, const tensor_coll_options *options,
                          tensor_request **request);
tensor_status tensor_exscan(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                            tensor_reduction reduction, const tensor_coll_options *options,
                            tensor_request **request);
tensor_status tensor_reduce_scatter(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                                    tensor_reduction reduction, const tensor_coll_options *options,
                                    tensor_request **request);
tensor_status tensor_broadcast(tensor_comm *comm, tensor_t *tensor, int root,
                               const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_gather(tensor_comm *comm, tensor_t *output, const tensor_t *input, int root,
                            const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_allgather(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                               const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_scatter(tensor_comm *comm, tensor_t *output, const tensor_t *input, int root,
                             const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_alltoall(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                              const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_barrier(tensor_comm *comm, tensor_request **request);
tensor_status tensor_send(tensor_comm *comm, const tensor_t *input, int destination, int tag,
                          tensor_request **request);
tensor_status tensor_recv(tensor_comm *comm, tensor_t *output, int source, int tag,
                          tensor_envelope *envelope, tensor_request **request);
tensor_status tensor_sendrecv(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                              int destination, int send_tag, int source, int recv_tag,
                              tensor_envelope *envelope, tensor_request **request);
tensor_status tensor_request_test(tensor_request *request, bool *done);
tensor_status tensor_request_wait(tensor_request *request);
#endif
/* NOLINTEND(readability-redundant-declaration) */

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

static bool pools(tensor_t *x, tensor_t *y)
{
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = TENSOR_POOL_AVG;
    o.layout = TENSOR_CHANNELS_FIRST;
    o.window = TENSOR_WINDOW_FIXED;
    o.padding = TENSOR_PAD_EXPLICIT;
    o.kernel[0] = o.stride[0] = 2;
    o.dilation[0] = o.pad_begin[0] = 1;
    o.pad_end[0] = o.zero_point = 0;
    o.output_size[0] = o.divisor = TENSOR_AUTO;
    o.ceil_mode = o.include_pad = true;
    o.p = 2;
    if (tensor_fill(x, 8) || tensor_pool(y, NULL, x, &o))
        return false;
    const float *values = tensor_data(y);
    return tensor_numel(y) == 3 && values[0] == 4 && values[1] == 8 && values[2] == 8;
}

static bool reduces(tensor_t *y)
{
#ifdef WITH_MPI
    tensor_comm *comm = NULL;
    tensor_request *request = NULL;
    tensor_comm_options c;
    tensor_coll_options o;
    tensor_comm_options_init(&c, sizeof c);
    tensor_coll_options_init(&o, sizeof o);
    c.device = NULL, c.timeout = 60, c.agree = true, c.native = false, c.chunk_bytes = TENSOR_AUTO;
    c.transport = TENSOR_TRANSPORT_MESSAGES, c.algorithm = TENSOR_ALGORITHM_LATENCY;
    o.prescale = 1, o.postscale = 0.5, o.splits = NULL, o.received = NULL;
    MPI_Init(NULL, NULL);
    const bool done = !tensor_comm_new(&comm, MPI_COMM_WORLD, &c) &&
                      !tensor_allreduce(comm, y, y, TENSOR_AVG, &o, &request) &&
                      !tensor_request_wait(request);
    tensor_comm_free(comm);
    MPI_Finalize();
    return done && *(float *)tensor_data(y) == 2;
#else
    return !tensor_divide(y, 2) && *(float *)tensor_data(y) == 2;
#endif
}

int main(void)
{
    tensor_device *device = NULL;
    tensor_device_options d;
    tensor_device_options_init(&d, sizeof d);
    d.index = 0, d.stream = NULL, d.options = &(tensor_option){"isa", "baseline"},
    d.option_count = 1;
    tensor_t *x = NULL, *y = NULL;
    const bool right = !tensor_device_open(&device, tensor_port_cpu(), &d) &&
                       !tensor_new(&x, device, TENSOR_F32, 3, SHAPE(1, 1, 4)) &&
                       !tensor_new(&y, device, TENSOR_F32, 0, NULL) && pools(x, y) && reduces(y);
    tensor_device_stats stats;
    tensor_device_get_stats(device, &stats, sizeof stats);
    if (!right)
        printf("wrong: %s\n", tensor_last_error());
    tensor_free(x);
    tensor_free(y);
    tensor_device_close(device);
    return !(right && stats.port_requests > 0 && stats.host_requests == 0);
}
