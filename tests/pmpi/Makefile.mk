# One MPI program, built without the drop-in and with it. It defines some of MPI's names to watch
# them, and so exports its symbols.
check_PROGRAMS += tests/pmpi/plain tests/pmpi/linked
tests_pmpi_plain_SOURCES = \
	tests/pmpi/choices.c \
	tests/pmpi/harness.c \
	tests/pmpi/harness.h \
	tests/pmpi/lifetimes.c \
	tests/pmpi/results.c \
	tests/pmpi/spy.c
tests_pmpi_plain_LDFLAGS = -rdynamic
tests_pmpi_plain_LDADD = $(TENSOR_LIBS) $(MPI_LIBS) -ldl
tests_pmpi_linked_SOURCES = $(tests_pmpi_plain_SOURCES)
tests_pmpi_linked_LDFLAGS = -rdynamic -Wl,-rpath,$(abs_builddir)/lib
tests_pmpi_linked_LDADD = lib/libtensor-pmpi.so $(TENSOR_LIBS) $(MPI_LIBS) -ldl

tests_unit_bin_unit_SOURCES += tests/pmpi/test_dropin.c
EXTRA_DIST += tests/pmpi/check-apps tests/pmpi/reductions.F90

EXTRA_PROGRAMS += tests/pmpi/bench
CLEANFILES += tests/pmpi/bench
tests_pmpi_bench_LDADD = lib/libtensor-pmpi.so $(MPI_LIBS)
tests_pmpi_bench_LDFLAGS = -Wl,-rpath,$(abs_builddir)/lib

bench-pmpi: tests/pmpi/bench
	$(ANY_LAUNCH) $(MPIEXEC) -n 2 tests/pmpi/bench

# APPS may name some of mpi4py, hpcc and lammps.
check-pmpi-apps: lib/libtensor-pmpi.so
	$(ANY_LAUNCH) MPIEXEC='$(MPIEXEC)' $(srcdir)/tests/pmpi/check-apps $(APPS)
