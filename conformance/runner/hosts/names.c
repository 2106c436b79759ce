#include "names.h"

#include "base/util.h"
#include "runner/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MARKS ",:[]%"
#define DIGITS "0123456789"
#define MOST_DIGITS 9
#define NAME_BYTES 256
/* Fewer names than this are easier to read in full. */
#define SHORTEST_RANGE 3

/* ---- Writing ---- */

static void put_name(FILE *out, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fprintf(out, strchr(MARKS, name[i]) ? "%%%02X" : "%c", name[i]);
}

static int repeats(const char *const *names, int count)
{
    int same = 1;
    while (same < count && strcmp(names[same], *names) == 0)
        same++;
    return same;
}

/* How many hosts, each `each` times, count up in the number that starts at `at`. */
static int range_length(const char *const *names, int count, int each, int at)
{
    const int width = (int)strspn(*names + at, DIGITS);
    int length = 1;
    for (; width && width <= MOST_DIGITS && length * each < count; length++) {
        const int next = length * each;
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "%.*s%0*ld%s", at, *names, width,
                 strtol(*names + at, NULL, 10) + length, *names + at + width);
        if (strcmp(name, names[next]) != 0 || repeats(names + next, count - next) != each)
            break;
    }
    return length;
}

/* Where the number begins in which two names first differ. */
static int place_of_number(const char *a, const char *b)
{
    int at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    while (at && isdigit((unsigned char)a[at - 1]))
        at--;
    return at;
}

/* Returns how many of the names it has covered. */
static int put_item(FILE *out, const char *const *names, int count)
{
    const char *name = *names;
    const int each = repeats(names, count);
    const int at = each < count ? place_of_number(name, names[each]) : 0;
    int length = range_length(names, count, each, at);
    if (length >= SHORTEST_RANGE) {
        const int width = (int)strspn(name + at, DIGITS);
        put_name(out, name, at);
        fprintf(out, "[%.*s-%0*ld]", width, name + at, width,
                strtol(name + at, NULL, 10) + length - 1);
        name += at + width;
    } else {
        length = 1;
    }
    put_name(out, name, strlen(name));
    if (each > 1)
        fprintf(out, ":%d", each);
    return length * each;
}

char *host_list(const char *const *names, int count)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        die("out of memory for a list of hosts");
    for (int done = 0; done < count; done += put_item(out, names + done, count - done))
        fputs(done ? "," : "", out);
    fclose(out);
    return text;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

void sort_hosts(const char **names, int count)
{
    qsort(names, count, sizeof *names, by_name);
}

char *host_set(const char *const *names, int count)
{
    const char **sorted = allocate(count * sizeof *sorted);
    for (int i = 0; i < count; i++)
        sorted[i] = names[i];
    sort_hosts(sorted, count);
    int kept = 0;
    for (int i = 0; i < count; i += repeats(sorted + i, count - i))
        sorted[kept++] = sorted[i];
    char *text = host_list(sorted, kept);
    free(sorted);
    return text;
}

/* ---- Reading ---- */

/* Returns where the name's text ends. */
static const char *take_name(const char *text, char name[NAME_BYTES])
{
    size_t length = 0;
    for (; *text && length < NAME_BYTES - 1; text++) {
        const bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        if (!is_escape && strchr(MARKS, *text))
            break;
        name[length++] =
            (char)(is_escape ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        text += is_escape ? 2 : 0;
    }
    name[length] = '\0';
    return text;
}

/* Takes the mark and a number, or gives -1. */
static long take_number(const char **text, char mark)
{
    const size_t width = **text == mark ? strspn(*text + 1, DIGITS) : 0;
    if (width == 0 || width > MOST_DIGITS)
        return -1;
    const long number = strtol(*text + 1, NULL, 10);
    *text += 1 + width;
    return number;
}

bool visit_hosts(const char *list, host_visitor *visit, void *context)
{
    for (int64_t room = MAX_RANKS; *list; list += *list == ',') {
        char prefix[NAME_BYTES], suffix[NAME_BYTES] = "", name[2 * NAME_BYTES + 24];
        long first = 0, last = 0;
        list = take_name(list, prefix);
        const int width = *list == '[' ? (int)strspn(list + 1, DIGITS) : 0;
        if (width) {
            first = take_number(&list, '[');
            last = take_number(&list, '-');
            if (first < 0 || last < first || *list != ']')
                return false;
            list = take_name(list + 1, suffix);
        }
        const long each = *list == ':' ? take_number(&list, ':') : 1;
        room -= (int64_t)each * (last - first + 1);
        if (each < 1 || room < 0 || (*list && *list != ','))
            return false;
        for (long number = first; number <= last; number++) {
            snprintf(name, sizeof name, "%s%.*ld%s", prefix, width, number, suffix);
            visit(name, (int)each, context);
        }
    }
    return true;
}

/* ---- Layouts ---- */

int layout_find(const layout *l, const char *name)
{
    const json_t *number = json_object_get(l->numbers, name);
    return number ? (int)json_integer_value(number) : -1;
}

static void add_ranks(const char *name, int count, void *context)
{
    layout *l = context;
    int number = layout_find(l, name);
    if (number < 0 || !l->hosts) {
        number = l->host_count++;
        l->hosts = reallocate(l->hosts, l->host_count * sizeof *l->hosts);
        l->hosts[number] = (struct layout_host){.name = format_text("%s", name)};
        json_object_set_new_nocheck(l->numbers, name, json_integer(number));
    }
    struct layout_host *host = &l->hosts[number];
    host->ranks = reallocate(host->ranks, (host->count + count) * sizeof *host->ranks);
    l->host_of = reallocate(l->host_of, (l->size + count) * sizeof *l->host_of);
    while (count--) {
        l->host_of[l->size] = number;
        host->ranks[host->count++] = l->size++;
    }
}

layout layout_of_names(const char *const *names, int ranks)
{
    layout l = {.numbers = json_object()};
    for (int rank = 0; rank < ranks; rank++)
        add_ranks(names[rank], 1, &l);
    return l;
}

layout layout_of(const char *list)
{
    layout l = {.numbers = json_object()};
    if (!visit_hosts(list, add_ranks, &l))
        layout_free(&l);
    return l;
}

void layout_free(layout *l)
{
    for (int i = 0; i < l->host_count; i++) {
        free(l->hosts[i].name);
        free(l->hosts[i].ranks);
    }
    free(l->hosts);
    free(l->host_of);
    json_decref(l->numbers);
    *l = (layout){0};
}
