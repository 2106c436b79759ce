suite_sources += \
	conformance/bench/bench.c \
	conformance/bench/bench.h \
	conformance/bench/copy.c \
	conformance/bench/counts.c \
	conformance/bench/counts.h \
	conformance/bench/draw.c \
	conformance/bench/floor.c \
	conformance/bench/floor.h \
	conformance/bench/layers.c \
	conformance/bench/name.c \
	conformance/bench/peers.c \
	conformance/bench/peers.h \
	conformance/bench/pool.c \
	conformance/bench/rows.c \
	conformance/bench/rows.h \
	conformance/bench/summary.c \
	conformance/bench/timing.c \
	conformance/bench/timing.h
if HAVE_MPI
suite_sources += \
	conformance/bench/mpi/collectives.c \
	conformance/bench/mpi/exact.c \
	conformance/bench/mpi/negate.c \
	conformance/bench/mpi/negate.h
endif
