/* The keyed probe that keyed_test.go describes. */
#include <string.h>

#include "weir_keyed.h"

typedef struct {
    int64_t n;
    int period;
    double mean;
    /* These only show that each kind of member comes back. */
    char last[4];
    bool seen;
    uint16_t recent[2];
} probe;

static weir_error process(weir_bytes record, void *state) {
    probe *p = state;
    int64_t number = 0, due;
    weir_int(weir_parse((weir_bytes){record.data + 1, record.size - 1}), &number);
    if (p->seen && (strcmp(p->last, "\"\n") != 0 || p->recent[1] != UINT16_MAX)) {
        return "a member was lost";
    }
    p->seen = true;
    memcpy(p->last, "\"\n", 3);
    p->recent[1] = UINT16_MAX;
    p->n++;
    p->mean = (p->mean + (double)p->n) / 3;
    switch (record.data[0]) {
    case 'c':
        weir_emitf("%.*s %lld %lld %lld %lld", WEIR_SHOW(weir_key()), p->n, weir_time(), weir_now(), weir_timer(&due) ? due : -1);
        return NULL;
    case 't':
        weir_set_timer(number);
        return NULL;
    case 'x':
        weir_cancel_timer();
        return NULL;
    case 'e':
        p->period = (int)number;
        return NULL;
    case 'f':
        weir_forget();
        return NULL;
    case 'r':
        weir_set_timer(number);
        weir_emit(WEIR_LITERAL("rejected"));
        return "rejected";
    default:
        weir_panic("panicked");
    }
}

static weir_error timer(void *state) {
    const probe *p = state;
    weir_emitf("timer %.*s %lld %lld %s", WEIR_SHOW(weir_key()), p->n, weir_time(), weir_ending() ? "true" : "false");
    if (p->period > 0) {
        weir_set_timer(weir_now() + p->period);
    } else if (p->period == -1) {
        weir_forget();
    }
    return p->period == -2 ? "broken" : NULL;
}

static weir_error end(void *state) {
    const probe *p = state;
    uint64_t bits;
    memcpy(&bits, &p->mean, sizeof bits);
    weir_emitf("end %.*s %lld %llu", WEIR_SHOW(weir_key()), p->n, bits);
    return NULL;
}

static const weir_member members[] = {
    WEIR_MEMBER(probe, n),    WEIR_MEMBER(probe, period), WEIR_MEMBER(probe, mean), WEIR_MEMBER(probe, last),
    WEIR_MEMBER(probe, seen), WEIR_MEMBER(probe, recent), {0},
};

static const weir_keyed keyed = {.state_size = sizeof(probe), .members = members, .record = process, .timer = timer, .end = end};

const weir_operator weir_main = {.keyed = &keyed};
