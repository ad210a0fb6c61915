#include "preload/command/launch.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload/command/output.h"

const char *own_path(void)
{
    static char path[PATH_MAX];
    // Unlike /proc/self/exe, this is there in a bare chroot.
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    return realpath(started_as, path) ? path : started_as;
}

const char *library_find(void)
{
    // In a prefix, in the build folder, copied side by side, and where it was installed if only the command moved.
    static const char *const folders[] = {LIBDIR_FROM_BINDIR, "..", ".", LIBDIR};
    static char path[PATH_MAX];
    OWNED char *command = format_new("%s", own_path());
    const char *own_folder = dirname(command);
    for (size_t index = 0; index < COUNT(folders); index++) {
        OWNED char *candidate =
            format_new("%s/%s/" LIBRARY_NAME, folders[index][0] == '/' ? "" : own_folder, folders[index]);
        if (realpath(candidate, path))
            return path;
    }
    return NULL;
}

// What is there stays first: a sanitizer's runtime insists on it.
static void extend_variable(const char *name, const char *entry)
{
    const char *before = getenv(name);
    OWNED char *value = before && *before ? format_new("%s:%s", before, entry) : format_new("%s", entry);
    setenv(name, value, true);
}

const char *library_preload(const char *library)
{
    const char *present = getenv("LD_PRELOAD");
    if (present && strstr(present, LIBRARY_NAME))
        return NULL;
    if (strpbrk(library, ":;$"))
        return "the loader cannot take a path with ':', ';' or '$' in it";
    // The loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH.
    if (strchr(library, ' ')) {
        OWNED char *copy = format_new("%s", library);
        extend_variable("LD_LIBRARY_PATH", dirname(copy));
        library = LIBRARY_NAME;
    }
    extend_variable("LD_PRELOAD", library);
    return NULL;
}

void memlock_raise(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
}

// The child gets no blocked signal from us, so an interrupt ends it while we stay to clean up.
static bool spawn_into(const char *const *argv, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    bool started = posix_spawnp(child, argv[0], &actions, &attributes, (char *const *)argv, environ) == 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

bool capture_output(const char *const *argv, struct text *output)
{
    enum { MOST_OUTPUT = 1 << 20 };
    int ends[2], status;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child;
    bool started = spawn_into(argv, ends[1], &child);
    close(ends[1]);
    char bytes[4096];
    for (ssize_t length; output->length < MOST_OUTPUT && (length = read(ends[0], bytes, sizeof bytes)) > 0;)
        text_append(output, bytes, (size_t)length);
    close(ends[0]);
    return started && waitpid(child, &status, 0) == child && status == 0;
}
