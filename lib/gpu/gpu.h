/* What the parts of the CUDA port share. They use nothing that needs the C++ run-time library, so
 * that a C compiler can link them. */
#ifndef TENSOR_GPU_H
#define TENSOR_GPU_H

#include <cuda_runtime.h>
#include <tensor/port.h>

namespace gpu
{

using Call = const tensor_port_call *;

constexpr int WARP = 32;
constexpr int BLOCK = 256; /* The most threads in a block, and the usual number. */

struct Device {
    int index;
    bool use_cublas;
};

/* What only the port's host code sees of a stream is in stream.h. */
struct Stream {
    cudaStream_t native;
};

inline Device &device_of(Call call)
{
    return *static_cast<Device *>(call->device);
}

inline Stream &stream_of(Call call)
{
    return *static_cast<Stream *>(call->stream);
}

inline char *address_of(tensor_port_buffer buffer)
{
    return static_cast<char *>(tensor_port_pointer(buffer));
}

inline int64_t element_count(const tensor_port_array &array)
{
    int64_t count = 1;
    for (int i = 0; i < array.ndim; i++)
        count *= array.shape[i];
    return count;
}

tensor_status fail(Call call, tensor_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
tensor_status check(Call call, cudaError_t error, const char *what);

/* Device memory for the request that is being queued. A second call may invalidate the first's. */
tensor_status reserve_scratch(Call call, size_t bytes, void **memory);

/* Each of these queues one request, with its device current and its stream locked. */
tensor_status elementwise(Call call, const tensor_port_elementwise &request);
tensor_status pool(Call call, const tensor_port_pool &request);
tensor_status reduce(Call call, const tensor_port_reduce &request);
tensor_status find_bad_index(Call call, const tensor_port_pool &request, int32_t *found);
/* `value` is one element of `size` bytes. */
tensor_status fill(Call call, void *data, int64_t count, const void *value, size_t size);
/* Fails if the build holds no code that the current device can run. */
tensor_status check_kernels_load(Call call);

/* ---- cuBLAS, for f32 and f64 ---- */

bool blas_takes(Call call, tensor_dtype dtype);
tensor_status blas_scale(Call call, tensor_dtype dtype, void *data, int64_t count, double factor);
tensor_status blas_close(Call call);

/* ---- Launching ---- */

constexpr int64_t MAX_GRID = INT32_MAX;

constexpr int64_t ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

template <class... Parameters, class... Arguments>
tensor_status launch_threads(Call call, void (*kernel)(Parameters...), int64_t blocks,
                             int64_t threads, size_t shared_bytes, const Arguments &...arguments)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(static_cast<unsigned>(threads));
    config.dynamicSmemBytes = shared_bytes;
    config.stream = stream_of(call).native;
    return check(call, cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

template <class... Parameters, class... Arguments>
tensor_status launch_blocks(Call call, void (*kernel)(Parameters...), int64_t blocks,
                            size_t shared_bytes, const Arguments &...arguments)
{
    return launch_threads(call, kernel, blocks, BLOCK, shared_bytes, arguments...);
}

/* For a kernel that steps through its items from first_item(), by item_step(). */
template <class... Parameters, class... Arguments>
tensor_status launch_items(Call call, void (*kernel)(Parameters...), int64_t items,
                           const Arguments &...arguments)
{
    constexpr int64_t ENOUGH_BLOCKS = 1 << 16;
    const int64_t blocks = ceil_div(items, BLOCK);
    return launch_blocks(call, kernel, blocks < ENOUGH_BLOCKS ? blocks : ENOUGH_BLOCKS, 0,
                         arguments...);
}

} // namespace gpu

#endif
