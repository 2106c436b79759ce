# The folders, lowest first. Each includes headers only from those that come before it.
lib_libtensor_a_SOURCES += \
	lib/comm/operand/operand.c \
	lib/comm/operand/operand.h \
	lib/comm/operand/range.h \
	lib/comm/operand/stage.c \
	lib/comm/operand/stage.h

lib_libtensor_a_SOURCES += \
	lib/comm/backoff.c \
	lib/comm/channel.h \
	lib/comm/communicator.c \
	lib/comm/communicator.h \
	lib/comm/context.c \
	lib/comm/context.h \
	lib/comm/damage.c \
	lib/comm/hash.h \
	lib/comm/options.c \
	lib/comm/peer_error.c \
	lib/comm/port_collective.c \
	lib/comm/progress.c \
	lib/comm/progress_thread.c \
	lib/comm/request.c \
	lib/comm/request.h \
	lib/comm/roll_call.c \
	lib/comm/topology.c \
	lib/comm/topology.h \
	lib/comm/tuning.h

lib_libtensor_a_SOURCES += \
	lib/comm/wire/direct.c \
	lib/comm/wire/leaders.c \
	lib/comm/wire/packet.c \
	lib/comm/wire/packet.h \
	lib/comm/wire/relay.c \
	lib/comm/wire/relay.h \
	lib/comm/wire/segment.c \
	lib/comm/wire/segment.h \
	lib/comm/wire/shm.c \
	lib/comm/wire/slot.h \
	lib/comm/wire/wire.h

lib_libtensor_a_SOURCES += \
	lib/comm/coll/agree.c \
	lib/comm/coll/algorithm.h \
	lib/comm/coll/call.c \
	lib/comm/coll/call.h \
	lib/comm/coll/check.c \
	lib/comm/coll/collectives.c \
	lib/comm/coll/combine.c \
	lib/comm/coll/fast_path.h \
	lib/comm/coll/fused_overlap.c \
	lib/comm/coll/op.h \
	lib/comm/coll/partials.c \
	lib/comm/coll/partials.h \
	lib/comm/coll/plan.c \
	lib/comm/coll/shapes.c \
	lib/comm/coll/step.c

lib_libtensor_a_SOURCES += \
	lib/comm/algorithm/algorithms.c \
	lib/comm/algorithm/algorithms.h \
	lib/comm/algorithm/grid.c \
	lib/comm/algorithm/grid.h \
	lib/comm/algorithm/grid_plan.c \
	lib/comm/algorithm/native.c \
	lib/comm/algorithm/offload.c \
	lib/comm/algorithm/owners.c \
	lib/comm/algorithm/pairwise.c \
	lib/comm/algorithm/subtrees.c

include lib/comm/exact/Makefile.mk

lib_libtensor_a_SOURCES += \
	lib/comm/p2p/by_messages.c \
	lib/comm/p2p/by_port.c \
	lib/comm/p2p/calls.c \
	lib/comm/p2p/p2p.h \
	lib/comm/p2p/protocol.c

lib_libtensor_a_SOURCES += \
	lib/comm/setup/create.c \
	lib/comm/setup/handshake.c \
	lib/comm/setup/handshake.h \
	lib/comm/setup/hosts.c \
	lib/comm/setup/hosts.h \
	lib/comm/setup/memory.c \
	lib/comm/setup/memory.h
