/* One call and its right answer. Built-in cases, random ones and case files all come down to this.
 */
#ifndef CONFORM_PROBLEM_H
#define CONFORM_PROBLEM_H

#include "base/rules.h"
#include "base/sample.h"

/* Where a case puts its tensors. */
typedef enum memory_kind {
    MEMORY_ALIGNED,    /* Dense, on a 256-byte boundary. */
    MEMORY_UNALIGNED,  /* One element past that. */
    MEMORY_PAGE_END,   /* Ending at an unreadable page, or at the end of a device's allocation. */
    MEMORY_PAGE_START, /* Likewise, starting. */
    MEMORY_STRIDED,    /* Gaps between elements and between rows. */
    MEMORY_REVERSED,   /* Column-major, with dimension 0 running backwards. */
    MEMORY_OWNED,      /* Outputs are the library's, and start with the wrong shape. */
    MEMORY_READ_ONLY,  /* Inputs are in pages that cannot be written. */
    MEMORY_BROADCAST, /* An input has a stride of 0 in each dimension along which it is constant. */
    MEMORY_PADDED,    /* Dense rows with gaps between them, as in a slice of a larger tensor. */
    MEMORY_TRANSPOSED, /* The last two dimensions change places. */
    MEMORY_PERMUTED,   /* Dimension 1 is the innermost. */
    MEMORY_MIXED,      /* Each tensor, on each rank, has a kind of its own. */
    MEMORY_ALLOCATED,  /* Every tensor is in memory of the port's, which is freed after the call. */
    MEMORY_COUNT
} memory_kind;

extern const char *const memory_names[];

static const memory_kind memories_1_0[] = {MEMORY_ALIGNED,    MEMORY_UNALIGNED, MEMORY_PAGE_END,
                                           MEMORY_PAGE_START, MEMORY_STRIDED,   MEMORY_REVERSED,
                                           MEMORY_OWNED};

static const memory_kind memories_1_1[] = {MEMORY_READ_ONLY,  MEMORY_BROADCAST, MEMORY_PADDED,
                                           MEMORY_TRANSPOSED, MEMORY_PERMUTED,  MEMORY_MIXED};
/* Dense kinds, which fast paths take and which cost a large case nothing more. */
static const memory_kind dense_memories_1_1[] = {MEMORY_ALIGNED,  MEMORY_ALIGNED,
                                                 MEMORY_ALIGNED,  MEMORY_UNALIGNED,
                                                 MEMORY_PAGE_END, MEMORY_READ_ONLY};

static inline bool is_dense(memory_kind memory)
{
    return memory <= MEMORY_PAGE_START || memory == MEMORY_OWNED || memory == MEMORY_READ_ONLY ||
           memory == MEMORY_ALLOCATED;
}

/* What every problem has. A family's own problem has this as its first member, `base`, and then the
 * arguments of its call. */
typedef struct problem {
    const struct family *family;
    tensor_dtype dtype;
    memory_kind memory;
    int ranks; /* 1, unless the family uses ranks. */

    /* One for each rank. A built-in case may fill in only its own rank's entry of `expect`. */
    sample *inputs, *expect;
    bool expect_error;
    const char *expect_message; /* Part of the error's text, or null. */
    bool exact;                 /* It is judged as under --exact. */
    rule rule; /* What the case is chiefly about, if that does not follow from the rest. */
} problem;

/* Defaults, and absent samples for `ranks` ranks. */
problem problem_new(const struct family *f, tensor_dtype dtype, int ranks);
/* The rule that a wrong value breaks, and all the rules that the problem tests. */
rule problem_rule(const problem *p);
rule_set problem_rules(const problem *p);
/* The size of the largest input or expected result. */
int64_t problem_bytes(const problem *p);

#endif
