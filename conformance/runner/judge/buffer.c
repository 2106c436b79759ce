#include "buffer.h"

#include "compare.h"
#include "runner/rank/world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GUARD_BYTES 256

static bool host_can_read(const tensor_device *device)
{
    return tensor_device_info(device)->flags & TENSOR_PORT_HOST_MEMORY;
}

static void choose_strides(buffer *b, memory_kind memory)
{
    const sample *s = &b->contents;
    int64_t step = memory == MEMORY_STRIDED ? 2 : 1;
    for (int i = 0; i < s->ndim; i++) {
        const int dim = memory == MEMORY_REVERSED ? i : s->ndim - 1 - i;
        b->strides[dim] = s->strides                              ? s->strides[dim]
                          : memory == MEMORY_REVERSED && dim == 0 ? -step
                                                                  : step;
        step = step * (s->shape[dim] ? s->shape[dim] : 1) + (memory == MEMORY_STRIDED ? 3 : 0);
    }
    b->dense = !s->strides && memory != MEMORY_STRIDED && memory != MEMORY_REVERSED;
}

static void map_between_unreadable_pages(buffer *b, bool at_end)
{
    const size_t page = sysconf(_SC_PAGESIZE), inner = (b->size + page - 1) / page * page;
    b->mapped = inner + 2 * page;
    b->block = mmap(NULL, b->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (b->block == MAP_FAILED || mprotect((char *)b->block + page, inner, PROT_READ | PROT_WRITE))
        die("out of memory for %zu bytes", b->mapped);
    b->image = (char *)b->block + page + (at_end ? inner - b->size : 0);
}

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
    if (memory == MEMORY_PAGE_END || memory == MEMORY_PAGE_START)
        map_between_unreadable_pages(b, memory == MEMORY_PAGE_END);
    else if (posix_memalign(&b->block, GUARD_BYTES, b->size))
        die("out of memory for %" PRId64 " bytes", b->size);
    else
        b->image = b->block;
}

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

static int64_t dense_bytes(const sample *s)
{
    return sample_numel(s) * (int64_t)tensor_dtype_size(s->dtype);
}

static void fill_image(const buffer *b)
{
    const int64_t bytes = dense_bytes(&b->contents);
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

static tensor_status place(buffer *b, tensor_device *device)
{
    const sample *s = &b->contents;
    if (host_can_read(device))
        return tensor_wrap(&b->tensor, device, b->image + b->origin, s->dtype, s->ndim, s->shape,
                           b->strides);
    tensor_status result;
    if ((result = tensor_new(&b->remote, device, TENSOR_U8, 1, &b->size)) ||
        (result = exchange(b->remote, b->image, true)))
        return result;
    return tensor_view(&b->tensor, b->remote, b->origin, s->dtype, s->ndim, s->shape, b->strides);
}

static void lay_out(buffer *b, const char *name, const sample *contents, memory_kind memory,
                    bool is_output)
{
    *b = (buffer){.name = name, .contents = *contents};
    /* A stray read of an input meets NaN or a large number. An output's guard differs from that and
     * from other ranks' guards, so that a guard copied onto it shows. */
    b->guard = is_output ? 0xa0 + world_rank() % 16 : is_float(contents->dtype) ? 0xff : 0x7b;
    choose_strides(b, memory);
    make_image(b, memory);
    fill_image(b);
}

void buffer_open(buffer *b, const char *name, tensor_device *device, const sample *contents,
                 memory_kind memory, bool is_output, outcome *o)
{
    lay_out(b, name, contents, memory, is_output);
    succeeded(o, RULE_TENSOR_SHAPE, place(b, device));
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
    if (world_rank() % 3 == 1)
        poison = sample_poison(&any);
    poison.shape[0] = sample_numel(&poison);
    poison.shape[1] = 1;
    poison.ndim = expected->ndim == 1 ? 2 : 1;
    poison.strides = NULL;
    lay_out(b, name, &poison, MEMORY_PAGE_START, true);
    succeeded(o, RULE_TENSOR_SHAPE, place_owned(b, device));
}

static bool check_guards(const buffer *b, int64_t from, int64_t to, outcome *o)
{
    const unsigned char *bytes = (unsigned char *)b->image;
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
    if (!b->tensor || !check_shape(b->name, b->tensor, expected, o) ||
        (!b->complete && !succeeded(o, RULE_TENSOR_COPY,
                                    tensor_device_synchronize(tensor_get_device(b->tensor)))) ||
        (b->remote && !succeeded(o, RULE_TENSOR_COPY, exchange(b->remote, b->image, false))))
        return NULL;
    const int64_t bytes = dense_bytes(expected);
    if (bytes > dense_bytes(&b->contents)) { /* The library has grown it. */
        char *grown = scratch(bytes);
        return succeeded(o, RULE_TENSOR_COPY, exchange(b->tensor, grown, false)) ? grown : NULL;
    }
    if (b->dense)
        return check_guards(b, 0, b->origin, o) &&
                       check_guards(b, b->origin + dense_bytes(&b->contents), b->size, o)
                   ? b->image + b->origin
                   : NULL;
    char *dense = scratch(bytes);

    move_elements(b, dense, GATHER);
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
    if (b->mapped)
        munmap(b->block, b->mapped);
    else
        free(b->block);
    *b = (buffer){0};
}
