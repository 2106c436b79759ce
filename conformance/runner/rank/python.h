/* Ports in Python. The interpreter takes the place of a worker's process, and loads the runner as a
 * library. So it finds its own packages and their libraries exactly as it does for any script. */
#ifndef CONFORM_PYTHON_H
#define CONFORM_PYTHON_H

#include "runner/options.h"
#include "runner/outcome.h"

/* What ports/python/tensor_conform/bridge.py makes of a port's file. */
typedef struct python_port {
    tensor_port table;
    const char *profile; /* Its own choice, or null. */
    /* Writes the traceback of the exception that the library's `error` tells of, or "". */
    void (*traceback)(const char *error, char *text, size_t size);
    const struct tensor_peer *peer; /* Null unless it is a peer of the benchmark. */
} python_port;

/* Returns null after writing the cause. */
typedef const python_port *python_loader(const char *path, char *cause, size_t size);

/* Set if an interpreter has loaded the runner. */
extern python_loader *load_from_python;

bool is_python_port(const char *name);
/* Whether it is one of those that come with the suite. */
bool is_built_in_python_port(const char *name);
/* The file of such a port, and a file of the suite's Python. The caller frees them. */
char *python_port_path(const char *name);
char *python_file(const char *name);
const char *python_interpreter(const port_choice *choice);

/* Dies unless the options that are for Python suit the port. */
void check_python_options(const run_options *o);
/* Starts the same command again in this process, inside the interpreter. */
_Noreturn void become_python(const run_options *o);
/* For a driver. A launcher may put its own folder first in the PATH of its ranks, where the
 * system's Python would hide that of the user's environment. This lets become_python() undo that.
 */
void hand_down_path(void);
/* Dies with the cause. */
const python_port *python_port_load(const char *name);

#endif
