# One non-recursive build. Each folder's Makefile.mk adds to the lists that start empty here.

AM_MAKEFLAGS = --no-print-directory
# The goals that build everything use every core, unless the command line has its own -j.
long_goals = check conform coverage mutants bench
GNUMAKEFLAGS = $(if $(and $(filter 0,$(MAKELEVEL)),$(filter $(long_goals),$(firstword $(MAKECMDGOALS)))),-j$(shell nproc))
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/lib/include -I$(srcdir)/lib -I$(srcdir)/conformance \
	-I$(srcdir)/tests $(MPI_CFLAGS)
# Contraction would fuse a multiply with an add, and change promised bits.
BASE_CFLAGS = -std=c11 -fPIC -ffp-contract=off $(WARNING_CFLAGS)
AM_CFLAGS = $(BASE_CFLAGS) $(COVERAGE_CFLAGS)
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES =
noinst_PROGRAMS =
EXTRA_PROGRAMS =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy .ci/run LICENSE bootstrap

# Loadable ports are "programs" named NAME.so and linked with SHARED_FLAGS.
portdir = $(pkglibdir)/ports
port_PROGRAMS =
SHARED_FLAGS = -shared

# Put before $(MPIEXEC), this lets Open MPI start as root and with more ranks than cores.
ANY_LAUNCH = OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
	OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

lib_LIBRARIES = lib/libtensor.a
lib_libtensor_a_SOURCES =
lib_libtensor_a_LIBADD =
# What a program links with; one that uses collectives adds MPI_LIBS.
TENSOR_LIBS = lib/libtensor.a $(OPENMP_LIBS) -lpthread -lm

tensorincludedir = $(includedir)/tensor
tensorinclude_HEADERS = \
	lib/include/tensor/dlpack.h \
	lib/include/tensor/pool.h \
	lib/include/tensor/port.h \
	lib/include/tensor/tensor.h

include lib/core/Makefile.mk
include lib/pool/Makefile.mk
include lib/cpu/Makefile.mk
include lib/gpu/Makefile.mk
if HAVE_MPI
tensorinclude_HEADERS += lib/include/tensor/comm.h
include lib/comm/Makefile.mk
include lib/pmpi/Makefile.mk
include tests/collectives/Makefile.mk
include tests/cluster/Makefile.mk
include tests/slurm/Makefile.mk
endif
include golden/Makefile.mk

include conformance/Makefile.mk
include tests/cuda_host/Makefile.mk
include tests/cuda_ptx/Makefile.mk
include tests/unit/Makefile.mk
if HAVE_MPI
include tests/pmpi/Makefile.mk
include tests/nccl_double/Makefile.mk
include tests/cuda/Makefile.mk
endif
include tests/compat/Makefile.mk
include tests/fuzz/Makefile.mk
include docs/Makefile.mk
include pkgconfig/Makefile.mk
include scripts/Makefile.mk
include scripts/bundle.mk
include scripts/coverage.mk
