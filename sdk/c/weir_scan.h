/* Checks JSON. Each function takes a position and returns a later one, or NULL.
 * Operators use weir_field.h instead. */
#ifndef WEIR_SCAN_H
#define WEIR_SCAN_H

#include <string.h>

#include "weir_field.h"

#define WEIR_INLINE static inline __attribute__((always_inline))
#define WEIR_ONES 0x0101010101010101ULL

/* Decodes the escape at *at and moves past it. It returns -1 if there is none. */
int32_t weir_unescape(const char **at, const char *end);

/* Passes true, false, null, or an array or object inside depth others. */
const char *weir_skip_other(const char *at, const char *end, size_t depth);

const char *weir_skip_more_space(const char *at, const char *end);

/* Past the end it is 0, which is nowhere valid. */
WEIR_INLINE int peek(const char *at, const char *end) { return at < end ? (unsigned char)*at : 0; }

WEIR_INLINE bool is_digit(int byte) { return byte >= '0' && byte <= '9'; }

WEIR_INLINE const char *skip_space(const char *at, const char *end) {
    return at < end && (unsigned char)*at <= ' ' ? weir_skip_more_space(at, end) : at;
}

/* Counts the bytes, of eight, before the first quote, backslash or control character. */
WEIR_INLINE int plain_bytes(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    /* Flipping bit 1 puts the quote just above the control characters. */
    uint64_t special = ((word ^ 2 * WEIR_ONES) - 0x21 * WEIR_ONES) | ((word ^ '\\' * WEIR_ONES) - WEIR_ONES);
    special &= ~word & 0x80 * WEIR_ONES;
    return special != 0 ? __builtin_ctzll(special) / 8 : 8;
}

WEIR_INLINE const char *skip_string(const char *at, const char *end) {
    for (at++;;) {
        if (end - at >= 8) {
            at += plain_bytes(at);
        }
        int byte = peek(at, end);
        if (byte == '"') {
            return at + 1;
        }
        if (byte >= ' ' && byte != '\\') {
            at++;
            continue;
        }
        const char *escape = at; /* so that at can stay in a register */
        if (weir_unescape(&escape, end) < 0) {
            return NULL;
        }
        at = escape;
    }
}

/* Passes one digit or more. */
WEIR_INLINE const char *skip_digits(const char *start, const char *end) {
    const char *at = start;
    while (end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= '0' * WEIR_ONES;
        uint64_t others = ((word + 0x76 * WEIR_ONES) | word) & 0x80 * WEIR_ONES;
        if (others != 0) {
            at += __builtin_ctzll(others) / 8;
            return at > start ? at : NULL;
        }
        at += 8;
    }
    while (is_digit(peek(at, end))) {
        at++;
    }
    return at > start ? at : NULL;
}

WEIR_INLINE const char *skip_number(const char *at, const char *end) {
    at += *at == '-';
    at = peek(at, end) == '0' ? at + 1 : skip_digits(at, end);
    if (at != NULL && peek(at, end) == '.') {
        at = skip_digits(at + 1, end);
    }
    if (at != NULL && (peek(at, end) | 0x20) == 'e') {
        int sign = peek(at + 1, end);
        at = skip_digits(at + 1 + (sign == '+' || sign == '-'), end);
    }
    return at;
}

WEIR_INLINE const char *skip_value(const char *at, const char *end, size_t depth) {
    int first = peek(at, end);
    if (first == '"') {
        return skip_string(at, end);
    }
    return first == '-' || is_digit(first) ? skip_number(at, end) : weir_skip_other(at, end, depth);
}

/* Passes a member's name and colon. */
WEIR_INLINE const char *skip_name(const char *start, const char *end, weir_value *name) {
    const char *at = peek(start, end) == '"' ? skip_string(start, end) : NULL;
    if (at == NULL) {
        return NULL;
    }
    *name = (weir_value){start, (size_t)(at - start)};
    at = skip_space(at, end);
    return peek(at, end) == ':' ? skip_space(at + 1, end) : NULL;
}

/* Passes an opening bracket, to the first element or else past the closer. */
WEIR_INLINE bool enter(const char **at, const char *end, int closer) {
    *at = skip_space(*at + 1, end);
    bool empty = peek(*at, end) == closer;
    *at += empty;
    return !empty;
}

/* Goes from the end of an element to the next, or else past the closer or to NULL. */
WEIR_INLINE bool advance(const char **at, const char *end, int closer) {
    if (*at == NULL) {
        return false;
    }
    *at = skip_space(*at, end);
    int byte = peek(*at, end);
    if (byte == ',') {
        *at = skip_space(*at + 1, end);
        return true;
    }
    *at = byte == closer ? *at + 1 : NULL;
    return false;
}

#endif
