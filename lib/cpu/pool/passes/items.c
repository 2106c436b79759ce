/* Goes through a plan's items, in an order that suits the caches. */
#include "pass.h"

#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

/* An item's coordinates: its block of channels, its box, its block of images and its batch. */
enum { CHANNELS, BOX, IMAGES, BATCH, COORDINATES };

/* Every box has whole rows, so one set of gates serves them all. */
static void set_gates(const tensor_cpu_item *item)
{
    const tensor_cpu_plan *plan = item->plan;
    const tensor_port_axis *w = &plan->axes[W].given;
    const int64_t pixel = plan->channel_block * plan->partial, row = w->input * pixel;
    for (int64_t tap = 0; tap < w->kernel; tap++) {
        char *const gate = tensor_cpu_tile_at(item, TENSOR_CPU_GATES) + tap * plan->table_gap;
        const int64_t shift = tap * w->dilation - w->pad_begin;
        tensor_cpu_fill(plan->cpu, gate, plan->identity, w->input * plan->channel_block,
                        plan->partial);
        tensor_cpu_fill(plan->cpu, gate + tensor_cpu_max(-shift, 0) * pixel, ~plan->identity,
                        (w->input - llabs(shift)) * plan->channel_block, plan->partial);
        for (int64_t i = 1; i < plan->box[D] * plan->box[H]; i++)
            memcpy(gate + i * row, gate, row);
    }
}

static void enter_box(tensor_cpu_item *item, int64_t box)
{
    const tensor_cpu_plan *plan = item->plan;
    const unsigned changed = tensor_cpu_cut_box(item->ranges, plan->axes, plan->box, box);
    bool reached = true;
    item->box = box;
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        item->cells[a] = item->ranges[a].extent;
        item->outputs[a] = item->ranges[a].size;
        reached &= item->cells[a] > 0;
        if (plan->backward && plan->stage)
            tensor_cpu_cut(&item->sources[a], &plan->forward[a], item->ranges[a].low,
                           item->cells[a]);
    }
    if (plan->pads_rows && (changed >> W))
        tensor_cpu_fill(plan->cpu, tensor_cpu_tile_at(item, TENSOR_CPU_ROWS), plan->identity,
                        plan->image_block * plan->box[D] * plan->box[H] * plan->pitch *
                            plan->channel_block,
                        plan->partial);
    if (plan->route == TENSOR_CPU_BY_GATES && (changed >> W))
        set_gates(item);
    if (plan->has_tables && reached)
        item->has_table =
            tensor_cpu_weigh(plan, plan->backward ? item->sources : item->ranges, &item->weight,
                             tensor_cpu_tile_at(item, TENSOR_CPU_TABLE));
}

/* The part of an array that the item starts at. */
static inline tensor_cpu_operand locate(const tensor_cpu_item *item, bool is_input,
                                        const int64_t *at)
{
    const tensor_cpu_plan *plan = item->plan;
    const tensor_cpu_view *view = is_input ? &plan->from : &plan->to;
    int64_t offset = at[CHANNELS] * plan->channel_block * view->channel +
                     at[BATCH] * (is_input ? plan->from_batch_step : plan->to_batch_step) +
                     at[IMAGES] * (plan->segments ? 1 : plan->image_block) * view->image;
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        offset += (is_input ? item->ranges[a].low : item->ranges[a].begin) * view->step[a];
    return (tensor_cpu_operand){{view->at + offset,
                                 view->image,
                                 view->channel,
                                 {view->step[D], view->step[H], view->step[W]}},
                                true,
                                plan->dense_bytes ? (uintptr_t)plan->from.at + plan->dense_bytes
                                                  : 0};
}

/* Memory is idle while passes work on tiles, so they prefetch the next item's input. That item is
 * assumed to have the size of this one, and to lie as far ahead as the last one lies behind. */
static void aim_prefetch(tensor_cpu_item *item, const tensor_cpu_view *from)
{
    const tensor_cpu_plan *plan = item->plan;
    const int64_t moved = from->at - item->last;
    int64_t span =
        plan->size + (item->planes - 1) * from->channel + (item->images - 1) * from->image;
    int64_t bytes = item->planes * plan->size * item->images;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        span += (item->cells[a] - 1) * from->step[a];
        bytes *= item->cells[a];
    }
    const bool is_compact = moved > 0 && span <= 2 * bytes && item->fetches;
    item->job.ahead = (uintptr_t)from->at + (is_compact ? tensor_cpu_max(moved, span) : 0);
    item->job.ahead_step =
        is_compact ? tensor_cpu_min(tensor_cpu_ceil(tensor_cpu_min(moved, span), item->fetches),
                                    TENSOR_CPU_LINE)
                   : 0;
    item->fetches = 0;
    item->last = from->at;
}

/* Sets only what a pass leaves as it is, since clearing the whole item would slow a small call. */
static void start_worker(tensor_cpu_item *item, const tensor_cpu_plan *plan, char *scratch)
{
    item->plan = plan;
    item->scratch = scratch;
    item->box = -1;
    item->weight = plan->weight;
    item->has_table = false;
    item->fetches = 0;
    item->last = plan->from.at;
    tensor_cpu_fold *const job = &item->job;
    job->weights = NULL;
    job->weights_gap = plan->table_gap;
    job->gates = tensor_cpu_tile_at(item, TENSOR_CPU_GATES);
    job->suffixes = tensor_cpu_tile_at(item, TENSOR_CPU_SUFFIXES);
    job->addend = plan->addend;
    job->rescale = plan->request->rescale;
    job->shifts = plan->shifts;
    job->ahead = (uintptr_t)scratch;
    job->ahead_step = 0;
    tensor_cpu_stretch *room = (tensor_cpu_stretch *)tensor_cpu_tile_at(item, TENSOR_CPU_STRETCHES);
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        item->ranges[a] = (tensor_cpu_range){.stretches = room};
        item->sources[a] = (tensor_cpu_range){.stretches = room + plan->range_room[a]};
        room += plan->range_room[a] + plan->source_room[a];
    }
}

/* Whether a box of a row is whole, and too far from the ends for any window near it to be cut. */
static bool is_inner(const tensor_cpu_plan *plan, int64_t box)
{
    const tensor_port_axis *w = &plan->axes[W].given;
    const int64_t reach = (w->kernel - 1) * w->dilation + 1;
    const int64_t begin = box * plan->box[W], end = begin + plan->box[W];
    if (plan->backward)
        return begin >= reach && end + reach + w->stride <= w->input;
    return end <= w->output && begin * w->stride >= w->pad_begin &&
           (end - 1) * w->stride + reach <= w->input + w->pad_begin;
}

static void run_segments(tensor_cpu_item *item, const int64_t *at)
{
    const tensor_cpu_plan *plan = item->plan;
    const int64_t stride = plan->axes[W].given.stride, length = plan->box[W];
    const int64_t end = tensor_cpu_min((at[BOX] + 1) * plan->image_block, plan->boxes);
    for (int64_t box = at[BOX] * plan->image_block; box < end; box += item->images) {
        item->images = 1;
        while (box + item->images < end && is_inner(plan, box) &&
               is_inner(plan, box + item->images))
            item->images++;
        enter_box(item, box);
        tensor_cpu_operand from = locate(item, true, at), to = locate(item, false, at);
        from.view.image = (plan->backward ? length / stride : length * stride) * from.view.step[W];
        to.view.image = length * to.view.step[W];
        tensor_cpu_run_item(item, &from, &to);
    }
}

static void run_images(tensor_cpu_item *item, const int64_t *at)
{
    const tensor_cpu_plan *plan = item->plan;
    if (at[BOX] != item->box)
        enter_box(item, at[BOX]);
    item->images = tensor_cpu_min(plan->image_block, plan->images - at[IMAGES] * plan->image_block);
    const tensor_cpu_operand from = locate(item, true, at), to = locate(item, false, at);
    if (plan->prefetches)
        aim_prefetch(item, &from.view);
    tensor_cpu_run_item(item, &from, &to);
}

/* The items along the box's coordinate. */
static int64_t box_items(const tensor_cpu_plan *plan)
{
    return tensor_cpu_ceil(plan->boxes, plan->segments ? plan->image_block : 1);
}

static void work(const void *context, char *scratch, int64_t first, int64_t end)
{
    /* Innermost first. The first order follows memory. The second enters each box only once. */
    static const int orders[][COORDINATES] = {{CHANNELS, BOX, IMAGES, BATCH},
                                              {CHANNELS, IMAGES, BATCH, BOX}};
    const tensor_cpu_plan *plan = context;
    const int *order =
        orders[plan->has_tables || (plan->pads_rows && plan->box[W] < plan->axes[W].outputs)];
    const int64_t counts[] = {plan->channel_blocks, box_items(plan), plan->image_blocks,
                              plan->batches};
    int64_t at[COORDINATES] = {0};
    for (int64_t i = 0, rest = first; rest; rest /= counts[order[i++]])
        at[order[i]] = rest % counts[order[i]];

    tensor_cpu_item item;
    start_worker(&item, plan, scratch);
    for (int64_t left = end - first; left > 0; left--) {
        item.planes = tensor_cpu_min(plan->channel_block,
                                     plan->channels - at[CHANNELS] * plan->channel_block);
        item.channels = plan->interleaves ? tensor_cpu_whole_vectors(plan, item.planes, plan->size)
                                          : item.planes;
        (plan->segments ? run_segments : run_images)(&item, at);
        for (int i = 0; i < COORDINATES && ++at[order[i]] == counts[order[i]]; i++)
            at[order[i]] = 0;
    }
}

tensor_status tensor_cpu_pool_by_passes(const tensor_port_call *call,
                                        const tensor_port_pool *request, tensor_cpu_limits *limits)
{
    tensor_cpu_plan *const plan = tensor_cpu_plan_for(call->device, request);
    plan->limits = limits;
    return tensor_cpu_share(call, request, work, plan,
                            plan->batches * plan->image_blocks * plan->channel_blocks *
                                box_items(plan),
                            plan->scratch_bytes);
}
