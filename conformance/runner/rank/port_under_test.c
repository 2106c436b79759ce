#include "port_under_test.h"

#include "base/dtype.h"
#include "base/files.h"
#include "isolation.h"
#include "port_log.h"
#include "ports/queued.h"
#include "python.h"
#include "reference/reference.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Defined if a vendor has linked a port into the runner. */
#pragma weak tensor_port_entry

port_under_test port;

static const struct {
    const char *name;
    const tensor_port *(*entry)(void);
} built_in[] = {
    {"cpu", tensor_port_cpu},
    {"queued", queued_port},
    {"reference", reference_port},
    {"linked", tensor_port_entry},
};

static const char *const our_ports[] = {"cpu", "queued", "cuda", "cuda-host", "cuda-ptx"};

static char *path_of(const char *name)
{
    const size_t length = strlen(name);
    if (is_python_port(name))
        return python_port_path(name);
    if (strchr(name, '/'))
        return format_text("%s", name);
    if (length > 3 && strcmp(name + length - 3, ".so") == 0)
        return format_text("./%s", name);

    char *file = format_text("%s.so", name);
    char *path = locate_part("ports", "../lib/" PACKAGE "/ports", PORT_DIR, file);
    free(file);
    if (access(path, F_OK))
        die("no port named \"%s\" was built; for a file, give its path, such as ./%s.so", name,
            name);
    return path;
}

/* The last port that was loaded. The libraries that came with it follow, up to `last_loaded`. */
static struct link_map *port_loaded, *last_loaded;

static void note_loaded(void)
{
    for (last_loaded = port_loaded; last_loaded && last_loaded->l_next;)
        last_loaded = last_loaded->l_next;
}

void *port_library(const char *name)
{
    char *path = path_of(name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, (void *)&port_loaded))
        die("cannot load %s as a port: %s", name, dlerror());
    note_loaded();
    free(path);
    return library;
}

typedef const tensor_port *port_entry(void);

static port_entry *built_in_entry(const char *name)
{
    for (int i = 0; i < COUNT(built_in); i++)
        if (strcmp(name, built_in[i].name) == 0)
            return built_in[i].entry;
    return NULL;
}

bool port_is_present(const char *name)
{
    char *path = built_in_entry(name) ? NULL : path_of(name);
    const bool present = !path || access(path, F_OK) == 0;
    free(path);
    return present;
}

void *port_symbol(const char *symbol)
{
    const char *name = port.choice.name;
    return built_in_entry(name) || is_python_port(name) ? NULL : dlsym(port_library(name), symbol);
}

const tensor_port *port_find(const char *name)
{
    if (load_from_python && is_python_port(name)) {
        const python_port *in_python = python_port_load(name);
        traceback_of = in_python->traceback;
        port.choice.profile = port.choice.profile ? port.choice.profile : in_python->profile;
        return &in_python->table;
    }
    port_entry *entry = built_in_entry(name);
    if (!entry)
        entry = (port_entry *)dlsym(port_library(name), "tensor_port_entry");
    if (!entry)
        die("%s is not a port: it does not define tensor_port_entry", name);
    return entry();
}

/* The device that is `step` after the first, unless the user chose one. */
static tensor_status open_device(tensor_device **device, int step, int *index)
{
    int count = 0;
    const tensor_status result = tensor_device_count(port.table, &count);
    if (result)
        return result;
    tensor_device_options o;
    tensor_device_options_init(&o, sizeof o);
    o.index = *index = port.choice.device >= 0 ? port.choice.device : count > 0 ? step % count : 0;
    o.options = port.choice.options;
    o.option_count = port.choice.option_count;
    return tensor_device_open(device, port.table, &o);
}

void port_open(const run_options *o, int local_rank)
{
    const char *name = o->port.name;
    port.choice = o->port;
    log_capture(o);
    if (!tensor_device_info(NULL))
        die("%s", tensor_last_error());
    /* The suite's own ports change no setting, and a benchmark must time the port alone. */
    const bool is_trusted = built_in_entry(name) && strcmp(name, "linked") != 0;
    port.table =
        is_trusted || o->command == COMMAND_BENCH ? port_find(name) : isolate_port(port_find, name);
    if (open_device(&port.device, local_rank, &port.index))
        die("cannot open %s: %s", name, tensor_last_error());
    note_loaded(); /* An adapter may load its library only now. */
    port.info = tensor_device_info(port.device);
    port.criteria = (criteria){port.info, o->selection.edition, o->exact,
                               find_word(name, our_ports, COUNT(our_ports)) >= 0,
                               load_profile(port.choice.profile ? port.choice.profile : "none")};
}

tensor_status port_open_peer(tensor_device **peer)
{
    int index;
    return open_device(peer, port.index + 1, &index);
}

void port_close(void)
{
    tensor_device_close(port.device);
    port.device = NULL;
}

bool port_has_collectives(void)
{
    return (port.info->flags & TENSOR_PORT_LIBRARY_COLLECTIVES) ||
           (port.table->size > offsetof(tensor_port, collective_start) &&
            port.table->collective_start);
}

/* Of the port's file, which for a built-in one is this program. */
static json_t *port_checksum(void)
{
    char *path = built_in_entry(port.choice.name) ? NULL : path_of(port.choice.name);
    const checksum sum = checksum_of_file(path ? path : program_path());
    free(path);
    return json_string(sum.hex);
}

/* An adapter's results come from the libraries that it links. Null if it brought none. */
static json_t *libraries_checksum(void)
{
    checksum sums[2] = {{""}, {""}}; /* Of those so far, and of the next. */
    for (const struct link_map *map = port_loaded; map != last_loaded;) {
        map = map->l_next;
        sums[1] = checksum_of_file(map->l_name);
        sums[0] = checksum_of((const char *)sums, sizeof sums);
    }
    return *sums[0].hex ? json_string(sums[0].hex) : NULL;
}

static void add_convention(const char *line, void *deviations)
{
    char *text = format_text("%s, by profile %s", line, port.choice.profile);
    json_array_append_new(deviations, json_text(text));
    free(text);
}

json_t *port_description(bool with_checksums)
{
    json_t *accumulators = json_object(), *deviations = json_array();
    for (int i = 0; i < COUNT(declared_dtypes); i++) {
        const tensor_dtype dtype = declared_dtypes[i], declared = accumulator_of(port.info, dtype);
        json_object_set_new(accumulators, tensor_dtype_name(dtype),
                            json_string(tensor_dtype_name(declared)));
        if (format_of(declared)->precision < format_of(dtype_table[dtype].accumulator)->precision)
            json_array_append_new(deviations,
                                  json_sprintf("%s accumulates in %s", tensor_dtype_name(dtype),
                                               tensor_dtype_name(declared)));
    }
    const bool flushes = flushes_subnormals(&port.criteria);
    list_conventions(&port.criteria.conventions, add_convention, deviations);
    if (port.info->flags & TENSOR_PORT_FLUSHES_SUBNORMALS)
        json_array_append_new(deviations, json_string("subnormals are flushed to zero"));
    const char *collectives = !port_has_collectives()                              ? "none"
                              : port.info->flags & TENSOR_PORT_LIBRARY_COLLECTIVES ? "library"
                                                                                   : "own";
    return json_pack("{so so so sb so ss so* so* so*}", "name",
                     json_text(tensor_device_name(port.device)), "description",
                     json_text(port.info->description), "accumulators", accumulators,
                     "flushes_subnormals", flushes, "deviations", deviations, "collectives",
                     collectives, "sha256", with_checksums ? port_checksum() : NULL,
                     "libraries_sha256", with_checksums ? libraries_checksum() : NULL, "profile",
                     port.choice.profile ? json_text(port.choice.profile) : NULL);
}

static tensor_device_stats before;

void port_work_begin(void)
{
    tensor_device_get_stats(port.device, &before, sizeof before);
}

void port_work_end(outcome *o)
{
    tensor_device_stats after;
    tensor_device_get_stats(port.device, &after, sizeof after);
    o->reached_port |= after.port_requests > before.port_requests;
    o->used_host |= after.host_requests > before.host_requests;
}
