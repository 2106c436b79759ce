#include "topology.h"

#include "comm/operand/range.h"

static void number_hosts(tensor_topology *topology, int size)
{
    int *host_of = topology->host_of, *starts = topology->starts;
    topology->hosts = starts[0] = 0;
    for (int rank = 0; rank < size; rank++) {
        const bool leads = host_of[rank] == rank;
        host_of[rank] = leads ? topology->hosts++ : host_of[host_of[rank]];
        if (leads)
            starts[topology->hosts] = 0;
        topology->place_of[rank] = starts[host_of[rank] + 1]++;
    }
    topology->fewest = size;
    topology->most = 0;
    for (int host = 0; host < topology->hosts; host++) {
        topology->fewest = (int)tensor_min(topology->fewest, starts[host + 1]);
        topology->most = (int)tensor_max(topology->most, starts[host + 1]);
        starts[host + 1] += starts[host];
    }
    for (int rank = 0; rank < size; rank++)
        topology->ranks[starts[host_of[rank]] + topology->place_of[rank]] = rank;
}

static void add_subtree(const tensor_topology *topology, tensor_forest *forest, int host,
                        int leaves, int ranks)
{
    const int index = forest->counts[host]++;
    forest->subtrees[forest->count++] = (tensor_subtree){host, index, leaves};
    forest->most = (int)tensor_max(forest->most, index + 1);
    if (host == topology->host)
        forest->own[index] = ranks;
}

/* Adds the largest subtrees on one host that lie under the node with these ranks. */
static void find_subtrees(tensor_topology *topology, int first, int count)
{
    const int last = first + count - 1, host = topology->host_of[first];
    if (topology->host_of[last] == host &&
        topology->place_of[last] - topology->place_of[first] == count - 1) {
        add_subtree(topology, &topology->ordered, host, count, count);
        return;
    }
    const int left = tensor_left_leaves(count);
    find_subtrees(topology, first, left);
    find_subtrees(topology, first + left, count - left);
}

void tensor_topology_build(tensor_topology *topology, int own_rank, int size)
{
    number_hosts(topology, size);
    topology->host = topology->host_of[own_rank];
    topology->place = topology->place_of[own_rank];
    topology->local_count = tensor_ranks_on(topology, topology->host);
    topology->locals = topology->ranks + topology->starts[topology->host];

    for (int host = 0; host < topology->hosts; host++) {
        topology->ordered.counts[host] = topology->unordered.counts[host] = 0;
        add_subtree(topology, &topology->unordered, host, 1, tensor_ranks_on(topology, host));
    }
    find_subtrees(topology, 0, size);
}
