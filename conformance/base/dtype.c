#include "dtype.h"

#include "util.h"

#include <float.h>
#include <strings.h>
#include <tensor/tensor.h>

#define DTYPE_ROW(type, ...) [type] = {__VA_ARGS__},
const dtype_traits dtype_table[DTYPE_COUNT] = {DTYPE_LIST(DTYPE_ROW)};

/* The enum has no count to check the table's length by, but a switch must name every enumerator. */
#define DTYPE_CASE(type, ...) case type:
__attribute__((unused)) static void every_type_is_listed(tensor_dtype dtype)
{
    switch (dtype) {
        DTYPE_LIST(DTYPE_CASE)
        break;
    }
}

const tensor_dtype declared_dtypes[4] = {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64};

tensor_dtype accumulator_of(const tensor_port_info *info, tensor_dtype dtype)
{
    for (int i = 0; i < COUNT(declared_dtypes); i++)
        if (declared_dtypes[i] == dtype)
            return info->accumulators[i];
    return dtype_table[dtype].accumulator;
}

int find_dtype(const char *name)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (strcasecmp(name, tensor_dtype_name(dtype)) == 0)
            return dtype;
    return -1;
}
