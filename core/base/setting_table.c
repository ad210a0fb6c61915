#include "core/base/setting_table.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/process.h"

#define FIELD(field) .offset = offsetof(struct settings, field)

const struct setting setting_table[SETTING_COUNT] = {
    {"S3SHUNT_ENDPOINTS", "endpoints", "LIST", SETTING_ENDPOINTS, .unset = "AWS_ENDPOINT_URL_S3, else AWS_ENDPOINT_URL",
     .help = "The servers that may be sent RDMA tokens, as URLs or host[:port] with commas between. Bucket subdomains "
             "are included. Each may add ;dialect=NAME, ;trusted and ;cleartext."},
    {"S3SHUNT_MODE", "mode", "MODE", SETTING_MODE, .fallback = "auto",
     .help = "auto falls back to HTTP, require fails a large transfer instead, and off leaves every request alone."},
    {"S3SHUNT_MIN_SIZE", "min-size", "SIZE", SETTING_SIZE, FIELD(min_size), .fallback = "1 MiB", .most = 5120 * GIB,
     .help = "The smallest body that goes by RDMA."},
    {"S3SHUNT_MEMORY", "memory", "SIZE", SETTING_SIZE, FIELD(memory), .fallback = "1 GiB", .least = 64 * KIB,
     .most = 5120 * GIB, .help = "The most memory that one process registers at once. It is taken only as needed."},
    {"S3SHUNT_SPLIT_ABOVE", "split-above", "SIZE", SETTING_SIZE, FIELD(split_above), .fallback = "512 MiB",
     .least = 64 * KIB, .most = 5120 * GIB,
     .help = "A PutObject that must be copied and is larger than this goes as a multipart upload."},
    {"S3SHUNT_DEVICES", "devices", "LIST", SETTING_DEVICES, .unset = "all that are active",
     .help = "The RDMA devices to use, as name[:port] with commas between. Each may add ;gid=INDEX, ;tc=CLASS, "
             ";sl=LEVEL and ;pkey=KEY."},
    {"S3SHUNT_CREDENTIALS_FILE", "credentials-file", "FILE", SETTING_PATH, FIELD(credentials_file), .unset = "none",
     .help = "More keys, in the format of the AWS credentials file."},
    {"S3SHUNT_REPORT", "report", "FILE", SETTING_PATH, FIELD(report), .unset = "none",
     .help = "A file that gets one JSON line for each S3 PUT or GET. Many processes can share it."},
    {"S3SHUNT_LOG", "log", "LEVEL", SETTING_LEVEL, .fallback = "warning",
     .help = "What goes to standard error: off, error, warning (each once), info (also each transfer) or debug."},
    {"S3SHUNT_WINDOW", "window", "SIZE", SETTING_SIZE, FIELD(window), .fallback = "8 MiB", .least = 64 * KIB,
     .most = GIB, .help = "The largest range that one RDMA GET asks for."},
    {"S3SHUNT_DEPTH", "depth", "NUMBER", SETTING_NUMBER, FIELD(depth), .fallback = "8", .least = 1, .most = 64,
     .help = "The most windows or parts that one transfer has in flight."},
    {"S3SHUNT_CHUNK", "chunk", "SIZE", SETTING_SIZE, FIELD(chunk), .fallback = "16 KiB", .least = KIB, .most = GIB,
     .help = "The most bytes given to one call of the write callback. libcurl promises 16 KiB, so raise it only for a "
             "program that takes more."},
    {"S3SHUNT_DC_KEY", "dc-key", "KEY", SETTING_KEY, FIELD(dc_key), .fallback = "0xffeeddcc", .most = UINT64_MAX,
     .help = "The DC access key, which must be the server's. The rc dialect has none."},
    {"S3SHUNT_LISTEN", "listen", "ADDRESS", SETTING_ADDRESS, FIELD(listen),
     .unset = "each device's own address, on a free port",
     .help = "Where the rc dialect waits for the server to connect: an IP address with an optional port."},
    {"S3SHUNT_SUMMARY_FILE", NULL, "FILE", SETTING_PATH, FIELD(summary_file), .unset = "none",
     .help = "Set by s3shunt run --summary, which reads this file when the program ends."},
};

enum { LONGEST_NAME = 64 };

static size_t edit_distance(const char *typed, size_t length, const char *name)
{
    size_t row[LONGEST_NAME + 1];
    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= length; column++) {
            size_t replace = diagonal + (toupper((unsigned char)typed[column - 1]) != *name);
            diagonal = row[column];
            row[column] = MIN(replace, MIN(row[column], row[column - 1]) + 1);
        }
    }
    return row[length];
}

const struct setting *setting_nearest(const char *name, size_t length)
{
    length = MIN(length, LONGEST_NAME);
    const struct setting *nearest = setting_table;
    size_t best = SIZE_MAX;
    for (const struct setting *setting = setting_table; setting < setting_table + SETTING_COUNT; setting++) {
        // S3SHUNT_LOG_LEVEL and S3SHUNT_CREDENTIALS are many edits away from what they plainly mean.
        bool is_prefix = strncasecmp(name, setting->name, MIN(length, strlen(setting->name))) == 0;
        size_t distance = is_prefix ? 0 : edit_distance(name, length, setting->name);
        if (distance < best) {
            best = distance;
            nearest = setting;
        }
    }
    return nearest;
}
