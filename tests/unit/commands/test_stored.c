/* `report` and `diff`, which read what --json has written. */
#include "unit/support.h"

#define ROGUE                                                                                      \
    CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' --cases '" SOURCE_DIR             \
            "/tests/unit/suite/survival.json' --no-rerun before victim after "
#define SOME CONFORM " run --tier smoke 'pool.sum.f32.*' --max-bytes 1K --in-process "
#define SHARDS "for i in 1 2 3; do " SOME "--shard $i/3 --json $i.jsonl >log || exit; done"
#define REPORT CONFORM " report "
#define DIFF CONFORM " diff "
#define OF_1_0 "'" SOURCE_DIR "/tests/compat/1.0/report.jsonl' "

typedef struct row {
    const char *command, *part;
    int status;
} row;

static void assert_rows(const row *rows, size_t count)
{
    for (const row *r = rows; r < rows + count; r++) {
        const command c = shell("%s", r->command);
        cr_assert_eq(c.status, r->status, "%s: exit %d:\n%s", r->command, c.status, c.output);
        assert_contains(c.output, r->part);
    }
}

#define ASSERT_ROWS(...)                                                                           \
    assert_rows((const row[]){__VA_ARGS__}, sizeof((const row[]){__VA_ARGS__}) / sizeof(row))

Test(stored, a_run_is_rendered_again_as_it_was)
{
    assert_exit(shell(CONFORM
                      " run --random 6 --seed 3 'pool.avg.i8*' --exclude '*.k2.*' --exact "
                      "--max-bytes 9K --profile onnx --port reference --port-option "
                      "fault=average-truncates --rerun-for 0.01 --json a.jsonl --junit a.xml "
                      "--html a.html >a.txt"),
                1);
    assert_exit(shell(REPORT "a.jsonl --json b.jsonl --junit b.xml --html b.html >b.txt"), 1);
    assert_exit(shell("for e in jsonl xml html; do diff a.$e b.$e || exit; done; "
                      "sed -i '/^$/,/^Finding 1/d' a.txt b.txt; diff a.txt b.txt"),
                0);
}

Test(stored, shards_add_up_to_the_run)
{
    assert_exit(shell(SHARDS
                      "; " SOME "--json whole.jsonl >log && " REPORT
                      "3.jsonl 1.jsonl 2.jsonl --json merged.jsonl && "
                      "timeless() { sed -E '1s/,\"date\":[^,]*//; $s/,\"date\".*//' $1 | sort; "
                      "} && timeless whole.jsonl >sorted && timeless merged.jsonl | diff sorted -"),
                0);
    ASSERT_ROWS(
        {"cat ?.jsonl >all; " REPORT "all", " 0 failed", 0},
        {REPORT "1.jsonl 3.jsonl --json 13 --junit 13.xml", "missing    shard 2 of 3\n", 2},
        {"cat 13.xml", "<error type=\"incomplete\"", 0}, {REPORT "13", "shard 2 of 3", 2},
        {REPORT "13 2.jsonl", " 0 failed", 0},
        {REPORT "13 2.jsonl 3.jsonl", "13 and 3.jsonl both have shard 3 of 3", 2},
        {REPORT "1.jsonl 1.jsonl 2.jsonl", "both have shard 1 of 3", 2},
        {REPORT "whole.jsonl 1.jsonl", "number of shards", 2},
        {REPORT "whole.jsonl merged.jsonl", "both have the whole run", 2},
        {"sed '1s/\\[1,3\\]/[2,3]/' 1.jsonl >x; " REPORT "1.jsonl x 3.jsonl", "have the case", 2},
        {"sed '$d' 2.jsonl >x; " REPORT "1.jsonl x 3.jsonl --json y", "x has no summary", 2},
        {REPORT "y", "x has no summary", 2},
        {REPORT "--json 1.jsonl 2.jsonl 3.jsonl", "1.jsonl: it holds a shard", 2});
}

Test(stored, shards_of_different_runs_are_refused)
{
    static const char *const rows[][2] = {
        {"--port queued", "port.name"},   {"--profile tosa", "port."},
        {"--exact", "selection.exact"},   {"--exclude x", "selection.exclude"},
        {"--edition 1.0", "its edition"}, {"'pool.max.u8.*'", "selection.patterns"}};
    assert_exit(shell(SOME "--shard 1/2 --json 1.jsonl"), 0);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const command c =
            shell(SOME "--shard 2/2 --json 2.jsonl %s >log; " REPORT "1.jsonl 2.jsonl --html page",
                  rows[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, rows[i][1]);
    }
    assert_exit(shell("test -e page"), 1);
}

#ifdef HAVE_MPI
Test(stored, shards_of_a_tier_are_the_tier_unless_cases_were_left_out)
{
#define SPLIT(edit)                                                                                \
    "sed -E '1s/\"cases.json\"/null/; 1s/ranks\":.1./ranks\":[1,2,5]/; 1s/standard/smoke/; "       \
    "1s/\\[1,1\\]/[1,2]/; " edit "' " OF_1_0 ">1; "                                                \
    "sed 's/\\[1,2\\]/[2,2]/; 2,$s/\"name\":\"/&other /' 1 >2; " REPORT "1 2"
    ASSERT_ROWS({SPLIT(""), "6: all of the smoke tier", 0},
                {SPLIT("1s/1,2,5/1,5/"), "6: part of", 0},
                {SPLIT("1s/\"exact/\"exclude\":[\"x\"],&/; 1s/\"planned/\"left_out\":2,"
                       "\"excluded\":2,&/"),
                 "6: part of", 0},
                {REPORT "1 2", "4 cases, by --exclude 'x'", 0});
}
#endif

Test(stored, files_as_people_save_them)
{
    assert_exit(shell("cp " OF_1_0 "old; " REPORT "old >plain"), 0);
    ASSERT_ROWS(
        {"cat plain", "edition    1.0\n", 0},
        {"{ printf '\\357\\273\\277'; sed 's/$/\\r\\n/' old; } >x; " REPORT "x | cmp - plain", "",
         0},
        {"head -c -1 old >x; " REPORT "x | cmp - plain", "", 0},
        {"head -c -9 old >x; " REPORT "x", "x is cut short in line 5", 2},
        {"head -n 2 old >x; " REPORT "x", "after 1 of 3 cases\n1 passed", 2},
        {"sed 4d old >x; " REPORT "x", "summary does not agree", 2},
        {"sed '$s/\"pass\"/\"nothing_ran\"/; 2,3s/port\":true/port\":false/' old >x; " REPORT "x",
         "no verdict", 2},
        {"sed '3s/.$//' old >x; " REPORT "x", "x:3: not JSON", 2},
        {"sed '3s/pass/fine/' old >x; " REPORT "x", "x:3: not the record of a case", 2},
        {"sed 1d old >x; " REPORT "x", "x:1: not the header of a run", 2},
        {"{ cat old; sed -n 2p old; } >x; " REPORT "x", "x:6: it follows the summary", 2},
        {"sed '1s/version\":1/version\":2/' old >x; " REPORT "x", "a later release", 2},
        {"iconv -t UTF-16 old >x; " REPORT "x", "UTF-8", 2},
        {"gzip <old >x; " REPORT "x", "compressed", 2}, {": >x; " REPORT "x", "x is empty", 2},
        {REPORT "none", "none: No such file", 2},
        {"ln old link; " REPORT "old --html link", "reads that file", 2},
        {REPORT "old --html page --junit ./page", "two reports", 2},
        {"cmp old " OF_1_0 "&& test ! -e page", "", 0});
}

Test(stored, a_killed_run_has_left_enough)
{
    const command c = shell(ROGUE "--port-option do=wait --exclude after --json run.jsonl >log & "
                                  "until grep -qs '\"pass' run.jsonl || ! kill -0 $!; do "
                                  "sleep 0.02; done; kill -KILL $!; " REPORT "run.jsonl");
    assert_exit(c, 2);
    assert_contains(c.output, "1 case, by --exclude 'after'");
    assert_contains(c.output, "after 1 of 2 cases\n1 passed");
}

Test(stored, diff_tells_each_kind_of_change)
{
    write_file("known", "victim # ours");
    shell(ROGUE
          "--json good; " ROGUE "--port-option do=nothing --json bad; " ROGUE
          "--port-option do=nothing --expect known --json listed; " ROGUE
          "--exclude victim --json fewer; " ROGUE
          "--port-option do=crash --port-option at=after_work --json closing; "
          "sed '/victim/s/\"pass\"/\"unsupported\"/; $s/\"passed\":3/\"passed\":2/; "
          "$s/\"skipped\":0/\"skipped\":1/' good >declined; "
          "sed '/\"name\":\"victim/s/port\":true/port\":false/' good >host; sed '$d' good >cut");
    ASSERT_ROWS(
        {DIFF "good good", "0 broken, 0 fixed, 0 newly supported, 0 lost\n", 0},
        {DIFF "good bad", "broken     victim (pass, now fail: the output was left unwritten)", 1},
        {DIFF "good bad", "differs    selection.port_options", 1},
        {DIFF "bad good", "0 broken, 1 fixed, 0 newly supported, 0 lost\n", 0},
        {DIFF "good listed", "1 broken", 1}, {DIFF "bad listed", "0 broken, 0 fixed", 0},
        {DIFF "good declined", "lost       victim", 1}, {DIFF "bad declined", "1 lost", 1},
        {DIFF "declined good", "1 newly supported", 0}, {DIFF "declined bad", "1 broken", 1},
        {DIFF "good host", "now pass without the port", 1},
        {DIFF "good fewer", "absent     victim", 2}, {DIFF "fewer good", "1 added", 0},
        {DIFF "fewer bad", "new fail   victim", 0},
        {DIFF "good closing", "broken     run.close", 1}, {DIFF "closing good", "1 fixed", 0},
        {DIFF "good cut", "cut has no summary", 2}, {DIFF "cut bad", "1 broken", 1},
        {DIFF OF_1_0 OF_1_0, "0 broken", 0}, {DIFF "good known", "known:1: not JSON", 2});
}
