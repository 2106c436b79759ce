#include "record.h"

#include "base/value.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *intern(const char *text)
{
    static void *tree;
    char *const *known = tfind(text, &tree, by_text);
    if (known)
        return *known;
    json_t *valid = json_text(text);
    char *copy = format_text("%s", json_string_value(valid));
    json_decref(valid);
    char *const *found = tsearch(copy, &tree, by_text);
    if (!found)
        die("out of memory for a record");
    if (*found != copy)
        free(copy);
    return *found;
}

static void describe(const char **value, const char **hex, tensor_dtype dtype, uint64_t bits)
{
    char text[48];
    describe_value(text, sizeof text, dtype, bits);
    *value = intern(text);
    snprintf(text, sizeof text, "0x%0*" PRIx64, 2 * (int)tensor_dtype_size(dtype), bits);
    *hex = intern(text);
}

static void add_element(record *r, const wrong_element *e)
{
    r->wrong = e->count;
    r->elements = e->numel;
    r->ndim = e->ndim;
    memcpy(r->coordinate, e->coordinate, sizeof r->coordinate);
    describe(&r->expected, &r->expected_bits, e->dtype, e->expected);
    describe(&r->actual, &r->actual_bits, e->dtype, e->actual);
    r->bound = isfinite(e->bound) ? e->bound : 0;
}

whereabouts interned(whereabouts w)
{
    const char **texts[] = {&w.host,      &w.hosts,        &w.points_to,       &w.damaged,
                            &w.transport, &w.launch_hosts, &w.launch_transport};
    for (int i = 0; i < COUNT(texts); i++)
        *texts[i] = intern(*texts[i] ? *texts[i] : "");
    return w;
}

record record_of(const outcome *o)
{
    record r = {.dtype = NO_DTYPE,
                .status = o->status,
                .rules = o->rules,
                .reached_port = o->reached_port,
                .used_host = o->used_host,
                .rank = NO_RANK,
                .team_rank =
                    o->team_rank && o->team_rank != 1 + o->rank ? o->team_rank - 1 : NO_RANK,
                .where = interned(o->where)};
    r.name = r.operation = r.message = r.matches = r.reason = r.repeat = intern("");
    r.expected = r.expected_bits = r.actual = r.actual_bits = r.suspects = r.name;
    r.fits = r.shape = r.shape_kind = r.inputs = r.call_name = r.alone = r.traceback = r.name;
    if (o->status == STATUS_PASS) {
        r.deviation = o->deviation;
        return r;
    }
    r.symptom = o->symptom;
    r.message = intern(o->message);
    r.traceback = intern(o->traceback);
    r.matches = intern(o->matches);
    r.fits = intern(o->fits);
    r.suspects = intern(o->suspects);
    r.shape = intern(o->shape.text);
    r.shape_kind = intern(o->shape.kind);
    r.inputs = intern(o->inputs);
    r.call = o->call;
    r.calls = o->calls;
    r.call_name = intern(o->call_name);
    r.rule = o->rule;
    if (o->status != STATUS_UNSUPPORTED)
        r.rank = o->rank;
    if (o->element.count)
        add_element(&r, &o->element);
    return r;
}

/* The operation is the first two dotted fields, and the type the first field that names one. */
void name_record(record *r, const char *name, const char *kind, int ranks)
{
    char *fields = format_text("%s", kind), *rest = fields + strcspn(fields, ".") + 1;
    strsep(&rest, ".");
    r->name = intern(name);
    r->operation = intern(fields);
    r->ranks = ranks;
    for (r->dtype = NO_DTYPE; rest && r->dtype == NO_DTYPE;)
        r->dtype = find_dtype(strsep(&rest, "."));
    free(fields);
}

void set_symptom(record *r, symptom s, const char *detail)
{
    char *message = format_text("%s%s", symptom_words[s], detail);
    r->symptom = s;
    r->message = intern(message);
    free(message);
}

tally tally_of(const record *r)
{
    switch (r->status) {
    case STATUS_PASS: return TALLY_PASSED;
    case STATUS_UNSUPPORTED:
    case STATUS_EXPECTED_FAIL: return TALLY_SKIPPED;
    default: return TALLY_FAILED;
    }
}

bool is_closing(const record *r)
{
    return strcmp(r->operation, CLOSING) == 0 || strcmp(r->operation, DAMAGE) == 0;
}

bool is_own_failure(const record *r)
{
    return (r->status == STATUS_FAIL || r->status == STATUS_CRASH || r->status == STATUS_TIMEOUT) &&
           !is_closing(r) && r->symptom != SYMPTOM_REQUIRED;
}

bool is_library_pass(const record *r)
{
    return tally_of(r) == TALLY_PASSED && !r->reached_port;
}
