#include "checksum.h"

#include "util.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

checksum checksum_of(const char *bytes, size_t size)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)bytes, size, digest);
    checksum sum = {""};
    for (int i = 0; i < COUNT(digest); i++)
        append(sum.hex, sizeof sum.hex, "%02x", digest[i]);
    return sum;
}

/* Mapped, since a vendor's library may have gigabytes. */
checksum checksum_of_file(const char *path)
{
    struct stat file;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || fstat(descriptor, &file))
        die("%s: %s", path, strerror(errno));
    const size_t size = (size_t)file.st_size;
    char *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    if (bytes == MAP_FAILED)
        die("%s: %s", path, strerror(errno));
    const checksum sum = checksum_of(bytes, size);
    if (size)
        munmap(bytes, size);
    close(descriptor);
    return sum;
}
