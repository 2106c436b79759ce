lib_libtensor_a_SOURCES += \
	lib/comm/call.c \
	lib/comm/call.h \
	lib/comm/check.c \
	lib/comm/collectives.c \
	lib/comm/combine.c \
	lib/comm/communicator.c \
	lib/comm/communicator.h \
	lib/comm/context.c \
	lib/comm/context.h \
	lib/comm/damage.c \
	lib/comm/dispute.c \
	lib/comm/group.c \
	lib/comm/handshake.c \
	lib/comm/handshake.h \
	lib/comm/missing.c \
	lib/comm/native.c \
	lib/comm/offload.c \
	lib/comm/op.h \
	lib/comm/operand.c \
	lib/comm/operand.h \
	lib/comm/options.c \
	lib/comm/owners.c \
	lib/comm/pairwise.c \
	lib/comm/pause.c \
	lib/comm/plan.c \
	lib/comm/progress.c \
	lib/comm/progress_thread.c \
	lib/comm/request.c \
	lib/comm/shapes.c \
	lib/comm/shortcut.h \
	lib/comm/slot.h \
	lib/comm/stage.c \
	lib/comm/step.c \
	lib/comm/transfer.c \
	lib/comm/transfer.h \
	lib/comm/transfer_messages.c \
	lib/comm/transfer_port.c \
	lib/comm/tuning.h \
	lib/comm/window.c \
	lib/comm/wire.h \
	lib/comm/wire_direct.c \
	lib/comm/wire_relay.c \
	lib/comm/wire_window.c

# Several threads run this code at once, and gcovr stops at the negative counts that a race leaves.
lib/comm/%.o: BASE_CFLAGS += $(if $(COVERAGE_CFLAGS),-fprofile-update=atomic)
lib/core/%.o: BASE_CFLAGS += $(if $(COVERAGE_CFLAGS),-fprofile-update=atomic)
