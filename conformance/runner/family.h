/* A family is a set of related operations, with all that the suite knows about them. The runner
 * knows a family only through this table. An entry may be null only where its comment says so.
 * Problems and their samples are in scratch. */
#ifndef CONFORM_FAMILY_H
#define CONFORM_FAMILY_H

#include "criteria.h"
#include "outcome.h"
#include "problem.h"
#include "sequence.h"

/* The runner's parts define these. */
struct bound;       /* judge/bound.h */
struct case_list;   /* cases/case_list.h */
struct comparison;  /* judge/compare.h */
struct difference;  /* judge/compare.h */
struct golden_file; /* cases/goldens.h */
struct json_t;
struct predictor; /* judge/diagnosis.h */
struct reader;    /* cases/reader.h */
struct recipe;    /* random/recipe.h */
struct source;    /* random/source.h */

typedef enum result_kind {
    RESULT_MOVED,  /* The bits of the input, unchanged. */
    RESULT_EXACT,  /* Computed, with one right value. */
    RESULT_BOUNDED /* A rounded sum or product, which is right within a bound. */
} result_kind;

typedef struct family {
    const char *title;  /* For a heading, in lower case. */
    const char *prefix; /* Of its built-in cases' names, such as "pool.". */
    bool uses_ranks;    /* Its cases run at each rank count, on a port that has collectives. */

    /* ---- Cases ---- */

    struct golden_file *const *goldens; /* Ended by null. */
    /* Offers the built-in cases that list->edition added. Null if this build has none. */
    void (*offer)(struct case_list *list);
    /* How a built-in case's name starts: the family, the operation, and then or later the type. */
    void (*name)(const problem *p, char *name, size_t size);
    /* The rule that a wrong value breaks, and the others that a legal call tests. */
    rule (*rule)(const problem *p);
    rule_set (*rules)(const problem *p);

    /* ---- Case files ---- */

    const char *const *operations; /* The values of the key "op" that are this family's. */
    int operation_count;
    /* Reads the keys of a case whose "op" is operations[op], and rejects any others. */
    problem *(*read)(struct reader *r, int op);
    /* Adds the keys that `read` takes. */
    void (*write)(struct json_t *entry, const problem *p);

    /* ---- Running ---- */

    /* A call on the open port has three steps, so that several can be under way at once. `call` is
     * `call_size` zeroed bytes of scratch. All three are null if this build cannot make it. */
    size_t call_size;
    /* Puts the tensors in place, for call number `place` of a round. */
    void (*prepare)(void *call, const problem *p, const sequence *s, int place, outcome *o);
    /* Calls the library. It may run on any thread, so it uses no scratch and judges no tensor. */
    void (*start)(void *call, outcome *o);
    /* Waits for the call, judges it and frees its tensors. */
    void (*finish)(void *call, outcome *o);
    /* Frees what cases share. Every rank calls it at the same point. May be null. */
    void (*release)(void);

    /* ---- Judging ---- */

    result_kind (*result_kind)(const problem *p);
    /* Whether an exact result may differ in this way, beyond what is allowed to every family. */
    bool (*allows)(const struct comparison *c, const struct difference *d);
    /* The conventions that may change `expected`, which is one of the problem's outputs. */
    convention_set (*conventions)(const problem *p, const sample *expected);
    /* Whether a declared convention leaves this element open, and allows the actual value. */
    bool (*leaves_open)(const struct comparison *c, const struct difference *d);
    /* The bound on one element of the result on `rank`. Unless `any_order`, sums are held to
     * `order_rule`. Null if no result is bounded. */
    struct bound (*bound)(const problem *p, int rank, int64_t index, const criteria *c,
                          bool any_order);
    rule order_rule;          /* One that limits the order of sums, or NO_RULE. */
    bool has_reference_order; /* --exact demands that order's bits. */
    /* How the reference computes `expected`, which is one of the problem's outputs on `rank`. */
    struct predictor (*predictor)(const problem *p, int rank, const sample *expected);

    /* ---- Random cases. All may be null if draw_family() never chooses the family. ---- */

    size_t recipe_size; /* Of its own recipe, whose first member is the runner's. */
    /* Fills in the shape and the family's own members, so that the call is legal. */
    void (*draw)(struct recipe *r, uint64_t *hash);
    /* The problem, with only the shapes of its inputs. Null if the call is not legal. */
    problem *(*outline)(const struct recipe *r);
    /* Gives an outline its data, and the reference's answer for `rank`, or for all if that is -1.
     */
    void (*complete)(const struct recipe *r, problem *p, int rank);
    /* A random case's name, up to its kind of memory. */
    void (*name_drawn)(const struct recipe *r, const problem *p, char *name, size_t size);
    /* Takes one of `step_count` steps towards a simpler case. Returns whether the step applied. */
    bool (*simplify)(struct recipe *r, int step);
    int step_count;
    /* Makes a drawn recipe one that edition 1.1 could draw, and large if it says so. */
    void (*widen)(struct recipe *r, uint64_t *hash, bool is_large);
    /* The bytes of the largest input or output of the recipe's outline. */
    int64_t (*largest_tensor)(const struct recipe *r, const problem *outline);

    /* ---- Shrinking ---- */

    /* Like `draw`, but from a problem, whose tensors it keeps. False if the call is not legal. */
    bool (*restate)(struct recipe *r, struct source *kept, const problem *p);
    /* Sets the recipe's focus from a wrong element of the result on `rank`. */
    void (*aim)(struct recipe *r, int rank, const int64_t *coordinate);
    /* The family's share of a leap, which comes before the crops. May be null. */
    void (*leap)(struct recipe *r, uint64_t *hash);
    bool repeats; /* A result repeats if the inputs do, so a recipe may have a period. */
} family;

/* The program that links the runner defines these two. */

/* In the order of their cases, and ended by null. */
extern const family *const families[];
/* Chooses the family of a random case. Without `has_ranks`, it is one that uses none. */
const family *draw_family(uint64_t *hash, bool has_ranks);

#endif
