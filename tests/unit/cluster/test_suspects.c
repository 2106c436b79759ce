/* A soak's plan, data and judgement, on clusters that are only simulated. */
#include "unit/support.h"

#include "base/hash.h"
#include "mpi/soak/rank/payload.h"
#include "mpi/soak/verdict/records.h"

#include <math.h>
#include <stdlib.h>

TestSuite(suspects, .timeout = TEST_TIMEOUT);

#define MOST_RANKS 1000

/* Host K is named hK. Ranks are dealt out to the hosts in turn. */
static layout cluster(int hosts, int ranks)
{
    static char text[MOST_RANKS][16];
    const char *names[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++) {
        snprintf(text[rank], sizeof *text, "h%d", rank % hosts);
        names[rank] = text[rank];
    }
    return layout_of_names(names, ranks);
}

Test(suspects, every_pair_of_hosts_meets_once_in_a_cycle)
{
    for (int hosts = 1; hosts <= 17; hosts++)
        for (int ranks = hosts + (hosts == 1); ranks <= 3 * hosts; ranks += 2) {
            layout r = cluster(hosts, ranks);
            int met[17][17] = {{0}}, stood[51] = {0};
            const int cycles = 6;
            cr_assert_leq(turns_in_cycle(&r), hosts + 1);
            for (int turn = 0; turn < cycles * turns_in_cycle(&r); turn++)
                for (int rank = 0; rank < ranks; rank++) {
                    const int partner = partner_of(&r, rank, turn);
                    if (partner == NOBODY)
                        continue;
                    cr_assert(partner != rank && partner_of(&r, partner, turn) == rank);
                    met[r.host_of[rank]][r.host_of[partner]]++;
                    stood[rank]++;
                }
            for (int a = 0; a < hosts; a++)
                for (int b = 0; b < hosts; b++)
                    cr_assert_eq(met[a][b], cycles * (a != b ? 1 : 2 * (r.hosts[a].count > 1)));
            for (int rank = 0; rank < ranks; rank++)
                cr_assert_gt(stood[rank], 0);
            layout_free(&r);
        }
}

Test(suspects, a_sum_of_many_ranks_is_exact_in_any_order_and_every_bit_is_checked)
{
    enum { RANKS = 1000, LENGTH = 50 };
    static float inputs[RANKS][LENGTH];
    soak_call c = {OP_ALLREDUCE, TENSOR_F32, LENGTH, .ranks = RANKS, .seed = 7};
    for (c.rank = 0; c.rank < RANKS; c.rank++)
        fill_input(&c, inputs[c.rank]);
    /* All that is positive first, which makes the largest partial sum. */
    float sum[LENGTH] = {0};
    for (int sign = 0; sign < 2; sign++)
        for (int i = 0; i < RANKS * LENGTH; i++)
            if ((inputs[i / LENGTH][i % LENGTH] < 0) == sign)
                sum[i % LENGTH] += inputs[i / LENGTH][i % LENGTH];
    damage d = {0};
    cr_assert_eq(check_block(&c, sum, 0, &d), 0, "%s", d.first);
    for (int bit = 0; bit < 8 * (int)sizeof sum; bit++) {
        d = (damage){0};
        ((uint8_t *)sum)[bit / 8] ^= 1 << bit % 8;
        cr_assert_eq(check_block(&c, sum, 0, &d), 1);
        cr_assert(d.mask == UINT64_C(1) << bit % 64 && d.bits_set + d.bits_cleared == 1);
        ((uint8_t *)sum)[bit / 8] ^= 1 << bit % 8;
    }
    c.seed++;
    cr_assert_gt(check_block(&c, sum, 0, &d), LENGTH / 2, "an earlier round's result passes");
}

/* ---- Simulated soaks ---- */

typedef struct meeting {
    int from, to, cycle;
    result *sent, *received; /* Of the ranks on `from` and on `to`. */
} meeting;

typedef void fault(const meeting *m);

static layout everyone;
static ledger books;
static run_options options = {.port.name = "mpi", .argv = (char *[]){"conform", "soak"}, .argc = 2};
static json_t *records;
static double scatter; /* A reading is lowered by up to this share. */

static void simulate(int hosts, int cycles, fault *f)
{
    static result results[MOST_RANKS];
    uint64_t noise = 1;
    if (books.links) {
        ledger_close(&books);
        layout_free(&everyone);
    }
    everyone = cluster(hosts, hosts);
    books = ledger_open(&everyone);
    order o = {.kind = ROUND_PAIRS};
    for (; o.turn < cycles * turns_in_cycle(&everyone); o.turn++) {
        o.time = (double)o.turn;
        for (int rank = 0; rank < hosts; rank++) {
            const double luck = 1 - scatter * pick(&noise, 1000) / 1000;
            results[rank] = (result){
                .messages = 600, .sums = 50, .bandwidth = 10e9 * luck, .latency = 2e-6 / luck};
        }
        for (int rank = 0; f && rank < hosts; rank++) {
            const int to = partner_of(&everyone, rank, o.turn);
            if (to != NOBODY)
                f(&(meeting){rank, to, (int)o.turn / turns_in_cycle(&everyone), &results[rank],
                             &results[to]});
        }
        for (int rank = 0; rank < hosts; rank++)
            ledger_add(&books, rank, &o, &results[rank]);
    }
    ledger_add(&books, 0, &(order){.kind = ROUND_WORLD}, &(result){.rungs = {{1, 1e-5F, 0}}});
}

static const json_t *summary_of(const roll_call *call)
{
    json_decref(records);
    records =
        soak_records(&(soak_state){&options, &books, "", .finished = !call, .roll_call = call});
    return json_array_get(records, json_array_size(records) - 1);
}

/* Such as "fail: h1 corrupt path; h2 h3 slow bandwidth;". */
static const char *judge(const roll_call *call)
{
    static char text[512];
    const json_t *s = summary_of(call), *suspect, *host;
    size_t i, j;
    snprintf(text, sizeof text, "%s:", member_text(s, "verdict"));
    json_array_foreach (json_object_get(s, "suspects"), i, suspect) {
        json_array_foreach (json_object_get(suspect, "hosts"), j, host)
            append(text, sizeof text, " %s", json_string_value(host));
        append(text, sizeof text, " %s %s;", member_text(suspect, "kind"),
               member_text(suspect, "cause"));
        cr_assert_gt(json_array_size(json_object_get(suspect, "evidence")), 0);
    }
    return text;
}

#define assert_judged(call, expected)                                                              \
    do {                                                                                           \
        const char *judged = judge(call);                                                          \
        cr_assert_str_eq(judged, expected, "it is \"%s\", not \"%s\"", judged, expected);          \
    } while (0)

static bool joins(const meeting *m, int a, int b)
{
    return (m->from == a && m->to == b) || (m->from == b && m->to == a);
}

static void h1_sends_wrong(const meeting *m)
{
    m->received->received.moves += m->from == 1;
}

static void h0_and_h2_receive_wrong(const meeting *m)
{
    m->received->received.moves += m->to == 0 || m->to == 2;
}

static void h1_and_a_link_are_wrong(const meeting *m)
{
    m->received->received.moves += m->from == 1 || joins(m, 0, 3);
}

static void h2_adds_wrong(const meeting *m)
{
    m->received->received.sums += m->from == 2 || m->to == 2;
}

static void h2_adds_wrong_beside_a_bad_path(const meeting *m)
{
    h1_sends_wrong(m);
    h2_adds_wrong(m);
}

static void h3_adds_wrong_alone(const meeting *m)
{
    m->sent->local.sums += m->from == 3 && m->to == 0 && m->cycle == 0;
}

static void h0_and_h1_send_wrong(const meeting *m)
{
    m->received->received.moves += m->from < 2 ? 2 : 0;
}

Test(suspects, the_fewest_suspects_explain_the_errors)
{
    simulate(3, 5, h0_and_h1_send_wrong);
    assert_judged(NULL, "fail: h0 corrupt path; h1 corrupt path;");
    for (int hosts = 4; hosts <= 9; hosts++) {
        simulate(hosts, 5, NULL);
        assert_judged(NULL, "pass:");
        simulate(hosts, 5, h1_sends_wrong);
        assert_judged(NULL, "fail: h1 corrupt path;");
        simulate(hosts, 5, h0_and_h2_receive_wrong);
        assert_judged(NULL, "fail: h0 corrupt path; h2 corrupt path;");
        simulate(hosts, 5, h1_and_a_link_are_wrong);
        assert_judged(NULL, "fail: h1 corrupt path; h0 h3 corrupt path;");
        simulate(hosts, 5, h2_adds_wrong);
        assert_judged(NULL, "fail: h2 corrupt arithmetic;");
        simulate(hosts, 5, h2_adds_wrong_beside_a_bad_path);
        assert_judged(NULL, "fail: h1 corrupt path; h2 corrupt arithmetic;");
        simulate(hosts, 5, h3_adds_wrong_alone);
        assert_judged(NULL, "fail: h3 corrupt arithmetic;");
    }
}

Test(suspects, an_error_in_the_world_alone_fails_and_names_a_host_only_if_it_recurs)
{
    simulate(5, 5, NULL);
    const result wrong = {.received.moves = 1, .origin = 3};
    for (int round = 1; round <= 3; round++) {
        ledger_add(&books, round % 3, &(order){.round = round, .kind = ROUND_WORLD}, &wrong);
        assert_judged(NULL, round < 3 ? "fail:" : "fail: h3 corrupt path;");
    }
}

static void h2_is_slow(const meeting *m)
{
    m->sent->bandwidth /= m->from == 2 || m->to == 2 ? 10 : 1;
}

static void h2_receives_at_half_speed(const meeting *m)
{
    m->sent->bandwidth /= m->to == 2 ? 2 : 1;
}

static void a_link_becomes_slow(const meeting *m)
{
    m->sent->bandwidth /= m->from == 2 && m->to == 1 && m->cycle > 12 && m->cycle < 20 ? 20 : 1;
}

static void h0_is_late(const meeting *m)
{
    m->sent->latency += m->from == 0 || m->to == 0 ? 100e-6 : 0;
}

static void all_become_slow(const meeting *m)
{
    m->sent->bandwidth /= m->cycle + (m->from < 2) >= 12 && m->cycle < 16 ? 20 : 1;
}

static void h1_is_slow_at_the_end(const meeting *m)
{
    m->sent->bandwidth /= m->from == 1 && m->cycle >= 7 ? 20 : 1;
}

static void h1_is_mostly_slow(const meeting *m)
{
    m->sent->bandwidth /= m->from == 1 && m->cycle % 3 ? 40 : 1;
}

/* As when two ranks often share a core, and one pair nearly always does. */
static void cores_are_shared(const meeting *m)
{
    m->sent->bandwidth /= m->cycle % (joins(m, 1, 2) ? 20 : joins(m, 0, 2) ? 1 : 3) ? 5 : 1;
}

static void all_but_three_are_slow(const meeting *m)
{
    m->sent->bandwidth /= m->from > 2 || m->to > 2 ? 10 : 1;
}

Test(suspects, a_host_is_named_if_it_is_slow_only_at_times_or_among_many_that_are)
{
    scatter = 0.2;
    simulate(4, 19, cores_are_shared);
    assert_judged(NULL, "pass:");
    simulate(4, 10, h1_is_slow_at_the_end);
    assert_judged(NULL, "fail: h1 slow bandwidth;");
    simulate(4, 31, h1_is_mostly_slow);
    assert_judged(NULL, "fail: h1 slow bandwidth;");
    simulate(7, 10, all_but_three_are_slow);
    assert_judged(
        NULL, "fail: h3 slow bandwidth; h4 slow bandwidth; h5 slow bandwidth; h6 slow bandwidth;");
}

Test(suspects, a_host_that_was_away_is_named_also_if_it_is_the_leaders)
{
    simulate(4, 5, NULL);
    books.hosts[2].unheard = 2;
    assert_judged(NULL, "pass:");
    books.hosts[2].unheard = 7;
    assert_judged(NULL, "fail: h2 silent pause;");
    books.hosts[1].unheard = books.hosts[3].unheard = 7;
    assert_judged(NULL, "fail: h0 silent pause;");
}

Test(suspects, slowness_is_judged_beside_peers_and_noise_names_nobody)
{
    for (int hosts = 3; hosts <= 8; hosts++) {
        scatter = 0.05;
        simulate(hosts, 8, h2_receives_at_half_speed);
        assert_judged(NULL, "fail: h2 slow bandwidth;");
        scatter = 0.8;
        for (int cycles = 1; cycles <= 5; cycles++) {
            simulate(hosts, cycles, NULL);
            cr_assert_eq(member_integer(summary_of(NULL), "suspect_count"), 0);
        }
        simulate(hosts, 40, NULL);
        assert_judged(NULL, "pass:");
        simulate(hosts, 40, all_become_slow);
        assert_judged(NULL, "pass:");
        simulate(hosts, 10, h2_is_slow);
        assert_judged(NULL, "fail: h2 slow bandwidth;");
        simulate(hosts, 40, a_link_becomes_slow);
        assert_judged(NULL, "fail: h1 h2 slow bandwidth;");
        simulate(hosts, 10, h0_is_late);
        assert_judged(NULL, "fail: h0 slow latency;");
    }
}

static void h0_is_late_and_a_little_slow(const meeting *m)
{
    h0_is_late(m);
    m->sent->bandwidth /= m->from == 0 && m->to == 1 ? 2 : 1;
}

Test(suspects, a_slight_lack_of_bandwidth_does_not_hide_a_high_latency)
{
    scatter = 0;
    simulate(4, 4, h0_is_late_and_a_little_slow);
    assert_judged(NULL, "fail: h0 slow latency;");
}

static void a_pair_waits_for_its_core(const meeting *m)
{
    m->sent->overlooked = joins(m, 1, 3) ? 1300e-6 : 0;
    m->sent->latency += m->sent->overlooked;
}

static void h0_is_late_and_a_pair_waits(const meeting *m)
{
    h0_is_late(m);
    a_pair_waits_for_its_core(m);
}

static void h0_is_late_and_waits(const meeting *m)
{
    m->sent->overlooked = m->from == 0 || m->to == 0 ? 60e-6 : 0;
    m->sent->latency += 2 * m->sent->overlooked;
}

Test(suspects, a_link_is_not_blamed_for_the_time_that_its_ranks_waited_for_a_core)
{
    simulate(4, 10, a_pair_waits_for_its_core);
    assert_judged(NULL, "pass:");
    const json_t *notes = json_object_get(summary_of(NULL), "notes");
    assert_contains(json_string_value(json_array_get(notes, 0)),
                    "2 directions, such as from h1 to h3");
    simulate(4, 10, h0_is_late_and_a_pair_waits);
    assert_judged(NULL, "fail: h0 slow latency;");
    simulate(4, 10, h0_is_late_and_waits);
    assert_judged(NULL, "fail: h0 slow latency;");
}

static void one_link_is_slow(const meeting *m)
{
    m->sent->bandwidth /= joins(m, 1, 2) ? 10 : 1;
}

static void one_link_is_never_timed(const meeting *m)
{
    m->sent->bandwidth *= m->from != 3 || m->to != 0;
}

Test(suspects, what_was_not_tested_enough_is_no_pass)
{
    simulate(4, 2, one_link_is_slow);
    assert_judged(NULL, "incomplete:");
    simulate(4, 5, one_link_is_never_timed);
    assert_judged(NULL, "incomplete:");
    simulate(2, 8, NULL);
    options.min_bandwidth = 9;
    assert_judged(NULL, "pass:");
    options.min_bandwidth = 11;
    assert_judged(NULL, "fail: h0 h1 slow bandwidth;");
}

static void a_few_of_many_are_bad(const meeting *m)
{
    m->received->received.moves += (m->from == 77 && m->to % 100 == 0) || joins(m, 5, 900);
    m->sent->bandwidth /= m->from == 500 ? 10 : 1;
}

Test(suspects, one_cycle_of_a_thousand_hosts_names_the_few_that_are_bad)
{
    simulate(1000, 1, a_few_of_many_are_bad);
    inquiry q = inquiry_open(&books);
    find_corrupt(&q);
    find_slow(&q, 0);
    json_t *names = json_array(), *suspect;
    size_t i;
    json_array_foreach (q.suspects, i, suspect)
        json_array_append(names, json_object_get(suspect, "hosts"));
    char *text = json_dumps(names, JSON_COMPACT);
    cr_assert_str_eq(text, "[[\"h77\"],[\"h5\",\"h900\"],[\"h500\"]]");
    free(text);
    json_decref(names);
    inquiry_close(&q);
}

/* ---- Roll calls ---- */

static sighting seen[4];

/* Every rank answers, and waits in the same round. */
static roll_call all_waiting(round_kind kind)
{
    const order o = {.round = 9, .kind = kind};
    for (int rank = 0; rank < COUNT(seen); rank++)
        seen[rank] = (sighting){{.order = o, .calling_roll = true, .hears = {15}},
                                true,
                                .asked = true,
                                .answered = true};
    return (roll_call){seen, 0, o, 10, 0};
}

static void cut(int a, int b)
{
    seen[a].latest.hears[0] &= ~(1 << b);
    seen[b].latest.hears[0] &= ~(1 << a);
    seen[b].answered &= a != 0;
}

Test(suspects, a_roll_call_tells_a_lost_host_from_a_cut_link)
{
    simulate(4, 5, NULL);
    roll_call call = all_waiting(ROUND_WORLD);
    assert_judged(&call, "fail:");
    cut(0, 2);
    assert_judged(&call, "fail: h0 h2 silent unreachable;");
    cut(1, 2);
    assert_judged(&call, "fail: h2 silent unreachable;");
    cut(3, 2);
    assert_judged(&call, "fail: h2 silent unreachable;");
    call = all_waiting(ROUND_WORLD);
    for (int other = 1; other < 4; other++)
        cut(0, other);
    assert_judged(&call, "fail: h0 silent unreachable;");
    for (int other = 1; other < 4; other++)
        seen[other].ever_heard = false;
    assert_judged(&call, "incomplete:");
}

Test(suspects, a_rank_that_only_waits_or_follows_is_not_named)
{
    simulate(4, 5, NULL);
    roll_call call = all_waiting(ROUND_PAIRS);
    seen[0].latest.done = seen[3].latest.done = true;
    cr_assert(is_unexplained(&books, &call));
    seen[2].latest.still_for = 9;
    assert_judged(&call, "fail: h2 silent hang;");
    seen[1].latest.still_for = 9;
    assert_judged(&call, "fail: h1 silent hang; h2 silent hang;");
    seen[1].latest.is_blocked = seen[2].latest.is_blocked = true;
    cr_assert(is_unexplained(&books, &call));

    call = all_waiting(ROUND_WORLD);
    seen[1].latest = (status){.order = call.order, .death = "exited", .dead_for = 0.1F};
    seen[3].latest = (status){.order = call.order, .death = "was killed", .dead_for = 0.2F};
    assert_judged(&call, "fail: h3 silent crash;");
    simulate(4, 5, h1_sends_wrong);
    assert_judged(&call, "fail: h1 corrupt path;");

    simulate(4, 5, NULL);
    call = all_waiting(ROUND_WORLD);
    seen[2].latest.signal = 15;
    assert_judged(&call, "fail: h2 silent signal;");
    call.signal = 15;
    seen[2].answered = false;
    assert_judged(&call, "incomplete:");
}
