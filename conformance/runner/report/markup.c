#include "formats.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

FILE *markup_open(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file)
        die("cannot write %s: %s", path, strerror(errno));
    return file;
}

void markup_close(FILE *file, const char *path)
{
    if (fflush(file) || ferror(file) || fclose(file))
        die("cannot write %s: %s", path, strerror(errno));
}

/* XML has no way to hold control characters, U+FFFE, U+FFFF or bytes that are not UTF-8. */
static void put_text(FILE *file, const char *bytes)
{
    json_t *valid = json_text(bytes);
    for (const char *c = json_string_value(valid); *c; c++) {
        const unsigned char byte = *c;
        if (strchr("<>&\"'", byte)) {
            fprintf(file, "&#%d;", byte);
        } else if (byte < ' ' || byte == 0x7f) {
            fprintf(file, "\\x%02x", byte);
        } else if (strncmp(c, "\xef\xbf\xbe", 3) == 0 || strncmp(c, "\xef\xbf\xbf", 3) == 0) {
            putc('?', file);
            c += 2;
        } else {
            putc(byte, file);
        }
    }
    json_decref(valid);
}

void markup(FILE *file, const char *form, ...)
{
    va_list arguments;
    va_start(arguments, form);
    for (; *form; form++)
        if (*form == '@')
            put_text(file, va_arg(arguments, const char *));
        else
            putc(*form, file);
    va_end(arguments);
}
