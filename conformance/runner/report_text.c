/* The report on standard output. */
#include "report.h"

#include "world.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

/* So many failures are printed as they come. The findings at the end speak for the rest. */
#define FAILURES_SHOWN 10
#define FINDINGS_SHOWN 20
#define SKIPS_SHOWN 5
#define SECONDS_BETWEEN_LINES 15
#define SECONDS_BETWEEN_FRAMES 0.1

static const json_t *shown[FAILURES_SHOWN];
static int failures;

static void put_fact(FILE *file, const char *label, const char *text)
{
    fprintf(file, "  %-11s", label);
    print_text(file, text);
    putc('\n', file);
}

#define FACTS (&(fact_sink){output(), put_fact})

void text_header(const results *r)
{
    run_facts(FACTS, r);
    if (json_object_size(r->records))
        fprintf(output(), "  %-11s%zu cases have already run\n", "resumed",
                json_object_size(r->records));
    putc('\n', output());
    fflush(output());
}

void text_failure(const json_t *record)
{
    for (const char *c = member_text(record, "status"); *c; c++)
        putc(toupper((unsigned char)*c), output());
    putc(' ', output());
    print_text(output(), member_text(record, "name"));
    putc('\n', output());
    failure_facts(FACTS, record);
    putc('\n', output());
}

/* A launcher gives its ranks a terminal, wherever its own output goes. */
static bool is_live(void)
{
    static int live = -1;
    if (live < 0)
        live = isatty(fileno(output())) && !started_by_launcher();
    return live;
}

void text_clear_progress(void)
{
    if (is_live())
        fputs("\r\033[K", output());
}

void text_progress(const results *r, const json_t *record)
{
    static double last;
    if (tally_of(record) == TALLY_FAILED && failures++ < FAILURES_SHOWN) {
        shown[failures - 1] = record;
        text_clear_progress();
        text_failure(record);
        fflush(output());
    }
    const double now = seconds_now();
    if (last == 0)
        last = now;
    if (now - last < (is_live() ? SECONDS_BETWEEN_FRAMES : SECONDS_BETWEEN_LINES))
        return;
    last = now;
    text_clear_progress();
    fprintf(output(), "%zu of %d cases, failures: %d%s", json_object_size(r->records), r->planned,
            failures, is_live() ? "" : "\n");
    fflush(output());
}

static void print_finding(const json_t *finding, size_t number, size_t count)
{
    const json_t *example = json_object_get(finding, "example");
    fprintf(output(), "Finding %zu of %zu, in %zu case%s: ", number, count, finding_size(finding),
            finding_size(finding) == 1 ? "" : "s");
    print_text(output(), member_text(finding, "title"));
    putc('\n', output());
    finding_facts(FACTS, finding);
    put_fact(output(), "smallest", member_text(example, "name"));
    bool seen = false;
    for (int i = 0; i < FAILURES_SHOWN; i++)
        seen |= shown[i] == example;
    if (!seen)
        failure_facts(FACTS, example);
    putc('\n', output());
}

static void print_findings(const results *r)
{
    json_t *findings = find_causes(r, TALLY_FAILED);
    const size_t count = json_array_size(findings);
    for (size_t i = 0; i < count && i < FINDINGS_SHOWN; i++)
        print_finding(json_array_get(findings, i), i + 1, count);
    if (count > FINDINGS_SHOWN)
        fprintf(output(), "--html FILE shows the other %zu findings.\n\n", count - FINDINGS_SHOWN);
    json_decref(findings);
}

static void print_skips(const results *r)
{
    json_t *causes = find_causes(r, TALLY_SKIPPED);
    for (size_t i = 0; i < json_array_size(causes) && i < SKIPS_SHOWN; i++) {
        const json_t *cause = json_array_get(causes, i);
        char text[1024];
        snprintf(text, sizeof text, "%zu %s", finding_size(cause),
                 skip_reason(json_object_get(cause, "example")));
        put_fact(output(), "skipped", text);
    }
    json_decref(causes);
}

static void print_table(const results *r)
{
    json_t *table = count_by(r, "operation"), *row;
    const char *op;
    fprintf(output(), "%-24s %8s %8s %8s %8s\n", "operation", "passed", "failed", "skipped",
            "library");
    json_object_foreach (table, op, row) {
        print_text(output(), op);
        fprintf(output(), "%*s", strlen(op) < 24 ? 24 - (int)strlen(op) : 0, "");
        for (int i = 0; i < COLUMN_COUNT; i++)
            fprintf(output(), " %8lld", json_integer_value(json_array_get(row, i)));
        putc('\n', output());
    }
    putc('\n', output());
    json_decref(table);
}

void text_summary(const results *r)
{
    text_clear_progress();
    print_findings(r);
    print_table(r);
    print_skips(r);
    verdict_facts(FACTS, r);
    fprintf(output(), "%lld passed, %lld failed, %lld skipped\n",
            member_integer(r->summary, "passed"), member_integer(r->summary, "failed"),
            member_integer(r->summary, "skipped"));
    finish_output();
}
