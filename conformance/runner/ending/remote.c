#include "remote.h"

#include "base/hash.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#define SECONDS_TO_CONNECT 3
#define MICROSECONDS_TO_READ 200000
/* So that strangers cannot keep a supervisor from its rank. */
#define CALLERS_AT_A_TIME 8

static int listener = -1;

void remote_prepare(void)
{
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void remote_listen(remote_address *own)
{
    struct sockaddr_in bound = {0};
    socklen_t length = sizeof bound;
    if (own && gethostname(own->host, sizeof own->host - 1) == 0 &&
        getrandom(own->key, sizeof own->key, 0) == sizeof own->key &&
        listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, (struct sockaddr *)&bound, &length) == 0)
        own->port = ntohs(bound.sin_port);
    close(listener);
}

/* It also shows that the note has not been damaged. */
static uint64_t signature(const remote_address *a, const void *note, size_t size)
{
    return hash_mix(hash_bytes(a->key, sizeof a->key) ^ hash_bytes(note, size));
}

bool remote_receive(const remote_address *own, void *note, size_t size)
{
    for (int i = 0, caller; own->port && i < CALLERS_AT_A_TIME &&
                            (caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++) {
        const struct timeval patience = {0, MICROSECONDS_TO_READ};
        uint64_t given;
        setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        /* The connection stays open, and its end tells the sender that this process has exited. */
        if (recv(caller, &given, sizeof given, MSG_WAITALL) == sizeof given &&
            recv(caller, note, size, MSG_WAITALL) == (ssize_t)size &&
            given == signature(own, note, size))
            return true;
        close(caller);
    }
    return false;
}

static int connect_to(const remote_address *to)
{
    const struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    const struct timeval patience = {SECONDS_TO_CONNECT, 0};
    struct addrinfo *found;
    char port[16];
    snprintf(port, sizeof port, "%d", to->port);
    if (!to->port || getaddrinfo(to->host, port, &wanted, &found))
        return -1;
    int line = -1;
    for (const struct addrinfo *a = found; a && line < 0; a = a->ai_next) {
        line = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (line >= 0 && (setsockopt(line, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
                          connect(line, a->ai_addr, a->ai_addrlen))) {
            close(line);
            line = -1;
        }
    }
    freeaddrinfo(found);
    return line;
}

bool remote_send(const remote_address *to, const void *note, size_t size, int seconds)
{
    const int line = connect_to(to);
    if (line < 0)
        return false;
    const uint64_t signed_as = signature(to, note, size);
    const bool is_sent = send(line, &signed_as, sizeof signed_as, MSG_NOSIGNAL | MSG_MORE) > 0 &&
                         send(line, note, size, MSG_NOSIGNAL) == (ssize_t)size;
    if (is_sent)
        poll(&(struct pollfd){line, POLLIN, 0}, 1, 1000 * seconds);
    close(line);
    return is_sent;
}
