#include <dirent.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "preload/command/doctor.h"
#include "preload/command/findings.h"
#include "preload/command/launch.h"
#include "preload/command/output.h"
#include "preload/command/program.h"

#define CONDA_BUILD "Use a build that links a shared libcurl, such as conda-forge's or your distribution's."

struct census {
    unsigned packages, reached, out_of_reach;
};

struct package {
    char *libcurl;
    bool holds_libcurl;
    const char *other_stack;
};

// S3 clients that are written in Python, so that no binary gives them away.
static const char *python_client_stack(const char *package)
{
    static const char *const clients[][2] = {
        {"boto3", "botocore"},   {"botocore", "urllib3"}, {"aiobotocore", "aiohttp"}, {"awscli", "botocore"},
        {"s3fs", "aiobotocore"}, {"minio", "urllib3"},    {"S3", "http.client"},
    };
    for (size_t index = 0; index < COUNT(clients); index++)
        if (strcmp(package, clients[index][0]) == 0)
            return clients[index][1];
    return NULL;
}

static void examine_module(const char *path, struct package *package)
{
    struct binary binary;
    if (!binary_read(path, &binary) || binary.foreign)
        return;
    // A bundled libcurl.so holds one too, but its users import it like any other.
    if (binary.holds_libcurl && strncmp(basename(path), "libcurl", strlen("libcurl")) != 0)
        package->holds_libcurl = true;
    package->other_stack = package->other_stack ? package->other_stack : binary.other_stack;
    package->libcurl = binary_find_libcurl(path);
    if (!package->libcurl && binary.calls_libcurl)
        package->libcurl = format_new("one that it loads itself");
}

static void examine_package(char *path, struct package *package)
{
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (FTSENT *entry; tree && !package->libcurl && (entry = fts_read(tree));)
        if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) && strstr(entry->fts_name, ".so"))
            examine_module(entry->fts_path, package);
    if (tree)
        fts_close(tree);
}

static void check_package(const char *folder, const char *entry, struct census *census)
{
    OWNED char *path = format_new("%s/%s", folder, entry);
    OWNED char *name = format_new("%.*s", (int)strcspn(entry, "."), entry);
    struct package package = {.other_stack = python_client_stack(entry)};
    if (!package.other_stack)
        examine_package(path, &package);
    census->packages++;
    census->reached += package.libcurl != NULL;
    census->out_of_reach += !package.libcurl && (package.holds_libcurl || package.other_stack);
    if (package.libcurl)
        finding(GRADE_OK, "package", NULL, "%s uses a shared libcurl: %s", name, package.libcurl);
    else if (package.holds_libcurl)
        finding(GRADE_WARNING, "package", CONDA_BUILD, "%s has a static libcurl, which cannot be reached", name);
    else if (package.other_stack)
        finding(GRADE_WARNING, "package", "Move bulk data with a package that uses a shared libcurl.",
                "%s does not use libcurl but %s, which cannot be reached", name, package.other_stack);
    free(package.libcurl);
}

static int is_package(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return name[0] != '.' && !strstr(name, "-info") && !strstr(name, "-packages") && strcmp(name, "__pycache__") != 0;
}

static void check_packages(const char *folder, struct census *census)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_package, alphasort);
    for (int index = 0; index < count; index++) {
        check_package(folder, entries[index]->d_name, census);
        free(entries[index]);
    }
    free(entries);
}

static void conclude(const char *name, const struct census *census)
{
    if (census->reached)
        finding(GRADE_OK, "program", NULL,
                "%s has %u modules and packages: %u with a shared libcurl, %u with another HTTP stack", name,
                census->packages, census->reached, census->out_of_reach);
    else
        finding(GRADE_FAILURE, "program", "Install a client that does, such as pycurl or conda-forge's pyarrow.",
                "%s: none of its %u modules and packages uses a shared libcurl", name, census->packages);
}

static void check_folder(const char *folder)
{
    struct census census = {0};
    struct text pattern = {0};
    for (const char *at = folder; *at; at++)
        text_format(&pattern, *at == '/' ? "%c" : "\\%c", *at);
    text_add(&pattern, "/lib/python3*/*-packages");
    glob_t found = {0};
    if (glob(text_string(&pattern), GLOB_ONLYDIR, NULL, &found) != 0)
        check_packages(folder, &census);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        // conda links python3.1 to python3.12
        OWNED char *version = format_new("%.*s", (int)(basename(found.gl_pathv[index]) - found.gl_pathv[index] - 1),
                                         found.gl_pathv[index]);
        struct stat status;
        if (lstat(version, &status) == 0 && !S_ISLNK(status.st_mode))
            check_packages(found.gl_pathv[index], &census);
    }
    globfree(&found);
    text_free(&pattern);
    conclude(folder, &census);
}

// Only the interpreter knows its search path: virtual environments, PYTHONPATH and .pth files all add to it.
static void check_interpreter(const char *name, const char *path)
{
    static const char list_folders[] = "import sys; print(*(p for p in sys.path if p and not "
                                       "p.endswith(('lib-dynload', 'python%d.%d' % sys.version_info[:2]))), sep='\\n')";
    struct census census = {0};
    struct text folders = {0};
    capture_output((const char *[]){path, "-c", list_folders, NULL}, &folders);
    for (char *rest = folders.data, *folder; (folder = strsep(&rest, "\n"));)
        check_packages(folder, &census);
    text_free(&folders);
    conclude(name, &census);
}

static void check_reachable(const char *name, const struct program *program)
{
    OWNED char *libcurl = binary_find_libcurl(program->path);
    if (libcurl)
        finding(GRADE_OK, "program", NULL, "%s uses a shared libcurl: %s", name, libcurl);
    else if (program->binary.deep_module[0] && !program->is_script)
        finding(GRADE_OK, "program", NULL, "%s binds %s past a bare LD_PRELOAD, but s3shunt run reaches it", name,
                program->binary.deep_module);
    else if (program->binary.deep_module[0])
        finding(GRADE_FAILURE, "program", "Name the interpreter: s3shunt run -- INTERPRETER SCRIPT.",
                "%s is run by %s, which binds its libcurl module past LD_PRELOAD", name, program->path);
    else if (program->is_python || program->binary.is_python)
        check_interpreter(name, program->is_python && program->is_script ? name : program->path);
    else
        finding(GRADE_FAILURE, "program",
                "If it loads plug-ins or starts other programs, try it under s3shunt run --summary.",
                "%s does not link libcurl", program->is_script ? program->path : name);
}

void check_program(char *name)
{
    struct stat status;
    struct program program;
    bool exists = stat(name, &status) == 0;
    OWNED char *local = format_new("./%s", name);
    if (program_examine((char *[]){name, NULL}, &program) ||
        (exists && program_examine((char *[]){local, NULL}, &program))) {
        if (program.obstacle[0])
            finding(GRADE_FAILURE, "program", program.remedy, "%s %s", name, program.obstacle);
        else
            check_reachable(name, &program);
    } else if (exists && S_ISDIR(status.st_mode)) {
        check_folder(name);
    } else {
        finding(GRADE_FAILURE, "program", "Name a program or a folder, or a URL with its s3://, http:// or https://.",
                "%.*s is %s", exists ? (int)strlen(name) : (int)strcspn(name, ":?"), name,
                exists ? "not a program that can be read" : "not found");
    }
}
