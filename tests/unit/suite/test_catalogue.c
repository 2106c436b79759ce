/* The tiers cover what the manual says, judged from the names of their cases. */
#include "unit/support.h"

#include "mpi/boundaries.h"

#include <stdlib.h>

/* The number of different lines that a filter makes of a list. */
static long distinct(const char *filter)
{
    const command c = shell("<names %s | sort -u | wc -l", filter);
    assert_exit(c, 0);
    return strtol(c.output, NULL, 10);
}

Test(catalogue, pooling_is_exhaustive)
{
    assert_exit(shell(CONFORM " list 'pool.*.exact.*' 'pool.*.random.*' 'pool.*.special.*' >names"),
                0);
    /* Max, avg and sum have ten types, Lp has six, and four gradients have four. */
    const int modes_by_types = 3 * 10 + 6 + 4 * 4, layouts = 2, ranks = 3, windows = 6;
    cr_assert_eq(
        distinct(
            "grep -v unpool | sed -E 's/^(([^.]*[.]){4})([0-9x]*).*[.](valid|same_upper|same_lower|"
            "pad|global|adaptive)[0-9.].*/\\1 \\4 \\3/; :a; s/( [0-9x]*)[0-9]([0-9x]*)$/\\1\\2/; "
            "ta'"),
        modes_by_types * layouts * ranks * windows);
    cr_assert_eq(distinct("grep unpool | sed -E 's/[.]to.*//; :a; s/[0-9](x*)$/\\1/; ta'"),
                 10 * layouts * ranks);
}

#ifdef HAVE_MPI

Test(catalogue, collectives_are_exhaustive)
{
    assert_exit(shell(CONFORM " list --edition 1.0 'coll.*.exact.*' 'coll.*.random.*' "
                              "'coll.*.special.*' 'coll.*.scaled.*' >names"),
                0);
    const int reductions = 4 * 5 + 8 * 8 + 3, scans = reductions - 12, moves = 13;
    const int placed = 2 * (3 * reductions + 2 * scans + 5 * moves) + 2 * moves;
    cr_assert_eq(distinct("cut -d. -f2-6"), placed * 8);
    cr_assert_eq(distinct("cut -d. -f6"), 8);
}

Test(catalogue, so_are_those_of_the_8_bit_floats)
{
    assert_exit(shell(CONFORM " list --ranks 3 'coll.*.f8e*' | grep -v '_exact\\|other-' >names"),
                0);
    const int placed = 2 * (3 * 5 + 2 * 4 + 5) + 2;
    cr_assert_eq(distinct("cut -d. -f2-5"), 2 * placed);
}

#define QUOTE(...) #__VA_ARGS__
#define TEXT(list) QUOTE(list)

Test(catalogue, the_other_axes_are_covered_pairwise)
{
    const command c =
        shell(CONFORM " list --edition 1.0 'coll.*.exact.*' 'coll.*.random.*' 'coll.*.special.*' | "
                      "awk -v edges='" TEXT(LENGTH_BOUNDARIES) "' -f '" SOURCE_DIR
                                                               "/tests/unit/suite/pairs.awk'");
    cr_assert_str_eq(c.output, "done\n", "%s", c.output);
}

Test(catalogue, the_smoke_tier_cites_every_rule_of_the_specification)
{
    const command c = shell(
        CONFORM
        " run --tier smoke --ranks 2 --json run.jsonl >/dev/null && "
        "grep -o '\"rules\":[^]]*' run.jsonl | grep -oE '[a-z]+[.][a-z0-9-]+' | sort -u >cited && "
        "grep -oE '^[|] `(type|memory|call|tensor|pool|coll)[.][a-z0-9-]+' '" SOURCE_DIR
        "/docs/spec.md' | cut -c 4- | sort | diff - cited");
    assert_exit(c, 0);
}

#endif
