# The kernels are compiled once for each instruction set. Only the baseline's are instrumented, so
# that coverage does not depend on the machine.
cpu_kernel_sources = \
	lib/cpu/kernels/ahead.h \
	lib/cpu/kernels/argmax.h \
	lib/cpu/kernels/combine.c \
	lib/cpu/kernels/convert.h \
	lib/cpu/kernels/copy.c \
	lib/cpu/kernels/copy.h \
	lib/cpu/kernels/floats.h \
	lib/cpu/kernels/fold/fold.c \
	lib/cpu/kernels/fold/fold.h \
	lib/cpu/kernels/fold/fold_rows_tmpl.h \
	lib/cpu/kernels/fold/fold_running_tmpl.h \
	lib/cpu/kernels/fold/fold_runs_tmpl.h \
	lib/cpu/kernels/fold/fold_tmpl.h \
	lib/cpu/kernels/kernels.h \
	lib/cpu/kernels/fold/kinds.h \
	lib/cpu/kernels/lanes.h \
	lib/cpu/kernels/lp.h \
	lib/cpu/kernels/power.h \
	lib/cpu/kernels/fold/running.h \
	lib/cpu/kernels/simd.h \
	lib/cpu/kernels/simd_portable.h \
	lib/cpu/kernels/simd_x86.h \
	lib/cpu/kernels/transpose.h \
	lib/cpu/kernels/window.c \
	lib/cpu/kernels/window.h

noinst_LIBRARIES += lib/cpu/libcpu.a
lib_cpu_libcpu_a_CFLAGS = $(AM_CFLAGS) $(KERNEL_CFLAGS) $(OPENMP_CFLAGS) -fno-math-errno
lib_cpu_libcpu_a_SOURCES = \
	$(cpu_kernel_sources) \
	lib/cpu/ops/elementwise.c \
	lib/cpu/ops/loops.h \
	lib/cpu/ops/move.c \
	lib/cpu/ops/ops.h \
	lib/cpu/ops/reduce.c \
	lib/cpu/pool/axis.c \
	lib/cpu/pool/passes/items.c \
	lib/cpu/pool/lp.c \
	lib/cpu/pool/passes/pass.c \
	lib/cpu/pool/passes/pass.h \
	lib/cpu/pool/passes/plan.c \
	lib/cpu/pool/passes/plan.h \
	lib/cpu/pool/passes/plan_cache.c \
	lib/cpu/pool/passes/plan_cost.c \
	lib/cpu/pool/passes/plan_kind.c \
	lib/cpu/pool/passes/plan_route.c \
	lib/cpu/pool/passes/plan_tiles.c \
	lib/cpu/pool/pool.c \
	lib/cpu/pool/pool.h \
	lib/cpu/pool/passes/routes.c \
	lib/cpu/pool/scatter.c \
	lib/cpu/pool/scatter.h \
	lib/cpu/pool/scatter_plan.c \
	lib/cpu/pool/threads.c \
	lib/cpu/pool/passes/weights.c \
	lib/cpu/pool/window_driver.c \
	lib/cpu/pool/window_driver.h \
	lib/cpu/port.c
lib_libtensor_a_LIBADD += $(lib_cpu_libcpu_a_OBJECTS)

if HAVE_AVX2
noinst_LIBRARIES += lib/cpu/libavx2.a
lib_cpu_libavx2_a_SOURCES = $(cpu_kernel_sources)
lib_cpu_libavx2_a_CFLAGS = $(BASE_CFLAGS) $(KERNEL_CFLAGS) $(AVX2_CFLAGS) -DTENSOR_CPU_ISA=avx2 -DVECTOR_BYTES=32
lib_libtensor_a_LIBADD += $(lib_cpu_libavx2_a_OBJECTS)
endif

if HAVE_AVX512
noinst_LIBRARIES += lib/cpu/libavx512.a
lib_cpu_libavx512_a_SOURCES = $(cpu_kernel_sources)
lib_cpu_libavx512_a_CFLAGS = $(BASE_CFLAGS) $(KERNEL_CFLAGS) $(AVX512_CFLAGS) -DTENSOR_CPU_ISA=avx512 \
	-DVECTOR_BYTES=64
lib_libtensor_a_LIBADD += $(lib_cpu_libavx512_a_OBJECTS)
endif

if HAVE_NEON
noinst_LIBRARIES += lib/cpu/libneon.a
lib_cpu_libneon_a_SOURCES = $(cpu_kernel_sources)
lib_cpu_libneon_a_CFLAGS = $(BASE_CFLAGS) $(KERNEL_CFLAGS) -DTENSOR_CPU_ISA=neon -DSIMD_NEON
lib_libtensor_a_LIBADD += $(lib_cpu_libneon_a_OBJECTS)
endif
