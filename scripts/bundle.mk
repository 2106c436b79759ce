# A bundle for bare GPU machines: see docs/cuda.md. It is a build of its own, against an MPI that can
# be moved.
EXTRA_DIST += scripts/bundle-check scripts/bundle-conform scripts/bundle-mpi.py scripts/bundle-pack \
	scripts/bundle-run
bundle_archive = libtensor-$(PACKAGE_VERSION)-bundle.tar.gz
bundle_venv = build-bundle-venv
bundle_mpi = $(abs_builddir)/$(bundle_venv)/mpi
CLEANFILES += $(bundle_archive)

if HAVE_CUDA
# Every driver that runs CUDA 13 can unpack this compression. Some that run CUDA 12 cannot.
smaller_kernels = $(if $(findstring release 12.,$(shell $(NVCC) --version)),,--compress-mode=size)
same_cuda = --with-cuda --with-cuda-arch=$(CUDA_ARCH) NVCC='$(NVCC)' \
	NVCCFLAGS='$(NVCCFLAGS) $(smaller_kernels)'
else
same_cuda = --without-cuda
endif

.PHONY: bundle bundle-programs check-bundle

$(bundle_venv)/installed: $(srcdir)/scripts/bundle-mpi.py
	$(PYTHON3) -m venv --clear $(bundle_venv)
	$(bundle_venv)/bin/pip install --quiet --disable-pip-version-check py-rattler==0.30.0 patchelf==0.17.2.4
	$(bundle_venv)/bin/python $(srcdir)/scripts/bundle-mpi.py '$(bundle_mpi)'
	touch $@

bundle: $(bundle_venv)/installed
	$(VARIANT) bundle $(same_cuda) CC='$(CC)' CXX='$(CXX)' CFLAGS=-O2 CXXFLAGS=-Os \
		MPICC='$(bundle_mpi)/bin/mpicc' MPIEXEC='$(bundle_mpi)/bin/mpirun' $(BUNDLE_FLAGS)
	$(MAKE) -C build-bundle bundle-programs
	CC='$(CC)' PATH='$(abs_builddir)/$(bundle_venv)/bin':"$$PATH" \
		$(srcdir)/scripts/bundle-pack build-bundle '$(bundle_mpi)' $(bundle_archive)

check-bundle: bundle
	$(srcdir)/scripts/bundle-check $(bundle_archive) $(BUNDLE_RUN_FLAGS)

bundle-programs: conformance/tensor-conform $(filter-out %/cuda-ptx.so,$(port_PROGRAMS))
