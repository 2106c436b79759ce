/* Opening ports as devices, and the conventions for calling them. */
#include "core.h"

#include <stdlib.h>
#include <string.h>

static _Thread_local char port_message[TENSOR_MESSAGE_SIZE];
static _Thread_local bool works_aside;

bool tensor_set_aside(bool aside)
{
    const bool before = works_aside;
    works_aside = aside;
    return before;
}

bool tensor_device_is_aside(const tensor_device *device)
{
    return device->side_stream && works_aside;
}

tensor_port_call tensor_device_call(const tensor_device *device)
{
    port_message[0] = '\0';
    return (tensor_port_call){device->state,
                              tensor_device_is_aside(device) ? device->side_stream : device->stream,
                              port_message};
}

static tensor_status port_failure(const tensor_device *device, tensor_status status,
                                  const char *remark)
{
    if (!tensor_status_name(status))
        status = TENSOR_ERR_DEVICE;
    return tensor_fail(status, "port %s%s: %.*s", device->port.name, remark,
                       TENSOR_MESSAGE_SIZE - 1, *port_message ? port_message : "no reason given");
}

tensor_status tensor_port_answer(const tensor_device *device, tensor_status status)
{
    return status ? port_failure(device, status, "") : TENSOR_OK;
}

tensor_status tensor_port_result(const tensor_device *device, tensor_status status)
{
    if (status == TENSOR_ERR_UNSUPPORTED)
        return port_failure(device, TENSOR_ERR_DEVICE, " refused a request that it had accepted");
    return tensor_port_answer(device, status);
}

tensor_status tensor_device_predates(const tensor_device *device, const char *feature)
{
    return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                       "port %s was built for libtensor %u.%u, which has no %s", device->port.name,
                       device->port.major, device->port.minor, feature);
}

/* ---- Opening ---- */

static tensor_status read_table(tensor_device *device, const tensor_port *port)
{
    if (!port)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the port table is null");
    if (port->size < offsetof(tensor_port, close) || port->size % sizeof(void *))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "not a port table: its size is %zu bytes",
                           port->size);
    if (port->major != TENSOR_PORT_MAJOR)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                           "the port table has version %u.%u, and this library reads version %d.x",
                           port->major, port->minor, TENSOR_PORT_MAJOR);
    memcpy(&device->port, port, port->size < sizeof *port ? port->size : sizeof *port);
    device->table = port;
    if (!device->port.name || !device->port.open)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the port table has no name or no open entry");
    return TENSOR_OK;
}

static tensor_status count_devices(const tensor_device *device, int *count)
{
    int32_t found = 1;
    if (device->port.device_count) {
        const tensor_port_call call = tensor_device_call(device);
        const tensor_status status = device->port.device_count(&call, &found);
        if (status)
            return tensor_port_answer(device, status);
    }
    *count = found;
    return TENSOR_OK;
}

/* Checks that the table and its info are consistent. Returns what is wrong, or null. */
static const char *flaw_in_table(const tensor_device *device)
{
    const tensor_port *p = &device->port;
    const size_t alignment = device->info.alignment;
    if (alignment == 0 || (alignment & (alignment - 1)))
        return "its alignment is not a power of two";
    if (!tensor_device_has(device, TENSOR_PORT_HOST_MEMORY) &&
        !(p->allocate && p->upload && p->download))
        return "it needs allocate, upload and download, or TENSOR_PORT_HOST_MEMORY";
    if (!p->allocate != !p->release)
        return "allocate and release go together";
    if (!p->pinned_allocate != !p->pinned_release)
        return "pinned_allocate and pinned_release go together";
    if (p->event_record && !(p->event_poll && p->synchronize))
        return "event_record needs event_poll and synchronize";
    if (p->side_stream_create && !p->event_record)
        return "side_stream_create needs event_record";
    if (!p->scratch_allocate != !p->scratch_release)
        return "scratch_allocate and scratch_release go together";
    if (!p->collective_start != !p->collective_poll)
        return "collective_start and collective_poll go together";
    const tensor_dtype *accumulators = device->info.accumulators;
    for (size_t i = 0; i < sizeof device->info.accumulators / sizeof *accumulators; i++)
        if (!tensor_dtype_is_valid(accumulators[i]) || !tensor_dtype_is_float(accumulators[i]) ||
            tensor_dtype_size(accumulators[i]) < 2)
            return "its accumulators must be float types of 16 bits or more";
    return NULL;
}

static tensor_status open_stream(tensor_device *device, void *native)
{
    if (!device->port.stream_create)
        return native ? tensor_fail(TENSOR_ERR_UNSUPPORTED, "port %s has no streams",
                                    device->port.name)
                      : TENSOR_OK;
    const tensor_port_call call = tensor_device_call(device);
    return tensor_port_answer(device, device->port.stream_create(&call, native, &device->stream));
}

static void close_stream(const tensor_device *device, void *stream)
{
    const tensor_port_call call = {device->state, stream, port_message};
    if (device->port.stream_destroy)
        device->port.stream_destroy(&call);
}

static tensor_status open_streams(tensor_device *device, void *native)
{
    tensor_status status = open_stream(device, native);
    if (status || !device->port.side_stream_create)
        return status;
    const tensor_port_call call = tensor_device_call(device);
    status =
        tensor_port_answer(device, device->port.side_stream_create(&call, &device->side_stream));
    if (status)
        close_stream(device, device->stream);
    return status;
}

static void close_state(const tensor_device *device)
{
    const tensor_port_call call = {device->state, NULL, port_message};
    if (device->port.close)
        device->port.close(&call);
}

static tensor_status open_state(tensor_device *device, const tensor_device_options *options)
{
    device->index = options->index;
    device->info = (tensor_port_info){
        .size = sizeof device->info,
        .alignment = 1,
        .accumulators = {TENSOR_F32, TENSOR_F32, TENSOR_F32, TENSOR_F64},
    };
    const tensor_port_call call = tensor_device_call(device);
    tensor_status status = device->port.open(&call, options->index, options->options,
                                             options->option_count, &device->info, &device->state);
    if (status)
        return tensor_port_answer(device, status);
    device->info.description[sizeof device->info.description - 1] = '\0';

    const char *flaw = flaw_in_table(device);
    status = flaw ? tensor_fail(TENSOR_ERR_ARGUMENT, "port %s: %s", device->port.name, flaw)
                  : open_streams(device, options->stream);
    if (status)
        close_state(device);
    return status;
}

static tensor_status open_device(tensor_device *device, const tensor_port *port,
                                 const tensor_device_options *given)
{
    tensor_device_options options = {0};
    int count = 0;
    tensor_status status;
    if ((status = tensor_options_read(&options, sizeof options, given)) ||
        (status = read_table(device, port)) || (status = count_devices(device, &count)))
        return status;
    if (options.index < 0 || options.index >= count)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "port %s has no device %d: it has %d", port->name,
                           options.index, count);
    if (options.option_count < 0 || (options.option_count && !options.options))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "there is no list of %d port options",
                           options.option_count);
    for (int i = 0; i < options.option_count; i++)
        if (!options.options[i].key || !options.options[i].value)
            return tensor_fail(TENSOR_ERR_ARGUMENT, "port option %d has a null key or value", i);
    return open_state(device, &options);
}

void tensor_device_options_init(tensor_device_options *options, size_t size)
{
    static const tensor_device_options defaults = {0};
    tensor_options_init(options, size, &defaults, sizeof defaults);
}

tensor_status tensor_device_count(const tensor_port *port, int *count)
{
    if (!count)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "there is nowhere to put the count");
    tensor_device unopened = {0};
    const tensor_status status = read_table(&unopened, port);
    return status ? status : count_devices(&unopened, count);
}

tensor_status tensor_device_open(tensor_device **device, const tensor_port *port,
                                 const tensor_device_options *options)
{
    if (!device)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "there is nowhere to put the device");
    tensor_device *made = calloc(1, sizeof *made);
    if (!made)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a device");
    const tensor_status status = open_device(made, port, options);
    if (status) {
        free(made);
        return status;
    }
    made->references = 1;
    pthread_mutex_init(&made->lock, NULL);
    *device = made;
    return TENSOR_OK;
}

tensor_status tensor_device_resolve(tensor_device **device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static tensor_device host = {.is_host = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    static atomic_bool ready;

    if (*device)
        return TENSOR_OK;
    tensor_status status = TENSOR_OK;
    if (!ready) {
        pthread_mutex_lock(&lock);
        status = ready ? TENSOR_OK : open_device(&host, tensor_port_cpu(), NULL);
        ready = status == TENSOR_OK;
        pthread_mutex_unlock(&lock);
    }
    *device = &host;
    return status;
}

tensor_device *tensor_device_retain(tensor_device *device)
{
    if (device && !device->is_host)
        device->references++;
    return device;
}

void tensor_device_close(tensor_device *device)
{
    static _Atomic(tensor_device *) unclosed;
    if (!device || device->is_host || --device->references)
        return;
    const bool aside = tensor_set_aside(false);
    if (tensor_device_is_captured(device)) {
        /* Closing would wait for the stream, and so ruin the capture. */
        device->next_unclosed = atomic_exchange(&unclosed, device);
    } else {
        tensor_storage_collect(device, true);
        if (device->side_stream)
            close_stream(device, device->side_stream);
        close_stream(device, device->stream);
        close_state(device);
        pthread_mutex_destroy(&device->lock);
        free(device);
    }
    tensor_set_aside(aside);
}

/* ---- Properties ---- */

const char *tensor_device_name(const tensor_device *device)
{
    return device ? device->port.name : tensor_port_cpu()->name;
}

const tensor_port_info *tensor_device_info(const tensor_device *device)
{
    tensor_device *resolved = (tensor_device *)device;
    return tensor_device_resolve(&resolved) ? NULL : &resolved->info;
}

void tensor_device_count_work(tensor_device *device, bool by_host)
{
    if (!device->is_host)
        atomic_fetch_add_explicit(by_host ? &device->host_requests : &device->port_requests, 1,
                                  memory_order_relaxed);
}

void tensor_device_get_stats(const tensor_device *device, tensor_device_stats *stats, size_t size)
{
    tensor_device_stats now = {0};
    if (device) {
        now.port_requests = device->port_requests;
        now.host_requests = device->host_requests;
    }
    tensor_options_init(stats, size, &now, sizeof now);
}
