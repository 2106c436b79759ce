/* Makes a case's calls on the open port, and has their family judge them. */
#ifndef CONFORM_CALLS_H
#define CONFORM_CALLS_H

#include "runner/family.h"

void run_problem(const problem *p, outcome *o);

/* The problem of call number `step`, in scratch. */
typedef const problem *problem_source(const void *context, int step);

/* Resets scratch after each round. If the family uses ranks, every rank of the team calls it. */
void run_sequence(const sequence *s, problem_source *source, const void *context, outcome *o);

#endif
