AC_PREREQ([2.69])
AC_INIT([libtensor], [1.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([lib/include/tensor/port.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([LD], [ld])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install pkg-config])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
dnl A switch that misses an enumerator is an error in every build: it is how a new type is found.
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Werror=switch"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([coverage],
  [AS_HELP_STRING([--enable-coverage], [instrument for gcov, as `make coverage' does])])
AS_IF([test "$enable_coverage" = yes], [
  COVERAGE_CFLAGS='--coverage -fprofile-update=atomic'
  AC_DEFINE([TENSOR_COVERAGE], [1], [Counters must be written before an abrupt exit.])])
AC_SUBST([COVERAGE_CFLAGS])
AM_CONDITIONAL([INSTRUMENTED], [test "$enable_coverage" = yes])

TENSOR_CHECK_ISA
TENSOR_CHECK_MPI
AC_CHECK_HEADERS([dlpack/dlpack.h], [have_dlpack=yes], [have_dlpack="no (install libdlpack-dev)"])
TENSOR_CHECK_CUDA
TENSOR_CHECK_ONEDNN

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
  [AC_MSG_ERROR([the suite needs Jansson: install libjansson-dev])])
PKG_CHECK_MODULES([CRYPTO], [libcrypto], [],
  [AC_MSG_ERROR([the suite needs libcrypto for checksums: install libssl-dev])])
PKG_CHECK_MODULES([CRITERION], [criterion],
  [have_criterion=yes], [have_criterion="no (install libcriterion-dev)"])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

dnl The runner looks for the goldens and its Python beside itself, also in a build outside the source tree.
AC_CONFIG_COMMANDS([goldens],
  [test -e golden/data || { mkdir -p golden && ln -s "$ac_abs_top_srcdir/golden/data" golden/data; }])
AC_CONFIG_COMMANDS([python],
  [test -e conformance/ports/python || { mkdir -p conformance/ports &&
     ln -s "$ac_abs_top_srcdir/conformance/ports/python" conformance/ports/python; }])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

libtensor $PACKAGE_VERSION
  compiler          $CC $CFLAGS
  instruction sets  $tensor_isa_summary
  MPI               $tensor_mpi_summary
  DLPack            $have_dlpack
  CUDA              $tensor_cuda_summary
  cuda-host         $tensor_cv_cuda_host
  cuda-ptx          $tensor_cuda_ptx
  oneDNN            $with_onednn
  unit tests        $have_criterion
  prefix            $prefix
SUMMARY
