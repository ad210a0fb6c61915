// The little XML that S3 needs.
#pragma once

#include <stdio.h>

#include "tests/gateway/util.h"

void xml_text(FILE *out, const char *name, const char *text); // nothing if text is NULL
void xml_number(FILE *out, const char *name, uint64_t number);

// Every element with its text, in the order in which they end. NULL if the document is malformed.
struct field *xml_elements(struct pool *pool, const char *document, size_t length);
