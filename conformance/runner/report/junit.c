/* The JUnit XML report. Crashes and timeouts are errors; an unexpected pass is a failure. A run
 * that has no verdict gets one more test case, which is an error. */
#include "formats.h"

static void put_property(FILE *file, const char *label, const char *text)
{
    markup(file, "      <property name=\"@\" value=\"@\"/>\n", label, text);
}

static void put_line(FILE *file, const char *label, const char *text)
{
    markup(file, *label ? "@: @\n" : "@  @\n", label, text);
}

static bool is_error(const record *r)
{
    return r->status == STATUS_CRASH || r->status == STATUS_TIMEOUT;
}

static void put_case(FILE *file, const record *r)
{
    markup(file, "    <testcase classname=\"@@\" name=\"@\"",
           is_library_pass(r) ? "library_only." : "", r->operation, r->name);
    if (tally_of(r) == TALLY_PASSED) {
        fputs("/>\n", file);
    } else if (tally_of(r) == TALLY_SKIPPED) {
        markup(file, "><skipped message=\"@\"/></testcase>\n", skip_reason(r));
    } else {
        const char *tag = is_error(r) ? "error" : "failure";
        markup(file, "><@ type=\"@\" message=\"@\">", tag, status_names[r->status], r->message);
        failure_facts(&(fact_sink){file, put_line, true}, r);
        markup(file, "</@></testcase>\n", tag);
    }
}

static void put_missing_verdict(FILE *file, const results *r, const summary *s)
{
    markup(file,
           "    <testcase classname=\"run\" name=\"verdict\"><error type=\"@\" message=\"@\">",
           s->verdict == VERDICT_NOTHING_RAN ? "nothing_ran" : "incomplete",
           !s->finished         ? "the run did not finish"
           : unrun_reason(r, s) ? unrun_reason(r, s)
                                : "no case both reached the port and passed");
    verdict_facts(&(fact_sink){file, put_line, true}, r, s);
    fputs("</error></testcase>\n", file);
}

void write_junit(const results *r, const summary *s, const char *path)
{
    int errors = 0;
    for (int i = 0; i < r->count; i++)
        errors += is_error(&r->records[i]);
    const bool lacks_verdict =
        !s->finished || s->verdict == VERDICT_NOTHING_RAN || unrun_reason(r, s);

    FILE *file = markup_open(path);
    fprintf(file,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"tensor-conform\" tests=\"%d\" failures=\"%d\" errors=\"%d\" "
            "skipped=\"%d\">\n    <properties>\n",
            r->count + lacks_verdict, s->failed - errors, errors + lacks_verdict, s->skipped);
    fact_sink properties = {file, put_property, true};
    put_property(file, "verdict", verdict_names[s->verdict]);
    suspect_facts(&properties, r);
    run_facts(&properties, r, s);
    circumstance_facts(&properties, r, s);
    verdict_facts(&properties, r, s);
    fputs("    </properties>\n", file);
    for (int i = 0; i < r->count; i++)
        put_case(file, &r->records[i]);
    if (lacks_verdict)
        put_missing_verdict(file, r, s);
    fputs("  </testsuite>\n</testsuites>\n", file);
    markup_close(file, path);
}
