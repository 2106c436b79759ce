/* The selected cases of one rank count, where 0 stands for the cases that need no MPI. */
#ifndef CONFORM_CASE_LIST_H
#define CONFORM_CASE_LIST_H

#include "runner/family.h"
#include "runner/options.h"

#define NAME_SIZE 320

typedef struct test_case {
    const char *name;
    const char *kind; /* For a user's case: how a built-in name for it would start. */
    int ranks;        /* Of its list. */
    tier tier;        /* The smallest that holds it. */
    int64_t huge;     /* For a case above 2^31 elements: the bytes of memory that it needs. */
    /* In the selected edition the library refused this call, so it must not reach the port. */
    bool without_port;
    /* Either the case is one problem, or it runs itself. */
    const problem *(*build)(const struct test_case *c, int rank);
    void (*run)(const struct test_case *c, outcome *o);
    const void *row; /* What those two need to know. */
} test_case;

typedef struct case_list {
    test_case *cases;
    int count, ranks;

    /* While the list is being made */
    const selection *selection;
    edition edition; /* The one whose new cases are being offered. */
    struct json_t *names;
} case_list;

case_list case_list_begin(const selection *s, int ranks);
/* Adds a copy of the case and its row, if it is selected and its name is new. */
void offer_case(case_list *list, test_case c, size_t row_size);
/* Ends the making, and shuffles the cases if the selection says so. */
void case_list_end(case_list *list);
void case_list_free(case_list *list);

#endif
