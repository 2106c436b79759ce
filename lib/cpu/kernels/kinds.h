/* The arithmetic of each kind of pooling on one vector: load, combine, finish. */
#ifndef TENSOR_CPU_KINDS_H
#define TENSOR_CPU_KINDS_H

#include "floats.h"
#include "fold.h"

/* A kind, and what a kernel of that kind reads and writes. Always a constant. */
typedef struct kind {
    tensor_dtype dtype;
    int partial; /* Bytes in a partial result. */
    bool is_max;
    bool reads_data, writes_results; /* Otherwise partial results. */
    bool pairs;                      /* Each tap is two neighbouring elements. */
} kind;

/* When a bf16 sum goes straight from data to results, it loads whole vectors and shuffles nothing.
 * The even elements add up in `value`, and the odd ones in `least`. */
#define SPLITS(k)                                                                                  \
    ((k).dtype == TENSOR_BF16 && !(k).is_max && (k).reads_data && (k).writes_results && !(k).pairs)

#define LANES(k) (VECTOR_BYTES / (k).partial << SPLITS(k))
#define FROM_SIZE(k) ((k).reads_data ? tensor_cpu_size((k).dtype) << (k).pairs : (k).partial)
#define TO_SIZE(k) ((k).writes_results ? tensor_cpu_size((k).dtype) : (k).partial)
#define IS_FLOAT(k) tensor_dtype_is_float((k).dtype)
#define HAS_SIGN(k) (!tensor_dtype_is_unsigned((k).dtype))

/* When a float max goes straight from data to results, it needs no keys. Compare the floats' bits
 * as integers: the answer is the signed maximum, or the signed minimum if that maximum is negative.
 * The unsigned maximum reveals any negative NaN. */
#define SKIPS_KEYS(k) ((k).is_max && IS_FLOAT(k) && (k).reads_data && (k).writes_results)

/* The fold of the taps so far. Most kinds use only `value`. */
typedef struct state {
    vec value, least, most_unsigned;
} state;

typedef struct weight {
    vec word[TENSOR_CPU_WEIGHT_WORDS];
    vec addend;
    bool shifts;
} weight;

INLINE int weight_words(kind k)
{
    if (k.is_max || !k.writes_results)
        return 0;
    return IS_FLOAT(k) ? 1 : k.partial == 2 ? 4 : 2;
}

INLINE vec identity(kind k)
{
    return k.is_max && HAS_SIGN(k) ? sign_bits(k.partial) : (vec){0};
}

/* What was loaded, as a partial result. */
INLINE vec term(vec v, kind k)
{
    if (!k.reads_data || SKIPS_KEYS(k))
        return v;
    if (IS_FLOAT(k))
        return k.is_max ? key_of(v, k.dtype) : widen_float(v, k.dtype);
    return extend_to(v, tensor_cpu_size(k.dtype), k.partial, HAS_SIGN(k));
}

INLINE vec load_term(const char *from, kind k)
{
    return term(load_low(from, LANES(k) * FROM_SIZE(k) >> k.pairs), k);
}

INLINE vec merge(vec a, vec b, kind k)
{
    if (k.is_max)
        return extreme(a, b, k.partial, HAS_SIGN(k), true);
    return IS_FLOAT(k) ? real_add(a, b, k.partial) : add(a, b, k.partial);
}

INLINE state empty_state(kind k)
{
    return (state){identity(k), SKIPS_KEYS(k) ? ~identity(k) : identity(k), (vec){0}};
}

INLINE state take(state s, vec v, kind k)
{
    s.value = merge(s.value, v, k);
    if (SKIPS_KEYS(k)) {
        s.least = extreme(s.least, v, k.partial, true, false);
        s.most_unsigned = extreme(s.most_unsigned, v, k.partial, false, true);
    }
    return s;
}

INLINE state first_state(vec v)
{
    return (state){v, v, v};
}

/* Whether both elements of a pair can be widened without moving them to another lane. */
#define PAIRS_IN_PLACE(k)                                                                          \
    (tensor_cpu_size((k).dtype) < (k).partial && (!IS_FLOAT(k) || (k).dtype == TENSOR_BF16))

/* Otherwise a tap is two vectors. They accumulate separately, in `value` and `least`, and
 * neighbouring elements are merged once, at the end. */
#define PAIRS_LATE(k) ((k).pairs && !PAIRS_IN_PLACE(k) && !SKIPS_KEYS(k))

/* Only the members that the kind uses, so that the others take no registers. */
INLINE void copy_state(state *to, state from, kind k)
{
    to->value = from.value;
    if (SKIPS_KEYS(k) || SPLITS(k) || PAIRS_LATE(k))
        to->least = from.least;
    if (SKIPS_KEYS(k))
        to->most_unsigned = from.most_unsigned;
}

INLINE state take_two(const state *s, vec a, vec b, kind k)
{
    return s ? (state){merge(s->value, a, k), merge(s->least, b, k), a} : (state){a, b, a};
}

/* Takes one tap. If `s` is null it is the first. */
INLINE state take_tap(const state *s, const char *from, kind k)
{
    if (SPLITS(k))
        return take_two(s, even_bf16(load(from)), odd_bf16(load(from)), k);
    if (!k.pairs || PAIRS_IN_PLACE(k)) {
        vec v = k.pairs ? load(from) : load_term(from, k);
        if (k.pairs)
            v = IS_FLOAT(k) ? real_add(even_bf16(v), odd_bf16(v), 4)
                            : add_byte_pairs(v, HAS_SIGN(k));
        return s ? take(*s, v, k) : first_state(v);
    }
    const vec low = load_term(from, k), high = load_term(from + LANES(k) * FROM_SIZE(k) / 2, k);
    if (PAIRS_LATE(k))
        return take_two(s, low, high, k);
    const vec even = unzip(low, high, k.partial, false);
    return take(s ? take(*s, even, k) : first_state(even), unzip(low, high, k.partial, true), k);
}

INLINE vec finish_float_max(state s, kind k)
{
    if (!SKIPS_KEYS(k))
        return float_of(s.value, k.dtype);
    const vec nan = greater(s.most_unsigned ^ sign_bits(k.partial),
                            splat(infinity_bits(k.dtype), k.partial), k.partial);
    return blend_negative(s.value, s.least, s.value, k.partial) | nan;
}

/* Divides and rounds half to even. The bias makes the dividend positive and adds just under half
 * the divisor, so that only a tie above an odd quotient needs one more. */
INLINE vec divide_16(vec sum, const weight *w)
{
    const vu16 dividend = (vu16)sum - (vu16)w->word[TENSOR_CPU_BIAS];
    const vu16 inverse = (vu16)w->word[TENSOR_CPU_INVERSE], shift = (vu16)w->word[TENSOR_CPU_SHIFT];
    vu16 quotient = multiply_high(dividend, inverse);
    if (w->shifts)
        quotient = multiply_high(quotient, shift);
    quotient = multiply_high(dividend + (quotient & (vu16)w->word[TENSOR_CPU_EVEN]), inverse);
    return (vec)(w->shifts ? multiply_high(quotient, shift) : quotient);
}

/* Divides and rounds in f64, which is exact below 2^51. There an integer plus `magic` has the
 * integer in its low bits, and so adding `magic` both converts and rounds. */
INLINE vec divide_64(vec dividend, vec divisor)
{
    const vf64 magic = (vf64)real_splat(0x1.8p52, 8);
    const vf64 above = (vf64)((vu64)dividend + (vu64)magic) - magic;
    const vf64 below = (vf64)((vu64)divisor + (vu64)magic) - magic;
    return (vec)((vu64)(above / below + magic) - (vu64)magic);
}

INLINE vec divide_wide(vec sum, const weight *w, int size)
{
    const vec divisor = w->word[TENSOR_CPU_DIVISOR];
    if (size == 8)
        return divide_64((vec)((vu64)sum - (vu64)w->word[TENSOR_CPU_BIAS]), divisor);
    sum = (vec)((vu32)sum - (vu32)w->word[TENSOR_CPU_BIAS]);
    return evens(divide_64(extend(sum, 4, true), extend(divisor, 4, true)),
                 divide_64(extend(high_half(sum), 4, true), extend(high_half(divisor), 4, true)),
                 4);
}

INLINE vec finish_integer_sum(vec sum, const weight *w, kind k)
{
    const bool is_signed = HAS_SIGN(k);
    if (k.partial == 2)
        return saturate_to_bytes(add(divide_16(sum, w), w->addend, 2), is_signed);
    const int size = tensor_cpu_size(k.dtype);
    const uint64_t most = UINT64_MAX >> (64 - 8 * size + is_signed);
    vec v = add(divide_wide(sum, w, k.partial), w->addend, k.partial);
    v = extreme(v, splat(is_signed ? ~most : 0, k.partial), k.partial, true, true);
    v = extreme(v, splat(most, k.partial), k.partial, true, false);
    return truncate_to(v, k.partial, size);
}

/* What to store, in the low lanes. */
INLINE vec finish(state s, const weight *w, kind k)
{
    if (!k.writes_results)
        return s.value;
    if (SPLITS(k))
        return interleave_bf16(real_multiply(s.value, w->word[TENSOR_CPU_SCALE], 4),
                               real_multiply(s.least, w->word[TENSOR_CPU_SCALE], 4));
    vec v = k.is_max && IS_FLOAT(k) ? finish_float_max(s, k) : s.value;
    if (PAIRS_LATE(k))
        v = merge(unzip(v, s.least, k.partial, false), unzip(v, s.least, k.partial, true), k);
    if (k.pairs && !PAIRS_IN_PLACE(k))
        v = in_order(v);
    if (k.is_max)
        return v;
    if (IS_FLOAT(k))
        return narrow_float(real_multiply(v, w->word[TENSOR_CPU_SCALE], k.partial), k.dtype);
    return finish_integer_sum(v, w, k);
}

#endif
