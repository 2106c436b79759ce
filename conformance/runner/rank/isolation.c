#include "isolation.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* What a thread computes with. */
typedef struct settings {
    fenv_t floats;
    locale_t locale;
} settings;

static settings of_port;
static int judges_directory = -1, ports_directory = -1; /* The port's is -1 while it is the same. */
static char judges_path[PATH_MAX];
/* Threads share the directory, so it is the port's while any of them is inside the port. */
static pthread_mutex_t crossing = PTHREAD_MUTEX_INITIALIZER;
static int threads_inside;

static settings exchange(const settings *next)
{
    settings last = {.locale = uselocale(next->locale)};
    fegetenv(&last.floats);
    fesetenv(&next->floats);
    return last;
}

static int open_here(void)
{
    const int directory = open(".", O_PATH | O_CLOEXEC);
    if (directory < 0)
        die("cannot open the working directory: %s", strerror(errno));
    return directory;
}

static void go_to(int directory)
{
    if (fchdir(directory))
        die("cannot return to a working directory: %s", strerror(errno));
}

static const char *path_here(char *path)
{
    if (!getcwd(path, PATH_MAX))
        *path = '\0';
    return path;
}

void isolate_judge(void)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        die("cannot make the C locale: %s", strerror(errno));
    of_port.locale = uselocale(plain);
    fegetenv(&of_port.floats);
    fesetenv(FE_DFL_ENV);
    path_here(judges_path);
    judges_directory = open(".", O_PATH | O_CLOEXEC);
}

void isolate_output(report_paths *paths)
{
    const int descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (descriptor < 0 || !(own_output = fdopen(descriptor, "w")))
        die("cannot write to standard output: %s", strerror(errno));
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IOLBF, 0);

    static char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    const char **const reports[] = {&paths->json, &paths->junit, &paths->html};
    for (int i = 0; i < COUNT(reports); i++)
        if (*reports[i] && strcmp(*reports[i], "/dev/stdout") == 0)
            *reports[i] = path;
}

static settings enter_port(void)
{
    pthread_mutex_lock(&crossing);
    if (threads_inside++ == 0 && ports_directory >= 0)
        go_to(ports_directory);
    const settings next = of_port;
    pthread_mutex_unlock(&crossing);
    return exchange(&next);
}

static void return_to_judges_directory(void)
{
    char path[PATH_MAX];
    if (ports_directory >= 0)
        close(ports_directory);
    ports_directory = strcmp(path_here(path), judges_path) != 0 ? open_here() : -1;
    if (ports_directory >= 0)
        go_to(judges_directory);
}

static void leave_port(const settings *outer)
{
    const settings last = exchange(outer);
    pthread_mutex_lock(&crossing);
    of_port = last;
    if (--threads_inside == 0)
        return_to_judges_directory();
    pthread_mutex_unlock(&crossing);
}

/* ---- The table ---- */

static tensor_port real;

typedef const tensor_port_call *call;
typedef tensor_port_buffer buffer;

/* X(entry, result type, parameters, arguments), and Y the same for entries with no result. */
/* clang-format off */
#define ENTRIES(X, Y) \
    X(device_count, tensor_status, (call c, int32_t *n), (c, n)) \
    X(open, tensor_status, \
      (call c, int32_t i, const tensor_option *o, int32_t n, tensor_port_info *info, void **d), \
      (c, i, o, n, info, d)) \
    Y(close, (call c), (c)) \
    X(allocate, tensor_status, (call c, size_t n, void **m), (c, n, m)) \
    Y(release, (call c, void *m), (c, m)) \
    X(upload, tensor_status, (call c, buffer to, const void *from, size_t n), (c, to, from, n)) \
    X(download, tensor_status, (call c, void *to, buffer from, size_t n), (c, to, from, n)) \
    X(copy, tensor_status, (call c, buffer to, void *d, buffer from, size_t n), (c, to, d, from, n)) \
    X(wrap, tensor_status, (call c, void *a, size_t n, void **m), (c, a, n, m)) \
    Y(unwrap, (call c, void *m), (c, m)) \
    X(address, void *, (call c, void *m), (c, m)) \
    X(pinned_allocate, tensor_status, (call c, size_t n, void **a), (c, n, a)) \
    Y(pinned_release, (call c, void *a), (c, a)) \
    X(stream_create, tensor_status, (call c, void *native, void **s), (c, native, s)) \
    Y(stream_destroy, (call c), (c)) \
    X(synchronize, tensor_status, (call c), (c)) \
    X(event_record, tensor_status, (call c, void **e), (c, e)) \
    X(event_poll, tensor_status, (call c, void *e, int32_t *done), (c, e, done)) \
    Y(event_destroy, (call c, void *e), (c, e)) \
    X(elementwise_check, tensor_status, (call c, const tensor_port_elementwise *r), (c, r)) \
    X(elementwise, tensor_status, (call c, const tensor_port_elementwise *r), (c, r)) \
    X(pool_check, tensor_status, (call c, const tensor_port_pool *r), (c, r)) \
    X(pool, tensor_status, (call c, const tensor_port_pool *r), (c, r)) \
    X(reduce_check, tensor_status, (call c, const tensor_port_reduce *r), (c, r)) \
    X(reduce, tensor_status, (call c, const tensor_port_reduce *r), (c, r)) \
    X(group_create, tensor_status, (call c, const tensor_port_group *s, void **g), (c, s, g)) \
    Y(group_destroy, (call c, void *g), (c, g)) \
    X(collective_check, tensor_status, (call c, void *g, const tensor_port_collective *r), \
      (c, g, r)) \
    X(collective_start, tensor_status, \
      (call c, void *g, const tensor_port_collective *r, void **op), (c, g, r, op)) \
    X(collective_poll, tensor_status, (call c, void *g, void *op, int32_t *done), \
      (c, g, op, done)) \
    Y(collective_abort, (call c, void *g, void *op), (c, g, op)) \
    X(side_stream_create, tensor_status, (call c, void **s), (c, s)) \
    X(wait_check, tensor_status, (call c), (c)) \
    X(scratch_allocate, tensor_status, (call c, size_t n, void **m), (c, n, m)) \
    Y(scratch_release, (call c, void *m), (c, m)) \
    X(find_bad_index, tensor_status, (call c, const tensor_port_pool *r, int32_t *f), (c, r, f))
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WITH_RESULT(entry, type, parameters, arguments)                                            \
    static type isolated_##entry parameters                                                        \
    {                                                                                              \
        const settings outer = enter_port();                                                       \
        type result = real.entry arguments;                                                        \
        leave_port(&outer);                                                                        \
        return result;                                                                             \
    }
#define WITHOUT_RESULT(entry, parameters, arguments)                                               \
    static void isolated_##entry parameters                                                        \
    {                                                                                              \
        const settings outer = enter_port();                                                       \
        real.entry arguments;                                                                      \
        leave_port(&outer);                                                                        \
    }
ENTRIES(WITH_RESULT, WITHOUT_RESULT)

#define ONE(...) +1
/* NOLINTEND(bugprone-macro-parentheses) */
_Static_assert(sizeof real ==
                   offsetof(tensor_port, device_count) + (0 ENTRIES(ONE, ONE)) * sizeof real.open,
               "every entry of the table is listed");

const tensor_port *isolate_port(const tensor_port *(*load)(const char *name), const char *name)
{
    const settings outer = enter_port();
    const tensor_port *given = load(name);
    leave_port(&outer);
    if (!given || given->size < offsetof(tensor_port, close))
        return given; /* The library will say what is wrong with it. */

    static tensor_port isolated;
    isolated =
        *(tensor_port *)memcpy(&real, given, given->size < sizeof real ? given->size : sizeof real);
#define REPLACE(entry, ...) isolated.entry = real.entry ? isolated_##entry : NULL;
    ENTRIES(REPLACE, REPLACE)
    return &isolated;
}
