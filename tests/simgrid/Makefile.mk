# The collectives on a simulated cluster. For example:
#   make check-simgrid SIMGRID='--hosts 4 --ranks 64'
EXTRA_DIST += \
	tests/simgrid/check \
	tests/simgrid/platform.xml \
	tests/simgrid/shim.c \
	tests/simgrid/simulate.c
CLEANFILES += tests/simgrid/simulate

# Only lib/comm uses MPI, so the rest comes from the archive. SMPI_HELPERS_H leaves out SMPI's macros
# for libc, whose getpid() would keep the ranks of a host from finding their shared memory. SMPI
# loads a copy of the program for each rank, so it is stripped.
SMPICC = smpicc
simgrid_sources = tests/simgrid/simulate.c tests/simgrid/shim.c \
	$(filter lib/comm/%.c,$(lib_libtensor_a_SOURCES))
simgrid_wrapped = clock_gettime sched_getaffinity tensor_backoff MPI_Iallgather MPI_Iallreduce \
	MPI_Ibcast MPI_Iprobe MPI_Test
tests/simgrid/simulate: $(simgrid_sources) lib/libtensor.a
	@command -v $(SMPICC) >/dev/null || { echo "$(SMPICC) is missing: install libsimgrid-dev" >&2; exit 1; }
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(SMPICC) -std=c11 -O2 -ffp-contract=off -s -DSMPI_HELPERS_H -D_GNU_SOURCE $(DEFS) \
		-I. -I$(srcdir)/lib -Ilib/include -I$(srcdir)/lib/include $(filter %.c,$^) $(TENSOR_LIBS) \
		$(simgrid_wrapped:%=-Wl,--wrap=%) -o $@

check-simgrid: tests/simgrid/simulate
	$(srcdir)/tests/simgrid/check $(SIMGRID)
