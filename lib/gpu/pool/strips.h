/* Strips, by which most requests run. A strip is some rows of one column of the array that a pass
 * writes, for N adjacent channels. One thread walks down it, so that it works out the column's
 * windows once, and can keep what one row shares with the next. All arithmetic is in 32 bits.
 *
 * Arrays are seen as [slab, row, column, channel], where slabs count `outer` and D together. If
 * the channels come in vectors, threads walk in device memory. Otherwise a block copies a tile into
 * shared memory, walks there an element at a time, and copies the results out (tiles.h). */
#ifndef TENSOR_GPU_POOL_STRIPS_H
#define TENSOR_GPU_POOL_STRIPS_H

#include "cells.h"
#include "gpu/pooling.h"

namespace gpu
{

/* The arrays: one shaped like the input, and two like the output. */
enum { LARGE, SMALL, INDICES, ARRAYS };

struct Strip {
    int32_t slab, column, channel;
    int32_t row, end, step; /* A step counts groups of the gait's `rows`. */
};

/* Where a thread finds an array. In a tile, `origin` is where its first element would be. */
template <int N> struct Place {
    using Address = std::conditional_t<N == 1, Shared, char *>;
    Address origin;
    uint32_t pitch[AXES], size; /* In bytes. */

    /* In row 0. */
    DEVICE Address at(uint32_t slab, uint32_t column, uint32_t channel) const
    {
        return origin + (slab * pitch[D] + column * pitch[W] + channel * size);
    }
};

/* An array in device memory, and the room for its part of a tile. */
struct Layout {
    char *data;
    uint32_t pitch[AXES];
    uint32_t tile_offset, tile_pitch[W];
};

struct Strips : Arithmetic {
    SmallAxis axes[AXES];
    int32_t slab_cells, row_cells; /* What each adds to an index. */
    Layout arrays[ARRAYS];
    int32_t extent[AXES]; /* Of the written array. */
    /* A thread's number counts through channels, columns, strips and slabs. */
    SmallDivider by_channels, by_columns, by_strips;
    int32_t length; /* Rows in a strip. */
    int32_t items;  /* Strips in all, or in a whole tile. */
    /* Tiles only. If a tile has less than a volume, `by_tiles[D]` counts those of one volume. */
    int32_t tile[AXES];
    SmallDivider by_tiles[AXES];
    int32_t cut_axis; /* The last axis on which a tile is not whole, or -1. */
};

/* What a kernel of strips needs of its plan. */
struct Gait {
    bool backward, indexed;
    int lanes;    /* 1 for tiles. */
    int columns;  /* In a strip. */
    int rows;     /* A strip's first row and its length are multiples of this. */
    bool leaps;   /* A strip's rows lie apart, which spreads threads over shared memory's banks. */
    int batch;    /* The rows that a thread takes at once. */
    int length;   /* The best number of rows for a strip in device memory. */
    bool is_lean; /* A row takes so few instructions that starting a strip costs several rows. */
    int shortest = 1; /* A tile's rows are not split into strips of fewer than this. */
};

/* Only a strip of one channel has more than two columns. */
constexpr int MOST_COLUMNS = 4;
/* The start of shared memory describes the tile. */
constexpr int HEADER_BYTES = 128;
/* A tile's runs keep their places within cache lines, or copying them in would be slower. */
constexpr int LINE_BYTES = 128;

using StripKernel = void (*)(Strips);

/* `lanes` is 1 for tiles. */
bool suits_strips(const Pooling &job, bool backward, int lanes);
tensor_status run_strips(Call call, const Pooling &job, const Gait &gait, StripKernel kernel);

/* A window of a size that is known when compiling. It may have fewer columns, if it is CLIPPED. A
 * row of outputs shares CARRY rows of the input with the next. */
template <int SLABS_, int ROWS_, int COLUMNS_, int CARRY_, bool CLIPPED_> struct Shape {
    static constexpr int SLABS = SLABS_, ROWS = ROWS_, COLUMNS = COLUMNS_, CARRY = CARRY_;
    static constexpr bool CLIPPED = CLIPPED_, ZIPPED = false;
    static constexpr bool CLIPS_ROWS = CLIPPED && ROWS > 1;
    /* Others cost few enough instructions on vectors without being unrolled. */
    static constexpr bool ON_VECTORS = CARRY > 0 || !CLIPPED;

    static bool fits(const Pooling &job)
    {
        const Axis &d = job.axes[D], &h = job.axes[H], &w = job.axes[W];
        const bool rows_fit = ROWS > 1 ? h.kernel == ROWS && h.stride == ROWS - CARRY &&
                                             h.pad_begin <= CARRY && w.kernel == ROWS &&
                                             w.stride == h.stride
                                       : h.is_unchanged() && w.kernel && w.kernel <= COLUMNS;
        return rows_fit && d.is_partitioned() && d.kernel == SLABS && h.dilation == 1 &&
               w.dilation == 1 && (CLIPPED || !(h.is_clipped() || w.is_clipped())) &&
               job.averaging.usual.by <= SMALL_DIVISOR;
    }
};

using Square2 = Shape<1, 2, 2, 0, false>;
using ClippedSquare2 = Shape<1, 2, 2, 0, true>;
using Cube2 = Shape<2, 2, 2, 0, false>;
using Square3Stride3 = Shape<1, 3, 3, 0, true>;
using Square3Stride2 = Shape<1, 3, 3, 1, true>;
using Square3Stride1 = Shape<1, 3, 3, 2, true>;
using ShortLine = Shape<1, 1, 5, 0, true>;

/* Square2 on one channel, where adjacent outputs stand in for channels. Their cells alternate. */
struct ZippedSquare2 : Square2 {
    static constexpr bool ZIPPED = true;
};

/* The strip of a thread, counted from a corner of the written array. */
template <class Walker>
DEVICE Strip strip_of(const Strips &plan, int32_t item, const int32_t *first, int32_t end_row)
{
    constexpr Gait GAIT = Walker::GAIT;
    Strip strip;
    strip.channel = GAIT.columns > 2 ? 0 : plan.by_channels.take(item) * GAIT.lanes;
    strip.column = first[W] + plan.by_columns.take(item) * GAIT.columns;
    const int32_t which = plan.by_strips.take(item);
    strip.slab = first[D] + item;
    strip.row = first[H] + which * (GAIT.leaps ? GAIT.rows : plan.length);
    strip.end = GAIT.leaps ? end_row : least(strip.row + plan.length, end_row);
    strip.step = GAIT.leaps ? plan.by_strips.divisor : 1;
    return strip;
}

template <class Walker> KERNEL vector_kernel(CONSTANT Strips plan)
{
    const int32_t item = blockIdx.x * blockDim.x + threadIdx.x, corner[AXES] = {};
    if (item >= plan.items)
        return;
    Place<Walker::GAIT.lanes> places[ARRAYS];
#pragma unroll
    for (int i = 0; i < ARRAYS; i++) {
        const Layout &array = plan.arrays[i];
        places[i] = {array.data,
                     {array.pitch[D], array.pitch[H], array.pitch[W]},
                     uint32_t(i == INDICES ? sizeof(int64_t) : sizeof(typename Walker::Element))};
    }
    Walker::walk(plan, strip_of<Walker>(plan, item, corner, plan.extent[H]), places);
}

} // namespace gpu

#endif
