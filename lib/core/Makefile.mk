lib_libtensor_a_SOURCES += \
	lib/core/copy.c \
	lib/core/core.h \
	lib/core/device.c \
	lib/core/dlpack.c \
	lib/core/dtype.c \
	lib/core/dtype.h \
	lib/core/elementwise.c \
	lib/core/float_mode.h \
	lib/core/geometry.c \
	lib/core/overlap.c \
	lib/core/queue.c \
	lib/core/requantise.h \
	lib/core/resize.c \
	lib/core/status.c \
	lib/core/storage.c \
	lib/core/tensor.c \
	lib/core/transfer.c \
	lib/core/view.c
