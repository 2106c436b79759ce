/* Plans stencils. */
#include "stencil.h"

namespace gpu
{
namespace
{

/* A stencil on one axis. */
struct Side {
    int64_t taps, places, first, last;

    Side(const Axis &axis, bool backward)
        : taps(backward ? axis.stride : axis.kernel),
          places(backward ? ceil_div(axis.input, axis.stride) : axis.output),
          first(ceil_div(axis.pad_begin, axis.stride))
    {
        const int64_t room = axis.input + axis.pad_begin - 1 - (taps - 1) * axis.dilation;
        last = least(room / axis.stride, axis.output - 1);
        if (room < 0 || last < first)
            first = last = 0;
    }

    int64_t clips() const
    {
        return places - (last - first);
    }
};

uint32_t clip_of(const Axis &axis, int64_t place, const int64_t *position, int taps)
{
    uint32_t bits = 0;
    for (int t = 0; t < taps; t++) {
        const int64_t cell = place * axis.stride - axis.pad_begin + position[t] * axis.dilation;
        const bool present = cell >= 0 && cell < axis.input;
        const bool in_window = place < axis.output && position[t] < axis.kernel;
        bits |= (present && in_window) * Clip::bit(Clip::HELD, t) |
                (in_window && cell < axis.input + axis.pad_end) * Clip::bit(Clip::PADDED, t) |
                present * Clip::bit(Clip::PRESENT, t);
    }
    return bits;
}

/* Adds one axis. The taps count through it once for every `period` of them. */
void describe_axis(Stencil &stencil, int a, const Axis &axis, const Side &side,
                   const Ground &ground, int64_t period)
{
    int64_t position[MOST_TAPS];
    for (int t = 0; t < stencil.taps; t++) {
        position[t] = t % period / (period / side.taps);
        const uint32_t cell = uint32_t(position[t] * axis.dilation - axis.pad_begin);
        stencil.offset[t] += cell * ground.pitch[LARGE][a];
        stencil.cell[t] += cell * ground.cell_pitch[a];
    }
    stencil.corner_pitch[a] = uint32_t(axis.stride) * ground.pitch[LARGE][a];
    stencil.cell_pitch[a] = uint32_t(axis.stride) * ground.cell_pitch[a];
    stencil.places[a] = int32_t(ground.places[a]);
    Edges &edges = stencil.edges[a] = {int32_t(side.first), int32_t(side.last), {}};
    for (int64_t i = 0; i < side.clips(); i++)
        edges.clips[i] =
            clip_of(axis, i > side.first ? i - side.first + side.last : i, position, stencil.taps);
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
    for (const Axis &axis : job.axes) {
        if (!axis.kernel ||
            (backward && (axis.stride < axis.kernel || axis.dilation > 1 || axis.pad_begin)))
            return false;
        const Side side(axis, backward);
        if (side.taps > MOST_TAPS / taps || side.clips() > MOST_CLIPS)
            return false;
        taps *= side.taps;
    }
    return !backward || job.axes[D].is_partitioned();
}

Stencil plan_stencil(const Pooling &job, bool backward, const Ground &ground, int64_t length,
                     int64_t *threads)
{
    const Side sides[] = {
        {job.axes[D], backward}, {job.axes[H], backward}, {job.axes[W], backward}};
    Stencil stencil = {};
    stencil.taps = int32_t(sides[D].taps * sides[H].taps * sides[W].taps);
    stencil.volume_pitch = uint32_t(job.axes[D].input) * ground.pitch[LARGE][D];
    for (int64_t a = D, period = stencil.taps; a < AXES; period /= sides[a++].taps)
        describe_axis(stencil, int(a), job.axes[a], sides[a], ground, period);

    choose_walk(stencil, sides, ground, length);
    const int32_t along = stencil.along, leap = stencil.by_leap.divisor;
    for (int a = 0; a < AXES; a++)
        threads[a] = a == along ? leap : ground.places[a];
    for (int i = SMALL; i < ARRAYS; i++)
        stencil.step[i] = leap * ground.pitch[i][along];
    if (along == D) {
        stencil.step[LARGE] = uint32_t(leap / sides[D].places) * stencil.volume_pitch;
        stencil.alike = {0, INT32_MAX};
    } else {
        stencil.step[LARGE] = leap * stencil.corner_pitch[along];
        stencil.cell_step = leap * stencil.cell_pitch[along];
        stencil.alike = {int32_t(sides[along].first), int32_t(sides[along].last + 1)};
    }
    return stencil;
}

} // namespace gpu
