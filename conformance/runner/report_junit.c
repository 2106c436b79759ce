/* The JUnit XML report. Crashes and timeouts are errors; an unexpected pass is a failure. A run
 * that has no verdict gets one more test case, which is an error. */
#include "report.h"

#include "markup.h"

#include <string.h>

static void put_property(FILE *file, const char *label, const char *text)
{
    markup(file, "      <property name=\"@\" value=\"@\"/>\n", label, text);
}

static void put_line(FILE *file, const char *label, const char *text)
{
    markup(file, "@: @\n", label, text);
}

static bool is_error(const json_t *record)
{
    return record_status(record) == STATUS_CRASH || record_status(record) == STATUS_TIMEOUT;
}

static void put_case(FILE *file, const json_t *record)
{
    markup(file, "    <testcase classname=\"@@\" name=\"@\"",
           is_library_pass(record) ? "library_only." : "", member_text(record, "operation"),
           member_text(record, "name"));
    if (tally_of(record) == TALLY_PASSED) {
        fputs("/>\n", file);
    } else if (tally_of(record) == TALLY_SKIPPED) {
        markup(file, "><skipped message=\"@\"/></testcase>\n", skip_reason(record));
    } else {
        const char *tag = is_error(record) ? "error" : "failure";
        markup(file, "><@ type=\"@\" message=\"@\">", tag, member_text(record, "status"),
               member_text(record, "message"));
        failure_facts(&(fact_sink){file, put_line}, record);
        markup(file, "</@></testcase>\n", tag);
    }
}

static void put_missing_verdict(FILE *file, const results *r)
{
    const bool finished = member_flag(r->summary, "finished");
    markup(file,
           "    <testcase classname=\"run\" name=\"verdict\"><error type=\"@\" message=\"@\">",
           finished ? "nothing_ran" : "incomplete",
           finished ? "no case both reached the port and passed" : "the run did not finish");
    verdict_facts(&(fact_sink){file, put_line}, r);
    fputs("</error></testcase>\n", file);
}

void write_junit(const results *r, const char *path)
{
    const char *name;
    json_t *record;
    json_int_t errors = 0;
    json_object_foreach (r->records, name, record)
        errors += is_error(record);
    const bool lacks_verdict = !member_flag(r->summary, "finished") ||
                               strcmp(member_text(r->summary, "verdict"), "nothing_ran") == 0;

    FILE *file = markup_open(path);
    fprintf(file,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"tensor-conform\" tests=\"%zu\" failures=\"%lld\" errors=\"%lld\" "
            "skipped=\"%lld\">\n    <properties>\n",
            json_object_size(r->records) + lacks_verdict,
            member_integer(r->summary, "failed") - errors, errors + lacks_verdict,
            member_integer(r->summary, "skipped"));
    fact_sink properties = {file, put_property};
    put_property(file, "verdict", member_text(r->summary, "verdict"));
    run_facts(&properties, r);
    verdict_facts(&properties, r);
    fputs("    </properties>\n", file);
    json_object_foreach (r->records, name, record)
        put_case(file, record);
    if (lacks_verdict)
        put_missing_verdict(file, r);
    fputs("  </testsuite>\n</testsuites>\n", file);
    markup_close(file, path);
}
