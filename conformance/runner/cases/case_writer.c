#include "case_writer.h"

#include <inttypes.h>
#include <math.h>

json_t *element_json(tensor_dtype dtype, uint64_t bits)
{
    const long double value = value_of(dtype, bits);
    if (!is_float(dtype))
        return value > INT64_MAX ? json_sprintf("%" PRIu64, bits) : json_integer((int64_t)value);
    if (isfinite(value) && (value != 0 || !signbit(value)))
        return json_real((double)value);
    return json_string(isnan(value) ? "nan" : value == 0 ? "-0" : value < 0 ? "-inf" : "inf");
}

json_t *integer_list(int count, const int64_t *values)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_integer(values[i]));
    return list;
}

json_t *data_json(const sample *s)
{
    json_t *data = json_array();
    for (int64_t i = 0, numel = sample_numel(s); i < numel; i++)
        json_array_append_new(data, element_json(s->dtype, sample_bits(s, i)));
    return data;
}

json_t *tensor_json(const sample *s)
{
    return json_pack("{so so*}", "shape", integer_list(s->ndim, s->shape), "data",
                     s->runs->values ? data_json(s) : NULL);
}

void put(json_t *entry, bool wanted, const char *key, json_t *value)
{
    if (wanted)
        json_object_set(entry, key, value);
    json_decref(value);
}

void put_tensor(json_t *entry, const char *key, const sample *s)
{
    if (s->present)
        put(entry, true, key, tensor_json(s));
}

void put_common_keys(json_t *entry, const char *op, const problem *p)
{
    put(entry, true, "op", json_string(op));
    put(entry, true, "dtype", json_string(tensor_dtype_name(p->dtype)));
    put(entry, p->memory != MEMORY_ALIGNED, "memory", json_string(memory_names[p->memory]));
}

json_t *case_entry(const problem *p, const char *name)
{
    json_t *entry = json_pack("{ss}", "name", name);
    p->family->write(entry, p);
    return entry;
}

static void write_entry(FILE *file, json_t *entry)
{
    const char *key, *separator = "{";
    json_t *value;
    json_object_foreach (entry, key, value) {
        fprintf(file, "%s\n  \"%s\": ", separator, key);
        json_dumpf(value, file, JSON_ENCODE_ANY);
        separator = ",";
    }
    fputs("\n}", file);
}

bool write_cases(FILE *file, json_t *cases)
{
    for (size_t i = 0; file && i < json_array_size(cases); i++) {
        fputs(i ? ", " : "{\"cases\": [", file);
        write_entry(file, json_array_get(cases, i));
    }
    json_decref(cases);
    if (!file)
        return false;
    const bool written = fputs("]}\n", file) != EOF && !ferror(file);
    return fclose(file) == 0 && written;
}
