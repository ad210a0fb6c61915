// The least that a client with libcurl's callbacks could spend: one copy, a CRC for a PUT, and no HTTP at all.
// A child process plays the server, on softnic.
#include "core/base/settings.h"
#include "core/checksum/crc.h"
#include "core/fabric/pool.h"
#include "tests/bench/measure.h"
#include "tests/softnic/initiator.h"

#include <err.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WINDOW = 4 << 20, WINDOWS = 2, WRITE_STEP = 16 << 10, READ_STEP = 128 << 10, SEED = 1 };

struct request {
    struct dc_target target;
    uint64_t offset, length;
    uint64_t crc;
};

static bool put;
static uint64_t size;
static int channel;
static char *data, *registered;
static struct dc_target whole_region;

static void serve(void)
{
    struct request request = {0};
    while (read(channel, &request, sizeof request) == sizeof request) {
        if (!dc_move(&request.target, !put, data + request.offset, request.length))
            errx(1, "the transfer failed");
        if (write(channel, "", 1) != 1)
            err(1, "write");
    }
    if (!put)
        return;
    payload_check(data, size, SEED);
    if (crc_update(CRC_64NVME, 0, data, size) != request.crc)
        errx(1, "wrong CRC");
}

static void make_payload(bool source)
{
    data = payload_new(size, false);
    if (source)
        payload_fill(data, size, SEED);
}

static void start_server(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair))
        err(1, "socketpair");
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    channel = pair[child == 0];
    close(pair[child != 0]);
    if (child == 0) {
        make_payload(!put);
        serve();
        _exit(0);
    }
}

static void open_region(size_t length)
{
    struct grant grant = {.peer = peer_new("127.0.0.1"), .transport = TRANSPORT_DC, .remote_write = !put};
    struct region *region;
    struct ticket ticket = {0};
    if (!grant.peer || fabric_open() || pool_take(length, length, &grant, &region) ||
        ticket_open(&ticket, region, 0, length))
        errx(1, "no registered memory; run this under scripts/lab");
    registered = region_data(region);
    whole_region = (struct dc_target){.lid = ticket.lid,
                                      .dctn = ticket.target,
                                      .dc_key = settings_get()->dc_key,
                                      .rkey = ticket.rkey,
                                      .address = ticket.address};
    memcpy(whole_region.gid, ticket.gid, sizeof whole_region.gid);
}

static void ask(uint64_t place, uint64_t offset, uint64_t length, uint64_t crc)
{
    struct request request = {whole_region, offset, length, crc};
    request.target.address += place;
    if (write(channel, &request, sizeof request) != sizeof request)
        err(1, "write");
}

static void await_reply(void)
{
    char reply;
    if (read(channel, &reply, 1) != 1)
        errx(1, "the server has gone");
}

static void ask_for_window(uint64_t offset)
{
    if (offset < size)
        ask(offset % (WINDOWS * WINDOW), offset, MIN(WINDOW, size - offset), 0);
}

static void get_once(void)
{
    for (uint64_t i = 0; i < WINDOWS; i++)
        ask_for_window(i * WINDOW);
    for (uint64_t offset = 0; offset < size; offset += WINDOW) {
        await_reply();
        for (uint64_t at = offset; at < MIN(offset + WINDOW, size); at += WRITE_STEP)
            memcpy(data + at, registered + at % (WINDOWS * WINDOW), MIN(WRITE_STEP, size - at));
        ask_for_window(offset + WINDOWS * WINDOW);
    }
}

static void put_once(void)
{
    uint64_t crc = 0;
    for (uint64_t at = 0; at < size; at += READ_STEP) {
        size_t length = MIN(READ_STEP, size - at);
        memcpy(registered + at, data + at, length);
        crc = crc_update_while_filling(CRC_64NVME, crc, registered + at, length);
    }
    ask(0, 0, size, crc);
    await_reply();
}

int main(int argc, char **argv)
{
    if (argc != 4 || (strcmp(argv[1], "get") && strcmp(argv[1], "put")))
        errx(2, "usage: floor get|put BYTES COUNT");
    put = strcmp(argv[1], "put") == 0;
    size = number_argument(argv[2]);
    uint64_t count = number_argument(argv[3]);
    void (*once)(void) = put ? put_once : get_once;

    start_server();
    make_payload(put);
    open_region(put ? size : WINDOWS * WINDOW);
    once();
    if (!put)
        memset(data, 0, size);

    struct usage start = usage_now();
    for (uint64_t i = 0; i < count; i++)
        once();
    struct usage usage = usage_since(start);

    payload_check(data, size, SEED);
    close(channel);
    int status;
    if (wait(&status) < 0 || status)
        errx(1, "the server failed");
    usage_print(usage, size * count, size * (count + 1));
    return 0;
}
