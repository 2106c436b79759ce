/* Error messages, the names of statuses, and option structs. */
#include "core.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[TENSOR_MESSAGE_SIZE];

const char *tensor_last_error(void)
{
    return message;
}

void tensor_set_error(const char *format, ...)
{
    char text[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *tensor_status_name(tensor_status status)
{
    static const char *const names[] = {"ok",     "argument", "memory",  "unsupported",
                                        "device", "mismatch", "timeout", "comm"};
    return (size_t)status < sizeof names / sizeof *names ? names[status] : NULL;
}

tensor_shape_text tensor_format_shape(int ndim, const int64_t *shape)
{
    tensor_shape_text out = {"["};
    size_t length = 1;
    for (int i = 0; i < ndim; i++)
        length += snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64, i ? ", " : "",
                           shape[i]);
    out.text[length] = ']';
    return out;
}

void tensor_options_init(void *options, size_t size, const void *defaults, size_t known)
{
    if (!options || size < sizeof size)
        return;
    memset(options, 0, size);
    memcpy(options, defaults, size < known ? size : known);
    memcpy(options, &size, sizeof size);
}

tensor_status tensor_options_read(void *options, size_t known, const void *given)
{
    if (!given)
        return TENSOR_OK;
    const size_t size = *(const size_t *)given;
    if (size < sizeof size || size > known)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the options claim a size of %zu bytes, and this library's have %zu: "
                           "fill them with their initialiser",
                           size, known);
    memcpy(options, given, size);
    return TENSOR_OK;
}
