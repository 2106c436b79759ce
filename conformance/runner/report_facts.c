/* What every format says about a run, a finding and a failure, as labelled lines of text. */
#include "report.h"

#include <stdarg.h>
#include <string.h>

static PRINTF_LIKE(3) void say(fact_sink *sink, const char *label, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (*text)
        sink->put(sink->file, label, text);
}

static void say_member(fact_sink *sink, const char *label, const json_t *object, const char *key)
{
    say(sink, label, "%s", member_text(object, key));
}

void run_facts(fact_sink *sink, const results *r)
{
    const json_t *port = json_object_get(r->header, "port"),
                 *sums = json_object_get(port, "accumulators");
    const char *about = member_text(port, "description");
    say(sink, "suite", "tensor-conform %s", member_text(r->header, "suite_version"));
    say(sink, "port", "%s%s%s", member_text(port, "name"), *about ? ": " : "", about);
    if (sums)
        say(sink, "numerics", "f16, bf16, f32, f64 accumulate in %s, %s, %s, %s; subnormals are %s",
            member_text(sums, "f16"), member_text(sums, "bf16"), member_text(sums, "f32"),
            member_text(sums, "f64"), member_flag(port, "flushes_subnormals") ? "flushed" : "kept");
    say(sink, "MPI", "%s", *member_text(r->header, "mpi") ? member_text(r->header, "mpi") : "none");
    say_member(sink, "goldens", r->header, "goldens_sha256");

    const char *exact = options.exact ? ", with --exact" : "";
    if (options.cases)
        say(sink, "cases", "%d from %s, not a tier%s", r->planned, options.cases, exact);
    else if (options.random)
        say(sink, "cases", "%d drawn from seed %llu, not a tier%s", r->planned,
            (unsigned long long)options.seed, exact);
    else
        say(sink, "cases", "%d: %s of the %s tier%s", r->planned,
            member_flag(r->summary ? r->summary : r->header, "whole_tier") ? "all" : "part",
            tier_names[options.tier], exact);
}

void verdict_facts(fact_sink *sink, const results *r)
{
    const json_t *s = r->summary;
    const json_t *deviations = json_object_get(json_object_get(r->header, "port"), "deviations");
    if (member_integer(s, "library_only"))
        say(sink, "library",
            "%lld of the passes never reached the port, but for moving data, and are the library's",
            member_integer(s, "library_only"));
    if (member_integer(s, "used_host"))
        say(sink, "host work",
            "in %lld cases the host packed, converted or reduced in the port's place",
            member_integer(s, "used_host"));
    for (size_t i = 0; i < json_array_size(deviations); i++)
        say(sink, "deviation", "%s, so the port is not fully conformant",
            json_string_value(json_array_get(deviations, i)));
    size_t at;
    const json_t *found;
    json_array_foreach (json_object_get(s, "deviations"), at, found)
        say(sink, "deviation",
            "%s is not kept in %lld of the passes, so the port is not fully conformant; the first "
            "is %s",
            member_text(found, "rule"), member_integer(found, "cases"),
            member_text(found, "example"));
    const json_t *shrunk = json_object_get(s, "shrunk");
    for (size_t i = 0; i < json_array_size(shrunk); i++) {
        const json_t *one = json_array_get(shrunk, i);
        say(sink, "case file", "%s%s, from %s", member_text(one, "file"), member_text(one, "error"),
            member_text(one, "name"));
        say_member(sink, "repeat", one, "repeat");
    }
    if (!member_flag(s, "finished"))
        say(sink, "stopped", "after %zu of %d cases", json_object_size(r->records), r->planned);
    if (strcmp(member_text(s, "verdict"), "nothing_ran") == 0)
        say(sink, "no verdict", "no case both reached the port and passed");
}

void finding_facts(fact_sink *sink, const json_t *finding)
{
    size_t matched = 0, i;
    const json_t *record;
    json_array_foreach (json_object_get(finding, "records"), i, record)
        matched += *member_text(record, "matches") != 0;
    if (matched && matched < finding_size(finding))
        say(sink, "evidence", "%zu cases give that fault's very output, and the rest fail alike",
            matched);
    say_member(sink, "operations", finding, "operations");
    say_member(sink, "types", finding, "types");
    say_member(sink, "ranks", finding, "ranks");
    say_member(sink, "all have", finding, "common");
}

static void say_element(fact_sink *sink, const json_t *record)
{
    const json_t *coordinate = json_object_get(record, "coordinate");
    char place[200] = "";
    for (size_t i = 0; i < json_array_size(coordinate); i++)
        append(place, sizeof place, "%s%lld", i ? ", " : "",
               json_integer_value(json_array_get(coordinate, i)));
    say(sink, "coordinate", "[%s], the first of %lld wrong in %lld", place,
        member_integer(record, "wrong"), member_integer(record, "elements"));
    say(sink, "expected", "%s (%s)", member_text(record, "expected"),
        member_text(record, "expected_bits"));
    say(sink, "actual", "%s (%s)", member_text(record, "actual"),
        member_text(record, "actual_bits"));
    const double bound = json_number_value(json_object_get(record, "bound"));
    say(sink, "bound", bound > 0 ? "%.3g, before rounding to the type" : "%g (exact)", bound);
}

void failure_facts(fact_sink *sink, const json_t *record)
{
    say_member(sink, "cause", record, "message");
    if (*member_text(record, "matches"))
        say(sink, "diagnosis", "matches: %s", member_text(record, "matches"));
    say_member(sink, "listed as", record, "reason");
    say_member(sink, "rule", record, "rule");
    if (json_is_integer(json_object_get(record, "rank")))
        say(sink, "rank", "%lld", member_integer(record, "rank"));
    if (json_object_get(record, "coordinate"))
        say_element(sink, record);
    say_member(sink, "repeat", record, "repeat");
}

const char *skip_reason(const json_t *record)
{
    static char text[1024];
    const bool expected = record_status(record) == STATUS_EXPECTED_FAIL;
    snprintf(text, sizeof text, "%s: %s", expected ? "expected to fail" : "unsupported",
             member_text(record, expected ? "reason" : "message"));
    return text;
}
