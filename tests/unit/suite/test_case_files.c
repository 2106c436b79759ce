/* Case files: what they can state, how people save them, and how their flaws are reported. */
#include "unit/support.h"

#include <stdio.h>

#define EVERY_KEY "'" SOURCE_DIR "/tests/unit/suite/every_key.json'"
#define POOL "\"op\": \"pool\", \"mode\": \"sum\", \"kernel\": [2], "
#define F32 POOL "\"dtype\": \"f32\", "
#define TENSORS                                                                                    \
    "\"input\": {\"shape\": [1, 1, 2], \"data\": [1]}, \"expect\": {\"shape\": [1, 1, 1], "        \
    "\"data\": [2]}"
#define ONE "{\"shape\": [1], \"data\": [1]}"

static command run_case(const char *verb, const char *members)
{
    char text[2048];
    snprintf(text, sizeof text, "{\"cases\": [{\"name\": \"mine\", %s}]}", members);
    write_file("cases.json", text);
    return shell(CONFORM " %s --cases cases.json", verb);
}

Test(case_files, every_key_works)
{
    const command c = shell(CONFORM " run --cases " EVERY_KEY);
    assert_exit(c, 0);
#ifdef HAVE_MPI
    assert_contains(c.output, "21 passed, 0 failed, 0 skipped");
#endif
}

Test(case_files, a_wrong_value_is_described_and_can_be_repeated)
{
    write_file("it's.json", "{\"cases\": [{\"name\": \"-a *[b]' $(touch made)\\n\u00e9\", " F32
                            "\"input\": {\"shape\": [1, 2, 2], \"data\": [1]}, "
                            "\"expect\": {\"shape\": [1, 2, 1], \"data\": [2, 2.5]}}]}");
    command c =
        shell(CONFORM " run --cases \"it's.json\" >first; status=$?; cat first; exit $status");
    assert_exit(c, 1);
    static const char *const parts[] = {
        "rule       pool.order", "rank       0",   "[0, 1, 0]",
        "2.5 (0x40200000)",      "2 (0x40000000)", "bound      1.19e-07"};
    for (int i = 0; i < 6; i++)
        assert_contains(c.output, parts[i]);
    c = shell("sed -n 's/^  repeat  *//p' first | sh");
    assert_exit(c, 1);
    assert_contains(c.output, "0 passed, 1 failed");
    assert_exit(shell("test -e made"), 1);
}

/* The bound on 1000 - 999 is one rounding of 1999: 1.19e-4 in f32, and 2.2e-13 in f64. */
Test(case_files, the_expected_value_is_the_centre_of_the_bound)
{
    static const struct {
        const char *dtype, *inputs, *expected;
        int status;
    } rows[] = {
        {"f32", "1000, -999", "1.0001", 0},
        {"f32", "1000, -999", "1.00013", 1},
        {"f64", "1000, -999", "1.0000000000002", 0},
        {"f64", "1000, -999", "1.0000000000003", 1},
        {"f16", "1000, -999", "1.001", 1},
        {"f32", "1, 1", "\"nan\"", 1},
        {"f32", "1, \"inf\"", "5", 1},
        {"f32", "3e38, 3e38", "5", 0},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        char members[512];
        snprintf(members, sizeof members,
                 POOL "\"dtype\": \"%s\", \"input\": {\"shape\": [1, 1, 2], \"data\": [%s]}, "
                      "\"expect\": {\"shape\": [1, 1, 1], \"data\": [%s]}",
                 rows[i].dtype, rows[i].inputs, rows[i].expected);
        const command c = run_case("run", members);
        cr_assert_eq(c.status, rows[i].status, "%s\n%s", members, c.output);
    }
}

Test(case_files, an_expected_error_must_happen)
{
    command c = run_case("run", F32 TENSORS ", \"expect_error\": true");
    assert_exit(c, 1);
    assert_contains(c.output, "should have been refused");
    c = run_case("run", F32 TENSORS
                 ", \"stride\": [0], \"expect_error\": true, \"expect_message\": \"kernel\"");
    assert_contains(c.output, "should mention \"kernel\"");
    c = run_case("run", F32 "\"memory\": \"owned\", \"input\": {\"shape\": [1, 1, 4], \"data\": "
                            "[1]}, \"expect\": " ONE);
    assert_contains(c.output, "has shape 1x1x2, and should have 1");
}

Test(case_files, as_people_save_them)
{
    write_file(
        "cases.json",
        "\xef\xbb\xbf{\r\n\t\"cases\": [{\"name\": \"Gr\u00f6\u00dfe \u6d4b\u8bd5\",\r\n\"op\": "
        "\"Pool\", "
        "\"mode\": \"SUM\", \"dtype\": \"F32\", \"padding\": \"VALID\", \"kernel\": [2.0], " TENSORS
        "}]}\r\n");
    assert_exit(shell(CONFORM " run --cases cases.json"), 0);
    cr_assert_str_eq(shell(CONFORM " list --cases cases.json").output,
                     "Gr\u00f6\u00dfe \u6d4b\u8bd5\n");
    const command c =
        shell("iconv -f UTF-8 -t UTF-16 cases.json >wide.json; " CONFORM " run --cases wide.json");
    assert_exit(c, 2);
    assert_contains(c.output, "saved as UTF-8");
}

Test(case_files, a_flaw_names_the_file_the_case_and_the_key)
{
    static const char *const rows[][2] = {
        {F32 TENSORS ", \"kernal\": 1", "\"kernal\": unknown key"},
        {F32 TENSORS ", \"Ceil\": true", "\"Ceil\": unknown key: keys are in lower case"},
        {F32 TENSORS ", \"root\": 1", "\"root\": unknown key for sum"},
        {F32 TENSORS ", \"ceil\": 1", "\"ceil\": 1 is not true or false"},
        {F32 TENSORS ", \"note\": 1", "\"note\": 1 is not a string"},
        {F32 TENSORS ", \"stride\": true", "\"stride\": true is not a list of 1 to 3"},
        {F32 TENSORS ", \"stride\": [1.5]", "\"stride\": 1.5 is not a whole number"},
        {F32 TENSORS ", \"p\": \"1,5\"", "\"p\": \"1,5\" is not a number"},
        {F32 TENSORS ", \"padding\": \"full\"",
         "\"padding\": \"full\" is not one of: valid same_upper"},
        {F32 TENSORS ", \"padding\": {\"begin\": [1]}", "\"padding\": explicit padding has"},
        {F32 TENSORS ", \"expect_indices\": [0]", "\"expect_indices\": it goes with mode max"},
        {F32 TENSORS ", \"expect_message\": \"\"", "\"expect_message\": it goes with"},
        {POOL TENSORS, "\"dtype\": it is missing"},
        {"\"op\": \"pool\", \"mode\": \"sum_backward\", \"dtype\": \"f16\", \"global\": true, "
         "\"grad_output\": " ONE ", " TENSORS,
         "\"expect\": a gradient has the shape of the input"},
        {"\"op\": \"pool\", \"mode\": \"max\", \"dtype\": \"u8\", \"kernel\": [2, 2], \"stride\": "
         "[1]",
         "\"stride\": it has 1 entries"},
        {POOL "\"dtype\": \"u8\", \"input\": {\"shape\": [1], \"data\": [256]}",
         "\"input\": 256 is not a whole number from 0 to 255"},
        {POOL "\"dtype\": \"i64\", \"input\": {\"shape\": [1], \"data\": [1e17]}",
         "\"input\": 1e17 is not a whole"},
        {F32 "\"input\": {\"shape\": [1], \"data\": [1, 2]}",
         "\"input\": there are 2 values for 1"},
        {F32 "\"input\": {\"shape\": [1], \"data\": []}", "\"input\": there are 0 values"},
        {F32 "\"input\": {\"shape\": [1], \"data\": {}}", "\"input\": \"data\" is a list, or"},
        {F32 "\"input\": {\"shape\": [-1], \"data\": []}", "\"input\": the shape has a negative"},
        {F32 "\"input\": {\"shape\": [1]}", "\"input\": the tensor has no \"data\""},
        {F32 "\"input\": {\"values\": [1]}", "\"input\": a tensor has"},
        {F32 "\"input\": {\"shape\": [99999, 99999], \"data\": [1]}",
         "\"input\": the case's tensors take more than the limit of 1 GiB"},
        {F32 "\"input\": {\"shape\": [2], \"data\": [1], \"strides\": [999999999]}",
         "\"input\": the case's tensors"},
        {F32 "\"input\": {\"shape\": [0, 999999999, 999999999], \"data\": []}",
         "\"input\": the extents of an empty"},
        {"\"op\": \"scan\", \"dtype\": \"u8\", \"inputs\": []",
         "\"inputs\": it is not a list of 1 to"},
        {"\"op\": \"scan\", \"dtype\": \"u8\", \"inputs\": [" ONE "], \"expect\": []",
         "\"expect\": it is not a list with an entry for each"},
        {"\"op\": \"scan\", \"dtype\": \"u8\", \"inputs\": [" ONE "], \"expect\": [null]",
         "\"expect\": rank 0 gets a result"},
        {"\"op\": \"scan\", \"dtype\": \"u8\", \"inputs\": [null], \"expect\": [null]",
         "\"inputs\": rank 0 needs a tensor"},
        {"\"op\": \"send\", \"dtype\": \"u8\", \"inputs\": [" ONE "], \"destinations\": [1]",
         "\"destinations\": each is null or"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const command c = run_case("list", rows[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, "cases.json: case \"mine\": key ");
        assert_contains(c.output, rows[i][1]);
    }
}

Test(case_files, a_flawed_file_is_refused)
{
    static const char *const rows[][2] = {
        {"", "cases.json:1:0"},
        {"{\"cases\": [],\n}", "cases.json:2:1"},
        {"{\"cases\": [18446744073709551615]}", "as a string"},
        {"[]", "the top level"},
        {"{\"cases\": [], \"more\": 1}", "more"},
        {"{\"cases\": []}", "one or more cases"},
        {"{\"version\": 2, \"cases\": []}", "only version 1"},
        {"{\"cases\": [{}]}", "case number 1: key \"name\""},
        {"{\"cases\": [{\"name\": \"a\", " F32 TENSORS "}, {\"name\": \"a\"}]}", "same name"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        write_file("cases.json", rows[i][0]);
        const command c = shell(CONFORM " list --cases cases.json");
        assert_exit(c, 2);
        assert_contains(c.output, rows[i][1]);
    }
    assert_contains(shell(CONFORM " run --cases .").output, "not a regular file");
    assert_contains(shell("mkfifo pipe; " CONFORM " run --cases pipe").output,
                    "not a regular file");
    assert_contains(shell(CONFORM " run --cases none").output, "none: No such file");
}

#ifndef __SANITIZE_ADDRESS__ /* It maps terabytes. */
Test(case_files, limits_are_refused_under_a_cap_on_memory)
{
    command c =
        shell("truncate -s 20G big.json; ulimit -v 200000; " CONFORM " run --cases big.json");
    assert_exit(c, 2);
    assert_contains(c.output, "above the limit of 64 MiB");
    run_case(
        "list",
        "\"op\": \"pool\", \"mode\": \"max\", \"dtype\": \"f32\", \"output_size\": [999999999], "
        "\"expect_error\": true, \"input\": {\"shape\": [1, 1, 1], \"data\": [1]}");
    c = shell("ulimit -v 200000; " CONFORM " run --cases cases.json");
    assert_exit(c, 2);
    assert_contains(c.output, "limit of 1 GiB");
}
#endif

/* The text has single quotes in place of double ones. */
static command run_text(const char *verb, const char *text)
{
    write_file("quoted", text);
    return shell("tr \"'\" '\"' <quoted >cases.json; " CONFORM " %s --cases cases.json", verb);
}

Test(case_files, as_python_writes_them)
{
    static const char *const files[] = {
        "[{'op': 'pool', 'mode': 'max', 'dtype': 'torch.float32', 'layout': 'NCHW', 'kernel': 2, "
        "'stride': 1, 'dilation': 1, 'padding': 0, 'input': [[[[1, 2, '-Infinity'], [4, 3, 0]]]], "
        "'expect': [[[[4, 3]]]], 'expect_indices': [[[[3, 4]]]]}]",
        "{'op': 'pool', 'mode': 'average', 'dtype': 'half', 'layout': 'NLC', 'kernel': 2, "
        "'padding': 'SAME', 'input': {'data': [[[1], [3], [7]]], 'dtype': 'float16'}, 'expect': "
        "{'shape': [1, 2, 1], 'data': [[[2], [7]]]}}",
        "{'op': 'pool', 'mode': 'sum', 'dtype': 'bfloat16', 'kernel': 2, 'padding': [1], 'input': "
        "[[[1, 2]]], 'expect': [[[1, 2]]]}",
        "{'op': 'pool', 'mode': 'sum', 'dtype': 'np.int32', 'kernel': 2, 'padding': [1, 0], "
        "'input': [[[1, 2, 3]]], 'expect': [[[1, 5]]]}",
        "{'op': 'pool', 'mode': 'sum', 'dtype': 'double', 'kernel': [1, 2], 'padding': [[0, 0], "
        "[0, 1]], 'input': [[[[1, 2, 3]]]], 'expect': [[[[3, 3]]]]}",
        "{'op': 'pool', 'mode': 'sum', 'dtype': 'f32', 'kernel': 2, 'padding': [1, 1, 1, 1], "
        "'input': [[[[5]]]], 'expect': [[[[5]]]]}",
        "{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'layout': 'NCDHW', 'output_size': 1, "
        "'padding': 0, 'input': [[[[[1, 'NaN']]]]], 'expect': [[[[['nan']]]]]}",
        "{'op': 'divide', 'dtype': 'int64', 'divisor': 2, 'input': 7, 'expect': 3}",
        "{'op': 'copy', 'dtype': 'bool', 'to': 'uint8', 'input': [true, false], 'expect': [1, 0]}",
        "{'op': 'copy', 'dtype': 'f16', 'input': {'shape': [2, 0, 3], 'data': [[], []]}, 'expect': "
        "{'shape': [2, 0, 3], 'data': []}}",
        "{'op': 'copy', 'dtype': 'f16', 'input': ['bits:0x3c00', 2, 2], 'expect': {'shape': [3], "
        "'runs': [{'count': 1, 'data': [1]}, {'count': 2, 'data': 2}]}}",
        "{'calls': [{'op': 'scale', 'dtype': 'f32', 'factor': 2, 'input': [1], 'expect': [2]}], "
        "'rounds': 3, 'width': 2, 'pace': 'threads'}",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const command c = run_text("run --in-process", files[i]);
        cr_assert_eq(c.status, 0, "%s\n%s", files[i], c.output);
    }
}

Test(case_files, a_message_says_what_to_write_instead)
{
    static const char *const rows[][2] = {
        {"[NaN]", "write \"nan\""},
        {"[1, -Infinity]", "write \"-inf\""},
        {"[Infinity]", "write \"inf\""},
        {"[True]", "write true"},
        {"[None]", "write null"},
        {"[(1, 2)]", "square brackets"},
        {"{'op': 'copy', 'dtype': 'float'}", "32 bits in PyTorch and 64 in NumPy"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'kernel_size': 2}",
         "case \"case-1\": key \"kernel_size\": unknown key: write \"kernel\""},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'kernel': 2, 'input': [[1, 2]]}",
         "the input has 2 dimensions"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'layout': 'NCHW', 'input': [[[1]]]}",
         "NCHW has 4 dimensions, and the input has 3"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'padding': [0, 1, 0, 1], 'input': "
         "[[[[1]]]]}",
         "order a list of 4 differently"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'padding': [1], 'input': [[[[1]]]]}",
         "the input has 2 spatial axes"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'kernel': 1, 'input': [[[1, 2]]], "
         "'expect': [[[1, 2]]], 'expect_indices': [[0, 1]]}",
         "have shape 1x2, and should have 1x1x2"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'kernel': 1, 'stride': [1], 'input': "
         "[[[[1]]]]}",
         "it has 1 entries, and the kernel has 2"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'kernel': [1], 'input': [[[[1]]]], "
         "'expect': [[[[1]]]]}",
         "the call has no result"},
        {"{'op': 'pool', 'mode': 'max', 'dtype': 'f32', 'kernel': 2, 'input': [[[1, 2], [3, 4]]], "
         "'expect': [[[4]]]}",
         "it has shape 1x1x1, and the call gives 1x2x1"},
        {"{'op': 'allreduce', 'dtype': 'u8', 'inputs': [[1, 2], [3, 4]], 'expect': [4, 6]}",
         "a whole tensor for each rank"},
        {"{'scenario': 'tensor.resize.*'}", "the suite has none of this name"},
        {"{'scenario': 'tensor.copy.f32.3x67.to_f32.within.aligned.same-address.calls3'}",
         "the suite has none of this name"},
        {"{'scenario': 'tensor.new.i32.limits', 'ranks': '2'}", "is not a whole number"},
        {"{'scenario': 'tensor.new.i32.limits', 'dtype': 'i8'}", "unknown key for a scenario"},
        {"{'op': 'copy', 'dtype': 'f32', 'input': [[1, 2], [3]]}",
         "ragged: [1] is a list of 1, and the first at that depth is a list of 2"},
        {"{'op': 'copy', 'dtype': 'f32', 'input': [1, [2]]}", "ragged: [1] is a list of 1"},
        {"{'op': 'copy', 'dtype': 'f32', 'input': [[[[[[[[[1]]]]]]]]]}", "deeper than the limit"},
        {"{'op': 'copy', 'dtype': 'f32', 'input': {'data': [1], 'dtype': 'int8'}}",
         "the case needs f32"},
        {"{'op': 'copy', 'dtype': 'f32', 'input': ['bits:0x100000000']}",
         "the bits of one element"},
        {"{'op': 'copy', 'dtype': 'f32', 'input': {'shape': [2], 'runs': [{'count': 3, 'data': "
         "[1]}]}}",
         "do not add up to 2"},
        {"{'op': 'copy', 'dtype': 'f32', 'data_file': '../a'}", "own directory"},
        {"{'op': 'copy', 'dtype': 'f32', 'data_file': 'none', 'input': {'shape': [1], 'data': "
         "{'offset': 0, 'count': 1}}}",
         "No such file"},
        {"{'op': 'copy', 'dtype': 'f32', 'data_file': 'cases.json', 'input': {'shape': [999], "
         "'data': {'offset': 0, 'count': 999}}}",
         "lie outside"},
        {"{'calls': []}", "one or more calls"},
        {"{'calls': [{}]}", "\"case-1, call 1\": key \"op\""},
        {"{'calls': [{'op': 'copy', 'dtype': 'f32', 'input': 1, 'expect': 1}], 'width': 17, "
         "'pace': 'threads'}",
         "the limit is 16"},
        {"{'calls': [{'op': 'copy', 'dtype': 'f32', 'input': 1, 'expect': 1}], 'rounds': 0}",
         "from 1 to the limit"},
        {"{'calls': [{'op': 'copy', 'dtype': 'f32', 'input': 1, 'expect': 1}, {'op': 'scan', "
         "'dtype': 'u8', 'inputs': [[1]], 'expect': [[1]]}]}",
         "same number of ranks"},
        {"{'op': 'scan', 'dtype': 'u8', 'inputs': [[1]], 'expect': [[1]], 'by_rank': [{}]}",
         "expect_error"},
        {"{'op': 'scan', 'dtype': 'u8', 'inputs': [[1]], 'expect': [[1]], 'by_rank': [1]}",
         "an object or null for each rank"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const command c = run_text("list", rows[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, rows[i][1]);
    }
    write_file("repr.json", "[{'op': 'copy'}]");
    assert_contains(shell(CONFORM " list --cases repr.json").output, "in double quotes");
}
