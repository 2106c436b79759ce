/* The segment is a file in /dev/shm that never has a name, so no crash can leave it behind. Other
 * ranks open it through /proc. Each rank reserves its own pages before any is touched, since a
 * write to a full file system would raise SIGBUS. */
#include "segment.h"
#include "slot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void tensor_segment_open(tensor_segment_key *key)
{
    struct stat about = {0};
    key->process = getpid();
    key->file = open("/dev/shm", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    /* If this fails, no file matches the key. */
    (void)fstat(key->file, &about);
    key->device = about.st_dev;
    key->inode = about.st_ino;
}

/* In another container, the path may lead to a stranger's file. */
static int find(const tensor_segment_key *key)
{
    char path[64];
    struct stat about;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", key->process, key->file);
    const bool found =
        stat(path, &about) == 0 && about.st_dev == key->device && about.st_ino == key->inode;
    return found ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

char *tensor_segment_map(const tensor_segment_key *key, int place, int ranks)
{
    const int file = ranks <= TENSOR_SLOT_BYTES / TENSOR_CONTROL_BYTES ? find(key) : -1;
    if (file < 0)
        return NULL;
    const off_t share = (off_t)TENSOR_SEGMENT_SHARE;
    void *segment = MAP_FAILED;
    if (posix_fallocate(file, place * share, share) == 0)
        segment = mmap(NULL, (size_t)(ranks * share), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return segment == MAP_FAILED ? NULL : segment;
}

void tensor_segment_close(const tensor_segment_key *key)
{
    if (key->file >= 0)
        close(key->file);
}

void tensor_segment_unmap(char *segment, int ranks)
{
    if (segment)
        munmap(segment, (size_t)ranks * TENSOR_SEGMENT_SHARE);
}
