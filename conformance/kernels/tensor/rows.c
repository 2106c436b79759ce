#include "rows.h"

#include "runner/poison.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static golden_file *file_of(const json_t *entry)
{
    return json_object_get(entry, "edition") ? &f8_tensor_goldens : &tensor_goldens;
}

static sample shaped(const tensor_row *row, const sample *stored)
{
    sample s = sample_new(stored->dtype, row->shape.ndim, row->shape.extents, stored->runs->values,
                          stored->runs->period);
    sample_rotate(&s, row->turn);
    if (!row->stretch)
        return s;
    const sample plain = s;
    s = sample_new(s.dtype, s.ndim, s.shape, NULL, 0);
    void *values = sample_allocate(&s);
    for (int64_t i = 0; i < s.runs->count; i++)
        store_bits(s.dtype, values, i, sample_bits(&plain, i / row->stretch));
    return s;
}

tensor_problem tensor_row_problem(const tensor_row *row)
{
    golden_file *file = file_of(row->entry);
    reader r = golden_reader(file, row->entry);
    const int op = take_word(&r, "op", tensor_op_names, COUNT(tensor_op_names), -1);
    tensor_problem p = tensor_problem_new(op, take_dtype(&r, "dtype", -1));
    p.to = take_dtype(&r, "to", (int)p.base.dtype);
    p.divisor = take_integer(&r, "divisor", TENSOR_I64, 1);
    p.factor = take_real(&r, "factor", 1);
    p.base.memory = row->memory;
    p.source = row->source;
    p.path = row->path;
    p.nonblocking = row->nonblocking;
    sample input = golden_sample(file, row->entry, "input", p.base.dtype);
    sample expect = golden_sample(file, row->entry, "expect", p.to);
    if (!input.present || !expect.present || input.runs->period != expect.runs->period)
        reject(&r, "expect", "it does not go with the input");

    if (row->fill) {
        p.op = TENSOR_PORT_FILL;
        p.base.dtype = p.to;
        const int64_t at = (row->fill - 1 + row->turn) % input.runs->period;
        p.fill = sample_rows(&input, at, 1);
        const char *values = expect.runs->values;
        expect = sample_new(p.to, 0, NULL, values + at * tensor_dtype_size(p.to), 1);
        input = sample_poison(&expect);
    }
    *p.base.inputs = shaped(row, &input);
    *p.base.expect = shaped(row, &expect);
    return p;
}

void name_tensor_row(const tensor_row *row, char *name, size_t size)
{
    const tensor_problem p = tensor_row_problem(row);
    tensor_op_name(&p.base, name, size);
    append(name, size, ".");
    append_extents(name, size, p.base.inputs->ndim, p.base.inputs->shape);
    if (p.op == TENSOR_PORT_COPY) {
        append(name, size, ".to_%s.%s%s", tensor_dtype_name(p.to), copy_path_names[p.path],
               p.nonblocking ? ".async" : "");
    } else if (p.op == TENSOR_PORT_FILL) {
        append(name, size, ".%s_0x%" PRIx64, tensor_dtype_name(p.fill.dtype),
               sample_bits(&p.fill, 0));
    } else if (p.op == TENSOR_PORT_DIVIDE) {
        append(name, size, ".by%" PRId64, p.divisor);
    } else {
        append(name, size, ".by%g", p.factor);
    }
    append(name, size, ".%s", memory_names[p.base.memory]);
    if (row->source)
        append(name, size, ".from_%s", memory_names[*row->source]);
    if (row->stretch)
        append(name, size, ".stretch%" PRId64, row->stretch);
}

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    const tensor_problem p = tensor_row_problem(c->row);
    return scratch_copy(&p, sizeof p);
}

void offer_tensor_row(case_list *list, const tensor_row *row, tier t)
{
    if (t > list->tier)
        return;
    char name[NAME_SIZE];
    name_tensor_row(row, name, sizeof name);
    const tensor_problem p = tensor_row_problem(row);
    const int64_t bytes = problem_bytes(&p.base);
    offer_case(list,
               (test_case){.name = name,
                           .tier = t,
                           .bytes = bytes,
                           .huge = memory_for(bytes, is_dense(row->memory) ? 3 : 8),
                           .build = build,
                           .row = row},
               sizeof *row);
}

/* ---- Finding goldens ---- */

static tensor_row find_row(tensor_port_elementwise_op op, tensor_dtype dtype, tensor_dtype to,
                           double by)
{
    golden_file *file = is_f8(dtype) || is_f8(to) ? &f8_tensor_goldens : &tensor_goldens;
    const json_t *entries = golden_problems(file);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (strcmp(member_text(entry, "dtype"), tensor_dtype_name(dtype)) == 0 &&
            strcmp(member_text(entry, "op"), tensor_op_names[op]) == 0 &&
            (op == TENSOR_PORT_COPY
                 ? strcmp(member_text(entry, "to"), tensor_dtype_name(to)) == 0
                 : json_number_value(json_object_get(
                       entry, op == TENSOR_PORT_SCALE ? "factor" : "divisor")) == by))
            return (tensor_row){.entry = entry, .shape = {1, {1}}};
    }
    die("%s: it has no %s of %s", golden_path(file), tensor_op_names[op], tensor_dtype_name(dtype));
}

tensor_row copy_row(tensor_dtype dtype, tensor_dtype to)
{
    return find_row(TENSOR_PORT_COPY, dtype, to, 0);
}

/* The value is an ordinary one, and its bytes differ, so that no fill of bytes can give it. */
tensor_row fill_row(tensor_dtype dtype)
{
    tensor_row row = copy_row(TENSOR_F64, dtype);
    const sample values = golden_sample(file_of(row.entry), row.entry, "input", TENSOR_F64);
    for (row.fill = 1; row.fill < values.runs->period; row.fill++)
        if (fabsl(fabsl(sample_value(&values, row.fill - 1)) - 60) < 58)
            break;
    return row;
}

tensor_row arithmetic_row(tensor_port_elementwise_op op, tensor_dtype dtype, double by)
{
    return find_row(op, dtype, dtype, by);
}
