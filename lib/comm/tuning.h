/* Every default size and time of the collectives. None of them changes a result.
 * conformance/mpi/boundaries.h lists the sizes, so that the suite tests both sides of each. */
#ifndef TENSOR_COMM_TUNING_H
#define TENSOR_COMM_TUNING_H

/* ---- Sizes in bytes, all powers of two ---- */

/* The least chunk_bytes. Pieces at least this long start on a cache line. */
#define TENSOR_LINE_BYTES (1 << 6)
/* The default chunk_bytes, and the most that one step carries to all peers together. */
#define TENSOR_CHUNK_BYTES (1 << 20)
#define TENSOR_STEP_BYTES (1 << 22)
/* Every rank reduces the whole tensor while all ranks' inputs together are no larger. */
#define TENSOR_WHOLE_BYTES (1 << 14)
/* Two ranks without shared memory do so up to this size of one input. */
#define TENSOR_PAIR_WHOLE_BYTES (1 << 19)
/* The longest relayed piece is RELAY_BYTES / P. It is raised to RELAY_PIECE_BYTES if that is more,
 * but never exceeds RELAY_LIMIT_BYTES / P. */
#define TENSOR_RELAY_BYTES (1 << 16)
#define TENSOR_RELAY_PIECE_BYTES (1 << 10)
#define TENSOR_RELAY_LIMIT_BYTES (1 << 19)
/* A relayed message with more data than this goes as two. */
#define TENSOR_RELAY_CUT_BYTES (1 << 15)
/* Every rank finishes a reduction itself while that makes a host send less than this beyond what
 * it would in a grid. */
#define TENSOR_SUBTREES_BYTES (1 << 15)
/* A grid has a rail for each RAIL_BYTES of the inputs of a host's ranks together. */
#define TENSOR_RAIL_BYTES (1 << 18)
/* A grid's messages stay just below LONG_CELL_BYTES, where Open MPI's TCP stops sending eagerly. To
 * give the pipeline PIPELINE_CHUNKS, they may be as short as SHORT_CELL_BYTES. */
#define TENSOR_LONG_CELL_BYTES (1 << 16)
#define TENSOR_SHORT_CELL_BYTES (1 << 14)
/* One slot of shared memory. A rank has two for each channel. */
#define TENSOR_SLOT_BYTES (1 << 17)
/* A step with pieces no longer than this shares a cache line with its vote. */
#define TENSOR_SLOT_HEAD_BYTES (1 << 5)
/* In a one-way step, pieces at least this long may go to shared memory by non-temporal stores. */
#define TENSOR_STREAM_BYTES (1 << 14)
/* The longest piece whose prefixes one rank computes at a time. 8-bit floats take half. */
#define TENSOR_SCAN_BYTES (1 << 16)
/* A point-to-point tensor up to this size is sent inside its header. */
#define TENSOR_EAGER_BYTES (1 << 10)
/* The most that one of MPI's own reductions is given, which bounds MPI's scratch memory. */
#define TENSOR_NATIVE_BYTES (1 << 23)

/* ---- Counts ---- */

#define TENSOR_PIPELINE_CHUNKS 8
/* Up to DIRECT_HOSTS exchange even short cells by direct messages. More do so if the leaders cannot
 * carry the cells, up to HOSTS_PER_RANK for each rank of the largest host. */
#define TENSOR_DIRECT_HOSTS 16
#define TENSOR_HOSTS_PER_RANK 8

/* ---- Waiting ---- */

/* Fruitless polls before a wait looks at the clock, and yields if ranks outnumber cores. */
#define TENSOR_SPINS 128
#define TENSOR_SPINS_PER_YIELD 8
/* The fast path's polls are far cheaper. After this many, it leaves the wait to the full path. */
#define TENSOR_FAST_PATH_SPINS 1024
/* With more requests queued than this, posting a send or receive starts it without polling. The
 * cost of a poll grows with the number of sends that MPI has not yet delivered. */
#define TENSOR_POLLED_POSTS 64
#define TENSOR_DEFAULT_TIMEOUT_SECONDS 600.0
/* After SPIN_SECONDS without progress a wait yields, and after SLEEP_SECONDS it sleeps. */
#define TENSOR_SPIN_SECONDS 0.0002
#define TENSOR_SLEEP_SECONDS 0.05
/* A wait that keeps making progress still probes MPI once in this many steps. */
#define TENSOR_STEPS_PER_PROBE 16
/* The most that one gap between a wait's looks at the clock counts towards a timeout. */
#define TENSOR_LONGEST_LAP_SECONDS 0.25
/* The progress thread's longest sleep between polls, before and after SLEEP_SECONDS of idling. */
#define TENSOR_NAP_SECONDS 0.0002
#define TENSOR_LONG_NAP_SECONDS 0.001
/* A test waits for a peer no longer than the bytes that are left would take at this rate. */
#define TENSOR_SECONDS_PER_BYTE 1e-9
/* How long before its timeout a rank calls the roll, and so how long the others have to answer. */
#define TENSOR_ROLL_CALL_SECONDS 0.25
/* How long half of a sendrecv waits for the other half, to enter a port as one operation. */
#define TENSOR_PAIRING_SECONDS 0.1

#endif
