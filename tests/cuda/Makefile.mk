# How the CUDA port uses streams, memory and graphs: one program for a GPU, and one for the stand-in.
cuda_test_sources = \
	tests/cuda/collectives.c \
	tests/cuda/graphs.c \
	tests/cuda/harness.h \
	tests/cuda/hot_paths.c \
	tests/cuda/indices.c \
	tests/cuda/main.c \
	tests/cuda/threads.c
cuda_test_counted = cudaMalloc cudaMallocAsync cudaHostAlloc cudaEventCreateWithFlags cudaFree \
	cudaFreeAsync cudaFreeHost cudaEventDestroy cudaStreamSynchronize cudaMemcpyAsync
cuda_test_ldflags = $(COVERAGE_CFLAGS) $(cuda_test_counted:%=-Wl,--wrap=%)

if HAVE_CUDA
check_PROGRAMS += tests/cuda/cuda-test
tests_cuda_cuda_test_SOURCES = $(cuda_test_sources)
tests_cuda_cuda_test_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_cuda_cuda_test_CFLAGS = $(BASE_CFLAGS)
tests_cuda_cuda_test_LDFLAGS = $(cuda_test_ldflags)
tests_cuda_cuda_test_LDADD = $(TENSOR_LIBS) $(MPI_LIBS) $(CUDA_LIBS)
endif

if HAVE_CUDA_HOST
check_PROGRAMS += tests/cuda/cuda-host-test
tests_cuda_cuda_host_test_SOURCES = $(cuda_test_sources)
tests_cuda_cuda_host_test_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/cuda_host/include
tests_cuda_cuda_host_test_CFLAGS = $(BASE_CFLAGS)
tests_cuda_cuda_host_test_LDFLAGS = $(cuda_test_ldflags)
tests_cuda_cuda_host_test_LDADD = tests/cuda_host/libcuda-host.a -lstdc++ $(TENSOR_LIBS) $(MPI_LIBS)
endif

check-cuda: tests/cuda/cuda-test
	$(ANY_LAUNCH) $(MPIEXEC) -n 1 tests/cuda/cuda-test
	$(ANY_LAUNCH) $(MPIEXEC) -n 2 tests/cuda/cuda-test
