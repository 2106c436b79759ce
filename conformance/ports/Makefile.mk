suite_sources += conformance/ports/queued.c conformance/ports/queued.h

cuda_port_libs = lib/gpu/cuda-port.o $(CUDA_LIBS) -lpthread -lm
# The adapters load the port from beside themselves, so that the kernels are stored once.
cuda_adapter_libs = conformance/ports/cuda.so $(CUDA_LIBS) -lpthread
cuda_adapter_flags = $(SHARED_FLAGS) -Wl,-rpath,'$$ORIGIN'
cuda_adapter_sources = conformance/ports/cuda_adapter.c conformance/ports/cuda_adapter.h
if HAVE_CUDA
port_PROGRAMS += conformance/ports/cuda.so
conformance_ports_cuda_so_SOURCES = conformance/ports/cuda.c
conformance_ports_cuda_so_LDFLAGS = $(SHARED_FLAGS) -Wl,-soname,cuda.so
conformance_ports_cuda_so_LDADD = $(cuda_port_libs)
endif
if HAVE_CUDNN
port_PROGRAMS += conformance/ports/cudnn.so
conformance_ports_cudnn_so_SOURCES = conformance/ports/cudnn.c $(cuda_adapter_sources)
conformance_ports_cudnn_so_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
conformance_ports_cudnn_so_LDFLAGS = $(cuda_adapter_flags)
conformance_ports_cudnn_so_LDADD = $(cuda_adapter_libs) -lcudnn
endif

# It loads NCCL when it opens, so it needs none to build.
nccl_adapter_sources = \
	$(cuda_adapter_sources) \
	conformance/ports/mpi_group.c \
	conformance/ports/nccl/adapter.h \
	conformance/ports/nccl/api.c \
	conformance/ports/nccl/api.h \
	conformance/ports/nccl/calls.c \
	conformance/ports/nccl/partners.c \
	conformance/ports/nccl/port.c \
	conformance/ports/nccl/steps.c
if HAVE_CUDA
if HAVE_MPI
port_PROGRAMS += conformance/ports/nccl.so
conformance_ports_nccl_so_SOURCES = $(nccl_adapter_sources) conformance/ports/nccl/layout.c
conformance_ports_nccl_so_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
conformance_ports_nccl_so_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
conformance_ports_nccl_so_LDFLAGS = $(cuda_adapter_flags)
conformance_ports_nccl_so_LDADD = $(cuda_adapter_libs) $(MPI_LIBS) -ldl
endif
endif

if HAVE_MPI
port_PROGRAMS += conformance/ports/mpi.so
endif
conformance_ports_mpi_so_SOURCES = \
	conformance/ports/mpi.c \
	conformance/ports/mpi_group.c \
	conformance/ports/mpi_group.h
conformance_ports_mpi_so_LDFLAGS = $(SHARED_FLAGS)
conformance_ports_mpi_so_LDADD = $(MPI_LIBS)

suite_sources += conformance/ports/counters.h conformance/ports/peer.h
if HAVE_ONEDNN
port_PROGRAMS += conformance/ports/onednn.so
conformance_ports_onednn_so_SOURCES = conformance/ports/onednn.c
conformance_ports_onednn_so_CPPFLAGS = $(AM_CPPFLAGS) $(ONEDNN_CPPFLAGS)
conformance_ports_onednn_so_CFLAGS = $(BASE_CFLAGS) $(OPENMP_CFLAGS)
conformance_ports_onednn_so_LDFLAGS = $(SHARED_FLAGS)
conformance_ports_onednn_so_LDADD = $(ONEDNN_LIBS)
endif

# The runner has these built in.
profiles = \
	conformance/ports/mpi.profile \
	conformance/ports/nccl.profile \
	conformance/ports/onnx.profile \
	conformance/ports/pytorch.profile \
	conformance/ports/tosa.profile
conformance/base/libtensor_conform_a-conventions.$(OBJEXT): $(profiles)

# What a vendor starts from, and the known failures of shipping libraries.
portsdatadir = $(pkgdatadir)/ports
dist_portsdata_DATA = \
	$(profiles) \
	conformance/ports/mpich-5.0.expect \
	conformance/ports/onednn.expect \
	conformance/ports/openmpi-4.1.expect \
	conformance/ports/openmpi-5.0.expect \
	conformance/ports/template.c \
	conformance/ports/template.py

hostdir = $(pkgdatadir)/python
dist_host_DATA = conformance/ports/python/host.py conformance/ports/python/write_script.py
host_packagedir = $(hostdir)/tensor_conform
dist_host_package_DATA = \
	conformance/ports/python/tensor_conform/__init__.py \
	conformance/ports/python/tensor_conform/abi.py \
	conformance/ports/python/tensor_conform/arrays.py \
	conformance/ports/python/tensor_conform/bridge.py \
	conformance/ports/python/tensor_conform/collectives.py \
	conformance/ports/python/tensor_conform/kernels.py \
	conformance/ports/python/tensor_conform/literals.py \
	conformance/ports/python/tensor_conform/onnxruntime_port.py \
	conformance/ports/python/tensor_conform/peer.py \
	conformance/ports/python/tensor_conform/py.typed \
	conformance/ports/python/tensor_conform/source_port.py \
	conformance/ports/python/tensor_conform/torch_group.py \
	conformance/ports/python/tensor_conform/torch_peer.py \
	conformance/ports/python/tensor_conform/torch_port.py
