# What each release promised, which later ones are held to.
EXTRA_DIST += $(wildcard $(srcdir)/tests/compat/*/*)
