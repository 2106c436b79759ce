check_PROGRAMS += conformance/mpi/programs/comm-test
conformance_mpi_programs_comm_test_SOURCES = \
	conformance/mpi/programs/damage.c \
	conformance/mpi/programs/devices.c \
	conformance/mpi/programs/failures.c \
	conformance/mpi/programs/groups.c \
	conformance/mpi/programs/harness.c \
	conformance/mpi/programs/harness.h \
	conformance/mpi/programs/lifetimes.c \
	conformance/mpi/programs/main.c \
	conformance/mpi/programs/memory.c \
	conformance/mpi/programs/mock.c \
	conformance/mpi/programs/mock.h \
	conformance/mpi/programs/offloading.c \
	conformance/mpi/programs/progress.c \
	conformance/mpi/programs/refusals.c \
	conformance/mpi/programs/results.c \
	conformance/mpi/programs/spy.c \
	conformance/mpi/programs/spy.h \
	conformance/mpi/programs/traffic.c \
	conformance/mpi/programs/transfers.c \
	conformance/mpi/programs/trial.c \
	conformance/mpi/programs/trial.h
conformance_mpi_programs_comm_test_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free,--wrap=tensor_checksum
conformance_mpi_programs_comm_test_LDADD = $(TENSOR_LIBS) $(MPI_LIBS)

EXTRA_DIST += conformance/mpi/programs/check-hosts conformance/mpi/programs/two-hosts

# HOSTS_ARGS replaces the patterns and options that the suite is given.
check-hosts: all-am conformance/mpi/programs/comm-test
	MPIEXEC='$(MPIEXEC)' $(srcdir)/conformance/mpi/programs/two-hosts inside \
		$(srcdir)/conformance/mpi/programs/check-hosts $(HOSTS_ARGS)

STRESS_RANKS = 2 3
DAMAGE_ROUNDS = 20000
check-stress: conformance/mpi/programs/comm-test
	for ranks in $(STRESS_RANKS); do \
		OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
		OMPI_MCA_btl_vader_single_copy_mechanism=none \
		$(MPIEXEC) -n $$ranks conformance/mpi/programs/comm-test stress=1000000 damage=$(DAMAGE_ROUNDS) || exit; \
	done
