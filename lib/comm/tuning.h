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
/* Two ranks without a window do so up to this size of one input. */
#define TENSOR_PAIR_WHOLE_BYTES (1 << 19)
/* Pieces are relayed while they fit an even share of RELAY_BYTES, or else RELAY_PIECE_BYTES as far
 * as RELAY_LIMIT_BYTES has room for one from each rank. */
#define TENSOR_RELAY_BYTES (1 << 16)
#define TENSOR_RELAY_PIECE_BYTES (1 << 10)
#define TENSOR_RELAY_LIMIT_BYTES (1 << 19)
/* A relayed message with more data than this goes as two. */
#define TENSOR_RELAY_CUT_BYTES (1 << 15)
/* One slot of the window. A rank has two for each track. */
#define TENSOR_SLOT_BYTES (1 << 17)
/* A step with pieces no longer than this shares a cache line with its vote. */
#define TENSOR_SLOT_HEAD_BYTES (1 << 5)
/* A piece this long that gets none in return may be written to the window around the cache. */
#define TENSOR_STREAM_BYTES (1 << 14)
/* The longest piece whose prefixes one rank computes at a time. */
#define TENSOR_SCAN_BYTES (1 << 16)
/* A point-to-point tensor up to this size travels with its shape. */
#define TENSOR_EAGER_BYTES (1 << 10)
/* The most that one of MPI's own reductions is given, which bounds MPI's scratch memory. */
#define TENSOR_NATIVE_BYTES (1 << 23)

/* ---- Waiting ---- */

/* Fruitless polls before a wait looks at the clock, and yields if ranks outnumber cores. */
#define TENSOR_SPINS 128
/* The shortcut's polls are far cheaper. After so many it leaves the wait to the full path. */
#define TENSOR_FAST_PATH_SPINS 1024
/* Among more requests than this, posting a transfer only starts it. A poll may cost as much as MPI
 * has sends that it could not yet deliver. */
#define TENSOR_POLLED_POSTS 64
#define TENSOR_DEFAULT_TIMEOUT_SECONDS 600.0
/* After so long without progress, any wait yields; and at last it sleeps between polls. */
#define TENSOR_SPIN_SECONDS 0.0002
#define TENSOR_SLEEP_SECONDS 0.05
/* A wait that keeps getting further still calls MPI once in so many steps. */
#define TENSOR_STEPS_PER_PROBE 16
/* The most that one gap between a wait's looks at the clock counts towards a timeout. */
#define TENSOR_LONGEST_LAP_SECONDS 0.25
/* The progress thread sleeps up to this long between polls, and longer once a wait would sleep. */
#define TENSOR_NAP_SECONDS 0.0002
#define TENSOR_LONG_NAP_SECONDS 0.001
/* A test waits for a peer no longer than the bytes that are left would take at this rate. */
#define TENSOR_SECONDS_PER_BYTE 1e-9
/* How long before its timeout a rank calls the roll, and so how long the others have to answer. */
#define TENSOR_ROLL_CALL_SECONDS 0.25
/* How long half of a sendrecv waits for the other half, to enter a port as one operation. */
#define TENSOR_PAIRING_SECONDS 0.1

#endif
