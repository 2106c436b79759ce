/* Which rows of pooling and of copies there are, and which of them the command line selects. */
#include "bench.h"

#include "peers.h"
#include "rows.h"

#define DRAWN_ROWS 100
/* So many draws in a row that the patterns refuse end the drawing. */
#define PATIENCE 20000

/* Each has a row for every type and layout, named GROUP.MODE.TYPE.LAYOUT.NAME. */
static const struct {
    const char *group, *name, *mode, *layer;
} layers[] = {
    {"pool", "resnet50_stem", "max", "8x64x112x112.k3.s2.pad1"},
    {"pool", "vgg16", "max", "8x256x56x56.k2.s2"},
    {"pool", "inception", "avg", "8x288x35x35.k3.s1.pad1"},
    {"pool", "densenet", "avg", "8x128x56x56.k2.s2"},
    {"pool", "resnet50_head", "avg", "8x2048x7x7.global"},
    {"pool", "yolo_spp", "max", "1x512x20x20.k13.s1.pad6"},
    {"pool", "rgb_image", "avg", "8x3x224x224.k2.s2"},

    {"more", "resnet50_stem", "max_indices", "8x64x112x112.k3.s2.pad1"},
    {"more", "vgg16", "max_indices", "8x256x56x56.k2.s2"},
    {"more", "resnet50_stem", "max_backward", "8x64x112x112.k3.s2.pad1"},
    {"more", "vgg16", "max_backward", "8x256x56x56.k2.s2"},
    {"more", "inception", "avg_backward", "8x288x35x35.k3.s1.pad1"},
    {"more", "densenet", "avg_backward", "8x128x56x56.k2.s2"},
    {"more", "resnet50_head", "avg_backward", "8x2048x7x7.global"},
    {"more", "audio_1d", "max", "8x128x4000.k4.s4"},
    {"more", "video_3d", "max", "2x64x16x56x56.k3.s2.pad1"},
    {"more", "video_3d", "avg", "2x64x16x56x56.k2.s2"},
    {"more", "adaptive", "avg", "8x512x20x20.adaptive7"},
    {"more", "densenet", "lp", "8x128x56x56.k2.s2"},
    {"more", "alexnet", "max", "8x96x55x55.k3.s2"},
    {"more", "googlenet", "max", "8x480x14x14.k3.s1.pad1"},
    {"more", "yolo_sppf", "max", "4x256x40x40.k5.s1.pad2"},
    {"more", "inception_aux", "avg", "8x768x17x17.k5.s3"},
    {"more", "squeeze_excite", "avg", "8x96x56x56.global"},
    {"more", "lenet", "max", "64x20x24x24.k2.s2"},

    {"hard", "stride_5", "max", "8x64x128x40.k1x5.s1x5"},
    {"hard", "small_planes", "max", "64x128x8x8.k2.s2"},
    {"hard", "window_75", "avg", "16x40x1000.k75.s15"},
    {"hard", "window_31x31", "avg", "2x16x64x64.k31.s1.pad15.include_pad"},
    {"hard", "points", "max", "2x1024x1024.global"},
    {"hard", "single_7x7", "avg", "1x2048x7x7.global"},
    {"hard", "tiny", "max", "1x16x8x8.k2.s2"},
    {"hard", "tiny", "avg", "1x16x8x8.k2.s2"},
    {"hard", "global_45x45", "avg_backward", "2x128x45x45.global"},
    {"hard", "global_46x46", "avg_backward", "2x128x46x46.global"},
    {"hard", "one_plane", "max_indices", "1x1x1024x1024.global"},
    {"hard", "segnet", "unpool", "2x64x112x112.k2.s2"},
};

static const char *const copies[] = {
    "copy.f32.f32.4096x4096.order1x0",
    "copy.bf16.bf16.1000x1000.order1x0",
    "copy.f32.bf16.1024x3072.order1x0",
    "copy.u8.u8.3x1080x1920.order1x2x0",
    "copy.u8.u8.1080x1920x3.order2x0x1",
    "copy.u8.f32.480x640x3.order2x0x1",
    "copy.f32.u8.3x480x640.order1x2x0",
    "copy.f32.f32.8x64x56x56.order0x2x3x1",
    "copy.f32.f32.8x56x56x64.order0x3x1x2",
    "copy.f32.f16.8x64x56x56.order0x2x3x1",
    "copy.i8.i8.8x64x56x56.order0x2x3x1",
    "copy.i16.f32.480000x2.order1x0",
    "copy.f16.f16.8x197x12x64.order0x2x1x3",
    "copy.u8.u8.224x224x3.of256x256x3",
    "copy.u8.u8.1080x1920x3.of1080x1920x4",
    "copy.f32.f32.4x3x320x320.step1x1x2x2",
    "copy.f32.bf16.1024x768.of1024x2304",
    "copy.f32.f32.8x64x56x56.into8x64x58x58",
    "copy.f32.f32.1024x1024",
    "copy.f32.bf16.1024x1024",
};

static bool is_selected(const run_options *o, const char *name)
{
    return selects_name(&o->selection, name) && !matches_any(&o->selection.excluded, name);
}

/* `work` says what the row does, from its mode on. */
static void measure(const run_options *o, const char *name, const char *work)
{
    name_reader r = {name, work};
    layer l;
    peers_open(o);
    if (next_word(&r, "copy")) {
        const copy c = copy_read(&r);
        bench_copy(o, name, &c);
    } else if (layer_read(&l, &r)) {
        l.batch = o->batch ? o->batch : l.batch;
        bench_layer(o, name, &l);
    } else {
        die("%s: %s", name, tensor_last_error());
    }
}

static void measure_fixed(const run_options *o)
{
    static const tensor_dtype dtypes[] = {TENSOR_F32, TENSOR_BF16, TENSOR_F16, TENSOR_I8};
    for (int i = 0; i < COUNT(layers); i++)
        for (int j = 0; j < 2 * COUNT(dtypes); j++) {
            const char *mode = layers[i].mode;
            char start[64], name[NAME_SIZE], work[NAME_SIZE];
            snprintf(start, sizeof start, "%s.%s.%s", mode, tensor_dtype_name(dtypes[j / 2]),
                     layout_names[j % 2 ? TENSOR_CHANNELS_FIRST : TENSOR_CHANNELS_LAST]);
            snprintf(name, sizeof name, "%s.%s.%s", layers[i].group, start, layers[i].name);
            snprintf(work, sizeof work, "%s.%s", start, layers[i].layer);
            const bool needs_floats = strstr(mode, "backward") || strcmp(mode, "lp") == 0;
            if (is_selected(o, name) && (is_float(dtypes[j / 2]) || !needs_floats))
                measure(o, name, work);
        }
    for (int i = 0; i < COUNT(copies); i++)
        if (is_selected(o, copies[i]))
            measure(o, copies[i], copies[i]);
}

/* A drawn row's whole name needs no seed. Returns whether a pattern asks for others. */
static bool measure_named(const run_options *o, json_t *done)
{
    const pattern_list *patterns = &o->selection.patterns;
    bool draws = o->selection.seeded || o->selection.random;
    for (int i = 0; i < patterns->count; i++) {
        const char *name = patterns->words[i];
        if (strncmp(name, DRAWN_PREFIX, strlen(DRAWN_PREFIX)) != 0)
            continue;
        if (strpbrk(name, "*?["))
            draws = true;
        else if (is_selected(o, name) && count_up(done, name) == 1)
            measure(o, name, name + strlen(DRAWN_PREFIX));
    }
    return draws;
}

static void measure_drawn(const run_options *o, json_t *done)
{
    int left = o->selection.random ? o->selection.random : DRAWN_ROWS;
    for (int number = 0, missed = 0; left && missed < PATIENCE; number++, missed++) {
        char name[NAME_SIZE];
        draw_row(o->selection.seed, number, name);
        if (!is_selected(o, name) || count_up(done, name) > 1)
            continue;
        measure(o, name, name + strlen(DRAWN_PREFIX));
        left--;
        missed = 0;
    }
}

void bench_kernels(const run_options *o)
{
    json_t *done = json_object();
    measure_fixed(o);
    if (measure_named(o, done))
        measure_drawn(o, done);
    json_decref(done);
    peers_close();
}
