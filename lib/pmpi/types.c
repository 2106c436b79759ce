/* MPI's types and operations as libtensor's. Only the pairs that the MPI standard allows are
 * served, so MPI still decides what any other pair means. */
#include "dropin.h"

#include <stddef.h>

/* The standard's groups of types, as bits. */
enum {
    C_SIGNED = 1 << 0,
    C_UNSIGNED = 1 << 1,
    INTEGER = 1 << 2, /* Fortran's, and those of all languages, such as MPI_AINT. */
    REAL = 1 << 3,
    COMPLEX = 1 << 4,
    BOOL = 1 << 5,
    /* Combined bit by bit, which keeps whichever value the compiler uses for .TRUE. */
    LOGICAL = 1 << 6,
    BYTE = 1 << 7,

    C_INTEGERS = C_SIGNED | C_UNSIGNED,
    NUMBERS = C_INTEGERS | INTEGER | REAL,
    TRUTHS = C_INTEGERS | BOOL | LOGICAL,
    BITS = C_INTEGERS | INTEGER | BYTE
};

static const struct {
    MPI_Op op;
    tensor_reduction reduction;
    int groups;
} operations[] = {
    {MPI_SUM, TENSOR_SUM, NUMBERS | COMPLEX},
    {MPI_MAX, TENSOR_MAX, NUMBERS},
    {MPI_MIN, TENSOR_MIN, NUMBERS},
    {MPI_PROD, TENSOR_PROD, NUMBERS},
    {MPI_LAND, TENSOR_AND, TRUTHS},
    {MPI_LOR, TENSOR_OR, TRUTHS},
    {MPI_LXOR, TENSOR_XOR, TRUTHS},
    {MPI_BAND, TENSOR_AND, BITS},
    {MPI_BOR, TENSOR_OR, BITS},
    {MPI_BXOR, TENSOR_XOR, BITS},
};

typedef struct known_type {
    MPI_Datatype type;
    int group;
    int size; /* Of one lane, or 0 if libtensor has no such type. MPI gives it at the start. */
    tensor_dtype dtype;
} known_type;

#define TYPE(handle, its_group)                                                                    \
    {                                                                                              \
        .type = (handle), .group = (its_group)                                                     \
    }

/* The commonest come first. An MPI need not have those under a condition. */
static known_type types[] = {
    TYPE(MPI_DOUBLE, REAL),
    TYPE(MPI_INT, C_SIGNED),
    TYPE(MPI_DOUBLE_PRECISION, REAL),
    TYPE(MPI_INTEGER, INTEGER),
    TYPE(MPI_FLOAT, REAL),
    TYPE(MPI_REAL, REAL),
    TYPE(MPI_LONG, C_SIGNED),
    TYPE(MPI_LONG_LONG, C_SIGNED),
    TYPE(MPI_INT64_T, C_SIGNED),
    TYPE(MPI_INT32_T, C_SIGNED),
    TYPE(MPI_INT16_T, C_SIGNED),
    TYPE(MPI_INT8_T, C_SIGNED),
    TYPE(MPI_SHORT, C_SIGNED),
    TYPE(MPI_SIGNED_CHAR, C_SIGNED),
    TYPE(MPI_UNSIGNED, C_UNSIGNED),
    TYPE(MPI_UNSIGNED_LONG, C_UNSIGNED),
    TYPE(MPI_UNSIGNED_LONG_LONG, C_UNSIGNED),
    TYPE(MPI_UINT64_T, C_UNSIGNED),
    TYPE(MPI_UINT32_T, C_UNSIGNED),
    TYPE(MPI_UINT16_T, C_UNSIGNED),
    TYPE(MPI_UINT8_T, C_UNSIGNED),
    TYPE(MPI_UNSIGNED_SHORT, C_UNSIGNED),
    TYPE(MPI_UNSIGNED_CHAR, C_UNSIGNED),
    TYPE(MPI_AINT, INTEGER),
    TYPE(MPI_OFFSET, INTEGER),
    TYPE(MPI_COUNT, INTEGER),
    TYPE(MPI_C_FLOAT_COMPLEX, COMPLEX),
    TYPE(MPI_C_DOUBLE_COMPLEX, COMPLEX),
    TYPE(MPI_CXX_FLOAT_COMPLEX, COMPLEX),
    TYPE(MPI_CXX_DOUBLE_COMPLEX, COMPLEX),
    TYPE(MPI_COMPLEX, COMPLEX),
    TYPE(MPI_DOUBLE_COMPLEX, COMPLEX),
    TYPE(MPI_C_BOOL, BOOL),
    TYPE(MPI_CXX_BOOL, BOOL),
    TYPE(MPI_LOGICAL, LOGICAL),
    TYPE(MPI_BYTE, BYTE),
#ifdef MPI_REAL8
    TYPE(MPI_REAL8, REAL),
    TYPE(MPI_COMPLEX16, COMPLEX),
#endif
#ifdef MPI_REAL4
    TYPE(MPI_REAL4, REAL),
    TYPE(MPI_COMPLEX8, COMPLEX),
#endif
#ifdef MPI_INTEGER1
    TYPE(MPI_INTEGER1, INTEGER),
#endif
#ifdef MPI_INTEGER2
    TYPE(MPI_INTEGER2, INTEGER),
#endif
#ifdef MPI_INTEGER4
    TYPE(MPI_INTEGER4, INTEGER),
#endif
#ifdef MPI_INTEGER8
    TYPE(MPI_INTEGER8, INTEGER),
#endif
#ifdef MPI_LOGICAL1
    TYPE(MPI_LOGICAL1, LOGICAL),
#endif
#ifdef MPI_LOGICAL2
    TYPE(MPI_LOGICAL2, LOGICAL),
#endif
#ifdef MPI_LOGICAL4
    TYPE(MPI_LOGICAL4, LOGICAL),
#endif
#ifdef MPI_LOGICAL8
    TYPE(MPI_LOGICAL8, LOGICAL),
#endif
};

/* Open MPI turns a bad Fortran handle into a null pointer. */
static bool is_null(MPI_Datatype type)
{
    return !type || type == MPI_DATATYPE_NULL;
}

static void measure(known_type *known)
{
    static const tensor_dtype with_sign[] = {TENSOR_I8, TENSOR_I16, TENSOR_I32, TENSOR_I64};
    static const tensor_dtype without[] = {TENSOR_U8, TENSOR_U16, TENSOR_U32, TENSOR_U64};
    int size = 0;
    if (!is_null(known->type))
        PMPI_Type_size(known->type, &size);
    size /= known->group == COMPLEX ? 2 : 1;
    for (int power = known->group & (REAL | COMPLEX) ? 2 : 0; power < 4; power++) {
        if (size != 1 << power)
            continue;
        known->size = size;
        if (known->group & (REAL | COMPLEX))
            known->dtype = size == 4 ? TENSOR_F32 : TENSOR_F64;
        else if (known->group == BOOL && size == 1)
            known->dtype = TENSOR_BOOL;
        else
            known->dtype = (known->group & (C_SIGNED | INTEGER) ? with_sign : without)[power];
    }
}

void dropin_types_start(void)
{
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        measure(&types[i]);
}

static int combiner_of(MPI_Datatype type)
{
    int combiner = MPI_COMBINER_NAMED;
#if MPI_VERSION >= 4
    MPI_Count unused[4];
    PMPI_Type_get_envelope_c(type, &unused[0], &unused[1], &unused[2], &unused[3], &combiner);
#else
    int unused[3];
    PMPI_Type_get_envelope(type, &unused[0], &unused[1], &unused[2], &combiner);
#endif
    return combiner;
}

static known_type identify(MPI_Datatype type)
{
    known_type known = {.type = type};
    if (is_null(type))
        return known;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (types[i].type == type)
            return types[i];
    /* MPI_Type_create_f90_real and its like give types that are predefined but have no name. */
    switch (combiner_of(type)) {
    case MPI_COMBINER_F90_INTEGER: known.group = INTEGER; break;
    case MPI_COMBINER_F90_REAL: known.group = REAL; break;
    case MPI_COMBINER_F90_COMPLEX: known.group = COMPLEX; break;
    default: return known;
    }
    measure(&known);
    return known;
}

dropin_reason dropin_translate(dropin_arithmetic *arithmetic, MPI_Datatype type, MPI_Op op)
{
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (operations[i].op != op)
            continue;
        const known_type known = identify(type);
        if (!known.size)
            return DROPIN_TYPE;
        *arithmetic = (dropin_arithmetic){.dtype = known.dtype,
                                          .reduction = operations[i].reduction,
                                          .lanes = known.group == COMPLEX ? 2 : 1,
                                          .size = known.size,
                                          .truth = operations[i].groups == TRUTHS &&
                                                   (known.group & C_INTEGERS)};
        return operations[i].groups & known.group ? DROPIN_SERVED : DROPIN_PAIRING;
    }
    return DROPIN_OPERATION;
}
