#include "negate.h"

#include "base/util.h"

#include <stdlib.h>

/* Looked up once, since a tiny call takes no longer than a few lookups. */
typedef struct negated {
    tensor_t *tensor;
    unsigned char *data;
    size_t bytes;
    uint64_t signs; /* The sign bits of the elements in 8 bytes. */
} negated;

negation negation_of(tensor_t *const *tensors, int count, tensor_device *device)
{
    const bool on_host = !device || tensor_device_info(device)->flags & TENSOR_PORT_HOST_MEMORY;
    const negation n = {allocate(count * sizeof *n.parts), count, on_host ? NULL : device, 1};
    for (int i = 0; i < count; i++) {
        negated *p = &n.parts[i];
        *p = (negated){tensors[i], tensor_data(tensors[i]), tensor_nbytes(tensors[i]), 0};
        const size_t width = tensor_dtype_size(tensor_get_dtype(tensors[i]));
        for (size_t byte = 0; byte < sizeof p->signs; byte++)
            if (((byte + 1) & (width - 1)) == 0)
                p->signs |= UINT64_C(0x80) << 8 * byte;
    }
    return n;
}

/* With ordinary stores: those of memset() and memcpy() may bypass the cache. */
static void flip_signs(negated p)
{
    typedef uint64_t piece __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t word __attribute__((aligned(1), may_alias));
    size_t at = 0;
    for (; at + 4 * sizeof(piece) <= p.bytes; at += 4 * sizeof(piece)) {
        piece *line = (piece *)(p.data + at);
        line[0] ^= p.signs;
        line[1] ^= p.signs;
        line[2] ^= p.signs;
        line[3] ^= p.signs;
    }
    for (; at + sizeof(word) <= p.bytes; at += sizeof(word))
        *(word *)(p.data + at) ^= p.signs;
    for (const unsigned char *signs = (const unsigned char *)&p.signs; at < p.bytes; at++)
        p.data[at] ^= signs[at % sizeof p.signs];
}

tensor_status negate(negation *n)
{
    if (!n->device) {
        for (int i = 0; i < n->count; i++)
            flip_signs(n->parts[i]);
        return TENSOR_OK;
    }
    n->value = -n->value;
    tensor_status status = TENSOR_OK;
    for (int i = 0; i < n->count && !status; i++)
        status = tensor_fill(n->parts[i].tensor, n->value);
    return status ? status : tensor_device_synchronize(n->device);
}

void negation_free(negation *n)
{
    free(n->parts);
}
