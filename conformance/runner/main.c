#include "bench.h"
#include "catalogue.h"
#include "conduct.h"
#include "goldens.h"
#include "isolation.h"
#include "reference/faults.h"
#include "worker.h"
#include "world.h"

#include <signal.h>
#include <stdlib.h>

static int list_cases(void)
{
    goldens_verify();
    int count, total = 0, *groups = select_groups(0, &count);
    for (int i = 0; i < count; i++) {
        case_list list = select_cases(groups[i]);
        for (const test_case *c = list.cases; c < list.cases + list.count; c++) {
            print_text(stdout, c->name);
            putchar('\n');
        }
        total += list.count;
        case_list_free(&list);
    }
    free(groups);
    if (total == 0)
        die("no case matches");
    finish_output();
    return 0;
}

/* UCX, which many MPIs load, takes over SIGHUP as it is loaded. This runs before any library does.
 */
static bool under_nohup;

static void note_nohup(void)
{
    under_nohup = is_ignored(SIGHUP);
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = note_nohup;

int main(int argc, char **argv)
{
    /* If this is inherited as ignored, children vanish and cannot be waited for. */
    signal(SIGCHLD, SIG_DFL);
    if (under_nohup)
        signal(SIGHUP, SIG_IGN);
    isolate_judge();
    parse_options(argc, argv);
    if (options.faults) {
        list_faults();
        finish_output();
        return 0;
    }
    if (options.command == COMMAND_LIST)
        return list_cases();
    if (options.command == COMMAND_BENCH)
        return bench_main();
    if (options.worker)
        return work_share();
    return started_by_launcher() || options.in_process ? work_in_world() : conduct_run();
}
