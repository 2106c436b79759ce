#include "watchers.h"

#include "cpu/kernels/copy.h"
#include "cpu/kernels/fold/fold.h"
#include "cpu/kernels/window.h"

#include <assert.h>
#include <stdio.h>

static tensor_cpu_combine_kernels combine_table;
static tensor_cpu_fold_kernels fold_table;
static tensor_cpu_window_kernels window_table;
static tensor_cpu_copy_kernels copy_table;

/* clang-format off */
#define EIGHT(X, kind, n) X(kind, n##0) X(kind, n##1) X(kind, n##2) X(kind, n##3) \
                          X(kind, n##4) X(kind, n##5) X(kind, n##6) X(kind, n##7)
#define SIXTY_FOUR(X, kind, n) \
    EIGHT(X, kind, n##0) EIGHT(X, kind, n##1) EIGHT(X, kind, n##2) EIGHT(X, kind, n##3) \
    EIGHT(X, kind, n##4) EIGHT(X, kind, n##5) EIGHT(X, kind, n##6) EIGHT(X, kind, n##7)
#define IN_OCTAL(X, kind) SIXTY_FOUR(X, kind, 00) SIXTY_FOUR(X, kind, 01) \
                          SIXTY_FOUR(X, kind, 02) SIXTY_FOUR(X, kind, 03)
/* clang-format on */
enum { WATCHERS = 256 };

typedef tensor_cpu_combine combine_job;
typedef tensor_cpu_fold fold_job;
typedef tensor_cpu_windows window_job;
typedef tensor_cpu_power power_job;
typedef tensor_cpu_matrix transpose_job;
typedef tensor_cpu_rows rows_job;

#define WATCHER(kind, n)                                                                           \
    static void kind##_watcher_##n(const kind##_job *job)                                          \
    {                                                                                              \
        *kind##_marks[n] = '+';                                                                    \
        real_##kind[n](job);                                                                       \
    }
#define NAME(kind, n) kind##_watcher_##n,

/* Defines watch_KIND(), which puts a watcher in the place of each kernel of a row. */
#define WATCH(kind)                                                                                \
    static int kind##_count;                                                                       \
    static char *kind##_marks[WATCHERS];                                                           \
    static tensor_cpu_##kind##_kernel real_##kind[WATCHERS];                                       \
    IN_OCTAL(WATCHER, kind)                                                                        \
    static void watch_##kind(tensor_cpu_##kind##_kernel *row, int number, int length,              \
                             mark_for_kernel *mark_for)                                            \
    {                                                                                              \
        static const tensor_cpu_##kind##_kernel watchers[WATCHERS] = {IN_OCTAL(NAME, kind)};       \
        for (int i = 0; i < length; i++) {                                                         \
            if (!row[i])                                                                           \
                continue;                                                                          \
            const int n = kind##_count++;                                                          \
            assert(n < WATCHERS);                                                                  \
            char name[40];                                                                         \
            snprintf(name, sizeof name, #kind "[%d][%d]", number, i);                              \
            kind##_marks[n] = mark_for(name);                                                      \
            real_##kind[n] = row[i];                                                               \
            row[i] = watchers[n];                                                                  \
        }                                                                                          \
    }
WATCH(combine)
WATCH(fold)
WATCH(window)
WATCH(power)
WATCH(transpose)
WATCH(rows)

void watch_kernels(tensor_cpu *cpu, mark_for_kernel *mark_for)
{
    tensor_cpu_window_kernel *const window_rows[] = {window_table.argmax, window_table.spread,
                                                     window_table.lp, window_table.lp_gradient};
    enum { WINDOW_ROWS = sizeof window_rows / sizeof *window_rows };
    _Static_assert(sizeof window_table == (WINDOW_ROWS + 1) * sizeof window_table.power,
                   "every row of the window table is watched");
    _Static_assert(sizeof fold_table == sizeof fold_table.by &&
                       sizeof combine_table == sizeof combine_table.by &&
                       sizeof copy_table == 2 * sizeof copy_table.transpose +
                                                sizeof copy_table.fill + sizeof copy_table.convert,
                   "every member of the other tables is watched");
    combine_table = *cpu->combine;
    fold_table = *cpu->fold;
    window_table = *cpu->window;
    copy_table = *cpu->copy;
    combine_count = fold_count = window_count = power_count = transpose_count = rows_count = 0;
    for (int dtype = 0; dtype < TENSOR_DTYPE_COUNT; dtype++)
        watch_combine(combine_table.by[dtype], dtype, TENSOR_CPU_REDUCTIONS, mark_for);
    for (int kind = 0; kind < TENSOR_CPU_KIND_COUNT; kind++)
        watch_fold(fold_table.by[kind], kind, TENSOR_CPU_FORM_COUNT, mark_for);
    for (int i = 0; i < WINDOW_ROWS; i++)
        watch_window(window_rows[i], i, TENSOR_DTYPE_COUNT, mark_for);
    watch_power(window_table.power, 0, TENSOR_DTYPE_COUNT, mark_for);
    for (int size = 0; size < TENSOR_CPU_SIZES; size++) {
        watch_transpose(copy_table.transpose[size], size, TENSOR_CPU_DIRECTIONS, mark_for);
        watch_transpose(copy_table.transpose_few[size], TENSOR_CPU_SIZES + size,
                        TENSOR_CPU_DIRECTIONS, mark_for);
    }
    watch_rows(copy_table.fill, 0, TENSOR_CPU_SIZES, mark_for);
    watch_rows(&copy_table.convert, 1, 1, mark_for);
    cpu->copy = &copy_table;
    cpu->combine = &combine_table;
    cpu->fold = &fold_table;
    cpu->window = &window_table;
}
