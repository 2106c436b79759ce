#include "util.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef TENSOR_COVERAGE
void __gcov_dump(void);
#endif

/* The longest time between two readings of seconds_awake() that counts in full. */
#define LONGEST_GAP 0.25

void (*before_dying)(void);
void (*last_words)(const char *cause);
FILE *own_output, *own_errors;

FILE *output(void)
{
    return own_output ? own_output : stdout;
}

void die(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fflush(output());
    FILE *errors = own_errors ? own_errors : stderr;
    fputs("tensor-conform: ", errors);
    print_text(errors, text);
    fputc('\n', errors);
    fflush(errors);
    if (before_dying)
        before_dying();
    if (last_words)
        last_words(text);
    exit_now(EXIT_TROUBLE);
}

void flush_everything(void)
{
    fflush(NULL);
#ifdef TENSOR_COVERAGE
    __gcov_dump();
#endif
}

void exit_now(int status)
{
    flush_everything();
    _exit(status);
}

static void *check_memory(void *memory, size_t bytes)
{
    if (!memory)
        die("out of memory for %zu bytes", bytes);
    return memory;
}

void prefer_huge_pages(void *memory, size_t bytes)
{
    const size_t huge = 2 << 20, skip = -(uintptr_t)memory % huge;
    if (bytes >= skip + huge)
        madvise((char *)memory + skip, (bytes - skip) / huge * huge, MADV_HUGEPAGE);
}

void *allocate(size_t bytes)
{
    void *memory = check_memory(calloc(1, bytes ? bytes : 1), bytes);
    prefer_huge_pages(memory, bytes);
    return memory;
}

void *reallocate(void *memory, size_t bytes)
{
    return check_memory(realloc(memory, bytes ? bytes : 1), bytes);
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return check_memory(length < 0 ? NULL : text, strlen(format));
}

typedef union block {
    union block *next;
    max_align_t alignment;
} block;

static block *blocks;

void *scratch(size_t bytes)
{
    block *made = allocate(sizeof *made + bytes);
    made->next = blocks;
    blocks = made;
    return made + 1;
}

void *scratch_copy(const void *bytes, size_t size)
{
    return memcpy(scratch(size), bytes, size);
}

void scratch_reset(void)
{
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

void append(char *text, size_t size, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void append_extents(char *text, size_t size, int count, const int64_t *extents)
{
    if (count == 0)
        append(text, size, "scalar");
    for (int i = 0; i < count; i++)
        append(text, size, "%s%" PRId64, i ? "x" : "", extents[i]);
}

int find_word(const char *word, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(word, words[i]) == 0)
            return i;
    return -1;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double seconds_awake(void)
{
    static double awake, last;
    const double now = seconds_now();
    awake += now - last < LONGEST_GAP ? now - last : LONGEST_GAP;
    last = now;
    return awake;
}

bool is_ignored(int signal_number)
{
    struct sigaction action;
    return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool is_ending_signal(int number)
{
    static const int others[] = {SIGHUP, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU};
    for (int i = 0; i < COUNT(others); i++)
        if (number == others[i])
            return !is_ignored(number);
    return number == SIGINT || number == SIGTERM;
}

const char *signal_words(int number)
{
    static char text[80];
    snprintf(text, sizeof text, "signal %d (%s)", number, strsignal(number));
    return text;
}

void finish_output(void)
{
    if (fflush(output()) || ferror(output()))
        die("cannot write to standard output: %s", strerror(errno));
}

void print_text(FILE *file, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        const bool is_c1 = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
        c += is_c1;
        if (is_c1 || *c < ' ' || *c == 0x7f)
            fprintf(file, "\\x%02x", *c);
        else
            putc(*c, file);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void sort_doubles(double *values, int count)
{
    qsort(values, count, sizeof *values, ascending);
}
