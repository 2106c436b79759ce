# The drop-in. Like a port, it is a "program" that is linked as a shared library.
pmpiexecdir = $(libdir)
pmpiexec_PROGRAMS = lib/libtensor-pmpi.so
lib_libtensor_pmpi_so_SOURCES = \
	lib/pmpi/calls.c \
	lib/pmpi/dropin.h \
	lib/pmpi/engines.c \
	lib/pmpi/errors.c \
	lib/pmpi/fortran.c \
	lib/pmpi/life.c \
	lib/pmpi/memory.c \
	lib/pmpi/operands.c \
	lib/pmpi/report.c \
	lib/pmpi/serve.c \
	lib/pmpi/types.c \
	lib/pmpi/vote.c
EXTRA_DIST += lib/pmpi/exports.map
EXTRA_lib_libtensor_pmpi_so_DEPENDENCIES = lib/pmpi/exports.map
# MPI_Finalize calls back into it, so it must stay loaded.
lib_libtensor_pmpi_so_LDFLAGS = $(SHARED_FLAGS) -Wl,-soname,libtensor-pmpi.so -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/pmpi/exports.map
lib_libtensor_pmpi_so_LDADD = lib/pmpi/one-thread.o lib/libtensor.a $(MPI_LIBS) -lpthread -lm

# Loading an OpenMP runtime can bind a program's threads to one core, and only pooling uses it. So
# the archive's one object that needs it is replaced by the same source without OpenMP.
CLEANFILES += lib/pmpi/one-thread.o
lib/pmpi/one-thread.o: lib/cpu/pool/threads.c lib/libtensor.a
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(CC) $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) $(BASE_CFLAGS) $(CFLAGS) -c $< -o $@
