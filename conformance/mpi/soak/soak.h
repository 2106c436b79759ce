/* `tensor-conform soak`: loads a cluster's links, and names the hosts and links that are bad. */
#ifndef CONFORM_SOAK_H
#define CONFORM_SOAK_H

#include "runner/options.h"

int soak_main(run_options *o);

#endif
