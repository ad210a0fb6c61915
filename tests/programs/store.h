// The tests' own requests to the store. They name a host that is no configured endpoint, so the preload ignores them.
#pragma once

#include "tests/programs/spec.h"

enum stored { STORED_NOTHING, STORED_OLD, STORED_NEW, STORED_OTHER };

// The caller frees it. Copies of an upload get a key each.
char *store_key(const struct spec *spec, int copy);
// Puts the key into the state that spec->before names.
void store_set_scene(const struct spec *spec);
void store_put(const struct spec *spec, long size, long seed);
// Reads the key back, and describes the object if there is a transcript.
enum stored store_inspect(const struct spec *spec, FILE *transcript);
// The caller frees the id.
char *store_create_upload(const struct spec *spec);
// Completes the upload with one part, or aborts it if there is no ETag.
void store_end_upload(const struct spec *spec, const char *id, const char *etag);
