// Calls the program's callbacks as libcurl would have, while the transfer is in our hands.
#pragma once

#include "preload/job.h"

// The callbacks, or what libcurl does in their absence.
size_t options_write(const struct options *options, const char *bytes, size_t length);
size_t options_write_header(const struct options *options, const char *line, size_t length);
size_t options_read(const struct options *options, char *into, size_t room);
// Non-zero to abort, or CURL_PROGRESSFUNC_CONTINUE for libcurl's own meter.
int options_progress(const struct options *options, curl_off_t download_total, curl_off_t downloaded,
                     curl_off_t upload_total, curl_off_t uploaded);

// The transfer is ours from its start, or from the first byte of the program's own response.
void program_start(struct job *job);
void program_take_over(struct job *job);
void program_finish(struct job *job);

enum flow program_read(struct driver *driver, char *into, size_t room, size_t *count);
void program_answer(struct driver *driver, struct leg *leg);
enum flow program_write(struct driver *driver, const char *bytes, size_t length, size_t *taken);
// What is left of the response once the state machine is done.
enum flow program_give_rest(struct job *job);
enum flow program_progress(struct job *job);
uint64_t program_sent(const struct job *job);

// Appends to the program's own buffer. False, with the job failed, if that cannot be done.
bool program_fill_buffer(struct job *job, const char *bytes, size_t length);
void program_buffer_failed(struct job *job);
void program_buffer_overflows(struct job *job);
void program_time_out(struct job *job, micros now);
