#include "network.h"

#include "base/hash.h"
#include "runner/rank/world.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <openssl/hmac.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* A host's addresses may be on networks that do not lead here. So all are tried, but for this long
 * after one has answered. */
#define SECONDS_OF_TRUST 2
#define RECEIVE_BYTES (4 << 20)

typedef struct packet {
    uint8_t signature[32];
    int to;
    datagram body;
} packet;

typedef struct peer {
    in_addr_t address;
    double heard_at;
} peer;

static int udp = -1, own_rank, rank_count;
static const card *everyone;
static peer *peers;

int network_open(void)
{
    udp = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (udp < 0)
        die("cannot make a UDP socket: %s", strerror(errno));
    setsockopt(udp, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BYTES}, sizeof(int));
    return udp;
}

/* The running kernel, and the network namespace in it. */
static uint64_t own_network(void)
{
    char boot[64] = "";
    struct stat space;
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "r");
    if (!file || !fgets(boot, sizeof boot, file) || stat("/proc/self/ns/net", &space))
        die("cannot learn from /proc which network this host is on: %s", strerror(errno));
    fclose(file);
    return hash_mix(hash_text(boot) + space.st_ino);
}

static void list_addresses(card *c)
{
    struct ifaddrs *all;
    if (getifaddrs(&all))
        die("cannot list this host's addresses: %s", strerror(errno));
    int count = 0;
    for (const struct ifaddrs *a = all; a && count < MOST_ADDRESSES; a = a->ifa_next)
        if (a->ifa_addr && a->ifa_addr->sa_family == AF_INET && a->ifa_flags & IFF_RUNNING &&
            !(a->ifa_flags & IFF_LOOPBACK))
            c->addresses[count++] = ((const struct sockaddr_in *)a->ifa_addr)->sin_addr.s_addr;
    freeifaddrs(all);
}

/* A job on one machine listens only there. */
static in_port_t listen_for(uint64_t own)
{
    uint64_t *networks = allocate(world_size() * sizeof own);
    world_allgather(&own, networks, sizeof own);
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (int rank = 0; rank < world_size(); rank++)
        if (networks[rank] != own)
            at.sin_addr.s_addr = htonl(INADDR_ANY);
    free(networks);
    if (bind(udp, (struct sockaddr *)&at, sizeof at) ||
        getsockname(udp, (struct sockaddr *)&at, &(socklen_t){sizeof at}))
        die("cannot listen for UDP: %s", strerror(errno));
    return at.sin_port;
}

card *network_exchange_cards(void)
{
    card own, *cards = allocate(world_size() * sizeof own);
    memset(&own, 0, sizeof own);
    snprintf(own.host, sizeof own.host, "%s", world_host(world_rank()));
    if (getrandom(own.key, sizeof own.key, 0) != sizeof own.key)
        die("cannot draw a random key: %s", strerror(errno));
    own.network = own_network();
    own.port = listen_for(own.network);
    list_addresses(&own);
    world_allgather(&own, cards, sizeof own);
    close(udp);
    return cards;
}

void network_join(const card *cards, int ranks, int rank)
{
    everyone = cards;
    rank_count = ranks;
    own_rank = rank;
    peers = allocate(ranks * sizeof *peers);
}

static void sign(const packet *p, size_t length, uint8_t *signature)
{
    HMAC(EVP_sha256(), everyone->key, sizeof everyone->key, (const uint8_t *)&p->to,
         length - offsetof(packet, to), signature, NULL);
}

static void send_to(in_addr_t address, const packet *p, size_t length)
{
    const struct sockaddr_in at = {
        .sin_family = AF_INET, .sin_port = everyone[p->to].port, .sin_addr = {address}};
    sendto(udp, p, length, MSG_DONTWAIT, (const struct sockaddr *)&at, sizeof at);
}

void network_send(int to, bool is_question, const status *s)
{
    packet p = {.to = to, .body = {own_rank, is_question, *s}};
    /* What is left off arrives as zeros. */
    size_t length = sizeof p;
    while (length > offsetof(packet, body.status) && !((const char *)&p)[length - 1])
        length--;
    sign(&p, length, p.signature);
    const card *c = &everyone[to];
    if (c->network == everyone[own_rank].network)
        send_to(htonl(INADDR_LOOPBACK), &p, length);
    else if (peers[to].address && seconds_now() - peers[to].heard_at < SECONDS_OF_TRUST)
        send_to(peers[to].address, &p, length);
    else
        for (int i = 0; i < MOST_ADDRESSES && c->addresses[i]; i++)
            send_to(c->addresses[i], &p, length);
}

bool network_receive(datagram *d)
{
    for (;;) {
        packet p = {0};
        struct sockaddr_in at = {0};
        uint8_t signature[sizeof p.signature];
        const ssize_t length = recvfrom(udp, &p, sizeof p, MSG_DONTWAIT, (struct sockaddr *)&at,
                                        &(socklen_t){sizeof at});
        if (length < 0)
            return false;
        if (length < (ssize_t)offsetof(packet, body.status))
            continue;
        sign(&p, length, signature);
        if (CRYPTO_memcmp(signature, p.signature, sizeof signature) || p.to != own_rank ||
            p.body.from < 0 || p.body.from >= rank_count)
            continue;
        peers[p.body.from] = (peer){at.sin_addr.s_addr, seconds_now()};
        *d = p.body;
        return true;
    }
}
