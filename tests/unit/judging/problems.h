/* For tests that call the suite's own functions. */
#ifndef JUDGING_PROBLEMS_H
#define JUDGING_PROBLEMS_H

#include "runner/cases/case_file.h"
#include "runner/judge/bound.h"
#include "unit/support.h"

#include <stdlib.h>

/* The problem of one case in a case file, from the members of its object in single quotes. */
static inline problem *problem_from(const char *members)
{
    char *text = format_text("{%s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_error_t error;
    json_t *entry = json_loads(text, 0, &error);
    cr_assert_not_null(entry, "%s", error.text);
    problem *p = case_file_problem("a test", entry);
    json_decref(entry);
    free(text);
    return p;
}

/* For a vendor's port that declares nothing unusual. */
static inline criteria usual_criteria(void)
{
    return (criteria){.info = &numerics_of_the_rules, .edition = NEWEST_EDITION};
}

#endif
