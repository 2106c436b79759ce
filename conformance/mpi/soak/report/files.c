/* Puts a soak's reports in their files, so that a reader or a kill never finds half of one. */
#include "content.h"
#include "soak_report.h"

#include "runner/report/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SYMLINKS 40
/* More digits than a timing has would double the size of the file. */
#define LINK_DIGITS 6

typedef struct contents {
    char *bytes;
    size_t size;
} contents;

static void put_lines(FILE *file, const json_t *records)
{
    size_t i;
    const json_t *entry;
    json_array_foreach (records, i, entry) {
        const bool is_host = strcmp(member_text(entry, "type"), "host") == 0;
        json_dumpf(entry, file, JSON_COMPACT | JSON_REAL_PRECISION(is_host ? LINK_DIGITS : 15));
        putc('\n', file);
    }
}

static int directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Where the path's symbolic links lead, though nothing may be there yet. Null if that cannot be
 * replaced: a pipe, a device, or a process's open file. The caller frees it. */
static char *replaceable_file(const char *path)
{
    char *place = format_text("%s", path), link[PATH_MAX];
    for (int i = 0; i < MOST_SYMLINKS && is_file(place); i++) {
        const ssize_t length = readlink(place, link, sizeof link);
        if (length < 0)
            return place;
        if (strncmp(place, "/proc/", 6) == 0)
            break;
        char *next = format_text("%.*s%.*s", *link == '/' ? 0 : directory_length(place), place,
                                 (int)length, link);
        free(place);
        place = next;
    }
    free(place);
    return NULL;
}

static bool is_own_output(const char *path)
{
    struct stat file, own;
    return stat(path, &file) == 0 && fstat(fileno(output()), &own) == 0 &&
           file.st_dev == own.st_dev && file.st_ino == own.st_ino;
}

static void write_directly(const char *path, const char *mode, contents c)
{
    FILE *file = fopen(path, mode);
    if (!file)
        die("cannot write %s: %s", path, strerror(errno));
    fwrite(c.bytes, 1, c.size, file);
    markup_close(file, path);
}

/* Only root may give a file away, but others may still keep its group. */
static bool copy_permissions(int descriptor, const char *from)
{
    struct stat old;
    if (stat(from, &old))
        return true;
    const bool is_owned =
        fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
    return fchmod(descriptor, old.st_mode & 0777) == 0 && is_owned;
}

/* Returns false if the directory does not allow it, or the file's permissions would be lost. */
static bool replace(const char *path, const char *target, contents c)
{
    /* A process's id is not enough, since another host may have it too. */
    uint64_t token = (uint64_t)getpid();
    if (getrandom(&token, sizeof token, 0) < 0 || (access(target, W_OK) && errno != ENOENT))
        return false;
    char *draft = format_text("%.*s.soak-%016" PRIx64, directory_length(target), target, token);
    FILE *file = fopen(draft, "wxe");
    int error = file || errno == EACCES || errno == EPERM || errno == EROFS ? 0 : errno;
    bool is_done = file && copy_permissions(fileno(file), target);
    if (is_done &&
        (fwrite(c.bytes, 1, c.size, file) < c.size || fflush(file) || fsync(fileno(file))))
        error = errno;
    if (file && fclose(file))
        error = errno;
    is_done = is_done && !error && rename(draft, target) == 0;
    if (file && !is_done)
        unlink(draft);
    free(draft);
    if (error)
        die("cannot write %s: %s", path, strerror(error));
    return is_done;
}

static void write_report(const char *path, void (*put)(FILE *, const json_t *),
                         const json_t *records, bool is_last)
{
    char *target = path && !is_own_output(path) ? replaceable_file(path) : NULL;
    if (!path || (!target && !is_last))
        return;
    contents c;
    FILE *memory = open_memstream(&c.bytes, &c.size);
    if (!memory)
        die("out of memory for %s", path);
    put(memory, records);
    markup_close(memory, path);
    if (!target && is_own_output(path)) { /* Opened again, it would have a second position. */
        fwrite(c.bytes, 1, c.size, output());
        finish_output();
    } else if (!target || !replace(path, target, c)) {
        write_directly(path, target ? "we" : "ae", c);
    }
    free(c.bytes);
    free(target);
}

void write_last_soak_files(const json_t *records, const report_paths *paths)
{
    write_report(paths->json, put_lines, records, true);
    write_report(paths->html, put_soak_page, records, true);
}

void soak_write_files(const json_t *records, const report_paths *paths)
{
    const bool is_last =
        member_flag(json_array_get(records, json_array_size(records) - 1), "final");
    write_report(paths->json, put_lines, records, is_last);
    write_report(paths->html, put_soak_page, records, is_last);
}
