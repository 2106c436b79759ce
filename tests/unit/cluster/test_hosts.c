#include "runner/hosts/census.h"
#include "runner/hosts/relaunch.h"
#include "runner/hosts/roll_call.h"
#include "runner/hosts/startup.h"
#include "runner/hosts/telling.h"
#include "unit/support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(hosts, .timeout = TEST_TIMEOUT);

#define assert_lacks(text, part) cr_assert(!strstr(text, part), "\"%s\" is in:\n%s", part, text)

static void assert_list(const char *const *names, int count, const char *expected)
{
    char *list = host_list(names, count);
    cr_assert_str_eq(list, expected);
    layout read = layout_of(list);
    cr_assert_eq(read.size, count);
    for (int i = 0; i < count; i++)
        cr_assert_str_eq(layout_name(&read, i), names[i]);
    layout_free(&read);
    free(list);
}

#define ASSERT_LIST(expected, ...)                                                                 \
    assert_list((const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__})), expected)

Test(hosts, a_list_keeps_every_name_and_its_order)
{
    ASSERT_LIST("n[8-10]:2,n1", "n8", "n8", "n9", "n9", "n10", "n10", "n1");
    ASSERT_LIST("r2n[098-100].x,r2n99.x", "r2n098.x", "r2n099.x", "r2n100.x", "r2n99.x");
    ASSERT_LIST("n[0-2],n[0-2]", "n0", "n1", "n2", "n0", "n1", "n2");
    ASSERT_LIST("a%2Cb%3A2,%5B1-3%5D%25,<i>", "a,b:2", "[1-3]%", "<i>");
    static const char *const bad[] = {"n[3-1]", "n[1-", "n:0", "n:x", "n]", "n[1-99999]:99999"};
    for (int i = 0; i < COUNT(bad); i++)
        cr_assert_eq(layout_of(bad[i]).size, 0, "%s", bad[i]);
}

static char *written; /* What begin_text() has collected. */

static FILE *begin_text(void)
{
    static size_t size;
    free(written);
    return open_memstream(&written, &size);
}

static const char *launcher_for(bool by_srun, const char *placement)
{
    FILE *out = begin_text();
    put_launcher(out, by_srun, placement);
    fclose(out);
    return written;
}

Test(hosts, a_command_gives_its_launcher_the_hosts_as_text)
{
    setenv("PMIX_RANK", "0", 1);
    cr_assert_str_eq(launcher_for(true, "n3.x:2,n[1-2].x:2"),
                     "srun --mpi=pmix -n 6 -N 3 --ntasks-per-node 2 -w 'n[1-3]' ");
    assert_contains(launcher_for(true, "n3:2,n1"), " -n 3 -m arbitrary -w n3,n3,n1 ");
    cr_assert_str_eq(shell("echo %s", launcher_for(false, "b;$(id)',a:2")).output,
                     "mpiexec -n 3 -hosts a:2,b;$(id)':1\n");
    cr_assert_lt(strlen(launcher_for(false, "n[0501-1000]:8,n[0001-0500]:8")), 80);
    const command c = shell("echo %s", written);
    assert_contains(c.output, " -hosts n0001:8,n0002:8,");
    assert_contains(c.output, ",n0999:8,n1000:8\n");
}

static void put_line(FILE *file, const char *label, const char *text)
{
    fprintf(file, "%s: %s\n", label, text);
}

/* The report of 40 failed collectives, which take turns at the ways in which they point. */
static const char *told(const char *hosts, const char *damaged, const char *const *points_to,
                        int count)
{
    census c = {0};
    char teams[2][64];
    for (int i = 0; i < 40; i++) {
        snprintf(teams[i % 2], sizeof *teams, "%s", hosts);
        const whereabouts w = {
            "", teams[i % 2], points_to[i % count], damaged, "messages", i ? "" : hosts, "ucx", 0};
        census_add(&c, "case", &w, true, true, true);
    }
    FILE *out = begin_text();
    tell_suspects(&c, out, put_line);
    tell_hosts(&c, out, put_line);
    fclose(out);
    census_free(&c);
    return written;
}

#define TOLD(hosts, damaged, ...)                                                                  \
    told(hosts, damaged, (const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__})))

Test(hosts, only_evidence_that_singles_out_a_host_names_it)
{
    assert_contains(TOLD("n[1-4]", "", "n1,n3", "n2,n3", "n3,n4", ""), "cluster on host n3;");
    assert_contains(TOLD("n[1-4]", "n1,n2,n2,n4", "n1", "n3", "n4"), "cluster on host n2;");
    assert_contains(TOLD("n[1-4]", "n1,n2", ""), "cluster on n1 and n2 together");
    assert_contains(TOLD("n[1-4]", "", "n1", "n2", "n3", "n4"), "no suspect");
    assert_contains(TOLD("n[1-4]", "n1,n2,n3,n4", ""), "no suspect");
    /* The victim of a bad sender, and a bug that needs two ranks on one host. */
    assert_contains(TOLD("n1,n2", "n2,n1", "n1"), "no suspect");
    assert_contains(TOLD("n1:2,n2,n3", "", "n1", "n3"), "no suspect");
    assert_contains(TOLD("n1:2,n2,n3", "", "n1"), "no suspect");

    /* Neither a busy link nor the failures at its far end outweigh the other links. */
#define BUSY "n3,n1,n3,n1,n3,n1,n3,n1,n3,n1,"
    assert_contains(TOLD("n1:2,n2,n3", BUSY BUSY BUSY "n3,n2", "n1"), "cluster on host n3;");
    assert_contains(TOLD("n[1-4]", "n3,n1", "n1"), "cluster on n1 and n3 together");

    assert_contains(TOLD("n[1-1000]:8", "", "n707"), "cluster on host n707;");
    assert_contains(written, "1000 took part: n[1-1000]\nlaunch: 8000 ranks on n[1-1000]:8\n");
    cr_assert_lt(strlen(written), 1000);
}

/* Of a child that sleeps so long at a time, and that is sent the signal. */
static const char *obstacle_of(useconds_t microseconds, int signal)
{
    const pid_t child = fork();
    if (child == 0)
        for (;;)
            usleep(microseconds);
    if (signal && kill(child, signal) == 0)
        waitpid(child, NULL, WUNTRACED);
    while (!signal && shell("grep -q '^State:.S' /proc/%d/status", child).status)
        continue;
    const char *words = start_obstacle(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return words ? words : "waiting";
}

/* A digit is a rank's stage, and anything else a rank that has said nothing. */
static const char *roll_call_of(const char *stages)
{
    json_t *answers = json_object();
    for (int rank = 0; stages[rank]; rank++) {
        json_t *said = json_pack("{si si so}", "stage", stages[rank] - '0', "rank", rank, "host",
                                 json_sprintf("n%d", rank + 1));
        if (stages[rank] != '-')
            hear_answer(answers, said);
        json_decref(said);
    }
    free(written);
    written = roll_call_result(answers, (int)strlen(stages));
    json_decref(answers);
    return written ? written : "nothing";
}

Test(hosts, a_rank_that_waits_for_mpi_to_start_is_not_charged)
{
    cr_assert_str_eq(obstacle_of(100, 0), "waiting");
    assert_contains(obstacle_of(1000 * 1000 * TEST_TIMEOUT, 0), "is blocked");
    cr_assert_str_eq(obstacle_of(100, SIGSTOP), "is stopped");
    cr_assert_str_eq(roll_call_of("000"), "nothing");
    cr_assert_str_eq(roll_call_of("111"), START_UNEXPLAINED);
    assert_contains(roll_call_of("110"), "rank 2, on n3, gave no answer");
    assert_contains(roll_call_of("212"), "rank 1, on n2, stayed in MPI_Init");
    assert_contains(roll_call_of("1-0"), "rank 1 and 1 more, on n3 and a host that never");
}

#define POOL CONFORM " run 'pool.max.f32.*' --tier smoke "

Test(hosts, every_report_says_when_and_where)
{
    const command c = shell(POOL "--shard 1/2 --json a --html html --junit xml >text && " POOL
                                 "--shard 2/2 --json b >/dev/null && "
                                 "sed -i 's/\"date\":\"2/\"date\":\"1/' b && " CONFORM
                                 " report a b >merged && for f in text html xml merged; do "
                                 "grep -q \"only one host took part, $(uname -n),\" $f && "
                                 "grep -q 'date.*[0-9]T[0-9:]*Z' $f && "
                                 "grep -q 'duration.*[0-9] s' $f || exit; done; cat merged a");
    assert_exit(c, 0);
    assert_contains(c.output, "date       1");
    assert_contains(c.output, "\"one_host\":true");
    assert_contains(c.output, "\"launches\":[{\"ranks\":1,\"hosts\":[\"");
}

Test(hosts, a_run_that_was_killed_keeps_its_date_and_its_host)
{
    const command c =
        shell(POOL "--json run >/dev/null && sed -i -E '9,$d; 1s/\"date\":\"2/"
                   "\"date\":\"1/; 1s/\"host\":\"/&old-/' run && " POOL "--json run --resume");
    assert_exit(c, 0);
    assert_contains(c.output, "date       1");
    assert_contains(c.output, "hosts      2 took part: ");
    assert_contains(c.output, "1 rank on old-");
}

#ifdef HAVE_MPI

#define FAULTS "LD_PRELOAD=\"$LD_PRELOAD\":'" BUILD_DIR "/tests/cluster/pmpi-faults.so' "
#define PRETEND "env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 " FAULTS "PRETEND_HOSTS="
#define ROGUE                                                                                      \
    CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' --cases '" SOURCE_DIR             \
            "/tests/unit/suite/survival.json' "
#define SMALL "--tier smoke --max-bytes 4K "

Test(hosts, ranks_that_were_asked_for_must_run)
{
    command c = shell(MPIEXEC " -n 1 " CONFORM " run 'coll.barrier.*' " SMALL
                              "--ranks 1,3 --json run --junit xml");
    assert_exit(c, 2);
    assert_contains(c.output, "asked for need 3 ranks or more");
    assert_contains(c.output, "no case ran on more than one rank");
    assert_exit(shell("grep '<error type=\"incomplete\"' xml"), 0);
    c = shell(CONFORM " report run");
    assert_exit(c, 2);
    assert_lacks(c.output, "damaged file");
    assert_exit(shell(MPIEXEC " -n 1 " CONFORM " run 'coll.barrier.*' '*.r2.*' " SMALL), 2);
}

Test(hosts, small_teams_span_hosts_and_all_take_turns)
{
    const command c = shell(MPIEXEC " -n 6 " PRETEND "2 " CONFORM " run 'coll.gather.*' " SMALL
                                    "--ranks 2 --json run && cat run");
    assert_exit(c, 0);
    assert_contains(c.output, "3 took part: n[1-3]\n  launch     6 ranks on n[1-3]:2\n");
    assert_lacks(c.output, "untested");
    assert_lacks(c.output, ":2\",\"transport\":\"messages");
}

Test(hosts, damage_to_the_suites_messages_is_repaired_and_traced)
{
    const command c =
        shell(MPIEXEC " -n 3 " PRETEND "1 FAULT='flip-send host=n2; flip-recv host=n2' " ROGUE
                      "before victim after --port-option do=nothing --html html; cat html");
    assert_contains(c.output, "FAIL victim");
    assert_contains(c.output, "FAIL run.messages");
    assert_contains(c.output, "\n2 passed, 2 failed");
    assert_contains(c.output, "\n  suspect    the failures cluster on host n2;");
    assert_contains(c.output, "<th>suspect<td>the failures cluster on host n2;");
}

/* Ranks 0 and 1 are on n1, and messages over distances of 1 and 2 reach only them from n4. */
Test(hosts, a_sounding_reaches_every_other_host)
{
#define DAMAGING(size)                                                                             \
    PRETEND size " FAULT='flip-send host=n4 least=1024' " ROGUE "before --port-option do=nothing"
    const command c = shell(MPIEXEC " -n 2 " DAMAGING("2") " : -n 2 " DAMAGING("1"));
    assert_contains(c.output, "4 ranks on n1:2,n3,n4");
    assert_contains(c.output, "cluster on host n4;");
}

Test(hosts, after_damage_a_lost_case_ends_the_run)
{
    const command c = shell(PRETEND "1 FAULT='flip-send host=n2 least=4096 calls=p2p' " ROGUE
                                    "'ranks-*' --port-option do=crash --json run; cat run");
    assert_contains(c.output, "\n  ended by   damaged messages, after which");
    assert_contains(c.output, "\"verdict\":\"fail\"");
    assert_contains(c.output, "alone      not tried");
    assert_lacks(c.output, "\"name\":\"ranks-after\"");
}

#define FLIPPING                                                                                   \
    CONFORM " run 'coll.all*' " SMALL "--port reference --port-option fault=flips-a-bit"

Test(hosts, a_bug_that_follows_a_rank_names_no_host)
{
    const command c = shell(MPIEXEC " -n 3 " PRETEND "1 " FLIPPING);
    assert_exit(c, 1);
    assert_contains(c.output, "  no suspect ");
    assert_contains(c.output, " --placement n");
}

Test(hosts, a_port_that_fails_on_one_host_names_it)
{
#define ON_HOST(fault) PRETEND "1 " POOL "--port reference " fault
    const command c = shell(MPIEXEC " -n 2 " ON_HOST("--json run") " : -n 1 " ON_HOST(
        "--port-option fault=stride-is-kernel") "; cat run");
    assert_contains(c.output, "cluster on host n3;");
    assert_contains(c.output, "\"host\":\"n3\"");
}

/* On real hosts, where n2 and n3 see neither the processes nor the files of n1. */
Test(hosts, a_crash_on_another_host_is_reported_once_and_can_be_repeated)
{
#define CLUSTER "'" SOURCE_DIR "/tests/cluster/hosts' "
    if (shell(CLUSTER "1 true && mpirun --version | grep 'Open MPI'").status)
        cr_skip_test("this needs namespaces and Open MPI");
    write_file("apart", "[ $(uname -n) = n1 ] && exec \"$@\"\n"
                        "exec unshare --pid --fork --mount-proc --kill-child sh -c "
                        "'mount -t tmpfs none \"$PWD\" && cd \"$PWD\" && exec \"$@\"' sh \"$@\"\n");
    write_file("job",
               "mpirun -H n1,n2,n3 sh ./apart " ROGUE
               "ranks-victim --placement n2,n1 --port-option do=crash --json run --html html\n"
               "grep -c '\"status\":\"crash\"' run; tail -n 1 run; grep '<h1' html\n"
               "sed -n '2s/.*\"repeat\":\"\\([^\"]*\\)\".*/\\1/p' run >again\n"
               "sh again 2>&1 | sed 's/^/again: /'\n");
    const command c = shell(CLUSTER "3 sh job");
    assert_contains(c.output, "\n1\n{\"type\":\"summary\",\"verdict\":\"fail\"");
    assert_contains(c.output, "\n  ended by   the loss of rank 1 on n2 ");
    assert_contains(c.output, ">Failed <small>0 passed, 1 failed");
    assert_contains(c.output, "again:   ended by   the loss of rank 1 on n2 ");
}

#else

Test(hosts, ranks_cannot_pass_without_mpi)
{
    const command c = shell(CONFORM " run --tier smoke --max-bytes 64 --ranks 2");
    assert_exit(c, 2);
    assert_contains(c.output, "--ranks asks for ranks, but the suite was built without MPI");
}

#endif
