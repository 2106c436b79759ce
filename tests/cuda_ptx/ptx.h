/* What translated kernels and their runtime share. */
#ifndef CUDA_PTX_H
#define CUDA_PTX_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#else
extern struct {
    unsigned x, y, z;
} gridDim, blockDim, blockIdx, threadIdx;
#endif

/* ---- Modules ---- */

/* The kinds of instruction that are counted apart. translator/forms.py has the same list. */
enum { PTX_OTHER, PTX_PARAMETER, PTX_MOVE, PTX_LONG, PTX_SHARED, PTX_LOCAL, PTX_KINDS };

typedef struct ptx_kernel {
    const char *name;
    void (*run)(const uint64_t *parameters); /* One thread, given the address of each. */
    uint32_t most_threads, static_shared_bytes;
    const uint32_t *parameter_sizes; /* Up to a 0. */
} ptx_kernel;

typedef struct ptx_module {
    const ptx_kernel *kernels; /* Up to one with no name. */
    uint64_t *visits;          /* For each basic block. */
    const uint32_t (*weights)[PTX_KINDS];
    uint32_t blocks;
    struct ptx_module *next;
} ptx_module;

extern ptx_module *ptx_modules;

#define PTX_MODULE(kernels, visits, weights)                                                       \
    __attribute__((constructor)) static void add_module(void)                                      \
    {                                                                                              \
        static ptx_module module = {kernels, visits, weights, sizeof visits / sizeof *visits};     \
        module.next = ptx_modules;                                                                 \
        ptx_modules = &module;                                                                     \
    }

/* Optimising the kernels would take longer than running them does. */
#ifdef __clang__
#define PTX_UNOPTIMISED __attribute__((optnone, noinline))
#else
#define PTX_UNOPTIMISED __attribute__((optimize("O0")))
#endif

/* ---- Memory ---- */

/* Shared addresses are small, and a null one is invalid. Static variables come first. */
enum { PTX_SHARED_START = 1024, PTX_POISON = 0xff };
extern uint64_t ptx_shared_origin; /* The generic address of shared address 0. */
extern uint32_t ptx_dynamic_shared;

typedef enum ptx_access { PTX_LOAD, PTX_STORE, PTX_ATOMIC, PTX_ACCESSES } ptx_access;

/* Each returns where to make the access. After a fault, that is a harmless place. `site` tells
 * apart the instructions of a module. */
void *ptx_global(uint64_t address, uint32_t bytes, ptx_access access, uint32_t site);
void *ptx_generic(uint64_t address, uint32_t bytes, ptx_access access, uint32_t site);
void *ptx_shared(uint32_t address, uint32_t bytes);
void *ptx_aligned(uint64_t address, uint32_t bytes);
bool ptx_is_shared(const void *address);

void ptx_copy(uint32_t to, uint64_t from, uint32_t bytes, uint32_t bytes_read, uint32_t site);
void ptx_commit(void);
void ptx_wait(uint32_t groups_left);

/* ---- Threads ---- */

typedef enum ptx_shuffle_mode { PTX_up, PTX_down, PTX_bfly, PTX_idx } ptx_shuffle_mode;
typedef enum ptx_reduction { PTX_add, PTX_min, PTX_max, PTX_and, PTX_or, PTX_xor } ptx_reduction;

uint32_t ptx_lane(void);
/* Returns how many threads of the block voted true. */
uint32_t ptx_barrier(uint32_t barrier, bool vote);
uint32_t ptx_ballot(bool vote, uint32_t mask);
bool ptx_is_uniform(bool vote, uint32_t mask);
int64_t ptx_reduce(ptx_reduction reduction, int64_t value, uint32_t mask);
/* Bit 32 of the result says whether the source lane was in range. */
uint64_t ptx_shuffle(ptx_shuffle_mode mode, uint32_t a, uint32_t b, uint32_t c, uint32_t mask);
void ptx_trap(void);

#ifdef __cplusplus
}
#endif

#endif
