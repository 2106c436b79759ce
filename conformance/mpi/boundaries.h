/* Sizes in bytes at which an implementation changes its behaviour. The suite runs tensors just
 * below and just above each. An edition's list is frozen; a new boundary goes in a later edition's.
 */
#ifndef CONFORM_BOUNDARIES_H
#define CONFORM_BOUNDARIES_H

/* Vector widths, then the library's algorithm switches and its slot and chunk sizes. */
#define BOUNDARIES_1_0 16, 32, 64, 1024, 4096, 16384, 32768, 65536, 131072, 524288, 1048576

/* Those of all editions, which tests hold against the library's thresholds and the case names. */
#define LENGTH_BOUNDARIES BOUNDARIES_1_0

#endif
