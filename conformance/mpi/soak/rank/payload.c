/* A move's block is a stream of hashes. For a sum, rank r gives g(r) - g(r + 1) at each element, so
 * that all but g(0) - g(ranks) cancels. The g are whole numbers, and small enough that any order of
 * adding is exact. */
#include "payload.h"

#include "base/hash.h"

#include <inttypes.h>
#include <string.h>

#define PIECE_WORDS 512

/* Where a stream of elements starts. */
typedef struct stream {
    tensor_dtype dtype;
    uint64_t seed;
    uint64_t plus, minus; /* For a sum: the multipliers of its two g. */
    int shift;
} stream;

static bool is_rooted(const soak_call *c)
{
    return c->op == OP_SEND || c->op == OP_BROADCAST;
}

int64_t input_count(const soak_call *c)
{
    if (is_rooted(c))
        return c->rank == c->root ? c->block : 0;
    return c->op == OP_ALLTOALL || c->op == OP_REDUCE_SCATTER ? c->ranks * c->block : c->block;
}

int64_t output_count(const soak_call *c)
{
    if (is_rooted(c))
        return c->rank == c->root ? 0 : c->block;
    return c->op == OP_ALLTOALL || c->op == OP_ALLGATHER ? c->ranks * c->block : c->block;
}

int origin_of(const soak_call *c, int block)
{
    return is_sum(c->op) ? NOBODY : is_rooted(c) ? c->root : block;
}

/* What the ranks from `first` up to `end` give to `receiver`. A move has one of them. */
static stream stream_of(const soak_call *c, int first, int end, int receiver)
{
    const bool differs = c->op == OP_ALLTOALL || c->op == OP_REDUCE_SCATTER;
    const uint64_t seed = hash_mix(c->seed + (differs ? receiver : 0));
    if (!is_sum(c->op))
        return (stream){.dtype = c->dtype, .seed = hash_mix(seed + first)};
    const int precision = c->dtype == TENSOR_F32 ? 24 : c->dtype == TENSOR_F64 ? 53 : 31;
    return (stream){c->dtype, seed, hash_mix(~seed + first) | 1, hash_mix(~seed + end) | 1,
                    64 - precision + (32 - __builtin_clz(c->ranks))};
}

/* One stream in eight has long runs of equal bits, which are the hardest for a weak link. */
static void generate_bytes(uint64_t seed, int64_t first, int64_t count, char *out)
{
    const bool has_runs = seed % 8 == 0;
    for (int64_t at = 0; at < count; at += 8) {
        const int64_t index = (first + at) / 8;
        uint64_t word = hash_mix(seed + index);
        word = has_runs && index % 16 ? -(word & 1) : word;
        if (count - at >= 8)
            memcpy(out + at, &word, 8);
        else
            memcpy(out + at, &word, count - at);
    }
}

static inline int64_t term(const stream *s, int64_t index)
{
    const uint64_t hash = hash_mix(s->seed + index);
    return (int64_t)(hash * s->plus >> s->shift) - (int64_t)(hash * s->minus >> s->shift);
}

static void generate(stream s, int64_t first, int64_t count, void *out)
{
    if (s.dtype == TENSOR_U8)
        generate_bytes(s.seed, first, count, out);
    else if (s.dtype == TENSOR_F32)
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = (float)term(&s, first + i);
    else if (s.dtype == TENSOR_F64)
        for (int64_t i = 0; i < count; i++)
            ((double *)out)[i] = (double)term(&s, first + i);
    else
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)out)[i] = (int32_t)term(&s, first + i);
}

void fill_input(const soak_call *c, void *input)
{
    const int64_t bytes = c->block * element_bytes(c);
    for (int block = 0; block < input_count(c) / c->block; block++)
        generate(stream_of(c, c->rank, c->rank + 1, block), 0, c->block,
                 (char *)input + block * bytes);
}

/* `offset` is the piece's place in the output, in bytes. */
static int64_t compare(const soak_call *c, const char *expected, const char *actual, int64_t bytes,
                       int64_t offset, damage *d)
{
    const int size = element_bytes(c);
    int64_t wrong = 0;
    for (int64_t at = 0; at < bytes; at += size) {
        uint64_t want = 0, got = 0;
        memcpy(&want, expected + at, size);
        memcpy(&got, actual + at, size);
        if (want == got)
            continue;
        wrong++;
        d->bits_set += __builtin_popcountll(got & ~want);
        d->bits_cleared += __builtin_popcountll(want & ~got);
        d->mask |= (want ^ got) << (offset + at) % 8 * 8;
        if (!*d->first)
            snprintf(d->first, sizeof d->first,
                     "%s of %" PRId64 " bytes has 0x%0*" PRIx64 " for 0x%0*" PRIx64
                     " at byte %" PRId64,
                     operation_names[c->op], output_count(c) * size, 2 * size, got, 2 * size, want,
                     offset + at);
    }
    return wrong;
}

int64_t check_block(const soak_call *c, const void *output, int block, damage *d)
{
    const int origin = origin_of(c, block);
    const stream s = origin == NOBODY ? stream_of(c, 0, c->ranks, c->rank)
                                      : stream_of(c, origin, origin + 1, c->rank);
    union {
        double f64[PIECE_WORDS];
        float f32[2 * PIECE_WORDS];
        int32_t i32[2 * PIECE_WORDS];
    } expected;
    const int64_t size = element_bytes(c), piece = sizeof expected / size;
    int64_t wrong = 0;
    for (int64_t first = 0; first < c->block; first += piece) {
        const int64_t count = smaller(piece, c->block - first);
        const int64_t offset = (block * c->block + first) * size;
        const char *actual = (const char *)output + offset;
        generate(s, first, count, &expected);
        if (memcmp(&expected, actual, count * size) != 0)
            wrong += compare(c, (const char *)&expected, actual, count * size, offset, d);
    }
    d->elements += wrong;
    return wrong;
}
