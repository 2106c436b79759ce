#include "buffer.h"

#include "base/hash.h"
#include "compare.h"
#include "runner/poison.h"
#include "runner/rank/world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GUARD_BYTES 256
#define KEPT_ROOMS 64

static bool host_can_read(const tensor_device *device)
{
    return tensor_device_info(device)->flags & TENSOR_PORT_HOST_MEMORY;
}

/* ---- Strides ---- */

/* The dimension that is number `i` in memory, counting from the innermost. */
static int dimension_at(memory_kind memory, int ndim, int i)
{
    if (memory == MEMORY_REVERSED)
        return i;
    if (memory == MEMORY_TRANSPOSED && ndim > 1 && i < 2)
        return ndim - 2 + i;
    if (memory == MEMORY_PERMUTED && ndim > 1 && i < ndim - 1)
        return i ? ndim - i : 1;
    return ndim - 1 - i;
}

static void choose_strides(buffer *b, memory_kind memory)
{
    const sample *s = &b->contents;
    const bool has_gaps = memory == MEMORY_STRIDED || memory == MEMORY_PADDED;
    int64_t step = memory == MEMORY_STRIDED ? 2 : 1;
    for (int i = 0; i < s->ndim; i++) {
        const int dim = dimension_at(memory, s->ndim, i);
        b->strides[dim] = s->shape[dim] != b->shape[dim]          ? 0
                          : s->strides                            ? s->strides[dim]
                          : memory == MEMORY_REVERSED && dim == 0 ? -step
                                                                  : step;
        step = step * (s->shape[dim] ? s->shape[dim] : 1) + (has_gaps ? 3 : 0);
    }
    b->dense = !s->strides && (is_dense(memory) || memory == MEMORY_BROADCAST);
    b->gapless = !s->strides && !has_gaps;
}

/* Neighbouring ranks alternate between dense kinds and others. */
static memory_kind kind_for(const char *name, const sample *contents, memory_kind memory)
{
    static const memory_kind kinds_1_1[] = {MEMORY_ALIGNED,    MEMORY_STRIDED, MEMORY_UNALIGNED,
                                            MEMORY_TRANSPOSED, MEMORY_ALIGNED, MEMORY_PADDED,
                                            MEMORY_READ_ONLY,  MEMORY_REVERSED};
    const uint64_t hash = hash_mix(hash_text(name) + sample_numel(contents) + contents->dtype);
    return memory == MEMORY_MIXED ? IN_TURN(hash / 2 + team_rank(), kinds_1_1) : memory;
}

/* ---- Memory ---- */

static struct {
    const char *name;
    room room;
} kept[KEPT_ROOMS];
static int kept_count;
static bool keeping;

static void free_room(const room *r)
{
    tensor_free(r->storage);
    if (r->mapped)
        munmap(r->block, r->bytes);
    else
        free(r->block);
}

void keep_addresses(bool keep)
{
    keeping = keep;
    while (!keep && kept_count)
        free_room(&kept[--kept_count].room);
}

/* A room that will be kept has space to spare, so that a longer tensor can follow a shorter. */
static void find_room(buffer *b)
{
    for (int i = 0; i < kept_count; i++)
        if (strcmp(kept[i].name, b->name) == 0 && kept[i].room.device == b->room.device &&
            kept[i].room.bytes >= b->size) {
            b->room = kept[i].room;
            kept[i] = kept[--kept_count];
            return;
        }
    b->room.bytes = keeping ? 3 * b->size : b->size;
    if (posix_memalign(&b->room.block, GUARD_BYTES, b->room.bytes))
        die("out of memory for %" PRId64 " bytes", b->room.bytes);
}

static void map_between_unreadable_pages(buffer *b, bool at_end)
{
    const int64_t page = sysconf(_SC_PAGESIZE), inner = (b->size + page - 1) / page * page;
    char *block = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED || mprotect(block + page, inner, PROT_READ | PROT_WRITE))
        die("out of memory for %" PRId64 " bytes", inner);
    b->room = (room){block, inner + 2 * page, true, b->room.device, NULL};
    b->image = block + page + (at_end ? inner - b->size : 0);
}

static void forbid_writing(const room *r)
{
    const int64_t page = sysconf(_SC_PAGESIZE);
    if (mprotect((char *)r->block + page, r->bytes - 2 * page, PROT_READ))
        die("cannot make %" PRId64 " bytes read-only", r->bytes);
}

/* A mapped image is never kept, and nor is the device's memory that goes with it. */
static void make_image(buffer *b, memory_kind memory)
{
    const sample *s = &b->contents;
    const int64_t size = tensor_dtype_size(s->dtype);
    int64_t below = 0, above = sample_numel(s) ? size : 0;
    for (int i = 0; above && i < s->ndim; i++)
        *(b->strides[i] < 0 ? &below : &above) += llabs(b->strides[i]) * (s->shape[i] - 1) * size;

    const int64_t front =
        memory == MEMORY_PAGE_START ? 0 : GUARD_BYTES + (memory == MEMORY_UNALIGNED ? size : 0);
    b->origin = front + below;
    b->size = b->origin + above + (memory == MEMORY_PAGE_END ? 0 : GUARD_BYTES);
    if (memory == MEMORY_PAGE_END || memory == MEMORY_PAGE_START || memory == MEMORY_READ_ONLY ||
        memory == MEMORY_ALLOCATED) {
        map_between_unreadable_pages(b, memory == MEMORY_PAGE_END);
    } else {
        find_room(b);
        b->image = b->room.block;
    }
    prefer_huge_pages(b->image, b->size);
}

/* ---- Elements ---- */

/* Where element `index` lies, in elements from the origin. */
static int64_t place_of(const buffer *b, int64_t index)
{
    int64_t place = 0;
    for (int i = b->contents.ndim - 1; i >= 0; index /= b->contents.shape[i--])
        place += index % b->contents.shape[i] * b->strides[i];
    return place;
}

typedef enum motion { SCATTER, GATHER, COVER } motion;

/* Moves elements between a strided image and a dense list, or covers them with guards. */
static void move_elements(const buffer *b, char *dense, motion how)
{
    const sample *s = &b->contents;
    const int64_t numel = sample_numel(s), length = s->ndim ? s->shape[s->ndim - 1] : 1;
    const int64_t step = s->ndim ? b->strides[s->ndim - 1] : 1;
    const uint64_t guards = b->guard * (UINT64_MAX / 255);
    char *origin = b->image + b->origin;
    for (int64_t row = 0; row < numel; row += length)
        for (int64_t i = row, at = place_of(b, row); i < row + length; i++, at += step)
            if (how == GATHER)
                store_bits(s->dtype, dense, i, load_bits(s->dtype, origin, at));
            else
                store_bits(s->dtype, origin, at,
                           how == COVER ? guards : load_bits(s->dtype, dense, i));
}

static void fill_image(const buffer *b)
{
    const int64_t bytes = sample_bytes(&b->contents);
    if (b->dense) {
        memset(b->image, b->guard, b->origin);
        memset(b->image + b->origin + bytes, b->guard, b->size - b->origin - bytes);
        sample_expand(&b->contents, b->image + b->origin);
        return;
    }
    char *dense = scratch(bytes);
    sample_expand(&b->contents, dense);
    memset(b->image, b->guard, b->size);
    move_elements(b, dense, SCATTER);
}

/* Copies the bytes of a dense tensor from or to host memory. */
static tensor_status exchange(tensor_t *tensor, void *memory, bool upload)
{
    const int64_t bytes = (int64_t)tensor_nbytes(tensor);
    tensor_t *raw = NULL, *host = NULL;
    tensor_status result;
    if (!(result = tensor_view(&raw, tensor, 0, TENSOR_U8, 1, &bytes, NULL)) &&
        !(result = tensor_wrap(&host, NULL, memory, TENSOR_U8, 1, &bytes, NULL)))
        result = upload ? tensor_copy(raw, host) : tensor_copy(host, raw);
    tensor_free(raw);
    tensor_free(host);
    return result;
}

const void *dense_elements(tensor_t *tensor)
{
    void *elements = scratch(tensor_nbytes(tensor));
    return exchange(tensor, elements, false) ? NULL : elements;
}

static tensor_status place(buffer *b, tensor_device *device, bool allocates)
{
    const sample *s = &b->contents;
    if (host_can_read(device) && !allocates)
        return tensor_wrap(&b->tensor, device, b->image + b->origin, s->dtype, s->ndim, b->shape,
                           b->strides);
    const int64_t *bytes = b->room.mapped ? &b->size : &b->room.bytes;
    tensor_status result =
        b->room.storage ? TENSOR_OK : tensor_new(&b->room.storage, device, TENSOR_U8, 1, bytes);
    if (result ||
        (result = tensor_view(&b->remote, b->room.storage, 0, TENSOR_U8, 1, &b->size, NULL)) ||
        (result = exchange(b->remote, b->image, true)))
        return result;
    return tensor_view(&b->tensor, b->remote, b->origin, s->dtype, s->ndim, b->shape, b->strides);
}

static void lay_out(buffer *b, const char *name, tensor_device *device, const sample *contents,
                    memory_kind memory, bool is_output)
{
    *b = (buffer){.name = name, .contents = *contents, .room.device = device};
    memcpy(b->shape, contents->shape, sizeof b->shape);
    b->repeats = memory == MEMORY_BROADCAST && !is_output && !contents->strides;
    if (b->repeats)
        b->contents = sample_without_repeats(contents);
    /* A stray read of an input meets NaN or a large number. An output's guard differs from that and
     * from other ranks' guards, so that a guard copied onto it shows. */
    b->guard = is_output ? 0xa0 + team_rank() % 16 : is_float(contents->dtype) ? 0xff : 0x7b;
    choose_strides(b, memory);
    make_image(b, memory);
    fill_image(b);
}

void buffer_open(buffer *b, const char *name, tensor_device *device, const sample *contents,
                 memory_kind memory, bool is_output, outcome *o)
{
    memory = kind_for(name, contents, memory);
    lay_out(b, name, device, contents, memory, is_output);
    if (memory == MEMORY_READ_ONLY && !is_output && host_can_read(device))
        forbid_writing(&b->room);
    succeeded(o, RULE_TENSOR_SHAPE, place(b, device, memory == MEMORY_ALLOCATED));
}

/* Storage of the library's, with the poison and a guard after it, under a shape that is wrong. */
static tensor_status place_owned(buffer *b, tensor_device *device)
{
    const sample *s = &b->contents;
    const int64_t capacity = sample_numel(s) + GUARD_BYTES;
    tensor_status result;
    if ((result = tensor_new(&b->tensor, device, s->dtype, 1, &capacity)) ||
        (result = tensor_view(&b->remote, b->tensor, 0, TENSOR_U8, 1, &b->size, NULL)) ||
        (result = exchange(b->remote, b->image, true)))
        return result;
    return tensor_resize(b->tensor, s->ndim, s->shape, NULL);
}

void buffer_open_output(buffer *b, const char *name, tensor_device *device, tensor_dtype dtype,
                        const sample *expected, memory_kind memory, outcome *o)
{
    const sample any = sample_new(dtype, 0, NULL, scratch(sizeof(uint64_t)), 1);
    sample poison = sample_poison(expected->present ? expected : &any);
    if (expected->present && memory != MEMORY_OWNED) {
        buffer_open(b, name, device, &poison, memory, true, o);
        return;
    }
    /* On every third rank the storage has to grow, which leaves its memory to the library. */
    if (team_rank() % 3 == 1)
        poison = sample_poison(&any);
    poison.shape[0] = sample_numel(&poison);
    poison.shape[1] = 1;
    poison.ndim = expected->ndim == 1 ? 2 : 1;
    poison.strides = NULL;
    lay_out(b, name, device, &poison, MEMORY_PAGE_START, true);
    succeeded(o, RULE_TENSOR_SHAPE, place_owned(b, device));
}

static bool check_guards(const buffer *b, int64_t from, int64_t to, outcome *o)
{
    const unsigned char *bytes = (unsigned char *)b->image;
    if (from < to && bytes[from] == b->guard &&
        !memcmp(bytes + from, bytes + from + 1, to - from - 1))
        return true;
    while (from < to && bytes[from] == b->guard)
        from++;
    if (from == to)
        return true;
    if (o->status == STATUS_PASS)
        o->element =
            (wrong_element){1, b->size, TENSOR_U8, 1, {from - b->origin}, b->guard, bytes[from], 0};
    char detail[100];
    snprintf(detail, sizeof detail, "%s the %s was written",
             !b->dense          ? "outside the elements of"
             : from < b->origin ? "before the start of"
                                : "past the end of",
             b->name);
    return fail_with(o, RULE_MEMORY_BOUNDS, SYMPTOM_STRAY_WRITE, detail);
}

const void *buffer_read(buffer *b, const sample *expected, outcome *o)
{
    if (!b->tensor || (!b->repeats && !check_shape(b->name, b->tensor, expected, o)) ||
        (!b->complete && !succeeded(o, RULE_TENSOR_COPY,
                                    tensor_device_synchronize(tensor_get_device(b->tensor)))) ||
        (b->remote && !succeeded(o, RULE_TENSOR_COPY, exchange(b->remote, b->image, false))))
        return NULL;
    const int64_t bytes = sample_bytes(expected);
    if (bytes > sample_bytes(&b->contents)) { /* The library has grown it. */
        char *grown = scratch(bytes);
        return succeeded(o, RULE_TENSOR_COPY, exchange(b->tensor, grown, false)) ? grown : NULL;
    }
    if (b->dense)
        return check_guards(b, 0, b->origin, o) &&
                       check_guards(b, b->origin + sample_bytes(&b->contents), b->size, o)
                   ? b->image + b->origin
                   : NULL;
    char *dense = scratch(bytes);
    move_elements(b, dense, GATHER);
    if (b->gapless)
        return check_guards(b, 0, GUARD_BYTES, o) &&
                       check_guards(b, b->size - GUARD_BYTES, b->size, o)
                   ? dense
                   : NULL;
    move_elements(b, dense, COVER);
    const bool intact = check_guards(b, 0, b->size, o);
    move_elements(b, dense, SCATTER);
    return intact ? dense : NULL;
}

void buffer_check_unchanged(buffer *b, rule broken, outcome *o)
{
    const void *now = buffer_read(b, &b->contents, o);
    if (now)
        compare_unchanged(b->name, &b->contents, now, broken, o);
}

void buffer_close(buffer *b)
{
    tensor_free(b->tensor);
    tensor_free(b->remote);
    if (keeping && b->room.block && !b->room.mapped && kept_count < KEPT_ROOMS) {
        kept[kept_count].name = b->name;
        kept[kept_count++].room = b->room;
    } else {
        free_room(&b->room);
    }
    *b = (buffer){0};
}
