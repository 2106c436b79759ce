/* Groups a run's records: by likely cause, and by any of their members. */
#include "report.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void count_record(json_t *table, const char *key, const json_t *record)
{
    if (!json_object_get(table, key))
        json_object_set_new(table, key, json_pack("[iiii]", 0, 0, 0, 0));
    json_t *count =
        json_array_get(json_object_get(table, key),
                       is_library_pass(record) ? COLUMN_LIBRARY : (int)tally_of(record));
    json_integer_set(count, json_integer_value(count) + 1);
}

json_t *count_by(const results *r, const char *member)
{
    json_t *table = json_object(), *record, *item;
    const char *name;
    size_t i;
    json_object_foreach (r->records, name, record) {
        const json_t *value = json_object_get(record, member);
        if (json_is_string(value))
            count_record(table, json_string_value(value), record);
        json_array_foreach (value, i, item)
            if (json_is_string(item))
                count_record(table, json_string_value(item), record);
    }
    return table;
}

/* Messages that differ only in their numbers have one cause. */
static char *without_numbers(const char *text)
{
    char *plain = format_text("%s", text), *to = plain;
    for (; *text; text++)
        if (!isdigit((unsigned char)*text))
            *to++ = *text;
    *to = '\0';
    return plain;
}

/* Wrong values part by their rule, and the rest by what went wrong. */
static char *symptom_of(const json_t *record)
{
    const char *message = member_text(record, "message");

    if (strncmp(message, "a value", strlen("a value")) == 0)
        return format_text("value %s", member_text(record, "rule"));
    char *plain = without_numbers(record_status(record) == STATUS_TIMEOUT ? "" : message);
    char *cause = format_text("%s %s %s", member_text(record, "status"), plain,
                              member_text(record, "reason"));
    free(plain);
    return cause;
}

static json_t *list_in(json_t *lists, const char *key)
{
    if (!json_object_get(lists, key))
        json_object_set_new_nocheck(lists, key, json_array());
    return json_object_get(lists, key);
}

/* The known fault that most of these records match, or null. */
static const char *prevailing_match(const json_t *records)
{
    json_t *by_match = json_object(), *record;
    const char *found = NULL;
    size_t i;
    json_array_foreach (records, i, record) {
        const char *match = member_text(record, "matches");
        json_array_append(list_in(by_match, match), record);
        if (*match && 2 * json_array_size(list_in(by_match, match)) > json_array_size(records))
            found = match;
    }
    json_decref(by_match);
    return found;
}

static bool has_field(const char *name, const char *field)
{
    const size_t length = strlen(field);
    for (const char *at = name; (at = strstr(at, field)); at++)
        if ((at == name || at[-1] == '.') && (at[length] == '.' || !at[length]))
            return true;
    return false;
}

static bool has_special_data(const json_t *record)
{
    return has_field(member_text(record, "name"), "special");
}

/* Whether a fault also shows without NaN, infinities, subnormals or extremes. */
static bool matches_plain_data(const json_t *records, const char *match)
{
    json_t *record;
    size_t i;
    json_array_foreach (records, i, record)
        if (!has_special_data(record) && strcmp(member_text(record, "matches"), match) == 0)
            return true;
    return false;
}

/* A known fault is a cause. A case that is too small to match one goes with its like. */
static json_t *group_by_cause(const results *r, tally of)
{
    json_t *symptoms = json_object(), *groups = json_object(), *value, *record;
    const char *key;
    size_t i;
    json_object_foreach (r->records, key, record) {
        if (tally_of(record) != of)
            continue;
        char *symptom = symptom_of(record);
        json_array_append(list_in(symptoms, symptom), record);
        free(symptom);
    }
    json_object_foreach (symptoms, key, value) {
        const char *usual = prevailing_match(value);
        const bool is_general = usual && matches_plain_data(value, usual);
        json_array_foreach (value, i, record) {
            const char *match = member_text(record, "matches");
            const bool is_alike = is_general || (usual && has_special_data(record));
            json_array_append(list_in(groups, *match ? match : is_alike ? usual : key), record);
        }
    }
    json_decref(symptoms);
    return groups;
}

static bool is_smaller(const json_t *a, const json_t *b)
{
    if (!*member_text(a, "matches") != !*member_text(b, "matches"))
        return *member_text(a, "matches");
    static const char *const measures[] = {"elements", "ranks"};
    for (int i = 0; i < COUNT(measures); i++)
        if (member_integer(a, measures[i]) != member_integer(b, measures[i]))
            return member_integer(a, measures[i]) < member_integer(b, measures[i]);
    return strlen(member_text(a, "name")) < strlen(member_text(b, "name"));
}

/* The dotted fields that all of the names have, such as "i8, channels_last". */
static json_t *common_fields(const json_t *records)
{
    char *first = format_text("%s", member_text(json_array_get(records, 0), "name")), *rest = first;
    char common[2 * NAME_SIZE] = "";
    for (const char *field; json_array_size(records) > 1 && (field = strsep(&rest, "."));) {
        size_t i = 1;
        while (*field && i < json_array_size(records) &&
               has_field(member_text(json_array_get(records, i), "name"), field))
            i++;
        if (i == json_array_size(records))
            append(common, sizeof common, "%s%s", *common ? ", " : "", field);
    }
    free(first);
    return json_text(common);
}

/* The values that a member takes, such as "u8 i8 i16". */
static json_t *values_of(const json_t *records, const char *member)
{
    json_t *seen = json_object(), *record;
    char list[600] = "";
    size_t i;
    json_array_foreach (records, i, record) {
        char value[64];
        snprintf(value, sizeof value, "%s", member_text(record, member));
        if (member_integer(record, member))
            snprintf(value, sizeof value, "%lld", member_integer(record, member));
        if (*value && !json_object_get(seen, value))
            append(list, sizeof list, "%s%s", *list ? " " : "", value);
        json_object_set_new(seen, value, json_null());
    }
    json_decref(seen);
    return json_text(list);
}

static json_t *describe_finding(json_t *records)
{
    json_t *example = json_array_get(records, 0), *record;
    size_t i;
    json_array_foreach (records, i, record)
        example = is_smaller(record, example) ? record : example;
    const char *matches = member_text(example, "matches"),
               *rule_name = member_text(example, "rule");
    json_t *title = *matches ? json_sprintf("matches: %s", matches)
                    : *rule_name
                        ? json_sprintf("%s (%s)", member_text(example, "message"), rule_name)
                        : json_text(member_text(example, "message"));
    return json_pack("{so sO sO so so so so}", "title", title, "records", records, "example",
                     example, "operations", values_of(records, "operation"), "types",
                     values_of(records, "dtype"), "ranks", values_of(records, "ranks"), "common",
                     common_fields(records));
}

json_t *find_causes(const results *r, tally of)
{
    json_t *groups = group_by_cause(r, of), *findings = json_array(), *value;
    const char *key;
    json_object_foreach (groups, key, value) {
        size_t at = json_array_size(findings);
        while (at && finding_size(json_array_get(findings, at - 1)) < json_array_size(value))
            at--;
        json_array_insert_new(findings, at, describe_finding(value));
    }
    json_decref(groups);
    return findings;
}

size_t finding_size(const json_t *finding)
{
    return json_array_size(json_object_get(finding, "records"));
}
