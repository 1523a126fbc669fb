/* What the parts of the SDK share for a keyed operator. Operators use weir_keyed.h instead. */
#ifndef WEIR_KEYS_H
#define WEIR_KEYS_H

#include "weir_abi.h"
#include "weir_keyed.h"

/* A key, its state, and then the key's bytes. */
typedef struct weir_entry {
    struct weir_entry *next; /* in its bucket */
    uint32_t hash;
    int64_t touched, timer;
    int64_t wake;        /* its place among the timers: no later than it is due, or WEIR_NO_TIMER */
    uint32_t timer_at;   /* an index in its slot's heap */
    uint32_t changed_at; /* one more than its index in its slot's changes, or 0 */
    uint16_t key_size;
    uint8_t slot;
    /* One that is not live is forgotten, and kept only until the host learns that what it has stored is gone. */
    bool live, stored;
    max_align_t state[];
} weir_entry;

typedef struct {
    weir_entry **at;
    uint32_t size, capacity;
} weir_entries;

static inline weir_bytes weir_key_of(const weir_entry *e) {
    return (weir_bytes){(const char *)e->state + weir_main.keyed->state_size, e->key_size};
}

static inline bool weir_has_slot(const uint8_t *slots, uint32_t slot) { return slots[slot / 8] >> slot % 8 & 1; }

/* weir_keys.c: the table. */
void weir_push(weir_entries *list, weir_entry *e);
/* Finds a key, or adds it as one that is not live. */
weir_entry *weir_keys_entry(uint8_t slot, weir_bytes key);
/* Makes an entry live, and notes that it has changed. */
void weir_keys_change(weir_entry *e);
void weir_keys_forget(weir_entry *e);
/* Frees an entry of which nothing is left to keep or to tell, and returns NULL if it did. */
weir_entry *weir_keys_tidy(weir_entry *e);
/* Adds the live entries of a slot to a list. */
void weir_keys_list(uint32_t slot, weir_entries *list);
/* When a key's timer fires or it is forgotten, whichever comes first. */
int64_t weir_keys_due(const weir_entry *e);
void weir_keys_set_ttl(int64_t ttl);
weir_error weir_keys_perform(weir_task *task, const char *end);

/* weir_timers.c: the entry with the earliest wake, and then key, in the slots that are held. */
weir_entry *weir_timers_first(void);
void weir_timers_set(weir_entry *e, int64_t wake);
void weir_timers_hold(const uint8_t *slots);
void weir_timers_drop(uint32_t slot);
int weir_compare_keys(const weir_entry *a, const weir_entry *b);

/* weir_state.c: a state as JSON. */
weir_error weir_members_check(void);
void weir_members_save(const void *state, weir_builder *to);
weir_error weir_members_load(weir_bytes stored, void *state);

/* weir_keyed.c: the calls of the operator. */
weir_error weir_keyed_check(void);
weir_error weir_keyed_process(weir_header *header, const char *end);

/* weir.c: outputs. */
void weir_begin_record(uint32_t origin);
/* Returns false if the record is set aside. */
bool weir_end_record(uint32_t index, weir_error reason);
void weir_begin_hook(void);
weir_error weir_end_hook(weir_error reason);
/* Says where the outputs that follow belong among those of other instances. */
void weir_mark(int64_t time, uint64_t ordinal, weir_bytes order);

#endif
