# TENSOR_PROBE_ISA(NAME, name, FLAGS, HEADER, FUNCTION)
# Builds the kernels for an instruction set if FUNCTION, which uses its intrinsics, compiles.
AC_DEFUN([TENSOR_PROBE_ISA], [
  AC_CACHE_CHECK([whether $CC compiles $2], [tensor_cv_isa_$2], [
    tensor_saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS $3"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$4>
      $5]])], [tensor_cv_isa_$2=yes], [tensor_cv_isa_$2=no])
    CFLAGS=$tensor_saved_CFLAGS])
  AS_IF([test "$tensor_cv_isa_$2" = yes], [
    AC_DEFINE([TENSOR_CPU_HAVE_$1], [1], [The kernels are built for $2.])
    tensor_isa_summary="$tensor_isa_summary $2"])
  AC_SUBST([$1_CFLAGS], ["$3"])
  AM_CONDITIONAL([HAVE_$1], [test "$tensor_cv_isa_$2" = yes])])

# TENSOR_CHECK_ISA
# Finds the instruction sets that the CPU port can be built for, and OpenMP.
AC_DEFUN([TENSOR_CHECK_ISA], [
  AC_C_BIGENDIAN([AC_MSG_ERROR([the CPU port needs a little-endian machine])])
  tensor_isa_summary=baseline
  TENSOR_PROBE_ISA([AVX2], [avx2], [-mavx2 -mf16c], [immintrin.h],
    [__m256i probe(__m128i h) { return _mm256_abs_epi32((__m256i)_mm256_cvtph_ps(h)); }])
  TENSOR_PROBE_ISA([AVX512], [avx512], [-mavx512f -mavx512bw -mavx512dq -mavx512vl], [immintrin.h],
    [__m512i probe(void *p) { return _mm512_maskz_loadu_epi8(7, p); }])
  TENSOR_PROBE_ISA([NEON], [neon], [], [arm_neon.h],
    [float64x2_t probe(float64x2_t v) { return vsqrtq_f64(v); }])

  # Debug information on where variables live doubles the unrolled kernels' compile time.
  # A short loop that is not aligned varies in speed by a tenth or more, depending on its address.
  KERNEL_CFLAGS=
  tensor_saved_CFLAGS=$CFLAGS
  for tensor_flag in -fno-var-tracking-assignments -falign-functions=64 -falign-loops=64; do
    AC_MSG_CHECKING([whether $CC takes $tensor_flag])
    CFLAGS="$tensor_saved_CFLAGS -Werror $tensor_flag"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([extern int probe;])],
      [AC_MSG_RESULT([yes]); KERNEL_CFLAGS="$KERNEL_CFLAGS $tensor_flag"], [AC_MSG_RESULT([no])])
  done
  CFLAGS=$tensor_saved_CFLAGS
  AC_SUBST([KERNEL_CFLAGS])

  AC_OPENMP
  TENSOR_OPENMP_LIBS
  AS_IF([test -n "$OPENMP_CFLAGS"],
    [tensor_isa_summary="$tensor_isa_summary, with OpenMP threads"],
    [tensor_isa_summary="$tensor_isa_summary, on one thread (no OpenMP)"])])
