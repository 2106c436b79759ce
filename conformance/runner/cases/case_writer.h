/* Writes problems as a case file. Keys that have their default are left out. */
#ifndef CONFORM_CASE_WRITER_H
#define CONFORM_CASE_WRITER_H

#include "base/json.h"
#include "runner/family.h"

/* An entry of a case file, for a problem that has every rank's answer and no explicit strides. */
json_t *case_entry(const problem *p, const char *name);
/* Takes the list of entries, writes it with a key to a line, and closes the file, if there is one.
 */
bool write_cases(FILE *file, json_t *cases);

/* ---- For a family's `write` ---- */

json_t *element_json(tensor_dtype dtype, uint64_t bits);
json_t *integer_list(int count, const int64_t *values);
/* A sample's elements alone, and with its shape. */
json_t *data_json(const sample *s);
json_t *tensor_json(const sample *s);
/* Sets a key. It takes the value, whether or not it is wanted. */
void put(json_t *entry, bool wanted, const char *key, json_t *value);
/* Likewise, if the sample is present. */
void put_tensor(json_t *entry, const char *key, const sample *s);
/* The first keys after the name: "op", "dtype" and "memory". */
void put_common_keys(json_t *entry, const char *op, const problem *p);

#endif
