#include "checksum.h"

#include "util.h"

#include <openssl/sha.h>
#include <stdlib.h>

checksum checksum_of(const char *bytes, size_t size)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)bytes, size, digest);
    checksum sum = {""};
    for (int i = 0; i < COUNT(digest); i++)
        append(sum.hex, sizeof sum.hex, "%02x", digest[i]);
    return sum;
}

checksum checksum_of_file(const char *path)
{
    size_t size;
    char *bytes = read_file(path, SIZE_MAX, &size);
    const checksum sum = checksum_of(bytes, size);
    free(bytes);
    return sum;
}
