/* Wasm ABI 1. Operators use weir.h instead. */
#ifndef WEIR_ABI_H
#define WEIR_ABI_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "weir.h"

#define WEIR_ABI_VERSION 1
#define WEIR_MAX_RECORD (16U << 20)
#define WEIR_RECORD_OVERHEAD 8U
#define WEIR_NO_ORIGIN UINT32_MAX

#define WEIR_END_OF_BATCH 1U
#define WEIR_END_OF_INPUT 2U
#define WEIR_SAMPLED 4U
#define WEIR_WHOLE_WINDOWS 8U
#define WEIR_FINITE 16U
#define WEIR_STOPPED 32U

/* The 64 bytes that precede a call's records. */
typedef struct {
    uint32_t flags, count;
    int64_t clock;
    uint64_t seed;
    double weight;
    uint32_t sample;
    volatile uint32_t cursor; /* the host reads it during the call */
    uint32_t late;
    uint32_t reserved[5];
} weir_header;

/* Takes the first of a run of records. */
static inline weir_bytes weir_next_record(const char **at, uint32_t *origin) {
    uint64_t head;
    memcpy(&head, *at, sizeof head);
    weir_bytes record = {*at + WEIR_RECORD_OVERHEAD, (uint32_t)head};
    *at = record.data + record.size;
    *origin = (uint32_t)(head >> 32);
    return record;
}

#define WEIR_KIND_KEYED 2U
#define WEIR_SLOTS 256U
#define WEIR_NEVER INT64_MIN
#define WEIR_NO_TIMER INT64_MAX
#define WEIR_MARK_ORIGIN (UINT32_MAX - 1)

/* Follows the header, in a call of a keyed module. */
typedef struct {
    int64_t now, ttl, hurry;
    bool event_time, split;
    uint32_t elapsed;
    uint8_t slots[WEIR_SLOTS / 8];
} weir_keyed_header;

/* Starts a keyed record, and precedes its key, extra bytes and data. */
typedef struct {
    int64_t time, now;
    uint64_t ordinal;
    uint16_t key_size;
    uint8_t slot, flags;
    uint32_t extra_size;
} weir_record_head;

#define WEIR_LEADS 1U

/* Its first WEIR_ENTRY_HEAD bytes start an entry of saved state, and precede the key and the state. */
typedef struct {
    int64_t touched, timer;
    uint16_t key_size;
    uint8_t slot, flags;
} weir_entry_head;

#define WEIR_ENTRY_HEAD 20U
#define WEIR_DELETED 1U

/* The 64 bytes that start the input of weir_state. */
typedef struct {
    uint32_t action, count, slot, limit;
    int64_t ttl;
    uint32_t more, keys, unused;
    volatile uint32_t cursor;
    uint32_t reserved[6];
} weir_task;

#define WEIR_CHANGES 1U
#define WEIR_DROP 2U

#define WEIR_IMPORT(name) __attribute__((import_module("weir"), import_name(name)))
#define WEIR_EXPORT(name) __attribute__((export_name(name)))

WEIR_IMPORT("emit") void weir_host_emit(const char *records, size_t size);
WEIR_IMPORT("reject") void weir_host_reject(uint32_t index, const char *reason, size_t size);
WEIR_IMPORT("log") void weir_host_log(uint32_t level, const char *text, size_t size);
WEIR_IMPORT("fail") void weir_host_fail(const char *reason, size_t size);
WEIR_IMPORT("meta") int32_t weir_host_meta(uint32_t origin, const char *name, size_t size, char *buffer, size_t room);
WEIR_IMPORT("use_meta") void weir_host_use_meta(const char *name, size_t size);

/* Seeds the C library's generators from the host's. */
void weir_reseed(void);

#endif
