#include "preload/command/program.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/text.h"
#include "preload/command/output.h"

#define USE_LIBCURL "Use a build or a client that links a shared libcurl."
enum { MOST_INTERPRETERS = 4, SCRIPT_HEAD = 16 * 1024 };

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool look_up(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_file(path);
    const char *variable = getenv("PATH");
    OWNED char *folders = format_new("%s", variable ? variable : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        if (snprintf(path, PATH_MAX, "%s/%s", *folder ? folder : ".", name) < PATH_MAX && is_file(path) &&
            access(path, X_OK) == 0)
            return true;
    return false;
}

// Only a regular file: what we read from a pipe would be lost to the program.
static void read_head(const char *path, char head[SCRIPT_HEAD])
{
    FILE *file = is_file(path) ? fopen(path, "re") : NULL;
    head[file ? fread(head, 1, SCRIPT_HEAD - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

static const char *python_stack(const char *script)
{
    static const char *const imports[] = {"import awscli", "from awscli",     "import boto3",
                                          "from boto3",    "import botocore", "from S3.S3 import"};
    for (size_t index = 0; index < COUNT(imports); index++)
        if (strstr(script, imports[index]))
            return "Python's own HTTP client";
    return NULL;
}

static bool is_named_python(const char *path)
{
    return strncmp(basename(path), "python", strlen("python")) == 0;
}

static const char *interpreter_of(char *script)
{
    if (strncmp(script, "#!", 2) != 0)
        return NULL;
    script[strcspn(script, "\n")] = '\0';
    char *rest, *word = strtok_r(script + 2, " \t\r", &rest);
    if (word && strcmp(basename(word), "env") == 0)
        do
            word = strtok_r(NULL, " \t\r", &rest);
        while (word && (word[0] == '-' || strchr(word, '=')));
    return word;
}

static void block(struct program *program, const char *obstacle, const char *what, const char *remedy)
{
    snprintf(program->obstacle, sizeof program->obstacle, "%s%s", obstacle, what);
    program->remedy = remedy;
}

static void judge_loading(struct program *program)
{
    const struct binary *binary = &program->binary;
    const char *ignored = ", so the loader ignores LD_PRELOAD for anyone who gains rights by it";
    struct stat status = {0};
    stat(program->path, &status);
    program->preload_harms = binary->foreign || strstr(binary->loader, "ld-musl");
    if (binary->foreign)
        block(program, "is built for another processor than s3shunt", "", "Use a build for this one.");
    else if (program->preload_harms)
        block(program, "uses musl, which cannot load a library built for glibc", "", "Use a glibc build or image.");
    else if (!binary->loader[0] && !strstr(basename(program->path), ".so")) // the loader itself can be run
        block(program, "is statically linked, so nothing can be preloaded into it", "", USE_LIBCURL);
    else if (status.st_mode & (S_ISUID | S_ISGID))
        block(program, status.st_mode & S_ISUID ? "is setuid" : "is setgid", ignored, "Run a copy without that bit.");
    else if (getxattr(program->path, "security.capability", NULL, 0) > 0)
        block(program, "has file capabilities", ignored, "Remove them (setcap -r), and raise memlock with ulimit -l.");
}

static void judge_stack(struct program *program, const char *script_stack)
{
    const struct binary *binary = &program->binary;
    if (script_stack) {
        block(program, "speaks S3 without libcurl, through ", script_stack, USE_LIBCURL);
        return;
    }
    if (binary->calls_libcurl || !(binary->holds_libcurl || binary->other_stack))
        return;
    OWNED char *libcurl = binary_find_libcurl(program->path);
    if (!libcurl && binary->holds_libcurl)
        block(program, "has a static libcurl, whose calls cannot be intercepted", "", USE_LIBCURL);
    else if (!libcurl)
        block(program, "does not use libcurl but another HTTP stack, ", binary->other_stack, USE_LIBCURL);
}

bool program_examine(char *const *argv, struct program *program)
{
    *program = (struct program){0};
    char head[SCRIPT_HEAD];
    const char *name = argv[0], *script_stack = NULL;
    for (int depth = 0;; depth++) {
        if (!name || depth == MOST_INTERPRETERS || !look_up(name, program->path))
            return false;
        if (binary_read(program->path, &program->binary))
            break;
        program->is_script = true;
        read_head(program->path, head);
        const char *stack = python_stack(head);
        name = interpreter_of(head);
        if (name && is_named_python(name))
            script_stack = stack;
    }
    // pyenv and its like put a shell script in the interpreter's place.
    program->is_python = program->is_script ? is_named_python(argv[0]) : program->binary.is_python;
    if (program->is_python && argv[1]) {
        read_head(argv[1], head);
        script_stack = python_stack(head);
    }
    judge_loading(program);
    if (!program->obstacle[0])
        judge_stack(program, script_stack);
    return true;
}
