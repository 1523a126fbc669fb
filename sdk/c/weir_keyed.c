/* Calls a keyed operator for its records and timers. */
#include <stdlib.h>
#include <string.h>

#include "weir_keys.h"

/* What the operator is told, and what it has asked for. */
static struct hand {
    weir_bytes key;
    int64_t time, now, timer;
    bool forget;
} hand;

static const weir_keyed_header *call;
static bool ending;
static void *before; /* the state in hand as it was before its record */

weir_value weir_key(void) { return hand.key; }

int64_t weir_time(void) { return hand.time; }

int64_t weir_now(void) { return hand.now; }

void weir_set_timer(int64_t time) { hand.timer = time; }

void weir_cancel_timer(void) { hand.timer = WEIR_NO_TIMER; }

bool weir_timer(int64_t *time) {
    *time = hand.timer;
    return hand.timer != WEIR_NO_TIMER;
}

void weir_forget(void) { hand.forget = true; }

bool weir_ending(void) { return ending; }

static int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

static void mark(int64_t time, uint64_t ordinal, weir_bytes order) {
    if (call->split) {
        weir_mark(time, ordinal, order);
    }
}

/* Does what a call has asked for. */
static void commit(weir_entry *e) {
    if (hand.forget) {
        weir_keys_forget(e);
        return;
    }
    weir_keys_change(e);
    e->timer = hand.timer;
    /* A timer that is put off, as most are by each record, stays where it is until that time comes. */
    if (weir_keys_due(e) < e->wake) {
        weir_timers_set(e, weir_keys_due(e));
    }
}

/* Calls timer or end. A timer that it sets is later than its own time, so that time moves on. */
static weir_error hook(weir_error (*function)(void *), weir_entry *e, int64_t time) {
    hand = (struct hand){weir_key_of(e), time, time, e->timer, false};
    weir_begin_hook();
    weir_error reason = weir_end_hook(function != NULL ? function(e->state) : NULL);
    if (reason != NULL) {
        return weir_errorf("key %.*s: %s", WEIR_SHOW(hand.key), reason);
    }
    hand.timer = later(hand.timer, time + 1);
    commit(e);
    return NULL;
}

/* Does what is next due for a key. */
static weir_error fire(weir_entry *e) {
    int64_t time = e->timer;
    if (weir_keys_due(e) < time) {
        weir_keys_forget(e);
        return NULL;
    }
    e->timer = WEIR_NO_TIMER;
    return hook(weir_main.keyed->timer, e, time);
}

/* Does what is due by now, in order of time and then key. */
static weir_error advance(int64_t now) {
    weir_error reason = NULL;
    for (weir_entry *e = weir_timers_first(); e != NULL && e->wake <= now && reason == NULL; e = weir_timers_first()) {
        if (weir_keys_due(e) == e->wake) {
            mark(e->wake, 0, weir_key_of(e));
            reason = fire(e);
        }
        weir_timers_set(e, weir_keys_due(e));
        weir_keys_tidy(e);
    }
    return reason;
}

/* Is advance for one key, as a part of the record in hand. */
static weir_error catch_up(weir_entry *e, int64_t now) {
    weir_error reason = NULL;
    while (reason == NULL && weir_keys_due(e) <= now && weir_keys_due(e) != WEIR_NO_TIMER) {
        reason = fire(e);
    }
    return reason;
}

static void call_record(weir_entry *e, uint32_t index, uint32_t origin, weir_bytes data) {
    const weir_keyed *keyed = weir_main.keyed;
    memcpy(before, e->state, keyed->state_size);
    weir_begin_record(origin);
    if (weir_end_record(index, keyed->record(data, e->state))) {
        e->touched = later(e->touched, later(hand.time, hand.now));
        commit(e);
    } else if (!e->live) {
        weir_keys_forget(e);
    } else if (keyed->release != NULL) { /* The copy may point to what has been freed. */
        weir_keys_change(e);
    } else {
        memcpy(e->state, before, keyed->state_size);
    }
}

static weir_error process_record(uint32_t index, uint32_t origin, weir_bytes record) {
    weir_record_head head;
    memcpy(&head, record.data, sizeof head);
    weir_error reason = advance(head.now);
    if (reason != NULL) {
        return reason;
    }
    mark(head.now, head.ordinal, WEIR_LITERAL(""));
    int64_t now = head.flags & WEIR_LEADS ? head.time : head.now;
    weir_entry *e = weir_keys_entry(head.slot, (weir_bytes){record.data + sizeof head, head.key_size});
    reason = catch_up(e, now);
    if (reason == NULL) {
        size_t skipped = sizeof head + head.key_size + head.extra_size;
        hand = (struct hand){weir_key_of(e), head.time, now, e->timer, false};
        call_record(e, index, origin, (weir_bytes){record.data + skipped, record.size - skipped});
        reason = catch_up(e, now);
    }
    weir_keys_tidy(e);
    return reason;
}

static int by_key(const void *a, const void *b) { return weir_compare_keys(*(weir_entry *const *)a, *(weir_entry *const *)b); }

static int by_timer(const void *a, const void *b) {
    int64_t first = (*(weir_entry *const *)a)->timer, second = (*(weir_entry *const *)b)->timer;
    return first != second ? (first > second) - (first < second) : by_key(a, b);
}

/* Fires the timers that event time has left, once each, and then ends each key. */
static weir_error end_input(void) {
    static weir_entries all;
    all.size = 0;
    for (uint32_t slot = 0; slot < WEIR_SLOTS; slot++) {
        if (weir_has_slot(call->slots, slot)) {
            weir_keys_list(slot, &all);
        }
    }
    ending = true;
    weir_error reason = NULL;
    qsort(all.at, all.size, sizeof(weir_entry *), by_timer);
    for (uint32_t i = 0; i < all.size && call->event_time && reason == NULL; i++) {
        weir_entry *e = all.at[i];
        if (e->timer != WEIR_NO_TIMER && weir_keys_due(e) == e->timer) {
            mark(e->timer, 0, weir_key_of(e));
            reason = fire(e);
        }
    }
    qsort(all.at, all.size, sizeof(weir_entry *), by_key);
    for (uint32_t i = 0; i < all.size && reason == NULL; i++) {
        if (all.at[i]->live && weir_main.keyed->end != NULL) {
            mark(WEIR_NO_TIMER, 0, weir_key_of(all.at[i]));
            reason = hook(weir_main.keyed->end, all.at[i], call->now);
        }
        weir_keys_tidy(all.at[i]);
    }
    return reason;
}

weir_error weir_keyed_check(void) {
    const weir_keyed *keyed = weir_main.keyed;
    if (weir_main.record != NULL || weir_main.end_batch != NULL || weir_main.end_input != NULL) {
        return "a keyed weir_main takes only configure; the other functions belong in its weir_keyed";
    }
    if (keyed->record == NULL || (keyed->save == NULL) != (keyed->load == NULL) || (keyed->save == NULL) == (keyed->members == NULL)) {
        return "a weir_keyed needs record, and either members or save and load";
    }
    before = weir_realloc(before, keyed->state_size);
    return keyed->members != NULL ? weir_members_check() : NULL;
}

weir_error weir_keyed_process(weir_header *header, const char *end) {
    call = (const weir_keyed_header *)(header + 1);
    weir_keys_set_ttl(call->ttl);
    weir_timers_hold(call->slots);
    weir_error reason = NULL;
    const char *at = (const char *)(call + 1);
    for (uint32_t index = 0; at < end && reason == NULL; index++) {
        uint32_t origin;
        weir_bytes record = weir_next_record(&at, &origin);
        header->cursor = index + 1;
        reason = process_record(index, origin, record);
    }
    header->cursor = 0;
    if (reason == NULL) {
        reason = advance(call->now);
    }
    return reason == NULL && (header->flags & WEIR_END_OF_INPUT) ? end_input() : reason;
}
