#include "soak.h"

#include "base/util.h"

#ifdef HAVE_MPI

#include "outlet.h"
#include "runner/rank/isolation.h"
#include "runner/rank/launcher.h"
#include "runner/report/report.h"
#include "session.h"
#include "verdict/records.h"

int soak_main(run_options *o)
{
    const bool is_rank = o->worker || started_by_launcher();
    if (is_rank)
        isolate_output(&o->reports);
    /* If the job never starts, an earlier soak's pass must not be left. */
    if (!o->worker && (!is_rank || is_first_task())) {
        check_report_paths(o);
        publish(o, records_before_start(o, NULL, NULL));
    }
    if (is_rank)
        supervise_soak(o);
    return drive_soak(o);
}

#else

int soak_main(run_options *o)
{
    (void)o;
    die("soak needs MPI, and the suite was built without it");
}

#endif
