#include "run_case.h"

#include "runner/cases/teams.h"
#include "runner/judge/calls.h"
#include "runner/rank/memory_limit.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A huge case gets this many times the timeout. */
#define HUGE_PATIENCE 10
/* After damage to the suite's messages, a case gets this part of it, but at least so long. */
#define DAMAGED_PATIENCE (1.0 / 12)
#define DAMAGED_SECONDS 5

void release_families(void)
{
    for (const family *const *f = families; *f; f++)
        if ((*f)->release)
            (*f)->release();
}

static const problem *build_step(const void *context, int step)
{
    test_case c = *(const test_case *)context;
    c.step = step;
    return c.build(&c, team_rank());
}

/* On the library's default device, which stands in for the port meanwhile. */
static void run_without_port(const problem *p, outcome *o)
{
    const port_under_test given = port;
    port.device = NULL;
    port.info = port.criteria.info = tensor_device_info(NULL);
    port.criteria.conventions = (conventions){0};
    run_problem(p, o);
    o->reached_port = o->used_host = false;
    port = given;
}

static bool is_kept_from_port(const test_case *c)
{
    return c->without_port ||
           (c->only_for_cpu && strcmp(tensor_device_name(port.device), "cpu") != 0);
}

static const char *obstacle(const test_case *c)
{
    if (c->ranks && (!mpi_version() || !port_has_collectives()))
        return no_collectives_reason();
    if (c->ranks > world_size())
        return TOO_FEW_RANKS;
    if (c->ranks && c->sequence.pace == PACE_THREADS && !world_has_threads())
        return "the MPI library does not give MPI_THREAD_MULTIPLE";
    if (c->huge && world_max(c->huge > memory_limit("")) > 0)
        return "the case needs more memory than this machine has, or lets this job use";
    return NULL;
}

static bool join_team(const test_case *c, const int *team)
{
    const int size = team_size_of(c, world_size());
    if (c->ranks && !team_is(team, size))
        release_families(); /* Their communicators are the last team's. */
    return team_form(team, size, c->ranks > 0);
}

static outcome run_once(const run_options *options, const case_list *list, int index)
{
    const test_case *c = &list->cases[index];
    outcome o = {0};
    const char *reason = obstacle(c);
    int *team = reason ? NULL : choose_team(world_layout(), list, index, options->placement);
    const bool takes_part = team && join_team(c, team);
    own_time_begin();
    const problem *p =
        takes_part && !c->run && !c->sequence.rounds ? c->build(c, team_rank()) : NULL;
    own_time_end();
    /* The library's timeout must not run while another rank is still building or reporting. */
    if (c->ranks)
        world_barrier();
    if (reason)
        o = unsupported(reason);
    else if (p)
        (is_kept_from_port(c) ? run_without_port : run_problem)(p, &o);
    else if (takes_part && c->run)
        c->run(c, &o);
    else if (takes_part)
        run_sequence(&c->sequence, build_step, c, &o);
    o.rules &= rules_of_edition(port.criteria.edition);
    scratch_reset();
    world_merge(&o);
    if (team)
        locate_outcome(&o, world_layout(), team, team_size_of(c, world_size()));
    free(team);
    return o;
}

/* What damages the suite's messages also leaves the library waiting for its own. The run has failed
 * by then, so a short wait cannot change the verdict. */
static double seconds_for(const test_case *c, double timeout)
{
    if (world_has_damage())
        timeout = fmin(timeout, fmax(timeout * DAMAGED_PATIENCE, DAMAGED_SECONDS));
    return timeout * (c->huge ? HUGE_PATIENCE : 1);
}

outcome run_case(const run_options *options, const case_list *list, int index)
{
    const test_case *c = &list->cases[index];
    outcome o = {0};
    for (int i = 0; i < options->repeat && o.status == STATUS_PASS; i++) {
        watch_case(list->ranks, index, seconds_for(c, options->timeout));
        const rule deviation = o.deviation;
        o = run_once(options, list, index);
        o.deviation = o.deviation ? o.deviation : deviation;
    }
    /* A device that still fails with no work to do would fail every later case. On a GPU, only a
     * new process gets a working one. */
    if (o.status == STATUS_FAIL && !o.stranded)
        o.stranded = world_max(tensor_device_synchronize(port.device) == TENSOR_ERR_DEVICE) > 0;
    /* A failure may have left a communicator in any state. */
    if (o.status == STATUS_FAIL && !o.stranded)
        release_families();
    return o;
}
