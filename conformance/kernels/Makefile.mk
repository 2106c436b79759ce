suite_sources += \
	conformance/kernels/pool/accuracy.c \
	conformance/kernels/pool/bound.c \
	conformance/kernels/pool/bound.h \
	conformance/kernels/pool/bound_lp.c \
	conformance/kernels/pool/cases.c \
	conformance/kernels/pool/extremes.c \
	conformance/kernels/pool/family.c \
	conformance/kernels/pool/keys.c \
	conformance/kernels/pool/model.c \
	conformance/kernels/pool/planes.c \
	conformance/kernels/pool/planes.h \
	conformance/kernels/pool/pool.h \
	conformance/kernels/pool/problem.c \
	conformance/kernels/pool/random.c \
	conformance/kernels/pool/run.c \
	conformance/kernels/pool/seeded.h \
	conformance/kernels/pool/seeded_cases.c \
	conformance/kernels/pool/seeded_model.c \
	conformance/kernels/pool/seeded_rows.c \
	conformance/kernels/pool/seeded_sequences.c \
	conformance/kernels/tensor/cases.c \
	conformance/kernels/tensor/family.c \
	conformance/kernels/tensor/keys.c \
	conformance/kernels/tensor/model.c \
	conformance/kernels/tensor/problem.c \
	conformance/kernels/tensor/random.c \
	conformance/kernels/tensor/rows.c \
	conformance/kernels/tensor/rows.h \
	conformance/kernels/tensor/run.c \
	conformance/kernels/tensor/scenarios.c \
	conformance/kernels/tensor/sequences.c \
	conformance/kernels/tensor/sizes.c \
	conformance/kernels/tensor/tensor_ops.h

EXTRA_DIST += \
	conformance/kernels/pool/errors.json \
	conformance/kernels/pool/neighbours.json \
	conformance/kernels/pool/reported.json
# Named through a variable, or Automake would take this for the object's whole rule.
kernels_embedder = conformance/kernels/pool/libtensor_conform_a-cases.$(OBJEXT)
$(kernels_embedder): \
	$(srcdir)/conformance/kernels/pool/errors.json \
	$(srcdir)/conformance/kernels/pool/neighbours.json \
	$(srcdir)/conformance/kernels/pool/reported.json
