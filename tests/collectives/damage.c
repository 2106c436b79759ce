/* A fuzzer for the messages between ranks. In each round, one message to one rank is damaged.
 *
 * With checksums, every call must be right or fail. Without them, which is how damage that they
 * miss would look, no rank may crash or stray outside its memory.
 *
 * Ranks may then differ on a length. Open MPI 4.1's single copy writes past a receive that is too
 * short, where it should truncate, so run this with that turned off. */
#include "scenarios.h"
#include "support/spy.h"
#include "support/trial.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool checksums;
static struct {
    uint64_t seed;
    int countdown; /* In messages. */
} shot;

uint64_t __real_tensor_checksum(uint64_t sum, const void *data, int64_t bytes);
uint64_t __wrap_tensor_checksum(uint64_t sum, const void *data, int64_t bytes);
uint64_t __wrap_tensor_checksum(uint64_t sum, const void *data, int64_t bytes)
{
    return spy.tamper && !checksums ? 0 : __real_tensor_checksum(sum, data, bytes);
}

static uint64_t draw(uint64_t limit)
{
    return (shot.seed = scramble(shot.seed)) % limit;
}

/* Flips a bit, writes a telling number, or shortens the message. Returns its length. */
static int tamper(unsigned char *message, int length)
{
    static const int64_t numbers[] = {0,  1,    -1,        -2,        3,        9,
                                      64, 8192, INT32_MAX, 1LL << 40, INT64_MIN};
    if (shot.countdown-- != 0 || length < 4)
        return length;
    const int reach = length < 160 ? length : 160;
    const int at = (int)draw(reach);
    switch (draw(checksums ? 1 : 5)) {
    case 0:
    case 1: message[at] ^= 1 << draw(8); break;
    case 2:
        memcpy(message + at / 4 * 4, &numbers[draw(COUNT(numbers))], reach - at < 4 ? 1 : 4);
        break;
    case 3:
        memcpy(message + at / 8 * 8, &numbers[draw(COUNT(numbers))], reach - at < 8 ? 1 : 8);
        break;
    default: return at;
    }
    return length;
}

/* Tests until every rank is done, or until for some time none has got further. */
static tensor_status see_through(tensor_request *request)
{
    bool done = false;
    for (int idle = 0; idle < 40; idle++) {
        const int64_t before = spy.messages;
        if (!done)
            OK(tensor_request_test(request, &done));
        int moved[] = {!done, spy.messages != before};
        MPI_Request vote;
        PMPI_Iallreduce(MPI_IN_PLACE, moved, 2, MPI_INT, MPI_LOR, MPI_COMM_WORLD, &vote);
        for (int over = 0; !over; sched_yield())
            PMPI_Test(&vote, &over, MPI_STATUS_IGNORE);
        if (!moved[0])
            break;
        idle = moved[1] ? 0 : idle;
    }
    return done ? tensor_request_wait(request) : TENSOR_ERR_TIMEOUT;
}

/* Returns whether this rank found the damage. */
static bool run_round(tensor_comm *comm, uint64_t seed, int *sound)
{
    shot.seed = seed;
    checksums = seed % 2;
    /* Tensors with no columns have shapes to tell, and no bytes of their own to be hit. */
    plan p = {.op = (int)draw(OPERATIONS), .width = checksums ? 0 : (int64_t)draw(3)};
    p.rows = 1 << draw(13);
    p.spread = has_blocks(p.op) ? draw(SPREADS) : EVEN;
    p.layout = draw(LAYOUTS);
    p.root = (int)draw(ranks);
    const bool differs = draw(4) == 0 && p.op != TENSOR_PORT_SENDRECV;
    if (differs && rank == 1)
        p.op = p.op == TENSOR_PORT_ALLREDUCE ? TENSOR_PORT_SCAN : TENSOR_PORT_ALLREDUCE;
    /* On several hosts only the leaders receive a short call's messages. */
    const int drawn = (int)draw(ranks);
    const bool is_victim =
        rank ==
        (spy_placement ? strchr(spy_placement, spy_placement[drawn]) - spy_placement : drawn);
    const int countdown = (int)draw(differs ? 8 : 1 + draw(6));
    shot.countdown = is_victim ? countdown : -1;

    trial t;
    tensor_request *request;
    trial_prepare(&t, comm, &p);
    spy.tamper = tamper;
    OK(trial_call(&t, &request));
    const tensor_status status = see_through(request);
    spy.tamper = NULL;
    const bool found = status == TENSOR_ERR_COMM && strstr(tensor_last_error(), "damaged");
    CHECK(!checksums || !differs || status, "seed %llu hid a mismatch", (unsigned long long)seed);
    (checksums && !status ? trial_verify : trial_discard)(&t);
    *sound = shot.countdown >= 0 || !is_victim;
    PMPI_Allreduce(MPI_IN_PLACE, sound, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return found;
}

static int flip_first_bit(unsigned char *message, int length)
{
    message[0] ^= shot.countdown-- == 0;
    return length;
}

/* Ranks that differed on who shares a host would reduce in different orders. The damage is to rank
 * 0's entry, so that rank must share its host. */
void damaged_hosts(void)
{
    for (int gather = 0; gather < 2; gather++) {
        tensor_comm *comm;
        shot.countdown = rank == 1 ? gather : -1;
        spy.tamper = flip_first_bit;
        const tensor_status status = tensor_comm_new(&comm, MPI_COMM_WORLD, NULL);
        spy.tamper = NULL;
        ASSERT(status && strstr(tensor_last_error(), "the list of hosts arrived damaged"));
    }
}

/* The argument is the number of rounds, and then optionally a comma and the first seed. Most rounds
 * cost a communicator for good, so under MPICH keep to fewer than a thousand. */
void damage(void)
{
    char *rest;
    const long rounds = strtol(argument, &rest, 10), first = *rest ? strtol(rest + 1, NULL, 10) : 0;
    tensor_comm_options options =
        options_for(spy_placement ? TENSOR_TRANSPORT_AUTO : TENSOR_TRANSPORT_MESSAGES);
    options.chunk_bytes = 1 << 15;
    tensor_comm *comm = NULL;
    int found = 0, sound = 0;
    for (long round = first; round < first + rounds; round++) {
        if (!sound) {
            tensor_comm_free(comm);
            comm = open_comm(&options);
        }
        found += run_round(comm, (uint64_t)round, &sound);
    }
    tensor_comm_free(comm);
    PMPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("damage was found %d times in %ld rounds\n", found, rounds);
    ASSERT(found > rounds / 4);
}
