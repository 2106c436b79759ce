/* Stencils, which run any window of a few cells, whatever its strides, dilations and padding.
 *
 * A place is one position of the output. A tap is one cell of its window, and lies the same number
 * of bytes from every place's corner. Places differ only in the taps that an edge clips, and the
 * host works those out for each axis. A thread walks along the axis that gives it the most places
 * that are clipped alike, so its inner loop tests nothing.
 *
 * For a gradient, places are boxes of one stride that cover the input. A tap is then a cell of the
 * box with one of the windows that hold it, or with none if it lies between two. */
#ifndef TENSOR_GPU_POOL_STENCIL_H
#define TENSOR_GPU_POOL_STENCIL_H

#include "gpu/pooling.h"

namespace gpu
{

/* The arrays: one shaped like the input, one like the output, and one with 8 bytes beside each
 * output. That has the indices of max, or the factors of Lp. */
enum { LARGE, SMALL, BESIDE, ARRAYS };

constexpr int MOST_TAPS = 9;
static_assert(MOST_TAPS <= SMALL_DIVISOR);
/* The ways in which the places along one axis may be clipped. */
constexpr int MOST_CLIPS = 9;

/* Three sets of a place's taps, in one word. */
struct Clip {
    enum Set {
        HELD,   /* Those whose cell and window exist. */
        PADDED, /* Those, and the window's padding. */
        WRITTEN /* For a gradient, the last tap of each of the input's cells. */
    };
    uint32_t bits;

    static ANYWHERE constexpr uint32_t bit(Set set, int tap)
    {
        return 1U << 31 >> (set * MOST_TAPS + tap);
    }

    DEVICE bool has(Set set, int tap) const
    {
        return bits & bit(set, tap);
    }

    DEVICE int32_t count(Set set) const
    {
        return __popc(bits & (2 * bit(set, 0) - bit(set, MOST_TAPS - 1)));
    }

    DEVICE int first_held() const
    {
        return __clz(int(bits));
    }
};

/* The places of one axis. Those from `first` to `last` share a clip. Each other has its own. */
struct alignas(8) Edges {
    int32_t first, last;
    uint32_t clips[MOST_CLIPS];
    /* For a gradient whose divisors vary, this axis's factor in that of each tap's window. */
    uint8_t counted[MOST_CLIPS][MOST_TAPS];

    DEVICE uint32_t which(int32_t place) const
    {
        return least(place, first) + most(place - last, 0);
    }
};

/* Sums of its offsets may wrap around. */
struct alignas(16) Stencil {
    /* What each coordinate of a place adds to its corner in the large array, and to an index. */
    uint32_t corner_pitch[AXES], volume_pitch;
    uint32_t cell_pitch[AXES];
    int32_t taps;
    /* What one leap adds to an address in each array, and to an index. */
    uint32_t step[ARRAYS], cell_step;
    /* The axis of the walk. For D, a leap is some whole volumes. */
    int32_t along;
    SmallDivider by_leap;
    Range alike; /* The places on that axis that share a clip. */
    int32_t places[AXES];
    SmallDivider by_depth; /* The places along D in a volume. */
    /* From a place to each tap, in each array and in an index. */
    uint32_t offset[ARRAYS][MOST_TAPS], cell[MOST_TAPS];
    Edges edges[AXES];
};

bool suits_stencil(const Pooling &job, bool backward);
/* Whether, for a gradient, each place's first cell starts a window, and no other reaches it. */
bool has_one_window_to_a_place(const Pooling &job);

/* The places of a tile or of a whole request, and how their arrays lie in memory. */
struct Ground {
    int64_t places[AXES]; /* For D, in all volumes. */
    int64_t channels;     /* The threads that share a place. */
    bool has_whole_volumes;
    uint32_t pitch[ARRAYS][AXES]; /* In bytes. */
    uint32_t cell_pitch[AXES];
};

/* Gives each thread about `length` places. `threads` receives their number along each axis. */
Stencil plan_stencil(const Pooling &job, bool backward, const Ground &ground, int64_t length,
                     int64_t *threads);

} // namespace gpu

#endif
