#include "tests/gateway/server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "tests/gateway/control.h"
#include "tests/gateway/exchange.h"
#include "tests/gateway/meter.h"
#include "tests/gateway/stats.h"

#define CONNECTION_LIMIT 4000
#define CONNECTION_MEMORY (512 * KIB)
#define BLOCK_SIZE (256 * KIB)

struct call {
    struct request *request;
    struct meter meter;
    bool is_control;
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

// A connection gets its number, and counts, with its first S3 request.
static uint64_t connection_number(void)
{
    static atomic_uint_least64_t last;
    static _Thread_local uint64_t number;
    if (!number) {
        number = ++last;
        stats_add(CONNECTIONS, 1);
    }
    return number;
}

// The only callback that sees the target as it was sent, which is what signatures and upstream servers need.
static void *on_target(void *unused, const char *target, struct MHD_Connection *connection)
{
    (void)unused;
    (void)connection;
    struct request *request = request_new(target);
    struct call *call = pool_alloc(&request->pool, sizeof *call);
    call->request = request;
    return call;
}

static enum MHD_Result on_header(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct request *request = context;
    fields_add(&request->pool, &request->headers, name, value ? trimmed(&request->pool, value, strlen(value)) : "");
    return MHD_YES;
}

static bool is_payload(const struct request *request)
{
    return request->op == OP_GET && reply_succeeded(request) && request->reply.stream;
}

static ssize_t on_read(void *context, uint64_t position, char *buffer, size_t room)
{
    struct request *request = context;
    const struct hit *cut = request->hits.of[FAULT_CUT];
    if (!request->reply.stream || (cut && position >= cut->number))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    ssize_t count = reply_read(request, buffer, cut ? MIN(room, cut->number - position) : room);
    if (count <= 0)
        return count ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    if (is_payload(request))
        stats_add(HTTP_GET_BYTES, count);
    return count;
}

static struct MHD_Response *make_response(struct call *call, struct MHD_Connection *connection)
{
    struct request *request = call->request;
    const struct reply *reply = &request->reply;
    if (reply->text || !reply->length)
        return MHD_create_response_from_buffer(reply->length, (void *)reply->text, MHD_RESPMEM_PERSISTENT);
    if (is_payload(request) && reply->stream->file >= 0 && !request->tls && !request->hits.of[FAULT_CUT]) {
        meter_start(&call->meter, socket_of(connection), reply->length);
        return MHD_create_response_from_fd_at_offset64(reply->length, fcntl(reply->stream->file, F_DUPFD_CLOEXEC, 0),
                                                       reply->stream->file_offset);
    }
    return MHD_create_response_from_callback(reply->length, BLOCK_SIZE, on_read, request, NULL);
}

static enum MHD_Result respond(struct call *call, struct MHD_Connection *connection)
{
    const struct reply *reply = &call->request->reply;
    if (reply->raw) {
        send(socket_of(connection), reply->raw, strlen(reply->raw), MSG_NOSIGNAL);
        return MHD_NO;
    }
    if (reply->drop) {
        // Dissolving the association sends a reset; the library's own close would send an orderly FIN first.
        (void)connect(socket_of(connection), &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
        return MHD_NO;
    }
    struct MHD_Response *response = make_response(call, connection);
    if (!response)
        return MHD_NO;
    for (const struct field *header = reply->headers; header; header = header->next)
        MHD_add_response_header(response, header->name, *header->value ? header->value : " ");
    enum MHD_Result queued = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result on_headers(struct call *call, struct MHD_Connection *connection, const char *method)
{
    struct request *request = call->request;
    request->method = pool_copy(&request->pool, method, strlen(method));
    MHD_get_connection_values(connection, MHD_HEADER_KIND, on_header, request);
    request_parse(request);
    call->is_control = starts_with(request->target, CONTROL_PREFIX);
    if (call->is_control)
        return MHD_YES;
    request->connection = connection_number();
    exchange_begin(request);

    // An early reply closes the connection, so it is given only where it saves the client from sending a body.
    bool waiting = request_header(request, "expect") && request->length && !request->by_rdma;
    if (!request->reply.drop && !(request->reply.status && waiting))
        return MHD_YES;
    exchange_finish(request);
    return respond(call, connection);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *length,
                                  void **state)
{
    (void)path;
    (void)version;
    struct call *call = *state;
    if (!call->request->method) {
        call->request->tls = ((const struct server *)context)->certificate;
        return on_headers(call, connection, method);
    }
    if (*length) {
        (call->is_control ? control_write : exchange_write)(call->request, bytes, *length);
        *length = 0;
        return MHD_YES;
    }
    (call->is_control ? control_finish : exchange_finish)(call->request);
    return respond(call, connection);
}

static void on_completed(void *unused, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)unused;
    (void)connection;
    (void)why;
    struct call *call = *state;
    if (!call)
        return;
    *state = NULL;
    meter_stop(&call->meter);
    stats_leave(call->request);
    if (call->is_control)
        control_release(call->request);
    request_free(call->request);
}

static void on_connection(void *unused, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    (void)unused;
    (void)state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        setsockopt(socket_of(connection), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

bool server_start(struct server *server)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(server->port)};
    if (inet_pton(AF_INET, server->address, &address.sin_addr) != 1)
        return false;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_SOCK_ADDR, 0, &address},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT, NULL},
        {MHD_OPTION_LISTEN_BACKLOG_SIZE, CONNECTION_LIMIT, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, true, NULL},
        {server->certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)server->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)server->private_key},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    set_stopping(false);
    server->daemon = MHD_start_daemon(server->certificate ? flags | MHD_USE_TLS : flags, server->port, NULL, NULL,
                                      on_request, server, MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
                                      MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_NOTIFY_CONNECTION,
                                      on_connection, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon)
        server->port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    return server->daemon;
}

void server_stop(struct server *server)
{
    set_stopping(true);
    MHD_stop_daemon(server->daemon);
}
