/* What both formats say about a soak, in words and as labelled lines. */
#include "content.h"

#include "runner/hosts/names.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static PRINTF_LIKE(1) phrase phrase_of(const char *format, ...)
{
    phrase p;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p.text, sizeof p.text, format, arguments);
    va_end(arguments);
    return p;
}

phrase figure(double value)
{
    if (isnan(value))
        return phrase_of("-");
    if (value >= 99.95 && value < 1e15)
        return phrase_of("%.0f", value);
    if (value >= 1e-6 && value < 1e-4) /* Where %g would give an exponent. */
        return phrase_of("%.6f", value);
    return phrase_of(value == 0 ? "%g" : "%#.3g", value);
}

phrase value_words(measure m, double value)
{
    return m == ERRORS && !isnan(value) ? phrase_of("%.0f", value) : figure(value);
}

phrase size_words(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit < COUNT(units) - 1; unit++)
        bytes /= 1024;
    return bytes == floor(bytes) ? phrase_of("%g %s", bytes, units[unit])
                                 : phrase_of("%s %s", figure(bytes).text, units[unit]);
}

phrase counted(json_int_t count, const char *noun)
{
    return phrase_of("%lld %s%s", count, noun, count == 1 ? "" : "s");
}

static phrase time_words(double seconds)
{
    if (!(seconds >= 120))
        return phrase_of("%g s", round(seconds * 10) / 10);
    const bool is_long = round(seconds) >= 3600;
    const double parts = round(is_long ? seconds / 60 : seconds), rest = fmod(parts, 60);
    phrase p = phrase_of("%g %s", floor(parts / 60), is_long ? "h" : "min");
    if (rest > 0)
        append(p.text, sizeof p.text, " %g %s", rest, is_long ? "min" : "s");
    return p;
}

json_int_t suspect_count(const soak_view *v)
{
    return larger(member_integer(v->summary, "suspect_count"),
                  (int64_t)json_array_size(v->suspects));
}

phrase soak_totals(const soak_view *v)
{
    const json_int_t pairs = member_integer(v->summary, "pairs");
    const phrase tested = phrase_of("%lld of %s", member_integer(v->summary, "pairs_tested"),
                                    counted(pairs, "pair").text);
    return phrase_of("%s, %s tested, %s, %s", counted(v->count, "host").text,
                     v->count > 1 ? tested.text : "no network",
                     counted(member_integer(v->summary, "errors"), "error").text,
                     counted(suspect_count(v), "suspect").text);
}

/* It frees the text. */
static void tell(fact_sink *sink, const char *label, char *text)
{
    if (*text)
        sink->put(sink->file, label, text);
    free(text);
}

static void tell_member(fact_sink *sink, const char *label, const json_t *entry, const char *key)
{
    tell(sink, label, format_text("%s", member_text(entry, key)));
}

static void tell_hosts(fact_sink *sink, const soak_view *v)
{
    const json_t *places = json_object_get(v->header, "rank_hosts");
    const int ranks = (int)json_array_size(places);
    const char **names = allocate(ranks * sizeof *names);
    for (int rank = 0; rank < ranks; rank++)
        names[rank] = v->hosts[json_integer_value(json_array_get(places, rank))].name;
    tell(sink, "ranks", format_text("%d, on %s", ranks, counted(v->count, "host").text));
    tell(sink, "hosts", host_list(names, ranks));
    free(names);
}

void soak_run_facts(fact_sink *sink, const soak_view *v)
{
    const json_t *h = v->header, *s = v->summary;
    tell(sink, "suite", format_text("tensor-conform %s, soak", member_text(h, "suite_version")));
    tell_member(sink, "date", h, "date");
    tell(sink, "duration",
         format_text("%s, of %s planned", time_words(member_number(s, "seconds")).text,
                     time_words(member_number(h, "planned_seconds")).text));
    tell_member(sink, "MPI", h, "mpi");
    tell_member(sink, "transport", h, "transport");
    tell_member(sink, "port", h, "port");
    tell_hosts(sink, v);
    tell(sink, "traffic",
         format_text("%s in %s, %s of up to %s", size_words(member_number(s, "bytes")).text,
                     counted(member_integer(s, "rounds"), "round").text,
                     counted(member_integer(s, "messages"), "message").text,
                     size_words(member_number(s, "largest_bytes")).text));
    if (v->floor > 0)
        tell(sink, "floor", format_text("%g GB/s", v->floor));
    tell_member(sink, "repeat", h, "repeat");
}

void soak_note_facts(fact_sink *sink, const soak_view *v)
{
    size_t i;
    const json_t *note;
    json_array_foreach (json_object_get(v->summary, "notes"), i, note)
        sink->put(sink->file, "note", json_string_value(note));
    tell_member(sink, "stopped", v->summary, "stopped");
    if (!member_flag(v->summary, "final"))
        sink->put(sink->file, "unfinished",
                  "This was written during the soak, which is still running or was killed.");
}

char *suspect_title(const json_t *suspect)
{
    const json_t *hosts = json_object_get(suspect, "hosts");
    const char *other = json_string_value(json_array_get(hosts, 1));
    return format_text("%s %s%s%s: %s (%s)", other ? "the link between" : "host",
                       json_string_value(json_array_get(hosts, 0)), other ? " and " : "",
                       other ? other : "", member_text(suspect, "kind"),
                       member_text(suspect, "cause"));
}
