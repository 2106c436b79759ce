/* Describes a pooling request for the kernels, and breaks up those that take several passes. */
#include "pooling.h"

namespace gpu
{

template <class T> static void advance(T *&array, int64_t bytes)
{
    if (array)
        array = (T *)((const char *)array + bytes);
}

bool Pooling::is_global() const
{
    for (const Axis &axis : axes)
        if (axis.output != 1 || !axis.is_partitioned())
            return false;
    return true;
}

/* Windows that are the same get the same numbers, however the caller described them. */
void Pooling::set_axis(int which, tensor_port_axis axis)
{
    if (axis.kernel == 0 && axis.input % axis.output == 0) {
        const int64_t kernel = axis.input / axis.output;
        axis = {axis.input, axis.output, kernel, kernel, 1, 0, 0};
    }
    axis.dilation = axis.kernel > 1 ? axis.dilation : 1;
    if (axis.kernel == 0 || axis.output == 1)
        axis.stride = most<int64_t>(axis.kernel, 1);
    axes[which] = Axis(axis);
    input_cells = axes[D].input * axes[H].input * axes[W].input;
    output_cells = axes[D].output * axes[H].output * axes[W].output;
}

Pooling Pooling::part(int64_t first, int64_t count) const
{
    const int64_t size = tensor_dtype_size(dtype);
    const int64_t inputs = first * input_cells * inner, outputs = first * output_cells * inner;
    Pooling made = *this;
    made.outer = least(count, outer - first);
    advance(made.input, inputs * size);
    advance(made.grad_input, inputs * size);
    advance(made.output, outputs * size);
    advance(made.grad_output, outputs * size);
    advance(made.indices, (pass == TENSOR_PORT_UNPOOL ? inputs : outputs) * sizeof(int64_t));
    advance(made.factors, outputs * sizeof(double));
    return made;
}

Pooling describe(const tensor_port_pool &request)
{
    const auto address = [](const tensor_port_array &array) -> void * {
        return array.data.memory ? address_of(array.data) : nullptr;
    };
    const bool first = request.layout == TENSOR_CHANNELS_FIRST;
    Pooling job = {};
    job.dtype = request.dtype;
    job.f8 = f8_format(request.dtype);
    job.pass = request.pass;
    job.mode = request.mode;
    job.outer = request.batch * (first ? request.channels : 1);
    job.inner = first ? 1 : request.channels;
    for (int a = 0; a < AXES; a++)
        job.set_axis(a, request.axes[a]);
    job.p = request.p;
    job.inverse_p = request.mode == TENSOR_POOL_LP ? 1 / request.p : 0;
    job.input = address(request.input);
    job.grad_output = address(request.grad_output);
    job.output = address(request.output);
    job.grad_input = address(request.grad_input);
    job.indices = static_cast<int64_t *>(address(request.indices));
    return job;
}

namespace
{

/* A request that needs scratch memory runs in slices that need about this much, which the L2 cache
 * of a large GPU can mostly hold between passes. */
constexpr int64_t SLICE_BYTES = 32 << 20;
/* If this many windows share each cell, a max is taken along W first, then along the other axes. */
constexpr int64_t SEPARABLE_OVERLAP = 25;
constexpr int64_t LONG_RUN = 16;

Averaging averaging_of(const tensor_port_pool &request, const Pooling &job)
{
    const bool averages = request.mode == TENSOR_POOL_AVG;
    const int64_t given = averages ? request.divisor : 1;
    const int64_t usual = given ? given : job.widest();
    const int32_t zero_point = averages ? request.zero_point : 0;
    const bool requantises = averages && tensor_port_requantises(&request);
    bool varies = false;
    for (const Axis &axis : job.axes)
        varies |= request.include_pad && axis.kernel && axis.kernel <= axis.input
                      ? (axis.output - 1) * axis.stride + axis.reach() >
                            axis.pad_begin + axis.input + axis.pad_end
                      : axis.is_clipped();
    return {
        {usual, float(1.0L / usual)},      given != 0 || !varies,
        request.include_pad != 0,          zero_point,
        requantises ? request.rescale : 1, requantises ? request.output_zero_point : zero_point};
}

/* Calls work(slice, scratch) on runs of `outer`, where each needs `bytes` of scratch memory. */
template <class Work>
tensor_status in_slices(Call call, const Pooling &job, int64_t bytes, Work work)
{
    const int64_t run = least(job.outer, most<int64_t>(SLICE_BYTES / bytes, 1));
    void *scratch;
    tensor_status status = reserve_scratch(call, run * bytes, &scratch);
    for (int64_t done = 0; !status && done < job.outer; done += run)
        status = work(job.part(done, run), scratch);
    return status;
}

/* Makes the request global over one row. */
void make_one_row(Pooling &job, int64_t cells)
{
    job.set_axis(D, unchanged(1));
    job.set_axis(H, unchanged(1));
    job.set_axis(W, {cells, 1, cells, 1, 1, 0, 0});
}

/* Whether each window could be a plane of its own, and is long enough for threads to share. */
bool has_long_runs(const Pooling &job)
{
    return !job.indices && job.axes[D].is_unchanged() && job.axes[H].is_unchanged() &&
           job.axes[W].is_partitioned() && job.axes[W].kernel >= LONG_RUN;
}

tensor_status separable_max(Call call, const Pooling &job)
{
    const int64_t cells = job.axes[D].input * job.axes[H].input * job.axes[W].output;
    const int64_t bytes = cells * job.inner * tensor_dtype_size(job.dtype);
    return in_slices(call, job, bytes, [&](const Pooling &slice, void *scratch) {
        Pooling along = slice, across = slice;
        along.set_axis(D, unchanged(job.axes[D].input));
        along.set_axis(H, unchanged(job.axes[H].input));
        across.set_axis(W, unchanged(job.axes[W].output));
        across.input = along.output = scratch;
        const tensor_status status = pool_forward(call, along);
        return status ? status : pool_forward(call, across);
    });
}

bool is_separable(const Pooling &job)
{
    return job.mode == TENSOR_POOL_MAX && !job.indices && job.overlap() >= SEPARABLE_OVERLAP &&
           job.axes[W].overlap() > 1 && job.axes[W].overlap() < job.overlap();
}

tensor_status lp_from_factors(Call call, Pooling job, void *factors)
{
    job.factors = static_cast<double *>(factors);
    const tensor_status status = lp_factors(call, job);
    return status ? status : pool_backward(call, job);
}

/* The gradient keeps its divisors after the largest magnitudes, or its factors in place of both. */
tensor_status lp_in_passes(Call call, const Pooling &job)
{
    const bool backward = job.pass == TENSOR_PORT_BACKWARD;
    const int64_t bytes =
        job.output_cells * job.inner * tensor_dtype_size(tensor_dtype_accumulator(job.dtype));
    return in_slices(call, job, bytes << backward, [&](Pooling slice, void *scratch) {
        if (takes_lp_factors(slice))
            return lp_from_factors(call, slice, scratch);
        slice.largest = scratch;
        tensor_status status = find_largest(call, slice);
        if (status || !backward)
            return status ? status : pool_forward(call, slice);
        slice.output = static_cast<char *>(scratch) + slice.outer * bytes;
        status = lp_divisors(call, slice);
        return status ? status : pool_backward(call, slice);
    });
}

} // namespace

tensor_status pool(Call call, const tensor_port_pool &request)
{
    Pooling job = describe(request);
    if (request.pass == TENSOR_PORT_UNPOOL)
        return in_slices(
            call, job, job.output_cells * job.inner * owner_bytes(job),
            [&](const Pooling &slice, void *scratch) { return unpool(call, slice, scratch); });
    if (job.is_global()) {
        make_one_row(job, job.input_cells);
    } else if (has_long_runs(job)) {
        job.outer *= job.output_cells;
        make_one_row(job, job.axes[W].kernel);
    }
    job.averaging = averaging_of(request, job);
    const bool backward = request.pass == TENSOR_PORT_BACKWARD;
    if (job.mode == TENSOR_POOL_LP && (backward || needs_largest(job)))
        return lp_in_passes(call, job);
    if (backward)
        return pool_backward(call, job);
    return is_separable(job) ? separable_max(call, job) : pool_forward(call, job);
}

} // namespace gpu
