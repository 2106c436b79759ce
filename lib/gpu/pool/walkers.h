/* Launches a walker, in device memory or in tiles. A walker has an Element, a GAIT, and a walk()
 * that takes one strip, or one run of a stencil. */
#ifndef TENSOR_GPU_POOL_WALKERS_H
#define TENSOR_GPU_POOL_WALKERS_H

#include "tiles.h"

namespace gpu
{

template <class Walker> KERNEL strip_kernel(CONSTANT Strips plan)
{
    const int32_t item = blockIdx.x * blockDim.x + threadIdx.x, corner[AXES] = {};
    if (item >= plan.items)
        return;
    PlaceIn<false> places[ARRAYS];
#pragma unroll
    for (int i = 0; i < ARRAYS; i++) {
        const Layout &array = plan.arrays[i];
        places[i] = {array.data,
                     {array.pitch[D], array.pitch[H], array.pitch[W]},
                     uint32_t(i == BESIDE ? sizeof(int64_t) : sizeof(typename Walker::Element))};
    }
    if constexpr (Walker::GAIT.is_stencil)
        walk_runs<Walker>(plan, item, corner, plan.stencil.places, places);
    else
        Walker::walk(plan, strip_of<Walker>(plan, item, corner, plan.extent[H]), places);
}

using Runner = tensor_status (*)(Call, const Pooling &);

template <class Walker> tensor_status run_walker(Call call, const Pooling &job)
{
    constexpr Gait GAIT = Walker::GAIT;
    if constexpr (GAIT.tiled)
        return run_strips(call, job, GAIT, tile_kernel<Walker>);
    else
        return run_strips(call, job, GAIT, strip_kernel<Walker>);
}

} // namespace gpu

#endif
