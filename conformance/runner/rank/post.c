/* A message has three copies of its bytes, each with a checksum. The receiver repairs it alone,
 * since asking for it again would need agreement over the same bad path. MPI's own collectives are
 * of no use here: they forward data unchecked, so that damage adds up on the way. */
#include "post.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

#define COPIES 3
/* Enough for all pairs of 16 equal hosts. Beyond that, a rank's cost stays the same. */
#define RANKS_PROBED 16
#define PIECE_BYTES ((size_t)1 << 18)

static bool *damaged; /* By the sender's rank. */
static int damaged_count;

bool post_has_damage(void)
{
    return damaged_count > 0;
}

/* The senders take turns, so that none stands for the others. */
int post_take_damage(void)
{
    static int last;
    if (!damaged_count)
        return -1;
    do
        last = (last + 1) % world_size();
    while (!damaged[last]);
    damaged[last] = false;
    damaged_count--;
    return last;
}

static void note_damage(int from)
{
    if (!damaged)
        damaged = allocate(world_size());
    damaged_count += !damaged[from];
    damaged[from] = true;
}

static void seal(unsigned char *message, const void *bytes, size_t length)
{
    const uint64_t sum = hash_bytes(bytes, length);
    for (int i = 0; i < COPIES; i++, message += length + sizeof sum) {
        memcpy(message, bytes, length);
        memcpy(message + length, &sum, sizeof sum);
    }
}

static bool is_intact(const unsigned char *copy, size_t length)
{
    const uint64_t sum = hash_bytes(copy, length);
    return memcmp(copy + length, &sum, sizeof sum) == 0;
}

/* Returns an intact copy, or else the majority of each bit. */
static const unsigned char *repaired(unsigned char *message, size_t length, int from)
{
    const size_t pitch = length + sizeof(uint64_t);
    unsigned char *a = message, *b = a + pitch, *c = b + pitch;
    if (memcmp(a, b, 2 * pitch) != 0)
        note_damage(from);
    for (const unsigned char *copy = a; copy <= c; copy += pitch)
        if (is_intact(copy, length))
            return copy;
    for (size_t i = 0; i < pitch; i++)
        a[i] = (a[i] & b[i]) | (a[i] & c[i]) | (b[i] & c[i]);
    if (!is_intact(a, length))
        die("a message of the suite's own, from rank %d on %s to rank %d on %s, arrived damaged "
            "beyond repair: one of those hosts, or the path between them, corrupts data",
            from, world_host(from), world_rank(), world_host(world_rank()));
    return a;
}

static void exchange(circle c, int to, const char *sent, int from, char *received, size_t length)
{
    for (size_t at = 0; at < length; at += PIECE_BYTES) {
        const size_t piece = length - at < PIECE_BYTES ? length - at : PIECE_BYTES;
        const size_t sealed = COPIES * (piece + sizeof(uint64_t));
        unsigned char *out = allocate(2 * sealed), *in = out + sealed;
        if (to >= 0)
            seal(out, sent + at, piece);
        world_exchange(c.members, to, out, from, in, sealed);
        if (from >= 0)
            memcpy(received + at, repaired(in, piece, from), piece);
        free(out);
    }
}

/* A binomial tree. */
void post_broadcast(circle c, void *bytes, size_t length, int root)
{
    const int own = (c.place - root + c.size) % c.size;
    for (int step = 1; step < c.size; step *= 2)
        if (own < step && own + step < c.size)
            exchange(c, circle_member(c, c.place + step), bytes, -1, NULL, length);
        else if (own >= step && own < 2 * step)
            exchange(c, -1, NULL, circle_member(c, c.place - step + c.size), bytes, length);
}

/* Bruck's algorithm: a rank collects the blocks from its own onwards, twice as many each step. */
void post_allgather(circle c, const void *mine, void *all, size_t length)
{
    char *blocks = allocate(c.size * length);
    memcpy(blocks, mine, length);
    for (int step = 1; step < c.size; step *= 2)
        exchange(c, circle_member(c, c.place - step + c.size), blocks,
                 circle_member(c, c.place + step), blocks + step * length,
                 smaller(step, c.size - step) * length);
    const size_t before = c.place * length, rest = c.size * length - before;
    memcpy((char *)all + before, blocks, rest);
    memcpy(all, blocks + rest, before);
    free(blocks);
}

/* The other calls use so few distances that all of a host's messages may go to one other host. */
void post_probe(circle c, size_t length)
{
    const int count = (int)smaller(c.size - 1, RANKS_PROBED);
    char *bytes = allocate(length);
    for (int i = 0; i < count; i++) {
        const int step = 1 + i * (c.size - 1) / count;
        exchange(c, circle_member(c, c.place + step), bytes,
                 circle_member(c, c.place - step + c.size), bytes, length);
    }
    free(bytes);
}

/* Dissemination. A value may arrive twice, which does a maximum no harm. */
void post_largest(circle c, double *values, int count)
{
    double *theirs = allocate(count * sizeof *theirs);
    for (int step = 1; step < c.size; step *= 2) {
        exchange(c, circle_member(c, c.place + step), (char *)values,
                 circle_member(c, c.place - step + c.size), (char *)theirs, count * sizeof *theirs);
        for (int i = 0; i < count; i++)
            values[i] = theirs[i] > values[i] ? theirs[i] : values[i];
    }
    free(theirs);
}
