suite_sources += \
	conformance/reference/arithmetic.c \
	conformance/reference/arithmetic.h \
	conformance/reference/collective.c \
	conformance/reference/device.h \
	conformance/reference/elementwise.c \
	conformance/reference/exact.c \
	conformance/reference/faults.c \
	conformance/reference/faults.h \
	conformance/reference/memory.c \
	conformance/reference/pool.c \
	conformance/reference/port.c \
	conformance/reference/reference.h \
	conformance/reference/requantise.c \
	conformance/reference/tally.c \
	conformance/reference/tally.h \
	conformance/reference/triggers.c \
	conformance/reference/window.c \
	conformance/reference/window.h
if HAVE_MPI
suite_sources += \
	conformance/ports/mpi_group.c \
	conformance/ports/mpi_group.h \
	conformance/reference/exchange.c
endif

EXTRA_DIST += conformance/reference/mutants
.PHONY: mutants
mutants: conformance/tensor-conform$(EXEEXT)
	@$(srcdir)/conformance/reference/mutants conformance/tensor-conform$(EXEEXT)
