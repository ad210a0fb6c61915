#include "tests/programs/process.h"

#include "tests/programs/must.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool succeeds(pid_t child)
{
    int status = 0;
    MUST(waitpid(child, &status, 0) == child);
    return status == 0;
}

void process_shell(const char *command)
{
    const char *arguments[] = {"env", "-u", "LD_PRELOAD", "bash", "-ec", command, NULL};
    pid_t child = 0;
    MUST(posix_spawnp(&child, arguments[0], NULL, NULL, (char **)arguments, environ) == 0);
    if (!succeeds(child))
        errx(EXIT_MISUSE, "failed: %s", command);
}

bool process_transfer_in_child(const struct spec *spec)
{
    fflush(stdout);
    pid_t child = fork();
    MUST(child >= 0);
    if (child)
        return succeeds(child);
    struct spec own = *spec;
    own.midway = "nothing";
    own.handle = "new";
    own.key = spec_uploads(spec) ? "upload-of-the-child" : spec->key;
    struct session session;
    session_open(&session, stdout);
    session_run(&session, &own, "in the child");
    bool good = job_succeeded(session.last);
    session_close(&session);
    exit(good && !session.breaches ? EXIT_SUCCESS : EXIT_BROKEN);
}

static void daemonise(void)
{
    fflush(stdout);
    pid_t child = fork();
    MUST(child >= 0);
    if (child)
        _exit(EXIT_SUCCESS);
    MUST(setsid() > 0 && chdir("/") == 0);
}

static void forget_handle(struct session *session)
{
    job_free(session->last);
    session->last = NULL;
}

static void claim_low_descriptors(const char *path)
{
    int file = open(path, O_RDWR);
    MUST(file >= 0);
    for (int descriptor = 3; descriptor <= 9; descriptor++)
        MUST(dup2(file, descriptor) == descriptor);
    if (file > 9)
        close(file);
}

static void *deep_symbol(const char *module, const char *name)
{
    void *handle = dlopen(module, RTLD_NOW | RTLD_DEEPBIND);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol)
        errx(EXIT_MISUSE, "%s", dlerror());
    return symbol;
}

static void exchange_handle(struct job *job, const char *module, bool acquire)
{
    MUST(job && !job->easy == acquire);
    if (acquire) {
        job->easy = ((CURL * (*)(void)) deep_symbol(module, "deep_acquire"))();
    } else {
        ((void (*)(CURL *))deep_symbol(module, "deep_release"))(job->easy);
        job->easy = NULL;
    }
}

void process_step(struct session *session, const char *step)
{
    int length = (int)strcspn(step, " ");
    const char *argument = step + length + (step[length] != 0);
    char *name = formatted("%.*s", length, step);
    if (is(name, "shell"))
        process_shell(argument);
    else if (is(name, "daemonise"))
        daemonise();
    else if (is(name, "forget"))
        forget_handle(session);
    else if (is(name, "claim"))
        claim_low_descriptors(argument);
    else if (is(name, "exec"))
        MUST(execlp("sh", "sh", "-c", argument, NULL) == 0);
    else if (is(name, "fail-exec"))
        MUST(execl("/nonexistent", "nonexistent", NULL) < 0);
    else if (is(name, "release") || is(name, "acquire"))
        exchange_handle(session->last, argument, is(name, "acquire"));
    else
        errx(EXIT_MISUSE, "unknown step: %s", name);
    free(name);
}
