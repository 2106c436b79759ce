#include "findings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* ---- Causes ---- */

/* Records have the same cause if these are equal. A known fault has only `matches`. */
typedef struct cause {
    case_status status;
    symptom symptom;
    rule rule;
    const char *detail, *reason, *matches; /* Interned, or null. */
} cause;

static int compare_causes(const cause *a, const cause *b)
{
    const uintptr_t pairs[][2] = {{a->status, b->status},
                                  {a->symptom, b->symptom},
                                  {a->rule, b->rule},
                                  {(uintptr_t)a->detail, (uintptr_t)b->detail},
                                  {(uintptr_t)a->reason, (uintptr_t)b->reason},
                                  {(uintptr_t)a->matches, (uintptr_t)b->matches}};
    for (int i = 0; i < COUNT(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
    return 0;
}

/* A detail may be a port's own words, whose numbers vary from case to case. */
static const char *without_numbers(const char *text)
{
    char *plain = format_text("%s", text), *to = plain;
    for (; *text; text++)
        if (!isdigit((unsigned char)*text))
            *to++ = *text;
    *to = '\0';
    const char *kept = intern(plain);
    free(plain);
    return kept;
}

/* Wrong values part by their rule, and the rest by what went wrong. */
static cause cause_of(const record *r)
{
    if (r->symptom == SYMPTOM_WRONG_VALUE || r->symptom == SYMPTOM_OUTSIDE_BOUND)
        return (cause){.symptom = SYMPTOM_WRONG_VALUE, .rule = r->rule};
    cause c = {.status = r->status, .symptom = r->symptom, .reason = r->reason};
    if (r->status != STATUS_TIMEOUT)
        c.detail = without_numbers(r->message + strlen(symptom_words[r->symptom]));
    return c;
}

typedef struct entry {
    const record *record;
    cause cause;
    int place, first; /* Its own, and that of the first entry with its cause. */
} entry;

static int by_cause(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    const int order = compare_causes(&a->cause, &b->cause);
    return order ? order : a->place - b->place;
}

static int by_first(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return a->first != b->first ? a->first - b->first : a->place - b->place;
}

/* Moves each entry up to the first that has its cause, and otherwise keeps their order. */
static void bring_together(entry *entries, int count)
{
    for (int i = 0; i < count; i++)
        entries[i].place = i;
    qsort(entries, count, sizeof *entries, by_cause);
    for (entry *e = entries; e < entries + count; e++)
        e->first =
            e > entries && compare_causes(&e[-1].cause, &e->cause) == 0 ? e[-1].first : e->place;
    qsort(entries, count, sizeof *entries, by_first);
}

/* How many entries, from this one, have been brought together. */
static int run_length(const entry *e, const entry *end)
{
    int length = 1;
    while (e + length < end && e[length].first == e->first)
        length++;
    return length;
}

/* ---- Known faults ---- */

static bool has_field(const char *name, const char *field)
{
    const size_t length = strlen(field);
    for (const char *at = name; (at = strstr(at, field)); at++)
        if ((at == name || at[-1] == '.') && (at[length] == '.' || !at[length]))
            return true;
    return false;
}

/* NaN, infinities, subnormals or extremes. */
static bool has_special_data(const record *r)
{
    return has_field(r->name, "special");
}

/* The known fault that most of these match, or null. This is Boyer and Moore's majority vote. */
static const char *prevailing_match(const entry *entries, int count)
{
    const char *leader = "";
    for (int i = 0, lead = 0; i < count; i++) {
        leader = lead ? leader : entries[i].record->matches;
        lead += entries[i].record->matches == leader ? 1 : -1;
    }
    int votes = 0;
    for (int i = 0; i < count; i++)
        votes += entries[i].record->matches == leader;
    return *leader && 2 * votes > count ? leader : NULL;
}

/* These entries fail alike. A known fault is a cause, and a case that is too small to match one
 * goes with the fault that most do match. If that fault shows only on special data, a case of plain
 * data stays apart. */
static void charge_to_faults(entry *entries, int count)
{
    const char *usual = prevailing_match(entries, count);
    bool shows_on_plain_data = false;
    for (const entry *e = entries; e < entries + count; e++)
        shows_on_plain_data |= usual && e->record->matches == usual && !has_special_data(e->record);
    for (entry *e = entries; e < entries + count; e++)
        if (*e->record->matches)
            e->cause = (cause){.matches = e->record->matches};
        else if (usual && (shows_on_plain_data || has_special_data(e->record)))
            e->cause = (cause){.matches = usual};
}

/* ---- Describing a finding ---- */

static bool is_smaller(const record *a, const record *b)
{
    if (!*a->matches != !*b->matches)
        return *a->matches;
    if (a->elements != b->elements)
        return a->elements < b->elements;
    return a->ranks != b->ranks ? a->ranks < b->ranks : strlen(a->name) < strlen(b->name);
}

static const char *common_fields(const finding *f)
{
    char *first = format_text("%s", f->records[0]->name), *rest = first, common[640] = "";
    for (const char *field; f->count > 1 && (field = strsep(&rest, "."));) {
        int i = 1;
        while (*field && i < f->count && has_field(f->records[i]->name, field))
            i++;
        if (i == f->count)
            append(common, sizeof common, "%s%s", *common ? ", " : "", field);
    }
    free(first);
    return intern(common);
}

typedef struct word_set {
    char text[600]; /* Each word has a space on both sides. */
} word_set;

static void add_word(word_set *set, const char *word)
{
    char spaced[64];
    snprintf(spaced, sizeof spaced, " %s ", word);
    if (!strstr(set->text, spaced))
        append(set->text, sizeof set->text, "%s", *set->text ? spaced + 1 : spaced);
}

static const char *words_of(word_set *set)
{
    if (*set->text)
        set->text[strlen(set->text) - 1] = '\0';
    return intern(*set->text ? set->text + 1 : "");
}

static void describe(finding *f)
{
    word_set operations = {""}, types = {""}, ranks = {""};
    f->example = f->records[0];
    for (int i = 0; i < f->count; i++) {
        const record *r = f->records[i];
        char number[16];
        snprintf(number, sizeof number, "%d", r->ranks);
        add_word(&operations, r->operation);
        add_word(&types, r->dtype == NO_DTYPE ? "none" : tensor_dtype_name(r->dtype));
        if (r->ranks)
            add_word(&ranks, number);
        f->example = is_smaller(r, f->example) ? r : f->example;
    }
    f->operations = words_of(&operations);
    f->types = words_of(&types);
    f->ranks = words_of(&ranks);
    f->common = common_fields(f);

    const record *r = f->example;
    char *title = *r->matches ? format_text("matches: %s", r->matches)
                  : r->rule   ? format_text("%s (%s)", r->message, rule_names[r->rule])
                              : format_text("%s", r->message);
    f->title = intern(title);
    free(title);
}

static int largest_first(const void *left, const void *right)
{
    const finding *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : (int)(a->records - b->records);
}

finding_list find_causes(const results *r, tally of)
{
    entry *entries = allocate(r->count * sizeof *entries), *end = entries;
    for (int i = 0; i < r->count; i++)
        if (tally_of(&r->records[i]) == of)
            *end++ = (entry){.record = &r->records[i], .cause = cause_of(&r->records[i])};
    const int count = (int)(end - entries);
    bring_together(entries, count);
    for (entry *e = entries; e < end; e += run_length(e, end))
        charge_to_faults(e, run_length(e, end));
    bring_together(entries, count);

    finding_list list = {allocate(count * sizeof(finding)), 0, allocate(count * sizeof(record *))};
    for (int i = 0; i < count; i++)
        list.records[i] = entries[i].record;
    for (const entry *e = entries; e < end; e += run_length(e, end)) {
        finding *f = &list.findings[list.count++];
        *f = (finding){.records = list.records + (e - entries), .count = run_length(e, end)};
        describe(f);
    }
    qsort(list.findings, list.count, sizeof *list.findings, largest_first);
    free(entries);
    return list;
}

void finding_list_free(finding_list *list)
{
    free(list->findings);
    free(list->records);
}
