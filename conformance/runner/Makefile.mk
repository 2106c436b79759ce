bin_PROGRAMS += conformance/tensor-conform
conformance_tensor_conform_SOURCES =
conformance_tensor_conform_LDADD = $(SUITE_LIBS)
SUITE_LIBS = conformance/libtensor-conform.a $(TENSOR_LIBS) $(JANSSON_LIBS) $(CRYPTO_LIBS) \
	$(MPI_LIBS) -ldl
conformance_tensor_conform_DEPENDENCIES = conformance/libtensor-conform.a lib/libtensor.a

# For linking a port in: the runner as one object, in which only main is global.
runnerdir = $(pkglibdir)
runner_DATA = conformance/tensor-conform.o
CLEANFILES += $(runner_DATA)
$(runner_DATA): conformance/libtensor-conform.a
	$(AM_V_GEN)$(LD) -r -o $@ --whole-archive $< && $(OBJCOPY) --keep-global-symbol=main $@

noinst_LIBRARIES += conformance/libtensor-conform.a
conformance_libtensor_conform_a_SOURCES = $(suite_sources)
conformance_libtensor_conform_a_CPPFLAGS = $(AM_CPPFLAGS) $(SUITE_CPPFLAGS)
SUITE_CPPFLAGS = $(JANSSON_CFLAGS) $(CRYPTO_CFLAGS) -DCONFORMANCE_DIR='"$(srcdir)/conformance"' \
	-DGOLDEN_DIR='"$(goldendir)"' -DPORT_DIR='"$(portdir)"'

suite_sources += \
	conformance/runner/bench.c \
	conformance/runner/bench.h \
	conformance/runner/bench_pool.c \
	conformance/runner/bench_pool.h \
	conformance/runner/bench_pool_plain.c \
	conformance/runner/bound.c \
	conformance/runner/bound.h \
	conformance/runner/bound_pool.c \
	conformance/runner/buffer.c \
	conformance/runner/buffer.h \
	conformance/runner/case_file.c \
	conformance/runner/case_file.h \
	conformance/runner/case_keys.c \
	conformance/runner/case_writer.c \
	conformance/runner/catalogue.c \
	conformance/runner/catalogue.h \
	conformance/runner/checksum.c \
	conformance/runner/checksum.h \
	conformance/runner/compare.c \
	conformance/runner/compare.h \
	conformance/runner/conduct.c \
	conformance/runner/conduct.h \
	conformance/runner/diagnosis.c \
	conformance/runner/diagnosis.h \
	conformance/runner/expectations.c \
	conformance/runner/expectations.h \
	conformance/runner/findings.c \
	conformance/runner/goldens.c \
	conformance/runner/goldens.h \
	conformance/runner/isolation.c \
	conformance/runner/isolation.h \
	conformance/runner/keeper.c \
	conformance/runner/keeper.h \
	conformance/runner/main.c \
	conformance/runner/markup.c \
	conformance/runner/markup.h \
	conformance/runner/memory_limit.c \
	conformance/runner/memory_limit.h \
	conformance/runner/mpi_environment.c \
	conformance/runner/mpi_environment.h \
	conformance/runner/options.c \
	conformance/runner/options.h \
	conformance/runner/outcome.c \
	conformance/runner/outcome.h \
	conformance/runner/patterns.c \
	conformance/runner/patterns.h \
	conformance/runner/port_under_test.c \
	conformance/runner/port_under_test.h \
	conformance/runner/problem.c \
	conformance/runner/problem.h \
	conformance/runner/process.c \
	conformance/runner/process.h \
	conformance/runner/random.c \
	conformance/runner/reader.c \
	conformance/runner/reader.h \
	conformance/runner/recipe.c \
	conformance/runner/recipe.h \
	conformance/runner/repeat_command.c \
	conformance/runner/report.c \
	conformance/runner/report.h \
	conformance/runner/report_facts.c \
	conformance/runner/report_html.c \
	conformance/runner/report_json.c \
	conformance/runner/report_junit.c \
	conformance/runner/report_text.c \
	conformance/runner/rules.h \
	conformance/runner/sample.c \
	conformance/runner/sample.h \
	conformance/runner/shrink.c \
	conformance/runner/simplify.c \
	conformance/runner/tasks.c \
	conformance/runner/tasks.h \
	conformance/runner/util.c \
	conformance/runner/util.h \
	conformance/runner/value.c \
	conformance/runner/value.h \
	conformance/runner/watch.c \
	conformance/runner/watch.h \
	conformance/runner/worker.c \
	conformance/runner/worker.h \
	conformance/runner/world.c \
	conformance/runner/world.h

if HAVE_MPI
suite_sources += conformance/runner/bench_coll.c
endif
