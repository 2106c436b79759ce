/* An MPI program that tests the drop-in. Its arguments name scenarios, which run in turn. */
#ifndef PMPI_HARNESS_H
#define PMPI_HARNESS_H

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

/* The call succeeds, and MPI's own reductions are called so many times. */
#define REACHES_MPI(times, call)                                                                   \
    do {                                                                                           \
        const long passed_before = spy.passed;                                                     \
        CHECK((call) == MPI_SUCCESS);                                                              \
        CHECK(spy.passed == passed_before + (times));                                              \
    } while (0)
#define SERVED(call) REACHES_MPI(0, call)
#define PASSED_ON(call) REACHES_MPI(1, call)
/* The call gives its code to the handler once, and returns it. */
#define FAILS(call, error_class, text) CHECK(failed_with(call, error_class, text))

extern int rank, ranks;
extern char situation[200]; /* Printed if a check fails. */

_Noreturn void give_up(const char *file, int line, const char *what);
bool failed_with(int code, int error_class, const char *text);
/* A duplicate of MPI_COMM_WORLD whose handler counts errors and returns. */
MPI_Comm new_comm(void);
/* An allreduce whose result is checked. Returns its code. */
int add_ranks(MPI_Comm comm);

/* spy.c stands between the drop-in and the libraries below it. */
extern struct spy {
    atomic_long passed, duplicated, segments;
    /* Faults. */
    bool no_memory, no_shared_memory, no_creation, no_duplicate, no_votes;
    /* Memory that the CPU cannot touch, except inside MPI's own allreduce. */
    void *device;
} spy;
/* The clock gains a second at so many readings, and then the file "leapt" appears. */
extern _Thread_local int clock_leaps;

void results(void), order(void), buffers(void), large_counts(void);
void passing(void), mismatches(void), invalid(void), devices(void), shortages(void);
void bad_setting(void), fatal(void), timeouts(void), patience(void), progress(void);
void laziness(void), churn(void), limit(void), callbacks(void), threads(void), finalizing(void);
void own_libtensor(void), spawning(void), outlasting(void), exhaustion(void);

#endif
