#include "tests/programs/script.h"

#include "tests/programs/must.h"
#include "tests/programs/process.h"
#include "tests/programs/store.h"

#include <stdlib.h>
#include <string.h>

void session_open(struct session *session, FILE *out)
{
    *session = (struct session){.out = out, .share = curl_share_init()};
    MUST(session->share);
    curl_share_setopt(session->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    curl_share_setopt(session->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
    curl_share_setopt(session->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
}

static void run_started(struct session *session)
{
    drive(&session->driver, session->jobs, session->count);
    for (size_t i = 0; i < session->count; i++) {
        struct job *job = session->jobs[i];
        job_finish(job);
        if (session->out)
            fprintf(session->out, "== %s\n%s", session->lines[i], job->seen.text);
        session->breaches += job->seen.breaches;
        job_free(session->last);
        session->last = job;
    }
    session->count = 0;
    if (session->out)
        fflush(session->out);
}

void session_run(struct session *session, const struct spec *spec, const char *title)
{
    for (int copy = 0; copy < spec->copies; copy++) {
        MUST(session->count < MOST_JOBS);
        session->lines[session->count] = title;
        session->jobs[session->count++] = job_start(spec, session->first_copy + copy, session->last, session->share);
        session->last = NULL;
    }
    if (!spec->with_next)
        run_started(session);
}

void session_close(struct session *session)
{
    job_free(session->last);
    driver_close(&session->driver);
    if (curl_share_cleanup(session->share) != CURLSHE_OK || session->driver.idle_breach) {
        warnx("BROKEN: %s", session->driver.idle_breach ? session->driver.idle_breach : "the share is still in use");
        session->breaches++;
    }
}

// Two copies of a script: the specs point into one, and the titles into the other.
struct reader {
    char *words, *titles, *next_words, *next_title;
    const char *title;
    struct spec spec;
};

static struct reader reader_open(const char *script)
{
    struct reader reader = {.words = formatted("%s", script), .titles = formatted("%s", script)};
    reader.next_words = reader.words;
    reader.next_title = reader.titles;
    return reader;
}

static bool reader_next(struct reader *reader)
{
    char *line = NULL;
    do {
        line = strsep(&reader->next_words, "\n");
        reader->title = strsep(&reader->next_title, "\n");
    } while (line && !line[strspn(line, " ")]);
    if (!line)
        return false;
    reader->title += strspn(reader->title, " ");
    if (reader->title[0] == '@')
        return true;
    if (!strstr(line, "handle=again") && !strstr(line, "handle=duplicate"))
        reader->spec = spec_defaults();
    spec_read(&reader->spec, line);
    return true;
}

static void reader_close(struct reader *reader)
{
    free(reader->words);
    free(reader->titles);
}

int script_run(const char *script, FILE *out, int first_copy)
{
    struct session session;
    session_open(&session, out);
    session.first_copy = first_copy;
    struct reader reader = reader_open(script);
    while (reader_next(&reader)) {
        if (reader.title[0] == '@')
            process_step(&session, reader.title + 1);
        else
            session_run(&session, &reader.spec, reader.title);
    }
    MUST(session.count == 0);
    session_close(&session);
    reader_close(&reader);
    fprintf(out, "done\n");
    fflush(out);
    return session.breaches ? EXIT_BROKEN : EXIT_SUCCESS;
}

void script_prepare(const char *script)
{
    struct reader reader = reader_open(script);
    while (reader_next(&reader)) {
        if (reader.title[0] == '@' || spec_uploads(&reader.spec))
            continue;
        struct spec spec = reader.spec;
        char *key = store_key(&spec, 0);
        spec.key = key;
        store_set_scene(&spec);
        free(key);
    }
    reader_close(&reader);
}

char *script_load(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        err(EXIT_MISUSE, "%s", path);
    char *script = NULL;
    size_t room = 0;
    MUST(getdelim(&script, &room, 0, file) > 0);
    fclose(file);
    return script;
}
