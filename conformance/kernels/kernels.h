/* Between the files of pooling and tensor cases. */
#ifndef CONFORM_KERNELS_H
#define CONFORM_KERNELS_H

#include "runner/catalogue.h"

/* A pooling case's name, up to its kind of data. */
void name_pool_problem(const problem *p, char *name, size_t size);
void offer_pool_extremes(case_list *list);
void offer_pool_accuracy(case_list *list);
void offer_tensor_scenarios(case_list *list);

#endif
