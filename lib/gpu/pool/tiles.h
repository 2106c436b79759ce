/* Strips in shared memory. A tile is a box of the written array, with the box of the read arrays
 * that it needs. Each box keeps its alignment there, so it moves in 16-byte pieces however long its
 * rows are, and no byte outside it is touched. */
#ifndef TENSOR_GPU_POOL_TILES_H
#define TENSOR_GPU_POOL_TILES_H

#include "runs.h"

#include <cuda_pipeline_primitives.h>
#include <stddef.h>

namespace gpu
{

struct Box {
    int32_t first[AXES], count[AXES];
};

/* What a block writes, and what it reads. The second is never empty. */
template <bool BACKWARD> DEVICE void find_boxes(const Strips &plan, Box &written, Box &read)
{
    int32_t rest = blockIdx.x;
#pragma unroll
    for (int a = W; a >= D; a--) {
        const SmallAxis &axis = plan.axes[a];
        const int32_t writes = BACKWARD ? axis.input : axis.output;
        const int32_t reads = BACKWARD ? axis.output : axis.input;
        Range to = {0, writes}, from = {0, reads};
        if (a <= plan.cut_axis) {
            to.first = plan.by_tiles[a].take(rest) * plan.tile[a];
            to.end = least(to.first + plan.tile[a], writes);
            from =
                BACKWARD ? axis.holders_of(to.first, to.end) : axis.cells_under(to.first, to.end);
            from.first = least(from.first, from.end - 1);
        }
        written.first[a] = to.first;
        written.count[a] = to.end - to.first;
        read.first[a] = from.first;
        read.count[a] = from.end - from.first;
    }
    const SmallAxis &d = plan.axes[D];
    if (plan.cut_axis < 0) {
        const SmallDivider &by_volume = BACKWARD ? d.by_input : d.by_output;
        written.count[D] = least(plan.tile[D], plan.extent[D] - rest * plan.tile[D]);
        read.count[D] *= by_volume.quotient(written.count[D]);
        rest = by_volume.quotient(rest * plan.tile[D]);
    }
    written.first[D] += rest * (BACKWARD ? d.input : d.output);
    read.first[D] += rest * (BACKWARD ? d.output : d.input);
}

/* One array's part of a tile: `rows` runs of memory in each of `slabs` slabs. */
struct alignas(16) Part {
    char *global;
    Shared shared;
    uint32_t bytes; /* In a run. */
    uint32_t slabs, rows;
    Shared origin;
};

/* One thread works this out for its block. */
struct Header {
    Part parts[ARRAYS];
    struct alignas(16) {
        int32_t first[AXES], end[AXES]; /* Of the written box, or of a stencil's places. */
        uint64_t zeros;
    } written;
};

static_assert(sizeof(Header) <= HEADER_BYTES);

DEVICE Shared zeros_of_tile()
{
    return Shared(__cvta_generic_to_shared(shared_memory)) + offsetof(Header, written.zeros);
}

/* The box is contiguous from the cut axis on. */
DEVICE void describe_part(Part &part, const Layout &array, const Box &box, int32_t cut_axis)
{
    char *const global =
        array.data + (box.first[D] * array.pitch[D] + box.first[H] * array.pitch[H] +
                      box.first[W] * array.pitch[W]);
    const Shared shared = Shared(__cvta_generic_to_shared(shared_memory)) + array.tile_offset +
                          uint32_t(reinterpret_cast<uintptr_t>(global) % LINE_BYTES);
    part = {global,
            shared,
            cut_axis == W   ? box.count[W] * array.pitch[W]
            : cut_axis == H ? box.count[H] * array.pitch[H]
                            : box.count[D] * array.pitch[D],
            cut_axis >= H ? uint32_t(box.count[D]) : 1,
            cut_axis == W ? uint32_t(box.count[H]) : 1,
            shared - box.first[D] * array.tile_pitch[D] - box.first[H] * array.tile_pitch[H] -
                box.first[W] * array.pitch[W]};
}

/* Moves a run with a team of at least a warp. Warps start at the beginnings of lines. */
template <class Element, bool INWARD>
DEVICE void move_run(Shared shared, char *global, uint32_t bytes, uint32_t member, uint32_t team)
{
    const uint32_t head = least(-shared % VECTOR_BYTES, bytes);
    const uint32_t tail = bytes - (bytes - head) % VECTOR_BYTES;
    const int32_t first = member * VECTOR_BYTES - (shared + head) % LINE_BYTES;
#pragma unroll 1
    for (uint32_t at = head + first + (first < 0 ? team * VECTOR_BYTES : 0); at < tail;
         at += team * VECTOR_BYTES)
        if constexpr (INWARD)
            __pipeline_memcpy_async(pointer_to<uint4>(shared + at), global + at, VECTOR_BYTES);
        else
            store_whole(reinterpret_cast<uint4 *>(global + at), *pointer_to<uint4>(shared + at));
    const uint32_t loose = member * sizeof(Element),
                   at = loose < head ? loose : loose - head + tail;
    if (at < bytes) {
        Element *const inside = pointer_to<Element>(shared + at);
        Element *const outside = reinterpret_cast<Element *>(global + at);
        *(INWARD ? inside : outside) = *(INWARD ? outside : inside);
    }
}

template <class Element, bool INWARD>
DEVICE void move_part(const Strips &plan, const Header &header, int which)
{
    const Part part = header.parts[which];
    if (part.slabs * part.rows == 1)
        return move_run<Element, INWARD>(part.shared, part.global, part.bytes, threadIdx.x,
                                         blockDim.x);
    const Layout &array = plan.arrays[which];
    const bool by_warps = plan.cut_axis == W;
#pragma unroll 1
    for (uint32_t slab = 0; slab < part.slabs; slab++)
#pragma unroll 1
        for (uint32_t row = by_warps ? threadIdx.x / WARP : 0; row < part.rows;
             row += blockDim.x / WARP)
            move_run<Element, INWARD>(
                part.shared + slab * array.tile_pitch[D] + row * array.tile_pitch[H],
                part.global + (slab * array.pitch[D] + row * array.pitch[H]), part.bytes,
                by_warps ? threadIdx.x % WARP : threadIdx.x, by_warps ? WARP : blockDim.x);
}

template <class Walker> KERNEL tile_kernel(CONSTANT Strips plan)
{
    using Element = typename Walker::Element;
    constexpr Gait GAIT = Walker::GAIT;
    constexpr int READ = GAIT.backward ? SMALL : LARGE, WRITTEN = GAIT.backward ? LARGE : SMALL;
    Header &header = *reinterpret_cast<Header *>(shared_memory);
    if (threadIdx.x == 0) {
        Box written, read;
        find_boxes<GAIT.backward>(plan, written, read);
#pragma unroll
        for (int i = 0; i < (GAIT.indexed ? ARRAYS : BESIDE); i++)
            describe_part(header.parts[i], plan.arrays[i],
                          (i == LARGE) == GAIT.backward ? written : read, plan.cut_axis);
#pragma unroll
        for (int a = 0; a < AXES; a++) {
            Range range = {written.first[a], written.first[a] + written.count[a]};
            if constexpr (GAIT.is_stencil && GAIT.backward) {
                range = {place_of(plan, a, range.first), place_of(plan, a, range.end - 1) + 1};
            }
            header.written.first[a] = range.first;
            header.written.end[a] = range.end;
        }
        if constexpr (GAIT.is_stencil)
            header.written.zeros = 0;
    }
    __syncthreads();

    if constexpr (GAIT.indexed && GAIT.backward)
        move_part<int64_t, true>(plan, header, BESIDE);
    move_part<Element, true>(plan, header, READ);
    __pipeline_commit();
    const auto written = header.written;
    Place<1> places[ARRAYS];
#pragma unroll
    for (int i = 0; i < ARRAYS; i++) {
        const Layout &array = plan.arrays[i];
        places[i] = {header.parts[i].origin,
                     {array.tile_pitch[D], array.tile_pitch[H], array.pitch[W]},
                     uint32_t(i == BESIDE ? sizeof(int64_t) : sizeof(Element))};
    }
    __pipeline_wait_prior(0);
    __syncthreads();

#pragma unroll 1
    for (int32_t item = threadIdx.x; item < plan.items; item += blockDim.x) {
        if constexpr (GAIT.is_stencil) {
            walk_runs<Walker>(plan, item, written.first, written.end, places);
        } else {
            const Strip strip = strip_of<Walker>(plan, item, written.first, written.end[H]);
            if ((strip.slab < written.end[D]) & (strip.column < written.end[W]) &
                (strip.row < strip.end))
                Walker::walk(plan, strip, places);
        }
    }
    __syncthreads();

    move_part<Element, false>(plan, header, WRITTEN);
    if constexpr (GAIT.indexed && !GAIT.backward)
        move_part<int64_t, false>(plan, header, BESIDE);
}

} // namespace gpu

#endif
