/* Wasm ABI 1. Operators use weir.h instead. */
#ifndef WEIR_ABI_H
#define WEIR_ABI_H

#include <stddef.h>
#include <stdint.h>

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
