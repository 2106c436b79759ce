suite_sources += \
	conformance/kernels/kernels.h \
	conformance/kernels/planes.c \
	conformance/kernels/planes.h \
	conformance/kernels/pool_accuracy.c \
	conformance/kernels/pool_cases.c \
	conformance/kernels/pool_extremes.c \
	conformance/kernels/pool_run.c \
	conformance/kernels/tensor_cases.c \
	conformance/kernels/tensor_run.c \
	conformance/kernels/tensor_scenarios.c

EXTRA_DIST += conformance/kernels/errors.json conformance/kernels/reported.json
# Named through a variable, or Automake would take this for the object's whole rule.
kernels_embedder = conformance/kernels/libtensor_conform_a-pool_cases.$(OBJEXT)
$(kernels_embedder): \
	$(srcdir)/conformance/kernels/errors.json $(srcdir)/conformance/kernels/reported.json
