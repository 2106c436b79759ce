/* The guards on the project's own structure can fail. */
#include "unit/support.h"

/* Compiles a file against the public headers in ./tensor, with only the flags of a default build.
 */
static command compile(const char *source)
{
    return shell("cc -fsyntax-only -D_GNU_SOURCE -Werror=switch -I. -I'" BUILD_DIR
                 "' -I'" SOURCE_DIR "/lib' -I'" SOURCE_DIR "/conformance' '" SOURCE_DIR "/%s'",
                 source);
}

Test(structure, a_new_type_does_not_compile_until_both_tables_have_it)
{
    static const char *const sources[] = {"lib/core/dtype.c", "conformance/base/dtype.c"};
    assert_exit(shell("grep -q '^WARNING_CFLAGS.*-Werror=switch' '" BUILD_DIR
                      "/Makefile' && mkdir tensor && cp '" SOURCE_DIR
                      "'/lib/include/tensor/*.h tensor"),
                0);
    for (int i = 0; i < 2; i++)
        assert_exit(compile(sources[i]), 0);
    assert_exit(shell("sed -i 's/^} tensor_dtype;/, TENSOR_ADDED } tensor_dtype;/' tensor/port.h"),
                0);
    for (int i = 0; i < 2; i++) {
        const command c = compile(sources[i]);
        cr_assert_neq(c.status, 0, "%s", sources[i]);
        assert_contains(c.output, "TENSOR_ADDED");
    }
}

static command check_tree(const char *change)
{
    return shell("rm -rf tree && mkdir tree && cd tree && mkdir -p lib/core conformance/base "
                 "conformance/runner conformance/mpi && touch lib/core/a.h conformance/base/a.h "
                 "conformance/mpi/a.h && echo '#include \"base/a.h\"' >conformance/runner/a.h && "
                 "%s && python3 '" SOURCE_DIR "/scripts/check_structure.py' .",
                 change);
}

Test(structure, lint_refuses_an_include_that_points_up_and_a_crowded_folder)
{
    if (shell("command -v python3").status)
        cr_skip_test("there is no python3");
    static const char *const changes[][2] = {
        {"echo '#include \"mpi/a.h\"' >conformance/runner/b.c", "conformance/runner/b.c:1: "},
        {"echo '#include \"../runner/a.h\"' >conformance/base/b.c", "not in a folder below"},
        {"echo '# include <core/a.h>' >conformance/mpi/b.c", "lib/core/a.h is not"},
        {"mkdir lib/new && touch lib/new/a.c", "lib/new: add this folder"},
        {"(cd lib/core && seq -f %g.c 20 | xargs touch)", "lib/core: it has 21 source files"},
    };
    assert_exit(check_tree("true"), 0);
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        const command c = check_tree(changes[i][0]);
        assert_exit(c, 1);
        assert_contains(c.output, changes[i][1]);
    }
}
