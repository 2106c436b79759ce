/* What the CUDA port promises an application, beyond the results that the suite checks. */
#include "core/dtype.h"
#include "unit/library/cuda_support.h"

#include <pthread.h>
#include <tensor/pool.h>

#ifdef HAVE_DLPACK_DLPACK_H
#include <dlpack/dlpack.h>
#include <tensor/dlpack.h>
#endif

Test(cuda, work_goes_on_the_callers_stream_which_stays_the_callers)
{
    cudaStream_t stream;
    assert_cuda(cudaStreamCreate(&stream));
    tensor_device *device = open_cuda(0, stream);
    tensor_t *x = filled_with(3, device, TENSOR_F32, 1, SHAPE(100));
    assert_ok(tensor_scale(x, 2));
    assert_ok(tensor_divide(x, 4));
    cr_assert_eq(cuda_host_pending(stream), 3);
    cr_assert_eq(cuda_host_calls("cudaStreamCreate"), 1);
    cr_assert_eq(value_of(x), 1.5);

    tensor_free(x);
    tensor_device_close(device);
    assert_cuda(cudaStreamDestroy(stream));
    cr_assert_eq(cuda_host_objects(), 0);
}

Test(cuda, another_gpus_stream_is_an_error)
{
    cudaStream_t stream;
    assert_cuda(cudaStreamCreate(&stream));
    tensor_device *device = open_cuda(1, stream);
    tensor_t *x;
    assert_ok(tensor_new(&x, device, TENSOR_F32, 1, SHAPE(4)));
    assert_fails(tensor_fill(x, 1), TENSOR_ERR_DEVICE, "cudaErrorInvalidResourceHandle");
    tensor_free(x);
    tensor_device_close(device);
}

Test(cuda, the_current_device_is_left_as_it_was)
{
    for (int mine = 0; mine < 2; mine++) {
        assert_cuda(cudaSetDevice(mine));
        tensor_device *near = open_cuda(mine, NULL), *far = open_cuda(1 - mine, NULL);
        cr_assert_eq(current_device(), mine);
        tensor_t *x = filled_with(5, far, TENSOR_F64, 1, SHAPE(9));
        tensor_t *y = filled_with(0, near, TENSOR_F64, 1, SHAPE(9));
        struct cudaPointerAttributes found;
        assert_cuda(cudaPointerGetAttributes(&found, tensor_data(x)));
        cr_assert(found.type == cudaMemoryTypeDevice && found.device == 1 - mine);

        assert_ok(tensor_scale(x, 3));
        cr_assert_eq(current_device(), mine);
        assert_ok(tensor_copy(y, x));
        cr_assert_eq(cuda_host_calls("cudaMemcpyPeerAsync"), mine + 1);
        cr_assert_eq(value_of(y), 15);
        tensor_free(x);
        tensor_free(y);
        tensor_device_close(near);
        tensor_device_close(far);
        cr_assert_eq(current_device(), mine);
    }
    cr_assert_eq(cuda_host_objects(), 0);
}

Test(cuda, only_this_gpus_memory_can_be_wrapped)
{
    tensor_device *device = open_cuda(0, NULL), *other = open_cuda(1, NULL);
    void *memory;
    assert_cuda(cudaMalloc(&memory, 40));
    tensor_t *x, *none;
    assert_ok(tensor_wrap(&x, device, (float *)memory + 9, TENSOR_F32, 1, SHAPE(10), SHAPE(-1)));
    cr_assert_eq(tensor_data(x), (float *)memory + 9);
    assert_ok(tensor_fill(x, 7));
    cr_assert_eq(value_of(x), 7);
    tensor_free(x);

    float host[10];
    assert_refused(tensor_wrap(&none, device, host, TENSOR_F32, 1, SHAPE(10), NULL),
                   "is not in device memory");
    assert_refused(tensor_wrap(&none, device, memory, TENSOR_F32, 1, SHAPE(11), NULL),
                   "is not in device memory");
    assert_refused(tensor_wrap(&none, other, memory, TENSOR_F32, 1, SHAPE(10), NULL),
                   "is on device 0, not on device 1");
    assert_cuda(cudaFree(memory));
    tensor_device_close(device);
    tensor_device_close(other);
}

#ifdef HAVE_DLPACK_DLPACK_H
/* Managed memory belongs to no one GPU, and pinned memory to none. */
Test(cuda, dlpack_device_types_are_taken_where_their_memory_fits)
{
    tensor_device *device = open_cuda(1, NULL);
    tensor_t *owner = filled_with(7, device, TENSOR_F32, 1, SHAPE(4)), *back;
    DLManagedTensor *managed;
    assert_ok(tensor_to_dlpack(&managed, owner));
    managed->dl_tensor.device.device_id = 0;
    assert_refused(tensor_from_dlpack(&back, device, managed), "CUDA memory, on DLPack device 0");
    managed->dl_tensor.device.device_type = kDLCUDAHost;
    assert_refused(tensor_from_dlpack(&back, device, managed), "pinned CUDA memory");
    managed->dl_tensor.device.device_type = kDLCUDAManaged;
    assert_ok(tensor_from_dlpack(&back, device, managed));
    cr_assert_eq(value_of(back), 7);
    /* The deleter may hand the memory to anyone, so unlike a plain wrapper this waits. */
    const long waits = cuda_host_calls("cudaStreamSynchronize");
    tensor_free(back);
    cr_assert_eq(cuda_host_calls("cudaStreamSynchronize"), waits + 1);
    tensor_free(owner);
    tensor_device_close(device);
}
#endif

Test(cuda, a_copy_to_pinned_memory_is_complete_only_after_its_event)
{
    tensor_device *device = open_cuda(1, NULL);
    tensor_t *pinned, *x = filled_with(8, device, TENSOR_I32, 1, SHAPE(5));
    assert_ok(tensor_new_pinned(&pinned, device, TENSOR_I32, 1, SHAPE(5)));
    struct cudaPointerAttributes found;
    assert_cuda(cudaPointerGetAttributes(&found, tensor_data(pinned)));
    cr_assert_eq(found.type, cudaMemoryTypeHost);
    assert_ok(tensor_fill(pinned, 0));

    tensor_event *event;
    bool done = true;
    assert_ok(tensor_copy_async(pinned, x, &event));
    assert_ok(tensor_event_test(event, &done));
    cr_assert(!done && *(int32_t *)tensor_data(pinned) == 0);
    assert_ok(tensor_event_wait(event));
    cr_assert_eq(cuda_host_calls("cudaStreamSynchronize"), 0);
    cr_assert_eq(value_of(pinned), 8);

    tensor_free(pinned);
    tensor_free(x);
    tensor_device_close(device);
    cr_assert_eq(cuda_host_objects(), 0);
}

Test(cuda, running_out_of_memory_is_an_ordinary_error)
{
    cuda_host_set_machine(1, 1 << 20);
    tensor_device *device = open_cuda(0, NULL);
    tensor_t *none, *x = filled_with(2, device, TENSOR_U8, 1, SHAPE(1000));
    assert_fails(tensor_new(&none, device, TENSOR_U8, 1, SHAPE(1 << 21)), TENSOR_ERR_MEMORY,
                 "allocating 2097152 bytes of device memory");
    assert_fails(tensor_new_pinned(&none, device, TENSOR_U8, 1, SHAPE(1 << 21)), TENSOR_ERR_MEMORY,
                 "pinned memory");
    assert_fails(tensor_resize(x, 1, SHAPE(1 << 21), NULL), TENSOR_ERR_MEMORY, "out of memory");
    cr_assert_eq(cudaGetLastError(), cudaSuccess, "the application would see the port's error");
    assert_ok(tensor_divide(x, 2));
    cr_assert(tensor_numel(x) == 1000 && value_of(x) == 1);
    tensor_free(x);
    tensor_device_close(device);
}

/* Each view is packed into 300 KB of scratch memory, which the stream then keeps. */
Test(cuda, idle_scratch_memory_makes_way_for_other_memory)
{
    cuda_host_set_machine(1, 1 << 20);
    tensor_device *device = open_cuda(0, NULL);
    tensor_t *big, *view, *x = filled_with(2, device, TENSOR_U8, 1, SHAPE(600000));
    assert_ok(tensor_slice(&view, x, 0, 0, 600000, 2));
    assert_ok(tensor_fill(view, 3));
    assert_ok(tensor_new(&big, device, TENSOR_U8, 1, SHAPE(400000)));
    assert_fails(tensor_fill(view, 4), TENSOR_ERR_MEMORY, "300000 bytes of scratch memory");
    tensor_free(big);
    cr_assert_eq(value_of(view), 3);
    tensor_free(view);
    tensor_free(x);
    tensor_device_close(device);
    cr_assert_eq(cuda_host_objects(), 0);
}

Test(cuda, events_beyond_those_that_a_device_keeps_are_destroyed)
{
    tensor_device *device = open_cuda(0, NULL);
    tensor_t *x = filled_with(2, device, TENSOR_U8, 0, NULL);
    tensor_event *events[300];
    for (int i = 0; i < 300; i++)
        assert_ok(tensor_copy_async(x, x, &events[i]));
    for (int i = 0; i < 300; i++)
        assert_ok(tensor_event_wait(events[i]));
    cr_assert_eq(cuda_host_calls("cudaEventDestroy"), 300 - 256);
    tensor_free(x);
    tensor_device_close(device);
    cr_assert_eq(cuda_host_objects(), 0);
}

static tensor_status always_find(const tensor_port_call *call, const tensor_port_pool *request,
                                 int32_t *found)
{
    (void)call, (void)request;
    *found = 1;
    return TENSOR_OK;
}

Test(cuda, a_port_that_finds_fault_with_a_good_index_has_failed)
{
    tensor_port port = *tensor_port_cuda();
    port.find_bad_index = always_find;
    tensor_device *device;
    assert_ok(tensor_device_open(&device, &port, NULL));
    tensor_t *x = filled_with(1, device, TENSOR_F32, 3, SHAPE(1, 1, 1));
    tensor_t *y = filled_with(2, device, TENSOR_F32, 3, SHAPE(1, 1, 1));
    tensor_t *at = filled_with(0, device, TENSOR_I64, 3, SHAPE(1, 1, 1));
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.output_size[0] = 1;
    assert_fails(tensor_unpool(y, x, at, &options), TENSOR_ERR_DEVICE, "and there is none");
    cr_assert_eq(value_of(y), 2);
    tensor_free(x), tensor_free(y), tensor_free(at);
    tensor_device_close(device);

    port.scratch_release = NULL;
    assert_refused(tensor_device_open(&device, &port, NULL), "go together");
    port.event_record = NULL;
    assert_refused(tensor_device_open(&device, &port, NULL), "side_stream_create needs");
    cr_assert_eq(cuda_host_objects(), 0);
}

Test(cuda, opening_says_what_is_wrong)
{
    tensor_device *none;
    assert_refused(try_cuda(&none, 2, NULL, NULL), "no device 2");
    assert_refused(try_cuda(&none, 0, NULL, &(tensor_option){"tf32", "on"}), "\"tf32\"");
    assert_refused(try_cuda(&none, 0, NULL, &(tensor_option){"cublas", "yes"}), "not \"yes\"");
    cuda_host_set_machine(0, 0);
    assert_fails(try_cuda(&none, 0, NULL, NULL), TENSOR_ERR_DEVICE, "no usable GPU");
}

Test(cuda, a_derived_port_finds_the_gpu_and_the_stream)
{
    const tensor_port *port = tensor_port_cuda();
    char message[TENSOR_MESSAGE_SIZE];
    tensor_port_call call = {NULL, NULL, message};
    tensor_port_info info = {.size = sizeof info};
    cudaStream_t stream;
    assert_cuda(cudaStreamCreate(&stream));
    assert_ok(port->open(&call, 1, NULL, 0, &info, &call.device));
    cr_assert(tensor_cuda_call_index(&call) == 1 && !tensor_cuda_call_stream(&call));
    assert_ok(port->stream_create(&call, stream, &call.stream));
    cr_assert_eq(tensor_cuda_call_stream(&call), stream);
    port->stream_destroy(&call);
    port->close(&call);
}

/* ---- cuBLAS ---- */

/* Scales 3s by 2 and averages them, and returns how many calls cuBLAS got. */
static long scale_and_average(tensor_device *device, tensor_dtype dtype, tensor_layout layout)
{
    static const char *const names[] = {"cublasSscal_64", "cublasDscal_64"};
    long calls = 0;
    for (int i = 0; i < 2; i++)
        calls -= cuda_host_calls(names[i]);
    const bool first = layout == TENSOR_CHANNELS_FIRST;
    tensor_t *x = filled_with(3, device, dtype, 3, first ? SHAPE(2, 3, 4096) : SHAPE(1, 4096, 5));
    tensor_t *y = filled_with(NAN, device, dtype, 3, first ? SHAPE(2, 3, 1) : SHAPE(1, 1, 5));
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.mode = TENSOR_POOL_AVG;
    options.window = TENSOR_WINDOW_GLOBAL;
    options.layout = layout;
    assert_ok(tensor_scale(x, 2));
    assert_ok(tensor_pool(y, NULL, x, &options));
    cr_assert_eq(value_of(y), 6);
    tensor_free(x);
    tensor_free(y);
    for (int i = 0; i < 2; i++)
        calls += cuda_host_calls(names[i]);
    return calls;
}

Test(cuda, cublas_scales_by_default)
{
    tensor_device *usual = open_cuda(0, NULL), *without;
    assert_ok(try_cuda(&without, 0, NULL, &(tensor_option){"cublas", "off"}));
    cr_assert_eq(cuda_host_calls("cublasCreate"), 0);
    for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++)
        for (tensor_layout layout = 0; tensor_dtype_is_float(dtype) && layout < 2; layout++) {
            cr_assert_eq(scale_and_average(usual, dtype, layout),
                         dtype == TENSOR_F32 || dtype == TENSOR_F64);
            cr_assert_eq(scale_and_average(without, dtype, layout), 0);
        }
    cr_assert_eq(cuda_host_calls("cublasCreate"), 1);
    tensor_device_close(usual);
    tensor_device_close(without);
    cr_assert_eq(cuda_host_objects(), 0);
}

Test(cuda, scaling_nan_by_zero_keeps_it)
{
    tensor_device *device = open_cuda(0, NULL);
    tensor_t *x = filled_with(NAN, device, TENSOR_F32, 1, SHAPE(7));
    assert_ok(tensor_scale(x, 1e-60));
    cr_assert(isnan(value_of(x)));
    tensor_free(x);
    tensor_device_close(device);
}

/* ---- Threads ---- */

/* Unpools ever larger planes of one value, so that the shared scratch memory keeps growing. */
static void *unpool_often(void *device)
{
    for (int64_t width = 1; width < 400; width += 13) {
        tensor_t *x = filled_with(width, device, TENSOR_F32, 3, SHAPE(1, width, 1));
        tensor_t *at = filled_with(0, device, TENSOR_I64, 3, SHAPE(1, width, 1));
        tensor_t *y = filled_with(0, device, TENSOR_F32, 3, SHAPE(1, width, 1));
        tensor_pool_options options;
        tensor_pool_options_init(&options, sizeof options);
        options.output_size[0] = 1;
        assert_ok(tensor_unpool(y, x, at, &options));
        cr_assert_eq(value_of(y), width);
        tensor_free(x);
        tensor_free(at);
        tensor_free(y);
    }
    return NULL;
}

Test(cuda, threads_may_share_a_device)
{
    tensor_device *device = open_cuda(1, NULL);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, unpool_often, device), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    tensor_device_close(device);
    cr_assert_eq(cuda_host_objects(), 0);
}

#ifdef HAVE_MPI
Test(cuda, streams_memory_and_graphs_are_used_as_promised, .timeout = TEST_TIMEOUT)
{
    const command c = shell(MPIEXEC " -n 2 '" BUILD_DIR "/tests/cuda/cuda-host-test'");
    assert_exit(c, 0);
    assert_contains(c.output, "5 passed, 0 failed");
}
#endif

/* ---- The loadable ports ---- */

Test(cuda, the_stand_in_is_never_shown_as_a_gpu_or_put_in_the_library)
{
    const command c = shell(CONFORM " run --port cuda-host 'tensor.fill.f32.*'");
    assert_exit(c, 0);
    assert_contains(c.output, "not a GPU");
    assert_exit(shell("nm '" BUILD_DIR "/lib/libtensor.a' >names && ! grep cuda_host names"), 0);
}

Test(cuda, without_a_gpu_the_runner_says_why_and_needs_no_cuda_library)
{
    assert_exit(shell("ldd " CONFORM " >needs && ! grep -iE 'libcu(da|blas)' needs"), 0);
    const command c = shell("CUDA_VISIBLE_DEVICES= " CONFORM " run --port cuda");
    assert_exit(c, 2);
    cr_assert(strstr(c.output, "no usable GPU: ") || strstr(c.output, "no port named \"cuda\""),
              "%s", c.output);
}
