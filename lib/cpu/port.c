/* The CPU port's table, its options, and the choice of instruction set. */
#include "config.h"
#include "core/float_mode.h"
#include "cpu/ops/ops.h"
#include "cpu/pool/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/tensor.h>
#ifdef TENSOR_CPU_HAVE_AVX2
#include <cpuid.h>
#endif

enum { MAX_THREADS = 1024, DLPACK_CPU = 1 };

/* From the least to the best. No machine has both NEON and AVX2. */
enum { BASELINE, NEON, AVX2, AVX512, ISA_COUNT };

#define KERNELS(isa, bytes)                                                                        \
    {                                                                                              \
        &tensor_cpu_combine_##isa, &tensor_cpu_fold_##isa, &tensor_cpu_window_##isa,               \
            &tensor_cpu_copy_##isa, bytes, 1                                                       \
    }

static const char *const isa_names[ISA_COUNT] = {"baseline", "neon", "avx2", "avx512"};
static const tensor_cpu isa_kernels[ISA_COUNT] = {
    [BASELINE] = KERNELS(baseline, 16),
#ifdef TENSOR_CPU_HAVE_NEON
    [NEON] = KERNELS(neon, 16),
#endif
#ifdef TENSOR_CPU_HAVE_AVX2
    [AVX2] = KERNELS(avx2, 32),
#endif
#ifdef TENSOR_CPU_HAVE_AVX512
    [AVX512] = KERNELS(avx512, 64),
#endif
};

/* A bit for each set that was built and that this machine runs. There is no branch on the machine
 * here or below, so that coverage is the same on all of them. */
static unsigned usable_sets(void)
{
    unsigned sets = 1u << BASELINE;
#ifdef TENSOR_CPU_HAVE_NEON
    sets |= 1u << NEON;
#endif
#ifdef TENSOR_CPU_HAVE_AVX2
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    __builtin_cpu_init();
    sets |= (unsigned)(!!__builtin_cpu_supports("avx2") & !!(ecx & bit_F16C)) << AVX2;
#endif
#ifdef SIMD_INTRINSICS /* AVX-512 is emulated with AVX2. */
    sets |= (sets >> AVX2) << AVX512;
#elif defined(TENSOR_CPU_HAVE_AVX512)
    sets |= (unsigned)(!!__builtin_cpu_supports("avx512bw") & !!__builtin_cpu_supports("avx512dq") &
                       !!__builtin_cpu_supports("avx512vl"))
            << AVX512;
#endif
    return sets;
}

/* An option's text, and where it came from, for messages. */
typedef struct setting {
    const char *name, *value;
} setting;

static tensor_status refuse(const tensor_port_call *call, setting given, const char *expected)
{
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s is \"%.200s\", but must be %s", given.name,
             given.value, expected);
    return TENSOR_ERR_ARGUMENT;
}

static tensor_status read_isa(const tensor_port_call *call, setting given, int *isa)
{
    int cap = ISA_COUNT - 1;
    while (given.value && *given.value && strcmp(given.value, isa_names[cap]) != 0)
        if (--cap < 0)
            return refuse(call, given, "baseline, neon, avx2 or avx512");
    *isa = 31 - __builtin_clz(usable_sets() & ((2u << cap) - 1));
    return TENSOR_OK;
}

static tensor_status read_threads(const tensor_port_call *call, setting given, int *threads)
{
    if (!given.value || !*given.value)
        return TENSOR_OK;
    char *end;
    const long count = strtol(given.value, &end, 10);
    if (*end || count < 1 || count > MAX_THREADS)
        return refuse(call, given, "a number from 1 to 1024");
#ifdef _OPENMP
    *threads = (int)count;
#else
    *threads = 1;
#endif
    return TENSOR_OK;
}

static tensor_status read_options(const tensor_port_call *call, const tensor_option *options,
                                  int32_t count, int *isa, int *threads)
{
    setting isa_text = {"TENSOR_ISA", getenv("TENSOR_ISA")};
    setting threads_text = {"TENSOR_THREADS", getenv("TENSOR_THREADS")};
    for (int32_t i = 0; i < count; i++) {
        const setting given = {options[i].key, options[i].value};
        const bool is_isa = strcmp(given.name, "isa") == 0;
        if (!is_isa && strcmp(given.name, "threads") != 0)
            return refuse(call, (setting){"an option's key", given.name}, "isa or threads");
        if (*given.value)
            *(is_isa ? &isa_text : &threads_text) = given;
    }
    const tensor_status status = read_isa(call, isa_text, isa);
    return status ? status : read_threads(call, threads_text, threads);
}

static tensor_status open_cpu(const tensor_port_call *call, int32_t index,
                              const tensor_option *options, int32_t option_count,
                              tensor_port_info *info, void **device)
{
    (void)index;
    int isa = BASELINE, threads = 1;
    const tensor_status status = read_options(call, options, option_count, &isa, &threads);
    if (status)
        return status;
    tensor_cpu *cpu = malloc(sizeof *cpu);
    if (!cpu) {
        snprintf(call->message, TENSOR_MESSAGE_SIZE, "out of memory for the CPU device");
        return TENSOR_ERR_MEMORY;
    }
    *cpu = isa_kernels[isa];
    cpu->threads = threads;
    *device = cpu;

    info->flags = TENSOR_PORT_HOST_MEMORY | TENSOR_PORT_STRIDES | TENSOR_PORT_LIBRARY_COLLECTIVES;
    info->dlpack_type = DLPACK_CPU;
    snprintf(info->description, sizeof info->description, "%s, %d thread%s", isa_names[isa],
             threads, threads == 1 ? "" : "s");
    return TENSOR_OK;
}

static void close_cpu(const tensor_port_call *call)
{
    free(call->device);
}

/* Each entry that computes does so in the default floating-point mode. */
#define IN_DEFAULT_MODE(entry)                                                                     \
    static tensor_status entry(const tensor_port_call *call, const tensor_port_##entry *request)   \
    {                                                                                              \
        const tensor_float_mode mode = tensor_float_mode_enter();                                  \
        const tensor_status status = tensor_cpu_##entry(call, request);                            \
        tensor_float_mode_leave(mode);                                                             \
        return status;                                                                             \
    }
IN_DEFAULT_MODE(elementwise)
IN_DEFAULT_MODE(pool)
IN_DEFAULT_MODE(reduce)

const tensor_port *tensor_port_cpu(void)
{
    static const tensor_port port = {
        .size = sizeof port,
        .major = TENSOR_PORT_MAJOR,
        .minor = TENSOR_PORT_MINOR,
        .name = "cpu",
        .open = open_cpu,
        .close = close_cpu,
        .elementwise = elementwise,
        .pool = pool,
        .reduce = reduce,
    };
    return &port;
}
