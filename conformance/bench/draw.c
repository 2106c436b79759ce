/* A name is drawn from a form. In a form, {a,b} is either of two forms, <7-40> is any number in
 * that range, and = repeats what was last drawn. A repeated choice is more likely. */
#include "rows.h"

#include <stdlib.h>

/* Larger rows are drawn again, since checking them and timing a peer would take seconds. The work
 * is the number of cells in all windows. */
#define MOST_ELEMENTS (1 << 22)
#define MOST_WORK 0x1p26
#define MOST_CHECK_WORK 0x1p22

#define FLOATS "{f32,f32,bf16,f16}"
#define RARE_TYPES "{u8,u8,i16,f8e4m3,f8e5m2}"
#define TYPES "{f32,f32,f32,bf16,bf16,f16,f16,i8,i8," RARE_TYPES "}"
#define LAYOUT ".channels_{first,last}."

#define MAX                                                                                        \
    "{max." TYPES ",max." TYPES ",max." TYPES ",{max_indices." TYPES ",max_indices." FLOATS        \
    "},{max_backward,max_backward,unpool}." FLOATS "}" LAYOUT
#define AVG "{avg." TYPES ",avg." TYPES ",avg." TYPES ",avg_backward." FLOATS "}" LAYOUT
#define SUM "{sum,sum,sum_backward}." FLOATS LAYOUT
#define LP "{lp,lp,lp_backward}." FLOATS LAYOUT
#define EITHER "{" MAX "," AVG "}"

#define BATCH "{1,1,1,2,4,8,16,32}x"
#define FEW "{16,24,32,48,64,64,96,128,<5-100>}x"
#define MANY "{128,192,256,256,384,480,512,512,768,832,1024,<100-700>}x"
#define HEAD "{256,320,512,576,672,960,1024,1280,1536,2048,<200-2000>}x"
#define LARGE "{112x112,56x56,64x64,128x128,147x147,160x160,<50-160>x=,<48-120>x<64-200>}"
#define MEDIUM "{28x28,14x14,32x32,35x35,17x17,20x20,40x40,<13-48>x=,<12-40>x<16-64>}"
#define SMALL "{7x7,7x7,8x8,4x4,6x6,10x10,<4-14>x=}"
#define IMAGE "{224x224,256x256,299x299,480x640,512x512,720x1280,<200-700>x<200-700>}"
#define CLIP "{4,8,16,32}x{7x7,14x14,28x28,56x56,<10-60>x=}"
#define PADS "{,.include_pad}"

#define CONVERTS "{f32.f32,f32.f32,bf16.bf16,f16.f16,i8.i8,f32.bf16,f32.f16,bf16.f32,f16.f32}."
#define PIXELS "{u8.u8,u8.u8,u8.f32,u8.f32,u8.f16,f32.u8,f32.f32}."

static const struct {
    int weight;
    const char *form;
} forms[] = {
    /* Vision: the stems of ResNet, GoogLeNet and AlexNet; VGG and U-Net; DenseNet and ResNet-D. */
    {7, MAX BATCH "{" FEW LARGE "," MANY MEDIUM "}.k3.s2{.pad1,.pad1,.ceil,.same,}"},
    {7, MAX BATCH "{" FEW LARGE "," MANY MEDIUM "}.k2.s2{,,.ceil}"},
    {5, AVG BATCH "{" FEW LARGE "," MANY MEDIUM "}.{k2.s2,k2.s2.ceil,k3.s2.pad1" PADS "}"},
    /* Inception's branches and auxiliary heads, PoolFormer, NASNet and tiny YOLO. */
    {3, MAX BATCH MANY "{" MEDIUM "," SMALL "}.{k3.s1.pad1,k3.s1.pad1,k2.s1.same,k3.s1.d2}"},
    {4, AVG BATCH MANY "{" MEDIUM "," SMALL "}.{k3.s1.pad1" PADS ",k3.s1.same,k5.s3}"},
    /* Networks for small images, and the heads of detectors on their regions. */
    {6, EITHER "{1,16,32,64,128,256}x{6,16,20,32,50,64,128,256}x{4,8,8,10,12,14,16,24}x=."
               "{k2.s2,k2.s2,k3.s2.pad1,k3.s3}"},
    {3, EITHER "1x{3,8,16,16,32}x{4,6,8,8,12}x=.{k2.s2,k2.s2,k3.s2.pad1,global}"},
    /* YOLO's pyramids, the peaks of heat maps, and the local means of SSIM and of boundary losses.
     */
    {3, MAX "{1,1,2,4}x{128,256,512}x{13,19,20,40}x=.{k5.s1.pad2,k9.s1.pad4,k13.s1.pad6}"},
    {1, MAX "{1,2,4}x{1,17,80}x{64x48,96x72,128x128}.{k3.s1.pad1,k5.s1.pad2,k9.s1.pad4}"},
    {2, AVG "{1,2,4,8}x{1,3,21,64}x<32-128>x=.{k7.s1,k11.s1,k15.s1.pad7" PADS
            ",k9.s4.pad4,k17.s8.pad8}"},
    {1, AVG "{1,2,4}x{1,1,3,16}x<32-64>x=.k31.s1.pad15" PADS},
    /* Images, text lines, and the shortcuts that only subsample. */
    {3, EITHER "{1,1,2,8}x{1,3,3,4}x" IMAGE ".{k2.s2,k3.s2.pad1,k3.s3,k4.s4,k8.s8,k16.s16}"},
    {2, MAX BATCH "{64,128,256,512}x{4,8,16}x<25-200>.{k2x1.s2x1,k2.s2x1.pad0x1}"},
    {1, EITHER BATCH MANY MEDIUM ".k1.s2"},
    /* Heads, squeeze and excitation, attention over a plane or a strip, and pyramids. */
    {5, AVG BATCH HEAD SMALL ".global"},
    {5, "{" AVG "," EITHER "}" BATCH "{" FEW LARGE "," MANY MEDIUM "}.global"},
    {1, EITHER "1x{1,1,3}x{512,768,1024}x=.global"},
    {4, "{" AVG "," EITHER "}" BATCH MANY "{" MEDIUM ",60x60}.adaptive{2,3,6,7,7,1x12,12x1}"},
    {2, LP BATCH HEAD "{" SMALL "," MEDIUM "}.global{.p3,.p3,.p2}"},
    {2, "{" LP "," SUM "}" BATCH FEW "{" LARGE "," MEDIUM "}.{k2.s2,k3.s2,k3.s3}"},
    {1, SUM BATCH "{" HEAD SMALL ".global," FEW MEDIUM ".k{3,5,7}.s1.same}"},

    /* Audio: spectrograms, waveforms, EEG, and the segments and statistics of speech. */
    {7, EITHER BATCH FEW "{40,64,128,<50-500>}x{40,64,80,128}.{k1x5.s1x5,k1x4.s1x4,k1x2.s1x2,"
                         "k2.s2,k2x4.s2x4,k3.s3,k5x1.s5x1,k4x2.s4x2,k2x3.s2x3}"},
    {5, "{" MAX "," EITHER "}" BATCH "{32,60,64,80,128,256,512}x<200-16000>.{k2.s2,k3.s3,k3.s3,"
        "k4.s4,k5.s5,k8.s8,k3.s2.pad1,k4.s2.pad2,k10.s10}"},
    {4, "{" AVG "," EITHER "}" BATCH "{16,40,40,64,128}x<400-4000>.{k75.s15,k25.s1.pad12,"
        "k100.s50,k35.s7,k64.s16,k400.s160}"},
    {2, EITHER BATCH "{192,256,512,768,1500}x<50-1500>.{global,global,adaptive{4,16,32}}"},

    /* Video and volumes: C3D, I3D, SlowFast, MViT and 3-D U-Net. */
    {6, MAX "{1,1,2,4}x{8,24,32,64,64,128,192,<5-100>}x" CLIP ".{k1x2x2.s1x2x2,k2.s2,k2.s2.ceil,"
            "k1x3x3.s1x2x2.pad0x1x1,k3.s2.{pad1,same},k3.s1.pad1,k3x1x1.s2x1x1.pad1x0x0}"},
    {3, AVG "{1,1,2,4}x{54,96,128,432,1024}x" CLIP ".{k2.s2,k1x2x2.s1x2x2,k2x7x7.s1,global,global,"
            "adaptive{4x1x1,1x7x7}}"},

    /* Point clouds: over all points, and over each point's neighbours. */
    {4, "{" MAX "," EITHER "}" BATCH "{64,128,256,512,1024,1024}x{512,1024,1024,2048,4096,"
        "<500-5000>}.global"},
    {4, MAX "{1,1,2,4,8}x{32,64,128,256}x{128,512,1024,<100-3000>}x{16,20,32,40,64}.k1x=.s1x="},

    /* Copies: transposes, layouts, images, the heads of attention, channels of sound or points. */
    {2, "copy." CONVERTS "{512,768,1024,2048,<100-2000>}x{64,768,1024,3072,<100-2000>}.order1x0"},
    {3, "copy." CONVERTS BATCH "{" FEW LARGE ".order0x2x3x1," MANY MEDIUM ".order0x2x3x1," MEDIUM
        "x{24,64,96,256,<5-300>}.order0x3x1x2}"},
    {3, "copy." PIXELS "{{3,3,4}x" IMAGE ".order1x2x0," IMAGE "x{3,3,4}.order2x0x1}"},
    {1, "copy." CONVERTS BATCH "{77,197,512}x{8,12,16}x{32,64,80}.order0x2x{1x3,3x1}"},
    {1, "copy.{i16.i16,i16.f32,f32.f32}.{<8000-400000>x{2,3,6},{2,3,6}x<8000-400000>}.order1x0"},
    /* Crops, subsampling, one part of a split, and one part of a concatenation. */
    {1, "copy." PIXELS "{224x224x3.of{256x256,480x640}x3,3x224x224.of3x256x320,"
        "480x640x3.of480x640x4}"},
    {2, "copy." CONVERTS "{{1,4}x3x320x320.step1x1x2x2,<200-4000>x{64,256,768}{,.into4096x2304,"
        ".of4096x2304},<1000-20000>x4.of20000x85,2x64x56x56.into2x64x58x58}"},
};

typedef struct drawing {
    uint64_t hash;
    char *name;
    char last[NAME_SIZE]; /* What the last choice or range gave. */
} drawing;

/* Where the choice that starts here ends: at its comma, or at its closing brace. */
static const char *end_of_choice(const char *at)
{
    for (int depth = 0; depth || (*at != ',' && *at != '}'); at++)
        depth += (*at == '{') - (*at == '}');
    return at;
}

static void expand(drawing *d, const char *at, const char *end);

/* Each of these starts after the opening bracket, and returns the place of the closing one. */
static const char *expand_choice(drawing *d, const char *at)
{
    int count = 1;
    const char *close = end_of_choice(at);
    for (; *close == ','; count++)
        close = end_of_choice(close + 1);
    for (int skipped = pick(&d->hash, count); skipped; skipped--)
        at = end_of_choice(at) + 1;
    expand(d, at, end_of_choice(at));
    return close;
}

static const char *expand_range(drawing *d, const char *at)
{
    char *end;
    const long least = strtol(at, &end, 10), most = strtol(end + 1, &end, 10);
    append(d->name, NAME_SIZE, "%ld", least + pick(&d->hash, (int)(most - least + 1)));
    return end;
}

static void expand(drawing *d, const char *at, const char *end)
{
    for (; at < end; at++) {
        char *added = d->name + strlen(d->name);
        if (*at == '{' || *at == '<') {
            at = *at == '{' ? expand_choice(d, at + 1) : expand_range(d, at + 1);
            memcpy(d->last, added, strlen(added) + 1);
        } else {
            append(d->name, NAME_SIZE, "%s", *at == '=' ? d->last : (char[]){*at, '\0'});
        }
    }
}

/* Also gives some integer averages the zero points and scales of a quantised model. */
static bool is_usable(drawing *d)
{
    name_reader r = {d->name, d->name + strlen(DRAWN_PREFIX)};
    if (next_word(&r, "copy")) {
        const copy c = copy_read(&r);
        return c.elements <= MOST_ELEMENTS;
    }
    layer l;
    if (!layer_read(&l, &r))
        return false;
    if (l.mode == MODE_AVG && !is_float(l.dtype)) {
        const char *form = "{,,,,.zero_point<1-127>,{,.zero_point<1-127>}.rescale{0.<3-9>,<1-4>.}<"
                           "1-99>.output_zero_point<0-127>}";
        expand(d, form, form + strlen(form));
    }
    const int64_t planes = l.batch * l.channels;
    return planes * l.input.cells <= MOST_ELEMENTS && layer_check_work(&l) <= MOST_CHECK_WORK &&
           (double)planes * layer_plane_work(&l) <= MOST_WORK;
}

void draw_row(uint64_t seed, int number, char name[NAME_SIZE])
{
    drawing d = {.hash = hash_mix(hash_mix(seed) + (uint64_t)number), .name = name};
    int total = 0, chosen = 0;
    for (int i = 0; i < COUNT(forms); i++)
        total += forms[i].weight;
    for (int place = pick(&d.hash, total); place >= forms[chosen].weight; chosen++)
        place -= forms[chosen].weight;
    const char *form = forms[chosen].form;
    do {
        snprintf(name, NAME_SIZE, DRAWN_PREFIX);
        expand(&d, form, form + strlen(form));
    } while (!is_usable(&d));
    scratch_reset();
}
