suite_sources += \
	conformance/mpi/bound.c \
	conformance/mpi/collective.h \
	conformance/mpi/family.c \
	conformance/mpi/keys.c \
	conformance/mpi/model.c \
	conformance/mpi/problem.c \
	conformance/mpi/random.c
if HAVE_MPI
suite_sources += \
	conformance/mpi/boundaries.h \
	conformance/mpi/call.c \
	conformance/mpi/call.h \
	conformance/mpi/cases.c \
	conformance/mpi/exact.c \
	conformance/mpi/mismatches.c \
	conformance/mpi/rows.c \
	conformance/mpi/rows.h \
	conformance/mpi/scenarios.c \
	conformance/mpi/sequences.c \
	conformance/mpi/sizes.c \
	conformance/mpi/tables.c \
	conformance/mpi/traffic.c
endif

EXTRA_DIST += conformance/mpi/errors.json conformance/mpi/reported.json
mpi_embedder = conformance/mpi/libtensor_conform_a-cases.$(OBJEXT)
$(mpi_embedder): \
	$(srcdir)/conformance/mpi/errors.json $(srcdir)/conformance/mpi/reported.json
