/* Write Weir operators in C. A module defines weir_main:
 *
 *     static weir_error process(weir_bytes record) {
 *         weir_emit(record);
 *         return NULL;
 *     }
 *
 *     const weir_operator weir_main = {.record = process};
 *
 * "weir build" compiles the folder's C files with the SDK's and WASI's C library.
 */
#ifndef WEIR_H
#define WEIR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEIR_PRINTF(format, first) __attribute__((__format__(__printf__, format, first)))

/* A view of bytes, with no terminating zero. */
typedef struct {
    const char *data;
    size_t size;
} weir_bytes;

/* The bytes of a string literal. */
#define WEIR_LITERAL(text) ((weir_bytes){"" text, sizeof(text) - 1})

/* The two arguments that print bytes with "%.*s". */
#define WEIR_SHOW(bytes) (int)(bytes).size, (bytes).data

/* NULL for success, or else the reason, which need only outlive the return. */
typedef const char *weir_error;

/* See weir_keyed.h. */
typedef struct weir_keyed weir_keyed;

/* What a stage does with its records. Only record, or else keyed, is required. */
typedef struct {
    /* Whether output depends on earlier batches. Weir runs many instances of a
     * stateless operator, and gives each batch to one of them. It runs one
     * instance of a stateful operator, in order, and checkpoints its memory. */
    bool stateful;
    /* Takes the stage's config, which is JSON: "{}" if the stage has none. It
     * stays valid for good. An error refuses it. */
    weir_error (*configure)(weir_bytes config);
    /* Handles a record, which is valid only during the call. An error sets it
     * aside, and takes back what the call emitted, but not changes to state. */
    weir_error (*record)(weir_bytes record);
    /* Runs after the last record of each batch, empty ones included. An error
     * fails the application. */
    weir_error (*end_batch)(void);
    /* Runs once, after the last end_batch. Of the many instances of a stateless
     * operator, only one gets it. An error fails the application. */
    weir_error (*end_input)(void);
    /* Makes it an operator that keeps a state for each key. It then takes only configure besides. */
    const weir_keyed *keyed;
} weir_operator;

extern const weir_operator weir_main;

/* Passes a copy of record to the next stage. It may have any bytes, up to 16 MiB. */
void weir_emit(weir_bytes record);

/* Formats a record in place. */
void weir_emitf(const char *format, ...) WEIR_PRINTF(1, 2);

/* Formats a reason of up to 1,023 bytes, valid until the next call. */
weir_error weir_errorf(const char *format, ...) WEIR_PRINTF(1, 2);

/* Traps with a message. The record in hand is set aside, and the state goes back to before it. */
_Noreturn void weir_panic(const char *format, ...) WEIR_PRINTF(1, 2);

/* Like realloc, but panics when memory runs out. */
void *weir_realloc(void *memory, size_t size);

typedef enum { WEIR_DEBUG, WEIR_INFO, WEIR_WARN, WEIR_ERROR } weir_level;

/* Writes a line of up to 1,023 bytes to the application's log. So does printing to stdout or stderr. */
void weir_log(weir_level level, const char *format, ...) WEIR_PRINTF(2, 3);

/* In configure, names something that the operator will ask of weir_meta. Batches then carry only what was
 * named. For an operator that calls weir_meta and names nothing, they carry all that there is. */
void weir_use_meta(const char *name);

/* The rest is about the batch in hand, and so is not for configure. */

/* The "source", "file", "topic", "key", "time" or "header.NAME" of the record in hand, valid
 * until the next call. Its data is NULL if there is none. */
weir_bytes weir_meta(const char *name);

/* Whether the input is regular files, read to their end at full speed. */
bool weir_finite(void);

/* In the last batch, whether a stop has ended the input early. */
bool weir_stopped(void);

/* When the ingress cut the batch, in nanoseconds since the Unix epoch. */
int64_t weir_clock(void);

/* The batch's random number. A batch that is sent again keeps it. */
uint64_t weir_seed(void);

/* Whether the application may shed. */
bool weir_sampled(void);

/* The number of arrivals that each record stands for: 1 unless some were shed. */
double weir_weight(void);

/* The number of records that the ingress put in the batch, or 0 when records
 * were kept independently of each other. */
uint32_t weir_sample(void);

/* Says that this batch's outputs already allow for shedding, so later stages
 * see a weight of 1. Call it in end_batch, for every batch. */
void weir_mark_estimated(void);

/* Whether an earlier stage promised that no later batch has more rows of the windows in this one. */
bool weir_whole_windows(void);

/* Makes that promise to later stages. Call it in end_batch, for every batch. A stateless
 * operator passes on the promise it was given; a stateful one has to renew it. */
void weir_mark_whole_windows(void);

/* Counts records that came after their window had closed. */
void weir_add_late(uint32_t records);

#endif
