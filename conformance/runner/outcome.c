#include "outcome.h"

#include "value.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

const char *const status_names[STATUS_COUNT] = {"pass",  "unsupported",   "timeout",        "fail",
                                                "crash", "expected_fail", "unexpected_pass"};

outcome unsupported(const char *reason)
{
    outcome o = {.status = STATUS_UNSUPPORTED};
    snprintf(o.message, sizeof o.message, "%s", reason);
    return o;
}

bool fail(outcome *o, rule broken, const char *format, ...)
{
    if (o->status != STATUS_PASS)
        return false;
    o->status = STATUS_FAIL;
    o->rule = broken;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(o->message, sizeof o->message, format, arguments);
    va_end(arguments);
    return false;
}

bool succeeded(outcome *o, rule broken, tensor_status result)
{
    if (result == TENSOR_OK)
        return true;
    o->stranded |= result == TENSOR_ERR_TIMEOUT;
    if (o->status != STATUS_PASS)
        return false;
    if (result != TENSOR_ERR_UNSUPPORTED && result != TENSOR_ERR_TIMEOUT)
        return fail(o, broken, "the call failed: %s", tensor_last_error());
    fail(o, result == TENSOR_ERR_TIMEOUT ? broken : NO_RULE, "%s", tensor_last_error());
    o->status = result == TENSOR_ERR_TIMEOUT ? STATUS_TIMEOUT : STATUS_UNSUPPORTED;
    return false;
}

bool refused(outcome *o, rule broken, tensor_status result, const char *part)
{
    if (result == TENSOR_OK)
        return fail(o, broken, "the call succeeded, and should have been refused");
    if (result != TENSOR_ERR_ARGUMENT && result != TENSOR_ERR_MISMATCH)
        return succeeded(o, broken, result);
    if (part && !strstr(tensor_last_error(), part))
        return fail(o, broken, "the error should mention \"%s\", and is: %s", part,
                    tensor_last_error());
    return true;
}

static void add_value(json_t *record, const char *key, const char *bits_key, tensor_dtype dtype,
                      uint64_t bits)
{
    char text[48];
    describe_value(text, sizeof text, dtype, bits);
    json_object_set_new(record, key, json_string(text));
    json_object_set_new(record, bits_key,
                        json_sprintf("0x%0*" PRIx64, 2 * (int)tensor_dtype_size(dtype), bits));
}

static void add_element(json_t *record, const wrong_element *e)
{
    json_t *coordinate = json_array();
    for (int i = 0; i < e->ndim; i++)
        json_array_append_new(coordinate, json_integer(e->coordinate[i]));
    json_object_set_new(record, "coordinate", coordinate);
    add_value(record, "expected", "expected_bits", e->dtype, e->expected);
    add_value(record, "actual", "actual_bits", e->dtype, e->actual);
    json_object_set_new(record, "bound", json_real(isfinite(e->bound) ? e->bound : 0));
    json_object_set_new(record, "wrong", json_integer(e->count));
    json_object_set_new(record, "elements", json_integer(e->numel));
}

json_t *outcome_record(const outcome *o)
{
    json_t *rules = json_array();
    for (int r = 1; r < RULE_COUNT; r++)
        if (o->rules >> r & 1)
            json_array_append_new(rules, json_string(rule_names[r]));
    json_t *record = json_pack("{ss so sb sb}", "status", status_names[o->status], "rules", rules,
                               "reached_port", o->reached_port, "used_host", o->used_host);
    if (o->status == STATUS_PASS && o->deviation)
        json_object_set_new(record, "deviation", json_string(rule_names[o->deviation]));
    if (o->status == STATUS_PASS)
        return record;
    json_object_set_new(record, "message", json_text(o->message));
    if (o->status != STATUS_UNSUPPORTED)
        json_object_set_new(record, "rank", o->rank < 0 ? json_null() : json_integer(o->rank));
    if (o->rule)
        json_object_set_new(record, "rule", json_string(rule_names[o->rule]));
    if (*o->matches)
        json_object_set_new(record, "matches", json_text(o->matches));
    if (o->element.count)
        add_element(record, &o->element);
    return record;
}

case_status record_status(const json_t *record)
{
    const int found = find_word(member_text(record, "status"), status_names, STATUS_COUNT);
    return found < 0 ? STATUS_COUNT : (case_status)found;
}
