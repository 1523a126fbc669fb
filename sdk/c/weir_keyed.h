/* Write operators that keep a state for each key:
 *
 *     typedef struct {
 *         int64_t n;
 *     } tally;
 *
 *     static weir_error count(weir_bytes record, void *state) {
 *         tally *t = state;
 *         weir_emitf("%.*s %lld", WEIR_SHOW(weir_key()), ++t->n);
 *         return NULL;
 *     }
 *
 *     static const weir_member members[] = {WEIR_MEMBER(tally, n), {0}};
 *     static const weir_keyed keyed = {.state_size = sizeof(tally), .members = members, .record = count};
 *     const weir_operator weir_main = {.keyed = &keyed};
 *
 * Weir may spread the keys over hosts, move them while records flow, and give
 * them to new code, so the operator must remember nothing else.
 */
#ifndef WEIR_KEYED_H
#define WEIR_KEYED_H

#include "weir_field.h"

typedef enum { WEIR_AS_BOOL, WEIR_AS_SIGNED, WEIR_AS_UNSIGNED, WEIR_AS_FLOAT, WEIR_AS_TEXT } weir_storage;

/* A member of a state, which is stored as that of a JSON object. */
typedef struct {
    const char *name;
    size_t offset, size;
    /* Of it or, if it is an array, of each element. */
    struct {
        weir_storage as;
        size_t size;
        bool in_array;
    } value;
} weir_member;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define WEIR_CASES(type, result) type * : result, type(*)[] : result

/* Describes a member that is a bool, an integer, a float or a double, an array of those, or a string in an array of char. */
#define WEIR_MEMBER(type, member) \
    {#member, offsetof(type, member), sizeof(((type *)0)->member), WEIR_VALUE(&((type *)0)->member)}

#define WEIR_VALUE(pointer)                                                                                        \
    {_Generic(pointer, WEIR_EACH(WEIR_CASE_AS), char(*)[]: WEIR_AS_TEXT),                                          \
     _Generic(pointer, WEIR_EACH(WEIR_CASE_SIZE), char(*)[]: sizeof(*(pointer))),                                  \
     _Generic(pointer, WEIR_EACH(WEIR_CASE_ARRAY), char(*)[]: false)}

#define WEIR_CASE_AS(type, as) WEIR_CASES(type, as)
#define WEIR_CASE_SIZE(type, as) WEIR_CASES(type, sizeof(type))
#define WEIR_CASE_ARRAY(type, as) type * : false, type(*)[] : true

#define WEIR_EACH(CASE)                                                                                            \
    CASE(bool, WEIR_AS_BOOL), CASE(float, WEIR_AS_FLOAT), CASE(double, WEIR_AS_FLOAT),                             \
        CASE(signed char, WEIR_AS_SIGNED), CASE(short, WEIR_AS_SIGNED), CASE(int, WEIR_AS_SIGNED),                 \
        CASE(long, WEIR_AS_SIGNED), CASE(long long, WEIR_AS_SIGNED), CASE(unsigned char, WEIR_AS_UNSIGNED),        \
        CASE(unsigned short, WEIR_AS_UNSIGNED), CASE(unsigned, WEIR_AS_UNSIGNED),                                  \
        CASE(unsigned long, WEIR_AS_UNSIGNED), CASE(unsigned long long, WEIR_AS_UNSIGNED)
/* NOLINTEND(bugprone-macro-parentheses) */

/* What a keyed stage does with its records. It needs state_size, record, and either members or save and load. */
struct weir_keyed {
    /* A key's state starts as this many zeros. */
    size_t state_size;
    /* Lists every member, and ends with {0}. New code may add members or drop them, but not both at once. */
    const weir_member *members;

    /* Handles a record, which is valid only during the call. An error sets it aside, takes back what
     * the call emitted, and restores the key's timer and, unless there is a release, its state. */
    weir_error (*record)(weir_bytes record, void *state);
    /* Runs when the time given to weir_set_timer has come. An error fails the application. */
    weir_error (*timer)(void *state);
    /* Runs for each key at the end of the input, after any timers. An error fails the application. */
    weir_error (*end)(void *state);

    /* For a state that stores itself, as any bytes. load is given zeros to fill; its error refuses the deploy. */
    void (*save)(const void *state, weir_builder *to);
    weir_error (*load)(weir_bytes stored, void *state);
    /* Frees what a state points to. */
    void (*release)(void *state);
};

/* The rest is about the key in hand. Times are in nanoseconds since the Unix epoch. */

/* The key as JSON: "s-17" with its quotes, an array if the stage's key has several fields, or null if it has none. */
weir_value weir_key(void);

/* The time of the record in hand, or the one that the timer in hand was set for. A
 * record's is in the stage's time field or, if it has none, the batch's clock. */
int64_t weir_time(void);

/* How far time has come for the key. A record whose time is earlier is out of order. */
int64_t weir_now(void);

/* Replaces the key's one timer. It fires once weir_now has reached that time, at once if it has already. */
void weir_set_timer(int64_t time);

void weir_cancel_timer(void);

/* Gives when the key's timer is due, or returns false if it has none. */
bool weir_timer(int64_t *time);

/* Drops the key's state and timer when the call returns. */
void weir_forget(void);

/* Whether the input has ended. By event time, each timer that is left then fires early, and for the last time. */
bool weir_ending(void);

#endif
