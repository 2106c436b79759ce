# Each file comes twice. pkg-config prefers NAME-uninstalled.pc, so that PKG_CONFIG_PATH set to the
# build directory finds that build.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = pkgconfig/libtensor.pc pkgconfig/libtensor-conform.pc
if HAVE_MPI
pkgconfig_DATA += pkgconfig/libtensor-mpi.pc pkgconfig/libtensor-pmpi.pc
endif
if HAVE_CUDA
pkgconfig_DATA += pkgconfig/libtensor-cuda.pc
endif
uninstalled_pc = $(pkgconfig_DATA:pkgconfig/%.pc=%-uninstalled.pc)
all-local: $(uninstalled_pc)

EXTRA_DIST += pkgconfig/libtensor.pc.in pkgconfig/libtensor-conform.pc.in pkgconfig/libtensor-mpi.pc.in \
	pkgconfig/libtensor-cuda.pc.in pkgconfig/libtensor-pmpi.pc.in
CLEANFILES += $(pkgconfig_DATA) $(uninstalled_pc)

fill_pc = sed -e 's|@prefix[@]|$(prefix)|' -e 's|@version[@]|$(PACKAGE_VERSION)|' \
	-e 's|@libs[@]|$(filter-out %.a,$(TENSOR_LIBS)) $(COVERAGE_CFLAGS) $(filter -fsanitize%,$(CFLAGS))|' \
	-e 's|@sanitizers[@]|$(filter -fsanitize%,$(CFLAGS))|' \
	-e 's|@suite_libs[@]|$(JANSSON_LIBS) $(CRYPTO_LIBS) -ldl|' \
	-e 's|@mpi_cflags[@]|$(MPI_CFLAGS)|' -e 's|@mpi_libs[@]|$(MPI_LIBS)|' \
	-e 's|@cuda_libs[@]|$(CUDA_LIBS)|'

pkgconfig/%.pc: pkgconfig/%.pc.in Makefile
	@$(MKDIR_P) pkgconfig
	$(AM_V_GEN)$(fill_pc) -e 's|@libdir[@]|$(libdir)|' -e 's|@includedir[@]|$(includedir)|' \
		-e 's|@portsdatadir[@]|$(portsdatadir)|' -e 's|@runnerdir[@]|$(runnerdir)|' \
		-e 's|@hostdir[@]|$(hostdir)|' $< >$@

%-uninstalled.pc: pkgconfig/%.pc.in Makefile
	$(AM_V_GEN)$(fill_pc) -e 's|@libdir[@]|$(abs_builddir)/lib|' \
		-e 's|@includedir[@]|$(abs_srcdir)/lib/include|' \
		-e 's|@portsdatadir[@]|$(abs_srcdir)/conformance/ports|' \
		-e 's|@hostdir[@]|$(abs_srcdir)/conformance/ports/python|' \
		-e 's|@runnerdir[@]|$(abs_builddir)/conformance|' $< >$@
