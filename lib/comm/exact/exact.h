/* tensor_allreduce_exact(). docs/exact.md explains the method.
 *
 *  public.c   the public call, and its fast path
 *  course.c   the order of events: reading tiles, the inner calls, and storing results
 *  sums.h     the integers that hold a sum, and the arithmetic in the other files */
#ifndef TENSOR_COMM_EXACT_EXACT_H
#define TENSOR_COMM_EXACT_EXACT_H

#include "comm/coll/call.h"
#include "sums.h"

typedef struct tensor_exact_call tensor_exact_call;
/* One stage of the call. It names the next, and returns whether that may follow at once. */
typedef bool tensor_exact_stage(tensor_exact_call *exact);

struct tensor_exact_call {
    /* The request, and the inner call that it is making: an ordinary allreduce of words, or a bare
     * vote. Each votes with `terms`, and so meets whatever a rank that disagrees has called. */
    tensor_call inner;
    tensor_signature terms;
    tensor_operand in, out;
    tensor_device *staged;
    bool fallible; /* A device may fail: this rank's, or after the first inner call any. */
    bool voted;

    tensor_exact_stage *next; /* Follows the inner call if `calling`, and then the fence. */
    bool calling;
    void *fence;
    tensor_status damage;

    /* Columns are surveyed a block at a time, and added a slice of a block at a time. */
    int64_t rows, columns;
    int64_t first, block_end; /* Columns. `first` starts the block, and then each slice. */
    bool surveying;
    int64_t row, pause; /* The next row to read, and the row at which ranks next meet. */
    int64_t tile_rows;
    const void *tile;
    int64_t most_rows; /* Of any rank. Until that is known, the last count of the rows read. */
    int64_t survey[TENSOR_SURVEY_WORDS];
    tensor_sums sums;

    /* The inner call's input and output. A port's own collectives get copies on its device. */
    tensor_storage words[2];
    tensor_storage *copies[2];
    tensor_t vectors[2];
};

extern const tensor_request_kind tensor_exact_kind;

/* Readies a request in which tensor_check_call() has left the caller's arguments. */
void tensor_exact_ready(tensor_exact_call *exact);

#endif
