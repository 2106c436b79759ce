#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(results),       SCENARIO(order),       SCENARIO(buffers),    SCENARIO(large_counts),
    SCENARIO(passing),       SCENARIO(mismatches),  SCENARIO(invalid),    SCENARIO(devices),
    SCENARIO(shortages),     SCENARIO(bad_setting), SCENARIO(fatal),      SCENARIO(timeouts),
    SCENARIO(patience),      SCENARIO(progress),    SCENARIO(laziness),   SCENARIO(churn),
    SCENARIO(limit),         SCENARIO(callbacks),   SCENARIO(threads),    SCENARIO(finalizing),
    SCENARIO(own_libtensor), SCENARIO(spawning),    SCENARIO(outlasting), SCENARIO(exhaustion),
};

int rank, ranks;
char situation[200];
static int errors_handled, last_handled;

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: rank %d: %s is false. %s\n", file, line, rank, what, situation);
    exit(1);
}

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    errors_handled++;
    last_handled = *code;
}

bool failed_with(int code, int error_class, const char *text)
{
    char message[MPI_MAX_ERROR_STRING];
    int its_class, length;
    const int handled = errors_handled;
    errors_handled = 0;
    MPI_Error_class(code, &its_class);
    MPI_Error_string(code, message, &length);
    snprintf(situation, sizeof situation, "Class %d, handled %d times: %.150s", its_class, handled,
             message);
    return handled == 1 && last_handled == code && its_class == error_class &&
           strstr(message, text);
}

MPI_Comm new_comm(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    PMPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

int add_ranks(MPI_Comm comm)
{
    int own, size, sum = -1;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    const int code = MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == (code ? -1 : size * (size - 1) / 2));
    return code;
}

/* START is "plain" for MPI_Init, or "hidden" to start as another profiling tool would. */
int main(int argc, char **argv)
{
    const char *start = getenv("START");
    int level = MPI_THREAD_MULTIPLE;
    if (!start)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    else
        (strcmp(start, "plain") == 0 ? MPI_Init : PMPI_Init)(&argc, &argv);
    CHECK(level == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int word = 1; word < argc; word++) {
        size_t i = 0;
        while (strcmp(scenarios[i].name, argv[word]) != 0)
            CHECK(++i < LENGTH(scenarios));
        scenarios[i].run();
        CHECK(errors_handled == 0);
    }
    MPI_Finalize();
    if (rank == 0)
        printf("passed on %d ranks\n", ranks);
    return 0;
}
