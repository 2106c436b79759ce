# The NCCL adapter, the CUDA stand-in and the double, in one file: it is both the port and its library.
if HAVE_CUDA_HOST
check_PROGRAMS += tests/unit/bin/nccl-double.so tests/unit/bin/nccl-scenes
tests_unit_bin_unit_SOURCES += tests/nccl_double/test_nccl.c
endif
tests_unit_bin_nccl_double_so_SOURCES = \
	$(nccl_adapter_sources) \
	conformance/base/dtype.c \
	conformance/base/value.c \
	tests/nccl_double/arithmetic.c \
	tests/nccl_double/double.h \
	tests/nccl_double/interface.c \
	tests/nccl_double/kernels.c \
	tests/nccl_double/streams.c
tests_unit_bin_nccl_double_so_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/cuda_host/include
tests_unit_bin_nccl_double_so_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
tests_unit_bin_nccl_double_so_LDADD = tests/cuda_host/libcuda-host.a $(TENSOR_LIBS) $(MPI_LIBS) -ldl -lrt
tests_unit_bin_nccl_double_so_LINK = $(CXX) $(SHARED_FLAGS) $(COVERAGE_CFLAGS) $(CFLAGS) $(CXXFLAGS) \
	$(LDFLAGS) -Wl,--wrap=cudaEventRecord,--wrap=cudaEventQuery,--wrap=cudaStreamSynchronize \
	-Wl,--wrap=cudaGetDeviceProperties -o $@

tests_unit_bin_nccl_scenes_SOURCES = tests/nccl_double/scenes.c conformance/ports/nccl/api.c
tests_unit_bin_nccl_scenes_LDADD = $(TENSOR_LIBS) $(MPI_LIBS) -ldl
