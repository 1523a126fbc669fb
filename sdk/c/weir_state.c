/* Stores a key's state as JSON, by the list of its members. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weir_keys.h"

enum { MAX_DIGITS = 24 };

static size_t alignment(const weir_member *m) { return m->value.as == WEIR_AS_TEXT ? 1 : m->value.size; }

/* A member that is not listed would be lost when its key moves, so gaps may be no more than padding. */
weir_error weir_members_check(void) {
    const weir_member *members = weir_main.keyed->members;
    size_t covered = 0, widest = 1;
    for (;;) {
        const weir_member *next = NULL;
        for (const weir_member *m = members; m->name != NULL; m++) {
            if (m->offset >= covered && (next == NULL || m->offset < next->offset)) {
                next = m;
            }
        }
        size_t start = next != NULL ? next->offset : weir_main.keyed->state_size;
        if (start - covered >= (next != NULL ? alignment(next) : widest)) {
            return weir_errorf("the members leave out the one at byte %zu of the state, or state_size is not that of their type", covered);
        }
        if (next == NULL) {
            return NULL;
        }
        covered = start + next->size;
        widest = alignment(next) > widest ? alignment(next) : widest;
    }
}

/* JSON has no number that is not finite, so that is stored as a string. */
static void save_float(double number, weir_builder *to) {
    if (isfinite(number)) {
        weir_append_float(to, number);
    } else {
        weir_append_string(to, isnan(number) ? WEIR_LITERAL("NaN") : number > 0 ? WEIR_LITERAL("inf") : WEIR_LITERAL("-inf"));
    }
}

/* Extends the sign of an integer of some bytes. */
static long long widen(unsigned long long bits, size_t size) {
    size_t unused = 8 * (sizeof bits - size);
    return (long long)(bits << unused) >> unused;
}

static void save_value(const weir_member *m, const char *at, weir_builder *to) {
    if (m->value.as == WEIR_AS_TEXT) {
        const char *end = memchr(at, 0, m->size);
        weir_append_string(to, (weir_bytes){at, end != NULL ? (size_t)(end - at) : m->size});
        return;
    }
    union {
        unsigned long long bits;
        double wide;
        float narrow;
    } value = {0};
    memcpy(&value, at, m->value.size);
    if (m->value.as == WEIR_AS_FLOAT) {
        save_float(m->value.size == sizeof(float) ? value.narrow : value.wide, to);
    } else if (m->value.as == WEIR_AS_BOOL) {
        weir_append(to, value.bits != 0 ? WEIR_LITERAL("true") : WEIR_LITERAL("false"));
    } else {
        char digits[MAX_DIGITS];
        int size = m->value.as == WEIR_AS_SIGNED ? snprintf(digits, sizeof digits, "%lld", widen(value.bits, m->value.size))
                                                 : snprintf(digits, sizeof digits, "%llu", value.bits);
        weir_append(to, (weir_bytes){digits, (size_t)size});
    }
}

void weir_members_save(const void *state, weir_builder *to) {
    weir_append(to, WEIR_LITERAL("{"));
    for (const weir_member *m = weir_main.keyed->members; m->name != NULL; m++) {
        weir_append(to, m == weir_main.keyed->members ? WEIR_LITERAL("") : WEIR_LITERAL(","));
        weir_append_string(to, (weir_bytes){m->name, strlen(m->name)});
        weir_append(to, m->value.in_array ? WEIR_LITERAL(":[") : WEIR_LITERAL(":"));
        for (size_t at = 0; at < m->size; at += m->value.size) {
            weir_append(to, at > 0 ? WEIR_LITERAL(",") : WEIR_LITERAL(""));
            save_value(m, (const char *)state + m->offset + at, to);
        }
        weir_append(to, m->value.in_array ? WEIR_LITERAL("]") : WEIR_LITERAL(""));
    }
    weir_append(to, WEIR_LITERAL("}"));
}

static bool load_float(weir_value stored, size_t size, char *to) {
    double wide = weir_is(stored, "NaN") ? NAN : weir_is(stored, "inf") ? INFINITY : weir_is(stored, "-inf") ? -INFINITY : 0;
    bool fits = !isfinite(wide) || weir_float(stored, &wide);
    float narrow = (float)wide;
    memcpy(to, size == sizeof narrow ? (const void *)&narrow : (const void *)&wide, size);
    return fits;
}

static bool load_integer(weir_value stored, const weir_member *m, char *to) {
    char digits[MAX_DIGITS] = {0}, *end;
    size_t size = m->value.size;
    bool is_signed = m->value.as == WEIR_AS_SIGNED;
    if (stored.size >= sizeof digits || (stored.data[0] == '-' && !is_signed)) {
        return false;
    }
    memcpy(digits, stored.data, stored.size);
    errno = 0;
    unsigned long long bits = is_signed ? (unsigned long long)strtoll(digits, &end, 10) : strtoull(digits, &end, 10);
    memcpy(to, &bits, size);
    bool fits = is_signed ? widen(bits, size) == (long long)bits : size == sizeof bits || bits >> 8 * size == 0;
    return fits && errno == 0 && *end == 0;
}

static bool load_value(weir_value stored, const weir_member *m, char *to) {
    static weir_builder text;
    switch (m->value.as) {
    case WEIR_AS_BOOL:
        return weir_bool(stored, (bool *)to);
    case WEIR_AS_FLOAT:
        return load_float(stored, m->value.size, to);
    case WEIR_AS_TEXT:
        text.size = 0;
        if (!weir_append_text(&text, stored) || text.size > m->size) {
            return false;
        }
        memcpy(to, text.data, text.size);
        return true;
    default:
        return load_integer(stored, m, to);
    }
}

static bool load_member(weir_value stored, const weir_member *m, char *to) {
    if (!m->value.in_array) {
        return load_value(stored, m, to);
    }
    size_t at = 0;
    for (weir_child element = {0}; weir_next(stored, &element); at += m->value.size) {
        if (at == m->size || !load_value(element.value, m, to + at)) {
            return false;
        }
    }
    return weir_type_of(stored) == WEIR_ARRAY;
}

weir_error weir_members_load(weir_bytes stored, void *state) {
    const weir_member *members = weir_main.keyed->members;
    weir_value object = weir_parse(stored), dropped = {0};
    if (weir_type_of(object) != WEIR_OBJECT) {
        return "it is not a JSON object";
    }
    for (weir_child child = {0}; weir_next(object, &child);) {
        const weir_member *m = members;
        while (m->name != NULL && !weir_is(child.name, m->name)) {
            m++;
        }
        if (m->name == NULL) {
            dropped = child.name;
        } else if (!load_member(child.value, m, (char *)state + m->offset)) {
            return weir_errorf("%s cannot hold %.*s", m->name, WEIR_SHOW(child.value));
        }
    }
    for (const weir_member *m = members; dropped.size > 0 && m->name != NULL; m++) {
        if (weir_type_of(weir_get(object, WEIR_PATH(m->name))) == WEIR_MISSING) {
            return weir_errorf("it has %.*s, which the new type lacks, and not \"%s\"; keep the name, or drop the one and add the other in two deploys",
                               WEIR_SHOW(dropped), m->name);
        }
    }
    return NULL;
}
