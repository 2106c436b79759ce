/* --profile: each choice of each convention, against the reference that follows it. */
#include "unit/support.h"

#include "base/conventions.h"
#include "base/util.h"

#define RUN CONFORM " run --no-rerun --cases cases.json "
#define FOLLOWING "--port reference --port-option profile=kept "

#define COPY(from, to, input, expect)                                                              \
    "{'op': 'copy', 'dtype': '" from "', 'to': '" to "', 'input': " input ", 'expect': " expect "}"
#define POOL(mode, dtype, input, expect, more)                                                     \
    "{'op': 'pool', 'mode': '" mode "', 'dtype': '" dtype "', 'input': [[" input                   \
    "]], 'expect': [[" expect "]], " more "}"
#define ALLREDUCE(reduction, dtype, first, second, expect)                                         \
    "{'op': 'allreduce', 'reduce': '" reduction "', 'dtype': '" dtype "', 'inputs': [" first       \
    ", " second "], 'expect': [" expect ", " expect "]}"

/* For each key, a case with the rules' result, which tells all choices apart; and a fault of the
 * reference that shows in an element that the key is not about. */
static const struct {
    const char *text, *fault;
} examples[CONVENTION_COUNT] = {
    [SUBNORMALS] = {COPY("f32", "f16", "[1e-6, 1.0009]", "[1e-6, 1.0009]"), "truncates"},
    [BOOL_BYTES] = {COPY("bool", "i8", "[2, 1]", "[1, 1]"), "output-zeroed"},
    [TO_INTEGER_ROUNDING] = {COPY("f32", "i8", "[1.5, 300]", "[1, 127]"), "to-integer-wraps"},
    [TO_INTEGER_OVERFLOW] = {COPY("f32", "i8", "[1.5, 300]", "[1, 127]"), "to-integer-rounds"},
    [TO_INTEGER_NAN] = {COPY("f32", "i8", "['nan', 300]", "[0, 127]"), "to-integer-wraps"},
    [TO_FLOAT] = {COPY("f64", "f16", "['0x1.0020000001p0', 1.0009]", "[1.001, 1.001]"),
                  "truncates"},
    [DIVISION] = {"{'op': 'divide', 'dtype': 'f64', 'divisor': 49, 'input': [49], 'expect': [1]}",
                  "output-zeroed"},
    [MAX_NAN] = {POOL("max", "f32", "[1, 'nan', -1, -2]", "['nan', -1]", "'kernel': 2"),
                 "max-from-zero"},
    [INDEX_NAN] = {POOL("max", "f32", "['nan', 'nan', 1, 1]", "['nan', 1]",
                        "'kernel': 2, 'expect_indices': [0, 2]"),
                   "index-last-tie"},
    [INDEX_TIE] = {POOL("max", "f32", "['nan', 'nan', 1, 1]", "['nan', 1]",
                        "'kernel': 2, 'expect_indices': [0, 2]"),
                   "index-last-nan"},
    [AVERAGE_ROUNDING] = {POOL("avg", "i8", "[0, 1, 1, 2, -1, -2, 9]", "[0, 2, -2, 9]",
                               "'kernel': 2, 'ceil': true, 'include_pad': true"),
                          "overhang-counted"},
    [LP_SIGN] = {POOL("lp", "f32", "[3, -1]", "[4]", "'kernel': 2, 'p': 1"), "output-zeroed"},
    [LP_POWERS] = {POOL("lp", "f32", "[3e30, 4e30, 3, 4]", "[5e30, 5]", "'kernel': 2"),
                   "output-zeroed"},
    [LP_TIES] = {POOL("lp_backward", "f32", "[3, 3, 1, -2]", "[1, 1, 0, -2]",
                      "'kernel': 2, 'p': 'inf', 'grad_output': [[[2, 2]]]"),
                 "output-zeroed"},
    [UNPOOL_DUPLICATES] = {POOL("unpool", "f32", "[1, 2]", "[2, 0]",
                                "'output_size': 2, 'indices': [[[0, 0]]]"),
                           "unpool-adds"},
    [MIN_MAX_NAN] = {ALLREDUCE("max", "f32", "[1, -1]", "['nan', -2]", "['nan', -1]"),
                     "max-from-zero"},
    [INTEGER_OVERFLOW] = {ALLREDUCE("sum", "i8", "[127, 1]", "[1, 2]", "[-128, 3]"),
                          "rank-left-out"},
    [E4M3_OVERFLOW] = {COPY("f32", "f8e4m3", "[470, 17]", "['nan', 16]"), "f8-ties-away"},
    [E5M2_OVERFLOW] = {POOL("sum", "f8e5m2", "[57344, 4096, 8, 1]", "['inf', 8]", "'kernel': 2"),
                       "f8-ties-away"},
    [RESCALE_ROUNDING] = {POOL("avg", "i8", "[6, 100]", "[1, 24]", "'kernel': 1, 'rescale': 0.24"),
                          "rescale-inverted"},
    [RANK_AVERAGE] = {ALLREDUCE("avg", "f16", "['0x1p-24', 1]", "['0x1p-24', 2]",
                                "['0x1p-24', 1.5]"),
                      "rank-left-out"},
};

static void write_case(const char *text)
{
    char json[500];
    snprintf(json, sizeof json, "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_file("cases.json", json);
}

static void assert_run(const char *line, const char *options, int status, const char *part)
{
    const command c = shell(RUN "%s", options);
    cr_assert(c.status == status && strstr(c.output, part), "%s, with %s: exit %d\n%s", line,
              options, c.status, c.output);
}

static void assert_declarable(const char *line, bool replaces_result, const char *fault)
{
    char faulty[200] = "";
    append(faulty, sizeof faulty, FOLLOWING "--profile kept --port-option fault=%s", fault);
    write_file("kept", line);
    assert_run(line, FOLLOWING "--profile kept --json report", 0, line);
    assert_exit(shell("grep -q '\"verdict\":\"pass_with_deviations\"' report"), 0);
    assert_run(line, FOLLOWING, 1, "0 passed, 1 failed");
    assert_run(line, faulty, 1, "0 passed, 1 failed");
    assert_run(line, "--profile kept", replaces_result, replaces_result ? "1 failed" : "1 passed");
}

static void assert_choices(bool of_collectives)
{
    for (int key = 0; key < CONVENTION_COUNT; key++) {
        const convention_row *row = &convention_table[key];
        cr_assert(examples[key].text, "%s needs an example", row->key);
        if ((strstr(examples[key].text, "'inputs'") != NULL) != of_collectives)
            continue;
        write_case(examples[key].text);
        for (const convention_choice *choice = row->choices + 1; *choice; choice++) {
            char line[100] = "";
            append(line, sizeof line, "%s = %s", row->key, choice_names[*choice]);
            assert_declarable(line, fixes_result(*choice), examples[key].fault);
        }
    }
}

Test(profiles, each_choice_passes_only_if_declared_and_hides_no_fault)
{
    assert_choices(false);
}

#ifdef HAVE_MPI
Test(profiles, likewise_for_collectives)
{
    assert_choices(true);
}
#endif

Test(profiles, a_bound_that_allows_zeros_earns_no_pass)
{
    static const char zeros[] = "--port reference --port-option fault=output-zeroed --profile kept";
    write_case(POOL("lp", "f16", "[300, 400]", "[500]", "'kernel': 2"));
    write_file("kept", "pool.lp.powers = rounded");
    assert_run("rounded", zeros, 2, "the profile allows almost any result here");
    assert_run("rounded", "--profile kept", 0, "1 passed");
    write_case(POOL("lp", "f16", "[3, 4]", "[5]", "'kernel': 2"));
    assert_run("rounded", zeros, 1, "1 failed");
}

Test(profiles, an_accumulator_holds_in_its_scope_and_the_longest_scope_counts)
{
    write_case(POOL("sum", "f16", "[2048, 1, -2048, 1, 2, 3]", "[1, 6]", "'kernel': 3"));
    assert_declarable("accumulator.pool.sum.f16 = f16", false, "output-unwritten");
    static const char *const others[] = {"accumulator.pool.avg.f16 = f16",
                                         "accumulator.coll.f16 = f16", "accumulator.bf16 = bf16",
                                         "accumulator.pool.f16 = f32\naccumulator.f16 = f16"};
    for (int i = 0; i < COUNT(others); i++) {
        write_file("other", others[i]);
        assert_run(others[i], FOLLOWING "--profile other", 1, "1 failed");
    }
}

Test(profiles, the_page_has_every_choice_and_marks_those_that_replace_the_result)
{
    for (const convention_row *row = convention_table; row < convention_table + CONVENTION_COUNT;
         row++) {
        char start[300] = "";
        append(start, sizeof start, "| `%s` | `%s`", row->key, choice_names[*row->choices]);
        for (const convention_choice *choice = row->choices + 1; *choice; choice++) {
            const char *bold = fixes_result(*choice) ? "**" : "";
            append(start, sizeof start, ", %s`%s`%s", bold, choice_names[*choice], bold);
        }
        const command c = shell("grep -F '%s |' '" SOURCE_DIR "/docs/profiles.md'", start);
        cr_assert_eq(c.status, 0, "docs/profiles.md lacks: %s", start);
    }
}

Test(profiles, the_rules_own_choice_is_no_deviation_however_the_file_is_saved)
{
    write_case(examples[INDEX_TIE].text);
    write_file("kept", "\xef\xbb\xbf# A comment\r\n\r\n\tPool.Index.Tie=FIRST # Another\r\n");
    assert_exit(shell(RUN "--profile kept --json report && grep -q '\"verdict\":\"pass\"' report"),
                0);
}

Test(profiles, a_flaw_is_named_with_its_line_and_nothing_runs)
{
    static const char *const rows[][2] = {
        {"\npool.ties = last", "kept:2: \"pool.ties\" is not one of: subnormals, "},
        {"pool.index.tie = middle", "kept:1: \"middle\" is not one of: first, last, any"},
        {"pool.index.tie =", "kept:1: \"\" is not one of: first"},
        {"pool.index.tie: last", "kept:1: \"pool.index.tie: last\" is not KEY = CHOICE"},
        {"bool = logical\nbool = raw", "kept:2: an earlier line has the same key"},
        {"accumulator.f16 = f16\naccumulator.f16 = f32", "kept:2: an earlier line has the same"},
        {"accumulator.i8 = f32", "kept:1: \"i8\" is not one of: f16, "},
        {"accumulator.f16 = half", "kept:1: \"half\" is not one of: f16, "},
        {"accumulator.pool.max.f16 = f16", "kept:1: \"pool.max\" is not one of: "},
    };
    write_case(examples[INDEX_TIE].text);
    for (int i = 0; i < COUNT(rows); i++) {
        write_file("kept", rows[i][0]);
        assert_run(rows[i][0], "--profile kept --json report", 2, rows[i][1]);
    }
    assert_run("no file", "--profile torchh --json report", 2, "\"torchh\" is not pytorch");
    assert_exit(shell("test ! -e report"), 0);
}
