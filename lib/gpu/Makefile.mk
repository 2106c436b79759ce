gpu_sources = \
	lib/gpu/blas.cu \
	lib/gpu/elementwise.cu \
	lib/gpu/indices.cu \
	lib/gpu/pool.cu \
	lib/gpu/pool/backward/backward.cu \
	lib/gpu/pool/forward/forward.cu \
	lib/gpu/pool/stencil.cu \
	lib/gpu/pool/strips.cu \
	lib/gpu/pool/unpool.cu \
	lib/gpu/port.cu \
	lib/gpu/reduce.cu \
	lib/gpu/stream.cu
gpu_headers = \
	lib/gpu/axis.h \
	lib/gpu/convert.h \
	lib/gpu/gpu.h \
	lib/gpu/kernel.h \
	lib/gpu/numbers.h \
	lib/gpu/pool/backward/direct.h \
	lib/gpu/pool/backward/lp.h \
	lib/gpu/pool/backward/scatter.h \
	lib/gpu/pool/backward/spread.h \
	lib/gpu/pool/backward/stencil.h \
	lib/gpu/pool/backward/strips.h \
	lib/gpu/pool/backward/taps.h \
	lib/gpu/pool/backward/unrolled.h \
	lib/gpu/pool/cells.h \
	lib/gpu/pool/forward/bytes.h \
	lib/gpu/pool/forward/direct.h \
	lib/gpu/pool/forward/folds.h \
	lib/gpu/pool/forward/global.h \
	lib/gpu/pool/forward/integers.h \
	lib/gpu/pool/forward/lanes.h \
	lib/gpu/pool/forward/lp.h \
	lib/gpu/pool/forward/stencil.h \
	lib/gpu/pool/forward/strips.h \
	lib/gpu/pool/forward/teams.h \
	lib/gpu/pool/forward/unrolled.h \
	lib/gpu/pool/runs.h \
	lib/gpu/pool/stencil.h \
	lib/gpu/pool/strips.h \
	lib/gpu/pool/tiles.h \
	lib/gpu/pool/walkers.h \
	lib/gpu/pooling.h \
	lib/gpu/stream.h
gpu_prerequisites = $(gpu_headers) lib/core/dtype.h lib/core/float_mode.h lib/core/requantise.h \
	lib/include/tensor/cuda.h lib/include/tensor/port.h
EXTRA_DIST += $(gpu_sources) $(gpu_headers) scripts/check-spills
.PHONY: check-spills

if HAVE_CUDA
tensorinclude_HEADERS += lib/include/tensor/cuda.h
lib_libtensor_a_LIBADD += lib/gpu/cuda-port.o
gpu_objects = $(gpu_sources:.cu=.nvcc.o)
CLEANFILES += lib/gpu/cuda-port.o lib/gpu/flags $(gpu_objects) $(gpu_objects:.o=.log) \
	$(gpu_objects:.o=.ptx)

# Changes when the command does, as with another list of architectures.
nvcc_command = $(NVCC) $(CUDA_FLAGS) $(NVCCFLAGS)
lib/gpu/flags: Makefile
	@$(MKDIR_P) $(@D)
	@echo '$(nvcc_command)' | cmp -s - $@ || echo '$(nvcc_command)' >$@

# The log has each kernel's registers and spills. Anything else in it is shown. The PTX is kept for
# tests/cuda_ptx, and is empty for a file with no kernels.
%.nvcc.o %.nvcc.ptx: %.cu $(gpu_prerequisites) lib/gpu/flags
	@rm -rf $*.nvcc.tmp && mkdir $*.nvcc.tmp
	$(AM_V_GEN)$(nvcc_command) $(if $(filter lib/gpu/port lib/gpu/blas lib/gpu/stream,$*),-x c++) -Xptxas -v \
		--keep --keep-dir $*.nvcc.tmp -I$(srcdir)/lib/include -I$(srcdir)/lib -c $< -o $*.nvcc.o \
		2>$*.nvcc.log || { cat $*.nvcc.log >&2; rm -r $*.nvcc.tmp; exit 1; }
	@set -- $*.nvcc.tmp/*.ptx; { test ! -f "$$1" || cat "$$1"; } >$*.nvcc.ptx && rm -r $*.nvcc.tmp
	@sed '/^ptxas info/d; /bytes stack frame/d' $*.nvcc.log >&2

# One object, in which every C++ name is local.
lib/gpu/cuda-port.o: $(gpu_objects)
	$(AM_V_GEN)$(LD) -r --force-group-allocation $(gpu_objects) -o $@.tmp
	$(AM_V_at)$(OBJCOPY) --wildcard --keep-global-symbol='tensor_*' $@.tmp $@ && rm $@.tmp

check-spills: $(gpu_objects)
	$(AM_V_at)$(srcdir)/scripts/check-spills $(gpu_objects:.o=.log)
else
check-spills:
	@echo "check-spills needs the CUDA Toolkit, which this build was configured without" >&2; exit 1
endif
