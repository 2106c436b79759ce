/* The built-in tensor operations. Each is a row in a table, whose data is a golden's, repeated. */
#ifndef CONFORM_TENSOR_ROWS_H
#define CONFORM_TENSOR_ROWS_H

#include "runner/cases/goldens.h"
#include "tensor_ops.h"

typedef struct row_shape {
    int ndim;
    int64_t extents[TENSOR_MAX_DIMS];
} row_shape;

typedef struct tensor_row {
    const json_t *entry;
    row_shape shape;
    memory_kind memory;
    const memory_kind *source; /* As in tensor_problem. */
    copy_path path;
    bool nonblocking;
    int fill;        /* 0, or 1 + the index of the value to fill with. */
    int64_t stretch; /* If above 0, each value comes so many times in a row. */
    int turn;        /* Starts so far into the golden, which gives other data. */
} tensor_row;

/* ---- rows.c ---- */

tensor_problem tensor_row_problem(const tensor_row *row);
void name_tensor_row(const tensor_row *row, char *name, size_t size);
void offer_tensor_row(case_list *list, const tensor_row *row, tier t);
/* A row of the golden that copies `dtype` to `to`, and one that fills it. */
tensor_row copy_row(tensor_dtype dtype, tensor_dtype to);
tensor_row fill_row(tensor_dtype dtype);
/* Likewise for the divisor or the factor `by`. */
tensor_row arithmetic_row(tensor_port_elementwise_op op, tensor_dtype dtype, double by);

/* ---- sizes.c and sequences.c ---- */

void offer_tensor_sizes(case_list *list);
void offer_tensor_sequences(case_list *list);

#endif
