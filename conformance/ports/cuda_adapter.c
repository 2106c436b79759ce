#include "cuda_adapter.h"

#include <stdio.h>
#include <string.h>

tensor_port adapter_table(const char *name)
{
    tensor_port table = *tensor_port_cuda();
    table.name = name;
    table.elementwise = NULL;
    table.pool = NULL;
    table.reduce = NULL;
    table.find_bad_index = NULL;
    return table;
}

void adapter_describe(tensor_port_info *info, const char *library, long version)
{
    const size_t used = strlen(info->description);
    snprintf(info->description + used, sizeof info->description - used, ", %s %ld", library,
             version);
    info->flags = 0;
}

tensor_status adapter_enter(const tensor_port_call *call)
{
    return adapter_check(call, cudaSetDevice(tensor_cuda_call_index(call)), "cudaSetDevice");
}

tensor_status adapter_fail(const tensor_port_call *call, tensor_status status, const char *what,
                           const char *why)
{
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s: %s", what, why);
    return status;
}

tensor_status adapter_refuse(const tensor_port_call *call, const char *what)
{
    return adapter_fail(call, TENSOR_ERR_UNSUPPORTED, what, "the library has no such operation");
}

tensor_status adapter_check(const tensor_port_call *call, cudaError_t error, const char *what)
{
    return error ? adapter_fail(call, TENSOR_ERR_DEVICE, what, cudaGetErrorString(error))
                 : TENSOR_OK;
}
