#include "tensor_ops.h"

#include "runner/cases/goldens.h"

golden_file tensor_goldens = {.name = "tensor.safetensors"};
golden_file f8_tensor_goldens = {.name = "tensor-f8.safetensors", .edition = EDITION_1_1};

const family tensor_family = {
    .title = "tensors",
    .prefix = "tensor.",
    .goldens = (golden_file *const[]){&tensor_goldens, &f8_tensor_goldens, NULL},
    .offer = tensor_op_offer,
    .name = tensor_op_name,
    .rule = tensor_op_rule,
    .rules = tensor_op_rules,
    .operations = tensor_op_names,
    .operation_count = COUNT(tensor_op_names),
    .read = tensor_op_read,
    .write = tensor_op_write,
    .call_size = sizeof(tensor_op_call),
    .prepare = tensor_op_prepare,
    .start = tensor_op_start,
    .finish = tensor_op_finish,
    .result_kind = tensor_op_result_kind,
    .allows = tensor_op_allows,
    .conventions = tensor_op_conventions,
    .leaves_open = tensor_op_leaves_open,
    .predictor = tensor_op_predictor,
    .recipe_size = sizeof(tensor_recipe),
    .draw = tensor_op_draw,
    .widen = tensor_op_widen,
    .largest_tensor = tensor_op_largest_tensor,
    .outline = tensor_op_outline,
    .complete = tensor_op_complete,
    .name_drawn = tensor_op_name_drawn,
    .simplify = tensor_op_simplify,
    .step_count = TENSOR_OP_STEPS,
    .restate = tensor_op_restate,
    .aim = tensor_op_aim,
    .repeats = true,
};
