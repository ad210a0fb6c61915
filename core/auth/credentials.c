#include "core/auth/credentials.h"

#include "core/auth/credentials_file.h"
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum file_id { FILE_CREDENTIALS, FILE_CONFIG, FILE_OURS, FILE_COUNT };
// File times are coarse: a file this fresh could change again and look the same.
enum { SETTLING_SECONDS = 2 };

// Under LOCK_CREDENTIALS. Plain memory, so a forked child can go on using it.
static struct parsed_file {
    bool settled;
    struct stat status;
    struct credentials keys;
} parsed_files[FILE_COUNT];

// Picks the entries with this key id, or else this profile's.
struct wanted {
    const char *key_id, *profile;
};

// All of an entry's strings share one allocation, which starts with the key id.
static size_t block_size(const struct credential *credential)
{
    return strlen(credential->key_id) + strlen(credential->secret) + strlen(credential->session_token) +
           strlen(credential->source) + strlen(credential->profile) + 5;
}

static const char *pack(char **next, const char *string)
{
    const char *start = *next;
    *next = stpcpy(*next, string) + 1;
    return start;
}

static bool make_room(struct credentials *credentials)
{
    if (credentials->count < credentials->capacity)
        return true;
    struct credential *items = reallocarray(credentials->items, 2 * credentials->count + 1, sizeof *items);
    if (items) {
        credentials->items = items;
        credentials->capacity = 2 * credentials->count + 1;
    }
    return items;
}

void credentials_add(struct credentials *credentials, const struct credential *credential)
{
    char *next = make_room(credentials) ? malloc(block_size(credential)) : NULL;
    if (!next) {
        credentials->failed = true;
        return;
    }
    struct credential *copy = &credentials->items[credentials->count++];
    copy->key_id = pack(&next, credential->key_id);
    copy->secret = pack(&next, credential->secret);
    copy->session_token = pack(&next, credential->session_token);
    copy->source = pack(&next, credential->source);
    copy->profile = pack(&next, credential->profile);
}

void credentials_free(struct credentials *credentials)
{
    for (size_t i = 0; i < credentials->count; i++) {
        char *block = (char *)credentials->items[i].key_id;
        explicit_bzero(block, block_size(&credentials->items[i]));
        free(block);
    }
    free(credentials->items);
    *credentials = (struct credentials){0};
}

// NULL if unset or empty.
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

// With a NULL `key_id`, takes any.
static void search_environment(const char *key_id, struct credentials *found)
{
    static const char *const spellings[][3] = {{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
                                               {"AWS_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN"},
                                               {"AWSACCESSKEYID", "AWSSECRETACCESSKEY", "AWSSESSIONTOKEN"}};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        const char *id = variable(spellings[i][0]);
        if (!id || (key_id && strcmp(id, key_id) != 0))
            continue;
        const char *secret = variable(spellings[i][1]), *token = variable(spellings[i][2]);
        if (!secret)
            continue;
        credentials_add(found, &(struct credential){id, secret, token ? token : "", "the environment", ""});
        if (!key_id)
            return;
    }
}

static bool add_home(struct text *path)
{
    const char *home = variable("HOME");
    struct passwd entry, *user = NULL;
    char strings[4096];
    if (!home && getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user) == 0 && user)
        home = user->pw_dir;
    if (home)
        text_add(path, home);
    return home;
}

static bool locate(enum file_id file, struct text *path)
{
    const char *name = file == FILE_OURS
                           ? settings_get()->credentials_file
                           : variable(file == FILE_CONFIG ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    if (!name && file == FILE_OURS)
        return false;
    if (!name)
        name = file == FILE_CONFIG ? "~/.aws/config" : "~/.aws/credentials";
    bool under_home = strncmp(name, "~/", 2) == 0;
    if (under_home && !add_home(path))
        return false;
    text_add(path, name + under_home);
    return !path->failed;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           memcmp(&a->st_mtim, &b->st_mtim, sizeof a->st_mtim) == 0 &&
           memcmp(&a->st_ctim, &b->st_ctim, sizeof a->st_ctim) == 0;
}

// Never opens a FIFO or a device: what we read there would be lost to the program.
static bool is_usable(const char *path, struct stat *status, enum file_id file)
{
    if (stat(path, status) != 0) {
        if (file == FILE_OURS)
            log_message(LOG_WARNING, "S3SHUNT_CREDENTIALS_FILE: %s: %m", path);
        return false;
    }
    if (S_ISREG(status->st_mode) && status->st_size <= LARGEST_CREDENTIALS_FILE)
        return true;
    if (!S_ISCHR(status->st_mode)) // /dev/null is the usual way to turn one of these files off
        log_message(LOG_WARNING, "%s is ignored: it is not a regular file of at most %d MiB", path,
                    LARGEST_CREDENTIALS_FILE >> 20);
    return false;
}

// Returns the count, or -1 with errno set.
static ssize_t read_whole(const char *path, char *bytes, size_t size)
{
    int descriptor = descriptor_move_high(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (descriptor < 0)
        return -1;
    size_t length = 0;
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(pread(descriptor, bytes + length, size - length, (off_t)length))) > 0)
        length += (size_t)count;
    close(descriptor);
    return count < 0 ? -1 : (ssize_t)length;
}

// If the file changes under us, its status will differ next time. The spare byte tells that it has grown.
static void parse_file(const char *path, struct parsed_file *parsed)
{
    bool old = llabs(time(NULL) - parsed->status.st_ctime) > SETTLING_SECONDS;
    size_t size = (size_t)parsed->status.st_size + 1;
    char *bytes = malloc(size);
    if (!bytes) {
        parsed->keys.failed = true;
        return;
    }
    ssize_t length = read_whole(path, bytes, size);
    if (length < 0)
        log_message(LOG_WARNING, "%s: %m", path);
    else
        credentials_parse(bytes, (size_t)length, path, &parsed->keys);
    parsed->settled = old && length == parsed->status.st_size && !parsed->keys.failed;
    explicit_bzero(bytes, size);
    free(bytes);
}

// The last entry first, since a later setting overrides an earlier one.
static void pick(const struct credentials *keys, struct wanted wanted, struct credentials *found)
{
    found->failed |= keys->failed;
    for (size_t i = keys->count; i-- > 0;) {
        const struct credential *entry = &keys->items[i];
        if (wanted.key_id ? strcmp(entry->key_id, wanted.key_id) != 0 : strcmp(entry->profile, wanted.profile) != 0)
            continue;
        credentials_add(found, entry);
        if (!wanted.key_id)
            return;
    }
}

static bool pick_if_current(enum file_id file, const struct stat *status, struct wanted wanted,
                            struct credentials *found)
{
    lock_take(LOCK_CREDENTIALS);
    bool current = parsed_files[file].settled && same_file(&parsed_files[file].status, status);
    if (current)
        pick(&parsed_files[file].keys, wanted, found);
    lock_drop(LOCK_CREDENTIALS);
    return current;
}

// No lock is held across a system call, so a slow file system stalls neither other transfers nor fork.
static void search_file(enum file_id file, struct wanted wanted, struct credentials *found)
{
    struct text path = {0};
    struct parsed_file fresh = {0};
    bool usable = locate(file, &path) && is_usable(text_string(&path), &fresh.status, file);
    if (!usable || !pick_if_current(file, &fresh.status, wanted, found)) {
        if (usable)
            parse_file(text_string(&path), &fresh);
        pick(&fresh.keys, wanted, found);
        lock_take(LOCK_CREDENTIALS);
        credentials_free(&parsed_files[file].keys);
        parsed_files[file] = fresh;
        lock_drop(LOCK_CREDENTIALS);
    }
    found->failed |= path.failed;
    text_free(&path);
}

void credentials_find(const char *key_id, struct credentials *found)
{
    int saved = errno;
    search_environment(key_id, found);
    for (enum file_id file = 0; file < FILE_COUNT; file++)
        search_file(file, (struct wanted){.key_id = key_id, .profile = ""}, found);
    errno = saved;
}

bool credentials_default(struct credentials *found)
{
    const char *profile = variable("AWS_PROFILE");
    if (!profile)
        profile = variable("AWS_DEFAULT_PROFILE");
    size_t before = found->count;
    search_environment(NULL, found);
    for (enum file_id file = 0; file < FILE_COUNT && found->count == before; file++)
        search_file(file, (struct wanted){.profile = profile ? profile : "default"}, found);
    return found->count > before;
}
