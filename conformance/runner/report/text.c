/* The report on standard output. */
#include "formats.h"

#include "runner/rank/port_log.h"
#include "runner/rank/world.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* So many failures are printed as they come. The findings at the end speak for the rest. */
#define FAILURES_SHOWN 10
#define FINDINGS_SHOWN 20
#define SKIPS_SHOWN 8
#define SECONDS_BETWEEN_LINES 15
#define SECONDS_BETWEEN_FRAMES 0.1

static int failures;

static void put_fact(FILE *file, const char *label, const char *text)
{
    fprintf(file, "  %-11s", label);
    print_text(file, text);
    putc('\n', file);
}

#define FACTS (&(fact_sink){output(), put_fact, false})

void text_header(const results *r, int resumed)
{
    run_facts(FACTS, r, NULL);
    if (resumed)
        fprintf(output(), "  %-11s%d cases have already run\n", "resumed", resumed);
    putc('\n', output());
    fflush(output());
}

void text_failure(const record *r)
{
    for (const char *c = status_names[r->status]; *c; c++)
        putc(toupper((unsigned char)*c), output());
    putc(' ', output());
    print_text(output(), r->name);
    putc('\n', output());
    failure_facts(FACTS, r);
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

void text_progress(const results *r, const record *latest)
{
    static double last;
    if (tally_of(latest) == TALLY_FAILED && failures++ < FAILURES_SHOWN) {
        /* The finding gives the traceback, and a command that is yet to be tried. */
        record early = *latest;
        early.traceback = "";
        early.repeat = r->will_rerun ? "" : early.repeat;
        text_clear_progress();
        text_failure(&early);
        fflush(output());
    }
    const double now = seconds_now();
    if (last == 0)
        last = now;
    if (now - last < (is_live() ? SECONDS_BETWEEN_FRAMES : SECONDS_BETWEEN_LINES))
        return;
    last = now;
    text_clear_progress();
    fprintf(output(), "%d of %d cases, failures: %d%s", r->count, r->planned, failures,
            is_live() ? "" : "\n");
    fflush(output());
}

static void print_finding(const finding *f, int number, int count)
{
    fprintf(output(), "Finding %d of %d, in %d case%s: ", number, count, f->count,
            f->count == 1 ? "" : "s");
    print_text(output(), f->title);
    putc('\n', output());
    finding_facts(FACTS, f);
    put_fact(output(), "smallest", f->example->name);
    failure_facts(FACTS, f->example);
    putc('\n', output());
}

static void print_findings(const results *r)
{
    finding_list list = find_causes(r, TALLY_FAILED);
    for (int i = 0; i < list.count && i < FINDINGS_SHOWN; i++)
        print_finding(&list.findings[i], i + 1, list.count);
    if (list.count > FINDINGS_SHOWN)
        fprintf(output(), "--html FILE shows the other %d findings.\n\n",
                list.count - FINDINGS_SHOWN);
    finding_list_free(&list);
}

static void print_skips(const results *r)
{
    finding_list list = find_causes(r, TALLY_SKIPPED);
    int others = 0;
    for (int i = 0; i < list.count; i++) {
        const finding *f = &list.findings[i];
        if (i >= SKIPS_SHOWN) {
            others += f->count;
            continue;
        }
        fprintf(output(), "  %-11s%d ", "skipped", f->count);
        print_text(output(), skip_title(f));
        putc('\n', output());
    }
    if (others)
        fprintf(output(), "  %-11s%d for other reasons, which --html FILE shows\n", "skipped",
                others);
    finding_list_free(&list);
}

static void print_table(const results *r)
{
    int count;
    operation_counts *rows = count_operations(r, false, &count);
    fprintf(output(), "%-24s %8s %8s %8s %8s\n", "operation", "passed", "failed", "skipped",
            "library");
    for (int i = 0; i < count; i++) {
        const char *op = rows[i].operation;
        print_text(output(), op);
        fprintf(output(), "%*s", strlen(op) < 24 ? 24 - (int)strlen(op) : 0, "");
        for (int t = 0; t < TALLY_COUNT; t++)
            fprintf(output(), " %8d", rows[i].all.by_tally[t]);
        fprintf(output(), " %8d\n", rows[i].all.library);
    }
    putc('\n', output());
    free(rows);
}

void text_summary(const results *r, const summary *s)
{
    text_clear_progress();
    if (suspect_facts(FACTS, r))
        putc('\n', output());
    print_findings(r);
    print_table(r);
    circumstance_facts(FACTS, r, s);
    const char *log = log_with_text(r->options);
    if (log) {
        fprintf(output(), "  %-11swhat the port printed is in ", "log");
        print_text(output(), log);
        putc('\n', output());
    }
    print_skips(r);
    verdict_facts(FACTS, r, s);
    fprintf(output(), "%d passed, %d failed, %d skipped\n", s->passed, s->failed, s->skipped);
    finish_output();
}
