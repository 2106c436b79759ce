/* Hands each command to the part that does it. */
#include "commands.h"

#include "bench/bench.h"
#include "mpi/soak/report/soak_report.h"
#include "mpi/soak/soak.h"
#include "probe/probe.h"
#include "reference/faults.h"
#include "runner/cases/catalogue.h"
#include "runner/cases/goldens.h"
#include "runner/export/export.h"
#include "runner/launch/driver.h"
#include "runner/launch/worker.h"
#include "runner/rank/isolation.h"
#include "runner/rank/port_log.h"
#include "runner/rank/python.h"
#include "runner/rank/world.h"
#include "runner/report/journal.h"
#include "runner/report/report.h"
#include "runner/stored/stored.h"

static int list_cases(const selection *s)
{
    goldens_verify(s->edition);
    catalogue cases = catalogue_open(s, 0);
    int total = 0;
    omissions left_out = {0};
    for (int i = 0; i < cases.count; i++) {
        case_list list = select_cases(&cases, cases.rank_counts[i]);
        for (const test_case *c = list.cases; c < list.cases + list.count; c++) {
            print_text(stdout, c->name);
            putchar('\n');
        }
        total += list.count;
        add_omissions(&left_out, list.left_out);
        case_list_free(&list);
    }
    catalogue_close(&cases);
    if (total == 0)
        die_of_no_case(left_out);
    finish_output();
    return 0;
}

static int run_on_port(run_options *o)
{
    if (o->command == COMMAND_BENCH)
        return bench_main(o);
    if (o->command == COMMAND_PROBE)
        return probe_main(o);
    if (o->command == COMMAND_EXPORT)
        return export_main(o);
    if (o->command == COMMAND_SOAK)
        return soak_main(o);
    if (o->worker)
        return work_share(o);
    return started_by_launcher() || o->in_process ? work_in_world(o) : drive_run(o);
}

int run_command(int argc, char **argv)
{
    isolate_judge();
    static run_options options; /* What it points to lasts until the program ends. */
    run_options *o = &options;
    options = parse_options(argc, argv);
    o->selection.edition = edition_to_run(o);
    if (o->faults) {
        list_faults();
        finish_output();
        return 0;
    }
    if (o->command == COMMAND_LIST)
        return list_cases(&o->selection);
    if (o->command == COMMAND_REPORT)
        return is_soak_file(*o->selection.patterns.words) ? soak_render_stored(o) : report_main(o);
    if (o->command == COMMAND_DIFF)
        return diff_main(o);

    check_python_options(o);
    if (is_first_task() && !o->worker) /* Its launcher may be the wrong one, and MPI not start. */
        discard_old_reports(o);
    leave_outer_launch(o);
    const bool opens_port =
        o->worker || o->in_process || (started_by_launcher() && o->command != COMMAND_EXPORT);
    if (opens_port && is_python_port(o->port.name) && !load_from_python)
        become_python(o);
    if (o->worker)
        return run_on_port(o);
    log_begin(o);
    const int status = run_on_port(o);
    log_end(o);
    return status;
}
