/* Which algorithms a communicator may use. A call takes the first that suits it, so the last of
 * each list must suit every call. */
#include "algorithms.h"

static const tensor_coll_algorithm *const library[] = {&tensor_subtrees, &tensor_grid_algorithm,
                                                       &tensor_owners, &tensor_pairwise};
static const tensor_coll_algorithm *const port[] = {&tensor_offload};

void tensor_algorithms_install(tensor_comm *comm)
{
    comm->algorithms = comm->offloaded ? port : library;
    comm->native = comm->options.native && !comm->offloaded ? &tensor_native : NULL;
}
