bin_PROGRAMS += conformance/tensor-conform
conformance_tensor_conform_SOURCES =
conformance_tensor_conform_LDADD = $(SUITE_LIBS)
SUITE_LIBS = conformance/libtensor-conform.a $(TENSOR_LIBS) $(JANSSON_LIBS) $(CRYPTO_LIBS) \
	$(MPI_LIBS) -ldl
conformance_tensor_conform_DEPENDENCIES = conformance/libtensor-conform.a lib/libtensor.a

# For linking a port in: the runner as one object, in which only main is global.
runnerdir = $(pkglibdir)
runner_DATA = conformance/tensor-conform.o
CLEANFILES += $(runner_DATA)
$(runner_DATA): conformance/libtensor-conform.a
	$(AM_V_GEN)$(LD) -r -o $@ --whole-archive $< && $(OBJCOPY) --keep-global-symbol=main $@

# For ports in Python: the runner as a library, which exports one function.
hosteddir = $(runnerdir)
hosted_PROGRAMS = conformance/tensor-conform.so
conformance_tensor_conform_so_SOURCES = conformance/hosted.c
conformance_tensor_conform_so_CPPFLAGS = $(AM_CPPFLAGS) $(SUITE_CPPFLAGS)
conformance_tensor_conform_so_LDFLAGS = $(SHARED_FLAGS) -Wl,--exclude-libs,ALL
conformance_tensor_conform_so_LDADD = $(SUITE_LIBS)
conformance_tensor_conform_so_DEPENDENCIES = $(conformance_tensor_conform_DEPENDENCIES)

noinst_LIBRARIES += conformance/libtensor-conform.a
conformance_libtensor_conform_a_SOURCES = $(suite_sources)
conformance_libtensor_conform_a_CPPFLAGS = $(AM_CPPFLAGS) $(SUITE_CPPFLAGS)
SUITE_CPPFLAGS = $(JANSSON_CFLAGS) $(CRYPTO_CFLAGS) -DCONFORMANCE_DIR='"$(srcdir)/conformance"' \
	-DGOLDEN_DIR='"$(goldendir)"' -DPORT_DIR='"$(portdir)"' -DRUNNER_DIR='"$(runnerdir)"' \
	-DPYTHON_DIR='"$(hostdir)"'

suite_sources = \
	conformance/commands.c \
	conformance/commands.h \
	conformance/families.c \
	conformance/main.c
include conformance/ports/Makefile.mk
include conformance/base/Makefile.mk
include conformance/reference/Makefile.mk
include conformance/runner/Makefile.mk
include conformance/kernels/Makefile.mk
include conformance/mpi/Makefile.mk
include conformance/mpi/soak/Makefile.mk
include conformance/mpi/soak/report/Makefile.mk
include conformance/probe/Makefile.mk
include conformance/runner/export/Makefile.mk
include conformance/runner/stored/Makefile.mk
include conformance/bench/Makefile.mk
