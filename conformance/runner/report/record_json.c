#include "record.h"

#include "base/dtype.h"

#include <string.h>

static void put_text(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(object, key, json_string(text));
}

static void put_element(json_t *object, const record *r)
{
    json_t *coordinate = json_array();
    for (int i = 0; i < r->ndim; i++)
        json_array_append_new(coordinate, json_integer(r->coordinate[i]));
    json_object_update_new(
        object, json_pack("{so ss ss ss ss sf sI sI}", "coordinate", coordinate, "expected",
                          r->expected, "expected_bits", r->expected_bits, "actual", r->actual,
                          "actual_bits", r->actual_bits, "bound", r->bound, "wrong",
                          (json_int_t)r->wrong, "elements", (json_int_t)r->elements));
}

void put_whereabouts(json_t *object, const whereabouts *w)
{
    put_text(object, "host", w->host);
    put_text(object, "hosts", w->hosts);
    put_text(object, "points_to", w->points_to);
    put_text(object, "damaged", w->damaged);
    put_text(object, "transport", w->transport);
    if (*w->launch_hosts)
        json_object_set_new(object, "launch",
                            json_pack("{ss ss so*}", "hosts", w->launch_hosts, "transport",
                                      w->launch_transport, "offered",
                                      w->offered ? json_integer(w->offered) : NULL));
}

json_t *record_to_json(const record *r)
{
    json_t *rules = json_array();
    for (int i = 1; i < RULE_COUNT; i++)
        if (r->rules >> i & 1)
            json_array_append_new(rules, json_string(rule_names[i]));
    json_t *object =
        json_pack("{ss ss ss ss ss si so sb sb}", "type", "case", "name", r->name, "status",
                  status_names[r->status], "operation", r->operation, "dtype",
                  r->dtype == NO_DTYPE ? "none" : tensor_dtype_name(r->dtype), "ranks", r->ranks,
                  "rules", rules, "reached_port", r->reached_port, "used_host", r->used_host);
    put_text(object, "deviation", rule_names[r->deviation]);
    if (r->status != STATUS_PASS)
        json_object_set_new(object, "message", json_string(r->message));
    if (r->rank != NO_RANK)
        json_object_set_new(object, "rank",
                            r->rank == UNKNOWN_RANK ? json_null() : json_integer(r->rank));
    if (r->team_rank >= 0)
        json_object_set_new(object, "team_rank", json_integer(r->team_rank));
    put_whereabouts(object, &r->where);
    if (!strpbrk(r->where.launch_hosts, ",[")) /* See results_restore_launches(). */
        json_object_del(object, "launch");
    put_text(object, "rule", rule_names[r->rule]);
    put_text(object, "traceback", r->traceback);
    put_text(object, "matches", r->matches);
    put_text(object, "fits", r->fits);
    put_text(object, "suspects", r->suspects);
    put_text(object, "shape", r->shape);
    put_text(object, "shape_kind", r->shape_kind);
    put_text(object, "inputs", r->inputs);
    if (r->call)
        json_object_update_new(object, json_pack("{si si}", "call", r->call, "calls", r->calls));
    put_text(object, "call_name", r->call_name);
    if (r->wrong)
        put_element(object, r);
    put_text(object, "reason", r->reason);
    put_text(object, "alone", r->alone);
    put_text(object, "repeat", r->repeat);
    return object;
}

static const char *text_of(const json_t *object, const char *key)
{
    static const char *empty; /* Most members of most records are absent. */
    const char *text = member_text(object, key);
    empty = empty ? empty : intern("");
    return *text ? intern(text) : empty;
}

whereabouts whereabouts_in(const json_t *object)
{
    const json_t *launch = json_object_get(object, "launch");
    return (whereabouts){.host = text_of(object, "host"),
                         .hosts = text_of(object, "hosts"),
                         .points_to = text_of(object, "points_to"),
                         .damaged = text_of(object, "damaged"),
                         .transport = text_of(object, "transport"),
                         .launch_hosts = text_of(launch, "hosts"),
                         .launch_transport = text_of(launch, "transport"),
                         .offered = (int)member_integer(launch, "offered")};
}

static rule rule_named(const json_t *name)
{
    const int found =
        json_is_string(name) ? find_word(json_string_value(name), rule_names, RULE_COUNT) : -1;
    return found < 0 ? NO_RULE : (rule)found;
}

static symptom symptom_in(const char *message)
{
    for (int s = SYMPTOM_OTHER + 1; s < SYMPTOM_COUNT; s++)
        if (strncmp(message, symptom_words[s], strlen(symptom_words[s])) == 0)
            return s;
    return SYMPTOM_OTHER;
}

bool record_from_json(const json_t *object, record *r)
{
    const int status = find_word(member_text(object, "status"), status_names, STATUS_COUNT);
    if (status < 0)
        return false;
    const json_t *rank = json_object_get(object, "rank"), *item;
    *r = (record){
        .name = text_of(object, "name"),
        .operation = text_of(object, "operation"),
        .dtype = find_dtype(member_text(object, "dtype")),
        .ranks = (int)member_integer(object, "ranks"),
        .status = status,
        .reached_port = member_flag(object, "reached_port"),
        .used_host = member_flag(object, "used_host"),
        .deviation = rule_named(json_object_get(object, "deviation")),
        .symptom = symptom_in(member_text(object, "message")),
        .message = text_of(object, "message"),
        .traceback = text_of(object, "traceback"),
        .matches = text_of(object, "matches"),
        .fits = text_of(object, "fits"),
        .suspects = text_of(object, "suspects"),
        .shape = text_of(object, "shape"),
        .shape_kind = text_of(object, "shape_kind"),
        .inputs = text_of(object, "inputs"),
        .call = (int)member_integer(object, "call"),
        .calls = (int)member_integer(object, "calls"),
        .call_name = text_of(object, "call_name"),
        .alone = intern(""),
        .reason = text_of(object, "reason"),
        .repeat = text_of(object, "repeat"),
        .rule = rule_named(json_object_get(object, "rule")),
        .rank = json_is_integer(rank) ? (int)json_integer_value(rank)
                : rank                ? UNKNOWN_RANK
                                      : NO_RANK,
        .team_rank = json_object_get(object, "team_rank") ? (int)member_integer(object, "team_rank")
                                                          : NO_RANK,
        .where = whereabouts_in(object),
        .wrong = member_integer(object, "wrong"),
        .elements = member_integer(object, "elements"),
        .expected = text_of(object, "expected"),
        .expected_bits = text_of(object, "expected_bits"),
        .actual = text_of(object, "actual"),
        .actual_bits = text_of(object, "actual_bits"),
        .bound = json_number_value(json_object_get(object, "bound")),
    };
    size_t i;
    json_array_foreach (json_object_get(object, "rules"), i, item)
        r->rules |= (rule_set)1 << rule_named(item);
    json_array_foreach (json_object_get(object, "coordinate"), i, item)
        if (r->ndim < TENSOR_MAX_DIMS)
            r->coordinate[r->ndim++] = json_integer_value(item);
    return true;
}
