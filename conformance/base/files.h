/* Finds, reads and checksums files. */
#ifndef CONFORM_FILES_H
#define CONFORM_FILES_H

#include <stddef.h>

/* This program's own path. */
const char *program_path(void);
/* `built`, relative to this program, if that exists; otherwise `installed`. The caller frees it. */
char *locate(const char *built, const char *installed);
/* The whole of a regular file, with a NUL after it. Dies if it is larger than `limit`. */
char *read_file(const char *path, size_t limit, size_t *size);
/* The length of the UTF-8 byte-order mark that the text starts with, or 0. */
size_t byte_order_mark(const char *text, size_t size);

/* SHA-256, in hexadecimal. */
typedef struct checksum {
    char hex[65];
} checksum;

checksum checksum_of(const char *bytes, size_t size);
/* Dies if the file cannot be read. */
checksum checksum_of_file(const char *path);

#endif
