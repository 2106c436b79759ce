/* The shape of the benchmark's pooling rows. Their speed is never tested. */
#include "unit/support.h"

#include <jansson.h>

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
        assert_contains(json_string_value(json_object_get(row, "name")), ".channels_");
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
    assert_exit(result, 2);
    assert_contains(result.output, "peer.so gives -100 for element 0");
    result = shell(CONFORM " bench '*.lenet' --vs '" BUILD_DIR "/tests/unit/bin/rogue.so'");
    assert_exit(result, 2);
    assert_contains(result.output, "is not a peer");
}
