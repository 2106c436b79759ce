# The port that runs nvcc's output on the CPU. docs/cuda-ptx.md describes it.
ptx_translator = \
	tests/cuda_ptx/translator/__init__.py \
	tests/cuda_ptx/translator/__main__.py \
	tests/cuda_ptx/translator/arithmetic.py \
	tests/cuda_ptx/translator/emit.py \
	tests/cuda_ptx/translator/forms.py \
	tests/cuda_ptx/translator/machine.py \
	tests/cuda_ptx/translator/parse.py \
	tests/cuda_ptx/translator/scope.py
ptx_kernel_headers = tests/cuda_ptx/floats.h tests/cuda_ptx/integers.h tests/cuda_ptx/ptx.h
ptx_runtime_headers = tests/cuda_ptx/ptx.h tests/cuda_ptx/runtime.h tests/cuda_ptx/toolkit.h
ptx_runtime_sources = tests/cuda_ptx/counters.cc tests/cuda_ptx/kernels.cc tests/cuda_ptx/runtime.cc
EXTRA_DIST += $(ptx_translator) $(ptx_kernel_headers) $(ptx_runtime_headers) $(ptx_runtime_sources) \
	tests/cuda_ptx/check_counts.py tests/cuda_ptx/exports.map tests/cuda_ptx/run_kernel.cc \
	tests/cuda_ptx/support.py tests/cuda_ptx/test_checks.py tests/cuda_ptx/test_meanings.py
.PHONY: check-counts check-ptx

if HAVE_CUDA_PTX
ptx_python = PYTHONPATH='$(abs_srcdir)/tests/cuda_ptx' $(PYTHON3) -B
ptx_compile = $(CC) -O2 -w -Werror=implicit-function-declaration -fPIC -fwrapv -fno-strict-aliasing \
	-ffp-contract=off -fvisibility=hidden -I$(abs_srcdir)/tests/cuda_ptx

# The C is left in build-ptx, where a debugger or a reader can find it.
ptx_kernels = $(gpu_sources:lib/gpu/%.cu=build-ptx/%.o)
$(ptx_kernels): build-ptx/%.o: lib/gpu/%.nvcc.ptx lib/gpu/%.nvcc.o $(ptx_translator) $(ptx_kernel_headers)
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(ptx_python) -m translator $< $(@:.o=.c)
	$(AM_V_at)$(ptx_compile) -c $(@:.o=.c) -o $@

stand_in_sources = $(tests_cuda_host_libcuda_host_a_SOURCES)
stand_in_runtime = $(filter-out %/halves.cc %/specimens.cc,$(filter %.cc,$(stand_in_sources)))
ptx_runtime = $(ptx_runtime_sources:.cc=.toolkit.o) $(stand_in_runtime:.cc=.toolkit.o)
%.toolkit.o: %.cc $(ptx_runtime_headers) $(filter %.h,$(stand_in_sources)) conformance/ports/counters.h
	@$(MKDIR_P) $(@D)
	$(AM_V_CXX)$(CXX) $(CUDA_CPPFLAGS) -idirafter $(srcdir)/tests/cuda_host/include $(CPPFLAGS) \
		-include $(srcdir)/tests/cuda_ptx/toolkit.h $(CUDA_HOST_CXXFLAGS) \
		-Wno-missing-field-initializers $(CXXFLAGS:-g=-g1) -c $< -o $@
CLEANFILES += $(ptx_kernels) $(ptx_kernels:.o=.c) $(ptx_runtime) counts.json

ptx_port_objects = lib/gpu/cuda-port.o $(ptx_kernels) $(ptx_runtime)
port_PROGRAMS += conformance/ports/cuda-ptx.so
conformance_ports_cuda_ptx_so_SOURCES = conformance/ports/cuda_host.c lib/include/tensor/cuda.h
conformance_ports_cuda_ptx_so_CPPFLAGS = $(AM_CPPFLAGS) -DFROM_PTX
conformance_ports_cuda_ptx_so_LDADD = $(ptx_port_objects) -lpthread
conformance_ports_cuda_ptx_so_DEPENDENCIES = $(ptx_port_objects) tests/cuda_ptx/exports.map
conformance_ports_cuda_ptx_so_LINK = $(CXX) $(SHARED_FLAGS) $(CFLAGS) $(CXXFLAGS) $(LDFLAGS) \
	-Wl,--version-script=$(srcdir)/tests/cuda_ptx/exports.map,-z,defs -o $@

# No fixed row is a gradient whose stencil overlaps, so these stand for them.
counted_stencils = \
	drawn.avg_backward.f32.channels_first.4x64x56x56.k2.s1.same \
	drawn.avg_backward.bf16.channels_last.4x64x3000.k3.s2.pad1 \
	drawn.max_backward.f32.channels_first.4x64x56x56.k2.s1.same \
	drawn.max_backward.bf16.channels_last.4x64x3000.k3.s2.pad1 \
	drawn.lp_backward.f32.channels_last.4x64x56x56.k2.s2
# For example: make check-counts COUNTED="'pool.*.i8.*' --batch 2"
COUNTED = 'pool.*' 'more.*' 'hard.*' $(counted_stencils)
check-counts: conformance/tensor-conform conformance/ports/cuda-ptx.so
	conformance/tensor-conform bench --port cuda-ptx $(COUNTED) --json counts.json
	$(PYTHON3) $(srcdir)/tests/cuda_ptx/check_counts.py counts.json

ptx_driver = tests/cuda_ptx/run_kernel.toolkit.o
CLEANFILES += $(ptx_driver)
check-ptx: conformance/tensor-conform conformance/ports/cuda-ptx.so $(ptx_driver)
	NVCC='$(NVCC)' PTX_COMPILE='$(ptx_compile)' PTX_LINK='$(CXX) $(CXXFLAGS) -pthread $(ptx_runtime)' \
	PTX_PORT='-shared $(conformance_ports_cuda_ptx_so_OBJECTS) lib/gpu/cuda-port.o $(ptx_kernels)' \
		$(ptx_python) -m unittest test_meanings test_checks
else
check-counts check-ptx:
	@echo "$@ needs the port cuda-ptx, which this build was configured without" >&2; exit 1
endif
