/* How the library treats a port: its table, its failures, and the work done in its place. */
#include "unit/support.h"

#include "ports/queued.h"

#include <stdio.h>
#include <stdlib.h>
#include <tensor/pool.h>

static tensor_port table;
static tensor_port_info declared;
static tensor_status answer;
static int closed;

static tensor_status open_plain(const tensor_port_call *call, int32_t index,
                                const tensor_option *options, int32_t option_count,
                                tensor_port_info *info, void **device)
{
    (void)call, (void)index, (void)options, (void)option_count, (void)device;
    *info = declared;
    return TENSOR_OK;
}

static void close_plain(const tensor_port_call *call)
{
    (void)call;
    closed++;
}

static tensor_status count_with_answer(const tensor_port_call *call, int32_t *count)
{
    (void)call;
    *count = 3;
    return answer;
}

static tensor_status pool_with_answer(const tensor_port_call *call, const tensor_port_pool *request)
{
    (void)request;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "not today");
    return answer;
}

static tensor_status make_stream(const tensor_port_call *call, void *native, void **stream)
{
    (void)call;
    *stream = native;
    return answer;
}

static void destroy_stream(const tensor_port_call *call)
{
    closed += call->stream == &table ? 10 : 0;
}

static void set_up(void)
{
    table = (tensor_port){sizeof table, TENSOR_PORT_MAJOR,  0,
                          "plain",      .open = open_plain, .close = close_plain};
    declared = (tensor_port_info){.flags = TENSOR_PORT_HOST_MEMORY, .alignment = 1};
}

TestSuite(device, .init = set_up);

static void assert_flaw(const char *part)
{
    tensor_device *device = NULL;
    cr_assert(tensor_device_open(&device, &table, NULL) != TENSOR_OK && !device);
    assert_contains(tensor_last_error(), part);
    set_up();
}

Test(device, a_flawed_table_is_refused)
{
    const tensor_port *whole = queued_port();
    table.size = 8, assert_flaw("not a port table");
    table.size -= 1, assert_flaw("not a port table");
    table.major++, assert_flaw("version 2.0");
    table.name = NULL, assert_flaw("no name");
    table.open = NULL, assert_flaw("no open");
    cr_assert_eq(closed, 0);
    declared.alignment = 24, assert_flaw("power of two");
    declared.alignment = 0, assert_flaw("power of two");
    declared.flags = 0, assert_flaw("allocate, upload and download");
    declared.flags = 0, table.allocate = whole->allocate, assert_flaw("upload");
    declared.flags = 0, table.allocate = whole->allocate, table.upload = whole->upload,
    assert_flaw("download");
    declared.accumulators[1] = TENSOR_I32, assert_flaw("float types");
    declared.accumulators[1] = TENSOR_F8E4M3, assert_flaw("16 bits or more");
    table.allocate = whole->allocate, assert_flaw("release");
    table.pinned_release = whole->pinned_release, assert_flaw("pinned_allocate");
    table.event_record = whole->event_record, assert_flaw("event_poll");
    table.event_record = whole->event_record, table.event_poll = whole->event_poll,
    assert_flaw("synchronize");
    cr_assert_eq(closed, 11);
    table.device_count = count_with_answer, answer = 77, assert_flaw("port plain: no reason given");
}

Test(device, bad_options_are_refused)
{
    tensor_device *device;
    tensor_device_options o;
    int count;
    assert_refused(tensor_device_open(NULL, &table, NULL), "nowhere");
    assert_refused(tensor_device_open(&device, NULL, NULL), "null");
    assert_refused(tensor_device_count(NULL, &count), "null");
    assert_refused(tensor_device_count(&table, NULL), "nowhere");
    const tensor_option pairs[] = {{"key", NULL}, {NULL, "value"}, {"unknown", "1"}};
    const struct {
        tensor_device_options given;
        const char *part;
    } rows[] = {
        {{0}, "initialiser"},
        {{sizeof o, .index = 2}, "no device 2: it has 2"},
        {{sizeof o, .index = -1}, "no device -1"},
        {{sizeof o, .option_count = 1}, "no list"},
        {{sizeof o, .option_count = -1}, "no list"},
        {{sizeof o, .options = pairs, .option_count = 1}, "null key or value"},
        {{sizeof o, .options = pairs + 1, .option_count = 1}, "null key or value"},
        {{sizeof o, .options = pairs + 2, .option_count = 1}, "port queued: the only option"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        assert_refused(tensor_device_open(&device, queued_port(), &rows[i].given), rows[i].part);
}

Test(device, the_callers_stream_reaches_the_port)
{
    tensor_device *device;
    tensor_device_options o;
    tensor_device_options_init(&o, sizeof o);
    o.stream = &table;
    assert_fails(tensor_device_open(&device, &table, &o), TENSOR_ERR_UNSUPPORTED, "no streams");
    table.stream_create = make_stream;
    table.stream_destroy = destroy_stream;
    assert_ok(tensor_device_open(&device, &table, &o));

    tensor_t *tensor;
    assert_ok(tensor_new(&tensor, device, TENSOR_U8, 0, NULL));
    tensor_device_close(device);
    cr_assert_eq(closed, 1, "the device must outlive its tensor");
    tensor_free(tensor);
    cr_assert_eq(closed, 12);
}

Test(device, a_port_with_only_memory)
{
    tensor_device *device;
    tensor_t *x, *y, *half;
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.kernel[0] = 2;
    declared.alignment = 4096;
    table.pool = pool_with_answer;
    table.size = offsetof(tensor_port, pool);
    assert_ok(tensor_device_open(&device, &table, NULL));
    assert_ok(tensor_new(&x, device, TENSOR_F32, 3, SHAPE(1, 1, 2)));
    assert_ok(tensor_new(&y, device, TENSOR_F32, 0, NULL));
    assert_ok(tensor_new(&half, device, TENSOR_F16, 3, SHAPE(1, 1, 2)));
    cr_assert_eq((uintptr_t)tensor_data(x) % 4096, 0);
    assert_fails(tensor_pool(y, NULL, x, &o), TENSOR_ERR_UNSUPPORTED, "no pooling");
    assert_fails(tensor_fill(x, 1), TENSOR_ERR_UNSUPPORTED, "no tensor operations");

    memcpy(tensor_data(x), (float[]){1, 2}, 8);
    assert_ok(tensor_copy(half, x));
    cr_assert_eq(((uint16_t *)tensor_data(half))[1], 0x4000);
    tensor_device_stats stats;
    tensor_device_get_stats(device, &stats, sizeof stats);
    cr_assert(stats.host_requests == 1 && stats.port_requests == 0);
    tensor_device_get_stats(NULL, &stats, sizeof stats);
    cr_assert_eq(stats.host_requests, 0);
    tensor_free(x), tensor_free(y), tensor_free(half);
    tensor_device_close(device);
}

Test(device, refusing_after_a_yes_is_a_failure)
{
    for (int asks = 0; asks < 2; asks++) {
        tensor_device *device;
        tensor_t *x, *y;
        tensor_pool_options o;
        tensor_pool_options_init(&o, sizeof o);
        o.window = TENSOR_WINDOW_GLOBAL;
        table.pool = pool_with_answer;
        table.pool_check = asks ? pool_with_answer : NULL;
        answer = TENSOR_ERR_UNSUPPORTED;
        assert_ok(tensor_device_open(&device, &table, NULL));
        assert_ok(tensor_new(&x, device, TENSOR_F32, 3, SHAPE(2, 2, 2)));
        assert_ok(tensor_new(&y, device, TENSOR_F32, 0, NULL));
        assert_fails(tensor_pool(y, NULL, x, &o), asks ? TENSOR_ERR_UNSUPPORTED : TENSOR_ERR_DEVICE,
                     asks ? "port plain: not today" : "had accepted: not today");
        cr_assert_eq(tensor_ndim(y), 0);
        tensor_free(x), tensor_free(y);
        tensor_device_close(device);
    }
}

Test(device, wrapping_device_memory)
{
    tensor_device *device, *bare;
    tensor_t *owner, *wrapped, *shifted;
    table = *queued_port();
    assert_ok(tensor_device_open(&device, &table, NULL));
    assert_ok(tensor_new(&owner, device, TENSOR_I32, 1, SHAPE(4)));
    assert_ok(tensor_fill_int(owner, 7));
    assert_ok(tensor_wrap(&wrapped, device, tensor_data(owner), TENSOR_I32, 1, SHAPE(3), NULL));
    assert_ok(tensor_slice(&shifted, owner, 0, 1, 4, 1));
    assert_refused(tensor_copy(shifted, wrapped), "overlap");

    int32_t values[3] = {0};
    tensor_t *host;
    assert_ok(tensor_wrap(&host, NULL, values, TENSOR_I32, 1, SHAPE(3), NULL));
    assert_ok(tensor_copy(host, wrapped));
    cr_assert_eq(values[2], 7);

    table.wrap = NULL, table.address = NULL, table.copy = NULL, table.event_record = NULL;
    assert_ok(tensor_device_open(&bare, &table, NULL));
    tensor_t *a, *b;
    assert_fails(tensor_wrap(&a, bare, values, TENSOR_I32, 0, NULL, NULL), TENSOR_ERR_UNSUPPORTED,
                 "cannot wrap");
    assert_ok(tensor_new(&a, bare, TENSOR_I32, 1, SHAPE(3)));
    assert_ok(tensor_new(&b, bare, TENSOR_I32, 1, SHAPE(3)));
    cr_assert_null(tensor_data(a));
    values[2] = 0;
    tensor_event *event;
    assert_ok(tensor_copy(a, wrapped));
    assert_ok(tensor_copy(b, a));
    assert_ok(tensor_copy_async(host, b, &event));
    assert_ok(tensor_event_wait(event));
    cr_assert_eq(values[2], 7);
    tensor_t *const all[] = {owner, wrapped, shifted, host, a, b};
    for (int i = 0; i < 6; i++)
        tensor_free(all[i]);
    tensor_device_close(device);
    tensor_device_close(bare);
}

Test(device, an_asynchronous_copy_is_complete_only_after_its_event)
{
    tensor_device *device;
    tensor_t *remote, *pinned;
    tensor_event *event;
    assert_ok(tensor_device_open(&device, queued_port(), NULL));
    assert_ok(tensor_new(&remote, device, TENSOR_U8, 0, NULL));
    assert_ok(tensor_new_pinned(&pinned, device, TENSOR_U8, 0, NULL));
    assert_ok(tensor_fill(pinned, 1));
    for (int i = 0; i < 3; i++)
        assert_ok(tensor_fill(remote, 9));
    assert_ok(tensor_copy_async(pinned, remote, &event));
    bool done;
    assert_ok(tensor_event_test(event, &done));
    cr_assert(!done && *(uint8_t *)tensor_data(pinned) == 1);
    assert_ok(tensor_event_wait(event));
    cr_assert_eq(*(uint8_t *)tensor_data(pinned), 9);
    tensor_free(remote), tensor_free(pinned);
    tensor_device_close(device);
}

Test(device, a_failure_met_while_freeing_is_not_lost)
{
    tensor_device *device;
    tensor_t *tensor;
    assert_ok(tensor_device_open(&device, queued_port(), NULL));
    assert_ok(tensor_new(&tensor, device, TENSOR_U8, 0, NULL));
    queued_fail_after(1);
    tensor_free(tensor);
    assert_fails(tensor_device_synchronize(device), TENSOR_ERR_DEVICE, "queued earlier failed");
    assert_ok(tensor_device_synchronize(device));
    tensor_device_close(device);
}

Test(device, a_bad_environment_is_named)
{
    tensor_t *tensor;
    setenv("TENSOR_ISA", "sse9", 1);
    assert_refused(tensor_new(&tensor, NULL, TENSOR_U8, 0, NULL), "sse9");
    assert_refused(tensor_wrap(&tensor, NULL, &closed, TENSOR_U8, 0, NULL, NULL), "sse9");
    cr_assert_null(tensor_device_info(NULL));
    unsetenv("TENSOR_ISA");
    cr_assert_not_null(tensor_device_info(NULL));
}
