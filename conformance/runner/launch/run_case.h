/* Runs cases on the open port. Every rank of the world makes each of these calls. */
#ifndef CONFORM_RUN_CASE_H
#define CONFORM_RUN_CASE_H

#include "runner/cases/case_list.h"

/* Gives every rank the same outcome. */
outcome run_case(const run_options *options, const case_list *list, int index);
/* Frees what the families keep between cases. */
void release_families(void);

#endif
