/* The shape of the benchmark's rows of pooling and of copies. Their speed is never tested. */
#include "unit/support.h"

#include "base/util.h"
#include "bench/bench.h"
#include "bench/rows.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define PEER "'" BUILD_DIR "/tests/unit/bin/peer.so'"
#define BENCH CONFORM " bench --quick "
#define SMALL "drawn.max.f32.channels_last.2x5x8x8.k2"

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* Runs one row, and returns its record. */
static json_t *record_of(const char *arguments)
{
    const command result = shell(BENCH "%s --json rows >table && cat rows", arguments);
    assert_exit(result, 0);
    json_t *row = json_loads(result.output, 0, NULL);
    cr_assert_not_null(row, "%s", result.output);
    return row;
}

/* Runs the rows of a pattern, each of which must have its times. Returns how many there were. */
static int count_rows(const char *arguments, bool has_peer)
{
    const command result =
        shell(CONFORM " bench %s --quick --batch 1 --json rows >table && cat rows", arguments);
    assert_exit(result, 0);
    int count = 0;
    for (const char *line = result.output; *line; line = strchr(line, '\n') + 1, count++) {
        json_t *row = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
        cr_assert_not_null(row, "%s", line);
        assert_contains(member_text(row, "name"),
                        strcmp(member_text(row, "pass"), "copy") ? ".channels_" : "copy.");
        cr_assert_gt(json_number_value(json_object_get(row, "us")), 0);
        cr_assert_gt(json_number_value(json_object_get(row, "floor_us")), 0);
        cr_assert_eq(json_is_null(json_object_get(row, "peer_us")), !has_peer, "%s", line);
        json_decref(row);
    }
    return count;
}

Test(cpu_bench, a_layer_has_a_row_for_each_type_and_layout)
{
    cr_assert_eq(count_rows("'*.lenet'", false), 8);
}

Test(cpu_bench, each_kind_of_row_verifies)
{
    cr_assert_eq(
        count_rows("'more.lp.f32*first*' 'more.max_*.f32*last.vgg16' '*.f32*first.adaptive' "
                   "'more.avg_backward.*f16*last*head'",
                   false),
        6);
}

Test(cpu_bench, a_device_has_a_floor_of_its_own)
{
    cr_assert_eq(count_rows("'*.f32.*.lenet' --port queued", false), 2);
}

Test(cpu_bench, a_batch_beyond_the_distinct_images_verifies)
{
    assert_exit(
        shell(CONFORM
              " bench --quick --batch 20 'more.max.i8.*.lenet' 'more.avg_backward.f16.*head'"),
        0);
}

#ifdef HAVE_MPI
Test(cpu_bench, one_rank_of_a_launch_times_pooling)
{
    const command c =
        shell("timeout 120 " MPIEXEC " -n 2 " CONFORM " bench --quick '*.f32.*last.lenet'");
    assert_exit(c, 0);
    assert_contains(c.output, "more.max.f32.channels_last.lenet");
}
#endif

Test(cpu_bench, a_peer_is_verified_and_timed)
{
    cr_assert_eq(count_rows("'*.f32.*.lenet' --vs '" BUILD_DIR "/tests/unit/bin/peer.so'", true),
                 2);
}

Test(cpu_bench, a_wrong_result_is_not_timed)
{
    command result = shell("PEER_IS_IDLE=1 " CONFORM " bench '*.i8.*last.lenet' --vs '" BUILD_DIR
                           "/tests/unit/bin/peer.so'");
    assert_exit(result, 0);
    assert_contains(result.output, "peer.so gives -100 for element 0");
    assert_contains(result.output, "A peer was dropped from 1 row,");
    result = shell(CONFORM " bench '*.lenet' --vs '" BUILD_DIR "/tests/unit/bin/rogue.so'");
    assert_exit(result, 2);
    assert_contains(result.output, "is not a peer");
}

Test(cpu_bench, a_name_alone_runs_its_row)
{
    cr_assert_eq(count_rows("drawn.unpool.i8.channels_last.1x3x9x9.k3.s2.pad1 "
                            "drawn.lp_backward.bf16.channels_first.1x5x40.k4.s3.ceil.p2.5 "
                            "drawn.max_indices.f16.channels_first.1x2x4x6x7.k1x2x3.s1.d1x2x1.same "
                            "drawn.sum_backward.f32.channels_last.1x4x9x9.adaptive2x3 "
                            "drawn.avg.u8.channels_last.1x7x9x9.k3.pad1.include_pad.zero_point9 "
                            "drawn.copy.u8.f16.3x5x7.step1x2x1.of4x11x9.order2x0x1.into8x5x5 "
                            "drawn.copy.i16.i16.9x3.order1x0 --vs " PEER,
                            true),
                 7);
    cr_assert_eq(count_rows("drawn.copy.f32.bf16.9x40.order1x0 --port queued", false), 1);
}

Test(cpu_bench, a_bad_name_or_option_is_explained)
{
    static const char *const wrong[][2] = {
        {"drawn.mean.f32", "expected copy or a mode, such as max or avg_backward, at \"mean.f32\""},
        {"drawn.max.f33", "expected a type"},
        {"drawn.max.f32.nchw", "expected channels_first or channels_last"},
        {"drawn.max.f32.channels_last.1x0x8.k2", "expected a shape"},
        {"drawn.max.f32.channels_last.1x2x99999999999.k2", "expected a smaller number"},
        {"drawn.max.f32.channels_last.1x2x8", "expected a window"},
        {"drawn.max.f32.channels_last.1x2x8x8x8.k2x2", "or one for each axis"},
        {SMALL ".fast", "expected the end at \"fast\""},
        {"drawn.max.f32.channels_last.1x2x8.k9", "1x2x8.k9: "},
        {"drawn.copy.f32.f32.4x4.order1x1", "each axis once"},
        {"drawn.copy.f32.f32.4x4.step2.of4x8", "a shape that holds the view"},
        {SMALL " --vs onednn,", "is not a list of 1 to 4 different names"},
        {SMALL " --python python3", "--python needs a peer in Python"},
        {SMALL " --exclude '*.k2'", "no benchmark row matches"},
    };
    for (int i = 0; i < COUNT(wrong); i++) {
        const command result = shell(BENCH "%s", wrong[i][0]);
        assert_exit(result, 2);
        assert_contains(result.output, wrong[i][1]);
    }
}

Test(cpu_bench, a_seed_draws_the_same_rows_and_patterns_choose_among_them)
{
    const char *draw = BENCH "'drawn.max.*.1x*x8x8.*' --random 3 --seed %d | cut -d ' ' -f 1 | "
                             "grep '^drawn.max.*x8x8' | tee %s | wc -l";
    cr_assert_str_eq(shell(draw, 5, "first").output, "3\n");
    shell(draw, 5, "again");
    shell(draw, 6, "other");
    assert_exit(shell("cmp first again && ! cmp first other"), 0);
}

Test(cpu_bench, the_draw_is_likely_to_meet_each_kind_of_work)
{
    static const char *const kinds[] = {"*.max.*first.*.s1x5",
                                        "*.max.*first.*x8x8.k2.s2",
                                        "*.avg.*.k75.s15",
                                        "*.avg.*.k31.s1*",
                                        "*.max.*last.*x1024x*.global",
                                        "*.avg.*last.1x*x7x7.global",
                                        "*.1x16x8x8.*",
                                        "*.avg_backward.*first.*.global",
                                        "*.max_indices.*x1024x1024.global",
                                        "*.max_backward.*",
                                        "*.unpool.*",
                                        "*.sum.*",
                                        "*.lp_backward.*",
                                        "*.adaptive*",
                                        "*.ceil",
                                        "*.include_pad",
                                        "*.zero_point*",
                                        "*.copy.f32.f32.*.order1x0",
                                        "*.copy.u8.u8.3x*.order1x2x0",
                                        "*.into*"};
    int counts[COUNT(kinds)] = {0};
    for (int row = 0; row < 5000; row++) {
        char name[NAME_SIZE];
        draw_row(1, row, name);
        for (int i = 0; i < COUNT(kinds); i++)
            counts[i] += fnmatch(kinds[i], name, 0) == 0;
    }
    for (int i = 0; i < COUNT(kinds); i++)
        cr_expect_geq(counts[i], 3, "%s is drawn %d times", kinds[i], counts[i]);
}

Test(cpu_bench, the_floor_counts_only_what_a_row_must_read)
{
    static const struct {
        const char *row;
        int bytes;
    } rows[] = {
        /* Every other row is skipped. Every other cell of a row lies in a line that is read. */
        {"drawn.max.f32.channels_first.1x2x8x33.k1.s2", 2 * 4 * (33 + 17) * 4},
        {"drawn.max.f32.channels_last.1x16x8x8.k1.s2", 16 * (16 + 16) * 4},
        {"drawn.max_indices.i8.channels_first.1x1x5.k2", 4 + 2 + 2 * 8},
        {"drawn.max_backward.f16.channels_first.1x3x6.k2", 3 * (3 * 2 + 3 * 8 + 6 * 2)},
        {"drawn.copy.u8.f32.10x3.of10x4", 10 * 4 + 30 * 4},
        {"drawn.copy.u8.u8.10x64.of10x256", 2 * 640},
    };
    for (int i = 0; i < COUNT(rows); i++) {
        json_t *row = record_of(rows[i].row);
        cr_expect_eq(member_integer(row, "floor_bytes"), rows[i].bytes, "%s", rows[i].row);
        json_decref(row);
    }
}

Test(cpu_bench, several_peers_are_recorded_and_the_fastest_is_compared)
{
    assert_exit(shell("cp " PEER " one.so && cp one.so two.so"), 0);
    json_t *row = record_of(SMALL " --vs one.so,two.so --summary figures");
    const json_t *peers = json_object_get(row, "peers");
    const json_t *one = json_object_get(peers, "one.so"), *two = json_object_get(peers, "two.so");
    cr_assert_str_eq(member_text(two, "implementation"), "the CPU port");
    cr_assert_eq(number(row, "peer_us"), fmin(number(one, "us"), number(two, "us")));
    cr_assert_eq(number(row, "peer_us"),
                 number(json_object_get(peers, member_text(row, "peer")), "us"));
    assert_contains(shell("cat figures").output, "\"against\":\"two.so, tuned\",\"rows\":1,");
    json_decref(row);
}

Test(cpu_bench, a_peer_must_write_its_copy_and_its_indices)
{
    command result = shell("PEER_IS_IDLE=1 " BENCH "drawn.copy.f32.f32.4x4 " SMALL " --vs " PEER);
    assert_exit(result, 0);
    assert_contains(result.output, "peer.so gives -100 for element 0");
    assert_contains(result.output, "A peer was dropped from 2 rows");
    result = shell("PEER_SKIPS_INDICES=1 " BENCH
                   "drawn.max_indices.f32.channels_last.1x2x8.k2 --vs " PEER);
    assert_exit(result, 0);
    assert_contains(result.output, "peer.so gives -100 for element 0");
}

Test(cpu_bench, a_peer_that_fails_is_dropped_from_that_row_alone)
{
    /* The last is a call that is being timed. */
    static const char *const entries[] = {"prepare", "run", "report", "run"};
    assert_exit(shell("cp " PEER " one.so"), 0);
    for (int i = 0; i < COUNT(entries); i++) {
        const command result = shell("PEER_FAILS=%d " BENCH SMALL " " SMALL
                                     ".s1 --vs one.so --json rows --summary figures",
                                     i + 1);
        char why[32];
        snprintf(why, sizeof why, "fails: in %s", entries[i]);
        assert_exit(result, 0);
        assert_contains(result.output, "\n  dropped: one.so fails: in ");
        json_t *first = json_loads(shell("head -n 1 rows").output, 0, NULL);
        json_t *second = json_loads(shell("tail -n 1 rows").output, 0, NULL);
        cr_assert_str_eq(member_text(json_object_get(first, "dropped"), "one.so"), why);
        cr_assert(json_is_null(json_object_get(first, "peer_us")));
        cr_assert_eq(json_object_size(json_object_get(first, "peers")), 0);
        cr_assert_gt(number(first, "us"), 0);
        cr_assert_null(json_object_get(second, "dropped"));
        cr_assert_gt(number(second, "peer_us"), 0);
        assert_contains(shell("cat figures").output, "\"against\":\"one.so, tuned\",\"rows\":1,");
        json_decref(first);
        json_decref(second);
    }
}

static json_t *timed(const char *name, const char *pass, int bytes, double us, double peer_us,
                     const char *grade)
{
    return json_pack("{ss ss si sf sf sf s{s{sf ss}}}", "name", name, "pass", pass, "floor_bytes",
                     bytes, "us", us, "floor_us", 1.0, "peer_us", peer_us, "peers", "x", "us",
                     peer_us, "grade", grade);
}

Test(cpu_bench, the_summary_keeps_groups_and_grades_apart)
{
    json_t *rows = json_pack(
        "[oooooo]", timed("a", "forward", 1 << 16, 1, 16, "jit"),
        timed("b", "forward", 1 << 16, 16, 8, "jit"), timed("c", "forward", 1 << 14, 2, 2, "jit"),
        timed("d", "forward", 1 << 13, 4, 400, "plain"), timed("e", "copy", 1, 1.25, 0.625, "jit"),
        timed("f", "gradient", 1, 2, 16, "jit"));
    json_t *figures = summarise_rows(rows), *f;
    char text[2000] = "";
    size_t i;
    json_array_foreach (figures, i, f)
        append(text, sizeof text, "%s; %s: %g %.3g %.3g %g %s %g\n", member_text(f, "group"),
               member_text(f, "against"), number(f, "rows"), number(f, "median"),
               number(f, "geometric_mean"), number(f, "worst"), member_text(f, "worst_row"),
               number(f, "beyond_limit"));
    cr_assert_str_eq(text, "forward; x, jit: 3 1 2 0.5 b 1\n"
                           "forward; x, plain: 1 100 100 100 d 0\n"
                           "forward; fastest peer: 4 8.5 5.32 0.5 b 1\n"
                           "forward; floor: 4 3 3.36 16 b 1\n"
                           "forward, 64 KiB or more; floor: 2 8.5 4 16 b 1\n"
                           "forward, 8 KiB or less; x, plain: 1 100 100 100 d 0\n"
                           "other; x, jit: 2 4.25 2 0.5 e 1\n"
                           "other; floor: 2 1.62 1.58 2 f 0\n"
                           "other, above 1.3 times the floor; x, jit: 1 8 8 8 f 0\n");
    json_decref(figures);
    json_decref(rows);
}

Test(cpu_bench, the_fastest_peer_is_unknown_where_one_was_dropped)
{
    json_t *rows = json_pack("[oo]", timed("a", "forward", 1 << 14, 1, 2, "jit"),
                             timed("b", "forward", 1 << 14, 1, 50, "plain"));
    json_object_set_new(json_array_get(rows, 1), "dropped", json_pack("{ss}", "y", "fails"));
    json_t *figures = summarise_rows(rows);
    const json_t *fastest = json_array_get(figures, 2);
    cr_assert_str_eq(member_text(fastest, "against"), "fastest peer");
    cr_assert_eq(number(fastest, "rows"), 1);
    cr_assert_eq(number(fastest, "median"), 2);
    json_decref(figures);
    json_decref(rows);
}
