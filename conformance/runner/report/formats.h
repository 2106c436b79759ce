/* The reports that people read. A null summary means that the run has only begun. */
#ifndef CONFORM_FORMATS_H
#define CONFORM_FORMATS_H

#include "findings.h"

/* ---- facts.c: what every format says, as labelled lines of text ---- */

typedef struct fact_sink {
    FILE *file;
    /* An empty label continues the fact before. */
    void (*put)(FILE *file, const char *label, const char *text);
    bool is_for_programs; /* Each deviation is a fact of its own. */
} fact_sink;

void run_facts(fact_sink *sink, const results *r, const summary *s);
/* Returns false if the failures cluster on no host, and then says nothing. */
bool suspect_facts(fact_sink *sink, const results *r);
/* How long it took, where, and over what. */
void circumstance_facts(fact_sink *sink, const results *r, const summary *s);
void verdict_facts(fact_sink *sink, const results *r, const summary *s);
void finding_facts(fact_sink *sink, const finding *f);
void failure_facts(fact_sink *sink, const record *r);
/* Valid until the next call. */
const char *skip_reason(const record *r);
/* The reason of all of a finding's skipped cases, with the words that vary listed in braces. */
const char *skip_title(const finding *f);

/* ---- text.c: standard output ---- */

void text_clear_progress(void);
void text_header(const results *r, int resumed);
void text_progress(const results *r, const record *latest);
void text_failure(const record *r);
void text_summary(const results *r, const summary *s);

/* ---- junit.c and html.c ---- */

void write_junit(const results *r, const summary *s, const char *path);
void write_html(const results *r, const summary *s, const char *path);

/* ---- markup.c: what those two share ---- */

/* These die if the file cannot be written in full. */
FILE *markup_open(const char *path);
void markup_close(FILE *file, const char *path);
/* Writes a template in which each '@' takes the next argument, a string, as text. */
void markup(FILE *file, const char *form, ...);

#endif
