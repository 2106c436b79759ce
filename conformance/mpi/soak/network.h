/* How supervisors talk: in UDP datagrams, each signed with a key that only this job has. One that
 * is damaged or a stranger's is dropped. Any may be lost, so each says all that it means. */
#ifndef CONFORM_SOAK_NETWORK_H
#define CONFORM_SOAK_NETWORK_H

#include "plan/round.h"

#include <limits.h>
#include <netinet/in.h>

#define MOST_ADDRESSES 8

/* What a rank tells all others over MPI, before the test begins. */
typedef struct card {
    char host[HOST_NAME_MAX + 1];
    uint64_t network; /* Equal for ranks that can reach each other by loopback. */
    uint8_t key[16];  /* Rank 0's is the job's. */
    in_port_t port;
    in_addr_t addresses[MOST_ADDRESSES];
} card;

/* Makes this process's socket, before it forks its rank. */
int network_open(void);
/* In the rank, and collective: gives the socket an address. The caller frees the cards. */
card *network_exchange_cards(void);
/* In the supervisor. It keeps the cards. */
void network_join(const card *cards, int ranks, int rank);

typedef struct datagram {
    int from;
    /* A question has only the members `order` and `calling_roll`, and asks for a status. */
    bool is_question;
    status status;
} datagram;

void network_send(int to, bool is_question, const status *s);
/* Returns false if none is waiting. */
bool network_receive(datagram *d);

#endif
