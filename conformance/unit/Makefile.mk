if HAVE_CRITERION
check_PROGRAMS += conformance/unit/bin/unit
endif

conformance_unit_bin_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) $(JANSSON_CFLAGS) \
	-DBUILD_DIR='"$(abs_top_builddir)"' -DSOURCE_DIR='"$(abs_top_srcdir)"'
conformance_unit_bin_unit_CFLAGS = $(BASE_CFLAGS)
conformance_unit_bin_unit_LDFLAGS = $(COVERAGE_CFLAGS)
conformance_unit_bin_unit_LDADD = $(unit_cuda_libs) $(TENSOR_LIBS) $(CRITERION_LIBS) $(JANSSON_LIBS)
conformance_unit_bin_unit_SOURCES = \
	conformance/runner/mpi_environment.c \
	conformance/unit/float_modes.h \
	conformance/unit/support.c \
	conformance/unit/support.h

# The library's front end
conformance_unit_bin_unit_SOURCES += \
	conformance/ports/queued.c \
	conformance/unit/test_device.c \
	conformance/unit/test_dlpack.c \
	conformance/unit/test_pool_requests.c \
	conformance/unit/test_programs.c \
	conformance/unit/test_tensor.c

EXTRA_DIST += conformance/unit/programs/numpy_dlpack.py

check_PROGRAMS += conformance/unit/bin/failures conformance/unit/bin/threads
conformance_unit_bin_failures_SOURCES = conformance/unit/programs/failures.c conformance/ports/queued.c
conformance_unit_bin_failures_LDADD = $(TENSOR_LIBS)
conformance_unit_bin_failures_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=free
conformance_unit_bin_threads_SOURCES = conformance/unit/programs/threads.c conformance/ports/queued.c
conformance_unit_bin_threads_LDADD = $(TENSOR_LIBS)

# The CPU port
conformance_unit_bin_unit_SOURCES += \
	conformance/unit/pool_problem.c \
	conformance/unit/pool_problem.h \
	conformance/unit/test_accuracy.c \
	conformance/unit/test_cpu.c \
	conformance/unit/test_cpu_bench.c \
	conformance/unit/test_cpu_kernels.c \
	conformance/unit/test_cpu_pool.c \
	conformance/unit/test_pool_properties.c
EXTRA_DIST += conformance/unit/programs/avx512_on_avx2.h

check_PROGRAMS += conformance/unit/bin/peer.so
conformance_unit_bin_peer_so_SOURCES = conformance/unit/programs/peer.c
conformance_unit_bin_peer_so_LDFLAGS = $(SHARED_FLAGS)
conformance_unit_bin_peer_so_LDADD = $(TENSOR_LIBS)

if HAVE_CUDA_HOST
# The CUDA port, on its stand-in. That comes first, so that the library's own CUDA port is left out.
conformance_unit_bin_unit_CPPFLAGS += -DHAVE_CUDA_HOST
unit_cuda_libs = conformance/cuda_host/libcuda-host.a -lstdc++
conformance_unit_bin_unit_SOURCES += \
	conformance/unit/cuda_support.h \
	conformance/unit/test_cuda.c \
	conformance/unit/test_cuda_failures.c \
	conformance/unit/test_cuda_host.c \
	conformance/unit/test_cuda_kernels.c
endif

# The runner
conformance_unit_bin_unit_SOURCES += \
	conformance/runner/memory_limit.c \
	conformance/unit/test_case_files.c \
	conformance/unit/test_catalogue.c \
	conformance/unit/test_command_line.c \
	conformance/unit/test_compat.c \
	conformance/unit/test_isolation.c \
	conformance/unit/test_process.c \
	conformance/unit/test_reports.c \
	conformance/unit/test_survival.c
EXTRA_DIST += conformance/unit/every_key.json conformance/unit/leaks.supp \
	conformance/unit/pairs.awk conformance/unit/programs/keep_loaded.c conformance/unit/survival.json

check_PROGRAMS += conformance/unit/bin/rogue.so
conformance_unit_bin_rogue_so_SOURCES = conformance/unit/programs/rogue_port.c
conformance_unit_bin_rogue_so_LDFLAGS = $(SHARED_FLAGS)
conformance_unit_bin_rogue_so_LDADD = $(TENSOR_LIBS)

# The reference, and what vendors use
conformance_unit_bin_unit_SOURCES += \
	conformance/unit/test_diagnosis.c \
	conformance/unit/test_porting.c \
	conformance/unit/test_random.c \
	conformance/unit/test_reference.c

if HAVE_MPI
conformance_unit_bin_unit_SOURCES += conformance/unit/test_mpi_port.c

# Collectives
conformance_unit_bin_unit_SOURCES += conformance/unit/test_comm.c

endif
