/* The standard tier and --random reach the sizes, sequences and worlds that the manual says. */
#include "unit/support.h"

#include <stdio.h>

TestSuite(sizes, .timeout = TEST_TIMEOUT);

/* `filter` makes numbers of the names. They must meet each octave from `least` to `most`. */
static void assert_octaves(const char *filter, int least, int most)
{
    const command c = shell("<names %s | awk '{ seen[int(log($1 + 0.5) / log(2))] = 1 } "
                            "END { for (i = %d; i <= %d; i++) if (!seen[i]) printf \"%%d \", i }'",
                            filter, least, most);
    cr_assert_str_eq(c.output, "", "%s lacks the octaves %s", filter, c.output);
}

static void assert_listed(const char *pattern)
{
    cr_assert_eq(shell("grep -qE '%s' names", pattern).status, 0, "no case matches %s", pattern);
}

static const struct {
    const char *name;
    int size_octave;
} types[] = {{"f32", 2}, {"bf16", 1}, {"f16", 1}, {"i32", 2}, {"i8", 0}};

Test(sizes, tensor_operations_climb_past_64_mib)
{
    assert_exit(shell(CONFORM " list 'tensor.*' >names"), 0);
    for (int i = 0; i < 5; i++) {
        const char *type = types[i].name;
        const int top = 26 - types[i].size_octave;
        char filter[200];
        for (int op = 0; op < 3; op++) {
            snprintf(filter, sizeof filter,
                     "grep '^tensor.%s.%s[.]' | grep '%s%s' | cut -d. -f4 | grep -v x",
                     (const char *[]){"copy", "fill", "divide"}[op], type, op ? "" : "to_",
                     op ? "" : type);
            assert_octaves(filter, 8, top);
        }
        snprintf(filter, sizeof filter,
                 "grep '[.]%s[.].*to_%s[.].*[.]transposed$' | cut -d. -f4 | "
                 "awk -F x '{ print $1 * $2 }'",
                 type, type);
        assert_octaves(filter, i ? top : 7, top);
    }
}

/* The bound of such a sum is wider than the sum, unless its data makes every order exact. */
Test(sizes, the_longest_average_must_be_right)
{
    const command c = shell(CONFORM " run 'pool.avg.f32.*x167?????[.x]*global.*' --no-rerun "
                                    "--port reference --port-option fault=output-zeroed");
    assert_exit(c, 1);
}

Test(sizes, each_extent_crosses_the_limits_of_hardware)
{
    static const char *const modes[] = {"max.*indices", "avg[.]", "max_backward", "avg_backward"};
    assert_exit(
        shell(CONFORM
              " list 'pool.*.extent' 'pool.*.planes' | awk -F . '{ n = split($5, e, \"x\"); "
              "for (i = 1; i <= n; i++) for (bits = 8; bits <= 24; bits += 4) "
              "if (e[i] > 2 ^ bits && (e[i] < 2 ^ (bits + 2))) "
              "print $0, n, ($4 == \"channels_first\" || i == 1 ? i : i == n ? 2 : i + 1), bits }' "
              ">names"),
        0);
    for (size_t m = 0; m < sizeof modes / sizeof *modes; m++) {
        const command c = shell("grep '^pool.%s' names | cut -d' ' -f2- | sort -u >have; "
                                "for bits in 8 12 16; do for place in '4 1' '4 2' '3 3' '4 3' '4 "
                                "4' '5 3' '5 4' '5 5'; do "
                                "grep -qx \"$place $bits\" have || echo $place $bits; done; done; "
                                "grep -q ' 24$' have || echo 24",
                                modes[m]);
        cr_assert_str_eq(c.output, "", "%s lacks (dimensions, place, bits): %s", modes[m],
                         c.output);
    }
}

Test(sizes, max_bytes_leaves_out_larger_cases_and_every_report_says_so)
{
#define COPIES CONFORM " run 'tensor.copy.f32.*.to_f32.upload.aligned' "
    command c = shell(COPIES "--max-bytes 4K --json run.jsonl --junit run.xml --html run.html && "
                             "grep -c 'cases with a tensor of more than 4096 bytes' run.xml "
                             "run.html && tail -n 1 run.jsonl");
    assert_exit(c, 0);
    assert_contains(c.output, "  left out   ");
    assert_contains(c.output, "run.xml:1\nrun.html:1\n");
    cr_assert_null(strstr(c.output, "\"left_out\":0"));
    c = shell(
        "sed -n 's/.*\"name\":\"tensor.copy.f32.\\([0-9x]*\\).*/\\1/p' run.jsonl | tr x '*' | "
        "while read -r size; do [ $(($size)) -le 1024 ] || exit 1; done");
    assert_exit(c, 0);
    c = shell(COPIES "--max-bytes 1");
    assert_exit(c, 2);
    assert_contains(c.output, "no case matches within --max-bytes");
    c = shell(COPIES "--max-bytes 1.5M");
    assert_exit(c, 2);
    assert_contains(c.output, "\"1.5M\" is not a whole number of bytes");
}

Test(sizes, a_seeded_case_is_not_judged_without_its_goldens_digest)
{
    const command c = shell("cp '" SOURCE_DIR "'/golden/data/* . && chmod u+w * && sum() { "
                            "sha256sum <seeded.safetensors | cut -c -64; } && "
                            "old=$(sum) && LC_ALL=C sed -i -E 's/(\"max\\\\\": "
                            "?\\\\\")[0-9a-f]{4}/\\1dead/g' seeded.safetensors && "
                            "sed -i s/$old/$(sum)/ manifest-1.1.json && TENSOR_GOLDENS=. " CONFORM
                            " run 'pool.max.*.seeded.*' --tier smoke");
    assert_exit(c, 2);
    assert_contains(c.output, "does not have the golden digest dead");
}

Test(sizes, random_cases_reach_large_sizes_and_sequences)
{
    assert_exit(shell(CONFORM " list --random 12000 --seed 3 >names"), 0);
#define ELEMENTS " | awk -F x '{ n = 1; for (i = 1; i <= NF; i++) n *= $i; print n }'"
    assert_octaves("grep ^tensor | cut -d. -f4" ELEMENTS, 0, 24);
    assert_octaves("grep ^pool | cut -d. -f5" ELEMENTS, 2, 22);
    static const char *const wanted[] = {
        "^pool.*calls65836",
        "^pool.*threads",
        "^tensor.*queued",
        "read_only",
        "broadcast[.]seed",
        "k7x7[.]s2x2",
#ifdef HAVE_MPI
        "[.]r6[.]",
        "[.]r9[.]",
        "[.]r12[.]",
        "^coll.*communicators",
        "^coll.*late[0-9]{7}us",
        "^coll.*[.]mixed",
        "^coll.*[.][0-9]{8}[.x]",
#endif
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        assert_listed(wanted[i]);
}

#ifdef HAVE_MPI
Test(sizes, the_usual_reductions_climb_past_64_mib)
{
    static const char *const reductions[] = {"sum", "max", "avg"};
    assert_exit(shell(CONFORM " list 'coll.allreduce.*' >names"), 0);
    for (int i = 0; i < 30; i++) {
        char filter[100];
        snprintf(filter, sizeof filter,
                 "grep -F .%s.%s. | grep %s -F .special. | cut -d. -f7 | grep -v x",
                 reductions[i % 3], types[i / 6].name, i % 2 ? "-v" : "");
        assert_octaves(filter, 4, 26 - types[i / 6].size_octave);
    }
    assert_listed("unchecked.*calls33.*late1100000us");
    assert_listed("[.]r6[.]");
    assert_listed("[.]r9[.]");
    assert_listed("[.]r12[.]");
}

/* Each rank of the ring once accepted another call's data, and then all waited. */
Test(sizes, a_ports_own_exchanges_can_be_in_flight_together)
{
    assert_exit(
        shell(CONFORM " run 'coll.*.queued300' --ranks 3 --port reference --repeat 2 --no-rerun"),
        0);
}
#endif
