# The gates. docs/testing.md describes each.
EXTRA_DIST += \
	scripts/check \
	scripts/check-install \
	scripts/check_structure.py \
	scripts/coverage \
	scripts/install-packages \
	scripts/lint \
	scripts/plot_pooling.py \
	scripts/variant

.PHONY: conform bench coverage lint check-sanitizers check-threads check-clang check-aarch64 check-no-avx \
	check-avx512 check-intel-mpi check-numpy check-browser check-python check-frameworks \
	coverage-build intel-mpi-build sanitizers-build bench-pmpi check-pmpi-apps

conform: all
	conformance/tensor-conform run

# For example: make bench BENCH_PEERS='--vs onednn,torch --python env/bin/python'
BENCH_PEERS = $(if $(ONEDNN_LIBS),--vs onednn)
bench: all
	conformance/tensor-conform bench '*.channels_*' 'copy.*' $(BENCH_PEERS) --json bench-pool.json
if HAVE_MPI
	conformance/tensor-conform bench 'coll.*' 'more.allreduce*' --vs mpi --json bench-coll.json
endif
CLEANFILES += bench-coll.json bench-pool.json

check-local: test-programs
	@ON_TWO_RANKS='$(ANY_LAUNCH) $(MPIEXEC) -n 2' $(srcdir)/scripts/check $(CHECK_TIER)

installcheck-local:
	prefix='$(prefix)' bindir='$(bindir)' libdir='$(libdir)' MPIEXEC='$(MPIEXEC)' $(ANY_LAUNCH) \
		$(srcdir)/scripts/check-install $(srcdir)

# clang-tidy passes over the adapters whose libraries this build lacks.
unavailable =
if !HAVE_ONEDNN
unavailable += ! -name onednn*
endif
if !HAVE_CUDNN
unavailable += ! -name cudnn*
endif

lint: config.h
	@UNAVAILABLE="$(unavailable)" $(srcdir)/scripts/lint $(srcdir) -I. $(AM_CPPFLAGS) $(SUITE_CPPFLAGS) $(CRITERION_CFLAGS) \
		$(ONEDNN_CPPFLAGS) $(CUDA_CPPFLAGS) \
		-idirafter $(srcdir)/tests/cuda_host/include -DBUILD_DIR='"."' -DSOURCE_DIR='"."' -std=c11 $(WARNING_CFLAGS)

clean-local:
	rm -rf check-logs coverage

distclean-local:
	rm -rf build-*-venv build-pmpi-apps $(variants:%=build-%)
	test ! -L golden/data || rm golden/data
	test ! -L conformance/ports/python || rm conformance/ports/python

# ---- Gates that need a build of their own ----

variants = aarch64 avx512 bundle clang coverage fuzz intel-mpi sanitizers threads
VARIANT = +@MAKE='$(MAKE)' $(srcdir)/scripts/variant
if HAVE_MPI
same_mpi = MPICC='$(MPICC)' MPIEXEC='$(MPIEXEC)'
else
same_mpi = --without-mpi
endif
# The AVX-512 kernels are the same source, and slow to compile.
quick_build = --without-cuda tensor_cv_isa_avx512=no
baseline_build = $(quick_build) tensor_cv_isa_avx2=no
# Long functions call their checks instead of inlining them, which halves the kernels' compile time.
SANITIZE_CFLAGS = -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
	--param=asan-instrumentation-with-call-threshold=200
# The kernels of pooling compile a third faster again with these, and are checked just the same.
SANITIZE_CXXFLAGS = $(subst threshold=200,threshold=0,$(SANITIZE_CFLAGS))
sanitized_folds := $(if $(findstring -fsanitize=address,$(CFLAGS)),-Og)
lib/cpu/kernels/fold/%.o: override CFLAGS += $(sanitized_folds)

coverage-build:
	$(VARIANT) coverage $(same_mpi) $(baseline_build) --enable-coverage CFLAGS=-O0 CXXFLAGS=-O0
	$(MAKE) -C build-coverage test-programs

coverage: coverage-build
	cd build-coverage && scripts/coverage '$(abs_builddir)/coverage'

sanitizers-build:
	$(VARIANT) sanitizers $(same_mpi) $(quick_build) CFLAGS='$(SANITIZE_CFLAGS)' CXXFLAGS='$(SANITIZE_CXXFLAGS)'
	$(CC) -shared -fPIC $(srcdir)/tests/unit/programs/keep_loaded.c -o build-sanitizers/keep.so
	$(MAKE) -C build-sanitizers test-programs

check-sanitizers: sanitizers-build
	LD_PRELOAD='$(abs_builddir)/build-sanitizers/keep.so' \
	CRITERION_TEST_PATTERN='!(porting/the_guide_*|cuda/the_stand_in_is_*$(if $(LEAVE_OUT),|$(LEAVE_OUT)))' \
	ASAN_OPTIONS=allocator_may_return_null=1:verify_asan_link_order=0 \
	LSAN_OPTIONS=print_suppressions=0:suppressions='$(abs_srcdir)/tests/unit/leaks.supp' \
		$(MAKE) -C build-sanitizers check CHECK_TIER=smoke

check-threads:
	$(VARIANT) threads --without-mpi --disable-openmp $(quick_build) CC=clang CFLAGS='-O1 -g1 -fsanitize=thread'
	$(MAKE) -C build-threads tests/unit/bin/threads
	build-threads/tests/unit/bin/threads

check-clang:
	$(VARIANT) clang $(same_mpi) --without-cuda --enable-werror CC=clang CXX=clang++
	$(MAKE) -C build-clang check CHECK_TIER=smoke

intel_venv = $(abs_builddir)/build-intel-venv
intel_build = MPICC='$(intel_venv)/bin/mpicc' $(baseline_build) tensor_cv_cuda_host=no CFLAGS=-O0

# Intel's compiler wrapper quotes its paths. A launcher that is given must be kept as it is.
intel-mpi-build:
	$(PYTHON3) -m venv '$(intel_venv)'
	'$(intel_venv)/bin/pip' install --quiet --disable-pip-version-check impi-devel==2021.18.1
	$(VARIANT) intel-mpi $(intel_build) MPIEXEC='srun --mpi=pmi2'
	grep -q 'MPIEXEC "srun --mpi=pmi2"' build-intel-mpi/config.h
	$(VARIANT) intel-mpi $(intel_build)
	$(MAKE) -C build-intel-mpi conformance/tensor-conform

check-intel-mpi: intel-mpi-build
	I_MPI_FABRICS=shm I_MPI_HYDRA_IFACE=lo build-intel-mpi/conformance/tensor-conform run --tier smoke --exact

check-numpy: lib/libtensor.a
	$(PYTHON3) -m venv build-numpy-venv
	build-numpy-venv/bin/pip install --quiet --disable-pip-version-check numpy==2.4.6
	$(CC) -shared -o build-numpy-venv/libtensor.so -Wl,-u,tensor_from_dlpack_versioned,-u,tensor_scale \
		$(TENSOR_LIBS)
	build-numpy-venv/bin/python $(srcdir)/tests/unit/programs/numpy_dlpack.py \
		build-numpy-venv/libtensor.so

# Debian's Selenium is for Debian's Python.
PYTHON_WITH_SELENIUM = /usr/bin/python3
EXTRA_DIST += tests/browser/test_page.py tests/browser/test_soak_page.py
check-browser: conformance/tensor-conform
	$(PYTHON_WITH_SELENIUM) $(srcdir)/tests/browser/test_page.py conformance/tensor-conform check-logs/browser
	$(PYTHON_WITH_SELENIUM) -B $(srcdir)/tests/browser/test_soak_page.py conformance/tensor-conform check-logs/browser

EXTRA_DIST += tests/python/frameworks.py tests/python/gathering_port.py tests/python/support.py \
	tests/python/test_ports.py
PYTHON_TESTS = TENSOR_CONFORM=conformance/tensor-conform PYTHONDONTWRITEBYTECODE=1 \
	PYTHONPATH='$(abs_srcdir)/tests/python'
python_runner = conformance/tensor-conform conformance/tensor-conform.so $(uninstalled_pc)

check-python: $(python_runner)
	$(PYTHON3) -m venv build-python-venv
	build-python-venv/bin/pip install --quiet --disable-pip-version-check numpy==2.4.6 \
		onnx==1.24.0 onnxruntime==1.32.0
	$(PYTHON_TESTS) build-python-venv/bin/python3 -m unittest test_ports

# FRAMEWORKS may name some of the tests, such as frameworks.Frameworks.test_gloo.
FRAMEWORKS = frameworks
peers_for_frameworks = --pytorch '2.14.1 cpu*' --also jax==0.10.2
check-frameworks: $(python_runner) build-frameworks-venv/installed
	$(PYTHON_TESTS) build-frameworks-venv/peers/bin/python3 -m unittest --verbose $(FRAMEWORKS)

EMULATED_RUN = run --in-process 'pool.*' 'tensor.*'

check-aarch64:
	$(VARIANT) aarch64 --host=aarch64-linux-gnu --without-mpi --without-cuda \
		PKG_CONFIG_LIBDIR=/usr/lib/aarch64-linux-gnu/pkgconfig
	$(MAKE) -C build-aarch64 conformance/tensor-conform
	qemu-aarch64 build-aarch64/conformance/tensor-conform $(EMULATED_RUN)

# The 64-byte kernels, on a machine that has only AVX2.
check-avx512:
	$(VARIANT) avx512 --without-mpi --without-cuda CFLAGS=-O0 \
		CPPFLAGS='-DSIMD_INTRINSICS=\"unit/programs/avx512_on_avx2.h\"'
	$(MAKE) -C build-avx512 AVX512_CFLAGS='-mavx2 -mf16c -Wno-psabi' \
		conformance/tensor-conform tests/unit/bin/unit
	build-avx512/conformance/tensor-conform $(EMULATED_RUN)
	build-avx512/tests/unit/bin/unit --filter '@(copies|cpu|cpu_kernels|cpu_pool|indices|passes|pool_properties)/*'

check-no-avx: conformance/tensor-conform
	qemu-x86_64 -cpu qemu64 conformance/tensor-conform $(EMULATED_RUN)

.PHONY: test-programs
test-programs: all-am $(check_PROGRAMS)
