#include "counts.h"

#include "base/util.h"
#include "ports/counters.h"
#include "runner/rank/port_under_test.h"

enum { NAME_WIDTH = 62, COLUMN_WIDTH = 9 };

static const tensor_counters *counters;
static const tensor_count *latest;

void counts_open(const run_options *o)
{
    const tensor_counters *(*entry)(void) =
        (const tensor_counters *(*)(void))port_symbol("tensor_counters_entry");
    counters = entry ? entry() : NULL;
    if (counters && (o->peer_count || o->summary))
        die("%s counts and is never timed, so it takes no --vs or --summary", o->port.name);
}

bool is_counting(void)
{
    return counters;
}

void counts_start(void)
{
    if (counters)
        counters->start();
}

void counts_stop(void)
{
    if (counters)
        latest = counters->stop();
}

/* The extent of each axis, "global" or "adaptive". Null for a copy. */
static json_t *window_of(const tensor_port_pool *q)
{
    if (!q)
        return json_null();
    if (q->window == TENSOR_WINDOW_GLOBAL || q->window == TENSOR_WINDOW_ADAPTIVE)
        return json_string(q->window == TENSOR_WINDOW_GLOBAL ? "global" : "adaptive");
    json_t *extents = json_array();
    for (int a = TENSOR_MAX_SPATIAL - q->spatial_rank; a < TENSOR_MAX_SPATIAL; a++)
        json_array_append_new(extents, json_integer(q->axes[a].kernel));
    return extents;
}

static double count_named(const json_t *counts, const char *name)
{
    const json_t *count = json_object_get(counts, name);
    if (!count)
        die("%s has a ratio of \"%s\", which it does not count", port.choice.name, name);
    return json_number_value(count);
}

json_t *counts_record(const contest *c)
{
    const json_int_t bytes = floor_bytes(&c->floor);
    json_t *counts = json_object(), *ratios = json_object();
    for (const tensor_count *count = latest; count->name; count++)
        json_object_set_new(counts, count->name, json_integer((json_int_t)count->value));
    for (const tensor_ratio *r = counters->ratios; r->name; r++) {
        const double of = count_named(counts, r->of);
        const double per = r->per ? count_named(counts, r->per) : (double)bytes;
        json_object_set_new(ratios, r->name, per > 0 ? json_real(of / per) : json_null());
    }
    return json_pack("{ss so ss ss so sI so so}", "name", c->name, "counted_on",
                     json_text(port.info->description), "pass", c->pass, "kind", c->kind, "window",
                     window_of(c->windows), "floor_bytes", bytes, "counts", counts, "ratios",
                     ratios);
}

void print_counts(const json_t *row, bool with_heading)
{
    if (with_heading) {
        printf("Counts, not times, of %s\n%-*s %10s", member_text(row, "counted_on"), NAME_WIDTH,
               "row", "bytes");
        for (const tensor_ratio *r = counters->ratios; r->name; r++)
            printf(" %*s", COLUMN_WIDTH, r->heading);
        putchar('\n');
    }
    printf("%-*s %10lld", NAME_WIDTH, member_text(row, "name"),
           (long long)member_integer(row, "floor_bytes"));
    for (const tensor_ratio *r = counters->ratios; r->name; r++) {
        const json_t *ratio = json_object_get(json_object_get(row, "ratios"), r->name);
        if (json_is_real(ratio))
            printf(" %*.2f", COLUMN_WIDTH, json_real_value(ratio));
        else
            printf(" %*s", COLUMN_WIDTH, "-");
    }
    putchar('\n');
}
