/* Small things that the whole runner uses. */
#ifndef CONFORM_UTIL_H
#define CONFORM_UTIL_H

#include "config.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

enum { EXIT_FAILURES = 1, EXIT_TROUBLE = 2 };

/* Prints the cause and exits with EXIT_TROUBLE. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
/* If set, die() calls it: a supervisor must tell the runner's own exit from a port's. */
extern void (*before_dying)(void);
/* Writes out streams and coverage counters, before the process ends abruptly or is replaced. */
void flush_everything(void);
/* Exits without running exit handlers, which may wait for a port or for other ranks. */
_Noreturn void exit_now(int status);

/* These die rather than return null. allocate() gives zeroed memory. */
void *allocate(size_t bytes);
void *reallocate(void *memory, size_t bytes);
char *format_text(const char *format, ...) PRINTF_LIKE(1);

/* Zeroed memory that lasts until scratch_reset(), which follows every case. */
void *scratch(size_t bytes);
void scratch_reset(void);

/* Appends to a string in a buffer of `size` bytes. */
void append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3);
/* Appends "2x3x4", or "scalar". */
void append_extents(char *text, size_t size, int count, const int64_t *extents);
/* The index of `word` in `words`, in any letter case, or -1. */
int find_word(const char *word, const char *const *words, int count);

/* These fix which cases exist, so they never change. */
uint64_t hash_mix(uint64_t value);
uint64_t hash_text(const char *text);
/* Takes one of `count` choices from a hash, and advances it. */
int pick(uint64_t *hash, int count);

double seconds_now(void);
/* A clock that stands still while this process is suspended. It must be read several times a
 * second, since it takes a longer gap for a suspension. */
double seconds_awake(void);
/* Whether the signal is ignored, as nohup leaves SIGHUP. */
bool is_ignored(int signal_number);
/* This program's own path. */
const char *program_path(void);
/* `built`, relative to this program, if that exists; otherwise `installed`. The caller frees it. */
char *locate(const char *built, const char *installed);
/* The whole of a regular file, with a NUL after it. Dies if it is larger than `limit`. */
char *read_file(const char *path, size_t limit, size_t *size);
/* The length of the UTF-8 byte-order mark that the text starts with, or 0. */
size_t byte_order_mark(const char *text, size_t size);

/* A JSON string of any bytes. If they are not UTF-8, those above 127 become '?'. */
json_t *json_text(const char *text);
/* A member's value; "", 0 or false if it has none of that type. */
const char *member_text(const json_t *object, const char *key);
json_int_t member_integer(const json_t *object, const char *key);
bool member_flag(const json_t *object, const char *key);
/* The program's standard output: `own_output` if that is set, and otherwise `stdout`. */
extern FILE *own_output;
FILE *output(void);
/* Flushes standard output, and dies if any of it was lost. */
void finish_output(void);
/* Prints text with its control characters spelled out, so that it cannot drive a terminal. */
void print_text(FILE *file, const char *text);

#endif
