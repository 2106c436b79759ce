/* What the parts of the runtime of translated kernels share. */
#ifndef CUDA_PTX_RUNTIME_H
#define CUDA_PTX_RUNTIME_H

#include "ptx.h"

namespace cuda_ptx
{

/* Describes the running kernel's shared memory. */
void set_shared(uint32_t static_bytes, uint32_t all_bytes);

extern bool is_counting;
/* Notes one thread's access to global memory. */
void count_access(uint64_t address, uint32_t bytes, ptx_access access, uint32_t site);

} // namespace cuda_ptx

#endif
