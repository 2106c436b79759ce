/* The golden files of docs/goldens.md. Any flaw in one ends the program with its name. */
#ifndef CONFORM_GOLDENS_H
#define CONFORM_GOLDENS_H

#include "reader.h"

/* A family defines one, with only its name and edition. The rest is filled in when it is first
 * needed. */
typedef struct golden_file {
    const char *name;
    edition edition; /* That added it, and whose manifest lists it. */
    char *path, *bytes;
    size_t size;
    json_t *header, *problems;
} golden_file;

/* Checks every file that an edition uses against its manifest. Returns the SHA-256 of the
 * manifests, joined in their order. */
const char *goldens_verify(edition e);
const char *golden_path(golden_file *file);
/* The file's list of problems. */
const json_t *golden_problems(golden_file *file);
/* For the members of one of them. */
reader golden_reader(golden_file *file, const json_t *entry);
/* The tensor that member `key` of a problem names; absent if there is no such member. */
sample golden_sample(golden_file *file, const json_t *entry, const char *key, tensor_dtype dtype);

/* Reads a safetensors image. Returns null and sets `*header`, or returns what is wrong. */
const char *safetensors_parse(const char *bytes, size_t size, json_t **header);
/* A tensor of such an image; absent unless it is there with elements of the type's size. */
sample safetensors_sample(const char *bytes, const json_t *header, const char *name,
                          tensor_dtype dtype);

#endif
