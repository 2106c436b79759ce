/* The rows of tensor_allreduce_exact. A size is that of a rank's input. The peer is what a program
 * would do instead: a plain loop over its own rows, and then MPI_Allreduce. */
#include "bench/bench.h"

#include "base/hash.h"
#include "negate.h"
#include "reference/tally.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/comm.h>

/* A rank's values repeat after so many, which keeps the check of a long column quick. */
enum { PERIOD = 65521 };

typedef struct kind {
    const char *prefix;
    bool is_wide; /* One row of f32, and not one column of f64. */
    int spread;   /* Values from -1 to 1 are scaled by powers of 2 from -spread to spread. */
    int64_t least, most;
} kind;

static const kind kinds[] = {
    {"more.allreduce_exact.f64.scalar", false, 0, 8, 8},
    {"more.allreduce_exact.f64.column", false, 0, 1 << 14, 1 << 26},
    {"more.allreduce_exact.f64.spread", false, 1000, 1 << 14, 1 << 26},
    {"more.allreduce_exact.f32.wide", true, 0, 1 << 10, 1 << 24},
};

typedef struct row {
    char name[64];
    const kind *kind;
    tensor_comm *comm;
    int64_t rows, width;
    tensor_t *input, *output;           /* On the port's device. */
    tensor_t *peer_input, *peer_output; /* On the host. Where ours are too, they are the same. */
    void *from, *to;
    negation ours, peers;
} row;

static void must(const row *r, tensor_status status)
{
    if (status)
        die("%s: %s", r->name, tensor_last_error());
}

/* ---- The calls ---- */

static void run_ours(void *context)
{
    const row *r = context;
    must(r, tensor_allreduce_exact(r->comm, r->output, r->input, TENSOR_SUM, NULL, NULL));
}

static void run_plain(void *context)
{
    const row *r = context;
    if (r->kind->is_wide) {
        MPI_Allreduce(r->from, r->to, (int)r->width, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        return;
    }
    const double *column = r->from;
    double sum = 0;
    for (int64_t at = 0; at < r->rows; at++)
        sum += column[at];
    const double own = sum; /* The loop would store a sum whose address is taken. */
    MPI_Allreduce(&own, r->to, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* Comparing the rest of a column with itself reads it at the speed of memory. */
static void run_floor(void *context)
{
    const row *r = context;
    const size_t out = tensor_nbytes(r->peer_output), rest = tensor_nbytes(r->peer_input) - out;
    int (*volatile const compare)(const void *, const void *, size_t) = memcmp;
    memcpy(r->to, r->from, out);
    compare((char *)r->from + out, (char *)r->from + out, rest);
}

static void rewrite_ours(void *context)
{
    row *r = context;
    must(r, negate(&r->ours));
}

static void rewrite_peers(void *context)
{
    row *r = context;
    must(r, negate(&r->peers));
}

/* ---- Setting up ---- */

static double value(const kind *k, int rank, int64_t at)
{
    const uint64_t bits = hash_mix((uint64_t)rank * PERIOD + (uint64_t)at % PERIOD + 1);
    const int power = (int)(hash_mix(bits) % (2 * k->spread + 1)) - k->spread;
    const double x = ldexp((double)(int64_t)bits, power - 63);
    return k->is_wide ? (float)x : x;
}

static void make_pair(const row *r, tensor_t **ours, tensor_t **peers, int dims,
                      const int64_t *shape)
{
    const tensor_dtype dtype = r->kind->is_wide ? TENSOR_F32 : TENSOR_F64;
    must(r, tensor_new(ours, port.device, dtype, dims, shape));
    must(r, port.info->flags & TENSOR_PORT_HOST_MEMORY
                ? tensor_reshape(peers, *ours, dims, shape)
                : tensor_new(peers, NULL, dtype, dims, shape));
}

static void make_tensors(row *r, int64_t bytes)
{
    r->rows = r->kind->is_wide ? 1 : bytes / 8;
    r->width = r->kind->is_wide ? bytes / 4 : 1;
    make_pair(r, &r->input, &r->peer_input, 2, (int64_t[]){r->rows, r->width});
    make_pair(r, &r->output, &r->peer_output, 1, &r->width);
    r->from = tensor_data(r->peer_input);
    r->to = tensor_data(r->peer_output);
    for (int64_t at = 0; at < r->rows * r->width; at++)
        if (r->kind->is_wide)
            ((float *)r->from)[at] = (float)value(r->kind, world_rank(), at);
        else
            ((double *)r->from)[at] = value(r->kind, world_rank(), at);
    must(r, tensor_copy(r->input, r->peer_input));
    r->ours = negation_of(&r->input, 1, port.device);
    r->peers = negation_of(&r->peer_input, 1, NULL);
}

/* Each rank compares its share of the columns with the reference's exact sums. */
static void verify(row *r)
{
    must(r, tensor_fill(r->output, NAN));
    run_ours(r);
    must(r, tensor_copy(r->peer_output, r->output));
    tally *total = allocate(sizeof *total);
    for (int64_t column = world_rank(); column < r->width; column += world_size()) {
        for (int rank = 0; rank < world_size(); rank++)
            for (int64_t at = 0; at < r->rows && at < PERIOD; at++)
                tally_add(total, value(r->kind, rank, at + column),
                          (r->rows - at + PERIOD - 1) / PERIOD);
        const long double sum = tally_take(total, 1, 63);
        if (r->kind->is_wide ? ((float *)r->to)[column] != (float)sum
                             : *(double *)r->to != (double)sum)
            die("%s: rank %d's output is not the exact sum", r->name, world_rank());
    }
    free(total);
    const uint64_t own = hash_bytes(r->to, tensor_nbytes(r->peer_output));
    uint64_t first = own;
    world_broadcast(&first, sizeof first, 0);
    if (own != first)
        die("%s: rank %d's output differs from rank 0's", r->name, world_rank());
}

static void measure(const run_options *o, row *r, int64_t bytes)
{
    tensor_comm_options settings;
    tensor_comm_options_init(&settings, sizeof settings);
    settings.device = port.device;
    must(r, tensor_comm_new(&r->comm, MPI_COMM_WORLD, &settings));
    make_tensors(r, bytes);
    verify(r);
    bench_measure(
        o, &(bench_row){.name = r->name,
                        .sides = {[OURS] = {run_ours, rewrite_ours},
                                  [PEER] = {has_peer(o, "mpi") ? run_plain : NULL, rewrite_peers},
                                  [FLOOR] = {run_floor, rewrite_peers}},
                        .context = r,
                        .on_all_ranks = true,
                        .bytes = bytes});
    tensor_t *const all[] = {r->input, r->output, r->peer_input, r->peer_output};
    for (int i = 0; i < COUNT(all); i++)
        tensor_free(all[i]);
    negation_free(&r->ours);
    negation_free(&r->peers);
    tensor_comm_free(r->comm);
}

bool bench_exact(const run_options *o, bool run)
{
    bool any = false;
    for (const kind *k = kinds; k < kinds + COUNT(kinds); k++)
        for (int64_t bytes = k->least; bytes <= k->most; bytes *= 4) {
            row r = {.kind = k};
            bench_name(r.name, sizeof r.name, k->prefix, bytes);
            if (!bench_selects(o, r.name, bytes))
                continue;
            any = true;
            if (run && bench_fits(r.name, bytes, !(port.info->flags & TENSOR_PORT_HOST_MEMORY)))
                measure(o, &r, bytes);
        }
    return any;
}
