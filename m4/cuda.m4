# TENSOR_CHECK_CUDA_HOST
# The host stand-in for CUDA needs only a C++17 compiler. Sets HAVE_CUDA_HOST.
AC_DEFUN([TENSOR_CHECK_CUDA_HOST], [
AC_CACHE_CHECK([whether $CXX builds the host stand-in for CUDA], [tensor_cv_cuda_host], [
  AC_LANG_PUSH([C++])
  tensor_saved_cxxflags=$CXXFLAGS
  CXXFLAGS="$CXXFLAGS -std=c++17"
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <string_view>]],
      [[return __uint128_t(std::string_view().size());]])],
    [tensor_cv_cuda_host=yes], [tensor_cv_cuda_host="no (install g++)"])
  CXXFLAGS=$tensor_saved_cxxflags
  AC_LANG_POP([C++])])
AM_CONDITIONAL([HAVE_CUDA_HOST], [test "$tensor_cv_cuda_host" = yes])
])

# TENSOR_CHECK_CUDA_PTX
# Running nvcc's output on the stand-in needs both of them, and Python. Sets HAVE_CUDA_PTX.
AC_DEFUN([TENSOR_CHECK_CUDA_PTX], [
AC_ARG_ENABLE([cuda-ptx],
  [AS_HELP_STRING([--disable-cuda-ptx], [leave out the port that runs PTX on the CPU])])
AS_IF([test "$enable_cuda_ptx" = no], [tensor_cuda_ptx="no (--disable-cuda-ptx)"],
  [test -n "$tensor_cuda_lack" || test "$tensor_cv_cuda_host" != yes],
  [tensor_cuda_ptx="no (it needs CUDA and cuda-host)"],
  [python3 -c 'import sys; sys.exit(sys.hexversion < 0x030a0000)' >&AS_MESSAGE_LOG_FD 2>&1],
  [tensor_cuda_ptx=yes],
  [tensor_cuda_ptx="no (install Python 3.10 or later)"])
AS_IF([test "$enable_cuda_ptx" = yes && test "$tensor_cuda_ptx" != yes],
  [AC_MSG_ERROR([can cuda-ptx be built? $tensor_cuda_ptx])])
AM_CONDITIONAL([HAVE_CUDA_PTX], [test "$tensor_cuda_ptx" = yes])
])

# TENSOR_PROBE_CUDA
# Takes a kernel through every step of lib/gpu/Makefile.mk. Sets tensor_cuda_lack if one fails.
AC_DEFUN([TENSOR_PROBE_CUDA], [
AC_MSG_CHECKING([whether $NVCC builds the CUDA port])
cat >conftest.cu <<'PROBE'
#include "gpu/numbers.h"
#include <cublas_v2.h>
KERNEL kernel(CONSTANT int n) { shared_memory@<:@n@:>@.x = 1; }
extern "C" int probe(void)
{
    cudaLaunchConfig_t config = {};
    return cudaLaunchKernelEx(&config, kernel, 1) + cublasSscal_64(0, 0, 0, 0, 1);
}
PROBE
echo 'int probe(void); int main(void) { return probe(); }' >conftest.c
if ! $NVCC $CUDA_FLAGS $NVCCFLAGS -I"$srcdir/lib" -I"$srcdir/lib/include" -c conftest.cu \
    -o conftest.cu.o >&AS_MESSAGE_LOG_FD 2>&1; then
  tensor_cuda_lack="$NVCC is older than CUDA 12, or refuses the host compiler or an architecture"
elif ! { $LD -r --force-group-allocation conftest.cu.o -o conftest.o &&
    $OBJCOPY --keep-global-symbol=probe conftest.o; } >&AS_MESSAGE_LOG_FD 2>&1; then
  tensor_cuda_lack="ld or objcopy is missing or too old: install binutils"
elif ! $CC $CFLAGS $LDFLAGS conftest.c conftest.o $CUDA_LIBS -o conftest \
    >&AS_MESSAGE_LOG_FD 2>&1; then
  tensor_cuda_lack="the CUDA runtime or cuBLAS does not link"
fi
rm -f conftest conftest.c conftest.o conftest.cu conftest.cu.o
AS_IF([test -z "$tensor_cuda_lack"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
])

# TENSOR_PROBE_CUDA_PEER(NAME, name, CALL)
# Sets HAVE_NAME if the header name.h and the library name are beside the toolkit or on the paths.
AC_DEFUN([TENSOR_PROBE_CUDA_PEER], [
tensor_have_peer=no
AS_IF([test -z "$tensor_cuda_lack"], [
  AC_MSG_CHECKING([for $2])
  tensor_saved_cppflags=$CPPFLAGS tensor_saved_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS" LIBS="$CUDA_LIBS -l$2 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2.h>]], [[return $3;]])],
    [tensor_have_peer=yes tensor_cuda_summary="$tensor_cuda_summary, $2"])
  CPPFLAGS=$tensor_saved_cppflags LIBS=$tensor_saved_libs
  AC_MSG_RESULT([$tensor_have_peer])])
AM_CONDITIONAL([HAVE_$1], [test "$tensor_have_peer" = yes])
])

# TENSOR_CHECK_CUDA
# Sets NVCC, CUDA_FLAGS (for nvcc), CUDA_CPPFLAGS, CUDA_LIBS, HAVE_CUDA and HAVE_CUDNN.
# A toolkit that is missing or does not work is an error only if it was asked for.
AC_DEFUN([TENSOR_CHECK_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
  [require the CUDA Toolkit, or use the one in DIR; by default it is used if it works])])
AC_ARG_WITH([cuda-arch], [AS_HELP_STRING([--with-cuda-arch=LIST],
  [GPU architectures, with PTX for the oldest; by default sm_80,sm_90])],
  [], [with_cuda_arch=sm_80,sm_90])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for it, such as -ccbin g++-12])
AC_CHECK_TOOL([LD], [ld], [false])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [false])

dnl As with -ffp-contract=off, and with nothing that needs the C++ run-time library.
CUDA_FLAGS="-std=c++17 -O2 --fmad=false -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics"
CUDA_FLAGS="$CUDA_FLAGS -Xcompiler -Werror=switch"
AS_IF([echo "$with_cuda_arch" | grep -Eqx 'sm_[[0-9]]+(,sm_[[0-9]]+)*'], [],
  [AC_MSG_ERROR([--with-cuda-arch takes a list such as sm_80,sm_90, not "$with_cuda_arch"])])
dnl The kernels use nothing of later architectures, so one PTX serves all, in half the time.
tensor_ptx=compute_`echo "$with_cuda_arch" | tr -d sm_ | tr , '\n' | sort -n | head -n 1`
CUDA_FLAGS="$CUDA_FLAGS -arch=$tensor_ptx -code=$with_cuda_arch,$tensor_ptx -Xfatbin -compress-all"

tensor_cuda_lack=
AS_CASE([$with_cuda],
  [no], [tensor_cuda_lack=--without-cuda],
  [yes|""], [AS_IF([test -z "$NVCC"], [AC_PATH_PROG([NVCC], [nvcc], [],
    [${CUDA_HOME:+$CUDA_HOME/bin$PATH_SEPARATOR}$PATH$PATH_SEPARATOR/usr/local/cuda/bin])])],
  [: "${NVCC:=$with_cuda/bin/nvcc}"])
AS_IF([test -z "$tensor_cuda_lack" && ! ${NVCC:-false} --version >&AS_MESSAGE_LOG_FD 2>&1],
  [tensor_cuda_lack="found no ${NVCC:-nvcc}"])
AS_IF([test -z "$tensor_cuda_lack"], [
  dnl nvcc knows its own folder, also behind a link or a wrapper.
  tensor_cuda_root=`$NVCC --dryrun -E -x cu /dev/null 2>&1 | sed -n 's|^.\$ _HERE_=\(.*\)/bin$|\1|p'`
  AS_IF([test "$tensor_cuda_root" != /usr && test -f "$tensor_cuda_root/include/cuda_runtime.h"],
    [CUDA_CPPFLAGS="-isystem $tensor_cuda_root/include"])
  for tensor_dir in "$tensor_cuda_root/lib" "$tensor_cuda_root/lib64"; do
    AS_IF([test -f "$tensor_dir/libcudart.so"], [CUDA_LIBS="-L$tensor_dir -Wl,-rpath,$tensor_dir"])
  done
  CUDA_LIBS="$CUDA_LIBS -lcublas -lcudart"
  TENSOR_PROBE_CUDA])

AS_IF([test -z "$tensor_cuda_lack"], [tensor_cuda_summary="$NVCC for $with_cuda_arch and PTX"],
  [test -z "$with_cuda" || test "$with_cuda" = no],
  [tensor_cuda_summary="no ($tensor_cuda_lack)" CUDA_LIBS=],
  [AC_MSG_ERROR([cannot build the CUDA port: $tensor_cuda_lack (see config.log)])])
AM_CONDITIONAL([HAVE_CUDA], [test -z "$tensor_cuda_lack"])
TENSOR_PROBE_CUDA_PEER([CUDNN], [cudnn], [cudnnDestroyPoolingDescriptor(0)])
AC_SUBST([CUDA_ARCH], [$with_cuda_arch])
AC_SUBST([CUDA_FLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
TENSOR_CHECK_CUDA_HOST
TENSOR_CHECK_CUDA_PTX
])
