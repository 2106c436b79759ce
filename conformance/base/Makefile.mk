suite_sources += \
	conformance/base/conventions.c \
	conformance/base/conventions.h \
	conformance/base/dtype.c \
	conformance/base/dtype.h \
	conformance/base/edition.h \
	conformance/base/files.c \
	conformance/base/files.h \
	conformance/base/hash.h \
	conformance/base/json.c \
	conformance/base/json.h \
	conformance/base/patterns.c \
	conformance/base/patterns.h \
	conformance/base/rules.c \
	conformance/base/rules.h \
	conformance/base/sample.c \
	conformance/base/sample.h \
	conformance/base/util.c \
	conformance/base/util.h \
	conformance/base/value.c \
	conformance/base/value.h
