/* The work that cuBLAS does. Each stream has its own handle, which cuBLAS needs for results that
 * repeat. A new handle reads scalars from the host, during the call, and uses no atomics. */
#include "stream.h"

#include <cublas_v2.h>

namespace gpu
{
namespace
{

tensor_status check_blas(Call call, cublasStatus_t status, const char *what)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return TENSOR_OK;
    return fail(call, status == CUBLAS_STATUS_ALLOC_FAILED ? TENSOR_ERR_MEMORY : TENSOR_ERR_DEVICE,
                "%s: %s", what, cublasGetStatusName(status));
}

/* Pedantic math rules out TF32 and emulation, whatever the environment asks for. */
tensor_status blas_open(Call call)
{
    StreamState &stream = state_of(call);
    if (stream.blas)
        return TENSOR_OK;
    cublasHandle_t handle;
    tensor_status status = check_blas(call, cublasCreate(&handle), "cublasCreate");
    if (status)
        return status;
    stream.blas = handle;
    status = check_blas(call, cublasSetStream(handle, stream.native), "cublasSetStream");
    if (!status)
        status =
            check_blas(call, cublasSetMathMode(handle, CUBLAS_PEDANTIC_MATH), "cublasSetMathMode");
    if (status)
        blas_close(call);
    return status;
}

template <class T, class Scal>
tensor_status scale(Call call, Scal scal, void *data, int64_t count, T factor)
{
    return check_blas(call, scal(state_of(call).blas, count, &factor, static_cast<T *>(data), 1),
                      "cuBLAS scal");
}

} // namespace

/* A graph gets the port's own kernel, which gives the same bits and outlives the handle. */
bool blas_takes(Call call, tensor_dtype dtype)
{
    return device_of(call).use_cublas && !state_of(call).capturing &&
           (dtype == TENSOR_F32 || dtype == TENSOR_F64);
}

tensor_status blas_scale(Call call, tensor_dtype dtype, void *data, int64_t count, double factor)
{
    if (const tensor_status status = blas_open(call))
        return status;
    return dtype == TENSOR_F32 ? scale<float>(call, cublasSscal_64, data, count, factor)
                               : scale<double>(call, cublasDscal_64, data, count, factor);
}

tensor_status blas_close(Call call)
{
    const cublasHandle_t handle = state_of(call).blas;
    state_of(call).blas = nullptr;
    return handle ? check_blas(call, cublasDestroy(handle), "cublasDestroy") : TENSOR_OK;
}

} // namespace gpu
