/* What served calls give, against a model of the reference order. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum call { ALLREDUCE, REDUCE, SCATTER, SCATTER_BLOCK, SCAN, EXSCAN, CALLS } call;
typedef enum form { SIGNED, UNSIGNED, FLOAT, TRUTH } form;
typedef enum action { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, ACTIONS } action;

enum { ARITHMETIC = 0xf, LOGICAL = 0x7 << LAND, BITWISE = 0x7 << BAND, ALL = 0x3ff };
enum { MOST_RANKS = 8, GUARD = 16, UNTOUCHED = 0x5a };

typedef struct type {
    const char *name;
    MPI_Datatype handle;
    form form;
    int actions, lanes;
} type;

typedef struct problem {
    call call;
    type type;
    action action;
    int count;
    bool in_place;
    int send_shift, receive_shift; /* From an aligned address. */
} problem;

/* One lane. An integer's bits are extended by its sign. */
typedef struct value {
    uint64_t bits;
    double real;
} value;

static MPI_Op op_of(action which)
{
    return (MPI_Op[]){MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                      MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR}[which];
}

static int lane_size(const problem *p)
{
    int size;
    MPI_Type_size(p->type.handle, &size);
    return size / p->type.lanes;
}

/* Floats span many powers of two, so that each order of addition rounds differently. */
static value input(const problem *p, int size, int from, int index)
{
    uint64_t hash = (uint64_t)(index * MOST_RANKS + from + 1) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
    hash ^= hash >> 32;
    const int unused = 64 - 8 * size;
    const double real = (double)(int64_t)hash / 0x1p63 * (1 << hash % 13);
    if (p->type.form == FLOAT)
        return (value){.real = size == 4 ? (float)real : real};
    if (p->type.form == TRUTH || hash % 3 == 0)
        return (value){.bits = p->type.form == TRUTH && hash % 3};
    return (value){.bits = p->type.form == SIGNED ? (uint64_t)((int64_t)hash >> unused)
                                                  : hash >> unused};
}

static value combine(const problem *p, int size, value a, value b)
{
    const bool less = p->type.form == FLOAT    ? a.real < b.real
                      : p->type.form == SIGNED ? (int64_t)a.bits < (int64_t)b.bits
                                               : a.bits < b.bits;
    const double real = p->action == SUM ? a.real + b.real : a.real * b.real;
    const double rounded = size == 4 ? (float)real : real;
    switch (p->action) {
    case SUM: return (value){a.bits + b.bits, rounded};
    case PROD: return (value){a.bits * b.bits, rounded};
    case MIN: return less ? a : b;
    case MAX: return less ? b : a;
    case LAND:
    case BAND: return (value){.bits = a.bits & b.bits};
    case LOR:
    case BOR: return (value){.bits = a.bits | b.bits};
    default: return (value){.bits = a.bits ^ b.bits};
    }
}

static value tree(const problem *p, int size, int first, int count, int index)
{
    if (count == 1) {
        const value leaf = input(p, size, first, index);
        return 1 << p->action & LOGICAL ? (value){.bits = leaf.bits != 0} : leaf;
    }
    int left = 1;
    while (2 * left < count)
        left *= 2;
    return combine(p, size, tree(p, size, first, left, index),
                   tree(p, size, first + left, count - left, index));
}

static void store(const problem *p, int size, char *to, value from)
{
    const float single = (float)from.real;
    const void *bits = p->type.form != FLOAT ? (void *)&from.bits
                       : size == 4           ? (const void *)&single
                                             : &from.real;
    memcpy(to, bits, (size_t)size);
}

static int make(const problem *p, const void *send, void *receive, const int *counts, bool by_mpi)
{
#define CALL(name, ...) (by_mpi ? P##name : (name))(send, receive, __VA_ARGS__, MPI_COMM_WORLD)
    MPI_Op op = op_of(p->action);
    MPI_Datatype handle = p->type.handle;
    switch (p->call) {
    case ALLREDUCE: return CALL(MPI_Allreduce, p->count, handle, op);
    case REDUCE: return CALL(MPI_Reduce, p->count, handle, op, ranks - 1);
    case SCATTER: return CALL(MPI_Reduce_scatter, counts, handle, op);
    case SCATTER_BLOCK: return CALL(MPI_Reduce_scatter_block, p->count, handle, op);
    case SCAN: return CALL(MPI_Scan, p->count, handle, op);
    default: return CALL(MPI_Exscan, p->count, handle, op);
    }
}

/* Returns whether this rank has the model's bits, and no other byte has changed. */
static bool solve(const problem *p, bool by_mpi)
{
    snprintf(situation, sizeof situation, "Call %d, %s, action %d, count %d, in place %d", p->call,
             p->type.name, p->action, p->count, p->in_place);
    CHECK(ranks <= MOST_RANKS);
    const int size = lane_size(p), lanes = p->type.lanes;
    const bool scatters = p->call == SCATTER || p->call == SCATTER_BLOCK;
    int counts[MOST_RANKS] = {0}, total = 0, first = 0;
    for (int peer = 0; peer < (scatters ? ranks : 1); peer++) {
        counts[peer] = p->call == SCATTER ? p->count * ((peer + 2) % 3) : p->count;
        first += peer < rank && scatters ? counts[peer] : 0;
        total += counts[peer];
    }
    const int givers = p->call == SCAN ? rank + 1 : p->call == EXSCAN ? rank : ranks;
    const bool ignored = p->call == REDUCE && rank != ranks - 1, in_place = p->in_place && !ignored;
    const int own = ignored || !givers ? 0 : counts[scatters ? rank : 0];

    /* The send buffer and then the receive buffer, with guards around each. */
    const size_t half = (size_t)total * lanes * size / 8 * 8 + 3 * GUARD;
    char *memory = malloc(2 * half), *expected = malloc(2 * half);
    CHECK(memory && expected);
    memset(memory, UNTOUCHED, 2 * half);
    char *send = memory + GUARD + p->send_shift,
         *receive = memory + half + GUARD + p->receive_shift;
    for (int i = 0; i < total * lanes; i++)
        store(p, size, (in_place ? receive : send) + i * size, input(p, size, rank, i));
    memcpy(expected, memory, 2 * half);
    for (int i = 0; i < own * lanes; i++)
        store(p, size, expected + (receive - memory) + i * size,
              tree(p, size, 0, givers, first * lanes + i));

    /* A buffer that a rank does not use may be null. */
    const bool needed = own || (in_place && total) || by_mpi || p->count % 2;
    REACHES_MPI(by_mpi, make(p,
                             in_place ? MPI_IN_PLACE
                             : total  ? send
                                      : NULL,
                             needed ? receive : NULL, counts, by_mpi));
    const bool right = memcmp(memory, expected, 2 * half) == 0;
    free(memory);
    free(expected);
    return right;
}

#define TYPE(handle, form, actions) ((type){#handle, handle, form, actions, 1})
#define COMPLEX(handle) ((type){#handle, handle, FLOAT, 1 << SUM, 2})

void results(void)
{
    MPI_Datatype real_kind, integer_kind, complex_kind;
    MPI_Type_create_f90_real(12, MPI_UNDEFINED, &real_kind);
    MPI_Type_create_f90_integer(4, &integer_kind);
    MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &complex_kind);
    const type types[] = {
        TYPE(MPI_FLOAT, FLOAT, ARITHMETIC),
        TYPE(MPI_DOUBLE, FLOAT, ARITHMETIC),
        TYPE(MPI_REAL, FLOAT, ARITHMETIC),
        TYPE(MPI_DOUBLE_PRECISION, FLOAT, ARITHMETIC),
        TYPE(MPI_REAL4, FLOAT, ARITHMETIC),
        TYPE(MPI_REAL8, FLOAT, ARITHMETIC),
        TYPE(MPI_INT, SIGNED, ALL),
        TYPE(MPI_LONG, SIGNED, ALL),
        TYPE(MPI_LONG_LONG, SIGNED, ALL),
        TYPE(MPI_INT64_T, SIGNED, ALL),
        TYPE(MPI_INT32_T, SIGNED, ALL),
        TYPE(MPI_INT16_T, SIGNED, ALL),
        TYPE(MPI_INT8_T, SIGNED, ALL),
        TYPE(MPI_SHORT, SIGNED, ALL),
        TYPE(MPI_SIGNED_CHAR, SIGNED, ALL),
        TYPE(MPI_UNSIGNED, UNSIGNED, ALL),
        TYPE(MPI_UNSIGNED_LONG, UNSIGNED, ALL),
        TYPE(MPI_UNSIGNED_LONG_LONG, UNSIGNED, ALL),
        TYPE(MPI_UINT64_T, UNSIGNED, ALL),
        TYPE(MPI_UINT32_T, UNSIGNED, ALL),
        TYPE(MPI_UINT16_T, UNSIGNED, ALL),
        TYPE(MPI_UINT8_T, UNSIGNED, ALL),
        TYPE(MPI_UNSIGNED_SHORT, UNSIGNED, ALL),
        TYPE(MPI_UNSIGNED_CHAR, UNSIGNED, ALL),
        TYPE(MPI_AINT, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_OFFSET, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_COUNT, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_INTEGER, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_INTEGER1, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_INTEGER2, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_INTEGER4, SIGNED, ARITHMETIC | BITWISE),
        TYPE(MPI_INTEGER8, SIGNED, ARITHMETIC | BITWISE),
        COMPLEX(MPI_C_FLOAT_COMPLEX),
        COMPLEX(MPI_C_DOUBLE_COMPLEX),
        COMPLEX(MPI_CXX_FLOAT_COMPLEX),
        COMPLEX(MPI_CXX_DOUBLE_COMPLEX),
        COMPLEX(MPI_COMPLEX),
        COMPLEX(MPI_DOUBLE_COMPLEX),
        COMPLEX(MPI_COMPLEX8),
        COMPLEX(MPI_COMPLEX16),
        TYPE(MPI_C_BOOL, TRUTH, LOGICAL),
        TYPE(MPI_CXX_BOOL, TRUTH, LOGICAL),
        TYPE(MPI_LOGICAL, TRUTH, LOGICAL),
        TYPE(MPI_BYTE, UNSIGNED, BITWISE),
        TYPE(real_kind, FLOAT, ARITHMETIC),
        TYPE(integer_kind, SIGNED, ARITHMETIC | BITWISE),
        COMPLEX(complex_kind),
    };
    for (size_t t = 0; t < LENGTH(types); t++)
        for (action a = 0; a < ACTIONS; a++)
            for (int i = 0; i < 2 * CALLS && types[t].actions & 1 << a; i++)
                CHECK(solve(&(problem){i / 2, types[t], a, 13, i % 2, 0, 0}, false));
}

/* The data must tell the reference order from MPI's, which takes five ranks under MPICH. */
void order(void)
{
    int mpi_agrees = true;
    for (call c = 0; c < CALLS; c++) {
        const problem p = {c, TYPE(MPI_FLOAT, FLOAT, ALL), SUM, 30001, false, 0, 0};
        CHECK(solve(&p, false));
        mpi_agrees &= solve(&p, true);
    }
    PMPI_Allreduce(MPI_IN_PLACE, &mpi_agrees, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    CHECK(!mpi_agrees);
}

/* Empty, short and long, and aligned on some ranks only. */
void buffers(void)
{
    const problem bases[] = {{.type = TYPE(MPI_DOUBLE, FLOAT, ALL), .action = SUM},
                             {.type = COMPLEX(MPI_C_DOUBLE_COMPLEX), .action = SUM},
                             {.type = TYPE(MPI_INT, SIGNED, ALL), .action = LXOR}};
    const int counts[] = {0, 1, 2, 32, 33, 5000};
    for (size_t b = 0; b < LENGTH(bases); b++)
        for (size_t n = 0; n < LENGTH(counts); n++)
            for (int i = 0; i < 4 * CALLS; i++) {
                problem p = bases[b];
                p.call = i / 4;
                p.count = counts[n];
                p.in_place = i % 2;
                p.send_shift = i & 2 ? rank % 2 * 3 : 0;
                p.receive_shift = i & 2 ? (rank + 1) % 3 : 0;
                CHECK(solve(&p, false));
            }

    /* One address and count, with one type after another. */
    union {
        float real[2];
        int whole;
    } cell = {.whole = 3};
    SERVED(MPI_Allreduce(MPI_IN_PLACE, &cell, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK(cell.whole == 3 * ranks);
    cell.real[0] = cell.real[1] = 1;
    SERVED(MPI_Allreduce(MPI_IN_PLACE, &cell, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD));
    SERVED(MPI_Allreduce(MPI_IN_PLACE, &cell, 1, MPI_C_FLOAT_COMPLEX, MPI_SUM, MPI_COMM_WORLD));
    CHECK(cell.real[0] == ranks * ranks && cell.real[1] == ranks);
    /* An ignored buffer may be anything, even the send buffer. */
    int one = 1, sum = 0;
    SERVED(MPI_Reduce(&one, rank ? &one : &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD));
    CHECK(one == 1 && sum == (rank ? 0 : ranks));
}

/* The forms of MPI 4, also mixed with the older ones in one call. */
void large_counts(void)
{
#if MPI_VERSION >= 4
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Count counts[MOST_RANKS];
    int ones[2 * MOST_RANKS], out[2] = {0};
    for (int i = 0; i < 2 * MOST_RANKS; i++) {
        ones[i] = 1 + i;
        counts[i / 2] = i < 2 ? 2 : 1;
    }
    SERVED(rank ? MPI_Allreduce_c(ones, out, 1, MPI_INT, MPI_SUM, world)
                : MPI_Allreduce(ones, out, 1, MPI_INT, MPI_SUM, world));
    CHECK(out[0] == ranks);
    SERVED(MPI_Reduce_c(ones + 1, out, 1, MPI_INT, MPI_SUM, 1, world));
    CHECK(out[0] == (rank == 1 ? 2 * ranks : ranks));
    SERVED(MPI_Reduce_scatter_c(ones, out, counts, MPI_INT, MPI_SUM, world));
    CHECK(out[0] == ranks * (rank ? rank + 2 : 1));
    SERVED(MPI_Reduce_scatter_block_c(ones, out, 2, MPI_INT, MPI_SUM, world));
    CHECK(out[1] == ranks * (2 * rank + 2));
    SERVED(MPI_Scan_c(ones, out, 1, MPI_INT, MPI_SUM, world));
    CHECK(out[0] == rank + 1);
    SERVED(MPI_Exscan_c(ones, out, 1, MPI_INT, MPI_SUM, world));
    CHECK(out[0] == (rank ? rank : 1));
    long double wide = 1;
    PASSED_ON(MPI_Allreduce_c(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, world));
    CHECK(wide == ranks);
#endif
}
