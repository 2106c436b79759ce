/* The calls by which nvcc's host code registers its kernels and launches them. */
#include "../cuda_host/launch.h"
#include "runtime.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

ptx_module *ptx_modules;

namespace
{

/* The name of the kernel that each host function stands for. Constructors fill it. */
std::map<const void *, const char *> &names()
{
    static auto &all = *new std::map<const void *, const char *>;
    return all;
}

const ptx_kernel *find_kernel(const void *function)
{
    static const auto &kernels = *[] {
        auto *const all = new std::map<std::string, const ptx_kernel *>;
        for (const ptx_module *module = ptx_modules; module; module = module->next)
            for (const ptx_kernel *kernel = module->kernels; kernel->name; kernel++)
                all->emplace(kernel->name, kernel);
        return all;
    }();
    const auto name = names().find(function);
    const auto found = name == names().end() ? kernels.end() : kernels.find(name->second);
    return found == kernels.end() ? nullptr : found->second;
}

/* A launch's own copy of them. */
struct Parameters {
    std::vector<std::vector<uint4>> values;
    std::vector<uint64_t> addresses;
    size_t bytes = 0;

    Parameters(const ptx_kernel &kernel, void *const *arguments)
    {
        for (const uint32_t *size = kernel.parameter_sizes; *size; size++) {
            void *const copy = values.emplace_back(*size / sizeof(uint4) + 1).data();
            memcpy(copy, *arguments++, *size);
            addresses.push_back(reinterpret_cast<uint64_t>(copy));
            bytes += *size;
        }
    }
};

cudaError_t refuse_launch(cudaError_t error, const char *reason)
{
    return cuda_host::api("cudaLaunchKernel", [=] { return cuda_host::refuse(error, reason); });
}

cudaError_t refuse_chevrons()
{
    return refuse_launch(cudaErrorInvalidValue, "cuda-ptx launches only by cudaLaunchKernelEx");
}

} // namespace

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments)
{
    const ptx_kernel *const kernel = find_kernel(function);
    if (!kernel)
        return refuse_launch(cudaErrorInvalidValue, "there is no PTX for the kernel");
    if (config->numAttrs)
        return refuse_launch(cudaErrorInvalidValue, "cuda-ptx knows no attributes of a launch");
    const dim3 size = config->blockDim;
    if (uint64_t(size.x) * size.y * size.z > kernel->most_threads)
        return refuse_launch(cudaErrorInvalidValue, "the block is beyond the kernel's bounds");
    cudaLaunchConfig_t whole = *config;
    whole.dynamicSmemBytes += kernel->static_shared_bytes;
    const auto parameters = std::make_shared<const Parameters>(*kernel, arguments);
    return cuda_host::launch(whole, parameters->bytes,
                             [kernel, parameters, shared_bytes = whole.dynamicSmemBytes] {
                                 cuda_ptx::set_shared(kernel->static_shared_bytes, shared_bytes);
                                 kernel->run(parameters->addresses.data());
                             });
}

/* These are private to nvcc and its runtime. Arguments that are not needed are left out. */
extern "C" {

void **__cudaRegisterFatBinary()
{
    static void *handle;
    return &handle;
}

void __cudaRegisterFunction(void **, const char *function, char *, const char *name)
{
    names()[function] = name;
}

void __cudaRegisterVar()
{
}
void __cudaRegisterFatBinaryEnd()
{
}
void __cudaUnregisterFatBinary()
{
}

/* Every kernel's host function refers to these, but only <<<>>> runs that function. */

cudaError_t __cudaPopCallConfiguration()
{
    return refuse_chevrons();
}

cudaError_t __cudaGetKernel()
{
    return refuse_chevrons();
}

cudaError_t __cudaLaunchKernel()
{
    return refuse_chevrons();
}

} // extern "C"

/* What CUDA 12 has in place of the last. */
cudaError_t cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t)
{
    return refuse_chevrons();
}
