#include "memory_limit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void lower_to(int64_t *limit, uint64_t bytes)
{
    if (bytes < (uint64_t)*limit)
        *limit = (int64_t)bytes;
}

/* A file that is missing, or says "max", sets no limit. */
static void lower_by_file(int64_t *limit, const char *path)
{
    char text[32], *end;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(text, sizeof text, file)) {
        const uint64_t bytes = strtoull(text, &end, 10);
        if (end != text)
            lower_to(limit, bytes);
    }
    fclose(file);
}

/* A line is "number:controllers:/group". Version 2 names no controllers, and has one hierarchy. In
 * a container the group's own directory may be the top one. */
static void lower_by_group(int64_t *limit, const char *root, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group)
        return;
    *group++ = '\0';
    if (*controllers && !strstr(controllers, "memory"))
        return;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%s/%s", root, controllers, group,
                 *controllers ? "memory.limit_in_bytes" : "memory.max");
        lower_by_file(limit, path);
    }
}

int64_t memory_limit(const char *root)
{
    int64_t limit = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    struct rlimit own;
    if (getrlimit(RLIMIT_AS, &own) == 0)
        lower_to(&limit, own.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &own) == 0)
        lower_to(&limit, own.rlim_cur);

    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    while (groups && fgets(line, sizeof line, groups))
        lower_by_group(&limit, root, line);
    if (groups)
        fclose(groups);
    return limit;
}
