# libFuzzer targets. They are linked only in the build that `make fuzz` sets up.
FUZZ_TARGETS = pool views goldens case_files expectations
fuzz_sources = tests/fuzz/fuzz.c tests/fuzz/fuzz.h
EXTRA_DIST += tests/fuzz/run $(fuzz_sources) $(FUZZ_TARGETS:%=tests/fuzz/%.c)

tests/fuzz/bin/%: tests/fuzz/%.c $(fuzz_sources) conformance/libtensor-conform.a lib/libtensor.a
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(COMPILE) $(SUITE_CPPFLAGS) -fsanitize=fuzzer -o $@ $< \
		$(srcdir)/tests/fuzz/fuzz.c $(SUITE_LIBS)

.PHONY: fuzz fuzz-here
fuzz:
	$(VARIANT) fuzz --without-mpi $(quick_build) --disable-openmp CC=clang \
		CFLAGS='$(SANITIZE_CFLAGS) -fsanitize=fuzzer-no-link'
	$(MAKE) -C build-fuzz fuzz-here FUZZ_TARGETS='$(FUZZ_TARGETS)'

fuzz-here: $(FUZZ_TARGETS:%=tests/fuzz/bin/%)
	$(srcdir)/tests/fuzz/run $(FUZZ_TARGETS)
