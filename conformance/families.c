/* The families that this program knows. */
#include "base/hash.h"
#include "kernels/pool/pool.h"
#include "kernels/tensor/tensor_ops.h"
#include "mpi/collective.h"

const family *const families[] = {&tensor_family, &collective_family, &pool_family, NULL};

const family *draw_family(uint64_t *hash, bool has_ranks)
{
    static const family *const families_1_0[] = {&tensor_family, &collective_family,
                                                 &collective_family, &pool_family, &pool_family};
    const family *drawn = ONE_OF(hash, families_1_0);
    return drawn->uses_ranks && !has_ranks ? &pool_family : drawn;
}
