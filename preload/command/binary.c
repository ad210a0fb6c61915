#include "preload/command/binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/command/launch.h"
#include "preload/command/output.h"

extern const ElfW(Ehdr) __ehdr_start; // this command's own header, from the linker

enum place { IN_SECTION_NAME, IN_NEEDED, IN_EXPORTS, IN_CONSTANTS };

static const struct {
    enum place place;
    const char *sign, *stack;
} stacks[] = {
    {IN_SECTION_NAME, ".go.buildinfo", "Go's net/http"},
    {IN_SECTION_NAME, ".note.go.buildid", "Go's net/http"},
    {IN_NEEDED, "libjli.so", "Java's HTTP clients"},
    {IN_NEEDED, "libnode.so", "Node.js's HTTP client"},
    {IN_EXPORTS, "node_module_register", "Node.js's HTTP client"},
    {IN_NEEDED, "libaws-c-s3.so", "the AWS Common Runtime"},
    {IN_NEEDED, "libPocoNet.so", "Poco's HTTP client"},
    {IN_CONSTANTS, "AWS_ERROR_S3_MISSING_CONTENT_RANGE_HEADER", "the AWS Common Runtime"},
    {IN_CONSTANTS, "/hyper-", "Rust's hyper"},
    {IN_CONSTANTS, "botocore", "botocore"},
};

struct reading {
    Elf *elf;
    struct binary *binary;
    bool binds_deeply;
    const Elf_Data *constants;
};

static void note_sign(struct binary *binary, enum place place, const void *bytes, size_t length)
{
    for (size_t index = 0; index < COUNT(stacks) && !binary->other_stack; index++)
        if (stacks[index].place == place && memmem(bytes, length, stacks[index].sign, strlen(stacks[index].sign)))
            binary->other_stack = stacks[index].stack;
}

static void read_symbols(struct reading *reading, Elf_Data *data, size_t names)
{
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol); index++) {
        const char *name = elf_strptr(reading->elf, names, symbol.st_name);
        if (!name)
            continue;
        reading->binary->is_python |= strcmp(name, "Py_BytesMain") == 0;
        if (symbol.st_shndx == SHN_UNDEF) {
            reading->binary->calls_libcurl |= strcmp(name, "curl_easy_setopt") == 0;
            continue;
        }
        reading->binds_deeply |= strcmp(name, "php_load_extension") == 0;
        note_sign(reading->binary, IN_EXPORTS, name, strlen(name));
    }
}

static void read_needed(struct reading *reading, Elf_Data *data, size_t names)
{
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(data, index, &entry); index++) {
        const char *name = entry.d_tag == DT_NEEDED ? elf_strptr(reading->elf, names, entry.d_un.d_val) : NULL;
        if (name)
            note_sign(reading->binary, IN_NEEDED, name, strlen(name));
    }
}

static void read_section(struct reading *reading, Elf_Scn *section, size_t section_names)
{
    GElf_Shdr header;
    const char *name = gelf_getshdr(section, &header) ? elf_strptr(reading->elf, section_names, header.sh_name) : NULL;
    Elf_Data *data = name ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return;
    note_sign(reading->binary, IN_SECTION_NAME, name, strlen(name));
    if (header.sh_type == SHT_DYNSYM)
        read_symbols(reading, data, header.sh_link);
    else if (header.sh_type == SHT_DYNAMIC)
        read_needed(reading, data, header.sh_link);
    else if (strcmp(name, ".rodata") == 0)
        reading->constants = data;
    else if (strcmp(name, "pydata") == 0) // PyInstaller's archive
        note_sign(reading->binary, IN_CONSTANTS, data->d_buf, data->d_size);
}

// The folder of modules is one of the program's constants.
static void find_deep_module(const Elf_Data *constants, struct binary *binary)
{
    const char *end = (const char *)constants->d_buf + constants->d_size;
    for (const char *string = constants->d_buf, *stop; (stop = memchr(string, 0, (size_t)(end - string)));
         string = stop + 1) {
        if (string[0] != '/')
            continue;
        OWNED char *module = format_new("%s/curl.so", string);
        if (!strpbrk(module, ": ") && access(module, R_OK) == 0) {
            snprintf(binary->deep_module, sizeof binary->deep_module, "%s", module);
            return;
        }
    }
}

static void read_constants(const struct reading *reading)
{
    static const char libcurl_message[] = "A libcurl function was given a bad argument";
    static const char own_message[] = "this is s3shunt, which holds every sign that it looks for";
    const Elf_Data *data = reading->constants;
    if (memmem(data->d_buf, data->d_size, own_message, sizeof own_message))
        return;
    reading->binary->holds_libcurl = memmem(data->d_buf, data->d_size, libcurl_message, sizeof libcurl_message);
    note_sign(reading->binary, IN_CONSTANTS, data->d_buf, data->d_size);
    if (reading->binds_deeply)
        find_deep_module(data, reading->binary);
}

static void read_loader(Elf *elf, struct binary *binary)
{
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf, index, &segment); index++) {
        if (segment.p_type != PT_INTERP || segment.p_filesz >= sizeof binary->loader)
            continue;
        const Elf_Data *name = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
        if (name)
            memcpy(binary->loader, name->d_buf, name->d_size);
    }
}

static bool read_elf(Elf *elf, struct binary *binary)
{
    GElf_Ehdr header;
    size_t section_names;
    if (!gelf_getehdr(elf, &header) || elf_getshdrstrndx(elf, &section_names) != 0)
        return false;
    binary->foreign =
        header.e_machine != __ehdr_start.e_machine || header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS];
    read_loader(elf, binary);
    struct reading reading = {elf, binary, false, NULL};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        read_section(&reading, section, section_names);
    if (reading.constants && !binary->calls_libcurl)
        read_constants(&reading);
    return true;
}

bool binary_read(const char *path, struct binary *binary)
{
    *binary = (struct binary){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool is_elf = elf && read_elf(elf, binary);
    elf_end(elf);
    close(file);
    return is_elf;
}

char *binary_find_libcurl(const char *path)
{
    // Our own loader, and not the one that the file names, lists what it would load without running any of it.
    struct binary self;
    struct text list = {0};
    OWNED char *real = realpath(path, NULL); // for $ORIGIN
    if (real && binary_read(own_path(), &self))
        capture_output((const char *[]){self.loader, "--list", real, NULL}, &list);
    char *found = NULL;
    const char *line = strstr(text_string(&list), "\tlibcurl");
    if (line) {
        size_t length = strcspn(line, "(\n");
        const char *arrow = memmem(line, length, "=> /", strlen("=> /"));
        const char *start = arrow ? arrow + strlen("=> ") : line + 1;
        found = format_new("%.*s", (int)(line + length - start) - (line[length] == '('), start);
    }
    text_free(&list);
    return found;
}
