goldendir = $(pkgdatadir)/golden
dist_golden_DATA = \
	golden/data/manifest.json \
	golden/data/manifest-1.1.json \
	golden/data/collectives.safetensors \
	golden/data/collectives-f8.safetensors \
	golden/data/exact.safetensors \
	golden/data/exact-f8.safetensors \
	golden/data/pool.safetensors \
	golden/data/pool-1.1.safetensors \
	golden/data/seeded.safetensors \
	golden/data/tensor.safetensors \
	golden/data/tensor-f8.safetensors

EXTRA_DIST += \
	golden/install_peers.py \
	golden/pyproject.toml \
	golden/crosscheck/__init__.py \
	golden/crosscheck/__main__.py \
	golden/crosscheck/compare.py \
	golden/crosscheck/eight_bit.py \
	golden/crosscheck/files.py \
	golden/crosscheck/onnx_runtime.py \
	golden/crosscheck/torch_elementwise.py \
	golden/crosscheck/torch_pool.py \
	golden/crosscheck/window.py \
	golden/generator/__init__.py \
	golden/generator/__main__.py \
	golden/generator/collective_data.py \
	golden/generator/collective_strength.py \
	golden/generator/collectives.py \
	golden/generator/dtypes.py \
	golden/generator/exact.py \
	golden/generator/exact_sums.py \
	golden/generator/geometry.py \
	golden/generator/pool.py \
	golden/generator/pool_added.py \
	golden/generator/pool_data.py \
	golden/generator/pool_edges.py \
	golden/generator/pool_grid.py \
	golden/generator/pool_layers.py \
	golden/generator/pool_problem.py \
	golden/generator/pool_rules.py \
	golden/generator/reduction.py \
	golden/generator/rng.py \
	golden/generator/seeded.py \
	golden/generator/seeded_problem.py \
	golden/generator/seeded_tables.py \
	golden/generator/store.py \
	golden/generator/tensor.py \
	golden/generator/tensor_f8.py

PYTHON3 = python3
golden_venv = build-golden-venv
golden_fresh = build-golden-data
golden_env = PYTHONPATH='$(srcdir)/golden' PYTHONDONTWRITEBYTECODE=1

.PHONY: golden golden-check

golden:
	$(golden_env) $(PYTHON3) -m generator '$(srcdir)/golden/data'

golden-check: $(golden_venv)/installed
	$(golden_env) $(PYTHON3) -m generator $(golden_fresh)
	for file in $(dist_golden_DATA); do \
	  cmp '$(srcdir)'/$$file $(golden_fresh)/$${file##*/} || exit 1; \
	done
	rm -rf $(golden_fresh)
	$(golden_env) $(golden_venv)/peers/bin/python -m crosscheck '$(srcdir)/golden/data'

build-%-venv/installed: $(srcdir)/golden/install_peers.py
	$(PYTHON3) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check py-rattler==0.30.0
	$(@D)/bin/python '$(srcdir)/golden/install_peers.py' $(@D)/peers $(peers_for_$*)
	touch $@
