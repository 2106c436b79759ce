#include "patterns.h"

#include "json.h"
#include "util.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static uint64_t bit_for(size_t length)
{
    return UINT64_C(1) << length % 64;
}

void add_pattern(pattern_list *list, const char *word)
{
    char *start = format_text("%.*s", (int)strcspn(word, "*?[\\"), word);
    if (!list->by_start)
        list->by_start = json_object();
    if (!json_object_get(list->by_start, start))
        json_object_set_new_nocheck(list->by_start, start, json_array());
    json_array_append_new(json_object_get(list->by_start, start), json_integer(list->count));
    list->start_lengths |= bit_for(strlen(start));
    free(start);
    if ((list->count & (list->count - 1)) == 0)
        list->words = reallocate(list->words, (2 * list->count + 1) * sizeof *list->words);
    list->words[list->count++] = word;
}

void clear_patterns(pattern_list *list)
{
    free(list->words);
    json_decref(list->by_start);
    *list = (pattern_list){0};
}

int first_match(const pattern_list *list, const char *name)
{
    if (list->count == 0)
        return -1;
    int first = list->count;
    char *start = format_text("%s", name);
    for (size_t length = strlen(name) + 1; length--;) {
        if (!(list->start_lengths & bit_for(length)))
            continue;
        start[length] = '\0';
        const json_t *numbers = json_object_get(list->by_start, start);
        for (size_t i = 0; i < json_array_size(numbers); i++) {
            const int number = (int)json_integer_value(json_array_get(numbers, i));
            if (number >= first)
                break;
            if (strcmp(list->words[number], name) == 0 ||
                fnmatch(list->words[number], name, 0) == 0)
                first = number;
        }
    }
    free(start);
    return first < list->count ? first : -1;
}

bool may_match_start(const pattern_list *list, const char *start)
{
    const size_t length = strlen(start);
    for (int i = 0; i < list->count; i++) {
        const size_t plain = strcspn(list->words[i], "*?[\\");
        if (strncmp(list->words[i], start, plain < length ? plain : length) == 0)
            return true;
    }
    return false;
}
