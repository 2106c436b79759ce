/* When preloaded, makes MPI_Ibarrier fail with an error that nothing else in a test gives. */
#include <mpi.h>

int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    (void)comm;
    *request = MPI_REQUEST_NULL;
    return MPI_ERR_TOPOLOGY;
}
