#include "unit/support.h"

#include "core/dtype.h"
#include "ports/queued.h"

#include <tensor/dlpack.h>

#ifdef HAVE_DLPACK_DLPACK_H
#include <dlpack/dlpack.h>

static float numbers[6] = {0, 1, 2, 3, 4, 5};
static int deletions;

static void count_deletion(DLManagedTensor *managed)
{
    (void)managed;
    deletions++;
}

static DLManagedTensor foreign(void)
{
    static int64_t shape[] = {2, 2};
    return (DLManagedTensor){
        {numbers, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 8}, NULL, count_deletion};
}

Test(dlpack, an_import_is_released_with_its_last_view)
{
    DLManagedTensor managed = foreign();
    tensor_t *tensor, *view;
    assert_ok(tensor_from_dlpack(&tensor, NULL, &managed));
    cr_assert(tensor_data(tensor) == numbers + 2 && tensor_strides(tensor)[0] == 2);
    assert_ok(tensor_transpose(&view, tensor, 0, 1));
    tensor_free(tensor);
    cr_assert_eq(deletions, 0);
    tensor_free(view);
    cr_assert_eq(deletions, 1);

    managed.deleter = NULL;
    static const DLDeviceType in_reach[] = {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged};
    for (int i = 0; i < 3; i++) {
        managed.dl_tensor.device.device_type = in_reach[i];
        assert_ok(tensor_from_dlpack(&tensor, NULL, &managed));
        tensor_free(tensor);
    }
}

/* This needs no header that has the versioned form. */
Test(dlpack, a_versioned_tensor_goes_out_and_back)
{
    tensor_t *owner, *back;
    struct DLManagedTensorVersioned *managed;
    assert_ok(tensor_new(&owner, NULL, TENSOR_F32, 1, SHAPE(3)));
    assert_ok(tensor_to_dlpack_versioned(&managed, owner));
    uint32_t *const major = (uint32_t *)managed; /* Every version starts with its number. */
    cr_assert_eq((*major)++, 1);
    assert_fails(tensor_from_dlpack_versioned(&back, NULL, managed), TENSOR_ERR_UNSUPPORTED,
                 "version 2.0");
    --*major;
    assert_ok(tensor_from_dlpack_versioned(&back, NULL, managed));
    cr_assert_eq(tensor_data(back), tensor_data(owner));
    assert_ok(tensor_scale(back, 0));
    assert_refused(tensor_resize(owner, 1, SHAPE(99), NULL), "exported");
    tensor_free(back);
    assert_ok(tensor_resize(owner, 1, SHAPE(99), NULL));
    assert_refused(tensor_from_dlpack_versioned(&back, NULL, NULL), "null");
    assert_refused(tensor_to_dlpack_versioned(NULL, owner), "null");
    tensor_free(owner);
}

#ifdef DLPACK_FLAG_BITMASK_READ_ONLY
static void count_versioned_deletion(struct DLManagedTensorVersioned *managed)
{
    (void)managed;
    deletions++;
}

Test(dlpack, a_read_only_tensor_is_never_written)
{
    struct DLManagedTensorVersioned given = {{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                             NULL,
                                             count_versioned_deletion,
                                             DLPACK_FLAG_BITMASK_READ_ONLY,
                                             foreign().dl_tensor};
    struct DLManagedTensorVersioned *exported;
    DLManagedTensor *plain;
    tensor_t *tensor, *view, *copy;
    assert_ok(tensor_from_dlpack_versioned(&tensor, NULL, &given));
    assert_ok(tensor_transpose(&view, tensor, 0, 1));
    assert_ok(tensor_new(&copy, NULL, TENSOR_F32, 2, SHAPE(2, 2)));
    assert_ok(tensor_copy(copy, view));
    assert_refused(tensor_copy(tensor, copy), "read-only");
    assert_refused(tensor_scale(view, 2), "read-only");
    assert_refused(tensor_to_dlpack(&plain, view), "read-only");
    cr_assert(numbers[3] == 3 && ((float *)tensor_data(copy))[1] == 4);

    assert_ok(tensor_to_dlpack_versioned(&exported, copy));
    cr_assert(exported->flags == 0 && exported->dl_tensor.data == tensor_data(copy));
    exported->deleter(exported);
    assert_ok(tensor_to_dlpack_versioned(&exported, view));
    cr_assert_eq(exported->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    tensor_free(copy);
    tensor_free(view);
    tensor_free(tensor);
    cr_assert_eq(deletions, 0);
    exported->deleter(exported);
    cr_assert_eq(deletions, 1);
}
#endif

Test(dlpack, a_refused_import_stays_the_callers)
{
    DLManagedTensor bad[] = {foreign(), foreign(), foreign(), foreign()};
    tensor_t *tensor;
    bad[0].dl_tensor.device.device_type = kDLCUDA;
    bad[1].dl_tensor.dtype.lanes = 4;
    bad[2].dl_tensor.dtype.code = kDLComplex;
    bad[3].dl_tensor.data = NULL;
    assert_refused(tensor_from_dlpack(&tensor, NULL, &bad[0]), "of type 2");
    assert_fails(tensor_from_dlpack(&tensor, NULL, &bad[1]), TENSOR_ERR_UNSUPPORTED, "4 lanes");
    assert_fails(tensor_from_dlpack(&tensor, NULL, &bad[2]), TENSOR_ERR_UNSUPPORTED, "code 5");
    assert_refused(tensor_from_dlpack(&tensor, NULL, &bad[3]), "null");
    assert_refused(tensor_from_dlpack(&tensor, NULL, NULL), "null");
    cr_assert_eq(deletions, 0);
}

Test(dlpack, every_type_goes_out_and_back_without_a_copy)
{
    static const uint8_t codes[] = {2, 4, 2, 2, 0, 1, 0, 1, 0, 1, 0, 1, 6, 10, 12};
    _Static_assert(sizeof codes == TENSOR_DTYPE_COUNT, "every type has a code");
    for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++) {
        tensor_t *owner, *view, *back;
        DLManagedTensor *managed;
        assert_ok(tensor_new(&owner, NULL, dtype, 2, SHAPE(3, 4)));
        assert_ok(tensor_slice(&view, owner, 1, 3, -1, -2));
        assert_ok(tensor_to_dlpack(&managed, view));
        const void *data = tensor_data(view);
        tensor_free(view);
        cr_assert_eq(managed->dl_tensor.dtype.code, codes[dtype]);
        assert_ok(tensor_from_dlpack(&back, NULL, managed));
        cr_assert(tensor_get_dtype(back) == dtype && tensor_data(back) == data &&
                  tensor_strides(back)[1] == -2);
        assert_refused(tensor_resize(owner, 1, SHAPE(99), NULL), "exported");
        tensor_free(back);
        assert_ok(tensor_resize(owner, 1, SHAPE(99), NULL));
        tensor_free(owner);
    }
}

Test(dlpack, an_export_of_f8_has_the_version_that_brought_its_code)
{
    for (uint32_t minor = 0; minor < 2; minor++) {
        tensor_t *owner, *back;
        struct DLManagedTensorVersioned *managed;
        assert_ok(tensor_new(&owner, NULL, minor ? TENSOR_F8E5M2 : TENSOR_BOOL, 0, NULL));
        assert_ok(tensor_to_dlpack_versioned(&managed, owner));
        cr_assert_eq(((uint32_t *)managed)[1], minor);
        assert_ok(tensor_from_dlpack_versioned(&back, NULL, managed));
        tensor_free(back);
        tensor_free(owner);
    }
}

Test(dlpack, a_port_without_a_device_type_cannot_export)
{
    tensor_device *device;
    tensor_t *tensor;
    DLManagedTensor *managed;
    assert_ok(tensor_device_open(&device, queued_port(), NULL));
    assert_ok(tensor_new(&tensor, device, TENSOR_U8, 0, NULL));
    assert_fails(tensor_to_dlpack(&managed, tensor), TENSOR_ERR_UNSUPPORTED, "port queued");
    assert_refused(tensor_to_dlpack(NULL, tensor), "null");
    assert_refused(tensor_to_dlpack(&managed, NULL), "null");
    tensor_free(tensor);
    tensor_device_close(device);
}

#else

Test(dlpack, is_unsupported_without_its_header)
{
    assert_fails(tensor_from_dlpack(NULL, NULL, NULL), TENSOR_ERR_UNSUPPORTED, "dlpack.h");
    assert_fails(tensor_to_dlpack(NULL, NULL), TENSOR_ERR_UNSUPPORTED, "dlpack.h");
    assert_fails(tensor_from_dlpack_versioned(NULL, NULL, NULL), TENSOR_ERR_UNSUPPORTED,
                 "dlpack.h");
    assert_fails(tensor_to_dlpack_versioned(NULL, NULL), TENSOR_ERR_UNSUPPORTED, "dlpack.h");
}

#endif
