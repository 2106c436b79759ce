#include "python.h"

#include "base/files.h"
#include "world.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "tensor-conform.so"

python_loader *load_from_python;

bool is_built_in_python_port(const char *name)
{
    return strcmp(name, "torch") == 0 || strcmp(name, "onnxruntime") == 0;
}

bool is_python_port(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return is_built_in_python_port(name) || (suffix && strcmp(suffix, ".py") == 0);
}

char *python_file(const char *name)
{
    return locate_part("ports/python", "../share/" PACKAGE "/python", PYTHON_DIR, name);
}

char *python_port_path(const char *name)
{
    if (!is_built_in_python_port(name))
        return format_text("%s", name);
    char *file = format_text("tensor_conform/%s_port.py", name), *path = python_file(file);
    free(file);
    return path;
}

const char *python_interpreter(const port_choice *choice)
{
    return choice->python ? choice->python : "python3";
}

void check_python_options(const run_options *o)
{
    if (o->port.python && !is_python_port(o->port.name) && o->command != COMMAND_BENCH)
        die("--python needs a port in Python: --port torch, onnxruntime or FILE.py");
    if (o->command == COMMAND_BENCH && is_python_port(o->port.name))
        die("bench cannot time a port in Python");
}

/* The file that this program has MPI from, or "" if it has none, or has it linked in. */
static const char *mpi_library(void)
{
    Dl_info found;
    void *function = mpi_version() ? dlsym(RTLD_NEXT, "PMPI_Init") : NULL;
    return function && dladdr(function, &found) ? found.dli_fname : "";
}

#define USERS_PATH "TENSOR_CONFORM_PATH"

void hand_down_path(void)
{
    const char *path = getenv("PATH");
    if (path)
        setenv(USERS_PATH, path, 1);
}

void become_python(const run_options *o)
{
    const char *path = o->worker ? getenv(USERS_PATH) : NULL;
    if (path)
        setenv("PATH", path, 1);
    const char *start[] = {python_interpreter(&o->port), python_file("host.py"),
                           locate_part(".", "../lib/" PACKAGE, RUNNER_DIR, LIBRARY), mpi_library(),
                           program_path()};
    const char **words = allocate((COUNT(start) + o->argc + 1) * sizeof *words);
    memcpy(words, start, sizeof start);
    memcpy(words + COUNT(start), o->argv, o->argc * sizeof *words);
    flush_everything();
    execvp(*words, (char **)words);
    die("cannot run %s: %s; --python names the interpreter, such as ENVIRONMENT/bin/python", *words,
        strerror(errno));
}

const python_port *python_port_load(const char *name)
{
    char *path = python_port_path(name), cause[1024] = "";
    const python_port *loaded = load_from_python(path, cause, sizeof cause);
    if (!loaded)
        die("cannot load %s as a port: %s", name, cause);
    free(path);
    return loaded;
}
