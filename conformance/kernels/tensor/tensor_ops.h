/* The tensor family: copy, fill, divide and scale, and scenarios of views and resizing. */
#ifndef CONFORM_TENSOR_TENSOR_OPS_H
#define CONFORM_TENSOR_TENSOR_OPS_H

#include "reference/reference.h"
#include "runner/cases/case_list.h"
#include "runner/judge/buffer.h"
#include "runner/random/recipe.h"

extern const family tensor_family;
extern struct golden_file tensor_goldens, f8_tensor_goldens;

extern const char *const tensor_op_names[4]; /* By tensor_port_elementwise_op. */

/* Which side of a copy is on the port's device. */
typedef enum copy_path {
    COPY_WITHIN,
    COPY_UPLOAD,
    COPY_DOWNLOAD,
    COPY_PEER,
    COPY_PATH_COUNT
} copy_path;

extern const char *const copy_path_names[];

static const copy_path copy_paths_1_0[] = {COPY_WITHIN, COPY_UPLOAD, COPY_DOWNLOAD, COPY_PEER};

typedef struct tensor_problem {
    problem base;
    tensor_port_elementwise_op op;
    tensor_dtype to; /* The result's type, which only a copy changes. */
    copy_path path;
    const memory_kind
        *source; /* If set, the source's kind, and base.memory is the destination's. */
    bool nonblocking;
    int64_t divisor;
    double factor;
    sample fill; /* The value to fill with, as f64 or i64. */
} tensor_problem;

typedef struct tensor_op_call {
    const tensor_problem *p;
    buffer input, output;
    tensor_event *event; /* Of a copy that is under way. */
} tensor_op_call;

/* With `variant`, a fill's value is an integer. */
typedef struct tensor_recipe {
    recipe base;
    tensor_problem call; /* Without its tensors. */
} tensor_recipe;

enum { TENSOR_OP_STEPS = TENSOR_MAX_DIMS + 2 };

static inline const tensor_problem *as_tensor_op(const problem *base)
{
    return (const tensor_problem *)base;
}

/* problem.c */
tensor_problem tensor_problem_new(tensor_port_elementwise_op op, tensor_dtype dtype);
/* model.c: fills a sample that has only its shape with the reference's result. */
void answer_tensor_op(const tensor_problem *p, sample *result);
/* scenarios.c */
void offer_tensor_scenarios(case_list *list);

/* ---- The entries of the family's table ---- */

void tensor_op_offer(case_list *list);
void tensor_op_name(const problem *base, char *name, size_t size);
rule tensor_op_rule(const problem *base);
rule_set tensor_op_rules(const problem *base);
convention_set tensor_op_conventions(const problem *base, const sample *expected);
bool tensor_op_leaves_open(const struct comparison *c, const struct difference *d);
result_kind tensor_op_result_kind(const problem *base);
problem *tensor_op_read(struct reader *r, int op);
void tensor_op_write(struct json_t *entry, const problem *base);
void tensor_op_prepare(void *call, const problem *base, const sequence *s, int place, outcome *o);
void tensor_op_start(void *call, outcome *o);
void tensor_op_finish(void *call, outcome *o);
struct predictor tensor_op_predictor(const problem *base, int rank, const sample *expected);
void tensor_op_draw(recipe *base, uint64_t *hash);
void tensor_op_widen(recipe *base, uint64_t *hash, bool is_large);
int64_t tensor_op_largest_tensor(const recipe *base, const problem *outline);
problem *tensor_op_outline(const recipe *base);
void tensor_op_complete(const recipe *base, problem *outline, int rank);
void tensor_op_name_drawn(const recipe *r, const problem *base, char *name, size_t size);
bool tensor_op_simplify(recipe *base, int step);
bool tensor_op_restate(recipe *base, struct source *kept, const problem *given);
void tensor_op_aim(recipe *base, int rank, const int64_t *coordinate);
bool tensor_op_allows(const struct comparison *c, const struct difference *d);

#endif
