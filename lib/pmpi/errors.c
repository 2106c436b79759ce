/* Errors, as codes of MPI's classes that carry libtensor's messages. */
#include "dropin.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* MPI cannot take a code back, so each class has this many, which are used in turn. */
enum { CODES_PER_CLASS = 16, MOST_CLASSES = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct supply {
    int error_class;
    unsigned used;
    int codes[CODES_PER_CLASS];
} supplies[MOST_CLASSES];

/* The class itself, if MPI gives no code. */
static int code_for(int error_class, const char *message)
{
    pthread_mutex_lock(&lock);
    struct supply *supply = supplies;
    while (supply->used && supply->error_class != error_class)
        supply++;
    supply->error_class = error_class;
    int *slot = &supply->codes[supply->used++ % CODES_PER_CLASS];
    const bool made = (*slot || !PMPI_Add_error_code(error_class, slot)) &&
                      !PMPI_Add_error_string(*slot, message);
    const int code = made ? *slot : error_class;
    pthread_mutex_unlock(&lock);
    return code;
}

#ifdef MPICH
extern int MPIR_Err_create_code(int last, int fatal, const char *function, int line,
                                int error_class, const char *generic, const char *format, ...)
    __attribute__((weak));
#endif

/* MPICH 4.0 gives some other text for a code that was added to one of its own classes. The function
 * that it exports for its I/O library makes a code with both. */
static int mended(int code, int error_class, const char *message)
{
#ifdef MPICH
    char text[MPI_MAX_ERROR_STRING];
    int length;
    PMPI_Error_string(code, text, &length);
    if (MPIR_Err_create_code && strcmp(text, message) != 0)
        return MPIR_Err_create_code(MPI_SUCCESS, 0, "libtensor", 0, error_class, "**other", "%s",
                                    message);
#endif
    (void)error_class, (void)message;
    return code;
}

int dropin_raise(const dropin_call *call, int error_class, const char *format, ...)
{
    char message[MPI_MAX_ERROR_STRING - 1];
    const int start =
        snprintf(message, sizeof message, "libtensor in %s: ", dropin_kind_names[call->kind]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + start, sizeof message - (size_t)start, format, arguments);
    va_end(arguments);

    /* As it aborts, MPI may lose its own message. */
    MPI_Errhandler handler;
    PMPI_Comm_get_errhandler(call->comm, &handler);
    if (handler == MPI_ERRORS_ARE_FATAL)
        fprintf(stderr, "%s\n", message);
    PMPI_Errhandler_free(&handler);

    const int code = mended(code_for(error_class, message), error_class, message);
    PMPI_Comm_call_errhandler(call->comm, code);
    return code;
}

int dropin_class_of(tensor_status status)
{
    return status == TENSOR_ERR_MISMATCH   ? MPI_ERR_NOT_SAME
           : status == TENSOR_ERR_ARGUMENT ? MPI_ERR_ARG
                                           : MPI_ERR_OTHER;
}
