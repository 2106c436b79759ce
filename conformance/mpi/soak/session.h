/* A supervisor's part in a soak. */
#ifndef CONFORM_SOAK_SESSION_H
#define CONFORM_SOAK_SESSION_H

#include "runner/options.h"

_Noreturn void supervise_soak(const run_options *o);

#endif
