check_PROGRAMS += tests/collectives/comm-test
tests_collectives_comm_test_SOURCES = \
	conformance/ports/queued.c \
	conformance/reference/tally.c \
	tests/collectives/damage.c \
	tests/collectives/devices.c \
	tests/collectives/exact.c \
	tests/collectives/failures.c \
	tests/collectives/fused.c \
	tests/collectives/hosts.c \
	tests/collectives/lifetimes.c \
	tests/collectives/limbs.c \
	tests/collectives/main.c \
	tests/collectives/memory.c \
	tests/collectives/offloading.c \
	tests/collectives/p2p.c \
	tests/collectives/progress.c \
	tests/collectives/refusals.c \
	tests/collectives/results.c \
	tests/collectives/scenarios.h \
	tests/collectives/traffic.c \
	tests/collectives/support/harness.c \
	tests/collectives/support/harness.h \
	tests/collectives/support/mock.c \
	tests/collectives/support/mock.h \
	tests/collectives/support/spy.c \
	tests/collectives/support/spy.h \
	tests/collectives/support/trial.c \
	tests/collectives/support/trial.h
tests_collectives_comm_test_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free,--wrap=tensor_checksum
tests_collectives_comm_test_LDADD = $(TENSOR_LIBS) $(MPI_LIBS)

EXTRA_DIST += tests/collectives/check-hosts

# HOSTS_ARGS replaces the patterns and options that the suite is given.
check-hosts: all-am tests/collectives/comm-test
	MPIEXEC='$(MPIEXEC)' $(srcdir)/tests/cluster/hosts 3 \
		$(srcdir)/tests/collectives/check-hosts $(HOSTS_ARGS)

STRESS_RANKS = 2 3
DAMAGE_ROUNDS = 20000
check-stress: tests/collectives/comm-test
	for ranks in $(STRESS_RANKS); do \
		OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
		OMPI_MCA_btl_vader_single_copy_mechanism=none \
		$(MPIEXEC) -n $$ranks tests/collectives/comm-test stress=1000000 damage=$(DAMAGE_ROUNDS) || exit; \
	done
