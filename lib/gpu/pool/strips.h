/* Strips, by which most requests run. A strip is some rows of one column of the array that a pass
 * writes, for N adjacent channels. One thread walks down it, so that it works out the column's
 * windows once, and can keep what one row shares with the next. All arithmetic is in 32 bits.
 * A stencil (stencil.h) shares the same plan, but may walk along any axis.
 *
 * Arrays are seen as [slab, row, column, channel], where slabs count `outer` and D together. If
 * the channels come in vectors, threads walk in device memory. Otherwise a block usually copies a
 * tile into shared memory, walks there an element at a time, and copies the results out (tiles.h).
 */
#ifndef TENSOR_GPU_POOL_STRIPS_H
#define TENSOR_GPU_POOL_STRIPS_H

#include "cells.h"
#include "stencil.h"

namespace gpu
{

struct Strip {
    int32_t slab, column, channel;
    int32_t row, end, step; /* A step counts groups of the gait's `rows`. */
};

/* Where a thread finds an array. In a tile, `origin` is where its first element would be. */
template <bool TILED> struct PlaceIn {
    using Address = std::conditional_t<TILED, Shared, char *>;
    Address origin;
    uint32_t pitch[AXES], size; /* In bytes. */

    DEVICE Address at(uint32_t slab, uint32_t column, uint32_t channel, uint32_t row = 0) const
    {
        return origin + (slab * pitch[D] + column * pitch[W] + channel * size + row * pitch[H]);
    }
};

template <int N> using Place = PlaceIn<N == 1>;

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
    Stencil stencil;
    const char *input; /* For the gradient of Lp, which reads it besides. */
};

/* What a kernel of strips needs of its plan. */
struct Gait {
    bool backward, indexed;
    int lanes;
    int columns;  /* In a strip. */
    int rows;     /* A strip's first row and its length are multiples of this. */
    bool leaps;   /* A strip's rows lie apart, which spreads threads over shared memory's banks. */
    int batch;    /* The rows that a thread takes at once. */
    int length;   /* The best number of rows for a strip in device memory. */
    bool is_lean; /* A row takes so few instructions that starting a strip costs several rows. */
    int shortest = 1; /* A tile's rows are not split into strips of fewer than this. */
    bool tiled = lanes == 1;
    bool is_stencil = false;
};

/* Only a strip of one channel has more than two columns. */
constexpr int MOST_COLUMNS = 4;
/* The start of shared memory describes the tile. */
constexpr int HEADER_BYTES = 128;
/* A tile's runs keep their places within cache lines, or copying them in would be slower. */
constexpr int LINE_BYTES = 128;

using StripKernel = void (*)(Strips);

/* In device memory. */
bool suits_strips(const Pooling &job, int lanes);
bool suits_tiles(const Pooling &job, bool backward);

/* Whether a cell's channels fill a cache line. Threads that take one each then read whole lines of
 * device memory, and a tile would hold few cells. */
inline bool has_long_pixels(const Pooling &job)
{
    return job.inner * tensor_dtype_size(job.dtype) >= LINE_BYTES;
}

tensor_status run_strips(Call call, const Pooling &job, const Gait &gait, StripKernel kernel);

/* A square window of a size that is known when compiling. A row of outputs shares CARRY rows of the
 * input with the next. An edge may clip it if it shares any. */
template <int SIDE_, int CARRY_, int SLABS_ = 1> struct Shape {
    static constexpr int SIDE = SIDE_, CARRY = CARRY_, SLABS = SLABS_;
    static constexpr bool CLIPPED = CARRY > 0, ZIPPED = false;

    static bool fits(const Pooling &job)
    {
        const Axis &d = job.axes[D], &h = job.axes[H], &w = job.axes[W];
        return h.kernel == SIDE && w.kernel == SIDE && h.stride == SIDE - CARRY &&
               w.stride == h.stride && h.pad_begin <= CARRY && d.is_partitioned() &&
               d.kernel == SLABS && h.dilation == 1 && w.dilation == 1 &&
               (CLIPPED || !(h.is_clipped() || w.is_clipped())) &&
               job.averaging.usual.by <= SMALL_DIVISOR;
    }
};

using Square2 = Shape<2, 0>;
using Cube2 = Shape<2, 0, 2>;
using Square3Stride2 = Shape<3, 1>;
using Square3Stride1 = Shape<3, 2>;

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

} // namespace gpu

#endif
