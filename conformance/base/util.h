/* Small things that the whole suite uses: dying, memory, text and clocks. */
#ifndef CONFORM_UTIL_H
#define CONFORM_UTIL_H

#include "config.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
/* For a table that is indexed by an enum, and whose length its initialiser sets. */
#define ASSERT_COMPLETE(table, count)                                                              \
    _Static_assert(COUNT(table) == (count), #table " lacks an entry")
#define IN_TURN(turn, list) (list)[(turn) % COUNT(list)]
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

enum { EXIT_FAILURES = 1, EXIT_TROUBLE = 2 };

/* Prints the cause and exits with EXIT_TROUBLE. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
/* If set, die() calls it: a supervisor must tell the runner's own exit from a port's. */
extern void (*before_dying)(void);
/* If set, die() calls it next, so that a run can still write its reports. */
extern void (*last_words)(const char *cause);
/* Writes out streams and coverage counters, before the process ends abruptly or is replaced. */
void flush_everything(void);
/* Exits without running exit handlers, which may wait for a port or for other ranks. */
_Noreturn void exit_now(int status);

/* These die rather than return null. allocate() gives zeroed memory. */
void *allocate(size_t bytes);
void *reallocate(void *memory, size_t bytes);
/* Asks for huge pages, if the block is large. Page faults are most of what a large case costs. */
void prefer_huge_pages(void *memory, size_t bytes);
char *format_text(const char *format, ...) PRINTF_LIKE(1);

/* Zeroed memory that lasts until scratch_reset(), which follows every case. */
void *scratch(size_t bytes);
void *scratch_copy(const void *bytes, size_t size);
void scratch_reset(void);

/* Appends to a string in a buffer of `size` bytes. */
void append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3);
/* Appends "2x3x4", or "scalar". */
void append_extents(char *text, size_t size, int count, const int64_t *extents);
/* The index of `word` in `words`, in any letter case, or -1. */
int find_word(const char *word, const char *const *words, int count);

double seconds_now(void);
/* A clock that stands still while this process is suspended. It must be read several times a
 * second, since it takes a longer gap for a suspension. */
double seconds_awake(void);
/* Whether the signal is ignored, as nohup leaves SIGHUP. */
bool is_ignored(int signal_number);
/* Whether the signal asks a run to stop. Only SIGINT and SIGTERM do if they are ignored. */
bool is_ending_signal(int number);
/* Such as "signal 2 (Interrupt)". Valid until the next call. */
const char *signal_words(int number);

/* The program's standard output: `own_output` if that is set, and otherwise `stdout`. */
extern FILE *own_output;
FILE *output(void);
/* Likewise, where die() writes in place of `stderr`. */
extern FILE *own_errors;
/* Flushes standard output, and dies if any of it was lost. */
void finish_output(void);
/* Prints text with its control characters spelled out, so that it cannot drive a terminal. */
void print_text(FILE *file, const char *text);

/* In ascending order. */
void sort_doubles(double *values, int count);

#endif
