# The gate does not count these folders, so they do without -O0 and counters, which are slow.
if INSTRUMENTED
uncounted = conformance/ports/%.o conformance/reference/%.o tests/collectives/%.o \
	tests/cuda_host/%.o tests/pmpi/%.o tests/unit/cuda/%.o tests/unit/library/%.o
$(uncounted): COVERAGE_CFLAGS =
$(uncounted): override CFLAGS += -O1
$(uncounted): override CXXFLAGS += -O1
endif
