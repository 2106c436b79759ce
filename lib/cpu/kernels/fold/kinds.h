/* The arithmetic of each kind of pooling on one vector: load, combine, finish. */
#ifndef TENSOR_CPU_KINDS_H
#define TENSOR_CPU_KINDS_H

#include "cpu/kernels/floats.h"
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
    float rescale;
    bool shifts;
} weight;

INLINE int weight_words(kind k)
{
    if (k.is_max || !k.writes_results)
        return 0;
    return IS_FLOAT(k) ? 1 : k.partial == 8 ? 2 : 4;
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
#define PAIRS_IN_PLACE(k) (!(k).is_max && ((k).dtype == TENSOR_BF16 || (k).partial == 2))

/* Otherwise a tap is two vectors. They accumulate separately, in `value` and `least`, and
 * neighbouring elements are merged once, at the end. */
#define PAIRS_LATE(k) ((k).pairs && !PAIRS_IN_PLACE(k) && !SKIPS_KEYS(k))

/* The members of a state that the kind uses. */
#define MEMBERS(k) (SKIPS_KEYS(k) ? 3 : SPLITS(k) || PAIRS_LATE(k) ? 2 : 1)

INLINE state load_state(const vec *members, kind k)
{
    return (state){members[0], members[MEMBERS(k) > 1], members[MEMBERS(k) - 1]};
}

INLINE void store_state(vec *members, state s, kind k)
{
    members[0] = s.value;
    if (MEMBERS(k) > 1)
        members[1] = s.least;
    if (MEMBERS(k) > 2)
        members[2] = s.most_unsigned;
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

/* An integer below 2^51 plus this has the integer in its low bits, so adding it both converts and
 * rounds. The second is the same for f32, below 2^22. */
#define MAGIC_64 0x1.8p52
#define MAGIC_32 0x1.8p23

INLINE vf64 to_f64(vec integers)
{
    return (vf64)add(integers, real_splat(MAGIC_64, 8), 8) - MAGIC_64;
}

INLINE vec round_f64(vf64 v)
{
    return subtract((vec)(v + MAGIC_64), real_splat(MAGIC_64, 8), 8);
}

/* For the low half. The product is exact, and the quotient's one rounding cannot reach a half. */
INLINE vec rescale_half(vec dividend, vec divisor, float rescale)
{
    const vf64 limit = (vf64)real_splat(0x1p30, 8);
    const vf64 v =
        to_f64(extend(dividend, 4, true)) * (double)rescale / to_f64(extend(divisor, 4, true));
    return round_f64(
        (vf64)pick((vec)(v > limit), (vec)limit, pick((vec)(v < -limit), (vec)-limit, (vec)v)));
}

__attribute__((noinline)) static vec rescale_exactly(vec dividend, vec divisor, float rescale)
{
    return evens(rescale_half(dividend, divisor, rescale),
                 rescale_half(high_half(dividend), high_half(divisor), rescale), 4);
}

INLINE vec divide_32(vec sum, const weight *w)
{
    const vec dividend = subtract(sum, w->word[TENSOR_CPU_BIAS], 4);
    const vec magic = real_splat(MAGIC_32, 4);
    const vf32 real = __builtin_convertvector((vi32)dividend, vf32);
    const vec low = real_add((vec)(real * (vf32)w->word[TENSOR_CPU_LOW]), magic, 4);
    const vec high = real_add((vec)(real * (vf32)w->word[TENSOR_CPU_HIGH]), magic, 4);
    if (__builtin_expect(any_negative_32(real_differs(low, high, 4)), false))
        return rescale_exactly(dividend, w->word[TENSOR_CPU_DIVISOR], w->rescale);
    return subtract(low, magic, 4);
}

INLINE vec finish_integer_sum(vec sum, const weight *w, kind k)
{
    const bool is_signed = HAS_SIGN(k);
    const int size = tensor_cpu_size(k.dtype);
    if (k.partial == 2)
        return saturate_to_bytes(add(divide_16(sum, w), w->addend, 2), is_signed);
    if (k.partial == 4) {
        const vec words = saturate_to_words(add(divide_32(sum, w), w->addend, 4));
        return size == 2 ? words : saturate_to_bytes(words, is_signed);
    }
    const uint64_t most = UINT64_MAX >> (64 - 8 * size + is_signed);
    const vf64 dividend = to_f64(subtract(sum, w->word[TENSOR_CPU_BIAS], 8));
    vec v = add(round_f64(dividend / to_f64(w->word[TENSOR_CPU_DIVISOR])), w->addend, 8);
    v = extreme(v, splat(is_signed ? ~most : 0, 8), 8, true, true);
    return truncate_to(extreme(v, splat(most, 8), 8, true, false), 8, size);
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
