#include "collective.h"

#include "runner/cases/goldens.h"
#include "runner/judge/compare.h"
#ifdef HAVE_MPI
#include "call.h"
#endif

golden_file collective_goldens = {.name = "collectives.safetensors"};
golden_file exact_goldens = {.name = "exact.safetensors", .edition = EDITION_1_1};
golden_file f8_collective_goldens = {.name = "collectives-f8.safetensors", .edition = EDITION_1_1};
golden_file f8_exact_goldens = {.name = "exact-f8.safetensors", .edition = EDITION_1_1};

const family collective_family = {
    .title = "collectives",
    .uses_ranks = true,
    .prefix = "coll.",
    .goldens = (golden_file *const[]){&collective_goldens, &exact_goldens, &f8_collective_goldens,
                                      &f8_exact_goldens, NULL},
#ifdef HAVE_MPI
    .offer = coll_offer,
    .call_size = sizeof(coll_call),
    .prepare = coll_prepare,
    .start = coll_start,
    .finish = coll_finish,
    .release = coll_release,
#endif
    .name = coll_name,
    .rule = coll_rule,
    .rules = coll_rules,
    .operations = op_names,
    .operation_count = OP_COUNT,
    .read = coll_read,
    .write = coll_write,
    .result_kind = coll_result_kind,
    .allows = allows_either_zero,
    .conventions = coll_conventions,
    .leaves_open = coll_leaves_open,
    .bound = coll_bound,
    .has_reference_order = true,
    .predictor = coll_predictor,
    .recipe_size = sizeof(coll_recipe),
    .draw = coll_draw,
    .outline = coll_outline,
    .complete = coll_complete,
    .name_drawn = coll_name_drawn,
    .simplify = coll_simplify,
    .step_count = COLL_STEPS,
    .restate = coll_restate,
    .aim = coll_aim,
    .leap = coll_leap,
    .repeats = true,
    .widen = coll_widen,
    .largest_tensor = coll_largest_tensor,
};
