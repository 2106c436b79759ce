/* The shared-memory segment that holds the slots. */
#ifndef TENSOR_COMM_WIRE_SEGMENT_H
#define TENSOR_COMM_WIRE_SEGMENT_H

#include <stdint.h>

/* How other processes on this host find a segment, which has no name. */
typedef struct tensor_segment_key {
    int32_t process, file; /* No segment was made if `file` is negative. */
    uint64_t device, inode;
} tensor_segment_key;

/* One rank opens a segment, every rank of its host tries to map it, and then the first closes it.
 */
void tensor_segment_open(tensor_segment_key *key);
char *tensor_segment_map(const tensor_segment_key *key, int place, int ranks);
void tensor_segment_close(const tensor_segment_key *key);
void tensor_segment_unmap(char *segment, int ranks);

#endif
