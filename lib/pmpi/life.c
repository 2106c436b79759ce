/* The start and the end of MPI. */
#include "dropin.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

static _Atomic enum { BEFORE, RUNNING, ENDING } stage;
static double timeout;

double dropin_timeout(void)
{
    return timeout;
}

/* No call here is non-blocking, so none needs libtensor's thread. */
void dropin_options(tensor_comm_options *options)
{
    const char *text = getenv("TENSOR_TIMEOUT");
    tensor_comm_options_init(options, sizeof *options);
    options->progress = TENSOR_PROGRESS_CALLER;
    if (!text || !*text)
        options->timeout = INFINITY;
}

static int finish(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    dropin_report_print();
    dropin_engines_finish();
    stage = ENDING;
    return MPI_SUCCESS;
}

/* libtensor calls MPI_Comm_free from in here, which must not start the drop-in again. */
static _Thread_local bool starting;

static void start(void)
{
    tensor_comm_options options;
    int key;
    starting = true;
    dropin_options(&options);
    /* The first served call reports a bad value. */
    timeout = isnan(options.timeout) ? INFINITY : options.timeout;
    dropin_types_start();
    dropin_memory_start();
    dropin_report_start();
    dropin_engines_start();
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
    starting = false;
    stage = RUNNING;
}

/* If another tool has taken MPI_Init, the drop-in starts with the first call that it sees. */
bool dropin_is_running(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (stage == RUNNING)
        return true;
    int started = 0, ended = 0;
    PMPI_Initialized(&started);
    PMPI_Finalized(&ended);
    if (!started || ended || starting)
        return false;
    pthread_once(&once, start);
    return true;
}

int MPI_Init(int *argc, char ***argv)
{
    const int code = PMPI_Init(argc, argv);
    dropin_is_running();
    return code;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    const int code = PMPI_Init_thread(argc, argv, required, provided);
    dropin_is_running();
    return code;
}
