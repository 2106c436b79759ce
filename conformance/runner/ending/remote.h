/* Carries a supervisor's last note to rank 0's on another host, over TCP: its rank is gone, and MPI
 * with it, and the hosts may share no files. A note counts only with the key that MPI gave out. */
#ifndef CONFORM_REMOTE_H
#define CONFORM_REMOTE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct remote_address {
    char host[65];
    int port; /* 0: no one listens. */
    unsigned char key[16];
} remote_address;

/* Makes a socket that nothing can reach yet. Call it before the fork, so that both have it. */
void remote_prepare(void);
/* In the rank. With an address to fill in, its supervisor starts to listen. */
void remote_listen(remote_address *own);
/* In the supervisor: takes a note that has come, if any. */
bool remote_receive(const remote_address *own, void *note, size_t size);
/* Returns once the receiver has exited, or after so many seconds. False if it was not reached. */
bool remote_send(const remote_address *to, const void *note, size_t size, int seconds);

#endif
