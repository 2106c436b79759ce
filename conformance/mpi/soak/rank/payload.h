/* The data of a call. It follows from the call's seed, so that a receiver can check it alone, in a
 * time that does not grow with the number of ranks. */
#ifndef CONFORM_SOAK_PAYLOAD_H
#define CONFORM_SOAK_PAYLOAD_H

#include "base/dtype.h"
#include "mpi/soak/plan/round.h"

typedef struct soak_call {
    operation op;
    tensor_dtype dtype; /* u8, or for a sum f32, f64 or i32. */
    int64_t block;      /* The elements that one rank has for another. */
    int rank, ranks, root;
    bool blocking;
    uint64_t seed;
} soak_call;

static inline int element_bytes(const soak_call *c)
{
    return dtype_table[c->dtype].size;
}

/* In elements. 0 if this rank has none. */
int64_t input_count(const soak_call *c);
int64_t output_count(const soak_call *c);

void fill_input(const soak_call *c, void *input);
/* Adds what is wrong with one block of the output to `d`, and returns how many elements are. */
int64_t check_block(const soak_call *c, const void *output, int block, damage *d);
/* The rank that a block of the output comes from, or NOBODY for a sum. */
int origin_of(const soak_call *c, int block);

#endif
