/* The ranks of the world that run the current case. */
#include "post.h"

#include <stdlib.h>
#include <string.h>

static int *members; /* Null until a team is formed. */
static int size, place;
static bool has_communicator;

circle team_circle(void)
{
    return members ? (circle){size, place, members} : (circle){world_size(), world_rank(), NULL};
}

int team_rank(void)
{
    return team_circle().place;
}

bool team_is(const int *ranks, int count)
{
    return members && count == size && memcmp(members, ranks, count * sizeof *ranks) == 0;
}

#ifdef HAVE_MPI

static MPI_Comm communicator = MPI_COMM_NULL;

MPI_Comm team_comm(void)
{
    return communicator;
}

/* MPI_Comm_split would exchange the members, unchecked. */
static void make_communicator(void)
{
    if (world_comm() == MPI_COMM_NULL)
        return;
    world_barrier();
    if (communicator != MPI_COMM_NULL)
        MPI_Comm_free(&communicator);
    MPI_Group all, chosen;
    MPI_Comm_group(world_comm(), &all);
    MPI_Group_incl(all, size, members, &chosen);
    MPI_Comm_create(world_comm(), chosen, &communicator);
    MPI_Group_free(&chosen);
    MPI_Group_free(&all);
}

#else

static void make_communicator(void)
{
}

#endif

bool team_form(const int *ranks, int count, bool communicates)
{
    if (!team_is(ranks, count)) {
        members = memcpy(reallocate(members, count * sizeof *ranks), ranks, count * sizeof *ranks);
        size = count;
        for (place = 0; place < size && members[place] != world_rank();)
            place++;
        has_communicator = false;
    }
    if (communicates && !has_communicator)
        make_communicator();
    has_communicator |= communicates;
    return place < size;
}

bool world_form_team(int ranks)
{
    int *first = allocate(ranks * sizeof *first);
    for (int i = 0; i < ranks; i++)
        first[i] = i;
    const bool is_member = team_form(first, ranks, true);
    free(first);
    return is_member;
}

void team_broadcast(void *bytes, size_t length, int root)
{
    post_broadcast(team_circle(), bytes, length, root);
}

void team_barrier(void)
{
    post_largest(team_circle(), &(double){0}, 1);
}

bool team_agrees(uint64_t value)
{
    const double high = (uint32_t)(value >> 32), low = (uint32_t)value;
    double ends[] = {high, -high, low, -low};
    post_largest(team_circle(), ends, COUNT(ends));
    return ends[0] == -ends[1] && ends[2] == -ends[3];
}
