lib_libtensor_a_SOURCES += \
	lib/comm/exact/add.c \
	lib/comm/exact/bins.c \
	lib/comm/exact/course.c \
	lib/comm/exact/exact.h \
	lib/comm/exact/formats.c \
	lib/comm/exact/marks.c \
	lib/comm/exact/public.c \
	lib/comm/exact/round.c \
	lib/comm/exact/sums.h \
	lib/comm/exact/survey.c
