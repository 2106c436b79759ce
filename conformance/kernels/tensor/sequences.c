/* Tensor cases that make several calls, each with new data. They alternate between two rows. */
#include "rows.h"

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    tensor_row row = ((const tensor_row *)c->row)[kind_of_call(&c->sequence, c->step)];
    row.turn = c->step;
    const tensor_problem p = tensor_row_problem(&row);
    return scratch_copy(&p, sizeof p);
}

static void offer_in(case_list *list, tensor_row a, tensor_row b, sequence s, const char *label,
                     tier t)
{
    char name[NAME_SIZE];
    name_tensor_row(&a, name, sizeof name);
    append(name, sizeof name, ".%s", label);
    append_sequence(name, sizeof name, &s);
    const tensor_row rows[] = {a, b};
    const tensor_problem first = tensor_row_problem(&a), second = tensor_row_problem(&b);
    offer_case(list,
               (test_case){.name = name,
                           .tier = t,
                           .bytes = larger(problem_bytes(&first.base), problem_bytes(&second.base)),
                           .sequence = s,
                           .build = build,
                           .row = rows},
               sizeof rows);
}

static void offer(case_list *list, tensor_row a, tensor_row b, sequence s, const char *label)
{
    offer_in(list, a, b, s, label, TIER_STANDARD);
}

static tensor_row sized(tensor_row row, int64_t rows, int64_t columns)
{
    row.shape = (row_shape){2, {rows, columns}};
    return row;
}

static tensor_row placed(tensor_row row, memory_kind memory)
{
    row.memory = memory;
    return row;
}

/* ---- Neighbours, which a cache of plans could confuse ---- */

static void offer_neighbours(case_list *list, tensor_row a, tensor_row b, const char *label)
{
    offer(list, sized(a, 9, 35), sized(b, 9, 35), in_turn(WARMED_NEIGHBOURS), label);
    offer(list, sized(a, 131, 259), sized(b, 131, 259), in_turn(4), label);
}

static void offer_other_arguments(case_list *list)
{
    static const tensor_dtype twins_1_1[][2] = {{TENSOR_F32, TENSOR_I32},
                                                {TENSOR_F16, TENSOR_BF16},
                                                {TENSOR_I8, TENSOR_U8},
                                                {TENSOR_F32, TENSOR_F64},
                                                {TENSOR_F8E4M3, TENSOR_F8E5M2}};
    const tensor_port_elementwise_op divide = TENSOR_PORT_DIVIDE, scale = TENSOR_PORT_SCALE;
    for (int i = 0; i < COUNT(twins_1_1); i++) {
        const tensor_dtype a = twins_1_1[i][0], b = twins_1_1[i][1];
        char label[32];
        snprintf(label, sizeof label, "other-type-%s", tensor_dtype_name(b));
        offer_neighbours(list, copy_row(a, TENSOR_F64), copy_row(b, TENSOR_F64), label);
        offer_neighbours(list, copy_row(TENSOR_F32, a), copy_row(TENSOR_F32, b), label);
        offer_neighbours(list, fill_row(a), fill_row(b), label);
        offer_neighbours(list, arithmetic_row(divide, a, 3), arithmetic_row(divide, b, 3), label);
        offer_neighbours(list, arithmetic_row(divide, a, 3), arithmetic_row(divide, a, 7),
                         "other-divisor");
        if (!is_float(a))
            continue;
        offer_neighbours(list, arithmetic_row(scale, a, 0.1), arithmetic_row(scale, a, -3.7),
                         "other-factor");
        offer_neighbours(list, arithmetic_row(scale, a, 0.1), arithmetic_row(divide, a, 3),
                         "other-operation");
    }
}

static void offer_other_tensors(case_list *list, tensor_row row)
{
    offer(list, sized(row, 9, 35), sized(row, 10, 35), in_turn(4), "other-rows");
    offer(list, sized(row, 9, 35), sized(row, 9, 36), in_turn(4), "other-columns");
    offer_neighbours(list, row, placed(row, MEMORY_UNALIGNED), "other-alignment");
    offer_neighbours(list, row, placed(row, MEMORY_TRANSPOSED), "other-order");
    offer_neighbours(list, row, placed(row, MEMORY_STRIDED), "other-strides");
    row.memory = MEMORY_PADDED;
    offer_neighbours(list, row, placed(row, MEMORY_STRIDED), "other-strides");
    offer(list, sized(row, 9, 35), sized(row, 35, 9), in_turn(4), "other-axes");
}

/* ---- The same addresses, and calls at once ---- */

static void offer_repeats(case_list *list, tensor_row row, tensor_row other, tier least)
{
    const tensor_row small = sized(row, 3, 67), middling = sized(row, 131, 515);
    offer_in(list, small, small, in_turn(3), "same-address", least);
    for (int64_t rows = 5; rows < 5000; rows = 7 * rows + 2) {
        const tensor_row large = sized(row, rows, 1031), fresh = placed(large, MEMORY_ALLOCATED);
        offer(list, large, large, in_turn(3), "same-address");
        offer(list, fresh, fresh, in_turn(3), "same-address");
    }
    offer_in(list, small, small, (sequence){2, 4, PACE_QUEUED, 0}, "at-once", least);
    offer(list, small, small, (sequence){2, 300, PACE_QUEUED, 0}, "at-once");
    offer(list, middling, middling, (sequence){2, 10, PACE_QUEUED, 0}, "at-once");
    offer(list, small, sized(other, 5, 33), (sequence){40, 4, PACE_THREADS, 0}, "mixed");
    offer(list, middling, sized(other, 259, 131), (sequence){6, 2, PACE_THREADS, 0}, "mixed");
    offer(list, middling, middling, (sequence){6, 3, PACE_THREADS, 0}, "at-once");
}

void offer_tensor_sequences(case_list *list)
{
    const tensor_row move = copy_row(TENSOR_F32, TENSOR_F32);
    const tensor_row rows[] = {move,
                               copy_row(TENSOR_F32, TENSOR_BF16),
                               copy_row(TENSOR_F16, TENSOR_F32),
                               fill_row(TENSOR_F32),
                               arithmetic_row(TENSOR_PORT_DIVIDE, TENSOR_I32, 7),
                               arithmetic_row(TENSOR_PORT_SCALE, TENSOR_F32, -3.7)};
    offer_other_arguments(list);
    for (int i = 0; i < COUNT(rows); i++, scratch_reset()) {
        const tensor_row other = IN_TURN(i + 1, rows);
        offer_other_tensors(list, rows[i]);
        offer_repeats(list, rows[i], other, i < 2 ? TIER_SMOKE : TIER_STANDARD);
        offer_repeats(list, placed(rows[i], MEMORY_TRANSPOSED), other, TIER_STANDARD);
        const tensor_row tiny = sized(rows[i], 1, 9);
        offer(list, tiny, tiny, in_turn(LONG_RUN), "long-run");
    }
    for (int i = 1; i < 2 * COUNT(copy_paths_1_0); i++, scratch_reset()) {
        tensor_row row = i == 1 ? rows[1] : move;
        row.path = copy_paths_1_0[i / 2];
        row.nonblocking = i % 2;
        offer_repeats(list, row, move, TIER_STANDARD);
        if (i == 1)
            offer(list, sized(row, 1, 9), sized(row, 1, 9), in_turn(LONG_RUN), "long-run");
    }
}
