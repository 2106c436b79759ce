#include "expectations.h"

#include "base/files.h"
#include "base/patterns.h"
#include "base/util.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES ((size_t)16 << 20)

typedef struct expectation {
    const char *reason;
    bool sometimes; /* The case may also pass. */
} expectation;

static pattern_list patterns;
static expectation *list; /* One for each pattern. */

static char *trimmed(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]);)
        text[--end] = '\0';
    return text;
}

/* A '#' inside a word belongs to the pattern. */
static char *find_reason(char *line)
{
    for (char *sign = line; (sign = strchr(sign, '#')); sign++)
        if (isspace((unsigned char)sign[-1]))
            return sign;
    return NULL;
}

void expectations_parse(const char *path, char *text, size_t size)
{
    clear_patterns(&patterns);
    int room = 0;
    if (strlen(text) != size)
        die("%s: it holds NUL bytes; save it as UTF-8 text", path);
    char *rest = text + byte_order_mark(text, size), *line;
    for (int number = 1; rest; number++) {
        line = rest;
        rest += strcspn(rest, "\r\n");
        const int ending = (*rest == '\r') + (rest[*rest == '\r'] == '\n');
        *rest = '\0';
        rest = ending ? rest + ending : NULL;
        line = trimmed(line);
        if (!*line || *line == '#')
            continue;
        char *sign = find_reason(line);
        if (!sign || !*trimmed(sign + 1))
            die("%s:%d: \"%.200s\" has no reason: write PATTERN # reason", path, number, line);
        *sign = '\0';
        const bool sometimes = *line == '~';
        if (patterns.count == room)
            list = reallocate(list, (room = 2 * room + 1) * sizeof *list);
        list[patterns.count] = (expectation){trimmed(sign + 1), sometimes};
        add_pattern(&patterns, trimmed(line + sometimes));
    }
}

void expectations_load(const char *path)
{
    static char *text;
    size_t size;
    free(text);
    text = read_file(path, MAX_FILE_BYTES, &size);
    expectations_parse(path, text, size);
}

const char *expected_failure(const char *name, bool *sometimes)
{
    const int found = first_match(&patterns, name);
    if (found < 0)
        return NULL;
    *sometimes = list[found].sometimes;
    return list[found].reason;
}
