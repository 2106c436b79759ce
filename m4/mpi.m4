# TENSOR_CHECK_MPI
#
# Asks the MPI compiler wrapper for its flags rather than compiling with it, so that only programs
# that use MPI link to it. Sets MPI_CFLAGS, MPI_LIBS, MPIEXEC and HAVE_MPI.
AC_DEFUN([TENSOR_CHECK_MPI], [
AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [build without collectives])])
AC_ARG_VAR([MPICC], [the MPI compiler wrapper, which chooses the MPI library])
AC_ARG_VAR([MPIEXEC], [the MPI launcher, with any options; by default the one beside MPICC])
AC_ARG_VAR([MPIFC], [the Fortran wrapper of that MPI, for tests only; by default the one beside MPICC])
tensor_mpi_summary=no
AS_IF([test "$with_mpi" != no], [
  : "${MPICC:=mpicc}"
  AC_MSG_CHECKING([for the flags of $MPICC])
  AS_IF([tensor_shown=`$MPICC -show 2>&AS_MESSAGE_LOG_FD`], [], [
    AC_MSG_RESULT([none])
    AC_MSG_ERROR([cannot run `$MPICC -show': install libopenmpi-dev and openmpi-bin,
set MPICC to another MPI's compiler wrapper, or pass --without-mpi])])
  tensor_wrapper=`command -v $MPICC | head -n 1`
  tensor_wrappers=`dirname "$tensor_wrapper"`
  dnl Intel's package for pip knows where it is only from I_MPI_ROOT.
  AS_CASE([$tensor_shown], [*I_MPI_SUBSTITUTE_INSTALLDIR*],
    [tensor_root=`cd "$tensor_wrappers/.." && pwd`
     tensor_shown=`I_MPI_ROOT=$tensor_root $MPICC -show`])
  dnl xargs splits a command and takes off its quotes as a shell would, but runs none of it.
  printf '%s\n' "$tensor_shown" | xargs -n 1 printf '%s\n' >conftest.words
  tensor_for_linker=no
  while IFS= read -r tensor_word; do
    AS_CASE([$tensor_for_linker:$tensor_word],
      [yes:*' '*|no:-[[IL]]*' '*], [AC_MSG_ERROR([$MPICC gives `$tensor_word', and make cannot
use a path with a space in it: install that MPI elsewhere])],
      [yes:*], [MPI_LIBS="$MPI_LIBS -Wl,$tensor_word"],
      [no:-I*|no:-D*], [MPI_CFLAGS="$MPI_CFLAGS $tensor_word"],
      [no:-L*], [MPI_LIBS="$MPI_LIBS $tensor_word -Wl,-rpath,${tensor_word@%:@-L}"],
      [no:-l*|no:-Wl,*|no:-pthread], [MPI_LIBS="$MPI_LIBS $tensor_word"])
    AS_IF([test "$tensor_word" = -Xlinker], [tensor_for_linker=yes], [tensor_for_linker=no])
  done <conftest.words
  rm -f conftest.words
  AC_MSG_RESULT([$MPI_CFLAGS $MPI_LIBS])

  AC_MSG_CHECKING([whether an MPI-3 program links])
  tensor_saved_cppflags=$CPPFLAGS tensor_saved_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <mpi.h>]],
      [[MPI_Request request; return MPI_Ibarrier(MPI_COMM_WORLD, &request);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([the MPI of $MPICC does not link (see config.log): install libopenmpi-dev,
set MPICC to another MPI's compiler wrapper, or pass --without-mpi])])
  CPPFLAGS=$tensor_saved_cppflags LIBS=$tensor_saved_libs

  dnl Debian installs several MPIs side by side, as mpicc.mpich, mpiexec.mpich and so on.
  dnl Intel's mpirun is a script, which works only if its directory is on the PATH.
  tensor_suffix=`basename "$tensor_wrapper" | sed 's/^[[^.]]*//'`
  AS_IF([test -z "$MPIEXEC"],
    [AC_PATH_PROGS([MPIEXEC], [mpiexec$tensor_suffix mpirun$tensor_suffix], [],
      [$tensor_wrappers$PATH_SEPARATOR$PATH])],
    [set -- $MPIEXEC
     command -v "$[1]" >/dev/null ||
       AC_MSG_WARN([MPIEXEC is $MPIEXEC, which this machine does not have])])
  AS_IF([test -z "$MPIEXEC"],
    [AC_MSG_ERROR([mpiexec is missing: install openmpi-bin, or set MPIEXEC])])
  : "${MPIFC:=$tensor_wrappers/mpifort$tensor_suffix}"
  AC_DEFINE_UNQUOTED([MPIFC], ["$MPIFC"], [The Fortran wrapper for tests, which may not exist.])
  AC_DEFINE([HAVE_MPI], [1], [Collectives are built.])
  tensor_quoted=`printf '%s\n' "$MPIEXEC" | sed 's/[["\\]]/\\\\&/g'`
  AC_DEFINE_UNQUOTED([MPIEXEC], ["$tensor_quoted"], [The default MPI launcher, a shell command.])
  tensor_mpi_summary="$tensor_wrapper, launched by $MPIEXEC"
])
AC_SUBST([MPI_CFLAGS])
AC_SUBST([MPI_LIBS])
AM_CONDITIONAL([HAVE_MPI], [test "$with_mpi" != no])
])
