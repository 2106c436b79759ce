# Hosts that are made of namespaces, and faults to plant in them.
EXTRA_DIST += tests/cluster/check-faults tests/cluster/fault tests/cluster/hosts tests/cluster/on

check_PROGRAMS += tests/cluster/pmpi-faults.so
tests_cluster_pmpi_faults_so_SOURCES = \
	tests/cluster/pmpi-faults.c \
	tests/cluster/pmpi-calls.c \
	tests/cluster/pmpi-effects.c \
	tests/cluster/pmpi-faults.h \
	tests/cluster/pmpi-requests.c \
	tests/cluster/random.h \
	tests/cluster/wire-faults.c
tests_cluster_pmpi_faults_so_CFLAGS = $(BASE_CFLAGS)
tests_cluster_pmpi_faults_so_LDFLAGS = $(SHARED_FLAGS)
tests_cluster_pmpi_faults_so_LDADD = $(MPI_LIBS) -lpthread

check_PROGRAMS += tests/cluster/wire-faults.so
tests_cluster_wire_faults_so_SOURCES = tests/cluster/random.h tests/cluster/wire-faults.c
tests_cluster_wire_faults_so_CFLAGS = $(BASE_CFLAGS)
tests_cluster_wire_faults_so_LDFLAGS = $(SHARED_FLAGS)

check_PROGRAMS += tests/cluster/failing-barrier.so
tests_cluster_failing_barrier_so_SOURCES = tests/cluster/failing-barrier.c
tests_cluster_failing_barrier_so_CFLAGS = $(BASE_CFLAGS)
tests_cluster_failing_barrier_so_LDFLAGS = $(SHARED_FLAGS)
tests_cluster_failing_barrier_so_LDADD = $(MPI_LIBS)

# Launchers and shells load these too, so they must not bring a sanitizer with them.
tests/cluster/%.so: override CFLAGS := $(filter-out -fsanitize=%,$(CFLAGS))

check_PROGRAMS += tests/cluster/traffic
tests_cluster_traffic_SOURCES = tests/cluster/traffic.c
tests_cluster_traffic_CFLAGS = $(BASE_CFLAGS)
tests_cluster_traffic_LDADD = $(MPI_LIBS)

check-faults: tests/cluster/pmpi-faults.so tests/cluster/wire-faults.so tests/cluster/traffic
	MPIEXEC='$(MPIEXEC)' $(srcdir)/tests/cluster/hosts 3 $(srcdir)/tests/cluster/check-faults

# The manual's figures are those of SOAK_RUNS=20.
EXTRA_DIST += tests/cluster/check-soak
SOAK_RUNS = 1
check-soak: conformance/tensor-conform tests/cluster/pmpi-faults.so tests/cluster/wire-faults.so
	$(srcdir)/tests/cluster/check-soak $(SOAK_RUNS) $(SCENARIOS)

# For example: make bench-hosts BENCH_HOSTS='--placement 4x2 --quick'
EXTRA_DIST += tests/cluster/bench-hosts tests/cluster/bench_table.py
bench-hosts: conformance/tensor-conform
	set -f; $(srcdir)/tests/cluster/bench-hosts $(BENCH_HOSTS)

include tests/simgrid/Makefile.mk
