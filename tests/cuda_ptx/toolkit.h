/* nvcc's host code was compiled against NVIDIA's headers. The stand-in's runtime is compiled again
 * with this file first, so that it has those headers' symbol names, layouts and values too. */
#ifndef CUDA_PTX_TOOLKIT_H
#define CUDA_PTX_TOOLKIT_H

#include <cuda_runtime.h>

#include <functional>
#include <stdint.h>
#include <string.h>

/* Keeps out the stand-in's own version. */
#define CUDA_HOST_RUNTIME_API_H

namespace cuda_host
{

cudaError_t launch(const cudaLaunchConfig_t &config, size_t parameter_bytes,
                   std::function<void()> thread);

} // namespace cuda_host

#endif
