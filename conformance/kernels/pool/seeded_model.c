/* Draws a seeded problem's data and works out its result, as docs/goldens.md describes. Nothing
 * here is trusted: a result is used only if it has the digest that the goldens' generator gave. */
#include "seeded.h"

#include "base/files.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>

#define AXES TENSOR_MAX_SPATIAL
#define DIGEST_DIGITS 16
#define NAN_MARK 0x1p100f
#define KEPT_SOLUTIONS 4
/* A solution of more cells than this is not kept beside others. */
#define FEW_CELLS 100000

/* ---- Data ---- */

typedef enum theme { MIXED, NEGATIVE, TIES, HIGH, SPARSE, WITH_NAN, SPECIAL, FLAT } theme;

static const char *const theme_names[] = {"mixed",  "negative", "ties",    "high",
                                          "sparse", "nan",      "special", "flat"};

static theme theme_of(const json_t *entry, int plane)
{
    const json_t *name = json_array_get(json_object_get(entry, "themes"), plane);
    return name ? find_word(json_string_value(name), theme_names, COUNT(theme_names)) : plane;
}

int seeded_planes(const json_t *entry, tensor_dtype dtype)
{
    const int listed = (int)json_array_size(json_object_get(entry, "themes"));
    int count = 0;
    while (count < (listed ? listed : FLAT) &&
           (is_float(dtype) || theme_of(entry, count) != WITH_NAN))
        count++;
    return count;
}

/* The caller frees them. */
static unsigned char *draw_bytes(const char *stream, int64_t count)
{
    char *seed = format_text("%s %jd", stream, (intmax_t)count);
    unsigned char *bytes = allocate(count);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, EVP_shake128(), NULL) ||
        !EVP_DigestUpdate(context, seed, strlen(seed)) ||
        !EVP_DigestFinalXOF(context, bytes, count))
        die("OpenSSL cannot compute SHAKE-128");
    EVP_MD_CTX_free(context);
    free(seed);
    return bytes;
}

static float themed(theme t, int byte)
{
    switch (t) {
    case MIXED:
    case WITH_NAN: return (float)(byte % 121 - 60);
    case NEGATIVE: return (float)(-1 - byte % 100);
    case TIES: return (float)(byte % 3 - 1);
    case HIGH: return (float)(120 + byte % 7);
    case SPECIAL: return byte < 24 ? NAN : byte < 200 ? -INFINITY : (float)(byte - 228);
    case FLAT: return -7;
    case SPARSE: break;
    }
    return 0;
}

static void draw_input(const json_t *entry, int number, float *plane, int64_t cells)
{
    const theme t = theme_of(entry, number);
    unsigned char *bytes = draw_bytes(theme_names[t], cells);
    for (int64_t i = 0; i < cells; i++)
        plane[i] = themed(t, bytes[i]);
    free(bytes);
    if (t == HIGH)
        plane[larger(cells - 2, 0)] = 127;
    for (int i = 0; t == SPARSE && i < 8; i++)
        plane[i * (cells - 1) / 7] = (float)(15 * (i + 1));
    const int64_t gap = member_integer(entry, "gap");
    for (int64_t i = gap - 1; t == WITH_NAN && i < cells; i += gap)
        plane[i] = NAN;
}

static void draw_gradient(const json_t *entry, int number, float *plane, int64_t outputs)
{
    const char *kind = member_text(entry, "gradient");
    const int level = 3 + number * (strcmp(kind, "flat") == 0), sign = number % 2 ? -1 : 1;
    char stream[32];
    snprintf(stream, sizeof stream, "gradient%d", number);
    unsigned char *bytes = draw_bytes(stream, outputs);
    for (int64_t i = 0; i < outputs; i++)
        plane[i] = (float)(*kind ? level : sign * (1 + bytes[i] % 60));
    free(bytes);
}

/* Each row, or each column, repeats its first cell. */
static void apply_stripes(const json_t *entry, float *plane, int64_t cells, int64_t width)
{
    const char *stripes = member_text(entry, "stripes");
    for (int64_t i = 0; *stripes && i < cells; i++)
        plane[i] = plane[strcmp(stripes, "rows") == 0 ? i - i % width : i % width];
}

/* ---- One window ---- */

typedef struct cell_list {
    int32_t *cells;
    int64_t count, padded;
} cell_list;

static void list_cells(const tensor_port_axis *axes, const tensor_port_span *spans, cell_list *w)
{
    w->count = 0;
    w->padded = spans[0].padded * spans[1].padded * spans[2].padded;
    for (int64_t d = 0; d < spans[0].count; d++)
        for (int64_t h = 0; h < spans[1].count; h++) {
            const int64_t row = (spans[0].first + d * axes[0].dilation) * axes[1].input +
                                spans[1].first + h * axes[1].dilation;
            for (int64_t x = 0; x < spans[2].count; x++)
                w->cells[w->count++] =
                    (int32_t)(row * axes[2].input + spans[2].first + x * axes[2].dilation);
        }
}

static int64_t first_largest(const cell_list *w, const float *input)
{
    int64_t best = *w->cells;
    for (int64_t k = 1; k < w->count && !isnan(input[best]); k++)
        best = input[w->cells[k]] <= input[best] ? best : w->cells[k];
    return best;
}

static double norm(const cell_list *w, const float *input, double p)
{
    double total = 0;
    for (int64_t k = 0; k < w->count; k++) {
        const double x = fabsf(input[w->cells[k]]);
        total += p == 2 ? x * x : pow(x, p);
    }
    return p == 2 ? sqrt(total) : pow(total, 1 / p);
}

static double divisor(const tensor_port_pool *r, const cell_list *w)
{
    return (double)(r->mode != TENSOR_POOL_AVG ? 1
                    : r->divisor               ? r->divisor
                    : r->include_pad           ? w->padded
                                               : w->count);
}

/* `s` starts at the window's plane. */
static void take_window(pool_mode mode, const tensor_port_pool *r, const cell_list *w,
                        const solution *s, int64_t output)
{
    const int64_t best = s->indices ? s->indices[output] = first_largest(w, s->input) : 0;
    const double y = r->mode == TENSOR_POOL_LP ? norm(w, s->input, r->p) : divisor(r, w);
    switch (mode) {
    case MODE_MAX: s->result[output] = s->input[best]; break;
    case MODE_LP: s->result[output] = y; break;
    case MODE_AVG:
    case MODE_SUM:
        for (int64_t k = 0; k < w->count; k++)
            s->result[output] += s->input[w->cells[k]];
        s->result[output] /= y;
        break;
    case MODE_UNPOOL: s->result[best] = s->gradient[output]; break;
    case MODE_MAX_BACKWARD: s->result[best] += s->gradient[output]; break;
    case MODE_AVG_BACKWARD:
    case MODE_SUM_BACKWARD:
        for (int64_t k = 0; k < w->count; k++)
            s->result[w->cells[k]] += s->gradient[output] / y;
        break;
    case MODE_LP_BACKWARD:
        for (const int32_t *cell = w->cells; cell < w->cells + w->count; cell++) {
            const double x = s->input[*cell];
            if (x != 0)
                s->result[*cell] += s->gradient[output] * copysign(pow(fabs(x) / y, r->p - 1), x);
        }
        break;
    case MODE_COUNT: break;
    }
}

/* ---- Whole problems ---- */

static void solve_plane(pool_mode mode, const tensor_port_pool *r, const solution *s)
{
    const tensor_port_axis *axes = r->axes;
    cell_list w = {.cells = allocate(input_cells(r) * sizeof *w.cells)};
    tensor_port_span spans[AXES];
    for (int64_t d = 0, output = 0; d < axes[0].output; d++)
        for (int64_t h = 0; h < axes[1].output; h++) {
            spans[0] = tensor_port_window(&axes[0], d);
            spans[1] = tensor_port_window(&axes[1], h);
            for (int64_t x = 0; x < axes[2].output; x++) {
                spans[2] = tensor_port_window(&axes[2], x);
                list_cells(axes, spans, &w);
                take_window(mode, r, &w, s, output++);
            }
        }
    free(w.cells);
}

const char *call_name(pool_mode mode, bool include_pad)
{
    return !include_pad ? mode_names[mode] : mode == MODE_AVG ? "avg+pad" : "avg_backward+pad";
}

static void check_digest(const json_t *entry, const char *call, const solution *s, int64_t results,
                         int64_t indices)
{
    const size_t size = results * sizeof(float) + indices * sizeof(int64_t);
    float *image = allocate(size);
    for (int64_t i = 0; i < results; i++)
        image[i] = isnan(s->result[i]) ? NAN_MARK : (float)(s->result[i] + 0.0);
    if (s->indices)
        memcpy(image + results, s->indices, indices * sizeof(int64_t));
    const checksum sum = checksum_of((const char *)image, size);
    const char *golden = member_text(json_object_get(entry, "digests"), call);
    if (strncmp(sum.hex, golden, DIGEST_DIGITS) != 0)
        die("%s: this program's own result for a %s does not have the golden digest %s, so it "
            "cannot judge a port",
            golden_path(&seeded_goldens), call, golden);
    free(image);
}

static solution solve(const json_t *entry, const pool_problem *outline)
{
    pool_problem forward = *outline;
    forward.pass = TENSOR_PORT_FORWARD;
    pool_task task;
    pool_task_of(&forward, &task);
    const bool scatters = outline->pass != TENSOR_PORT_FORWARD;
    const int64_t planes = seeded_planes(entry, TENSOR_F32), cells = input_cells(&task.r),
                  outputs = output_cells(&task.r), results = scatters ? cells : outputs;
    const solution s = {
        allocate(planes * cells * sizeof *s.input), allocate(planes * outputs * sizeof *s.gradient),
        allocate(planes * results * sizeof *s.result),
        task.r.mode == TENSOR_POOL_MAX ? allocate(planes * outputs * sizeof *s.indices) : NULL};
    for (int i = 0; i < planes; i++) {
        const solution plane = {s.input + i * cells, s.gradient + i * outputs,
                                s.result + i * results, s.indices ? s.indices + i * outputs : NULL};
        draw_input(entry, i, plane.input, cells);
        apply_stripes(entry, plane.input, cells, task.r.axes[AXES - 1].input);
        if (scatters) {
            draw_gradient(entry, i, plane.gradient, outputs);
            apply_stripes(entry, plane.gradient, outputs, task.r.axes[AXES - 1].output);
        }
        solve_plane(outline->mode, &task.r, &plane);
    }
    check_digest(entry, call_name(outline->mode, outline->pool.include_pad), &s, planes * results,
                 outline->mode == MODE_MAX ? planes * outputs : 0);
    return s;
}

static struct {
    const json_t *entry;
    const char *call;
    solution solution;
} kept[KEPT_SOLUTIONS];
static int kept_count;
static bool keeps_large;

void forget_solutions(void)
{
    while (kept_count) {
        const solution *s = &kept[--kept_count].solution;
        void *const lists[] = {s->input, s->gradient, s->result, s->indices};
        for (int i = 0; i < COUNT(lists); i++)
            free(lists[i]);
    }
}

const solution *solve_seeded(const json_t *entry, const pool_problem *outline)
{
    const char *call = call_name(outline->mode, outline->pool.include_pad);
    for (int i = 0; i < kept_count; i++)
        if (kept[i].entry == entry && kept[i].call == call)
            return &kept[i].solution;
    if (keeps_large || kept_count == KEPT_SOLUTIONS)
        forget_solutions();
    const sample *input = outline->base.inputs;
    const int channel_dim = outline->pool.layout == TENSOR_CHANNELS_FIRST ? 1 : input->ndim - 1;
    keeps_large = sample_row_size(input) / input->shape[channel_dim] > FEW_CELLS;
    kept[kept_count].entry = entry;
    kept[kept_count].call = call;
    kept[kept_count].solution = solve(entry, outline);
    return &kept[kept_count++].solution;
}
