if HAVE_CRITERION
check_PROGRAMS += tests/unit/bin/unit
endif

tests_unit_bin_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) $(JANSSON_CFLAGS) \
	-DBUILD_DIR='"$(abs_top_builddir)"' -DSOURCE_DIR='"$(abs_top_srcdir)"'
tests_unit_bin_unit_CFLAGS = $(BASE_CFLAGS)
tests_unit_bin_unit_LDFLAGS = $(COVERAGE_CFLAGS)
# Criterion comes before the suite, so that its main is the one that is linked.
tests_unit_bin_unit_LDADD = $(unit_cuda_libs) $(CRITERION_LIBS) $(SUITE_LIBS)
tests_unit_bin_unit_SOURCES = \
	tests/unit/float_modes.h \
	tests/unit/support.c \
	tests/unit/support.h

# The library's front end
tests_unit_bin_unit_SOURCES += \
	tests/unit/library/test_device.c \
	tests/unit/library/test_dlpack.c \
	tests/unit/library/test_pool_requests.c \
	tests/unit/library/test_programs.c \
	tests/unit/library/test_tensor.c \
	tests/unit/types/test_old_ports.c \
	tests/unit/types/test_types.c

EXTRA_DIST += tests/unit/programs/numpy_dlpack.py

check_PROGRAMS += tests/unit/bin/failures tests/unit/bin/threads
tests_unit_bin_failures_SOURCES = tests/unit/programs/failures.c conformance/ports/queued.c
tests_unit_bin_failures_LDADD = $(TENSOR_LIBS)
tests_unit_bin_failures_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=free
tests_unit_bin_threads_SOURCES = tests/unit/programs/threads.c conformance/ports/queued.c
tests_unit_bin_threads_LDADD = $(TENSOR_LIBS)

# The CPU port
tests_unit_bin_unit_SOURCES += \
	tests/unit/kernels/layers.c \
	tests/unit/kernels/layers.h \
	tests/unit/kernels/test_copies.c \
	tests/unit/kernels/test_indices.c \
	tests/unit/kernels/test_passes.c \
	tests/unit/library/pool_problem.c \
	tests/unit/library/pool_problem.h \
	tests/unit/library/test_accuracy.c \
	tests/unit/library/test_cpu.c \
	tests/unit/library/test_cpu_kernels.c \
	tests/unit/library/test_cpu_pool.c \
	tests/unit/library/test_pool_properties.c \
	tests/unit/library/watchers.c \
	tests/unit/library/watchers.h
EXTRA_DIST += tests/unit/programs/avx512_on_avx2.h

check_PROGRAMS += tests/unit/bin/watched
tests_unit_bin_watched_SOURCES = tests/unit/programs/watched_runner.c tests/unit/library/watchers.c
tests_unit_bin_watched_LDFLAGS = -Wl,--wrap=tensor_port_cpu,--wrap=tensor_cpu_choose_route
tests_unit_bin_watched_LDADD = $(SUITE_LIBS)
tests_unit_bin_watched_DEPENDENCIES = $(conformance_tensor_conform_DEPENDENCIES)

check_PROGRAMS += tests/unit/bin/peer.so
tests_unit_bin_peer_so_SOURCES = tests/unit/programs/peer.c
tests_unit_bin_peer_so_LDFLAGS = $(SHARED_FLAGS)
tests_unit_bin_peer_so_LDADD = $(TENSOR_LIBS)

check_PROGRAMS += tests/unit/bin/counting.so
tests_unit_bin_counting_so_SOURCES = tests/unit/programs/counting_port.c
tests_unit_bin_counting_so_LDFLAGS = $(SHARED_FLAGS)
tests_unit_bin_counting_so_LDADD = $(TENSOR_LIBS)

if HAVE_CUDA_HOST
# The CUDA port, on its stand-in. That comes first, so that the library's own CUDA port is left out.
tests_unit_bin_unit_CPPFLAGS += -DHAVE_CUDA_HOST
unit_cuda_libs = tests/cuda_host/libcuda-host.a -lstdc++
tests_unit_bin_unit_SOURCES += \
	tests/unit/library/cuda_support.h \
	tests/unit/cuda/against_cpu.c \
	tests/unit/cuda/against_cpu.h \
	tests/unit/cuda/test_cuda.c \
	tests/unit/cuda/test_cuda_failures.c \
	tests/unit/cuda/test_cuda_host.c \
	tests/unit/cuda/test_cuda_kernels.c \
	tests/unit/cuda/test_cuda_numbers.c \
	tests/unit/cuda/test_cuda_reduce.c
endif

# The suite's own functions
tests_unit_bin_unit_SOURCES += \
	tests/unit/judging/problems.h \
	tests/unit/judging/test_bounds.c \
	tests/unit/judging/test_comparison.c \
	tests/unit/judging/test_exact.c \
	tests/unit/judging/test_findings.c \
	tests/unit/judging/test_quantised.c \
	tests/unit/judging/test_shapes.c \
	tests/unit/judging/test_shrinking.c

# The runner, as a program
tests_unit_bin_unit_SOURCES += \
	tests/unit/suite/test_case_files.c \
	tests/unit/suite/test_catalogue.c \
	tests/unit/suite/test_command_line.c \
	tests/unit/suite/test_compat.c \
	tests/unit/suite/test_cpu_bench.c \
	tests/unit/suite/test_editions.c \
	tests/unit/suite/test_isolation.c \
	tests/unit/suite/test_process.c \
	tests/unit/suite/test_reports.c \
	tests/unit/suite/test_rerun.c \
	tests/unit/suite/test_sizes.c \
	tests/unit/suite/test_structure.c \
	tests/unit/suite/test_survival.c
EXTRA_DIST += tests/unit/suite/every_key.json tests/unit/leaks.supp tests/unit/slow.txt \
	tests/unit/suite/pairs.awk tests/unit/programs/keep_loaded.c tests/unit/suite/survival.json

check_PROGRAMS += tests/unit/bin/rogue.so
tests_unit_bin_rogue_so_SOURCES = tests/unit/programs/rogue_port.c
tests_unit_bin_rogue_so_LDFLAGS = $(SHARED_FLAGS)
tests_unit_bin_rogue_so_LDADD = $(TENSOR_LIBS)

# Ports in Python, profiles, and the commands around a run
tests_unit_bin_unit_SOURCES += \
	tests/unit/commands/test_counts.c \
	tests/unit/commands/test_early_end.c \
	tests/unit/commands/test_export.c \
	tests/unit/commands/test_leaving_out.c \
	tests/unit/commands/test_probe.c \
	tests/unit/commands/test_profiles.c \
	tests/unit/commands/test_stored.c \
	tests/unit/commands/test_wording.c

# The reference, and what vendors use
tests_unit_bin_unit_SOURCES += \
	tests/unit/suite/test_diagnosis.c \
	tests/unit/suite/test_porting.c \
	tests/unit/suite/test_random.c \
	tests/unit/suite/test_reference.c

if HAVE_MPI
tests_unit_bin_unit_SOURCES += tests/unit/suite/test_mpi_port.c

# Clusters
tests_unit_bin_unit_SOURCES += \
	tests/unit/cluster/test_bench.c \
	tests/unit/cluster/test_hosts.c \
	tests/unit/cluster/test_launchers.c \
	tests/unit/cluster/test_soak.c \
	tests/unit/cluster/test_soak_reports.c \
	tests/unit/cluster/test_suspects.c

# Collectives
tests_unit_bin_unit_SOURCES += tests/unit/library/test_comm.c

endif
