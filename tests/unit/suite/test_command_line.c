/* Usage, selection, and the golden files. */
#include "unit/support.h"

Test(command_line, bad_usage_is_named)
{
    static const char *const rows[][2] = {
        {"", "give a command"},
        {"walk", "\"walk\" is not list, run, soak, probe"},
        {"run --nonsense", "--nonsense is not an option"},
        {"run --tier", "--tier needs a value"},
        {"run --tier huge", "\"huge\" is not smoke"},
        {"run --ranks 1,,2", "--ranks: \"\" is not a whole number"},
        {"run --ranks 0", "from 1 to 65536"},
        {"run --shard 3", "not I/N"},
        {"run --shard 3/2", "from 1 to 2"},
        {"run --timeout nan", "seconds above 0"},
        {"run --repeat 1x", "--repeat: \"1x\""},
        {"run --port-option x", "not KEY=VALUE"},
        {"run --json ''", "empty"},
        {"run --resume", "needs --json"},
        {"list --exact", "--exact does not apply to list"},
        {"list nothing", "no case matches"},
        {"run --tier smoke -- --nothing", "no case matches"},
        {"run --tier smoke --port none", "no port named \"none\""},
        {"run --tier smoke --device 7", "no device 7"},
        {"run --tier smoke --port-option colour=red", "colour"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const command c = shell(CONFORM " %s", rows[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, rows[i][1]);
    }
}

Test(command_line, the_manual_has_every_option)
{
    assert_contains(shell(CONFORM " --version").output, PACKAGE_VERSION);
    const command c = shell(
        CONFORM " run --help | grep -o '^  --[a-z-]*' >flags && [ $(wc -l <flags) -gt 20 ] && "
                "tr -d '\\\\' <'" SOURCE_DIR "/docs/tensor-conform.1' >page && "
                "while read -r flag; do grep -q -e \"$flag\" page || echo $flag; done <flags");
    assert_exit(c, 0);
    cr_assert_str_empty(c.output, "%s", c.output);
}

Test(command_line, shards_and_shuffles_keep_the_cases)
{
#define LIST CONFORM " list --tier smoke "
    assert_exit(shell(LIST ">plain && sort plain >all && [ -z \"$(uniq -d all)\" ]"), 0);
    assert_exit(shell("for i in 1 2 3; do " LIST "--shard $i/3; done | sort | cmp - all"), 0);
    assert_exit(shell(LIST "--shuffle 1 >mixed && ! cmp -s mixed plain && sort mixed | cmp - all"),
                0);
    assert_exit(shell(LIST "--shuffle 1 | cmp - mixed"), 0);
}

Test(command_line, a_flawed_golden_is_named)
{
    static const char *const rows[][2] = {
        {"rm tensor.safetensors", "tensor.safetensors: No such file"},
        {"truncate -s -1 pool.safetensors", "pool.safetensors: has "},
        {"printf XY | dd of=collectives.safetensors bs=1 seek=4000000 conv=notrunc 2>/dev/null",
         "collectives.safetensors: altered"},
        {"rm manifest.json", "manifest.json: No such file"},
        {"truncate -s 99 manifest.json", "manifest.json: not a manifest"},
        {"sed -i 's/version\": 1/version\": 2/' manifest.json", "manifest.json: format version 2"},
        {"sed -i s/pool/loop/ manifest.json", "pool.safetensors: manifest.json gives no size"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const command c =
            shell("cp -f '" SOURCE_DIR
                  "'/golden/data/* . && chmod u+w * && %s && TENSOR_GOLDENS=. " CONFORM
                  " run 'tensor.new.*'",
                  rows[i][0]);
        assert_exit(c, 2);
        assert_contains(c.output, rows[i][1]);
    }
}
