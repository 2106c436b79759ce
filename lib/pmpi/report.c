/* The report of what was served and what was passed on. Each rank counts its own calls, so ranks
 * may differ in whether they report. */
#include "dropin.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const dropin_kind_names[DROPIN_KINDS] = {
    [DROPIN_ALLREDUCE] = "MPI_Allreduce",
    [DROPIN_REDUCE] = "MPI_Reduce",
    [DROPIN_REDUCE_SCATTER] = "MPI_Reduce_scatter",
    [DROPIN_REDUCE_SCATTER_BLOCK] = "MPI_Reduce_scatter_block",
    [DROPIN_SCAN] = "MPI_Scan",
    [DROPIN_EXSCAN] = "MPI_Exscan",
};

const char *const dropin_reason_texts[DROPIN_REASONS] = {
    [DROPIN_SERVED] = "served",
    [DROPIN_FAILED] = "failed",
    [DROPIN_INTERCOMM] = "an intercommunicator",
    [DROPIN_ONE_RANK] = "a communicator of one rank",
    [DROPIN_OTHER_WORLD] = "ranks of more than one MPI_COMM_WORLD",
    [DROPIN_LIMIT] = "more communicators than TENSOR_PMPI_COMMS",
    [DROPIN_NO_RESOURCES] = "no memory or MPI communicator to set up with",
    [DROPIN_FINALIZING] = "a first use at the end of MPI_Finalize",
    [DROPIN_OPERATION] = "an operation that libtensor lacks",
    [DROPIN_TYPE] = "a type that libtensor lacks",
    [DROPIN_PAIRING] = "an operation that libtensor lacks for the type",
    [DROPIN_BAD_COUNT] = "an invalid count",
    [DROPIN_BAD_ROOT] = "an invalid root",
    [DROPIN_BAD_BUFFER] = "an invalid buffer",
    [DROPIN_OVERLAP] = "buffers that overlap",
    [DROPIN_DEVICE] = "a buffer that is not in host memory",
    [DROPIN_NO_MEMORY] = "no memory to wrap or copy a buffer",
};

static bool wanted;
static int rank;
static atomic_llong counts[DROPIN_KINDS][DROPIN_REASONS];

void dropin_report_start(void)
{
    const char *text = getenv("TENSOR_PMPI_REPORT");
    if (!text || !*text || strcmp(text, "0") == 0)
        return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const bool all = strcmp(text, "all") == 0;
    wanted = all || rank == 0;
    if (wanted && !all && strcmp(text, "1") != 0)
        fprintf(stderr,
                "libtensor-pmpi: TENSOR_PMPI_REPORT is \"%s\", not 0, 1 or all; taking it as 1\n",
                text);
}

void dropin_count(dropin_kind kind, dropin_reason reason)
{
    if (wanted)
        atomic_fetch_add_explicit(&counts[kind][reason], 1, memory_order_relaxed);
}

/* Each line is one write, so that those of several ranks do not mix. */
void dropin_report_print(void)
{
    if (!wanted)
        return;
    long long served = 0, failed = 0, all = 0;
    for (int kind = 0; kind < DROPIN_KINDS; kind++) {
        served += counts[kind][DROPIN_SERVED];
        failed += counts[kind][DROPIN_FAILED];
        for (int reason = 0; reason < DROPIN_REASONS; reason++) {
            const long long count = counts[kind][reason];
            all += count;
            if (count)
                fprintf(stderr, "libtensor-pmpi: rank %d: %s: %lld %s%s\n", rank,
                        dropin_kind_names[kind], count,
                        reason > DROPIN_FAILED ? "passed on for " : "",
                        dropin_reason_texts[reason]);
        }
    }
    fprintf(stderr, "libtensor-pmpi: rank %d: in all: %lld served, %lld passed on, %lld failed\n",
            rank, served, all - served - failed, failed);
}
