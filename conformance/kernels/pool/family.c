#include "seeded.h"

#include "runner/cases/goldens.h"

static const char *const operations[] = {"pool"};

golden_file pool_goldens = {.name = "pool.safetensors"};
golden_file pool_goldens_1_1 = {.name = "pool-1.1.safetensors", .edition = EDITION_1_1};
golden_file seeded_goldens = {.name = "seeded.safetensors", .edition = EDITION_1_1};

const family pool_family = {
    .title = "pooling",
    .prefix = "pool.",
    .goldens = (golden_file *const[]){&pool_goldens, &seeded_goldens, &pool_goldens_1_1, NULL},
    .offer = pool_offer,
    .name = pool_name,
    .rule = pool_rule,
    .rules = pool_rules,
    .operations = operations,
    .operation_count = COUNT(operations),
    .read = pool_read,
    .write = pool_write,
    .call_size = sizeof(pool_call),
    .prepare = pool_prepare,
    .start = pool_start,
    .finish = pool_finish,
    .release = forget_solutions,
    .result_kind = pool_result_kind,
    .allows = pool_allows,
    .conventions = pool_conventions,
    .leaves_open = pool_leaves_open,
    .bound = pool_bound,
    .order_rule = RULE_POOL_ACCURACY,
    .predictor = pool_predictor,
    .recipe_size = sizeof(pool_recipe),
    .draw = pool_draw,
    .widen = pool_widen,
    .largest_tensor = pool_largest_tensor,
    .outline = pool_outline,
    .complete = pool_complete,
    .name_drawn = pool_name_drawn,
    .simplify = pool_simplify,
    .step_count = POOL_STEPS,
    .restate = pool_restate,
    .aim = pool_aim,
    .leap = pool_leap,
};
