/* What the Criterion tests share. BUILD_DIR and SOURCE_DIR come from the makefile, and MPIEXEC
 * from config.h. */
#ifndef UNIT_SUPPORT_H
#define UNIT_SUPPORT_H

#include "config.h"

#include <criterion/criterion.h>
#include <string.h>
#include <tensor/tensor.h>

#define CONFORM "'" BUILD_DIR "/conformance/tensor-conform'"
/* A build without MPI passes no run that asks for ranks. */
#ifdef HAVE_MPI
#define WITH_RANKS(list) " --ranks " list " "
#else
#define WITH_RANKS(list) " "
#endif
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

/* The seconds after which a test counts as hung. Use no other value: when Criterion starts a test
 * that is due before a running one, it forgets that one's deadline and leaks its record. */
#define TEST_TIMEOUT 300

typedef struct command {
    int status;         /* The exit status, or 128 plus the signal. */
    const char *output; /* Standard output and error together. Valid until the next command. */
} command;

/* Runs a shell command in this test's own empty directory, which is removed when the test ends.
 * MPI may start as root and oversubscribe, and keeps to this machine. */
command shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Writes a file in that directory. */
void write_file(const char *name, const char *text);

#define assert_contains(text, part)                                                                \
    cr_assert(strstr(text, part), "\"%s\" is not in:\n%s", part, text)
#define assert_exit(result, expected)                                                              \
    do {                                                                                           \
        const command ended = (result);                                                            \
        cr_assert_eq(ended.status, expected, "exit %d:\n%s", ended.status, ended.output);          \
    } while (0)
#define assert_ok(call) cr_assert_eq(call, TENSOR_OK, "%s: %s", #call, tensor_last_error())
#define assert_fails(call, status, part)                                                           \
    do {                                                                                           \
        cr_assert_eq(call, status, "%s: %s", #call, tensor_last_error());                          \
        assert_contains(tensor_last_error(), part);                                                \
    } while (0)
#define assert_refused(call, part) assert_fails(call, TENSOR_ERR_ARGUMENT, part)

#endif
