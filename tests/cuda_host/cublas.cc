/* The stand-in's cuBLAS. It computes only in pedantic mode, on a stream of the handle's device,
 * with scalars on the host and arrays that lie wholly in that device's memory. */
#include "machine.h"

#include <cublas_v2.h>
#include <set>

struct cublasContext {
    int device;
    cudaStream_t stream;
    cublasMath_t math;
};

using namespace cuda_host;

namespace
{

auto &handles = *new std::set<cublasHandle_t>; /* Never destroyed, like the streams. */

cublasStatus_t blas_api(const char *function, const std::function<cudaError_t()> &body,
                        cudaError_t injected = cudaErrorUnknown)
{
    const cudaError_t error = api(function, body, injected);
    (void)cudaGetLastError(); /* cuBLAS reports through its own status alone. */
    switch (error) {
    case cudaSuccess: return CUBLAS_STATUS_SUCCESS;
    case cudaErrorMemoryAllocation: return CUBLAS_STATUS_ALLOC_FAILED;
    case cudaErrorInvalidValue: return CUBLAS_STATUS_INVALID_VALUE;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

template <class T> bool is_vector(cublasHandle_t handle, const T *x, int64_t n, int64_t increment)
{
    return n > 0 && increment > 0 &&
           owner_of(x, ((n - 1) * increment + 1) * sizeof(T)) == handle->device;
}

template <class T> bool is_scalar(const T *x)
{
    return owner_of(x, sizeof(T)) < 0;
}

cudaError_t compute(cublasHandle_t handle, const std::function<void()> &work)
{
    if (handle->device != current_device() || handle->math != CUBLAS_PEDANTIC_MATH)
        return cudaErrorInvalidValue;
    return enqueue(handle->stream,
                   [device = handle->device, work] { with_memory_of(device, work); });
}

/* A factor of 0 clears NaN, as it does in some BLAS libraries. */
template <class T>
cudaError_t scal(cublasHandle_t handle, int64_t n, const T *alpha, T *x, int64_t incx)
{
    if (!is_scalar(alpha) || !is_vector(handle, x, n, incx))
        return cudaErrorInvalidValue;
    return compute(handle, [=, factor = *alpha] {
        for (int64_t i = 0; i < n; i++)
            x[i * incx] = factor == 0 ? 0 : x[i * incx] * factor;
    });
}

} // namespace

const char *cublasGetStatusName(cublasStatus_t status)
{
    switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    default: return "CUBLAS_STATUS_EXECUTION_FAILED";
    }
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    const auto create = [&] {
        if (const cudaError_t error = check_unsafe_call())
            return error;
        *handle = new cublasContext{current_device(), nullptr, CUBLAS_DEFAULT_MATH};
        handles.insert(*handle);
        count_objects(1);
        return cudaSuccess;
    };
    return blas_api(__func__, create, cudaErrorMemoryAllocation);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    return blas_api(__func__, [&] {
        if (!handles.count(handle) || handle->device != current_device())
            return cudaErrorInvalidValue;
        handles.erase(handle);
        delete handle;
        count_objects(-1);
        return cudaSuccess;
    });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    return blas_api(__func__, [&] {
        handle->stream = stream;
        return cudaSuccess;
    });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    return blas_api(__func__, [&] {
        handle->math = mode;
        return cudaSuccess;
    });
}

cublasStatus_t cublasSscal_64(cublasHandle_t handle, int64_t n, const float *alpha, float *x,
                              int64_t incx)
{
    return blas_api(__func__, [&] { return scal(handle, n, alpha, x, incx); });
}

cublasStatus_t cublasDscal_64(cublasHandle_t handle, int64_t n, const double *alpha, double *x,
                              int64_t incx)
{
    return blas_api(__func__, [&] { return scal(handle, n, alpha, x, incx); });
}
