/* The names of types and reductions, and the compile-time checks of the table in dtype.h. */
#include "dtype.h"

#include <tensor/tensor.h>

#define CHECK_ORDER(type, ...)                                                                     \
    _Static_assert((int)TENSOR_ROW_##type == (int)TENSOR_##type,                                   \
                   "the row of " #type " is out of the enum's order");
TENSOR_DTYPES(CHECK_ORDER)

/* port.h stands alone, so two of its functions repeat what the table says. Their results are not
 * constant expressions, but the optimiser folds them, and the build fails if this call remains. */
#if defined(__OPTIMIZE__) && !defined(__clang_analyzer__)
void tensor_port_h_disagrees(void) __attribute__((
    error("tensor_dtype_size() or tensor_port_partial_size() disagrees with core/dtype.h")));

#define CHECK_SIZES(type, name, size, kind, accumulator, ...)                                      \
    agrees = tensor_dtype_size(TENSOR_##type) == (size) &&                                         \
             tensor_port_partial_size(TENSOR_##type, TENSOR_SUM) ==                                \
                 tensor_dtype_size(TENSOR_##accumulator) &&                                        \
             (!tensor_dtype_is_float(TENSOR_##type) ||                                             \
              tensor_port_partial_size(TENSOR_##type, TENSOR_AVG) ==                               \
                  tensor_dtype_size(TENSOR_##accumulator));                                        \
    if (__builtin_constant_p(agrees) && !agrees)                                                   \
        tensor_port_h_disagrees();

__attribute__((used, flatten, no_profile_instrument_function)) static void check_sizes(void)
{
    bool agrees;
    TENSOR_DTYPES(CHECK_SIZES)
}
#endif

const char *tensor_dtype_name(tensor_dtype dtype)
{
    return tensor_dtype_is_valid(dtype) ? tensor_dtypes[dtype].name : NULL;
}

const char *tensor_reduction_name(tensor_reduction reduction)
{
    switch (reduction) {
    case TENSOR_SUM: return "sum";
    case TENSOR_PROD: return "prod";
    case TENSOR_MIN: return "min";
    case TENSOR_MAX: return "max";
    case TENSOR_AVG: return "avg";
    case TENSOR_AND: return "and";
    case TENSOR_OR: return "or";
    case TENSOR_XOR: return "xor";
    }
    return NULL;
}
