/* What the library needs in order to run under SMPI, where all ranks take turns on one thread. The
 * linker's --wrap sends the library's calls here. */
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <stdbool.h>
#include <time.h>

#define WRAPPER(type, name, ...)                                                                   \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type wrap_##name(__VA_ARGS__)

/* ---- Time ---- */

WRAPPER(int, clock_gettime, clockid_t clock, struct timespec *now)
{
    (void)clock;
    const double seconds = simgrid_get_clock();
    *now = (struct timespec){(time_t)seconds, (long)(1e9 * (seconds - floor(seconds)))};
    return 0;
}

/* A poll takes no simulated time, so a waiting rank must sleep for the clock to move. It sleeps for
 * at most 1/32 of its wait so far, or 0.06 us: a long wait then takes few polls, and ends only a
 * little late. Ranks wake at round times, which the simulator handles together. */
WRAPPER(void, tensor_backoff, double idle, bool may_sleep)
{
    (void)may_sleep;
    const double tick = exp2(floor(log2(fmax(idle / 32, 1e-7)))), now = simgrid_get_clock();
    sg_actor_sleep_for(tick * floor(now / tick + 1.25) - now);
}

/* ---- Cores ---- */

WRAPPER(int, sched_getaffinity, pid_t process, size_t bytes, cpu_set_t *cores)
{
    (void)process;
    CPU_ZERO_S(bytes, cores);
    for (int core = 0; core < sg_host_core_count(sg_host_self()); core++)
        CPU_SET_S(core, bytes, cores);
    return 0;
}

/* ---- Making and freeing a communicator, which is not timed ----
 *
 * In SMPI's non-blocking collectives, every rank sends to every other at once: a million messages
 * on 1,024 ranks. The blocking ones have proper algorithms. */

WRAPPER(int, MPI_Iallreduce, const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
        MPI_Comm comm, MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_Allreduce(from, to, count, type, op, comm);
}

WRAPPER(int, MPI_Iallgather, const void *from, int sent, MPI_Datatype sent_type, void *to,
        int received, MPI_Datatype received_type, MPI_Comm comm, MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_Allgather(from, sent, sent_type, to, received, received_type, comm);
}

WRAPPER(int, MPI_Ibcast, void *data, int count, MPI_Datatype type, int root, MPI_Comm comm,
        MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_Bcast(data, count, type, root, comm);
}

/* SMPI 3.32 leaves `done` unset for a null request whose status is ignored. */
int real_test(MPI_Request *request, int *done, MPI_Status *status) __asm__("__real_MPI_Test");
WRAPPER(int, MPI_Test, MPI_Request *request, int *done, MPI_Status *status)
{
    *done = *request == MPI_REQUEST_NULL;
    return real_test(request, done, status);
}

/* ---- Probes ---- */

/* Each poll of the library's also probes for a roll call, and that is most of the simulator's work.
 * MPI allows a probe to miss a message, so long as a later one finds it. */
int real_probe(int source, int tag, MPI_Comm comm, int *found,
               MPI_Status *status) __asm__("__real_MPI_Iprobe");
WRAPPER(int, MPI_Iprobe, int source, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    static unsigned probes;
    *found = 0;
    return ++probes % 61 ? MPI_SUCCESS : real_probe(source, tag, comm, found, status);
}
