#include "util.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef TENSOR_COVERAGE
void __gcov_dump(void);
#endif

/* The longest time between two readings of seconds_awake() that counts in full. */
#define LONGEST_GAP 0.25

void (*before_dying)(void);
FILE *own_output;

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
    fputs("tensor-conform: ", stderr);
    print_text(stderr, text);
    fputc('\n', stderr);
    if (before_dying)
        before_dying();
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

void *allocate(size_t bytes)
{
    return check_memory(calloc(1, bytes ? bytes : 1), bytes);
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

/* The output function of SplitMix64. */
uint64_t hash_mix(uint64_t value)
{
    value += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = hash_mix(hash ^ (unsigned char)*text);
    return hash;
}

int pick(uint64_t *hash, int count)
{
    *hash = hash_mix(*hash);
    return (int)(*hash % (uint64_t)count);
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

const char *program_path(void)
{
    static char *path;
    if (!path && !(path = realpath("/proc/self/exe", NULL)))
        die("cannot find this program through /proc/self/exe: %s", strerror(errno));
    return path;
}

char *locate(const char *built, const char *installed)
{
    const char *program = program_path();
    char *path = format_text("%.*s/%s", (int)(strrchr(program, '/') - program), program, built);
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return format_text("%s", installed);
}

char *read_file(const char *path, size_t limit, size_t *size)
{
    struct stat info;
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0 || fstat(descriptor, &info))
        die("%s: %s", path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        die("%s: not a regular file, which every rank must be able to read", path);
    if ((size_t)info.st_size > limit)
        die("%s: %jd bytes is above the limit of %zu MiB", path, (intmax_t)info.st_size,
            limit >> 20);
    char *bytes = allocate(info.st_size + 1);
    FILE *file = check_memory(fdopen(descriptor, "r"), sizeof(FILE));
    *size = fread(bytes, 1, info.st_size, file);
    if (ferror(file))
        die("%s: %s", path, strerror(errno));
    fclose(file);
    return bytes;
}

size_t byte_order_mark(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *plain = format_text("%s", text);
    for (char *c = plain; *c; c++)
        if (*c & 0x80)
            *c = '?';
    string = json_string(plain);
    free(plain);
    return string;
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_int_t member_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool member_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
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
