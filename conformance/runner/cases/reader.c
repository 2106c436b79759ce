#include "reader.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/tensor.h>

void reject(const reader *r, const char *key, const char *format, ...)
{
    char cause[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    die("%s: case \"%s\": key \"%.100s\": %s", r->file, r->name, key, cause);
}

static _Noreturn void reject_value(const reader *r, const char *key, const json_t *value,
                                   const char *wanted)
{
    char text[80] = "";
    const bool fits = json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY) < sizeof text;
    reject(r, key, "%s is not %s", fits ? text : "the value", wanted);
}

const json_t *take(reader *r, const char *key)
{
    if (r->taken_count < COUNT(r->taken))
        r->taken[r->taken_count++] = key;
    const json_t *value = json_object_get(r->object, key);
    return json_is_null(value) ? NULL : value;
}

const json_t *take_required(reader *r, const char *key)
{
    const json_t *value = take(r, key);
    if (!value)
        reject(r, key, "it is missing");
    return value;
}

void reject_rest(const reader *r, const char *context)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)r->object, key, value) {
        const int found = find_word(key, r->taken, r->taken_count);
        if (found < 0)
            reject(r, key, "unknown key for %s", context);
        if (strcmp(key, r->taken[found]) != 0)
            reject(r, key, "unknown key: keys are in lower case");
    }
}

bool take_flag(reader *r, const char *key)
{
    const json_t *value = take(r, key);
    if (value && !json_is_boolean(value))
        reject_value(r, key, value, "true or false");
    return json_is_true(value);
}

const char *take_text(reader *r, const char *key)
{
    const json_t *value = take(r, key);
    if (value && !json_is_string(value))
        reject_value(r, key, value, "a string");
    return json_string_value(value);
}

int take_word(reader *r, const char *key, const char *const *words, int count, int otherwise)
{
    const json_t *value = otherwise < 0 ? take_required(r, key) : take(r, key);
    if (!value)
        return otherwise;
    const int found =
        json_is_string(value) ? find_word(json_string_value(value), words, count) : -1;
    if (found >= 0)
        return found;
    char wanted[400] = "one of:";
    for (int i = 0; i < count; i++)
        append(wanted, sizeof wanted, " %s", words[i]);
    reject_value(r, key, value, wanted);
}

tensor_dtype take_dtype(reader *r, const char *key, int otherwise)
{
    const char *names[DTYPE_COUNT];
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        names[dtype] = tensor_dtype_name(dtype);
    return take_word(r, key, names, DTYPE_COUNT, otherwise);
}

/* A float is read as f64, and an integer exactly. */
static bool read_number(const json_t *value, tensor_dtype dtype, long double *number)
{
    if (json_is_string(value)) {
        const char *text = json_string_value(value);
        char *end;
        *number = is_float(dtype) ? strtod(text, &end) : strtold(text, &end);
        return end != text && end[strspn(end, " ")] == '\0';
    }
    *number = json_is_integer(value) && !is_float(dtype) ? (long double)json_integer_value(value)
              : json_is_number(value)                    ? json_number_value(value)
                                                         : json_is_true(value);
    /* Past 2^53 a number with a point or an exponent has already lost digits. */
    if (json_is_real(value) && !is_float(dtype) && fabsl(*number) >= 0x1p53L)
        return false;
    return json_is_number(value) || (json_is_boolean(value) && dtype == TENSOR_BOOL);
}

uint64_t read_element(const reader *r, const char *key, const json_t *value, tensor_dtype dtype)
{
    long double number;
    const bool is_number = read_number(value, dtype, &number);
    if (is_float(dtype)) {
        if (!is_number)
            reject_value(r, key, value, "a number");
        return bits_of(dtype, number);
    }
    const long double span = ldexpl(1, 8 * (int)tensor_dtype_size(dtype));
    const long double least = is_signed(dtype) ? -span / 2 : 0;
    if (!is_number || !(number >= least && number < least + span) || number != truncl(number)) {
        char wanted[100];
        snprintf(wanted, sizeof wanted, "a whole number from %.0Lf to %.0Lf (%s)", least,
                 least + span - 1, tensor_dtype_name(dtype));
        reject_value(r, key, value, wanted);
    }
    return bits_of(dtype, number);
}

int64_t take_integer(reader *r, const char *key, tensor_dtype range, int64_t otherwise)
{
    const json_t *value = take(r, key);
    return value ? (int64_t)value_of(range, read_element(r, key, value, range)) : otherwise;
}

double take_real(reader *r, const char *key, double otherwise)
{
    const json_t *value = take(r, key);
    return value ? (double)value_of(TENSOR_F64, read_element(r, key, value, TENSOR_F64))
                 : otherwise;
}

int read_integers(const reader *r, const char *key, const json_t *list, int least, int most,
                  int64_t *values)
{
    const size_t count = json_array_size(list);
    if (!json_is_array(list) || count < (size_t)least || count > (size_t)most) {
        char wanted[64];
        snprintf(wanted, sizeof wanted, "a list of %d", least);
        if (most > least)
            append(wanted, sizeof wanted, " to %d", most);
        append(wanted, sizeof wanted, " whole numbers");
        reject_value(r, key, list ? list : json_null(), wanted);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (int64_t)read_element(r, key, json_array_get(list, i), TENSOR_I64);
    return (int)count;
}

static void charge(reader *r, const char *key, long double bytes)
{
    if (r->bytes + bytes > MAX_CASE_BYTES)
        reject(r, key, "the case's tensors take more than the limit of 1 GiB");
    r->bytes += (int64_t)bytes;
}

void charge_bytes(reader *r, const char *key, tensor_dtype dtype, int ndim, const int64_t *shape)
{
    long double bytes = tensor_dtype_size(dtype), if_filled = bytes;
    for (int i = 0; i < ndim; i++) {
        if (shape[i] < 0)
            reject(r, key, "the shape has a negative extent");
        bytes *= shape[i];
        if_filled *= shape[i] ? shape[i] : 1;
    }
    charge(r, key, bytes);
    if (if_filled > 0x1p48L)
        reject(r, key, "the extents of an empty tensor are above the limit of 2^48 bytes");
}

sample read_data(reader *r, const char *key, const json_t *data, tensor_dtype dtype, int ndim,
                 const int64_t *shape)
{
    charge_bytes(r, key, dtype, ndim, shape);
    if (!json_is_array(data))
        reject_value(r, key, data, "a flat list of values");
    const int64_t count = (int64_t)json_array_size(data);
    void *values = scratch(count * tensor_dtype_size(dtype));
    const sample s = sample_new(dtype, ndim, shape, values, count);
    if (count > sample_numel(&s) || (count == 0 && sample_numel(&s)))
        reject(r, key, "there are %jd values for %jd elements", (intmax_t)count,
               (intmax_t)sample_numel(&s));
    for (int64_t i = 0; i < count; i++)
        store_bits(dtype, values, i, read_element(r, key, json_array_get(data, i), dtype));
    return s;
}

static const int64_t *read_strides(reader *r, const char *key, const json_t *list, const sample *s)
{
    int64_t *strides = scratch(TENSOR_MAX_DIMS * sizeof *strides);
    read_integers(r, key, list, s->ndim, s->ndim, strides);
    long double span = 1;
    for (int i = 0; i < s->ndim; i++)
        span += fabsl((long double)strides[i]) * (s->shape[i] > 1 ? s->shape[i] - 1 : 1);
    charge(r, key, fmaxl(0, span - sample_numel(s)) * tensor_dtype_size(s->dtype));
    return strides;
}

sample read_tensor(reader *r, const char *key, const json_t *value, tensor_dtype dtype,
                   bool shape_suffices)
{
    if (!value || json_is_null(value))
        return (sample){0};
    json_t *extents, *data = NULL, *strides = NULL;
    json_error_t error;
    if (json_unpack_ex((json_t *)value, &error, JSON_STRICT, "{so s?o s?o}", "shape", &extents,
                       "data", &data, "strides", &strides))
        reject(r, key, "a tensor has a \"shape\", \"data\" and perhaps \"strides\": %s",
               error.text);
    if (!data && !shape_suffices)
        reject(r, key, "the tensor has no \"data\"");

    int64_t shape[TENSOR_MAX_DIMS];
    const int ndim = read_integers(r, key, extents, 0, TENSOR_MAX_DIMS, shape);
    if (!data)
        charge_bytes(r, key, dtype, ndim, shape);
    sample s = data ? read_data(r, key, data, dtype, ndim, shape)
                    : sample_new(dtype, ndim, shape, NULL, 0);
    if (strides)
        s.strides = read_strides(r, key, strides, &s);
    return s;
}

sample take_tensor(reader *r, const char *key, tensor_dtype dtype, bool required)
{
    return read_tensor(r, key, required ? take_required(r, key) : take(r, key), dtype, false);
}

edition take_edition(reader *r, const char *key)
{
    return take_word(r, key, edition_names, EDITION_COUNT, EDITION_1_0);
}
