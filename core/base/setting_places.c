// The values that name places: addresses, endpoints and devices.
#include <arpa/inet.h>
#include <string.h>

#include "core/base/setting_values.h"
#include "core/base/words.h"

static bool read_port(const char *text, uint16_t *port)
{
    uint64_t number;
    if (!read_digits(&text, 10, &number) || *text || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return true;
}

static bool is_address(int family, const char *text, size_t length)
{
    char copy[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (length >= sizeof copy)
        return false;
    memcpy(copy, text, length);
    return inet_pton(family, copy, &address) == 1;
}

// The length of the [IPv6 address] that starts the text, or 0.
static size_t bracketed_length(const char *text)
{
    size_t end = strcspn(text, "]");
    return text[0] == '[' && text[end] && is_address(AF_INET6, text + 1, end - 1) ? end + 1 : 0;
}

const char *value_check_address(const char *text)
{
    size_t length = bracketed_length(text);
    if (!length && is_address(AF_INET, text, strcspn(text, ":")))
        length = strcspn(text, ":");
    if (!length && is_address(AF_INET6, text, strlen(text)))
        return NULL;
    uint16_t port;
    bool good = length && (!text[length] || (text[length] == ':' && read_port(text + length + 1, &port)));
    return good ? NULL : "write an IP address with an optional port, such as 192.0.2.7 or [2001:db8::7]:18515";
}

// Leaves white space only where it parts two items of a list.
static void close_up(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        size_t spaces = strspn(in, SPACES);
        if (!spaces)
            *out++ = *in++;
        else if (out > text && !is_one_of(out[-1], ";=:") && !is_one_of(in[spaces], ";=:"))
            *out++ = ',';
        in += spaces;
    }
    *out = '\0';
}

// Cuts the next `name` or `name=value` off an item's options. The value is "" if there is none.
static bool next_option(char **options, const char **name, const char **value)
{
    char *option = strtok_r(NULL, ";", options);
    if (!option)
        return false;
    *name = strsep(&option, "=");
    *value = option ? option : "";
    return true;
}

const char *dialect_name(enum dialect_id dialect)
{
    static const char *const names[DIALECT_COUNT] = {"auto", "cuobj", "cuobj-suffix", "dell", "rc"};
    return names[dialect];
}

static const char *parse_dialect(const char *text, enum dialect_id *dialect)
{
    for (*dialect = DIALECT_AUTO; *dialect < DIALECT_COUNT; (*dialect)++)
        if (is_word(text, dialect_name(*dialect)))
            return NULL;
    return "the dialects are cuobj, cuobj-suffix, dell and rc";
}

static const char *parse_switch(const char *text, bool *on)
{
    *on = !*text || is_word(text, "yes true on 1");
    return *on || is_word(text, "no false off 0") ? NULL : ";trusted and ;cleartext take no value";
}

static const char *parse_endpoint_option(const char *name, const char *value, struct endpoint_setting *endpoint)
{
    if (is_word(name, "dialect"))
        return parse_dialect(value, &endpoint->dialect);
    if (is_word(name, "trusted"))
        return parse_switch(value, &endpoint->trusted);
    if (is_word(name, "cleartext"))
        return parse_switch(value, &endpoint->cleartext);
    return "an endpoint's options are ;dialect=NAME, ;trusted and ;cleartext, and a comma starts the next endpoint";
}

static const char *parse_authority(char *text, struct endpoint_setting *endpoint)
{
    text += strspn(text, "*."); // subdomains are included anyway
    size_t length = text[0] == '[' ? bracketed_length(text) : strspn(text, "abcdefghijklmnopqrstuvwxyz-_." DIGITS);
    char *port = text + length;
    if (*port == ':' && strchr(port + 1, ':'))
        return "an IPv6 address goes in brackets, as in [2001:db8::7]:9000";
    if (!length || (*port && *port != ':'))
        return "write a URL or host[:port], such as http://s3.example.com:9000";
    if (*port && (!read_port(port + 1, &endpoint->port) || !endpoint->port))
        return "a port is a number from 1 to 65535";
    if (endpoint->scheme != SCHEME_ANY && endpoint->port == (endpoint->scheme == SCHEME_HTTP ? 80 : 443))
        endpoint->port = 0;
    *port = '\0';
    endpoint->host = text;
    endpoint->host_length = length;
    return NULL;
}

static const char *parse_origin(char *text, struct endpoint_setting *endpoint)
{
    for (char *at = text; *at; at++)
        *at = ascii_lower(*at);
    if (is_word(text, "trusted cleartext") || strstr(text, "dialect=") == text)
        return "an option follows its endpoint after a semicolon, in quotes for the shell";
    char *mark = strstr(text, "://");
    if (mark) {
        *mark = '\0';
        if (!is_word(text, "http https"))
            return "an endpoint starts with http://, https:// or its host";
        endpoint->scheme = is_word(text, "http") ? SCHEME_HTTP : SCHEME_HTTPS;
        text = mark + strlen("://");
    }
    char *path = strchrnul(text, '/');
    if (path[strspn(path, "/")])
        return "an endpoint is a whole server, so leave out the bucket or path";
    *path = '\0';
    return parse_authority(text, endpoint);
}

const char *value_parse_endpoints(char *text, struct endpoint_setting endpoints[MAX_ENDPOINTS], size_t *count)
{
    *count = 0;
    if (strchr(text, '@'))
        return "leave the user name and password out of the URL";
    close_up(text);
    for (char *rest, *item = strtok_r(text, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        char *options, *origin = strtok_r(item, ";", &options);
        if (!origin)
            continue;
        if (*count == MAX_ENDPOINTS)
            return "list at most 64 endpoints";
        struct endpoint_setting endpoint = {0};
        const char *problem = parse_origin(origin, &endpoint), *name, *value;
        while (!problem && next_option(&options, &name, &value))
            problem = parse_endpoint_option(name, value, &endpoint);
        if (problem)
            return problem;
        endpoints[(*count)++] = endpoint;
    }
    return NULL;
}

static const char *parse_field(const char *text, uint64_t least, uint64_t most, int *field, const char *problem)
{
    uint64_t number;
    if (value_parse_number(text, &number) || number < least || number > most)
        return problem;
    *field = (int)number;
    return NULL;
}

static const char *parse_device_option(const char *name, const char *value, struct device_setting *device)
{
    if (is_word(name, "port"))
        return parse_field(value, 1, 255, &device->port, "a device's port is a number from 1 to 255");
    if (is_word(name, "gid gid-index"))
        return parse_field(value, 0, 255, &device->gid_index, "gid is an index from 0 to 255");
    if (is_word(name, "tc traffic-class"))
        return parse_field(value, 0, 255, &device->traffic_class, "tc is a number from 0 to 255");
    if (is_word(name, "sl service-level"))
        return parse_field(value, 0, 15, &device->service_level, "sl is a number from 0 to 15");
    if (is_word(name, "pkey partition-key"))
        return parse_field(value, 1, 0xffff, &device->partition_key, "pkey is a number from 1 to 0xffff");
    return "a device's options are ;gid=INDEX, ;tc=CLASS, ;sl=LEVEL and ;pkey=KEY, and a comma starts the next device";
}

const char *value_parse_devices(char *text, struct device_setting devices[MAX_DEVICES], size_t *count)
{
    *count = 0;
    if (is_word(text, "all"))
        return NULL;
    close_up(text);
    for (char *rest, *item = strtok_r(text, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        char *options, *port = strtok_r(item, ";", &options);
        if (!port)
            continue;
        if (*count == MAX_DEVICES)
            return "list at most 32 devices";
        struct device_setting device = {strsep(&port, ":"), -1, -1, -1, -1, -1};
        if (!*device.name || strpbrk(device.name, "=/"))
            return "write a device as name[:port], and its options after semicolons, as in mlx5_0:1;gid=3";
        const char *problem = port ? parse_device_option("port", port, &device) : NULL, *name, *value;
        while (!problem && next_option(&options, &name, &value))
            problem = parse_device_option(name, value, &device);
        if (problem)
            return problem;
        devices[(*count)++] = device;
    }
    return NULL;
}
