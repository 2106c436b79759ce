/* comm-test SCENARIO[=ARGUMENT]...: tests of the collectives that need more than a case of the
 * suite can give, such as a view of MPI's traffic or of the allocator. Run it under mpirun. */
#include "scenarios.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"sweep", sweep},
    {"type", type},
    {"scans", scans},
    {"stress", stress},
    {"native", native},
    {"threads", threads},
    {"requests", requests},
    {"splits", splits},
    {"mismatches", mismatches},
    {"bad-arguments", bad_arguments},
    {"bad-options", bad_options},
    {"p2p", p2p},
    {"many-sends", many_sends},
    {"timeouts", timeouts},
    {"absentees", absentees},
    {"mpi-errors", mpi_errors},
    {"cut-link", cut_link},
    {"transport", transport},
    {"crash", crash},
    {"traffic", traffic},
    {"place", place},
    {"placements", placements},
    {"partial-results", partial_results},
    {"many-hosts", many_hosts},
    {"host-traffic", host_traffic},
    {"scratch", scratch},
    {"allocations", allocations},
    {"devices", devices},
    {"offloading", offloading},
    {"old-ports", old_ports},
    {"late-messages", late_messages},
    {"exhaustion", exhaustion},
    {"create-late", create_late},
    {"roll-calls", roll_calls},
    {"damage", damage},
    {"damaged-hosts", damaged_hosts},
    {"progress", progress},
    {"progress-thread", progress_thread},
    {"fused", fused},
    {"float-modes", float_modes},
    {"read-only", read_only},
    {"exact", exact},
    {"exact-failures", exact_failures},
    {"limbs", limbs},
};

static void run(const char *word)
{
    const size_t length = strcspn(word, "=");
    argument = word + length + (word[length] == '=');
    for (int i = 0; i < COUNT(scenarios); i++) {
        if (strlen(scenarios[i].name) != length || strncmp(word, scenarios[i].name, length) != 0)
            continue;
        scenarios[i].run();
        free_kept();
        meet();
        if (rank == 0)
            printf("%s passed on %d ranks\n", word, ranks);
        return;
    }
    CHECK(false, "there is no scenario %s", word);
}

int main(int argc, char **argv)
{
    tensor_comm *comm;
    const tensor_status too_early = tensor_comm_new(&comm, MPI_COMM_WORLD, NULL);

    int level = MPI_THREAD_SINGLE;
    for (int i = 1; i < argc; i++)
        if (strstr(argv[i], "thread"))
            level = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    REFUSED(too_early, "MPI is not initialised");
    CHECK(argc > 1, "usage: comm-test SCENARIO[=ARGUMENT]...");
    for (int i = 1; i < argc; i++)
        run(argv[i]);

    /* A communicator may outlive MPI, as it does in a destructor. */
    comm = open_comm(NULL);
    MPI_Finalize();
    tensor_comm_free(comm);
    return tensor_comm_new(&comm, MPI_COMM_WORLD, NULL) != TENSOR_ERR_ARGUMENT;
}
