/* Finds the port that the command line names, and opens it. */
#ifndef CONFORM_PORT_UNDER_TEST_H
#define CONFORM_PORT_UNDER_TEST_H

#include "outcome.h"

typedef struct port_under_test {
    const tensor_port *table;
    tensor_device *device;
    const tensor_port_info *info;
    int index;
    bool is_ours; /* Part of libtensor, and so held to its choices where a port has a free hand. */
} port_under_test;

extern port_under_test port;

/* The table of a built-in port, an installed one, or a file. Dies with the cause. */
const tensor_port *port_find(const char *name);
/* The shared object of a port that is not built in, for dlsym(). Dies with the cause. */
void *port_library(const char *name);
/* Whether the command line's port is built in, or has a file on this host. */
bool port_is_present(void);
/* Sets `port`, or dies with the cause. */
void port_open(int local_rank);
void port_close(void);
/* Another handle, on the next device if there are several and none was chosen. */
tensor_status port_open_peer(tensor_device **peer);
bool port_has_collectives(void);
/* What reports say about the port. */
json_t *port_description(void);

/* Put these around the call under test, to learn who did its work. */
void port_work_begin(void);
void port_work_end(outcome *o);

#endif
