#include "bench.h"

#include "counts.h"
#include "peers.h"
#include "runner/launch/message.h"
#include "runner/launch/process.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"
#include "runner/report/report.h"

#include <inttypes.h>
#include <unistd.h>

static journal rows;
static int row_count;
static json_t *kernel_rows; /* Those of pooling and copies, for the summary. */

static double number(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

static int name_width(const json_t *row)
{
    return json_object_get(row, "ranks") ? 58 : 78;
}

/* A table has the rows of one world. Pooling rows have no ranks. */
static void print_heading(const json_t *row)
{
    static int last_ranks, last_hosts;
    const int ranks = (int)number(row, "ranks"), hosts = (int)number(row, "hosts");
    if (row_count && ranks == last_ranks && hosts == last_hosts)
        return;
    last_ranks = ranks;
    last_hosts = hosts;
    if (ranks)
        printf("%s%d rank%s on %d host%s\n", row_count ? "\n" : "", ranks, ranks > 1 ? "s" : "",
               hosts, hosts > 1 ? "s" : "");
    printf("%-*s %10s %10s %10s %9s %10s", name_width(row), "row", "us", "peer us", "floor us",
           "peer/ours", "ours/floor");
    if (json_object_get(row, "link_bytes"))
        printf(" %10s %10s", "link/size", "peer's");
    if (!ranks)
        printf("  fastest peer");
    putchar('\n');
}

static void print_times(const json_t *row)
{
    const double us = number(row, "us"), peer = number(row, "peer_us");
    const double floor = number(row, "floor_us");
    print_heading(row);
    printf("%-*s %10.2f ", name_width(row), member_text(row, "name"), us);
    if (peer > 0)
        printf("%10.2f %10.2f %9.2f %10.2f", peer, floor, peer / us, us / floor);
    else
        printf("%10s %10.2f %9s %10.2f", "-", floor, "-", us / floor);
    static const char *const keys[] = {"link_bytes", "peer_link_bytes"};
    for (int i = 0; i < COUNT(keys); i++)
        if (json_object_get(row, keys[i]))
            printf(" %10.2f", number(row, keys[i]) / number(row, "bytes"));
    const char *fastest = member_text(row, "peer");
    if (*fastest)
        printf(
            "  %s %s", fastest,
            member_text(json_object_get(json_object_get(row, "peers"), fastest), "implementation"));
    putchar('\n');
    const char *name;
    const json_t *why;
    json_object_foreach (json_object_get(row, "dropped"), name, why)
        printf("  dropped: %s %s\n", name, json_string_value(why));
}

void bench_report(json_t *row)
{
    if (is_counting())
        print_counts(row, row_count == 0);
    else
        print_times(row);
    row_count++;
    fflush(stdout);
    if (json_object_get(row, "pass") && !is_counting())
        json_array_append(kernel_rows, row);
    journal_write(&rows, row);
}

void bench_measure(const run_options *o, const bench_row *row)
{
    bench_cost costs[MOST_SIDES];
    time_row(o, row, costs);
    if (world_rank() != 0)
        return;

    const bool with_peer = row->sides[PEER].call;
    json_t *result =
        json_pack("{ss sf so sf}", "name", row->name, "us", costs[OURS].us, "peer_us",
                  with_peer ? json_real(costs[PEER].us) : json_null(), "floor_us", costs[FLOOR].us);
    if (row->on_all_ranks) {
        json_object_set_new(result, "ranks", json_integer(world_size()));
        json_object_set_new(result, "hosts", json_integer(world_layout()->host_count));
        json_object_set_new(result, "bytes", json_integer(row->bytes));
        if (o->link)
            json_object_set_new(result, "link_bytes", json_real(costs[OURS].link_bytes));
        if (o->link && with_peer)
            json_object_set_new(result, "peer_link_bytes", json_real(costs[PEER].link_bytes));
    }
    if (o->worker)
        send_message(STDOUT_FILENO, result);
    else
        bench_report(result);
}

/* ---- Rows that have a size ---- */

void bench_name(char *name, size_t capacity, const char *prefix, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB"};
    const int unit = (bytes >= 1 << 10) + (bytes >= 1 << 20);
    snprintf(name, capacity, "%s.%" PRId64 "%s", prefix, bytes >> 10 * unit, units[unit]);
}

bool bench_selects(const run_options *o, const char *name, int64_t bytes)
{
    const selection *s = &o->selection;
    return selects_name(s, name) && (!s->max_bytes || bytes <= s->max_bytes);
}

/* A rank has an input and an output, and MPI may take as much again as one of them. */
bool bench_fits(const char *name, int64_t bytes, bool peer_has_copies)
{
    const layout *l = world_layout();
    const double need =
        (double)bytes * (peer_has_copies ? 5 : 3) * l->hosts[l->host_of[world_rank()]].count;
    const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const bool fits = world_max(need / memory) <= 0.5;
    if (!fits && world_rank() == 0)
        fprintf(stderr, "%s is left out: it needs more than half of a host's memory\n", name);
    return fits;
}

/* ---- The command ---- */

/* A worker's first message has only the number of hosts. */
static launch_news on_line(char *line, void *hosts)
{
    json_t *message = message_in_line(line);
    if (!message) {
        report_output(line);
    } else if (json_object_get(message, "name")) {
        bench_report(message);
    } else {
        *(int *)hosts = (int)number(message, "hosts");
        json_decref(message);
    }
    return LAUNCH_GOES_ON;
}

int bench_launch(const run_options *o, int ranks, const char *share)
{
    int hosts = 0;
    const int status = launch(o, &(launch_request){ranks, share, 600, on_line, &hosts});
    if (status)
        die("the benchmark on %d ranks ended with status %d", ranks, status);
    return hosts;
}

static void measure_kernels(const run_options *o)
{
    check_report_path(o, o->summary);
    journal file = {.path = o->summary};
    journal_cut(&file, 0);
    kernel_rows = json_array();
    bench_kernels(o);
    json_t *figures = summarise_rows(kernel_rows);
    if (json_array_size(kernel_rows) > 1)
        print_figures(figures);
    if (peers_dropped_rows())
        printf("\nA peer was dropped from %d row%s, which its speed-ups leave out.\n",
               peers_dropped_rows(), peers_dropped_rows() > 1 ? "s" : "");
    for (size_t i = 0; i < json_array_size(figures); i++)
        journal_write(&file, json_incref(json_array_get(figures, i)));
    if (file.file)
        fclose(file.file);
    json_decref(figures);
    json_decref(kernel_rows);
}

int bench_main(const run_options *o)
{
    peers_enter_python(o);
    const bool in_world = o->worker || started_by_launcher();
    if (in_world)
        world_join(false, false);
    if (!o->worker && world_rank() == 0) {
        check_report_path(o, o->reports.json);
        rows.path = o->reports.json;
        journal_cut(&rows, 0);
    }
    if (o->worker && world_rank() == 0)
        send_message(STDOUT_FILENO, json_pack("{si}", "hosts", world_layout()->host_count));
    port_open(o, world_local_rank());
    counts_open(o);

    if (!o->worker && world_rank() == 0)
        measure_kernels(o);

#ifdef HAVE_MPI
    if (!is_counting())
        bench_collectives(o);
#endif

    port_close();
    world_leave();
    if (!o->worker && world_rank() == 0 && row_count == 0)
        die("no benchmark row matches%s",
            is_counting() ? ": a port that counts has no rows of collectives" : "");
    finish_output();
    return 0;
}
