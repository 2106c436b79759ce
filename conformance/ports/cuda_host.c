/* The CUDA port, built against the stand-in in tests/cuda_host. It takes another name and
 * description, so that no report can pass for a run on a GPU. With FROM_PTX, the kernels are those
 * that tests/cuda_ptx translates. */
#include <stdio.h>
#include <tensor/cuda.h>

#ifdef FROM_PTX
#define NAME "cuda-ptx"
#define DESCRIPTION "the CUDA port's PTX emulated on the host, not a GPU"
#else
#define NAME "cuda-host"
#define DESCRIPTION "the CUDA port's source on a host stand-in, not a GPU"
#endif

/* Not CUDA's, or an MPI that supports CUDA would be given these addresses. */
#define DLPACK_EXTENSION 12

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    const tensor_status status =
        tensor_port_cuda()->open(call, index, options, option_count, info, device);
    info->dlpack_type = DLPACK_EXTENSION;
    snprintf(info->description, sizeof info->description, DESCRIPTION);
    return status;
}

static tensor_port table;

__attribute__((constructor)) static void make_table(void)
{
    table = *tensor_port_cuda();
    table.name = NAME;
    table.open = open_device;
}

const tensor_port *tensor_port_entry(void)
{
    return &table;
}
