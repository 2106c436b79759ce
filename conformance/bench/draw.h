/* Draws rows from a seed, over the layers and copies of real networks. */
#ifndef CONFORM_BENCH_DRAW_H
#define CONFORM_BENCH_DRAW_H

#include "name.h"

#define DRAWN_PREFIX "drawn."

/* Writes the name of the seed's row with that number. */
void draw_row(uint64_t seed, int number, char name[NAME_SIZE]);

#endif
