/* An edition is the cases and rules of one release, which never change once it is out. */
#ifndef CONFORM_EDITION_H
#define CONFORM_EDITION_H

#include <tensor/port.h>

typedef enum edition { EDITION_1_0, EDITION_1_1, EDITION_COUNT } edition;

#define NEWEST_EDITION ((edition)(EDITION_COUNT - 1))

static const char *const edition_names[EDITION_COUNT] = {"1.0", "1.1"};

/* An edition's cases are drawn from frozen lists like these, and never by the size of an enum, so a
 * new enumerator renames no case. A later edition adds lists and rows of its own. */

static const tensor_dtype dtypes_1_0[] = {
    TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64, TENSOR_I8,  TENSOR_U8,  TENSOR_I16,
    TENSOR_U16, TENSOR_I32,  TENSOR_U32, TENSOR_I64, TENSOR_U64, TENSOR_BOOL};
/* All but bool. */
static const tensor_dtype numbers_1_0[] = {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64,
                                           TENSOR_I8,  TENSOR_U8,   TENSOR_I16, TENSOR_U16,
                                           TENSOR_I32, TENSOR_U32,  TENSOR_I64, TENSOR_U64};
static const tensor_dtype floats_1_0[] = {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64};
/* The largest tensors of edition 1.1 have from 2^26 bytes, which is 64 MiB, to twice that. */
enum { TOP_OCTAVE = 26 };
/* The types that people use most. */
static const tensor_dtype usual_1_1[] = {TENSOR_F32, TENSOR_BF16, TENSOR_F16, TENSOR_I32,
                                         TENSOR_I8};
static const tensor_dtype floats_1_1[] = {TENSOR_F8E4M3, TENSOR_F8E5M2};

#endif
