/* Each slot has a heap, and their tops play a tournament, so that a slot joins or leaves at once whatever its size. */
#include <stdlib.h>
#include <string.h>

#include "weir_keys.h"

static weir_entries heaps[WEIR_SLOTS];
/* winners[1] is the first of all, and winners[i] that of 2i and 2i+1. The slots are its second half. */
static weir_entry *winners[2 * WEIR_SLOTS];
static uint8_t held[WEIR_SLOTS / 8];

int weir_compare_keys(const weir_entry *a, const weir_entry *b) {
    int order = memcmp(weir_key_of(a).data, weir_key_of(b).data, a->key_size < b->key_size ? a->key_size : b->key_size);
    return order != 0 ? order : a->key_size - b->key_size;
}

static bool before(const weir_entry *a, const weir_entry *b) {
    return a->wake != b->wake ? a->wake < b->wake : weir_compare_keys(a, b) < 0;
}

/* Brings the tournament up to date with a slot. */
static void replay(uint32_t slot) {
    weir_entry *winner = heaps[slot].size > 0 && weir_has_slot(held, slot) ? heaps[slot].at[0] : NULL;
    for (uint32_t i = WEIR_SLOTS + slot; i > 0; i /= 2) {
        winners[i] = winner;
        weir_entry *other = winners[i ^ 1];
        if (other != NULL && (winner == NULL || before(other, winner))) {
            winner = other;
        }
    }
}

/* Puts e into a heap that has a hole, and returns where. */
static uint32_t sift(const weir_entries *heap, uint32_t hole, weir_entry *e) {
    for (;;) {
        uint32_t next = 2 * hole + 1;
        if (next + 1 < heap->size && before(heap->at[next + 1], heap->at[next])) {
            next++;
        }
        if (hole > 0 && before(e, heap->at[(hole - 1) / 2])) {
            next = (hole - 1) / 2;
        } else if (next >= heap->size || !before(heap->at[next], e)) {
            break;
        }
        heap->at[hole] = heap->at[next];
        heap->at[hole]->timer_at = hole;
        hole = next;
    }
    heap->at[hole] = e;
    e->timer_at = hole;
    return hole;
}

weir_entry *weir_timers_first(void) { return winners[1]; }

void weir_timers_set(weir_entry *e, int64_t wake) {
    if (wake == e->wake) {
        return;
    }
    weir_entries *heap = &heaps[e->slot];
    if (e->wake == WEIR_NO_TIMER) {
        e->timer_at = heap->size;
        weir_push(heap, e);
    }
    e->wake = wake;
    uint32_t from = e->timer_at;
    weir_entry *moved = wake == WEIR_NO_TIMER ? heap->at[--heap->size] : e;
    uint32_t to = from < heap->size ? sift(heap, from, moved) : from;
    if (from == 0 || to == 0) {
        replay(e->slot);
    }
}

void weir_timers_hold(const uint8_t *slots) {
    if (memcmp(held, slots, sizeof held) != 0) {
        memcpy(held, slots, sizeof held);
        for (uint32_t slot = 0; slot < WEIR_SLOTS; slot++) {
            replay(slot);
        }
    }
}

void weir_timers_drop(uint32_t slot) {
    free(heaps[slot].at);
    heaps[slot] = (weir_entries){0};
    replay(slot);
}
