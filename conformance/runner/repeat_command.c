/* The shell command that runs one case again. */
#include "recipe.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void put_word(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/=";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    putc('\'', out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            putc(*word, out);
    putc('\'', out);
}

static void put_option(FILE *out, const char *name, const char *value)
{
    if (!value)
        return;
    fprintf(out, " --%s ", name);
    put_word(out, value);
}

/* A pattern for just this name. A control character cannot be shown, so any character stands in. */
static void put_pattern(FILE *out, const char *name)
{
    char pattern[2 * NAME_SIZE] = "";
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            append(pattern, sizeof pattern, "?");
        else
            append(pattern, sizeof pattern, "%s%c",
                   strchr("*?[\\", *c) || (c == name && *c == '-') ? "\\" : "", *c);
    put_word(out, pattern);
}

static void put_port(FILE *out)
{
    if (strcmp(options.port, "cpu") != 0)
        put_option(out, "port", options.port);
    for (int i = 0; i < options.port_option_count; i++) {
        char *pair =
            format_text("%s=%s", options.port_options[i].key, options.port_options[i].value);
        put_option(out, "port-option", pair);
        free(pair);
    }
    if (options.device >= 0)
        fprintf(out, " --device %d", options.device);
}

char *repeat_command(const test_case *c)
{
    static const char *const variables[] = {"TENSOR_ISA", "TENSOR_THREADS", "TENSOR_TRANSPORT",
                                            "TENSOR_PROGRESS", "TENSOR_GOLDENS"};
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        die("out of memory for a command");
    for (int i = 0; i < COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value) {
            fprintf(out, "%s=", variables[i]);
            put_word(out, value);
            putc(' ', out);
        }
    }
    put_word(out, options.argv[0]);
    fputs(c->name ? " run " : " run", out);
    if (c->name)
        put_pattern(out, c->name);
    if (c->name && options.random)
        fprintf(out, " --random 1 --seed %" PRIu64, seed_in_name(c->name));
    put_option(out, "cases", options.cases);
    put_option(out, "tier", c->tier == TIER_FULL ? tier_names[TIER_FULL] : NULL);
    if (c->ranks)
        fprintf(out, " --ranks %d", c->ranks);
    put_port(out);
    put_option(out, "launcher", options.launcher);
    put_option(out, "require", c->name && matches_any(&options.required, c->name) ? "*" : NULL);
    if (options.exact)
        fputs(" --exact", out);
    if (options.repeat > 1)
        fprintf(out, " --repeat %d", options.repeat);
    if (options.timeout != DEFAULT_TIMEOUT)
        fprintf(out, " --timeout %g", options.timeout);
    fclose(out);
    return text;
}
