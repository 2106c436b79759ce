/* Which ranks share a host's memory, and which subtrees of the reference order lie on one host.
 *
 *    rank     0   1   2   3   4   5   6
 *    host     0   0   0   1   1   1   1
 *    place    0   1   2   0   1   2   3      A host's leader is its rank at place 0.
 *    subtree (0 + 1) (2) (3)((4 + 5) + 6)
 *
 * A rank that shares no segment with another counts as a host of its own. */
#ifndef TENSOR_COMM_TOPOLOGY_H
#define TENSOR_COMM_TOPOLOGY_H

/* Some of one host's ranks, which it can reduce to one partial result. */
typedef struct tensor_subtree {
    int host, index; /* The index counts that host's subtrees. */
    int leaves;      /* How many leaves of the whole tree it covers. */
} tensor_subtree;

typedef struct tensor_forest {
    int count, most;          /* In all, and on one host. */
    tensor_subtree *subtrees; /* From left to right. */
    int *counts;              /* By host. */
    int *own;                 /* The ranks in each of this host's, which follow each other. */
} tensor_forest;

typedef struct tensor_topology {
    int hosts, fewest, most; /* The hosts, and the range of their rank counts. */
    int *host_of, *place_of; /* By rank. */
    int *starts;             /* By host, and one more: where its ranks start in `ranks`. */
    int *ranks;

    /* This rank's. */
    int host, place, local_count;
    const int *locals; /* By place. */

    /* For reductions whose bits depend on the order, the largest subtrees that lie on one host. For
     * the others, each host is one leaf. */
    tensor_forest ordered, unordered;
} tensor_topology;

static inline int tensor_ranks_on(const tensor_topology *topology, int host)
{
    return topology->starts[host + 1] - topology->starts[host];
}

/* Places past the host's last wrap around. */
static inline int tensor_rank_at(const tensor_topology *topology, int host, int place)
{
    return topology->ranks[topology->starts[host] + place % tensor_ranks_on(topology, host)];
}

/* The leaves in the left part of a reference tree that has two or more. */
static inline int tensor_left_leaves(int leaves)
{
    return 1 << (31 - __builtin_clz((unsigned)leaves - 1));
}

/* Fills in the rest, given the leader of each rank in `host_of`. */
void tensor_topology_build(tensor_topology *topology, int own_rank, int size);

#endif
