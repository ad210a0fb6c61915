// The little XML that multipart calls and errors need.
#pragma once

#include "core/base/text.h"

// Appends to `value` the text of the first element at `path`, such as "ListPartsResult/Part/Size". Namespaces are
// ignored. False if there is none, or if the document is not well formed. White space may precede the document.
bool xml_find(const struct text *document, const char *path, struct text *value);
// Appends <name>value</name>, escaped.
void xml_add_element(struct text *document, const char *name, const char *value);
