# The reports of a soak.
suite_sources += \
	conformance/mpi/soak/report/content.h \
	conformance/mpi/soak/report/facts.c \
	conformance/mpi/soak/report/files.c \
	conformance/mpi/soak/report/heat_maps.c \
	conformance/mpi/soak/report/page.c \
	conformance/mpi/soak/report/soak_report.h \
	conformance/mpi/soak/report/stored.c \
	conformance/mpi/soak/report/tables.c \
	conformance/mpi/soak/report/text.c \
	conformance/mpi/soak/report/view.c \
	conformance/mpi/soak/report/view.h

soak_style = $(srcdir)/conformance/mpi/soak/report/soak.css
EXTRA_DIST += $(soak_style)
soak_embedder = conformance/mpi/soak/report/libtensor_conform_a-page.$(OBJEXT)
$(soak_embedder): $(soak_style) $(page_parts)
