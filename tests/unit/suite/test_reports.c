/* Verdicts, and the reports in each format. */
#include "unit/support.h"

#include <jansson.h>

#define ROGUE CONFORM " run --port '" BUILD_DIR "/tests/unit/bin/rogue.so' "
#define CASES "--cases '" SOURCE_DIR "/tests/unit/suite/survival.json' "
#define LOCAL ROGUE CASES "before victim after "

static json_t *line_of(const char *file, const char *number)
{
    json_t *line = json_loads(shell("sed -n '%sp' %s", number, file).output, 0, NULL);
    cr_assert_not_null(line);
    return line;
}

static void assert_member(const char *number, const char *key, const char *expected)
{
    json_t *line = line_of("run.jsonl", number);
    char *text = json_dumps(json_object_get(line, key), JSON_ENCODE_ANY);
    cr_assert(text, "no member %s", key);
    assert_contains(text, expected);
    free(text);
    json_decref(line);
}

Test(reports, json_has_a_header_the_cases_and_a_summary)
{
    assert_exit(shell(LOCAL "--port-option do=nothing --json run.jsonl"), 1);
    assert_member("1", "port", "\"f16\": \"f32\"");
    assert_member("1", "suite_version", PACKAGE_VERSION);
    assert_member("1", "whole_tier", "false");
    assert_member("2", "status", "pass");
    assert_member("3", "name", "victim");
    assert_member("3", "expected_bits", "0x40000000");
    assert_member("3", "coordinate", "[0, 0, 0]");
    assert_member("5", "verdict", "fail");
    assert_exit(shell("grep -q $(cd '" SOURCE_DIR
                      "/golden/data' && cat manifest.json manifest-1.1.json | "
                      "sha256sum | cut -c -64) run.jsonl"),
                0);
}

Test(reports, a_ports_text_stays_text)
{
    const command c =
        shell(LOCAL "--port-option do=complain --json run.jsonl --junit run.xml --html run.html");
    assert_exit(c, 1);
    assert_contains(c.output, "<b>&\"\\x1b[31m?]]> %s");
    cr_assert_null(strchr(c.output, '\033'));
    assert_member("3", "message", "<b>&\\\"\\u001B[31m?]]> %s");
    for (int i = 0; i < 2; i++) {
        const char *page = shell("cat run.%s", i ? "xml" : "html").output;
        assert_contains(page, "&#60;b&#62;&#38;&#34;\\x1b[31m?]]&#62; %s");
        cr_assert(!strstr(page, "<b>") && !strstr(page, "<i>"));
    }
    assert_contains(shell("cat run.xml").output, "tests=\"3\" failures=\"1\" errors=\"0\"");
}

Test(reports, many_failures_are_one_finding)
{
    const command c = shell(
        ROGUE
        "'pool.avg.?8.channels_last.*' --max-bytes 4K --port-option do=nothing --html run.html");
    assert_exit(c, 1);
    assert_contains(c.output, "Finding 1 of 1, in ");
    assert_contains(c.output, "all have   pool, avg, channels_last");
    cr_assert_lt(strlen(c.output), 12000);
    assert_contains(shell("cat run.html").output, "<th>expected<th>actual");
}

Test(reports, expected_failures)
{
    write_file(
        "known",
        "\xef\xbb\xbf# Ours\r\n\r\n  vic*   # averages are not done \r\n~before # now and then\r");
    command c =
        shell(LOCAL "--port-option do=crash --expect known --junit run.xml --html run.html");
    assert_exit(c, 0);
    assert_contains(c.output,
                    "1 expected to fail: averages are not done\n2 passed, 0 failed, 1 skipped");
    assert_contains(shell("cat run.xml").output, "<skipped message=\"expected to fail: averages");
    c = shell(LOCAL "--expect known");
    assert_exit(c, 1);
    assert_contains(c.output, "UNEXPECTED_PASS victim");

    write_file("known", "");
    assert_exit(shell(LOCAL "--expect known"), 0);
    write_file("known", "before # why\nvic#tim\n");
    c = shell(LOCAL "--expect known");
    assert_exit(c, 2);
    assert_contains(c.output, "known:2: \"vic#tim\" has no reason");
    assert_contains(shell("iconv -t UTF-16 known >wide && " LOCAL "--expect wide").output, "UTF-8");
}

Test(reports, unsupported_is_never_a_pass)
{
    command c = shell(ROGUE CASES "--port-option do=declare");
    assert_exit(c, 0);
    assert_contains(c.output, "f16 accumulates in f16, so the port is not fully conformant");
    assert_contains(c.output, "4 passed, 0 failed, 3 skipped");
    c = shell(ROGUE CASES "--port-option do=declare --require '*-after'");
    assert_exit(c, 1);
    assert_contains(c.output, "required, but unsupported");
    assert_exit(shell(ROGUE CASES "--port-option do=declare 'ranks-*'"), 2);
}

Test(reports, refusals_alone_earn_a_port_no_verdict)
{
    const command c = shell(ROGUE CASES "refused");
    assert_exit(c, 2);
    assert_contains(c.output, "no case both reached the port and passed");
    assert_exit(shell(CONFORM " run " CASES "refused"), 0);
}

Test(reports, work_done_by_the_host_is_reported)
{
    const command c =
        shell(CONFORM " run --port queued --port-option without=elementwise --max-bytes 4K "
                      "'tensor.copy.f32.*' 'pool.max.i8.*.strided' 'pool.max.i8.*.reversed'");
    assert_exit(c, 0);
    assert_contains(c.output, "the host packed, converted or reduced");
}

Test(reports, resuming)
{
    assert_exit(
        shell(LOCAL
              "--json run.jsonl && head -n 3 run.jsonl | head -c -9 >cut && mv cut run.jsonl"),
        0);
    command c = shell(LOCAL "--json run.jsonl --resume");
    assert_contains(c.output, "1 cases have already run");
    assert_contains(c.output, "3 passed, 0 failed");
    c = shell("cp run.jsonl kept; " LOCAL "--json run.jsonl --resume");
    assert_exit(c, 2);
    assert_contains(c.output, "run.jsonl is a finished run");
    cr_assert_null(strstr(c.output, "3 passed"));

    c = shell(LOCAL "--exact --json run.jsonl --resume");
    assert_exit(c, 2);
    assert_contains(c.output, "\"selection\" differs");
    assert_exit(shell("cmp kept run.jsonl"), 0);
    assert_contains(
        shell("sed -i '2s/pass/fine/' run.jsonl; " LOCAL "--json run.jsonl --resume").output,
        "run.jsonl:2: not the record");
    assert_contains(shell("printf notes >notes; " LOCAL "--json notes --resume").output,
                    "no run to resume");
}

Test(reports, a_run_is_not_resumed_after_one_of_its_files_has_changed)
{
#define OWN_FILES                                                                                  \
    CONFORM " run --port ./port.so --cases cases.json --expect known before after --json "         \
            "run.jsonl"
    static const char *const rows[][2] = {{"port.so", "the file of port ./port.so has changed"},
                                          {"cases.json", "the case file cases.json has changed"},
                                          {"known", "the expectation file known has changed"}};
    assert_exit(shell("cp '" BUILD_DIR "/tests/unit/bin/rogue.so' port.so && cp '" SOURCE_DIR
                      "/tests/unit/suite/survival.json' cases.json && touch known && " OWN_FILES
                      " && sed -i '3,$d' run.jsonl && cp run.jsonl kept"),
                0);
    for (int i = 0; i < 3; i++) {
        const char *file = rows[i][0];
        const command c = shell("cp %s saved; echo >>%s; " OWN_FILES " --resume", file, file);
        assert_exit(c, 2);
        assert_contains(c.output, rows[i][1]);
        assert_exit(shell("cmp kept run.jsonl && mv saved %s", file), 0);
    }
    assert_contains(shell(OWN_FILES " --resume --repeat 9").output, "\"repeat\" differs");
    assert_exit(shell(OWN_FILES " --resume"), 0);
}

Test(reports, a_run_is_not_resumed_after_a_library_of_its_port_has_changed)
{
#define VENDOR(version) "echo 'int version = " version ";' | cc -shared -x c - -o libvendor.so && "
#define ADAPTER CONFORM " run --port ./port.so --tier smoke 'pool.max.f32.*' --json run.jsonl"
    assert_exit(shell(VENDOR("1") "cc -shared -fPIC -I'" SOURCE_DIR "/lib/include' '" SOURCE_DIR
                                  "/conformance/ports/template.c' -o port.so -Wl,--no-as-needed "
                                  "-L. -lvendor -Wl,-rpath,\"$PWD\" && " ADAPTER
                                  " && sed -i '3,$d' run.jsonl"),
                0);
    const command c = shell(VENDOR("2") ADAPTER " --resume");
    assert_exit(c, 2);
    assert_contains(c.output, "a library of port ./port.so has changed");
    assert_exit(shell(VENDOR("1") ADAPTER " --resume"), 0);
}

/* One rank's supervisor may add a crash to a case that rank 0 has reported. */
Test(reports, a_later_failure_of_a_case_outweighs_its_pass)
{
    const command c = shell(LOCAL "--json run.jsonl >log && sed -i '$d' run.jsonl && "
                                  "sed -n '2s/\"pass\"/\"crash\"/p' run.jsonl >late && "
                                  "cat late >>run.jsonl && " LOCAL "--json run.jsonl --resume");
    assert_exit(c, 1);
    assert_contains(c.output, "2 passed, 1 failed");
}

#ifdef HAVE_MPI
Test(reports, collectives_count_only_where_the_port_has_a_part)
{
#define TWO_RANKS " --tier smoke --ranks 2 'coll.*' --json run.jsonl"
    write_file("empty.c",
               "#include <tensor/port.h>\n"
               "static tensor_status start(const tensor_port_call *c, int32_t i,\n"
               "    const tensor_option *o, int32_t n, tensor_port_info *info, void **device)\n"
               "{ info->flags = TENSOR_PORT_HOST_MEMORY | TENSOR_PORT_LIBRARY_COLLECTIVES;\n"
               "  return TENSOR_OK; }\n"
               "static const tensor_port table = {.size = sizeof table,\n"
               "    .major = TENSOR_PORT_MAJOR, .name = \"empty\", .open = start};\n"
               "const tensor_port *tensor_port_entry(void) { return &table; }\n");
    const command c = shell("cc -shared -fPIC -I'" SOURCE_DIR "/lib/include' empty.c -o empty.so "
                            "&& " CONFORM " run --port ./empty.so" TWO_RANKS);
    assert_exit(c, 2);
    assert_contains(c.output, " 0 failed");
    assert_member("$", "reached_port", "0");

    /* The library's own port, one with transfers, and one with collectives of its own. */
    static const char *const rows[][2] = {{"cpu", "barrier\nbroadcast\n"},
                                          {"queued", "broadcast\n"},
                                          {"reference", "barrier\nbroadcast\n"}};
    for (int i = 0; i < 3; i++)
        cr_assert_str_eq(
            shell(CONFORM " run --port %s" TWO_RANKS " >log && grep 'port\":true' "
                          "run.jsonl | grep -o 'tion\":\"coll.b[a-z]*' | cut -d. -f2 | sort -u",
                  rows[i][0])
                .output,
            rows[i][1]);
}
#endif

Test(reports, junit_has_an_error_when_there_is_no_verdict)
{
    assert_exit(shell(LOCAL "--junit run.xml && ! grep '<error' run.xml"), 0);
    assert_exit(shell(LOCAL "--port-option do=wait --junit run.xml & "
                            "until [ -e waiting ] || ! kill -0 $!; do sleep 0.05; done; "
                            "kill $!; wait $!"),
                143);
    assert_contains(shell("cat run.xml").output, "failures=\"0\" errors=\"1\"");
    assert_contains(shell("cat run.xml").output, "<error type=\"incomplete\"");
    assert_exit(shell(ROGUE CASES "refused --junit run.xml"), 2);
    assert_contains(shell("cat run.xml").output, "<error type=\"nothing_ran\"");
}

/* To refuse bad indices, the library fetches them from a port that has memory of its own. */
Test(reports, passes_that_never_reached_the_port_stand_apart)
{
    const command c = shell(CONFORM " run --port queued --tier smoke --edition 1.0 "
                                    "'pool.max_backward.*' --json run.jsonl --junit run.xml "
                                    "--html run.html | tr -s ' '");
    assert_contains(c.output, "pool.max_backward 16 0 0 7\n");
    assert_contains(c.output, "7 of the passes never reached the port");
    assert_member("$", "library_only", "7");
    assert_member("$", "reached_port", "16");
    cr_assert_str_eq(shell("grep -c 'classname=\"library_only.pool.max_b' run.xml").output, "7\n");
    assert_contains(shell("cat run.html").output, "<small>+7</small>");
}

/* Names and patterns are looked up by how they start, and the first line still wins. */
Test(reports, a_long_expectation_file)
{
    const command c =
        shell("{ seq -f 'victim%%.0f # no' 200000; seq -f 'victim%%.0f* # no' 200000; "
              "echo '?ictim # first'; echo 'victim # second'; echo 'v* # third'; } >known && " LOCAL
              "--port-option do=nothing --expect known");
    assert_exit(c, 0);
    assert_contains(c.output, "1 expected to fail: first");
}

Test(reports, a_path_is_checked_before_the_run)
{
    static const char *const formats[] = {"json", "junit", "html"};
    for (int i = 0; i < 3; i++) {
        command c = shell(LOCAL "--%s no/such/place", formats[i]);
        assert_exit(c, 2);
        cr_assert_str_eq(c.output,
                         "tensor-conform: cannot write no/such/place: No such file or directory\n");
        c = shell(LOCAL "--%s /dev/full", formats[i]);
        assert_exit(c, 2);
        assert_contains(c.output, "No space left");
    }
    assert_exit(shell(LOCAL ">/dev/full"), 2);
    assert_contains(shell(LOCAL "--json a --html a").output, "two reports");
    write_file("known", "x # y\n");
    assert_contains(shell(LOCAL "--expect known --json ./known").output, "the run reads that file");
    cr_assert_str_eq(shell("cat known").output, "x # y\n");
}
