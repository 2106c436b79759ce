/* The pooling family: the four modes, their gradients, and unpool. */
#ifndef CONFORM_POOL_POOL_H
#define CONFORM_POOL_POOL_H

#include "planes.h"
#include "reference/reference.h"
#include "runner/cases/case_list.h"
#include "runner/judge/buffer.h"
#include "runner/random/recipe.h"

#include <tensor/pool.h>

extern const family pool_family;
extern struct golden_file pool_goldens, pool_goldens_1_1, seeded_goldens;

/* What a case's name and the key "mode" call the operation. */
typedef enum pool_mode {
    MODE_MAX,
    MODE_AVG,
    MODE_SUM,
    MODE_LP,
    MODE_MAX_BACKWARD,
    MODE_AVG_BACKWARD,
    MODE_SUM_BACKWARD,
    MODE_LP_BACKWARD,
    MODE_UNPOOL,
    MODE_COUNT
} pool_mode;

extern const char *const mode_names[];
extern const char *const layout_names[2];
extern const char *const padding_names[3];

static const pool_mode modes_1_0[] = {MODE_MAX,          MODE_AVG,          MODE_SUM,
                                      MODE_LP,           MODE_MAX_BACKWARD, MODE_AVG_BACKWARD,
                                      MODE_SUM_BACKWARD, MODE_LP_BACKWARD,  MODE_UNPOOL};
static const tensor_dtype poolable_1_0[] = {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64,
                                            TENSOR_I8,  TENSOR_U8,   TENSOR_I32};
static const tensor_dtype poolable_1_1[] = {TENSOR_F8E4M3, TENSOR_F8E5M2, TENSOR_I16};
static const tensor_layout layouts_1_0[] = {TENSOR_CHANNELS_FIRST, TENSOR_CHANNELS_LAST};

/* A gradient's input is the forward input, which may have only a shape. */
typedef struct pool_problem {
    problem base;
    pool_mode mode; /* The pass and pool.mode follow from it. */
    tensor_port_pool_pass pass;
    tensor_pool_options pool;
    sample grad_output, indices, expect_indices;
    sample known_indices; /* If present, those that the port has to find for itself. */
} pool_problem;

typedef struct pool_call {
    const pool_problem *p;
    buffer input, grad_output, indices, output, found;
    tensor_t *own_indices; /* Those that the port found on its way to the gradient of max. */
} pool_call;

/* The shape is batch, channels and the spatial axes, in either layout. With `variant`, max gives
 * indices, and a gradient goes without the forward input. */
typedef struct pool_recipe {
    recipe base;
    pool_problem call; /* Without its tensors. */
} pool_recipe;

enum { POOL_STEPS = 7 * TENSOR_MAX_SPATIAL + 9 };

static inline const pool_problem *as_pool(const problem *base)
{
    return (const pool_problem *)base;
}

/* An option's value, or `otherwise` if it was left to the library. */
static inline int64_t given_or(int64_t value, int64_t otherwise)
{
    return value == TENSOR_AUTO ? otherwise : value;
}

/* ---- problem.c ---- */

pool_problem pool_problem_new(pool_mode mode, tensor_dtype dtype);
void set_pool_mode(pool_problem *p, pool_mode mode);
/* Whether it is an integer average whose output has a scale or a zero point of its own. */
bool requantises(const pool_problem *p);
/* A case's name, up to its kind of data. */
void name_pool_problem(const pool_problem *p, char *name, size_t size);
/* The field that follows that for a variant: see pool_recipe. */
const char *variant_field(const pool_problem *p);
/* Whether any case of the mode may be selected. */
bool may_offer_mode(const case_list *list, pool_mode mode);

/* ---- keys.c ---- */

/* The keys that say how to pool, which the goldens use too. */
void read_pool_options(struct reader *r, pool_problem *p);
/* The same without the mode and the layout. */
void read_window_options(struct reader *r, tensor_pool_options *o);
extents take_extents(struct reader *r, const char *key);

/* ---- model.c: the problem as the reference sees it ---- */

/* Returns whether the windows are legal. The task refers to the problem's samples. */
bool pool_task_of(const pool_problem *p, pool_task *task);
/* At least as many as the input cells of any of its windows. */
int64_t widest_window(const tensor_port_pool *r);
/* Fills a sample that has only its shape with the task's result, or with its indices. */
void answer_pool(const pool_task *task, sample *result, bool of_indices);

/* ---- extremes.c, accuracy.c and seeded_cases.c ---- */

void offer_pool_extremes(case_list *list);
void offer_vast_planes(case_list *list);
void offer_pool_accuracy(case_list *list);
void offer_seeded_cases(case_list *list);

/* ---- The entries of the family's table ---- */

void pool_offer(case_list *list);
void pool_name(const problem *base, char *name, size_t size);
rule pool_rule(const problem *base);
rule_set pool_rules(const problem *base);
convention_set pool_conventions(const problem *base, const sample *expected);
bool pool_allows(const struct comparison *c, const struct difference *d);
bool pool_leaves_open(const struct comparison *c, const struct difference *d);
result_kind pool_result_kind(const problem *base);
problem *pool_read(struct reader *r, int op);
void pool_write(struct json_t *entry, const problem *base);
void pool_prepare(void *call, const problem *base, const sequence *s, int place, outcome *o);
void pool_start(void *call, outcome *o);
void pool_finish(void *call, outcome *o);
struct bound pool_bound(const problem *base, int rank, int64_t index, const criteria *by,
                        bool any_order);
struct predictor pool_predictor(const problem *base, int rank, const sample *expected);
void pool_draw(recipe *base, uint64_t *hash);
void pool_widen(recipe *base, uint64_t *hash, bool is_large);
int64_t pool_largest_tensor(const recipe *base, const problem *outline);
problem *pool_outline(const recipe *base);
void pool_complete(const recipe *base, problem *outline, int rank);
void pool_name_drawn(const recipe *r, const problem *base, char *name, size_t size);
bool pool_simplify(recipe *base, int step);
bool pool_restate(recipe *base, struct source *kept, const problem *given);
void pool_aim(recipe *base, int rank, const int64_t *coordinate);
void pool_leap(recipe *base, uint64_t *hash);

#endif
