suite_sources += \
	conformance/bench/bench.c \
	conformance/bench/bench.h \
	conformance/bench/floor.c \
	conformance/bench/floor.h \
	conformance/bench/layers.c \
	conformance/bench/layers.h \
	conformance/bench/pool.c
if HAVE_MPI
suite_sources += conformance/bench/collectives.c
endif
