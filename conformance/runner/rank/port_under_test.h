/* Finds the port that the command line names, and opens it. */
#ifndef CONFORM_PORT_UNDER_TEST_H
#define CONFORM_PORT_UNDER_TEST_H

#include "base/json.h"
#include "runner/criteria.h"
#include "runner/options.h"
#include "runner/outcome.h"

typedef struct port_under_test {
    port_choice choice;
    const tensor_port *table;
    tensor_device *device;
    const tensor_port_info *info;
    int index;
    criteria criteria;
} port_under_test;

/* A process has one. */
extern port_under_test port;

/* The table of a built-in port, an installed one, or a file. Dies with the cause. */
const tensor_port *port_find(const char *name);
/* The shared object of a port that is not built in, for dlsym(). Dies with the cause. */
void *port_library(const char *name);
/* An optional symbol in the shared object of the open port, or null. */
void *port_symbol(const char *symbol);
/* Whether the port is built in, or has a file on this host. */
bool port_is_present(const char *name);
/* Sets `port`, or dies with the cause. */
void port_open(const run_options *o, int local_rank);
void port_close(void);
/* Another handle, on the next device if there are several and none was chosen. */
tensor_status port_open_peer(tensor_device **peer);
bool port_has_collectives(void);
/* What reports say about the port. Checksums of its files take time, so they are optional. */
json_t *port_description(bool with_checksums);

/* Put these around the call under test, to learn who did its work. */
void port_work_begin(void);
void port_work_end(outcome *o);

#endif
