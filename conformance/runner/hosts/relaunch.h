/* The start of a shell command that puts ranks on given hosts. */
#ifndef CONFORM_RELAUNCH_H
#define CONFORM_RELAUNCH_H

#include <stdbool.h>
#include <stdio.h>

/* Quotes the word for the shell, if it needs that. */
void put_word(FILE *out, const char *word);
/* The launcher that started this process, with a rank for each name of the host list. */
void put_launcher(FILE *out, bool by_srun, const char *placement);

#endif
