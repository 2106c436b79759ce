# Where the build for `make coverage` does without -O0 and atomic counters, which make it slow.
if INSTRUMENTED
# The gate does not count these folders.
uncounted = conformance/ports/%.o conformance/reference/%.o tests/collectives/%.o \
	tests/cuda_host/%.o tests/unit/library/%.o
$(uncounted): COVERAGE_CFLAGS =
$(uncounted): override CFLAGS += -O1
$(uncounted): override CXXFLAGS += -O1

# Code that two threads run at once needs atomic counters: gcovr stops at the negative counts that a
# race leaves. What lists, builds and judges cases runs on one thread, but for the step `start`.
suite_objects = $(foreach name,$1,$(dir conformance/$(name))libtensor_conform_a-$(notdir $(name)).o)
on_one_thread = base/json base/patterns runner/poison kernels/pool/% kernels/tensor/% mpi/% \
	probe/% runner/cases/% runner/judge/% runner/random/%
on_many_threads = kernels/pool/run kernels/tensor/run mpi/call mpi/problem runner/judge/calls
$(filter-out $(call suite_objects,$(on_many_threads)), \
	$(filter $(call suite_objects,$(on_one_thread)),$(conformance_libtensor_conform_a_OBJECTS))): \
	COVERAGE_CFLAGS = --coverage
endif
