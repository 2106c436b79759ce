/* Whatever views and resizes are made, every tensor stays inside its storage. */
#include "core/dtype.h"
#include "fuzz.h"

#include <tensor/tensor.h>

#define SLOTS 4
#define MOST_ELEMENTS 4096

typedef struct geometry {
    int ndim;
    int64_t shape[TENSOR_MAX_DIMS + 1], list[TENSOR_MAX_DIMS + 1];
    const int64_t *strides;
} geometry;

static void choose_geometry(choices *c, geometry *g)
{
    g->ndim = choose(c, TENSOR_MAX_DIMS + 2);
    g->strides = choose(c, 2) ? g->list : NULL;
    for (int i = 0; i < g->ndim; i++) {
        g->shape[i] = choose_extent(c, 7);
        g->list[i] = g->strides ? choose_extent(c, 30) : 0;
    }
}

/* Reading every element lets the sanitizer see one that lies outside. */
static void read_all(const tensor_t *tensor)
{
    tensor_t *copy;
    if (tensor_numel(tensor) > MOST_ELEMENTS)
        return;
    require(!tensor_new(&copy, NULL, TENSOR_U8, tensor_ndim(tensor), tensor_shape(tensor)));
    require(!tensor_copy(copy, tensor));
    tensor_free(copy);
}

static tensor_t *step(choices *c, tensor_t *base, tensor_t *other)
{
    tensor_t *made = NULL;
    geometry g;
    choose_geometry(c, &g);
    const int dim = choose(c, 9) - 1;
    const int64_t a = choose_extent(c, 16), b = choose_extent(c, 16), by = choose_extent(c, 4);
    switch (choose(c, 7)) {
    case 0: tensor_slice(&made, base, dim, a, b, by); break;
    case 1: tensor_transpose(&made, base, dim, (int)(a % 9)); break;
    case 2: tensor_reshape(&made, base, g.ndim, g.shape); break;
    case 3:
        tensor_view(&made, base, a, choose(c, TENSOR_DTYPE_COUNT + 1), g.ndim, g.shape, g.strides);
        break;
    case 4: tensor_resize(base, g.ndim, g.shape, g.strides); break;
    case 5: tensor_numel(base) <= MOST_ELEMENTS ? tensor_copy(base, other) : TENSOR_OK; break;
    default: tensor_numel(base) <= MOST_ELEMENTS ? tensor_fill_int(base, a) : TENSOR_OK; break;
    }
    return made;
}

/* A resize that asks for too much is an ordinary error. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    choices c = {data, size};
    tensor_t *slots[SLOTS];
    require(!tensor_new(&slots[0], NULL, choose(&c, TENSOR_DTYPE_COUNT), 3,
                        (const int64_t[]){4, 2, 8}));
    for (int i = 1; i < SLOTS; i++)
        require(!tensor_transpose(&slots[i], slots[0], 0, i % 3));
    while (c.size) {
        tensor_t **slot = &slots[choose(&c, SLOTS)], *base = slots[choose(&c, SLOTS)];
        tensor_t *made = step(&c, base, *slot);
        if (made) {
            tensor_free(*slot);
            *slot = made;
        }
        for (int i = 0; i < SLOTS; i++)
            read_all(slots[i]);
    }
    for (int i = 0; i < SLOTS; i++)
        tensor_free(slots[i]);
    return 0;
}
