/* Flips bits in what a process writes to TCP sockets, before TCP computes its checksum. `hosts`
 * preloads this, and it does nothing until `fault flip` has written a rule for a pair of hosts.
 *
 * A rule is the file FROM-TO in /run/hosts/flips, named by addresses, and holds "EVERY ANY_BYTE".
 * Each flip adds the line FROM-TO to /run/hosts/flipped.
 *
 * The calls go straight to the kernel, so a process that has two copies of this code uses one. */
#include "cluster/random.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LARGE = 1024,  /* Smaller buffers may hold nothing but MPI's own messages. */
    HEADERS = 128, /* MPI's headers are in buffers of their own, or at the start of the last one. */
    REACH = 65536, /* A socket may take only the start of a write. */
    LINK_BYTES = 2 * INET_ADDRSTRLEN,
};

static bool name_link(int socket, char link[LINK_BYTES])
{
    struct sockaddr_in own = {0}, peer = {0};
    socklen_t size = sizeof own;
    if (getsockname(socket, (struct sockaddr *)&own, &size) || own.sin_family != AF_INET ||
        getpeername(socket, (struct sockaddr *)&peer, &size))
        return false;
    char from[INET_ADDRSTRLEN], to[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &own.sin_addr, from, sizeof from);
    inet_ntop(AF_INET, &peer.sin_addr, to, sizeof to);
    snprintf(link, LINK_BYTES, "%s-%s", from, to);
    return true;
}

/* Returns EVERY, or 0 if the link has no rule. */
static size_t read_rule(const char *link, bool *any_byte)
{
    char path[32 + LINK_BYTES], text[64] = "", *end;
    snprintf(path, sizeof path, "/run/hosts/flips/%s", link);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    size_t every = strtoul(text, &end, 10);
    *any_byte = strtol(end, NULL, 10);
    return length > 0 ? every : 0;
}

static void log_flip(const char *link)
{
    int file = open("/run/hosts/flipped", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        return;
    dprintf(file, "%s\n", link);
    close(file);
}

/* A launcher's daemon has no payload: all that it sends is MPI's own. */
static bool is_rank(void)
{
    return getenv("PMIX_RANK") || getenv("PMI_RANK");
}

/* The place in the write of the byte to flip, or -1. */
static ssize_t choose_byte(int socket, const struct msghdr *message, char link[LINK_BYTES])
{
    size_t total = 0, last = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        total += last = message->msg_iov[i].iov_len;
    if (total < LARGE || !name_link(socket, link))
        return -1;
    bool any_byte;
    size_t every = read_rule(link, &any_byte);
    if (!every || (!any_byte && (last < LARGE || !is_rank())) || random_below(every))
        return -1;
    size_t first = any_byte ? 0 : total - last + HEADERS;
    return (ssize_t)(first + random_below(total - first < REACH ? total - first : REACH));
}

/* Sends a flipped byte in place of the caller's, which may be read-only or go to other hosts too.
 */
static ssize_t send_flipped(int socket, struct msghdr message, int flags, size_t place)
{
    struct iovec parts[message.msg_iovlen + 2], *next = parts;
    unsigned char flipped;
    size_t start = 0;
    for (size_t i = 0; i < message.msg_iovlen; start += message.msg_iov[i++].iov_len) {
        struct iovec part = message.msg_iov[i];
        if (place >= start && place - start < part.iov_len) {
            unsigned char *byte = (unsigned char *)part.iov_base + (place - start);
            flipped = *byte ^ 1u << random_below(8);
            *next++ = (struct iovec){part.iov_base, place - start};
            *next++ = (struct iovec){&flipped, 1};
            part = (struct iovec){byte + 1, part.iov_len - (place - start) - 1};
        }
        *next++ = part;
    }
    message.msg_iov = parts;
    message.msg_iovlen = (size_t)(next - parts);
    return syscall(SYS_sendmsg, socket, &message, flags & ~MSG_ZEROCOPY);
}

/* Returns false, having sent nothing, if this write is to be left alone. */
static bool flips(int socket, const struct msghdr *message, int flags, ssize_t *sent)
{
    char link[LINK_BYTES];
    int error = errno;
    ssize_t place = message->msg_iovlen <= IOV_MAX - 2 ? choose_byte(socket, message, link) : -1;
    errno = error;
    if (place < 0)
        return false;
    *sent = send_flipped(socket, *message, flags, (size_t)place);
    if (*sent > place)
        log_flip(link);
    return true;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    ssize_t sent;
    return flips(fd, message, flags, &sent) ? sent : syscall(SYS_sendmsg, fd, message, flags);
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)iovec, .msg_iovlen = (size_t)count};
    ssize_t sent;
    return flips(fd, &message, 0, &sent) ? sent : syscall(SYS_writev, fd, iovec, count);
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    struct iovec part = {(void *)buf, n};
    return sendmsg(fd, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, flags);
}
