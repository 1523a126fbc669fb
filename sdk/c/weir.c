#include "weir.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weir_keys.h"

enum {
    FLUSH_SIZE = 64 << 10, /* how much output is gathered for one call to the host */
    MAX_MESSAGE = 1024,
};

static const char oversize_reason[] = "the operator emitted a record larger than 16 MiB";

static weir_header *header;

static struct {
    char *data; /* records not yet given to the host */
    size_t size, capacity;
    size_t kept;                 /* how much came before the record in hand */
    size_t mark_start, mark_end; /* where the last mark lies */
    uint32_t origin;             /* of the record in hand */
    bool in_hook, oversize, whole_windows;
} out;

void *weir_realloc(void *memory, size_t size) {
    memory = realloc(memory, size > 0 ? size : 1);
    if (memory == NULL) {
        weir_panic("out of memory: no room for %zu bytes", size);
    }
    return memory;
}

static void flush(void) {
    if (out.size > 0) {
        weir_host_emit(out.data, out.size);
        out.size = 0;
        out.mark_start = 0;
        out.mark_end = 0;
    }
}

/* Makes room for a record and a terminating zero, and returns where its bytes
 * go. A record that is too large gets NULL. */
static char *reserve(size_t size) {
    if (size > WEIR_MAX_RECORD) {
        out.oversize = true;
        return NULL;
    }
    size_t needed = out.size + WEIR_RECORD_OVERHEAD + size + 1;
    if (needed > out.capacity) {
        out.capacity = needed + needed / 2;
        out.data = weir_realloc(out.data, out.capacity);
    }
    return out.data + out.size + WEIR_RECORD_OVERHEAD;
}

static void commit(size_t size) {
    uint64_t head = (uint64_t)out.origin << 32 | size;
    memcpy(out.data + out.size, &head, sizeof head);
    out.size += WEIR_RECORD_OVERHEAD + size;
    if (out.in_hook && out.size >= FLUSH_SIZE) {
        flush();
    }
}

void weir_emit(weir_bytes record) {
    char *place = reserve(record.size);
    if (place != NULL) {
        memcpy(place, record.data, record.size);
        commit(record.size);
    }
}

void weir_emitf(const char *format, ...) {
    /* The first try is into whatever room there is, and gives the size for the second. */
    size_t size = 0;
    for (char *place = reserve(size); place != NULL; place = reserve(size)) {
        size_t room = out.capacity - out.size - WEIR_RECORD_OVERHEAD;
        va_list arguments;
        va_start(arguments, format);
        size = (size_t)vsnprintf(place, room, format, arguments);
        va_end(arguments);
        if (size < room && size <= WEIR_MAX_RECORD) {
            commit(size);
            return;
        }
    }
}

/* Formats the calling function's own arguments into an array. */
#define FORMAT(array, format)                                     \
    do {                                                          \
        va_list arguments;                                        \
        va_start(arguments, format);                              \
        (void)vsnprintf(array, sizeof(array), format, arguments); \
        va_end(arguments);                                        \
    } while (0)

weir_error weir_errorf(const char *format, ...) {
    static char reason[MAX_MESSAGE];
    char text[MAX_MESSAGE]; /* an argument may be the previous reason */
    FORMAT(text, format);
    return memcpy(reason, text, sizeof reason);
}

void weir_panic(const char *format, ...) {
    char text[MAX_MESSAGE];
    FORMAT(text, format);
    weir_host_fail(text, strlen(text));
    __builtin_trap();
}

void weir_log(weir_level level, const char *format, ...) {
    char text[MAX_MESSAGE];
    FORMAT(text, format);
    weir_host_log(level, text, strlen(text));
}

void weir_use_meta(const char *name) { weir_host_use_meta(name, strlen(name)); }

weir_bytes weir_meta(const char *name) {
    static char *value;
    static size_t capacity;
    int32_t size = weir_host_meta(out.origin, name, strlen(name), value, capacity);
    if (size < 0) {
        return (weir_bytes){NULL, 0};
    }
    if ((size_t)size >= capacity) {
        capacity = 2 * (size_t)size + 1;
        value = weir_realloc(value, capacity);
        weir_host_meta(out.origin, name, strlen(name), value, capacity);
    }
    return (weir_bytes){value, (size_t)size};
}

bool weir_finite(void) { return header->flags & WEIR_FINITE; }

bool weir_stopped(void) { return header->flags & WEIR_STOPPED; }

int64_t weir_clock(void) { return header->clock; }

uint64_t weir_seed(void) { return header->seed; }

bool weir_sampled(void) { return header->flags & WEIR_SAMPLED; }

double weir_weight(void) { return header->weight; }

uint32_t weir_sample(void) { return header->sample; }

void weir_mark_estimated(void) {
    header->flags &= ~WEIR_SAMPLED;
    header->weight = 1;
}

bool weir_whole_windows(void) { return header->flags & WEIR_WHOLE_WINDOWS; }

void weir_mark_whole_windows(void) { out.whole_windows = true; }

void weir_add_late(uint32_t records) { header->late += records; }

void weir_begin_record(uint32_t origin) {
    out.origin = origin;
    out.in_hook = false;
    out.kept = out.size;
}

bool weir_end_record(uint32_t index, weir_error reason) {
    reason = weir_end_hook(reason);
    if (reason != NULL) {
        out.size = out.kept;
        out.oversize = false;
        weir_host_reject(index, reason, strlen(reason));
    }
    if (out.size >= FLUSH_SIZE) {
        flush();
    }
    return reason == NULL;
}

void weir_begin_hook(void) {
    out.origin = WEIR_NO_ORIGIN;
    out.in_hook = true;
}

weir_error weir_end_hook(weir_error reason) { return reason == NULL && out.oversize ? oversize_reason : reason; }

void weir_mark(int64_t time, uint64_t ordinal, weir_bytes order) {
    if (out.mark_end == out.size) { /* The last mark had no outputs. */
        out.size = out.mark_start;
    }
    uint64_t head[] = {(uint64_t)time, ordinal};
    char *place = reserve(sizeof head + order.size);
    if (place != NULL) {
        memcpy(place, head, sizeof head);
        memcpy(place + sizeof head, order.data, order.size);
        weir_begin_record(WEIR_MARK_ORIGIN);
        out.mark_start = out.size;
        commit(sizeof head + order.size);
        out.mark_end = out.size;
    }
}

static void process_records(const char *at, const char *end) {
    for (uint32_t index = 0; at < end; index++) {
        uint32_t origin;
        weir_bytes record = weir_next_record(&at, &origin);
        header->cursor = index + 1;
        weir_begin_record(origin);
        weir_end_record(index, weir_main.record(record));
    }
    header->cursor = 0;
}

static weir_error run_hook(weir_error (*hook)(void)) { return weir_end_hook(hook != NULL ? hook() : NULL); }

static weir_error end_batch(void) {
    weir_begin_hook();
    weir_error reason = run_hook(weir_main.end_batch);
    if (reason == NULL && (header->flags & WEIR_END_OF_INPUT)) {
        reason = run_hook(weir_main.end_input);
    }
    if (out.whole_windows) {
        header->flags |= WEIR_WHOLE_WINDOWS;
    } else if (weir_main.stateful || weir_main.keyed != NULL) {
        header->flags &= ~WEIR_WHOLE_WINDOWS;
    }
    out.whole_windows = out.oversize = false;
    return reason;
}

static uint32_t status(weir_error reason) {
    if (reason == NULL) {
        return 0;
    }
    weir_host_fail(reason, strlen(reason));
    return 1;
}

WEIR_EXPORT("weir_abi") uint32_t weir_abi(void) { return WEIR_ABI_VERSION; }

WEIR_EXPORT("weir_kind") uint32_t weir_kind(void) { return weir_main.keyed != NULL ? WEIR_KIND_KEYED : weir_main.stateful; }

WEIR_EXPORT("weir_buffer") void *weir_buffer(size_t size) {
    static void *input;
    static size_t capacity;
    if (size >= capacity) {
        free(input);
        capacity = size + size / 4 + 1;
        input = weir_realloc(NULL, capacity);
    }
    return input;
}

WEIR_EXPORT("weir_configure") uint32_t weir_configure(const char *config, size_t size) {
    static char *kept;
    (void)setvbuf(stdout, NULL, _IOLBF, 0); /* there is no exit to flush it */
    if (weir_main.record == NULL && weir_main.keyed == NULL) {
        return status("weir_main has no record function");
    }
    weir_error reason = weir_main.keyed != NULL ? weir_keyed_check() : NULL;
    if (reason != NULL) {
        return status(reason);
    }
    weir_reseed();
    if (weir_main.configure == NULL) {
        return 0;
    }
    kept = memcpy(weir_realloc(kept, size), config, size);
    return status(weir_main.configure((weir_bytes){kept, size}));
}

WEIR_EXPORT("weir_process") uint32_t weir_process(weir_header *call, size_t size) {
    static bool mid_batch;
    if (!mid_batch) {
        weir_reseed();
    }
    mid_batch = !(call->flags & WEIR_END_OF_BATCH);
    header = call;
    out.size = 0;
    weir_error reason = NULL;
    if (weir_main.keyed != NULL) {
        reason = weir_keyed_process(call, (const char *)call + size);
    } else {
        process_records((const char *)(call + 1), (const char *)call + size);
    }
    if (reason == NULL && (call->flags & WEIR_END_OF_BATCH)) {
        reason = end_batch();
    }
    if (reason == NULL) {
        flush();
    }
    return status(reason);
}

WEIR_EXPORT("weir_state") uint32_t weir_state(weir_task *task, size_t size) {
    weir_error reason = weir_main.keyed != NULL ? weir_keys_perform(task, (const char *)task + size) : "the operator is not keyed";
    flush();
    return status(reason);
}
