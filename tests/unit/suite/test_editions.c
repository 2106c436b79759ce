/* --edition: a release's cases and rules stay as they were. */
#include "unit/support.h"

TestSuite(editions, .timeout = TEST_TIMEOUT);

static void assert_digest(const char *arguments, const char *digest)
{
    const command c = shell(CONFORM " list --edition 1.0 %s | sha256sum", arguments);
    cr_assert(strncmp(c.output, digest, strlen(digest)) == 0, "%s gives %s", arguments, c.output);
}

/* Each digest starts the SHA-256 of what release 1.0's own program lists. */
Test(editions, the_lists_of_1_0_are_those_of_that_release)
{
    assert_digest("--tier full 'pool.*' 'tensor.*'", "5d8b0c599a4d439c");
#ifdef HAVE_MPI
    assert_digest("--tier smoke", "0d07090a89485699");
    assert_digest("--tier standard", "b7007e3b98b8bbfa");
    assert_digest("--tier full", "5607763b466a8602");
    assert_digest("--ranks 100 'coll.*'", "782be30bac5d2925");
    assert_digest("--random 5000 --seed 7", "a431cdaebe33aafb");
#endif
}

Test(editions, the_default_is_the_newest_and_has_more_cases)
{
    const command c =
        shell("list() { " CONFORM
              " list 'pool.*' \"$@\"; }; list >default && list --edition 1.1 | cmp - default && "
              "list --edition 1.0 | diff - default | cut -c 1 | grep '[<>]' | uniq");
    cr_assert_str_eq(c.output, ">\n");
}

Test(editions, an_unknown_edition_is_refused)
{
    const command c = shell(CONFORM " run --edition 1");
    assert_exit(c, 2);
    assert_contains(c.output, "\"1\" is not one of this suite's editions: 1.0 1.1");
}

#define REFERENCE CONFORM " run --port reference --port-option "

Test(editions, a_port_that_passed_1_0_still_passes_it)
{
    /* Its sums drift, and its powers overflow. */
#define OLD_PORT REFERENCE "variant=ascending --port-option fault=lp-unscaled --json run.jsonl "
#define CASES "'pool.lp*.f32.*' 'pool.avg.f32.*global*' "
    command c =
        shell(OLD_PORT CASES
              "--edition 1.0 --html page && tail -n 1 run.jsonl && ! grep pool.accuracy page");
    assert_exit(c, 0);
    assert_contains(c.output, "\"verdict\":\"pass\"");
    c = shell(OLD_PORT "--tier smoke " CASES);
    assert_exit(c, 1);
    assert_contains(c.output, "pool.accuracy is not kept");
}

Test(editions, every_report_names_the_edition_and_a_repeat_keeps_it)
{
#define RUN REFERENCE "fault=half-away 'pool.avg.i8.*.k2.*' --tier smoke --json run.jsonl "
    const command c = shell(RUN "--edition 1.0 --junit run.xml --html run.html; cat run.*");
    assert_contains(c.output, "\n  edition    1.0\n");
    assert_contains(c.output, "\"edition\":\"1.0\"");
    assert_contains(c.output, "<property name=\"edition\" value=\"1.0\"/>");
    assert_contains(c.output, "<th>edition<td>1.0");
    assert_contains(c.output, " --edition 1.0 --port reference");
}

Test(editions, a_run_resumes_in_its_own_edition)
{
#define LP CONFORM " run 'pool.lp.f32.*' --tier smoke --json run.jsonl "
    /* First as this suite writes the header, and then as release 1.0 did. */
    static const char *const edits[] = {"", "s/\"edition\":\"1.0\",//"};
    for (int i = 0; i < 2; i++) {
        assert_exit(shell(LP "--edition 1.0 && sed -i '4,$d; %s' run.jsonl", edits[i]), 0);
        command c = shell(LP "--resume --edition 1.1");
        assert_exit(c, 2);
        assert_contains(c.output, "its \"edition\" differs");
        c = shell(LP "--resume && ! grep whole-range run.jsonl");
        assert_exit(c, 0);
        assert_contains(c.output, "\n  edition    1.0\n");
        assert_contains(c.output, "2 cases have already run");
    }
}

Test(editions, a_call_that_1_0_refused_is_kept_from_the_port)
{
#define ONCE_REFUSED REFERENCE "fault=output-zeroed '*.p-is-infinite' --json run.jsonl"
    assert_exit(shell(ONCE_REFUSED), 1);
    const command c = shell(ONCE_REFUSED " --edition 1.0; cat run.jsonl");
    assert_contains(c.output, "\"passed\":1,\"failed\":0,\"skipped\":0,\"reached_port\":0");
}
