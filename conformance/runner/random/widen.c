/* Takes a random case of edition 1.0 further: to a new type, a large size, another kind of memory,
 * or a sequence of calls. */
#include "simplify.h"

#include <math.h>
#include <stdlib.h>

#define FIRST_OCTAVE 10
/* A prime, so that no tile or chunk is a multiple of it. */
#define PERIOD 4099
/* The most elements in a call of a sequence, and in one of a long run. */
#define SEQUENCE_ELEMENTS (1 << 18)
#define LONG_RUN_ELEMENTS 64
#define LONG_RUN_RANKS 4
/* A case that cannot be cropped to this is not run hundreds of times. */
#define FEW_ELEMENTS 4096

tensor_dtype added_type(const recipe *r, const tensor_dtype *types, int count, tensor_dtype drawn)
{
    uint64_t hash = hash_mix(r->seed ^ hash_text("type"));
    return pick(&hash, 4) ? drawn : types[pick(&hash, count)];
}

void stretch_shape(recipe *r, uint64_t *hash, int64_t elements)
{
    const int longest = pick(hash, r->ndim), second = pick(hash, 3) ? longest : pick(hash, r->ndim);
    const int octave = 63 - __builtin_clzll(elements);
    /* Half of the time the longest has every element to itself. */
    const int thickness = second == longest && pick(hash, 2) ? 1 : 3;
    int64_t others = 1;
    for (int dim = 0; dim < r->ndim; dim++) {
        if (dim == longest)
            continue;
        r->shape[dim] = dim == second ? awkward_size(hash, octave / 2 - pick(hash, octave / 4 + 1))
                                      : 1 + pick(hash, thickness);
        others *= r->shape[dim];
    }
    r->shape[longest] = (elements + others - 1) / others;
}

void stretch_to_any_octave(recipe *r, uint64_t *hash, int64_t unit, int top)
{
    const int64_t bytes =
        awkward_size(hash, FIRST_OCTAVE + pick(hash, (int)larger(top - FIRST_OCTAVE + 1, 1)));
    stretch_shape(r, hash, (bytes + unit - 1) / unit);
    r->period = recipe_elements(r) > WRITABLE_ELEMENTS ? PERIOD : 0;
}

/* A step that changes one argument, and leaves the world as it is. */
static int draw_neighbour(const recipe *r, uint64_t *hash)
{
    for (int tries = 0; tries < 4 * step_count(r); tries++) {
        const int step = pick(hash, step_count(r));
        recipe *other = recipe_copy(r);
        const bool applies = simplify(other, step) && other->ranks == r->ranks;
        free(other);
        if (applies)
            return 1 + step;
    }
    return 0;
}

static void make_long_run(recipe *r, uint64_t *hash)
{
    const bool is_cheap = crop_to(r, LONG_RUN_ELEMENTS) && r->ranks <= LONG_RUN_RANKS;
    r->sequence = in_turn(recipe_elements(r) > FEW_ELEMENTS ? 3
                          : is_cheap && pick(hash, 8) == 0  ? LONG_RUN
                                                            : 300);
}

/* From microseconds up, and now and then a second or two. */
static double draw_delay(uint64_t *hash)
{
    return ldexp(1e-6, pick(hash, 64) ? 3 + pick(hash, 11) : 20 + pick(hash, 2));
}

static void draw_sequence(recipe *r, uint64_t *hash)
{
    static const pace paces_1_1[] = {PACE_QUEUED, PACE_THREADS, PACE_COMMUNICATORS};
    if (pick(hash, 16) == 0) {
        make_long_run(r, hash);
        return;
    }
    sequence *s = &r->sequence;
    *s = in_turn(2 + pick(hash, 3));
    if (pick(hash, 2)) {
        s->width = 2 + pick(hash, 3);
        s->pace = paces_1_1[pick(hash, COUNT(paces_1_1) - !r->ranks)];
    }
    if (r->ranks > 1 && pick(hash, 2))
        s->delay = draw_delay(hash);
    r->neighbour = pick(hash, 2) ? draw_neighbour(r, hash) : 0;
}

void widen(recipe *r)
{
    uint64_t hash = hash_mix(r->seed ^ hash_text("widen"));
    const bool is_large = pick(&hash, 2);
    r->family->widen(r, &hash, is_large);
    if (pick(&hash, 3) == 0)
        r->memory = ONE_OF(&hash, memories_1_1);
    if (r->memory == MEMORY_BROADCAST)
        r->pitches[pick(&hash, r->ndim)] = 0;
    if (pick(&hash, is_large ? 4 : 3) < (is_large ? 1 : 2) &&
        (r->period || recipe_elements(r) <= SEQUENCE_ELEMENTS))
        draw_sequence(r, &hash);
}
