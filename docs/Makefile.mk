EXTRA_DIST += $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.svg) docs/examples/CMakeLists.txt \
	docs/examples/jax.profile docs/examples/jax_port.py docs/examples/torch_client.py
dist_man1_MANS = docs/tensor-conform.1

check_PROGRAMS += docs/examples/first docs/examples/shrink_image
docs_examples_first_LDADD = $(TENSOR_LIBS)
docs_examples_shrink_image_LDADD = $(TENSOR_LIBS)

if HAVE_MPI
check_PROGRAMS += docs/examples/solver docs/examples/train
docs_examples_solver_LDADD = $(TENSOR_LIBS) $(MPI_LIBS)
docs_examples_train_LDADD = $(TENSOR_LIBS) $(MPI_LIBS)

EXTRA_PROGRAMS += docs/examples/torch_bridge.so
CLEANFILES += docs/examples/torch_bridge.so
docs_examples_torch_bridge_so_SOURCES = docs/examples/torch_bridge.c
docs_examples_torch_bridge_so_LDFLAGS = $(SHARED_FLAGS)
docs_examples_torch_bridge_so_LDADD = $(TENSOR_LIBS) $(MPI_LIBS)

check-torch: docs/examples/torch_bridge.so $(golden_venv)/installed
	$(ANY_LAUNCH) $(MPIEXEC) -n 2 $(golden_venv)/peers/bin/python \
		$(srcdir)/docs/examples/torch_client.py docs/examples/torch_bridge.so
endif
