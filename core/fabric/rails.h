// Finds this process's rails, and keeps what is known of them fresh.
#pragma once

#include "core/fabric/rail.h"

enum { MAX_UNOPENED = 8 };

struct rails {
    unsigned epoch;
    unsigned revision; // changes whenever a rail appears or its port reads differently
    size_t count, usable;
    struct rail *all[MAX_RAILS];
    size_t unopened_count;
    char unopened[MAX_UNOPENED][IBV_SYSFS_NAME_MAX]; // devices that are there, but could not be opened
    micros scan_pause;
    bool verbs_stuck;
};

// Takes LOCK_RAILS.
struct rails *rails_lock(void);
void rails_unlock(void);

// Reads the devices, ports and GID tables again if that is due, and is cheap otherwise. Call it with no lock.
// False if libibverbs cannot be used.
bool rails_refresh(void);
// Makes it due.
void rails_doubt(void);

// Surround a call that takes a lock inside libibverbs while we hold none. A child forked meanwhile would find that
// lock held for ever, so it keeps off libibverbs.
void rails_call_begin(void);
void rails_call_end(void);
