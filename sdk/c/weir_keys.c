/* The states of a keyed operator. Each slot stands alone, so that saving it, dropping it or growing it takes time by the slot. */
#include "weir_keys.h"

#include <stdlib.h>
#include <string.h>
#include <wasi/api.h>

typedef struct {
    weir_entry **buckets;
    uint32_t size, capacity, live;
    weir_entries changed; /* what has yet to be saved */
} key_slot;

static key_slot slots[WEIR_SLOTS];
static int64_t ttl;

void weir_push(weir_entries *list, weir_entry *e) {
    if (list->size == list->capacity) {
        list->capacity = 2 * list->capacity + 4;
        list->at = weir_realloc(list->at, list->capacity * sizeof(weir_entry *));
    }
    list->at[list->size++] = e;
}

/* The salt keeps a sender from choosing keys that collide. */
static uint32_t hash_of(weir_bytes key) {
    static uint64_t salt;
    if (salt == 0) {
        (void)__wasi_random_get((uint8_t *)&salt, sizeof salt);
    }
    uint64_t hash = salt;
    for (size_t i = 0; i < key.size; i++) {
        hash = (hash ^ hash >> 29 ^ (uint8_t)key.data[i]) * 0x9e3779b97f4a7c15U;
    }
    return (uint32_t)(hash >> 32);
}

static void insert(key_slot *s, weir_entry *e) {
    weir_entry **bucket = &s->buckets[e->hash & (s->capacity - 1)];
    e->next = *bucket;
    *bucket = e;
}

static void grow(key_slot *s) {
    key_slot old = *s;
    s->capacity = old.capacity > 0 ? 2 * old.capacity : 4;
    size_t size = s->capacity * sizeof(weir_entry *);
    s->buckets = memset(weir_realloc(NULL, size), 0, size);
    for (uint32_t i = 0; i < old.capacity; i++) {
        for (weir_entry *e = old.buckets[i], *next; e != NULL; e = next) {
            next = e->next;
            insert(s, e);
        }
    }
    free(old.buckets);
}

weir_entry *weir_keys_entry(uint8_t slot, weir_bytes key) {
    key_slot *s = &slots[slot];
    if (s->size == s->capacity) {
        grow(s);
    }
    uint32_t hash = hash_of(key);
    for (weir_entry *e = s->buckets[hash & (s->capacity - 1)]; e != NULL; e = e->next) {
        if (e->hash == hash && e->key_size == key.size && memcmp(weir_key_of(e).data, key.data, key.size) == 0) {
            return e;
        }
    }
    size_t state_size = weir_main.keyed->state_size;
    weir_entry *e = weir_realloc(NULL, sizeof *e + state_size + key.size);
    *e = (weir_entry){.hash = hash, .touched = WEIR_NEVER, .timer = WEIR_NO_TIMER, .wake = WEIR_NO_TIMER,
                      .key_size = (uint16_t)key.size, .slot = slot};
    memcpy((char *)memset(e->state, 0, state_size) + state_size, key.data, key.size);
    insert(s, e);
    s->size++;
    return e;
}

static void note_change(weir_entry *e) {
    if (e->changed_at == 0) {
        weir_push(&slots[e->slot].changed, e);
        e->changed_at = slots[e->slot].changed.size;
    }
}

static void clear_change(weir_entry *e) {
    weir_entries *changed = &slots[e->slot].changed;
    if (e->changed_at != 0) {
        weir_entry *last = changed->at[--changed->size];
        changed->at[e->changed_at - 1] = last;
        last->changed_at = e->changed_at;
        e->changed_at = 0;
    }
}

void weir_keys_change(weir_entry *e) {
    slots[e->slot].live += !e->live;
    e->live = true;
    note_change(e);
}

static void release(weir_entry *e) {
    if (weir_main.keyed->release != NULL) {
        weir_main.keyed->release(e->state);
    }
}

void weir_keys_forget(weir_entry *e) {
    weir_timers_set(e, WEIR_NO_TIMER);
    release(e);
    memset(e->state, 0, weir_main.keyed->state_size);
    slots[e->slot].live -= e->live;
    e->live = false;
    e->touched = WEIR_NEVER;
    e->timer = WEIR_NO_TIMER;
    note_change(e);
}

weir_entry *weir_keys_tidy(weir_entry *e) {
    if (e->live || e->stored) {
        return e;
    }
    key_slot *s = &slots[e->slot];
    clear_change(e);
    weir_entry **link = &s->buckets[e->hash & (s->capacity - 1)];
    while (*link != e) {
        link = &(*link)->next;
    }
    *link = e->next;
    s->size--;
    free(e);
    return NULL;
}

void weir_keys_list(uint32_t slot, weir_entries *list) {
    for (uint32_t i = 0; i < slots[slot].capacity; i++) {
        for (weir_entry *e = slots[slot].buckets[i]; e != NULL; e = e->next) {
            if (e->live) {
                weir_push(list, e);
            }
        }
    }
}

int64_t weir_keys_due(const weir_entry *e) {
    bool expires = e->live && ttl > 0 && e->touched < WEIR_NO_TIMER - ttl;
    return expires && e->touched + ttl < e->timer ? e->touched + ttl : e->timer;
}

void weir_keys_set_ttl(int64_t given) {
    if (given == ttl) {
        return;
    }
    ttl = given;
    weir_entries all = {0};
    for (uint32_t slot = 0; slot < WEIR_SLOTS; slot++) {
        weir_keys_list(slot, &all);
    }
    for (uint32_t i = 0; i < all.size; i++) {
        weir_timers_set(all.at[i], weir_keys_due(all.at[i]));
    }
    free(all.at);
}

static weir_error load(weir_bytes saved) {
    weir_entry_head head;
    memcpy(&head, saved.data, WEIR_ENTRY_HEAD);
    weir_bytes key = {saved.data + WEIR_ENTRY_HEAD, head.key_size};
    weir_bytes state = {key.data + key.size, saved.size - WEIR_ENTRY_HEAD - key.size};
    weir_entry *e = weir_keys_entry(head.slot, key);
    weir_keys_forget(e);
    e->stored = !(head.flags & WEIR_DELETED);
    if (!e->stored) {
        weir_keys_tidy(e);
        return NULL;
    }
    weir_keys_change(e);
    clear_change(e);
    e->touched = head.touched;
    e->timer = head.timer;
    weir_timers_set(e, weir_keys_due(e));
    return (weir_main.keyed->load != NULL ? weir_main.keyed->load : weir_members_load)(state, e->state);
}

static weir_error save(weir_task *task) {
    static weir_builder saved;
    key_slot *s = &slots[task->slot];
    weir_begin_hook();
    for (size_t size = 0; s->changed.size > 0 && size < task->limit; size += saved.size) {
        weir_entry *e = s->changed.at[s->changed.size - 1];
        weir_entry_head head = {e->touched, e->timer, e->key_size, e->slot, e->live ? 0 : WEIR_DELETED};
        saved.size = 0;
        weir_append(&saved, (weir_bytes){(const char *)&head, WEIR_ENTRY_HEAD});
        weir_append(&saved, weir_key_of(e));
        if (e->live) {
            (weir_main.keyed->save != NULL ? weir_main.keyed->save : weir_members_save)(e->state, &saved);
        }
        if (saved.size > WEIR_MAX_RECORD) {
            return weir_errorf("the state of key %.*s is larger than the limit of 16 MiB; keep less, or use a finer key", WEIR_SHOW(weir_key_of(e)));
        }
        weir_emit(weir_built(&saved));
        clear_change(e);
        e->stored = e->live;
        weir_keys_tidy(e);
    }
    task->more = s->changed.size > 0;
    task->keys = s->live;
    return NULL;
}

static void drop(uint32_t slot) {
    key_slot *s = &slots[slot];
    weir_timers_drop(slot);
    for (uint32_t i = 0; i < s->capacity; i++) {
        for (weir_entry *e = s->buckets[i], *next; e != NULL; e = next) {
            next = e->next;
            release(e);
            free(e);
        }
    }
    free(s->buckets);
    free(s->changed.at);
    *s = (key_slot){0};
}

weir_error weir_keys_perform(weir_task *task, const char *end) {
    weir_keys_set_ttl(task->ttl);
    if (task->action == WEIR_CHANGES) {
        return save(task);
    }
    if (task->action == WEIR_DROP) {
        drop(task->slot);
    }
    weir_error reason = NULL;
    for (const char *at = (const char *)(task + 1); at < end && reason == NULL;) {
        uint32_t origin;
        task->cursor++;
        reason = load(weir_next_record(&at, &origin));
    }
    return reason;
}
