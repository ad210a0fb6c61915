#include "tests/softnic/verbs/call.h"

#include "tests/softnic/wire/knob.h"
#include "tests/softnic/wire/world.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum { MAX_USED = 4, MAX_NAMES = 96 };

struct object {
    struct object *next;
    enum kind kind;
    unsigned generation, users;
    struct object *used[MAX_USED];
    alignas(max_align_t) char body[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *objects;
static unsigned generation; // forks between the first process and this one
static _Thread_local bool server;

static struct {
    uint32_t owner;
    unsigned long calls;
    struct {
        const char *name;
        unsigned long calls;
    } by_name[MAX_NAMES];
} process;

// Taking the lock before a fork would invert the order of a caller's own fork handler. The list needs no such help,
// since each change to it is a single store.
static void start_child(void)
{
    pthread_mutex_init(&lock, NULL);
    memset(&process, 0, sizeof process);
    generation++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_child);
}

void nic_act_as_server(bool is_server)
{
    server = is_server;
}

bool nic_is_server(void)
{
    return server;
}

uint32_t nic_owner(void)
{
    if (!process.owner) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // under Yama; the server is not our ancestor
        process.owner = nic_new_owner();
    }
    return process.owner;
}

static unsigned long count_by_name(const char *name)
{
    size_t i = 0;
    while (i < MAX_NAMES - 1 && process.by_name[i].name && strcmp(process.by_name[i].name, name) != 0)
        i++;
    process.by_name[i].name = name;
    return ++process.by_name[i].calls;
}

static bool is_to_fail(const char *name)
{
    unsigned long overall = ++process.calls, of_name = count_by_name(name);
    struct knob knob;
    if (!nic_knob(ANY_DEVICE, "fail", &knob))
        return false;
    char number[24], numbered_name[96], *rest;
    snprintf(number, sizeof number, "%lu", overall);
    snprintf(numbered_name, sizeof numbered_name, "%s:%lu", name, of_name);
    for (char *word = strtok_r(knob.text, KNOB_SEPARATORS, &rest); word; word = strtok_r(NULL, KNOB_SEPARATORS, &rest))
        if (strcmp(word, name) == 0 || strcmp(word, number) == 0 || strcmp(word, numbered_name) == 0)
            return true;
    return false;
}

struct call nic_resume(const char *name)
{
    pthread_mutex_lock(&lock);
    return (struct call){.name = name};
}

struct call nic_begin(const char *name)
{
    struct call call = nic_resume(name);
    if (server || !nic_world())
        return call;
    nic_world()->calls++;
    if (is_to_fail(name)) {
        nic_world()->injected_failures++;
        call.error = (int)nic_knob_number(ANY_DEVICE, "fail_errno", EIO);
    }
    return call;
}

void nic_end(const struct call *call)
{
    pthread_mutex_unlock(&lock);
    if (call->error)
        errno = call->error;
}

bool nic_need(struct call *call, bool met, int error)
{
    if (!met && !call->error)
        call->error = error;
    return !call->error;
}

bool nic_rule(struct call *call, bool kept, const char *rule)
{
    if (!kept && !call->error && nic_world()) {
        nic_world()->violations++;
        nic_log("violations", call->name, rule);
    }
    return nic_need(call, kept, EINVAL);
}

static struct object *object_of(const void *body)
{
    return (struct object *)((const char *)body - offsetof(struct object, body));
}

bool nic_owns(struct call *call, const void *body, enum kind kind)
{
    const struct object *object = objects;
    while (object && (object->body != body || object->kind != kind))
        object = object->next;
    return nic_rule(call, object, "an argument is null, destroyed or of the wrong type") && object &&
           nic_rule(call, object->generation == generation, "a child must leave its parent's objects alone");
}

void *nic_new(struct call *call, enum kind kind, size_t size)
{
    struct object *object = call->error ? NULL : calloc(1, sizeof *object + size);
    if (!object) {
        nic_need(call, false, ENOMEM);
        return NULL;
    }
    object->next = objects;
    object->kind = kind;
    object->generation = generation;
    atomic_signal_fence(memory_order_release);
    objects = object;
    return object->body;
}

void nic_depend(void *body, void *used)
{
    if (!used)
        return;
    struct object **free_entry = object_of(body)->used;
    while (*free_entry)
        free_entry++;
    *free_entry = object_of(used);
    (*free_entry)->users++;
}

bool nic_may_destroy(struct call *call, const void *body, enum kind kind)
{
    if (!nic_owns(call, body, kind))
        return false;
    if (object_of(body)->users == 0)
        return true;
    // What the object waits for may be something that a test would not let the caller destroy.
    if (!nic_world() || !nic_world()->injected_failures)
        nic_rule(call, false, "the object is still in use");
    call->error = EBUSY;
    return false;
}

void nic_delete(void *body)
{
    struct object *object = object_of(body), **link = &objects;
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    for (int i = 0; i < MAX_USED && object->used[i]; i++)
        object->used[i]->users--;
    free(object);
}

void *nic_next(const void *body, enum kind kind)
{
    struct object *object = body ? object_of(body)->next : objects;
    while (object && (object->kind != kind || object->generation != generation))
        object = object->next;
    return object ? object->body : NULL;
}
