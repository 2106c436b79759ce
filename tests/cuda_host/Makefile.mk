# lib/gpu, compiled for the host against the stand-in. Every name is hidden, so that none can bind
# to a real CUDA library in the same process.
cuda_host_headers = \
	tests/cuda_host/include/cublas_v2.h \
	tests/cuda_host/include/cuda_bf16.h \
	tests/cuda_host/include/cuda_fp16.h \
	tests/cuda_host/include/cuda_host.h \
	tests/cuda_host/include/cuda_pipeline_primitives.h \
	tests/cuda_host/include/cuda_runtime.h \
	tests/cuda_host/include/cuda_runtime_api.h
CUDA_HOST_CPPFLAGS = -I$(srcdir)/lib/include -I$(srcdir)/lib -I$(srcdir)/tests/cuda_host/include
CUDA_HOST_CXXFLAGS = -std=c++17 -fPIC -ffp-contract=off -fno-strict-aliasing -fvisibility=hidden \
	$(filter-out %-prototypes,$(WARNING_CFLAGS)) -Wno-unknown-pragmas

if HAVE_CUDA_HOST
noinst_LIBRARIES += tests/cuda_host/libcuda-host.a
tests_cuda_host_libcuda_host_a_CPPFLAGS = $(CUDA_HOST_CPPFLAGS)
tests_cuda_host_libcuda_host_a_CXXFLAGS = $(CUDA_HOST_CXXFLAGS)
tests_cuda_host_libcuda_host_a_LIBADD = $(gpu_host_objects)
tests_cuda_host_libcuda_host_a_SOURCES = \
	$(cuda_host_headers) \
	tests/cuda_host/capture.cc \
	tests/cuda_host/cublas.cc \
	tests/cuda_host/fiber.cc \
	tests/cuda_host/fiber.h \
	tests/cuda_host/halves.cc \
	tests/cuda_host/launch.cc \
	tests/cuda_host/launch.h \
	tests/cuda_host/machine.h \
	tests/cuda_host/memory.cc \
	tests/cuda_host/runtime.cc \
	tests/cuda_host/specimens.cc \
	tests/cuda_host/specimens.h \
	tests/cuda_host/streams.cc \
	tests/cuda_host/streams.h

# The kernels get one level less of optimisation, and of debugging information. They would otherwise
# take three times as long to build.
gpu_host_objects = $(gpu_sources:.cu=.host.o)
CLEANFILES += $(gpu_host_objects)
$(gpu_host_objects): %.host.o: %.cu $(gpu_prerequisites) $(cuda_host_headers)
	@$(MKDIR_P) $(@D)
	$(AM_V_CXX)$(CXX) $(CUDA_HOST_CPPFLAGS) $(CPPFLAGS) $(CUDA_HOST_CXXFLAGS) -fno-exceptions \
		$(COVERAGE_CFLAGS) $(patsubst -O2,-O1,$(patsubst -O1,-Og,$(CXXFLAGS:-g=-g1))) -x c++ -c $< -o $@

port_PROGRAMS += conformance/ports/cuda-host.so
conformance_ports_cuda_host_so_SOURCES = conformance/ports/cuda_host.c lib/include/tensor/cuda.h
conformance_ports_cuda_host_so_LDADD = tests/cuda_host/libcuda-host.a -lpthread
conformance_ports_cuda_host_so_LINK = $(CXX) $(SHARED_FLAGS) $(COVERAGE_CFLAGS) $(CFLAGS) \
	$(CXXFLAGS) $(LDFLAGS) -o $@
endif
