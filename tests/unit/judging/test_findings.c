/* Records, and how they are grouped into findings. */
#include "unit/support.h"

#include "runner/report/findings.h"

static run_options options = {.port.name = "mine"};
static results all = {.options = &options};

static void add(const char *name, outcome o)
{
    record r = record_of(&o);
    name_record(&r, name, name, 0);
    results_put(&all, &r);
}

static outcome failure(symptom s, rule broken, const char *detail, const char *matches)
{
    outcome o = {0};
    fail_with(&o, broken, s, detail);
    snprintf(o.matches, sizeof o.matches, "%s", matches);
    return o;
}

/* Such as "a b | c", from the last field of each name. */
static const char *grouping(tally of)
{
    static char text[200];
    *text = '\0';
    finding_list list = find_causes(&all, of);
    for (const finding *f = list.findings; f < list.findings + list.count; f++)
        for (int i = 0; i < f->count; i++)
            append(text, sizeof text, "%s%s",
                   i       ? " "
                   : *text ? " | "
                           : "",
                   strrchr(f->records[i]->name, '.') + 1);
    finding_list_free(&list);
    return text;
}

Test(findings, wrong_values_part_by_rule_and_the_largest_finding_comes_first)
{
    add("pool.max.f32.a", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", ""));
    add("pool.avg.f32.b", failure(SYMPTOM_OUTSIDE_BOUND, RULE_POOL_DIVISOR, "", ""));
    add("pool.avg.f32.c", failure(SYMPTOM_UNWRITTEN, RULE_POOL_DIVISOR, "", ""));
    add("pool.avg.f32.d", (outcome){0});
    add("pool.avg.i8.e", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_DIVISOR, "", ""));
    cr_assert_str_eq(grouping(TALLY_FAILED), "b e | a | c");
}

Test(findings, numbers_in_a_ports_message_do_not_split_a_cause)
{
    add("pool.max.f32.a", failure(SYMPTOM_CALL_FAILED, RULE_POOL_MAX, "no room for 12", ""));
    add("pool.max.f32.b", failure(SYMPTOM_CALL_FAILED, RULE_POOL_MAX, "device lost", ""));
    add("pool.lp.f32.c", failure(SYMPTOM_CALL_FAILED, RULE_POOL_LP, "no room for 4096", ""));
    cr_assert_str_eq(grouping(TALLY_FAILED), "a c | b");
}

Test(findings, a_ports_words_are_not_taken_for_a_symptom)
{
    add("pool.max.f32.a", unsupported("a value is wrong for this device"));
    add("pool.max.f32.b", unsupported("a value of p is needed"));
    cr_assert_str_eq(grouping(TALLY_SKIPPED), "a | b");
}

Test(findings, a_known_fault_joins_rules_and_takes_in_cases_that_fail_alike)
{
    add("pool.max.f32.a", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", "one fault"));
    add("pool.max.f32.b", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", ""));
    add("pool.max.f32.c", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", "one fault"));
    add("pool.lp.f32.d", failure(SYMPTOM_OUTSIDE_BOUND, RULE_POOL_LP, "", "one fault"));
    cr_assert_str_eq(grouping(TALLY_FAILED), "a b c d");

    /* Now it is no longer the fault of most. */
    add("pool.max.f32.e", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", "another"));
    cr_assert_str_eq(grouping(TALLY_FAILED), "a c d | b | e");
}

Test(findings, a_fault_of_special_data_does_not_hide_a_failure_on_plain_data)
{
    add("pool.max.f32.special.a", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", "NaN"));
    add("pool.max.f32.special.b", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", "NaN"));
    add("pool.max.f32.special.c", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", "NaN"));
    add("pool.max.f32.random.d", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", ""));
    add("pool.max.f32.special.e", failure(SYMPTOM_WRONG_VALUE, RULE_POOL_MAX, "", ""));
    cr_assert_str_eq(grouping(TALLY_FAILED), "a b c e | d");
}

Test(findings, a_finding_gives_its_smallest_case_and_what_its_cases_share)
{
    outcome o = failure(SYMPTOM_WRONG_VALUE, RULE_POOL_INTEGER, "", "");
    o.element = (wrong_element){.count = 1, .numel = 50, .dtype = TENSOR_I8};
    add("pool.avg.i8.channels_last.a", o);
    o.element.numel = 9;
    add("pool.sum.u8.channels_last.longer", o);
    finding_list list = find_causes(&all, TALLY_FAILED);
    cr_assert_eq(list.count, 1);
    cr_assert_str_eq(list.findings->title, "a value is wrong (pool.integer)");
    cr_assert_str_eq(list.findings->example->name, "pool.sum.u8.channels_last.longer");
    cr_assert_str_eq(list.findings->operations, "pool.avg pool.sum");
    cr_assert_str_eq(list.findings->types, "i8 u8");
    cr_assert_str_eq(list.findings->common, "pool, channels_last");
    finding_list_free(&list);
}

Test(findings, the_verdict_needs_a_finished_run_and_a_pass_that_reached_the_port)
{
    add("pool.max.f32.a", (outcome){0});
    cr_assert_eq(summarize(&all, true).verdict, VERDICT_NOTHING_RAN);
    add("pool.max.f32.b", (outcome){.reached_port = true});
    cr_assert_eq(summarize(&all, true).verdict, VERDICT_PASS);
    cr_assert_eq(summarize(&all, false).verdict, VERDICT_INCOMPLETE);
    add("pool.sum.f32.c", (outcome){.reached_port = true, .deviation = RULE_POOL_ACCURACY});
    cr_assert_eq(summarize(&all, true).verdict, VERDICT_DEVIATIONS);
    add("pool.max.f32.d", (outcome){.status = STATUS_CRASH});
    cr_assert_eq(summarize(&all, false).verdict, VERDICT_FAIL);
}

Test(findings, a_stored_record_reads_back_whole)
{
    FILE *file = fopen(SOURCE_DIR "/tests/compat/1.0/report.jsonl", "r");
    cr_assert_not_null(file);
    int count = 0;
    for (json_t *line; (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); json_decref(line)) {
        record r;
        if (!record_from_json(line, &r))
            continue;
        json_t *again = record_to_json(&r);
        cr_assert(json_equal(line, again), "%s", r.name);
        json_decref(again);
        count++;
    }
    fclose(file);
    cr_assert_eq(count, 3);
}

Test(findings, every_symptom_survives_being_stored)
{
    for (int s = 0; s < SYMPTOM_COUNT; s++) {
        const outcome o = failure(s, RULE_POOL_MAX, "and more", "");
        record r = record_of(&o);
        json_t *stored = record_to_json(&r);
        cr_assert(record_from_json(stored, &r));
        cr_assert_eq((int)r.symptom, s);
        json_decref(stored);
    }
}
