/* The benchmark's collective rows on any ranks, and the table of bench-hosts. Speed is never
 * tested. */
#include "bench/mpi/negate.h"
#include "bench/timing.h"
#include "unit/support.h"

#include "base/util.h"

#define BENCH CONFORM " bench --vs mpi --rounds 2 "
#define CLUSTER "'" SOURCE_DIR "/tests/cluster'"

TestSuite(bench, .timeout = TEST_TIMEOUT);

typedef struct tally {
    int fresh; /* The side whose inputs were rewritten since the last call, or SIDES. */
    long calls[SIDES], stale;
} tally;

#define SIDE(name, number)                                                                         \
    static void rewrite_##name(void *t)                                                            \
    {                                                                                              \
        ((tally *)t)->fresh = number;                                                              \
    }                                                                                              \
    static void call_##name(void *context)                                                         \
    {                                                                                              \
        tally *t = context;                                                                        \
        t->calls[number]++;                                                                        \
        t->stale += t->fresh != (number);                                                          \
        t->fresh = SIDES;                                                                          \
    }
SIDE(ours, OURS)
SIDE(peer, PEER)
SIDE(floor, FLOOR)

Test(bench, every_call_of_every_side_has_fresh_inputs)
{
    tally t = {.fresh = SIDES};
    const bench_row row = {.sides = {{call_ours, rewrite_ours},
                                     {call_peer, rewrite_peer},
                                     {call_floor, rewrite_floor}},
                           .context = &t,
                           .on_all_ranks = true};
    bench_cost costs[SIDES];
    time_row(&(run_options){.rounds = 4}, &row, costs);
    cr_assert_eq(t.stale, 0);
    for (int side = 0; side < SIDES; side++) {
        cr_assert_gt(t.calls[side], 4);
        cr_assert_gt(costs[side].us, 0);
    }
}

Test(bench, rewriting_negates_every_element)
{
    static const tensor_dtype types[] = {TENSOR_BF16, TENSOR_F32, TENSOR_F64};
    for (int i = 0; i < COUNT(types); i++) {
        tensor_t *pair[2], *wanted;
        for (int which = 0; which < 2; which++) {
            assert_ok(tensor_new(&pair[which], NULL, types[i], 1, SHAPE(which ? 1 : 71)));
            assert_ok(tensor_fill(pair[which], 1.5));
        }
        assert_ok(tensor_new(&wanted, NULL, types[i], 1, SHAPE(71)));
        assert_ok(tensor_fill(wanted, -1.5));
        negation n = negation_of(pair, 2, NULL);
        assert_ok(negate(&n));
        for (int which = 0; which < 2; which++) {
            cr_assert_arr_eq(tensor_data(pair[which]), tensor_data(wanted),
                             tensor_nbytes(pair[which]));
            tensor_free(pair[which]);
        }
        negation_free(&n);
        tensor_free(wanted);
    }
}

Test(bench, each_listed_rank_count_has_its_rows)
{
    const command c = shell(BENCH "'*.16B' --ranks 1,3 --json rows");
    assert_exit(c, 0);
    assert_contains(c.output, "1 rank on 1 host\n");
    assert_contains(c.output, "\n3 ranks on 1 host\n");
    cr_assert_str_eq(shell("grep -c '\"ranks\": *1, *\"hosts\": *1,' rows").output, "8\n");
    cr_assert_str_eq(shell("grep -c '\"ranks\": *3, *\"hosts\": *1,' rows").output, "8\n");
    /* Four elements make two for each of three ranks. */
    assert_exit(shell("grep -q 'allgather.*\"ranks\": *3,.*\"bytes\": *24}' rows"), 0);
}

Test(bench, a_launch_of_the_users_keeps_its_ranks)
{
    const command c = shell("timeout 120 " MPIEXEC " -n 5 " BENCH
                            "'more.allreduce.*' --max-bytes 8 --ranks 2 --port queued");
    assert_exit(c, 0);
    assert_contains(c.output, "--ranks is ignored");
    assert_contains(c.output, "5 ranks on 1 host\n");
    assert_contains(c.output, "more.allreduce.bf16.8B");
    cr_assert(!strstr(c.output, "16B") && !strstr(c.output, "MiB"), "%s", c.output);
}

/* Two ranks must each send the other the tensor's size, and loopback carries both. Other programs
 * can only add to that. They also add to what is taken off, so this leaves a wide margin. */
Test(bench, a_links_bytes_are_counted)
{
    const command c = shell(BENCH "more.allreduce.tcp.f32.4MiB --rounds 7 --link lo --json rows");
    assert_exit(c, 0);
    assert_contains(c.output, "link/size");
    assert_exit(shell("python3 -c 'import json; r = json.load(open(\"rows\")); "
                      "assert min(r[\"link_bytes\"], r[\"peer_link_bytes\"]) > r[\"bytes\"], r'"),
                0);
}

Test(bench, a_missing_link_is_named)
{
    const command c = shell(BENCH "coll.reduce.f32.8B --ranks 1 --link no-such");
    assert_exit(c, 2);
    assert_contains(c.output, "cannot read /sys/class/net/no-such/");
}

Test(bench, a_wrong_collective_is_not_timed)
{
    const command c = shell(BENCH "coll.allreduce.f32.1KiB --port reference "
                                  "--port-option fault=rank-twice --ranks 1");
    assert_exit(c, 2);
    assert_contains(c.output, "output is not what MPI gives");
}

Test(bench, exact_rows_verify_on_the_host_and_on_a_device)
{
    static const char *const ports[] = {"cpu --ranks 3", "queued --ranks 1"};
    for (int i = 0; i < COUNT(ports); i++) {
        const command c = shell(BENCH "'*.scalar.*' '*.column.1MiB' '*.spread.16KiB' '*.wide.4KiB' "
                                      "--port %s --json rows && grep -c '\"peer_us\": *[0-9]' rows",
                                ports[i]);
        assert_exit(c, 0);
        assert_contains(c.output, "\n4\n");
    }
}

Test(bench, a_wrong_exact_sum_is_not_timed)
{
    const command c =
        shell(BENCH "'*.wide.1KiB' --port reference --port-option fault=rank-twice --ranks 1");
    assert_exit(c, 2);
    assert_contains(c.output, "output is not the exact sum");
}

#define ROW(size, bytes, us, peer_us)                                                              \
    "{\"name\": \"coll.x." size "\", \"ranks\": 4, \"hosts\": 2, \"bytes\": " #bytes               \
    ", \"us\": " #us ", \"peer_us\": " #peer_us ", \"link_bytes\": 16, \"peer_link_bytes\": 32}\n"

Test(bench, the_table_of_hosts_takes_the_better_peer_at_each_size)
{
    write_file("default.jsonl", ROW("8B", 8, 10, 5) ROW("16B", 16, 10, 90));
    write_file("han.jsonl", ROW("8B", 8, 10, 30) ROW("16B", 16, 10, 80));
    const command c = shell("python3 " CLUSTER "/bench_table.py default.jsonl han.jsonl | xargs");
    assert_contains(c.output, "8B 10.0 5.0 30.0 0.50 2.00 4.00 4.00 16B 10.0 90.0 80.0 8.00 1.00");
    assert_contains(c.output, "geometric mean 2.00 (8B to 16B, 2 of the sizes); worst 0.50 at 8B");
}

Test(bench, bench_hosts_refuses_bad_options)
{
    static const char *const refusals[][2] = {
        {"--placement 2x0", "is not like 4x2"},      {"--placement 8", "at least two hosts"},
        {"--rate fast", "a number with a unit"},     {"--peers mpich", "is not default, han"},
        {"--conform ./none", "there is no program"}, {"--rounds", "needs a value"}};
    for (int i = 0; i < COUNT(refusals); i++) {
        const command c = shell(CLUSTER "/bench-hosts --conform " CONFORM " %s", refusals[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, refusals[i][1]);
    }
}
