suite_sources += \
	conformance/mpi/soak/soak.c \
	conformance/mpi/soak/soak.h
if HAVE_MPI
suite_sources += \
	conformance/mpi/soak/network.c \
	conformance/mpi/soak/network.h \
	conformance/mpi/soak/outlet.c \
	conformance/mpi/soak/outlet.h \
	conformance/mpi/soak/pace.c \
	conformance/mpi/soak/pace.h \
	conformance/mpi/soak/plan/meetings.c \
	conformance/mpi/soak/plan/meetings.h \
	conformance/mpi/soak/plan/round.c \
	conformance/mpi/soak/plan/round.h \
	conformance/mpi/soak/rank/board.c \
	conformance/mpi/soak/rank/board.h \
	conformance/mpi/soak/rank/calls.c \
	conformance/mpi/soak/rank/calls.h \
	conformance/mpi/soak/rank/carrier.h \
	conformance/mpi/soak/rank/direct.c \
	conformance/mpi/soak/rank/library.c \
	conformance/mpi/soak/rank/payload.c \
	conformance/mpi/soak/rank/payload.h \
	conformance/mpi/soak/rank/rounds.c \
	conformance/mpi/soak/rank/rounds.h \
	conformance/mpi/soak/rank/speed.c \
	conformance/mpi/soak/rank/speed.h \
	conformance/mpi/soak/rank/waiting.c \
	conformance/mpi/soak/rank/waiting.h \
	conformance/mpi/soak/session.c \
	conformance/mpi/soak/session.h \
	conformance/mpi/soak/verdict/corrupt.c \
	conformance/mpi/soak/verdict/gauge.c \
	conformance/mpi/soak/verdict/gauge.h \
	conformance/mpi/soak/verdict/ledger.c \
	conformance/mpi/soak/verdict/ledger.h \
	conformance/mpi/soak/verdict/records.c \
	conformance/mpi/soak/verdict/records.h \
	conformance/mpi/soak/verdict/silent.c \
	conformance/mpi/soak/verdict/slow.c \
	conformance/mpi/soak/verdict/suspects.c \
	conformance/mpi/soak/verdict/suspects.h \
	conformance/mpi/soak/ward.c \
	conformance/mpi/soak/ward.h
endif
