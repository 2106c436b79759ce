/* Describes a pooling request for the kernels, and breaks up those that take several passes. */
#include "pooling.h"

namespace gpu
{

bool Pooling::is_global() const
{
    for (const Axis &axis : axes) {
        const tensor_port_span span = tensor_port_window(&axis, 0);
        if (axis.output != 1 || span.count != axis.input || span.padded != axis.input)
            return false;
    }
    return true;
}

void Pooling::set_axis(int which, const tensor_port_axis &axis)
{
    const int64_t stride = axis.kernel ? axis.stride : 1;
    const int64_t dilation = axis.kernel > 1 ? axis.dilation : 1;
    axes[which] = {
        {axis.input, axis.output, axis.kernel, stride, dilation, axis.pad_begin, axis.pad_end},
        Divider(axis.input),
        Divider(axis.output),
        Divider(stride),
        Divider(dilation),
        least(dilation, axis.input)};
    input_cells = axes[D].input * axes[H].input * axes[W].input;
    output_cells = axes[D].output * axes[H].output * axes[W].output;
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
/* Global sums this few and this long would leave most of the GPU idle, since no team spans blocks.
 * They are first shortened, by a factor of SHORTENING in each pass. */
constexpr int64_t FEW_SUMS = 128, MANY_TERMS = 4096, SHORTENING = 32;

Averaging averaging_of(const tensor_port_pool &request, const Pooling &job)
{
    const bool averages = request.mode == TENSOR_POOL_AVG;
    const int64_t given = averages ? request.divisor : 1;
    const int64_t usual = given ? given : job.widest();
    const int32_t zero_point = averages ? request.zero_point : 0;
    const bool requantises = averages && tensor_port_requantises(&request);
    return {usual,
            given != 0,
            request.include_pad != 0,
            zero_point,
            float(1.0L / usual),
            requantises ? request.rescale : 1,
            requantises ? request.output_zero_point : zero_point};
}

template <class T> void advance(T *&array, int64_t bytes)
{
    if (array)
        array = (T *)((const char *)array + bytes);
}

/* Calls work(slice, scratch) on runs of `outer`, where each needs `bytes` of scratch memory. */
template <class Work>
tensor_status in_slices(Call call, const Pooling &job, bool unpools, int64_t bytes, Work work)
{
    const int64_t run = least(job.outer, most<int64_t>(SLICE_BYTES / bytes, 1));
    const int64_t size = tensor_dtype_size(job.dtype);
    const int64_t inputs = job.input_cells * job.inner, outputs = job.output_cells * job.inner;
    void *scratch;
    tensor_status status = reserve_scratch(call, run * bytes, &scratch);
    for (int64_t done = 0; !status && done < job.outer; done += run) {
        Pooling slice = job;
        slice.outer = least(run, job.outer - done);
        advance(slice.input, done * inputs * size);
        advance(slice.grad_input, done * inputs * size);
        advance(slice.output, done * outputs * size);
        advance(slice.grad_output, done * outputs * size);
        advance(slice.indices, done * (unpools ? inputs : outputs) * sizeof(int64_t));
        status = work(slice, scratch);
    }
    return status;
}

tensor_port_axis unchanged(int64_t extent)
{
    return {extent, extent, 1, 1, 1, 0, 0};
}

tensor_status separable_max(Call call, const Pooling &job)
{
    const int64_t cells = job.axes[D].input * job.axes[H].input * job.axes[W].output;
    const int64_t bytes = cells * job.inner * tensor_dtype_size(job.dtype);
    return in_slices(call, job, false, bytes, [&](const Pooling &slice, void *scratch) {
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

/* Partial sums are in the data's type, which must therefore be an accumulator. */
bool has_few_long_sums(const Pooling &job)
{
    return (job.mode == TENSOR_POOL_AVG || job.mode == TENSOR_POOL_SUM) &&
           (job.dtype == TENSOR_F32 || job.dtype == TENSOR_F64) && job.input_cells >= MANY_TERMS &&
           job.is_global() && job.outer * job.inner <= FEW_SUMS;
}

/* A pass adds cells that lie as far apart as it has outputs, so neighbouring threads read
 * neighbouring cells. */
tensor_status shortened_sums(Call call, Pooling job)
{
    const auto bytes_of = [&](int64_t cells) {
        const int64_t bytes = job.outer * cells * job.inner * tensor_dtype_size(job.dtype);
        return ceil_div(bytes, VECTOR_BYTES) * VECTOR_BYTES;
    };
    int64_t cells = job.input_cells, bytes = 0;
    for (int64_t left = cells; left >= MANY_TERMS; left = ceil_div(left, SHORTENING))
        bytes += bytes_of(ceil_div(left, SHORTENING));
    void *scratch;
    tensor_status status = reserve_scratch(call, bytes, &scratch);
    job.averaging.always = true;
    job.set_axis(D, unchanged(1));
    job.set_axis(H, unchanged(1));
    while (!status && cells >= MANY_TERMS) {
        const int64_t sums = ceil_div(cells, SHORTENING);
        Pooling pass = job;
        pass.set_axis(W, {cells, sums, SHORTENING, 1, sums, 0, SHORTENING * sums - cells});
        pass.averaging = {1, true, false, 0, 1, 1, 0};
        job.input = pass.output = scratch;
        status = pool_forward(call, pass);
        job.spent += SHORTENING;
        advance(scratch, bytes_of(cells = sums));
    }
    job.set_axis(W, {cells, 1, cells, 1, 1, 0, 0});
    return status ? status : pool_forward(call, job);
}

/* The gradient keeps its divisors after the largest magnitudes. */
tensor_status scaled_lp(Call call, const Pooling &job, bool backward)
{
    const int64_t bytes =
        job.output_cells * job.inner * tensor_dtype_size(tensor_dtype_accumulator(job.dtype));
    return in_slices(call, job, false, bytes << backward, [&](Pooling slice, void *scratch) {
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
        return in_slices(call, job, true, job.output_cells * job.inner * sizeof(uint64_t),
                         [&](const Pooling &slice, void *scratch) {
                             return unpool(call, slice, static_cast<unsigned long long *>(scratch));
                         });
    job.averaging = averaging_of(request, job);
    const bool backward = request.pass == TENSOR_PORT_BACKWARD;
    if (job.mode == TENSOR_POOL_LP && (backward || needs_largest(job)))
        return scaled_lp(call, job, backward);
    if (backward)
        return pool_backward(call, job);
    if (has_few_long_sums(job))
        return shortened_sums(call, job);
    return is_separable(job) ? separable_max(call, job) : pool_forward(call, job);
}

} // namespace gpu
