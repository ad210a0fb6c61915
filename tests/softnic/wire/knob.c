#include "tests/softnic/wire/knob.h"

#include "tests/softnic/wire/world.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// An empty file counts as absent: that is how one looks while a shell rewrites it.
static bool read_file(const char *path, struct knob *knob)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, knob->text, sizeof knob->text - 1);
    close(fd);
    while (length > 0 && isspace((unsigned char)knob->text[length - 1]))
        length--;
    if (length > 0)
        knob->text[length] = '\0';
    return length > 0;
}

bool nic_knob_file(int device, const char *name, struct knob *knob)
{
    char path[PATH_MAX];
    if (device != ANY_DEVICE) {
        snprintf(path, sizeof path, "%s/mlx5_%d.%s", nic_folder(), device, name);
        if (read_file(path, knob))
            return true;
    }
    snprintf(path, sizeof path, "%s/%s", nic_folder(), name);
    return read_file(path, knob);
}

static bool read_variable(char *name, struct knob *knob)
{
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    const char *value = getenv(name);
    return value && snprintf(knob->text, sizeof knob->text, "%s", value) > 0;
}

bool nic_knob_variable(int device, const char *name, struct knob *knob)
{
    char variable[64];
    if (device != ANY_DEVICE) {
        snprintf(variable, sizeof variable, "SOFTNIC_MLX5_%d_%s", device, name);
        if (read_variable(variable, knob))
            return true;
    }
    snprintf(variable, sizeof variable, "SOFTNIC_%s", name);
    return read_variable(variable, knob);
}

bool nic_knob(int device, const char *name, struct knob *knob)
{
    return nic_knob_file(device, name, knob) || nic_knob_variable(device, name, knob);
}

bool nic_knob_is(int device, const char *name, const char *value)
{
    struct knob knob;
    return nic_knob(device, name, &knob) && strcasecmp(knob.text, value) == 0;
}

long nic_knob_number(int device, const char *name, long fallback)
{
    struct knob knob;
    if (!nic_knob(device, name, &knob))
        return fallback;
    char *end;
    long number = strtol(knob.text, &end, 0);
    if (*end)
        nic_log("violations", name, "this knob is not a number");
    return *end ? fallback : number;
}

static struct gid_entry parse_gid(char *word, bool infiniband)
{
    if (strcmp(word, "-") == 0 || strcmp(word, "!") == 0)
        return (struct gid_entry){.kind = *word == '-' ? GID_EMPTY : GID_UNREADABLE};
    struct gid_entry entry = {.gid.s6_addr = {[10] = 0xff, 0xff},
                              .kind = strstr(word, "/v1") ? GID_ROCE_V1 : GID_ROCE_V2};
    if (infiniband)
        entry.kind = GID_INFINIBAND;
    word[strcspn(word, "/")] = '\0';
    if (inet_pton(AF_INET, word, &entry.gid.s6_addr[12]) == 1 || inet_pton(AF_INET6, word, &entry.gid) == 1)
        return entry;
    nic_log("violations", word, "this entry of the gids knob is not an address");
    return (struct gid_entry){.kind = GID_EMPTY};
}

void nic_parse_gids(struct knob *knob, bool infiniband, struct gid_table *table)
{
    enum { SHORTEST = 16 }; // real tables end in unused entries
    *table = (struct gid_table){0};
    char *rest;
    for (char *word = strtok_r(knob->text, KNOB_SEPARATORS, &rest); word && table->length < MAX_GIDS;
         word = strtok_r(NULL, KNOB_SEPARATORS, &rest))
        table->entries[table->length++] = parse_gid(word, infiniband);
    if (table->length < SHORTEST)
        table->length = SHORTEST;
}
