/* Plans strips and tiles. The constants were chosen by timing on an H100. */
#include "strips.h"

namespace gpu
{
namespace
{

/* One launch takes no more than this of any array, so that offsets fit in 32 bits. */
constexpr int64_t LAUNCH_BYTES = 1 << 29;
/* Several tiles fit a multiprocessor, so that some load while others are walked. A block may have
 * 48 KiB without asking. */
constexpr int64_t TILE_BYTES = 28 << 10, MOST_TILE_BYTES = 48 << 10;
/* A request is cut at least this fine if it can be, to keep a large GPU busy. */
constexpr int64_t ENOUGH_TILES = 256, ENOUGH_THREADS = 1 << 17;
/* Where a short strip wastes much, fewer threads do better. */
constexpr int64_t FEWER_THREADS = 1 << 14;
/* A thread of a tile has up to this much to do, to pay for finding its place. */
constexpr int64_t THREAD_BYTES = 224, THREAD_TAPS = 1024;
/* The same for a thread of a stencil in device memory. */
constexpr int64_t STENCIL_BYTES = 256;
/* Tiles of fewer rows than this are cut along W instead. */
constexpr int64_t FEW_ROWS = 4;

/* The bytes of an element of each array. 0 if there is no such array. */
int64_t size_in(const Pooling &job, int array)
{
    if (array != BESIDE)
        return tensor_dtype_size(job.dtype);
    return job.indices || job.has_factors() ? sizeof(int64_t) : 0;
}

int64_t extent_of(const Axis &axis, int array)
{
    return array == LARGE ? axis.input : axis.output;
}

int64_t bytes_of_volume(const Pooling &job, int array)
{
    return (array == LARGE ? job.input_cells : job.output_cells) * job.inner * size_in(job, array);
}

int64_t traffic_of(const Pooling &job)
{
    int64_t bytes = 0;
    for (int i = 0; i < ARRAYS; i++)
        bytes += job.outer * bytes_of_volume(job, i);
    return bytes;
}

int64_t largest_volume(const Pooling &job)
{
    return most(most(bytes_of_volume(job, LARGE), bytes_of_volume(job, SMALL)),
                bytes_of_volume(job, BESIDE));
}

/* If no window reaches across the end of a volume's rows, all volumes become rows of one, so that
 * strips are long. With indices, each volume must be one row. Returns whether they do. */
bool join_volumes(Pooling &job)
{
    const Axis &h = job.axes[H];
    if (!job.axes[D].is_unchanged() || !h.is_partitioned() ||
        (job.indices && job.input_cells > job.axes[W].input))
        return false;
    const int64_t times = job.outer * job.axes[D].input;
    job.set_axis(H, {h.input * times, h.output * times, h.kernel, h.kernel, 1, 0, 0});
    job.set_axis(D, unchanged(job.outer = 1));
    return true;
}

/* If windows divide D exactly, those of each slab become a volume, so that there are many. */
void split_volumes(Pooling &job)
{
    const Axis d = job.axes[D];
    if (job.indices || !d.is_partitioned())
        return;
    job.outer *= d.output;
    job.set_axis(D, {d.kernel, 1, d.kernel, d.kernel, 1, 0, 0});
}

/* ---- Tiles ---- */

/* The extents of a tile in the written array. */
struct Cut {
    int64_t volumes, count[AXES];
    int axis;
};

/* No `count` written cells need more cells than this of the other side. */
int64_t most_read(const Axis &axis, int64_t count, bool backward)
{
    const int64_t writes = backward ? axis.input : axis.output;
    const int64_t reads = backward ? axis.output : axis.input;
    return least(reads, !axis.kernel ? ceil_div(count * reads, writes) + 1
                        : backward   ? (count + axis.reach() - 2) / axis.stride + 1
                                     : (count - 1) * axis.stride + axis.reach());
}

int64_t congruent(int64_t bytes, int64_t with)
{
    return bytes + ((with - bytes) & (LINE_BYTES - 1));
}

/* Places each array's part, and returns the bytes that they take. A walker may read a few bytes
 * before or after a part, where nothing is being written. */
int64_t lay_out(const Pooling &job, bool backward, const Cut &cut, Layout *arrays)
{
    int64_t end = HEADER_BYTES;
    for (int i = 0; i < ARRAYS && size_in(job, i); i++) {
        int64_t global = job.inner * size_in(job, i), shared = global;
        for (int a = W; a >= D; a--) {
            const Axis &axis = job.axes[a];
            shared = congruent(shared, global);
            if (a < W)
                arrays[i].tile_pitch[a] = uint32_t(shared);
            shared *= a > cut.axis               ? extent_of(axis, i)
                      : (i == LARGE) == backward ? cut.count[a]
                                                 : most_read(axis, cut.count[a], backward);
            global *= extent_of(axis, i);
        }
        arrays[i].tile_offset = uint32_t(end);
        end += (ceil_div(shared * cut.volumes + VECTOR_BYTES, LINE_BYTES) + 1) * LINE_BYTES;
    }
    return end;
}

int64_t tile_bytes(const Pooling &job, bool backward, const Cut &cut)
{
    Layout unused[ARRAYS];
    return lay_out(job, backward, cut, unused);
}

/* The most that a tile may hold. */
struct Room {
    int64_t bytes, written; /* The second counts elements. */
};

int64_t written_by(const Pooling &job, const Cut &cut)
{
    return cut.volumes * cut.count[D] * cut.count[H] * cut.count[W] * job.inner;
}

/* Lowers one of the cut's numbers to a multiple of `unit`, until the tile fits or it is `lowest`.
 * The tiles along that axis come out about equal. */
bool shrink(const Pooling &job, bool backward, Cut &cut, int64_t &count, int64_t unit,
            int64_t lowest, Room room)
{
    const int64_t whole = ceil_div(count, unit);
    const auto bytes_with = [&](int64_t units) {
        count = units * unit;
        return tile_bytes(job, backward, cut);
    };
    const int64_t fewest = least(ceil_div(lowest, unit), whole), smallest = bytes_with(fewest);
    int64_t units = least(whole, fewest * room.written / written_by(job, cut));
    if (smallest > room.bytes || units < fewest)
        return false;
    /* The bytes grow about in proportion, so a guess is seldom far out. */
    for (int64_t bytes; (bytes = bytes_with(units)) > room.bytes;)
        units = fewest + (units - fewest) * (room.bytes - smallest) / (bytes - smallest);
    count = ceil_div(whole, ceil_div(whole, units)) * unit;
    return true;
}

Cut whole_of(const Pooling &job, const Gait &gait)
{
    Cut cut = {job.outer, {}, -1};
    for (int a = 0; a < AXES; a++)
        cut.count[a] = extent_of(job.axes[a], gait.backward ? LARGE : SMALL);
    return cut;
}

/* A tile's extent is a multiple of this. */
int64_t unit_of(const Pooling &job, const Gait &gait, int axis)
{
    if (gait.is_stencil && gait.backward)
        return job.axes[axis].stride;
    return axis == W ? gait.columns : axis == H ? gait.rows : 1;
}

/* The largest tile that has few cuts, and fits the room if any does. */
Cut choose_cut(const Pooling &job, const Gait &gait, Room room)
{
    const int64_t units[] = {unit_of(job, gait, D), unit_of(job, gait, H), unit_of(job, gait, W)};
    Cut cut = whole_of(job, gait);
    if (shrink(job, gait.backward, cut, cut.volumes, 1, 1, room))
        return cut;
    /* Where rows share cells, a thin band would read most of them twice. */
    const int64_t few_rows = gait.is_stencil && job.axes[H].most_holders() == 1
                                 ? 1
                                 : FEW_ROWS * (gait.backward && job.axes[H].stride > 1 ? 2 : 1);
    for (cut.axis = D; cut.axis < AXES; cut.axis++)
        if (shrink(job, gait.backward, cut, cut.count[cut.axis], units[cut.axis],
                   cut.axis == H ? few_rows : 1, room))
            return cut;
    cut.axis = W;
    shrink(job, gait.backward, cut, cut.count[H], units[H], 1, room);
    return cut;
}

/* The elements that a thread of a tile should write. A small request is bound by the time that one
 * thread takes, so there it writes few. Narrow types can least afford the instructions for that. */
int64_t thread_share(const Pooling &job, const Gait &gait, int64_t written)
{
    const int64_t taps = gait.backward ? job.overlap() : job.widest();
    const int64_t full = least(THREAD_BYTES * written / traffic_of(job), THREAD_TAPS / taps);
    if (!gait.is_lean)
        return most<int64_t>(least(full, written / ENOUGH_THREADS), gait.batch);
    /* A stencil takes longer to find its place. */
    const int64_t fewest = full * (gait.is_stencil ? 2 : 1) / size_in(job, LARGE);
    return most<int64_t>(least(full, most(written / (2 * FEWER_THREADS), fewest)), 1);
}

/* The length of strips that takes a block the least time. */
int64_t choose_length(const Gait &gait, int64_t columns, int64_t rows, int64_t threads)
{
    constexpr int64_t SETUP_ROWS = 4;
    int64_t best = 0, least_cost = INT64_MAX;
    for (int64_t rounds = 1; rounds <= 3; rounds++) {
        const int64_t strips =
            most<int64_t>(least(rounds * threads / columns, rows / gait.shortest), 1);
        const int64_t length = ceil_div(rows, strips * gait.batch) * gait.batch;
        const int64_t cost =
            ceil_div(columns * ceil_div(rows, length), threads) * (length + SETUP_ROWS);
        if (cost < least_cost) {
            least_cost = cost;
            best = length;
        }
    }
    return best;
}

struct Launch {
    int64_t blocks, threads, shared_bytes;
};

void divide(Strips &plan, const Gait &gait, int64_t channels, int64_t columns, int64_t slabs,
            int64_t rows, int64_t length)
{
    plan.length = int32_t(ceil_div(length, gait.rows) * gait.rows);
    const int64_t strips = ceil_div(rows, plan.length);
    plan.by_channels = SmallDivider(int32_t(channels));
    plan.by_columns = SmallDivider(int32_t(columns));
    plan.by_strips = SmallDivider(int32_t(strips));
    plan.items = int32_t(channels * columns * strips * slabs);
}

/* Shares out a box of the written array, so that a thread writes about `share` times. */
void divide_stencil(Strips &plan, const Pooling &job, const Gait &gait, const Cut &box,
                    int64_t share)
{
    Ground ground = {{},
                     job.inner / gait.lanes,
                     box.axis < 0,
                     {},
                     {uint32_t(plan.slab_cells), uint32_t(plan.row_cells), 1}};
    int64_t writes = 1, threads[AXES];
    for (int a = 0; a < AXES; a++) {
        const int64_t unit = unit_of(job, gait, a);
        ground.places[a] = ceil_div(box.count[a], unit) * (a == D ? box.volumes : 1);
        writes *= unit;
        for (int i = 0; i < ARRAYS; i++)
            ground.pitch[i][a] =
                gait.tiled && a < W ? plan.arrays[i].tile_pitch[a] : plan.arrays[i].pitch[a];
    }
    plan.stencil = plan_stencil(job, gait.backward, ground, ceil_div(share, writes), threads);
    divide(plan, gait, ground.channels, threads[W], threads[D], threads[H], 1);
}

Launch plan_tiles(Strips &plan, const Pooling &job, const Gait &gait)
{
    const int64_t written = written_by(job, whole_of(job, gait));
    const int64_t share = thread_share(job, gait, written);
    const int64_t fair = most(written / ENOUGH_TILES, 2 * WARP * share);
    Cut cut = choose_cut(job, gait, {TILE_BYTES, fair});
    /* A wide window leaves little of a tile for outputs. */
    if (cut.axis == W && cut.count[W] * job.inner < BLOCK)
        cut = choose_cut(job, gait, {MOST_TILE_BYTES, fair});

    Launch launch = {ceil_div(job.outer, cut.volumes), 0,
                     lay_out(job, gait.backward, cut, plan.arrays)};
    for (int a = 0; a < AXES; a++) {
        const int64_t whole = extent_of(job.axes[a], gait.backward ? LARGE : SMALL);
        plan.tile[a] = int32_t(cut.count[a] * (a == D ? cut.volumes : 1));
        plan.by_tiles[a] = SmallDivider(int32_t(ceil_div(whole, cut.count[a])));
        launch.blocks *= plan.by_tiles[a].divisor;
    }
    plan.cut_axis = cut.axis;

    const int64_t columns = ceil_div(cut.count[W], gait.columns), rows = cut.count[H];
    const int64_t across = plan.tile[D] * columns * job.inner;
    launch.threads = least<int64_t>(ceil_div(written_by(job, cut), share * WARP) * WARP, BLOCK);
    if (gait.is_stencil) {
        divide_stencil(plan, job, gait, cut, share);
        /* A few more threads are better than a second round. */
        if (plan.items < 2 * launch.threads)
            launch.threads = BLOCK;
    } else {
        divide(plan, gait, job.inner, columns, plan.tile[D], rows,
               choose_length(gait, across, rows, launch.threads));
    }
    /* The same number of rounds, with no idle warps. */
    const int64_t rounds = ceil_div(plan.items, launch.threads);
    launch.threads = ceil_div(ceil_div(plan.items, rounds), WARP) * WARP;
    return launch;
}

/* ---- Device memory ---- */

Launch plan_in_memory(Strips &plan, const Pooling &job, const Gait &gait)
{
    const int64_t vectors = job.inner / gait.lanes, rows = plan.extent[H];
    const int64_t all = plan.extent[D] * rows * plan.extent[W] * vectors;
    const int64_t enough =
        gait.is_lean && job.axes[H].most_holders() > 1 ? FEWER_THREADS : ENOUGH_THREADS;
    if (gait.is_stencil) {
        const int64_t share = least(STENCIL_BYTES * all / traffic_of(job), all / FEWER_THREADS);
        divide_stencil(plan, job, gait, whole_of(job, gait), most<int64_t>(share, 1));
    } else {
        const int64_t length = least<int64_t>(gait.length, most<int64_t>(all / enough, gait.batch));
        divide(plan, gait, vectors, plan.extent[W], plan.extent[D], rows,
               ceil_div(rows, ceil_div(rows, length)));
    }
    const int64_t threads = least<int64_t>(ceil_div(plan.items, WARP) * WARP, BLOCK);
    return {ceil_div(plan.items, threads), threads, 0};
}

tensor_status launch_strips(Call call, Pooling job, const Gait &gait, StripKernel kernel)
{
    Strips plan = {};
    static_cast<Arithmetic &>(plan) = job;
    if (!join_volumes(job)) {
        if (gait.is_stencil)
            split_volumes(job);
        plan.row_cells = int32_t(job.axes[W].input);
        plan.slab_cells = int32_t(job.axes[H].input * job.axes[W].input);
    }
    plan.input = static_cast<const char *>(job.input);
    const void *const data[] = {gait.backward ? job.grad_input : job.input,
                                gait.backward ? job.grad_output : job.output,
                                job.factors ? static_cast<void *>(job.factors) : job.indices};
    for (int i = 0; i < ARRAYS; i++) {
        plan.arrays[i].data = static_cast<char *>(const_cast<void *>(data[i]));
        int64_t pitch = job.inner * size_in(job, i);
        for (int a = W; a >= D; pitch *= extent_of(job.axes[a--], i))
            plan.arrays[i].pitch[a] = uint32_t(pitch);
    }
    for (int a = 0; a < AXES; a++) {
        plan.axes[a] = SmallAxis(job.axes[a]);
        plan.extent[a] = int32_t(extent_of(job.axes[a], gait.backward ? LARGE : SMALL) *
                                 (a == D ? job.outer : 1));
    }
    const Launch launch = (gait.tiled ? plan_tiles : plan_in_memory)(plan, job, gait);
    return launch_threads(call, kernel, launch.blocks, launch.threads, launch.shared_bytes, plan);
}

} // namespace

bool suits_strips(const Pooling &job, int lanes)
{
    for (const Axis &axis : job.axes)
        if (!axis.is_small())
            return false;
    return job.widest_padded() <= INT32_MAX && largest_volume(job) <= LAUNCH_BYTES &&
           (lanes == 1 || job.has_vectors(lanes));
}

bool suits_tiles(const Pooling &job, bool backward)
{
    if (!suits_strips(job, 1))
        return false;
    /* A tile skips no cells, so it would waste most of its loads on sparse windows. */
    double loaded = 1;
    for (const Axis &axis : job.axes)
        loaded *= double(axis.input) / double(axis.output * axis.widest());
    Pooling joined = job.part(0, 2);
    join_volumes(joined);
    const Cut smallest = {1, {1, backward ? 2 : 1, job.inner == 1 ? MOST_COLUMNS : 2}, W};
    return (backward || loaded <= 4) && tile_bytes(joined, backward, smallest) <= MOST_TILE_BYTES;
}

tensor_status run_strips(Call call, const Pooling &job, const Gait &gait, StripKernel kernel)
{
    const int64_t run = LAUNCH_BYTES / largest_volume(job);
    tensor_status status = TENSOR_OK;
    for (int64_t done = 0; !status && done < job.outer; done += run)
        status = launch_strips(call, job.part(done, run), gait, kernel);
    return status;
}

} // namespace gpu
