#include "tests/gateway/meter.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <utlist.h>

#include "tests/gateway/stats.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct meter *meters;

static uint64_t acknowledged(int socket)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_bytes_acked;
}

static uint64_t bytes_written(int socket)
{
    for (;;) {
        int queued = 0;
        uint64_t before = acknowledged(socket);
        ioctl(socket, SIOCOUTQ, &queued);
        if (acknowledged(socket) == before)
            return before + queued;
    }
}

// The reply's headers pass for payload, so a body that was cut short counts a few hundred bytes too many.
static void read_meter(struct meter *meter)
{
    uint64_t position = MAX(bytes_written(meter->socket), meter->position);
    uint64_t sent = MIN(position - meter->position, meter->left);
    stats_add(HTTP_GET_BYTES, sent);
    meter->left -= sent;
    meter->position = position;
}

void meter_start(struct meter *meter, int socket, uint64_t length)
{
    *meter = (struct meter){.socket = socket, .position = bytes_written(socket), .left = length};
    pthread_mutex_lock(&lock);
    DL_APPEND(meters, meter);
    pthread_mutex_unlock(&lock);
}

void meter_stop(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    if (meter->prev) {
        read_meter(meter);
        DL_DELETE(meters, meter);
    }
    pthread_mutex_unlock(&lock);
}

void meters_read(void)
{
    pthread_mutex_lock(&lock);
    for (struct meter *meter = meters; meter; meter = meter->next)
        read_meter(meter);
    pthread_mutex_unlock(&lock);
}
