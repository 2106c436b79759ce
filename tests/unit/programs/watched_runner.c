/* Linked into a copy of the runner, this notes which routes and kernels of the CPU port it runs.
 * The file that $WATCHED names gets a line for each, which starts with '+' once any process has run
 * it. The lines are padded with NUL. */
#include "cpu/pool/passes/plan.h"
#include "unit/library/watchers.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINES = 1024, LINE_SIZE = 48, ROUTES = TENSOR_CPU_BY_HALVING + 1 };

const tensor_port *__real_tensor_port_cpu(void), *__wrap_tensor_port_cpu(void);
void __real_tensor_cpu_choose_route(tensor_cpu_plan *plan),
    __wrap_tensor_cpu_choose_route(tensor_cpu_plan *plan);

static char (*lines)[LINE_SIZE];
static int line_count;

static char *next_line(const char *name)
{
    char text[LINE_SIZE];
    if (line_count == LINES)
        abort();
    memcpy(lines[line_count] + 1, text, snprintf(text, sizeof text - 1, " %s\n", name));
    return lines[line_count++];
}

static void open_file(void)
{
    const char *path = getenv("WATCHED");
    const int file = path ? open(path, O_RDWR | O_CREAT, 0666) : -1;
    if (file < 0 || ftruncate(file, (off_t)LINES * LINE_SIZE) ||
        (lines = mmap(NULL, (size_t)LINES * LINE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                      0)) == MAP_FAILED) {
        perror("$WATCHED");
        abort();
    }
    close(file);
    for (int route = 0; route < ROUTES; route++) {
        char name[32];
        snprintf(name, sizeof name, "route %d", route);
        next_line(name);
    }
}

/* Every device has the same instruction set, so all share the first one's tables. */
static tensor_status open_watched(const tensor_port_call *call, int32_t index,
                                  const tensor_option *options, int32_t count,
                                  tensor_port_info *info, void **device)
{
    static tensor_cpu first;
    const tensor_status result =
        __real_tensor_port_cpu()->open(call, index, options, count, info, device);
    if (result)
        return result;
    tensor_cpu *cpu = *device;
    if (!lines) {
        open_file();
        first = *cpu;
        watch_kernels(&first, next_line);
    }
    cpu->combine = first.combine;
    cpu->fold = first.fold;
    cpu->window = first.window;
    cpu->copy = first.copy;
    return TENSOR_OK;
}

const tensor_port *__wrap_tensor_port_cpu(void)
{
    static tensor_port port;
    if (!port.size) {
        port = *__real_tensor_port_cpu();
        port.open = open_watched;
    }
    return &port;
}

void __wrap_tensor_cpu_choose_route(tensor_cpu_plan *plan)
{
    __real_tensor_cpu_choose_route(plan);
    if ((int)plan->route >= ROUTES)
        abort();
    *lines[plan->route] = '+';
}
