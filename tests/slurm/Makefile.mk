# A private Slurm, for the recipes of the manual.
EXTRA_DIST += tests/slurm/check-slurm tests/slurm/slurm

# SLURM_CHECKS names some of the checks in tests/slurm/check-slurm.
check-slurm: all-am tests/cluster/pmpi-faults.so tests/unit/bin/rogue.so
	$(srcdir)/tests/cluster/hosts 4 $(srcdir)/tests/slurm/slurm \
		$(srcdir)/tests/slurm/check-slurm $(SLURM_CHECKS)
