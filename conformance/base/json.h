/* Small additions to Jansson. */
#ifndef CONFORM_JSON_H
#define CONFORM_JSON_H

#include <jansson.h>
#include <stdbool.h>

/* A JSON string of any bytes. If they are not UTF-8, those above 127 become '?'. */
json_t *json_text(const char *text);
/* A member's value; "", 0 or false if it has none of that type. */
const char *member_text(const json_t *object, const char *key);
json_int_t member_integer(const json_t *object, const char *key);
bool member_flag(const json_t *object, const char *key);

/* Adds one to an integer member, which starts at 0, and returns it. */
static inline json_int_t count_up(json_t *object, const char *key)
{
    const json_int_t count = member_integer(object, key) + 1;
    json_object_set_new(object, key, json_integer(count));
    return count;
}

#endif
