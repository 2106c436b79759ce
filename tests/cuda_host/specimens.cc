#include "specimens.h"

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

extern __shared__ uint4 shared_memory[];

namespace
{

unsigned place(dim3 index, dim3 extents)
{
    return (index.z * extents.y + index.y) * extents.x + index.x;
}

__global__ void kernel(specimen which, int *data)
{
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z, me = place(threadIdx, blockDim);
    int *const mine = data + place(blockIdx, gridDim) * threads + me;
    int *const shared = reinterpret_cast<int *>(shared_memory);
    switch (which) {
    case SPECIMEN_NUMBER: *mine = int(mine - data); break;
    case SPECIMEN_WARP_SUM:
        for (int distance = 1; distance < 32; distance *= 2)
            *mine += __shfl_xor_sync(0xffffffff, *mine, distance);
        break;
    case SPECIMEN_REVERSE:
    case SPECIMEN_NO_BARRIER:
        shared[me] = *mine;
        if (which == SPECIMEN_REVERSE)
            __syncthreads();
        *mine = shared[threads - 1 - me];
        break;
    case SPECIMEN_EARLY_READ:
        __pipeline_memcpy_async(shared + me, mine, sizeof *mine);
        __pipeline_commit();
        *mine = shared[me];
        __pipeline_wait_prior(0);
        break;
    case SPECIMEN_DIVERGE:
        if (me != 5)
            __syncthreads();
        break;
    case SPECIMEN_VECTOR: reinterpret_cast<uint4 *>(data)[1] = *reinterpret_cast<uint4 *>(data);
    }
}

} // namespace

cudaError_t launch_specimen(specimen which, launch_shape shape, cudaStream_t stream, int *data)
{
    const cudaLaunchConfig_t config = {{shape.grid[0], shape.grid[1], shape.grid[2]},
                                       {shape.block[0], shape.block[1], shape.block[2]},
                                       shape.shared_bytes,
                                       stream};
    return cudaLaunchKernelEx(&config, kernel, which, data);
}
