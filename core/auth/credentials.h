// Access keys from the environment, the AWS credentials and config files, and S3SHUNT_CREDENTIALS_FILE, in that order.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LONGEST_KEY_ID = 256, LONGEST_SECRET = 512 };

// No member is NULL.
struct credential {
    const char *key_id, *secret;
    const char *session_token; // "" if none
    const char *source;        // "the environment", or the file's path
    const char *profile;       // "" outside any
};

// A failed allocation sticks.
struct credentials {
    struct credential *items;
    size_t count, capacity;
    bool failed;
};

// Adds every entry for that access key id, as the environment and the files stand now.
void credentials_find(const char *key_id, struct credentials *found);
// Adds the one that a program would use if told nothing: the environment's, else that of AWS_PROFILE or "default".
// False if there is none.
bool credentials_default(struct credentials *found);

// Adds a copy.
void credentials_add(struct credentials *credentials, const struct credential *credential);
// Wipes them.
void credentials_free(struct credentials *credentials);
