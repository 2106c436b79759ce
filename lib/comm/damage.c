/* Messages that were damaged on their way.
 *
 * Whatever arrives from another rank is checked before it becomes a size or an index. Damage that
 * looks plausible would still make ranks take different steps, so control messages also carry a
 * checksum. A rank that finds damage cannot know what state the others are in, so its communicator
 * ends. The tensors' own bytes are not checked. */
#include "communicator.h"
#include "hash.h"

#include <string.h>

uint64_t tensor_checksum(uint64_t sum, const void *data, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        sum = tensor_mix(sum, word);
    }
    return sum;
}

tensor_status tensor_damaged(int sender, const char *what)
{
    if (sender == TENSOR_NOBODY)
        return tensor_fail(TENSOR_ERR_COMM, "%s arrived damaged", what);
    return tensor_fail(TENSOR_ERR_COMM, "%s from rank %d arrived damaged", what, sender);
}
