/* What the reports say about a census. */
#ifndef CONFORM_TELLING_H
#define CONFORM_TELLING_H

#include "census.h"

typedef void line_writer(FILE *file, const char *label, const char *text);

/* What a report leads with. Writes nothing, and returns false, unless the failures cluster. */
bool tell_suspects(const census *c, FILE *file, line_writer *put);
/* Which hosts took part, in which launches, and over what. */
void tell_hosts(const census *c, FILE *file, line_writer *put);
/* The same in full, as members of the JSON report's summary. */
json_t *census_to_json(const census *c);

#endif
