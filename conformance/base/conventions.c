#include "conventions.h"

#include "files.h"
#include "util.h"

#include <stdlib.h>
#include <string.h>
#include <tensor/tensor.h>
#include <unistd.h>

#define MAX_FILE_BYTES ((size_t)1 << 20)

#define CONVENTION_ROW(id, key, ...) {key, {__VA_ARGS__}},
const convention_row convention_table[CONVENTION_COUNT] = {CONVENTION_LIST(CONVENTION_ROW)};

#define CHOICE_NAME(id, name) name,
const char *const choice_names[CHOICE_COUNT] = {"", CHOICE_LIST(CHOICE_NAME)};

void list_conventions(const conventions *c, void (*put)(const char *line, void *context),
                      void *context)
{
    char line[100];
    for (int i = 0; i < CONVENTION_COUNT; i++) {
        snprintf(line, sizeof line, "%s = %s", convention_table[i].key, choice_names[c->of[i]]);
        if (c->of[i])
            put(line, context);
    }
    for (int i = 0; i < c->accumulator_count; i++) {
        const accumulator_rule *a = &c->accumulators[i];
        snprintf(line, sizeof line, "accumulator.%s%s%s = %s", a->scope, *a->scope ? "." : "",
                 tensor_dtype_name(a->dtype), tensor_dtype_name(a->accumulator));
        put(line, context);
    }
}

bool fixes_result(convention_choice choice)
{
    return choice && choice != ANY && choice != UNSPECIFIED && choice != FLUSHED && choice != RAW &&
           choice != THROUGH_F32 && choice != RECIPROCAL && choice != PLAIN && choice != ROUNDED &&
           choice != TWICE && choice != PREMULTIPLIED;
}

convention_set overflow_convention(tensor_dtype dtype)
{
    return dtype == TENSOR_F8E4M3   ? BEARS(E4M3_OVERFLOW)
           : dtype == TENSOR_F8E5M2 ? BEARS(E5M2_OVERFLOW)
                                    : 0;
}

bool saturates_floats(const conventions *c, tensor_dtype dtype)
{
    return overflow_convention(dtype) && c->of[__builtin_ctz(overflow_convention(dtype))];
}

bool declares_any(const conventions *c)
{
    static const unsigned char none[CONVENTION_COUNT];
    return c->accumulator_count || memcmp(c->of, none, sizeof none) != 0;
}

conventions fixing_conventions(const conventions *c)
{
    conventions kept = {0};
    for (int i = 0; i < CONVENTION_COUNT; i++)
        kept.of[i] = fixes_result(c->of[i]) ? c->of[i] : BY_THE_RULES;
    return kept;
}

static bool is_in_scope(const char *name, const char *scope)
{
    const size_t length = strlen(scope);
    return !length || (strncmp(name, scope, length) == 0 && name[length] == '.');
}

tensor_dtype accumulator_for(const conventions *c, const char *name, tensor_dtype dtype,
                             tensor_dtype otherwise)
{
    const accumulator_rule *best = NULL;
    for (int i = 0; i < c->accumulator_count; i++) {
        const accumulator_rule *a = &c->accumulators[i];
        if (a->dtype == dtype && is_in_scope(name, a->scope) &&
            (!best || strlen(a->scope) > strlen(best->scope)))
            best = a;
    }
    return best ? best->accumulator : otherwise;
}

/* ---- Profiles ---- */

EMBED_TEXT(pytorch_profile, "ports/pytorch.profile");
EMBED_TEXT(onnx_profile, "ports/onnx.profile");
EMBED_TEXT(tosa_profile, "ports/tosa.profile");
EMBED_TEXT(mpi_profile, "ports/mpi.profile");
EMBED_TEXT(nccl_profile, "ports/nccl.profile");

static const char *const profile_names[] = {"pytorch", "onnx", "tosa", "mpi", "nccl", "none"};
static const char *const profile_texts[] = {pytorch_profile, onnx_profile, tosa_profile,
                                            mpi_profile,     nccl_profile, ""};

/* The families and the operations that add up floats. */
static const char *const scopes[] = {"",
                                     "pool",
                                     "pool.avg",
                                     "pool.sum",
                                     "pool.lp",
                                     "pool.max_backward",
                                     "pool.avg_backward",
                                     "pool.sum_backward",
                                     "pool.lp_backward",
                                     "coll",
                                     "coll.reduce",
                                     "coll.allreduce",
                                     "coll.scan",
                                     "coll.exscan",
                                     "coll.reduce_scatter"};

typedef struct profile_reader {
    text_file file;
    conventions read;
    accumulator_rule *accumulators;
    bool given[CONVENTION_COUNT];
} profile_reader;

bool is_built_in_profile(const char *name)
{
    return find_word(name, profile_names, COUNT(profile_names)) >= 0;
}

/* `others` ends the list in a message. */
static int choose(const profile_reader *r, const char *word, const char *const *words, int count,
                  const char *others)
{
    const int found = find_word(word, words, count);
    char list[1024] = "";
    for (int i = 0; i < count; i++)
        append(list, sizeof list, "%s%s", *list ? ", " : "", words[i]);
    if (found < 0)
        die("%s:%d: \"%.100s\" is not one of: %s%s", r->file.path, r->file.line, word, list,
            others);
    return found;
}

static tensor_dtype choose_float(const profile_reader *r, const char *word)
{
    const char *names[COUNT(declared_dtypes)];
    for (int i = 0; i < COUNT(names); i++)
        names[i] = tensor_dtype_name(declared_dtypes[i]);
    return declared_dtypes[choose(r, word, names, COUNT(names), "")];
}

static _Noreturn void die_of_repeat(const profile_reader *r)
{
    die("%s:%d: an earlier line has the same key", r->file.path, r->file.line);
}

/* `rest` is "SCOPE.TYPE" or "TYPE". */
static void read_accumulator(profile_reader *r, char *rest, const char *value)
{
    char *dot = strrchr(rest, '.');
    accumulator_rule a = {.dtype = choose_float(r, dot ? dot + 1 : rest),
                          .accumulator = choose_float(r, value)};
    *(dot ? dot : rest) = '\0';
    snprintf(a.scope, sizeof a.scope, "%s", scopes[choose(r, rest, scopes, COUNT(scopes), "")]);
    for (int i = 0; i < r->read.accumulator_count; i++)
        if (r->accumulators[i].dtype == a.dtype && strcmp(r->accumulators[i].scope, a.scope) == 0)
            die_of_repeat(r);
    r->accumulators = reallocate(r->accumulators, (r->read.accumulator_count + 1) * sizeof a);
    r->accumulators[r->read.accumulator_count++] = a;
}

static void read_convention(profile_reader *r, const char *key, const char *value)
{
    const char *words[CONVENTION_COUNT];
    for (int i = 0; i < CONVENTION_COUNT; i++)
        words[i] = convention_table[i].key;
    const int id = choose(r, key, words, CONVENTION_COUNT, ", accumulator.[SCOPE.]TYPE");
    const convention_choice *choices = convention_table[id].choices;
    int count = 0;
    for (; choices[count]; count++)
        words[count] = choice_names[choices[count]];
    const int place = choose(r, value, words, count, "");
    if (r->given[id])
        die_of_repeat(r);
    r->given[id] = true;
    r->read.of[id] = place ? choices[place] : BY_THE_RULES;
}

conventions load_profile(const char *name)
{
    static const char accumulator[] = "accumulator.";
    const int found = find_word(name, profile_names, COUNT(profile_names));
    if (found < 0 && access(name, F_OK))
        die("--profile: \"%s\" is not pytorch, onnx, tosa, mpi, nccl or none, and not a file",
            name);
    size_t size = found < 0 ? 0 : strlen(profile_texts[found]);
    char *text = found < 0 ? read_file(name, MAX_FILE_BYTES, &size)
                           : format_text("%s", profile_texts[found]);
    profile_reader r = {.file = text_file_of(name, text, size)};
    for (char *line; (line = next_line(&r.file));) {
        line[strcspn(line, "#")] = '\0';
        char *value = line, *key = without_spaces(strsep(&value, "="));
        if (!value)
            die("%s:%d: \"%.100s\" is not KEY = CHOICE", name, r.file.line, key);
        if (strncasecmp(key, accumulator, strlen(accumulator)) == 0)
            read_accumulator(&r, key + strlen(accumulator), without_spaces(value));
        else
            read_convention(&r, key, without_spaces(value));
    }
    free(text);
    r.read.accumulators = r.accumulators;
    return r.read;
}
