/* SHA-256, in hexadecimal. */
#ifndef CONFORM_CHECKSUM_H
#define CONFORM_CHECKSUM_H

#include <stddef.h>

typedef struct checksum {
    char hex[65];
} checksum;

checksum checksum_of(const char *bytes, size_t size);
/* Dies if the file cannot be read. */
checksum checksum_of_file(const char *path);

#endif
