! The drop-in from Fortran, on three ranks. BINDING is 1 for mpif.h, 2 for mpi and 3 for mpi_f08.
program reductions
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING == 3
  type(MPI_Comm) :: comm
#else
  integer :: comm
#endif
  integer, parameter :: n = 3000
  integer :: rank, error, code, length, i, whole(6), pair(2), least(2)
  integer(8) :: long(1)
  real :: single(n, 0:2), sums(n)
  double precision :: double(1), before(1)
  complex(8) :: turn(1)
  logical :: truths(2)
  character(MPI_MAX_ERROR_STRING) :: message

#if BINDING == 2
  call MPI_Init_thread(MPI_THREAD_FUNNELED, i, error)
  call check(i >= MPI_THREAD_FUNNELED, 'init_thread')
#else
  call MPI_Init(error)
#endif
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_rank(comm, rank, error)

  ! Only the reference order loses the small number in every element.
  single(:, 0) = 1
  single(:, 1) = 1e10
  single(:, 2) = -1e10
  call MPI_Allreduce(single(:, rank), sums, n, MPI_REAL, MPI_SUM, comm, error)
  call check(all(sums == 0), 'allreduce')
  sums = single(:, rank)
  call MPI_Reduce_scatter_block(MPI_IN_PLACE, sums, n / 3, MPI_REAL4, MPI_SUM, comm, error)
  call check(all(sums(:n / 3) == 0), 'reduce_scatter_block')

  whole = [(i, i = 1, 6)]
  call MPI_Reduce_scatter(MPI_IN_PLACE, whole, [1, 2, 3], MPI_INTEGER, MPI_SUM, comm, error)
  call check(whole(1) == 3 * (1 + rank * (rank + 1) / 2), 'reduce_scatter')
  double = rank + 1
  if (rank == 1) then
    call MPI_Reduce(MPI_IN_PLACE, double, 1, MPI_DOUBLE_PRECISION, MPI_PROD, 1, comm, error)
  else
    call MPI_Reduce(double, before, 1, MPI_DOUBLE_PRECISION, MPI_PROD, 1, comm, error)
  end if
  call check(double(1) == merge(6, rank + 1, rank == 1), 'reduce')
  long = 2_8**40
  call MPI_Scan(MPI_IN_PLACE, long, 1, MPI_INTEGER8, MPI_SUM, comm, error)
  call check(long(1) == (rank + 1) * 2_8**40, 'scan')
  before = -1
  call MPI_Exscan([2d0], before, 1, MPI_REAL8, MPI_SUM, comm, error)
  call check(before(1) == merge(-1, 2 * rank, rank == 0), 'exscan')
  turn = cmplx(rank, 2, 8)
  call MPI_Allreduce(MPI_IN_PLACE, turn, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, comm, error)
  call check(turn(1) == (3, 6), 'a complex sum')
  truths = [.true., rank /= 1]
#if BINDING == 3
  call MPI_Allreduce(MPI_IN_PLACE, truths, 2, MPI_LOGICAL, MPI_LAND, comm)
#else
  call MPI_Allreduce(MPI_IN_PLACE, truths, 2, MPI_LOGICAL, MPI_LAND, comm, error)
#endif
  call check(truths(1) .and. .not. truths(2), 'a logical and')

  ! These two are passed on.
  pair = [10 - rank, rank]
  call MPI_Allreduce(pair, least, 1, MPI_2INTEGER, MPI_MINLOC, comm, error)
  call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INTEGER, MPI_MAXLOC, comm, error)
  call check(all(least == [8, 2]) .and. all(pair == [10, 0]), 'minloc and maxloc')

  call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN, error)
  if (rank == 2) then
    call MPI_Allreduce(MPI_BOTTOM, whole, 1, MPI_INTEGER, MPI_SUM, comm, code)
  else
    call MPI_Allreduce(pair, whole, 1, MPI_INTEGER, MPI_SUM, comm, code)
  end if
  call check(code /= MPI_SUCCESS, 'MPI_BOTTOM, a null address,')
  call MPI_Allreduce(MPI_IN_PLACE, whole, 1 + rank, MPI_INTEGER, MPI_SUM, comm, code)
  call MPI_Error_string(code, message, length, error)
  call check(index(message, 'rank 1 has shape [2], rank 0 has [1]') > 0, 'a mismatch')
  call MPI_Comm_free(comm, error)
  call check(comm == MPI_COMM_NULL, 'comm_free')
  call MPI_Finalize(error)

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition .and. error == MPI_SUCCESS) return
    print *, what, ' is wrong'
    stop 1
  end subroutine
end program
