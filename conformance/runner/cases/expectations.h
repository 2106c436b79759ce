/* Known failures: a file of lines "PATTERN # reason". */
#ifndef CONFORM_EXPECTATIONS_H
#define CONFORM_EXPECTATIONS_H

#include <stdbool.h>
#include <stddef.h>

/* A flaw ends the program with its line. */
void expectations_load(const char *path);
/* Replaces any earlier list with one that points into `text`, which has a NUL after its bytes. */
void expectations_parse(const char *path, char *text, size_t size);
/* Why the case is expected to fail, or null. The first line that matches counts. If it starts
 * with '~', the case fails only sometimes. */
const char *expected_failure(const char *name, bool *sometimes);

#endif
