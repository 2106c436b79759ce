/* The options of communicators and of collectives. */
#include "communicator.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An initialiser cannot fail, so a bad variable gives a value that tensor_comm_new() refuses. */
enum { BAD_CHOICE = 99 };

/* An option that is one of a few words. Null follows the last. */
typedef struct choice {
    const char *name, *variable, *words[4];
} choice;

static const choice transports = {"transport", "TENSOR_TRANSPORT", {"auto", "messages"}};
static const choice progresses = {"progress", "TENSOR_PROGRESS", {"auto", "caller"}};
static const choice awares = {"cuda_aware", "TENSOR_CUDA_AWARE", {"auto", "off", "on"}};
static const choice algorithms = {"algorithm", NULL, {"auto", "latency", "bandwidth"}};
static const choice agrees = {"agree", NULL, {"off", "on"}};
static const choice natives = {"native", NULL, {"off", "on"}};

/* Null if there is none. */
static const char *word_for(const choice *option, int64_t value)
{
    return (uint64_t)value < sizeof option->words / sizeof *option->words ? option->words[value]
                                                                          : NULL;
}

static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text ? text : "";
}

static double default_timeout(void)
{
    const char *text = variable("TENSOR_TIMEOUT");
    if (!*text)
        return TENSOR_DEFAULT_TIMEOUT_SECONDS;
    char *end;
    const double seconds = strtod(text, &end);
    return *end || !(seconds > 0) ? NAN : seconds;
}

static int default_choice(const choice *option)
{
    const char *text = variable(option->variable);
    for (int value = 0; option->words[value]; value++)
        if (!*text || strcmp(text, option->words[value]) == 0)
            return value;
    return BAD_CHOICE;
}

void tensor_comm_options_init(tensor_comm_options *options, size_t size)
{
    const tensor_comm_options defaults = {.size = sizeof defaults,
                                          .timeout = default_timeout(),
                                          .agree = true,
                                          .transport = default_choice(&transports),
                                          .chunk_bytes = TENSOR_AUTO,
                                          .progress = default_choice(&progresses),
                                          .cuda_aware = default_choice(&awares)};
    tensor_options_init(options, size, &defaults, sizeof defaults);
}

void tensor_coll_options_init(tensor_coll_options *options, size_t size)
{
    const tensor_coll_options defaults = {.size = sizeof defaults, .prescale = 1, .postscale = 1};
    tensor_options_init(options, size, &defaults, sizeof defaults);
}

static tensor_status check_timeout(double seconds)
{
    return isgreater(seconds, 0)
               ? TENSOR_OK
               : tensor_fail(TENSOR_ERR_ARGUMENT, "timeout %g is not positive", seconds);
}

static tensor_status check_choice(const choice *option, int value)
{
    if (word_for(option, value))
        return TENSOR_OK;
    const bool three = option->words[2] != NULL;
    if (option->variable && value == BAD_CHOICE && default_choice(option) == BAD_CHOICE)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "%s is \"%s\", not %s%s%s or %s", option->variable,
                           variable(option->variable), option->words[0], three ? ", " : "",
                           three ? option->words[1] : "", option->words[1 + three]);
    return tensor_fail(TENSOR_ERR_ARGUMENT, "unknown %s %d", option->name, value);
}

static tensor_status check(const tensor_comm_options *options)
{
    if (isnan(options->timeout) && isnan(default_timeout()))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "TENSOR_TIMEOUT is \"%s\", not a positive number of seconds",
                           variable("TENSOR_TIMEOUT"));
    tensor_status status;
    if ((status = check_choice(&transports, (int)options->transport)) ||
        (status = check_choice(&algorithms, (int)options->algorithm)) ||
        (status = check_choice(&progresses, (int)options->progress)) ||
        (status = check_choice(&awares, (int)options->cuda_aware)))
        return status;
    if (options->chunk_bytes != TENSOR_AUTO && options->chunk_bytes < TENSOR_LINE_BYTES)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "chunk_bytes %" PRId64 " is below %d",
                           options->chunk_bytes, TENSOR_LINE_BYTES);
    return check_timeout(options->timeout);
}

tensor_status tensor_comm_options_read(tensor_comm_options *options,
                                       const tensor_comm_options *given)
{
    tensor_comm_options_init(options, sizeof *options);
    tensor_status status = tensor_options_read(options, sizeof *options, given);
    if (!status)
        status = check(options);
    if (!isgreater(options->timeout, 0))
        options->timeout = TENSOR_DEFAULT_TIMEOUT_SECONDS;
    if (options->chunk_bytes == TENSOR_AUTO)
        options->chunk_bytes = TENSOR_CHUNK_BYTES;
    options->chunk_bytes = tensor_min(options->chunk_bytes, TENSOR_STEP_BYTES) & -TENSOR_LINE_BYTES;
    return status ? status : tensor_device_resolve(&options->device);
}

/* An extension of Open MPI and MPICH. Null where the MPI library lacks it. */
extern int MPIX_Query_cuda_support(void) __attribute__((weak));

/* Before version 5, Open MPI's answer says only how it was built, and not whether the transports
 * that it has chosen can read a GPU's memory. */
static bool answers_truly(void)
{
    static const char name[] = "Open MPI v";
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(version, &length);
    return strncmp(version, name, strlen(name)) != 0 ||
           strtol(version + strlen(name), NULL, 10) >= 5;
}

bool tensor_is_cuda_aware(const tensor_comm_options *options)
{
    if (options->cuda_aware != TENSOR_CUDA_AWARE_AUTO)
        return options->cuda_aware == TENSOR_CUDA_AWARE_ON;
    return MPIX_Query_cuda_support && answers_truly() && MPIX_Query_cuda_support();
}

void tensor_comm_options_list(const tensor_comm_options *options, int64_t *list)
{
    const int64_t values[TENSOR_SHARED_OPTIONS] = {options->agree, options->native,
                                                   options->transport, options->algorithm,
                                                   options->chunk_bytes};
    memcpy(list, values, sizeof values);
}

tensor_status tensor_comm_options_compare(const tensor_comm *comm, const int64_t *first)
{
    static const choice *const choices[TENSOR_SHARED_OPTIONS] = {&agrees, &natives, &transports,
                                                                 &algorithms, NULL};
    int64_t mine[TENSOR_SHARED_OPTIONS];
    tensor_comm_options_list(&comm->options, mine);
    for (int i = 0; i < TENSOR_SHARED_OPTIONS; i++) {
        const choice *option = choices[i];
        if (mine[i] == first[i])
            continue;
        if (!option)
            return tensor_fail(TENSOR_ERR_MISMATCH,
                               "rank %d has chunk_bytes %" PRId64 ", rank 0 has %" PRId64,
                               comm->rank, mine[i], first[i]);
        if (!word_for(option, first[i]))
            return tensor_damaged(0, "the options");
        return tensor_fail(TENSOR_ERR_MISMATCH, "rank %d has %s %s, rank 0 has %s", comm->rank,
                           option->name, word_for(option, mine[i]), word_for(option, first[i]));
    }
    return TENSOR_OK;
}

tensor_status tensor_comm_set_timeout(tensor_comm *comm, double seconds)
{
    if (!comm)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "comm_set_timeout: the communicator is null");
    const tensor_status status = check_timeout(seconds);
    if (!status)
        comm->options.timeout = comm->context->timeout = seconds;
    return tensor_explain(status, "comm_set_timeout");
}
