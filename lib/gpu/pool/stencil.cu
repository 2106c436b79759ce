/* Plans stencils. */
#include "stencil.h"

namespace gpu
{
namespace
{

/* A tap on one axis. Both numbers count from its place's own. */
struct Tap {
    int64_t cell, window;
    bool is_gap; /* No window has the cell. */
};

/* A stencil on one axis, whose kernel is at most MOST_TAPS. For a gradient, so is its stride. */
struct Side {
    Tap tap[2 * MOST_TAPS];
    int taps = 0;
    int64_t places, first = 0, last;

    Side(const Pooling &job, int which, bool backward)
    {
        const Axis &axis = job.axes[which];
        places = backward ? ceil_div(axis.input, axis.stride) : axis.output;
        last = places - 1;
        for (int64_t k = 0; !backward && k < axis.kernel; k++)
            add(axis, {k * axis.dilation - axis.pad_begin, 0, false});
        for (int64_t cell = 0; backward && cell < axis.stride; cell++) {
            const int before = taps;
            for (int64_t k = 0; k < axis.kernel; k++) {
                const int64_t start = cell + axis.pad_begin - k * axis.dilation;
                if (start % axis.stride)
                    continue;
                add(axis, {cell, start / axis.stride, false});
                if (!job.averaging.always) {
                    keep_with_cell(axis, start - axis.pad_begin);
                    keep_with_cell(axis, start - axis.pad_begin + axis.reach() - 1);
                }
            }
            if (taps == before)
                add(axis, {cell, 0, true});
        }
        if (last < first)
            first = last = 0;
    }

    /* Narrows the places from `first` to `last` to those that have the cell too. */
    void keep_with_cell(const Axis &axis, int64_t cell)
    {
        const int64_t room = axis.input - 1 - cell;
        first = most(first, ceil_div(-cell, axis.stride));
        last = least(last, room < 0 ? -1 : room / axis.stride);
    }

    void add(const Axis &axis, Tap added)
    {
        tap[taps++] = added;
        keep_with_cell(axis, added.cell);
        first = most(first, -added.window);
        last = least(last, axis.output - 1 - added.window);
    }

    int64_t clips() const
    {
        return places - (last - first);
    }
};

/* A tap on all axes. */
struct Taps {
    const Tap *on[AXES];
    bool is_last; /* No later tap has its cell. */

    bool precedes(const Taps &other) const
    {
        for (int a = 0; a < AXES; a++)
            if (on[a]->cell != other.on[a]->cell)
                return on[a]->cell < other.on[a]->cell;
        return false;
    }
};

/* Lists them in the order of their cells, and returns their number. */
int list_taps(Taps *list, const Side *sides)
{
    int count = 0;
    for (int d = 0; d < sides[D].taps; d++)
        for (int h = 0; h < sides[H].taps; h++)
            for (int w = 0; w < sides[W].taps; w++) {
                const Taps added = {{sides[D].tap + d, sides[H].tap + h, sides[W].tap + w}, true};
                int at = count++;
                for (; at && added.precedes(list[at - 1]); at--)
                    list[at] = list[at - 1];
                if (at && !list[at - 1].precedes(added))
                    list[at - 1].is_last = false;
                list[at] = added;
            }
    return count;
}

uint32_t clip_of(const Axis &axis, int a, int64_t place, const Taps *list, int count)
{
    uint32_t bits = 0;
    for (int t = 0; t < count; t++) {
        const Tap &tap = *list[t].on[a];
        const int64_t cell = place * axis.stride + tap.cell, window = place + tap.window;
        const bool present = cell >= 0 && cell < axis.input;
        const bool in_window = !tap.is_gap && window >= 0 && window < axis.output;
        bits |= (in_window && present) * Clip::bit(Clip::HELD, t) |
                (in_window && cell < axis.input + axis.pad_end) * Clip::bit(Clip::PADDED, t) |
                (list[t].is_last && present) * Clip::bit(Clip::WRITTEN, t);
    }
    return bits;
}

/* The cells that a window counts on one axis. */
uint8_t counted(const Axis &axis, int64_t window, bool include_pad)
{
    uint8_t count = 0;
    for (int64_t k = 0; k < axis.kernel; k++) {
        const int64_t cell = window * axis.stride - axis.pad_begin + k * axis.dilation;
        count += include_pad ? cell < axis.input + axis.pad_end : cell >= 0 && cell < axis.input;
    }
    return count;
}

void describe_axis(Stencil &stencil, const Pooling &job, int a, const Side &side,
                   const Ground &ground, const Taps *list)
{
    const Axis &axis = job.axes[a];
    for (int t = 0; t < stencil.taps; t++) {
        const Tap &tap = *list[t].on[a];
        for (int i = 0; i < ARRAYS; i++)
            stencil.offset[i][t] +=
                uint32_t(i == LARGE ? tap.cell : tap.window) * ground.pitch[i][a];
        stencil.cell[t] += uint32_t(tap.cell) * ground.cell_pitch[a];
    }
    stencil.corner_pitch[a] = uint32_t(axis.stride) * ground.pitch[LARGE][a];
    stencil.cell_pitch[a] = uint32_t(axis.stride) * ground.cell_pitch[a];
    stencil.places[a] = int32_t(ground.places[a]);
    Edges &edges = stencil.edges[a] = {int32_t(side.first), int32_t(side.last), {}, {}};
    const bool counts = job.pass == TENSOR_PORT_BACKWARD && !job.averaging.always;
    for (int64_t i = 0; i < side.clips(); i++) {
        const int64_t place = i > side.first ? i - side.first + side.last : i;
        edges.clips[i] = clip_of(axis, a, place, list, stencil.taps);
        for (int t = 0; counts && t < stencil.taps; t++)
            edges.counted[i][t] =
                counted(axis, place + list[t].on[a]->window, job.averaging.include_pad);
    }
}

/* Chooses the axis on which threads start the fewest runs. */
void choose_walk(Stencil &stencil, const Side *sides, const Ground &ground, int64_t length)
{
    double fewest = INFINITY;
    for (int a = ground.has_whole_volumes ? D : H; a < AXES; a++) {
        const int64_t unit = a == D ? sides[D].places : 1, extent = ground.places[a] / unit;
        /* Along W, a warp must still take adjacent places. */
        const int64_t nearest = a == W ? least(ceil_div(WARP, ground.channels), extent) : 1;
        const int64_t leap = most((extent + length / 2) / length, nearest);
        const int64_t edges = a == D ? 0 : sides[a].clips() - 1;
        const double runs = double(leap + edges) / double(extent);
        if (runs < fewest) {
            fewest = runs;
            stencil.along = a;
            stencil.by_leap = SmallDivider(int32_t(leap * unit));
        }
    }
}

} // namespace

bool suits_stencil(const Pooling &job, bool backward)
{
    int64_t taps = 1;
    for (int a = 0; a < AXES; a++) {
        const Axis &axis = job.axes[a];
        if (!axis.is_small() || !axis.kernel || axis.kernel > MOST_TAPS ||
            (backward && axis.stride > MOST_TAPS))
            return false;
        const Side side(job, a, backward);
        if (side.taps > MOST_TAPS / taps || side.clips() > MOST_CLIPS)
            return false;
        taps *= side.taps;
    }
    return true;
}

bool has_one_window_to_a_place(const Pooling &job)
{
    for (const Axis &axis : job.axes)
        if (!axis.has_disjoint_runs() || axis.pad_begin)
            return false;
    return true;
}

Stencil plan_stencil(const Pooling &job, bool backward, const Ground &ground, int64_t length,
                     int64_t *threads)
{
    const Side sides[] = {{job, D, backward}, {job, H, backward}, {job, W, backward}};
    Stencil stencil = {};
    Taps list[MOST_TAPS];
    stencil.taps = list_taps(list, sides);
    stencil.by_depth = SmallDivider(int32_t(sides[D].places));
    stencil.volume_pitch = uint32_t(job.axes[D].input) * ground.pitch[LARGE][D];
    for (int a = 0; a < AXES; a++)
        describe_axis(stencil, job, a, sides[a], ground, list);

    choose_walk(stencil, sides, ground, length);
    const int32_t along = stencil.along, leap = stencil.by_leap.divisor;
    for (int a = 0; a < AXES; a++)
        threads[a] = a == along ? leap : ground.places[a];
    const int64_t volumes = leap / sides[D].places;
    for (int i = SMALL; i < ARRAYS; i++)
        stencil.step[i] =
            uint32_t(along == D ? volumes * job.axes[D].output : leap) * ground.pitch[i][along];
    if (along == D) {
        stencil.step[LARGE] = uint32_t(volumes) * stencil.volume_pitch;
        stencil.alike = {0, INT32_MAX};
    } else {
        stencil.step[LARGE] = leap * stencil.corner_pitch[along];
        stencil.cell_step = leap * stencil.cell_pitch[along];
        stencil.alike = {int32_t(sides[along].first), int32_t(sides[along].last + 1)};
    }
    return stencil;
}

} // namespace gpu
