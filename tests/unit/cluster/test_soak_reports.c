/* The reports of a soak, from records that the tests make. */
#include "unit/support.h"

#include "base/util.h"
#include "mpi/soak/report/soak_report.h"

#include <stdlib.h>

/* ---- A healthy cluster, and changes to it ---- */

static json_t *host_record(const json_t *names, int from)
{
    json_t *meetings = json_array(), *bandwidth = json_array(), *latency = json_array();
    json_t *errors = json_array();
    for (int to = 0; to < (int)json_array_size(names); to++) {
        const double spread = 1 + (from * 7 + to * 3) % 11 / 100.0;
        json_array_append_new(meetings, json_integer(3));
        json_array_append_new(bandwidth, json_real((from == to ? 80 : 10) * spread));
        json_array_append_new(latency, json_real((from == to ? 0.2 : 2) * spread));
        json_array_append_new(errors, json_integer(0));
    }
    return json_pack("{ss sO si si si si si si so so so so}", "type", "host", "name",
                     json_array_get(names, from), "messages", 500, "bytes", 1 << 30, "errors_sent",
                     0, "errors_received", 0, "errors_local", 0, "errors_in_world", 0, "meetings",
                     meetings, "bandwidth", bandwidth, "latency", latency, "errors", errors);
}

static json_t *parse(const char *text)
{
    char *quoted = format_text("%s", text);
    for (char *c = quoted; (c = strchr(c, '\''));)
        *c = '"';
    json_t *value = json_loads(quoted, 0, NULL);
    cr_assert(value, "%s", quoted);
    free(quoted);
    return value;
}

/* Each host has two ranks, and its number between `prefix` and `suffix` for a name. */
static json_t *cluster_named(int hosts, const char *prefix, const char *suffix)
{
    json_t *header = parse("{'type':'header','format_version':1,'command':'soak','suite_version':"
                           "'1.1','mpi':'An MPI','transport':'tcp','port':'mpi','date':"
                           "'2026-01-02T03:04:05Z','planned_seconds':7200,'min_bandwidth':null,"
                           "'repeat':'tensor-conform soak','hosts':[],'rank_hosts':[]}");
    json_t *names = json_object_get(header, "hosts"), *records = json_pack("[o]", header);
    for (int i = 0; i < hosts; i++)
        json_array_append_new(names, json_sprintf("%s%d%s", prefix, i + 1, suffix));
    for (int i = 0; i < 2 * hosts; i++)
        json_array_append_new(json_object_get(header, "rank_hosts"), json_integer(i / 2));
    for (int i = 0; i < hosts; i++)
        json_array_append_new(records, host_record(names, i));
    json_array_append_new(records,
                          parse("{'type':'collective','operation':'allreduce','bytes':"
                                "1048576,'calls':9,'us':250.0,'algorithm_bandwidth':5.2e-5,"
                                "'bus_bandwidth':7.34,'slowest_rank':1,'slowest_host':"
                                "'n1','wrong':0}"));
    json_t *summary = parse("{'type':'summary','verdict':'pass','final':true,'finished':true,"
                            "'stopped':null,'seconds':150.2,'rounds':12,'messages':2000,'bytes':"
                            "1610612736,'errors':0,'largest_bytes':16777216,'notes':[],"
                            "'suspect_count':0,'suspects':[]}");
    json_object_set_new(summary, "pairs", json_integer(hosts * (hosts - 1) / 2));
    json_object_set(summary, "pairs_tested", json_object_get(summary, "pairs"));
    json_array_append_new(records, summary);
    return records;
}

static json_t *cluster(int hosts)
{
    return cluster_named(hosts, "n", "");
}

static json_t *summary_of(const json_t *records)
{
    return json_array_get(records, json_array_size(records) - 1);
}

static void update(json_t *object, const char *members)
{
    json_object_update_new(object, parse(members));
}

/* Hosts count from 1 here, as their names do. */
static void set_link(json_t *records, int from, int to, const char *key, json_t *value)
{
    json_array_set_new(json_object_get(json_array_get(records, from), key), to - 1, value);
}

static json_t *name_of(const json_t *records, int host)
{
    return json_object_get(json_array_get(records, host), "name");
}

static void accuse(json_t *records, int host, int other, const char *kind)
{
    json_t *summary = summary_of(records);
    update(summary, "{'verdict':'fail'}");
    count_up(summary, "suspect_count");
    json_array_append_new(json_object_get(summary, "suspects"),
                          json_pack("{s[OO*] ss ss s[ss]}", "hosts", name_of(records, host),
                                    other ? name_of(records, other) : NULL, "kind", kind, "cause",
                                    "path", "evidence", "One sign.", "Another sign."));
}

static void corrupt(json_t *records, int from, int to)
{
    json_t *errors = parse("{'type':'errors','messages':40,'moves':11,'reductions':1,"
                           "'failed_calls':0,'bits_set':12,'bits_cleared':0,'mask':"
                           "'0x0000000000000400','first':'byte 9 of 64'}");
    json_object_set(errors, "from", name_of(records, from));
    json_object_set(errors, "to", name_of(records, to));
    json_array_insert_new(records, json_array_size(records) - 2, errors);
    set_link(records, from, to, "errors", json_integer(12));
    update(json_array_get(records, from), "{'errors_sent':12}");
    update(json_array_get(records, to), "{'errors_received':12}");
    update(summary_of(records), "{'errors':12}");
}

static void never_meet(json_t *records, int from, int to)
{
    set_link(records, from, to, "meetings", json_integer(0));
    set_link(records, from, to, "bandwidth", json_null());
    set_link(records, from, to, "latency", json_null());
}

/* Writes the files s.txt, s.jsonl and s.html, and frees the records. Returns the exit status. */
static int report_on(json_t *records)
{
    write_file("s.txt", "");
    own_output = fopen("s.txt", "w");
    soak_write_files(records, &(report_paths){.json = "s.jsonl", .html = "s.html"});
    soak_print(records);
    fclose(own_output);
    own_output = NULL;
    const int status = soak_exit_status(records);
    json_decref(records);
    return status;
}

static void assert_has(const char *file, const char *part)
{
    const char *text = shell("tr -s ' ' <%s", file).output;
    assert_contains(text, part);
}

#define assert_count(pattern, count)                                                               \
    cr_assert_eq(atoi(shell("grep -o '%s' s.html | wc -l", pattern).output), count, "%s", pattern)

/* ---- What the reports say ---- */

Test(soak_reports, a_healthy_cluster_is_one_colour)
{
    cr_assert_eq(report_on(cluster(4)), 0);
    assert_has("s.txt", "duration 2 min 30 s, of 2 h planned\n");
    assert_has("s.txt", "ranks 8, on 4 hosts\n hosts n[1-4]:2\n");
    assert_has("s.txt", "1.50 GiB in 12 rounds, 2000 messages of up to 16 MiB\n");
    assert_has("s.txt", "allreduce 1 MiB 9 250 0.000052 7.34 1 n1 0\n");
    assert_has("s.txt", "\n n2 10.7 88.0 10.2 10.5\n");
    assert_has("s.txt", "\n\nPASS: 4 hosts, 6 of 6 pairs tested, 0 errors, 0 suspects\n");
    assert_has("s.html", "<h1 class=pass>");
    assert_has("s.html", ">n3<td class=l>4-5<");
    assert_count("<td class=\"c0\"", 3 * 16);
}

Test(soak_reports, the_text_ends_with_the_suspects_alone)
{
    json_t *records = cluster(4);
    corrupt(records, 3, 2);
    accuse(records, 2, 3, "corrupt");
    update(summary_of(records), "{'notes':['A note.']}");
    cr_assert_eq(report_on(records), 1);
    assert_has("s.txt", "\n n3 12 0 0 0 500\n");
    assert_has("s.txt", "\n n3 n2 40 11 1 0 12 0 0x0000000000000400\n");
    assert_has("s.txt", "\n n3 n2 byte 9 of 64\n\n note A note.\n"
                        "Suspect 1 of 1, the link between n2 and n3: corrupt (path)\n"
                        " evidence One sign.\n Another sign.\nFAIL: 4 hosts");
    assert_has("s.html", "class=\"c3\" title=\"n3 to n2: 12 errors\">12");
}

Test(soak_reports, a_slow_host_shows_though_it_has_most_links)
{
    json_t *records = cluster(3);
    for (int other = 1; other <= 2; other++) {
        set_link(records, 3, other, "bandwidth", json_real(1));
        set_link(records, other, 3, "bandwidth", json_real(1));
    }
    update(json_array_get(records, 0), "{'min_bandwidth':10.5}");
    accuse(records, 3, 0, "slow");
    report_on(records);
    assert_count("<td class=\"c4 low\"", 4);
    assert_has("s.html", "class=\"c0 low\" title=\"n1 to n2: 10.3 GB/s\"");
    assert_has("s.html", "class=\"c0\" title=\"n2 to n1: 10.7 GB/s\"");
}

Test(soak_reports, what_was_not_tested_is_marked)
{
    json_t *records = cluster(2);
    update(json_array_get(records, 0), "{'rank_hosts':[0,1,0]}");
    never_meet(records, 1, 2);
    never_meet(records, 2, 2);
    update(summary_of(records), "{'final':false,'stopped':'signal 2'}");
    cr_assert_eq(report_on(records), 2);
    assert_has("s.txt", "\n n1 80.0 untested\n n2 10.7 -\n");
    assert_has("s.txt", "stopped signal 2\n unfinished ");
    assert_has("s.txt", "\nINCOMPLETE: ");
    assert_count("untested\" title=\"n1 to n2: not tested", 3);
    assert_count("n2 to n2", 0);

    records = cluster(0);
    update(summary_of(records), "{'verdict':'incomplete'}");
    cr_assert_eq(report_on(records), 2);
    assert_has("s.html", "Incomplete <small>0 hosts, no network tested");
}

Test(soak_reports, one_link_among_many_is_seen)
{
    json_t *records = cluster(150);
    set_link(records, 77, 130, "bandwidth", json_real(0.5));
    set_link(records, 130, 77, "latency", json_real(90));
    never_meet(records, 5, 99);
    accuse(records, 77, 130, "slow");
    report_on(records);
    assert_has("s.txt", "GB/s between hosts 0.500 10.0 10.2 10.5 10.8 11.0\n");
    assert_has("s.txt", "\n 0.500 n77 n130 90.0 n130 n77\n");
    assert_count("class=\"c4\" title=\"n77 to n130: 0.500 GB/s\"", 2);
    assert_count("<td class=\"c[1-5]", 4);
    assert_count("suspect><span>with n130<", 6);
    assert_count("class=suspect><span>n129", 0);
    assert_count("1 of 16 links not tested", 3);
}

Test(soak_reports, many_faults_leave_the_text_short)
{
    json_t *records = cluster(60);
    for (int host = 1; host < 60; host++) {
        corrupt(records, host, host + 1);
        accuse(records, host, 0, "corrupt");
    }
    update(summary_of(records), "{'suspect_count':2000}");
    json_object_set_new(json_array_get(records, 0), "repeat", json_sprintf("%9000s", "mpirun"));
    report_on(records);
    cr_assert_lt(atoi(shell("wc -l <s.txt").output), 100);
    assert_has("s.txt", "repeat too long to print");
    assert_has("s.txt", "and 53 more\n");
    assert_has("s.txt", "2000 suspects\n");
    assert_has("s.html", "Suspect 59, host n59: corrupt");
    assert_has("s.html", "Not listed: 1941 more suspects");
}

Test(soak_reports, names_stay_text_and_apart)
{
    json_t *records = cluster_named(2, "\033[2J<b title=\"\n'>\xc3\xa9\xc3\xa9 rack-node-", "");
    corrupt(records, 1, 2);
    accuse(records, 1, 0, "corrupt");
    report_on(records);
    assert_exit(shell("grep -e '\033' s.txt s.html || grep '<b ' s.html"), 1);
    assert_has("s.txt", "host \\x1b[2J<b title=\"\\x0a'>");
    assert_has("s.txt", " #1 ~ rack-node-1 #2 ~ rack-node-2\n");
    report_on(cluster_named(2, "n", ".a-long-domain.example"));
    assert_has("s.txt", "\n n1 n2\n");
}

/* ---- Files ---- */

Test(soak_reports, a_file_is_replaced_behind_its_links)
{
    assert_exit(shell("mkdir d && echo old >d/j && chmod 640 d/j && ln d/j reader && "
                      "ln -s j d/link && ln -s d/link s.jsonl && ln -s \"$PWD/d/h\" s.html"),
                0);
    report_on(cluster(1));
    assert_has("d/j", "\"verdict\":\"pass\"");
    assert_has("d/h", "</html>");
    cr_assert_str_eq(shell("cat reader; stat -c %%a d/j; ls -A d").output,
                     "old\n640\nh\nj\nlink\n");
}

Test(soak_reports, a_stream_gets_only_the_final_report)
{
    write_file("out", "");
    own_output = fopen("out", "w");
    FILE *pipe = popen("cat >piped", "w");
    char *path = format_text("/proc/self/fd/%d", fileno(pipe));
    json_t *records = cluster(1);
    for (int i = 0; i < 3; i++) {
        json_object_set_new(summary_of(records), "final", json_boolean(i == 2));
        soak_write_files(records, &(report_paths){.json = path, .html = "out"});
    }
    soak_print(records);
    cr_assert_eq(pclose(pipe), 0);
    cr_assert_str_eq(shell("grep -c summary piped; grep -c -e doctype -e ^PASS out").output,
                     "1\n2\n");
    json_decref(records);
    free(path);
}

/* ---- Stored reports ---- */

Test(soak_reports, a_stored_soak_is_rendered_as_it_was)
{
    json_t *records = cluster(13);
    corrupt(records, 3, 2);
    accuse(records, 3, 0, "corrupt");
    report_on(records);
    assert_exit(shell(CONFORM " report s.jsonl --json t.jsonl --html t.html >t.txt"), 1);
    assert_exit(shell("for e in txt jsonl html; do diff s.$e t.$e || exit; done"), 0);
}

Test(soak_reports, a_damaged_file_is_refused)
{
    static const struct {
        const char *edit, *words, *part;
    } rows[] = {
        {"", "s.jsonl", "give one file"},
        {"", "--junit j", "no JUnit"},
        {"", "--html x", "reads that file"},
        {"", "--html /dev/full", "cannot write /dev/full"},
        {"$d", "", "no summary"},
        {"$p", "", "x:6: it follows the summary"},
        {"1s/,\"port.*//", "", "x:1: a damaged file: the line is cut short"},
        {"1s/version\":1/version\":2/", "", "a later release"},
        {"1s/1,1]/1,2]/", "", "\"rank_hosts\""},
        {"2d", "", "not the next of the header's hosts"},
        {"3d", "", "missing here"},
        {"2s/\\[3,3/[3/", "", "\"meetings\""},
        {"2s/\\[80.0/[-1/", "", "\"bandwidth\""},
        {"4s/collective/other/", "", "\"type\""},
        {"s/\"pass\"/\"PASS\"/", "", "\"verdict\""},
        {"s/notes\":\\[/&1/", "", "\"notes\""},
        {"s/suspects\":\\[/&{\"hosts\":[],\"kind\":\"\",\"cause\":\"\",\"evidence\":[]}/", "",
         "\"hosts\""},
        {"s/final\":true/final\":false/", "", "did not finish"},
        {"s/count\":0/count\":1/", "", "there are suspects"},
        {"2s/\\[0,0/[0,1/", "", "there were errors"},
        {"s/wrong\":0/wrong\":1/", "", "there were errors"},
        {"s/:2000/:0/", "", "nothing was sent"},
        {"s/\\[3,3/[0,0/", "", "never met"},
    };
    report_on(cluster(2));
    assert_exit(shell(CONFORM " report s.jsonl"), 0);
    for (int i = 0; i < COUNT(rows); i++) {
        const command c =
            shell("sed '%s' s.jsonl >x; " CONFORM " report x %s", rows[i].edit, rows[i].words);
        assert_contains(c.output, rows[i].part);
        assert_exit(c, 2);
    }
}
