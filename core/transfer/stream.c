#include "core/transfer/stream.h"

static enum flow pass_on(void *owner, const char *bytes, size_t length)
{
    struct stream *stream = owner;
    struct transfer *transfer = stream->transfer;
    if (!stream->checked) {
        stream->checked = true;
        stream->foreign = !version_matches(stream->version, &stream->leg.response, stream->position, stream->end);
    }
    size_t skipped = MIN(stream->skip, length), taken = 0;
    if (stream->foreign || transfer->failure || length - skipped > stream->end - stream->position)
        return FLOW_STOP;
    enum flow flow = FLOW_PAUSE;
    if (stream->its_turn)
        flow = transfer->driver->calls->write(transfer->driver, bytes + skipped, length - skipped, &taken);
    if (flow == FLOW_STOP)
        transfer_fail(transfer, FAILURE_STOPPED);
    if (taken > 0)
        stream->retry = (struct retry){0};
    stream->position += taken;
    stream->paused = flow == FLOW_PAUSE;
    stream->skip = stream->paused ? stream->skip + taken : stream->skip - skipped;
    return flow;
}

static void send_request(struct stream *stream)
{
    struct leg *leg = &stream->leg;
    version_prepare_leg(stream->version, stream->transfer, leg, stream->position, stream->end);
    leg->timeout = 0;
    leg->sink = pass_on;
    leg->owner = stream;
    stream->paused = stream->checked = stream->foreign = false;
    stream->skip = 0;
    leg_send(stream->transfer, leg, &stream->version->query);
}

void stream_start(struct stream *stream, uint64_t first, uint64_t end)
{
    stream->position = first;
    stream->end = end;
    stream->its_turn = false;
    stream->retry = (struct retry){0};
    send_request(stream);
}

bool stream_is_open(const struct stream *stream)
{
    return stream->end != 0;
}

void stream_stop(struct stream *stream)
{
    leg_free(stream->transfer, &stream->leg);
    stream->position = stream->end = 0;
}

static void recover(struct stream *stream)
{
    struct leg *leg = &stream->leg;
    bool replaced = stream->foreign || version_is_gone(&leg->response);
    if (replaced ? version_pin(stream->version) : retry_after_leg(&stream->retry, leg))
        leg_free(stream->transfer, leg);
    // A failure to connect would tell the program that it has received nothing.
    else if (leg->error && !replaced && (leg->was_sent || leg->error == LEG_NOT_SENT))
        transfer_fail_as_leg(stream->transfer, leg);
    else
        transfer_fail(stream->transfer, FAILURE_CUT);
}

// Resumes the leg only once the program takes bytes again, which an empty write finds out.
static enum step resume(struct stream *stream)
{
    struct driver *driver = stream->transfer->driver;
    size_t taken;
    if (driver->calls->write(driver, "", 0, &taken) == FLOW_PAUSE)
        return STEP_WAIT;
    stream->paused = false;
    driver->calls->leg_resume(driver, &stream->leg);
    return STEP_AGAIN;
}

enum step stream_step(struct stream *stream)
{
    stream->its_turn = true;
    if (stream->leg.state == LEG_RUNNING)
        return stream->paused ? resume(stream) : STEP_WAIT;
    if (stream->position == stream->end)
        stream_stop(stream);
    else if (stream->leg.state == LEG_DONE)
        recover(stream);
    else if (retry_is_due(stream->transfer, &stream->retry))
        send_request(stream);
    else
        return STEP_WAIT;
    return STEP_AGAIN;
}
