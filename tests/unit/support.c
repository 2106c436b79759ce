#include "support.h"

#include "runner/launch/mpi_environment.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char directory[] = "/tmp/tensor-test-XXXXXX";
static char *output;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void clean_up(void)
{
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void enter_directory(void)
{
    static bool entered;
    if (entered)
        return;
    entered = true;
    cr_assert(mkdtemp(directory) && chdir(directory) == 0);
    atexit(clean_up);
    allow_any_launch();
    /* Open MPI jobs that start together race to create one session directory. */
    setenv("TMPDIR", directory, 1);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 0);
    setenv("OMPI_MCA_btl_tcp_if_include", "lo", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("I_MPI_FABRICS", "shm", 0);
    setenv("I_MPI_HYDRA_IFACE", "lo", 0);
    /* Criterion's own variable would make a nested test program think itself a worker. */
    unsetenv("BXFI_MAP");
}

command shell(const char *format, ...)
{
    enter_directory();
    char *text, *line;
    va_list arguments;
    va_start(arguments, format);
    cr_assert(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    cr_assert(asprintf(&line, "exec 2>&1 </dev/null; %s", text) >= 0);
    FILE *pipe = popen(line, "r");
    cr_assert(pipe);
    free(text);
    free(line);

    free(output);
    size_t size;
    FILE *sink = open_memstream(&output, &size);
    for (int c; (c = getc(pipe)) != EOF;)
        putc(c, sink);
    fclose(sink);
    const int status = pclose(pipe);
    return (command){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output};
}

void write_file(const char *name, const char *text)
{
    enter_directory();
    FILE *file = fopen(name, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
