#include "goldens.h"

#include "base/files.h"
#include "runner/family.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define MAX_FILE_BYTES ((size_t)64 << 20)
#define LENGTH_BYTES 8

typedef struct manifest {
    char *directory, *name, *text;
    json_t *root;
} manifest;

static manifest manifests[EDITION_COUNT];

/* An installed or copied tree is found from the program's place. A build outside the source tree
 * has a link there, which configure makes. A directory that the user names may be an earlier
 * release's, and then serves only for the editions that it has. */
static char *directory_for(edition e, const char *name)
{
    const char *chosen = getenv("TENSOR_GOLDENS");
    if (chosen && *chosen) {
        char *path = format_text("%s/%s", chosen, name);
        const bool serves = e == EDITION_1_0 || access(path, F_OK) == 0;
        free(path);
        if (serves)
            return format_text("%s", chosen);
    }
    char *installed = locate("../share/" PACKAGE "/golden", GOLDEN_DIR);
    char *found = locate("../golden/data", installed);
    free(installed);
    return found;
}

static const manifest *manifest_of(edition e)
{
    manifest *m = &manifests[e];
    if (m->root)
        return m;
    m->name = e == EDITION_1_0 ? format_text("manifest.json")
                               : format_text("manifest-%s.json", edition_names[e]);
    m->directory = directory_for(e, m->name);
    char *path = format_text("%s/%s", m->directory, m->name);
    size_t size;
    m->text = read_file(path, MAX_FILE_BYTES, &size);
    json_error_t error;
    json_t *files_member;
    int version;
    m->root = json_loadb(m->text, size, JSON_REJECT_DUPLICATES, &error);
    if (!m->root || json_unpack_ex(m->root, &error, JSON_STRICT, "{si so}", "format_version",
                                   &version, "files", &files_member))
        die("%s: not a manifest of goldens: %s", path, error.text);
    if (version != FORMAT_VERSION)
        die("%s: format version %d, and this suite reads %d", path, version, FORMAT_VERSION);
    free(path);
    return m;
}

const char *golden_path(golden_file *file)
{
    if (!file->path)
        file->path = format_text("%s/%s", manifest_of(file->edition)->directory, file->name);
    return file->path;
}

static void load_bytes(golden_file *file)
{
    if (file->bytes)
        return;
    const manifest *m = manifest_of(file->edition);
    const char *path = golden_path(file), *sum;
    json_int_t size;
    if (json_unpack(m->root, "{s{s{sI ss}}}", "files", file->name, "bytes", &size, "sha256", &sum))
        die("%s: %s gives no size and checksum for it", path, m->name);
    file->bytes = read_file(path, MAX_FILE_BYTES, &file->size);
    if ((json_int_t)file->size != size)
        die("%s: has %zu bytes, and %s says %lld", path, file->size, m->name, size);
    if (strcmp(checksum_of(file->bytes, size).hex, sum) != 0)
        die("%s: altered: its checksum is not the one in %s", path, m->name);
}

const char *goldens_verify(edition e)
{
    static checksum sum;
    char *joined = format_text("%s", "");
    for (edition added = EDITION_1_0; added <= e && added < EDITION_COUNT; added++) {
        for (const family *const *f = families; *f; f++)
            for (golden_file *const *file = (*f)->goldens; *file; file++)
                if ((*file)->edition == added)
                    load_bytes(*file);
        char *longer = format_text("%s%s", joined, manifest_of(added)->text);
        free(joined);
        joined = longer;
    }
    sum = checksum_of(joined, strlen(joined));
    free(joined);
    return sum.hex;
}

static uint64_t header_length(const char *bytes)
{
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    return length;
}

/* The size of a safetensors element: its name ends in its bits, but for BOOL. */
static int64_t element_size(const char *name)
{
    return strcmp(name, "BOOL") == 0 ? 1 : strtol(name + strcspn(name, "0123456789"), NULL, 10) / 8;
}

static bool is_sound(json_t *entry, int64_t data_start, int64_t data_size)
{
    const char *name;
    json_t *shape, *extent;
    json_int_t begin, end;
    if (json_unpack(entry, "{ss so s[II!]}", "dtype", &name, "shape", &shape, "data_offsets",
                    &begin, &end) ||
        !json_is_array(shape) || json_array_size(shape) > TENSOR_MAX_DIMS)
        return false;
    const int64_t size = element_size(name);
    int64_t bytes = size;
    size_t i;
    json_array_foreach (shape, i, extent)
        if (json_integer_value(extent) < 1 ||
            __builtin_mul_overflow(bytes, json_integer_value(extent), &bytes))
            return false;
    return size > 0 && begin >= 0 && begin <= end && end <= data_size && end - begin == bytes &&
           (data_start + begin) % size == 0;
}

const char *safetensors_parse(const char *bytes, size_t size, json_t **header)
{
    if (size < LENGTH_BYTES || header_length(bytes) > size - LENGTH_BYTES)
        return "the header is longer than the file";
    const int64_t start = LENGTH_BYTES + header_length(bytes);
    *header = json_loadb(bytes + LENGTH_BYTES, start - LENGTH_BYTES, 0, NULL);
    const char *key, *flaw = json_is_object(*header) ? NULL : "the header is not a JSON object";
    json_t *entry;
    json_object_foreach (*header, key, entry)
        if (strcmp(key, "__metadata__") != 0 && !is_sound(entry, start, (int64_t)size - start))
            flaw = "a tensor's type, shape and place do not agree";
    if (flaw)
        json_decref(*header);
    return flaw;
}

const json_t *golden_problems(golden_file *file)
{
    if (file->problems)
        return file->problems;
    load_bytes(file);
    const char *flaw = safetensors_parse(file->bytes, file->size, &file->header);
    if (flaw)
        die("%s: %s", golden_path(file), flaw);
    const json_t *metadata = json_object_get(file->header, "__metadata__");
    file->problems = json_loads(member_text(metadata, "problems"), 0, NULL);
    if (!json_array_size(file->problems))
        die("%s: it has no list of problems", golden_path(file));
    return file->problems;
}

reader golden_reader(golden_file *file, const json_t *entry)
{
    return (reader){.file = golden_path(file), .name = "a problem", .object = entry};
}

sample safetensors_sample(const char *bytes, const json_t *header, const char *name,
                          tensor_dtype dtype)
{
    const json_t *stored = json_object_get(header, name),
                 *extents = json_object_get(stored, "shape");
    if (strcmp(name, "__metadata__") == 0 ||
        element_size(member_text(stored, "dtype")) != (int64_t)tensor_dtype_size(dtype))
        return (sample){0};
    int64_t shape[TENSOR_MAX_DIMS] = {0}, numel = 1;
    const int ndim = (int)json_array_size(extents);
    for (int i = 0; i < ndim; i++)
        numel *= shape[i] = json_integer_value(json_array_get(extents, i));
    const char *data = bytes + LENGTH_BYTES + header_length(bytes);
    const json_t *begin = json_array_get(json_object_get(stored, "data_offsets"), 0);
    return sample_new(dtype, ndim, shape, data + json_integer_value(begin), numel);
}

sample golden_sample(golden_file *file, const json_t *entry, const char *key, tensor_dtype dtype)
{
    if (!json_object_get(entry, key))
        return (sample){0};
    const char *name = member_text(entry, key);
    const sample s = safetensors_sample(file->bytes, file->header, name, dtype);
    if (!s.present)
        die("%s: it has no tensor \"%s\" of the type that a problem needs", golden_path(file),
            name);
    return s;
}
