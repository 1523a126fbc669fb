#include <stdlib.h>

#include "weir_scan.h"

enum {
    MAX_DEPTH = 10000, /* how deeply arrays and objects may nest */
    MAX_PATHS = 64,
};

const char *weir_skip_more_space(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r')) {
        at++;
    }
    return at;
}

WEIR_INLINE const char *skip_word(const char *at, const char *end, weir_bytes word) {
    return (size_t)(end - at) >= word.size && memcmp(at, word.data, word.size) == 0 ? at + word.size : NULL;
}

const char *weir_skip_other(const char *at, const char *end, size_t depth) {
    int first = peek(at, end);
    switch (first) {
    case 't':
        return skip_word(at, end, WEIR_LITERAL("true"));
    case 'f':
        return skip_word(at, end, WEIR_LITERAL("false"));
    case 'n':
        return skip_word(at, end, WEIR_LITERAL("null"));
    default:
        if ((first != '{' && first != '[') || depth >= MAX_DEPTH) {
            return NULL;
        }
    }
    int closer = first == '{' ? '}' : ']';
    for (bool more = enter(&at, end, closer); more; more = advance(&at, end, closer)) {
        weir_value name;
        at = first == '{' ? skip_name(at, end, &name) : at;
        at = at != NULL ? skip_value(at, end, depth + 1) : NULL;
    }
    return at;
}

typedef struct {
    const weir_path *paths;
    weir_value *found;
    const char *end;
} search;

/* Runs over the indices of the bits that are set. */
#define EACH_BIT(i, bits) for (uint64_t rest = (bits), (i); (i) = lowest_bit(rest), rest != 0; rest &= rest - 1)

WEIR_INLINE uint64_t lowest_bit(uint64_t bits) { return bits != 0 ? (uint64_t)__builtin_ctzll(bits) : 0; }

/* Most names differ in their first letter, which is cheaper to compare here. */
WEIR_INLINE bool is_named(weir_value name, const char *text) {
    return (name.data[1] == text[0] || name.data[1] == '\\' || text[0] == 0) && weir_is(name, text);
}

/* Passes a value. live has a bit for each path whose first depth names lead to it. */
static const char *find(const search *s, const char *start, uint64_t live, size_t depth) {
    const char *at = start, *end = s->end;
    uint64_t deeper = 0;
    EACH_BIT(i, live) {
        s->found[i] = (weir_value){0}; /* an earlier member with the same name may have left one */
        deeper |= (uint64_t)(s->paths[i][depth] != NULL) << i;
    }
    if (deeper == 0 || peek(at, end) != '{') {
        at = skip_value(at, end, depth);
    } else {
        for (bool more = enter(&at, end, '}'); more; more = advance(&at, end, '}')) {
            weir_value name;
            at = skip_name(at, end, &name);
            if (at == NULL) {
                return NULL;
            }
            uint64_t named = 0;
            EACH_BIT(i, deeper) { named |= (uint64_t)is_named(name, s->paths[i][depth]) << i; }
            at = named != 0 ? find(s, at, named, depth + 1) : skip_value(at, end, depth + 1);
        }
    }
    EACH_BIT(i, at != NULL ? live & ~deeper : 0) { s->found[i] = (weir_value){start, (size_t)(at - start)}; }
    return at;
}

weir_error weir_read(weir_bytes record, const weir_path *paths, size_t count, weir_value *found) {
    if (count > MAX_PATHS) {
        weir_panic("weir_read takes at most %d paths", MAX_PATHS);
    }
    search s = {paths, found, record.data + record.size};
    uint64_t all = count < MAX_PATHS ? (1ULL << count) - 1 : UINT64_MAX;
    const char *at = find(&s, skip_space(record.data, s.end), all, 0);
    if (at != NULL && skip_space(at, s.end) == s.end) {
        return NULL;
    }
    EACH_BIT(i, all) { found[i] = (weir_value){0}; }
    return "the record is not valid JSON";
}

weir_value weir_get(weir_bytes record, weir_path path) {
    weir_value value;
    (void)weir_read(record, &path, 1, &value);
    return value;
}

weir_value weir_parse(weir_bytes text) { return weir_get(text, (const char *const[]){NULL}); }

weir_type weir_type_of(weir_value value) {
    switch (value.size > 0 ? value.data[0] : 0) {
    case 0:
        return WEIR_MISSING;
    case 'n':
        return WEIR_NULL;
    case 't':
    case 'f':
        return WEIR_BOOL;
    case '"':
        return WEIR_STRING;
    case '[':
        return WEIR_ARRAY;
    case '{':
        return WEIR_OBJECT;
    default:
        return WEIR_NUMBER;
    }
}

bool weir_bool(weir_value value, bool *result) {
    if (weir_type_of(value) != WEIR_BOOL) {
        return false;
    }
    *result = value.data[0] == 't';
    return true;
}

bool weir_int(weir_value value, int64_t *result) {
    enum { MAX_DIGITS = 19 }; /* which cannot overflow a uint64_t */
    if (weir_type_of(value) != WEIR_NUMBER) {
        return false;
    }
    bool minus = value.data[0] == '-';
    uint64_t size = 0;
    for (size_t i = minus; i < value.size; i++) {
        if (!is_digit(value.data[i]) || i - minus == MAX_DIGITS) {
            return false;
        }
        size = size * 10 + (uint64_t)(value.data[i] - '0');
    }
    if (size > (uint64_t)INT64_MAX + minus) {
        return false;
    }
    *result = (int64_t)(minus ? 0 - size : size);
    return true;
}

/* Up to 15 digits and their power of ten are both exact, so one division rounds correctly. */
static bool short_decimal(weir_value value, double *result) {
    static const double powers[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    bool minus = value.data[0] == '-';
    if (value.size - minus > sizeof powers / sizeof *powers) {
        return false;
    }
    int64_t digits = 0;
    size_t scale = 0;
    for (size_t i = minus; i < value.size; i++) {
        if (is_digit(value.data[i])) {
            digits = digits * 10 + (value.data[i] - '0');
        } else if (value.data[i] == '.') {
            scale = value.size - i - 1;
        } else {
            return false;
        }
    }
    *result = (double)digits / (minus ? -powers[scale] : powers[scale]);
    return true;
}

bool weir_float(weir_value value, double *result) {
    static weir_builder terminated;
    if (weir_type_of(value) != WEIR_NUMBER) {
        return false;
    }
    if (!short_decimal(value, result)) {
        terminated.size = 0;
        weir_append(&terminated, value);
        *result = strtod(terminated.data, NULL);
    }
    return true;
}

bool weir_next(weir_value parent, weir_child *child) {
    weir_type type = weir_type_of(parent);
    if (type != WEIR_OBJECT && type != WEIR_ARRAY) {
        return false;
    }
    int closer = type == WEIR_OBJECT ? '}' : ']';
    bool first = child->value.size == 0;
    const char *end = parent.data + parent.size;
    const char *at = first ? parent.data : child->value.data + child->value.size;
    if (!(first ? enter(&at, end, closer) : advance(&at, end, closer))) {
        return false;
    }
    at = type == WEIR_OBJECT ? skip_name(at, end, &child->name) : at;
    const char *after = at != NULL ? skip_value(at, end, 0) : NULL;
    if (after != NULL) {
        child->value = (weir_value){at, (size_t)(after - at)};
    }
    return after != NULL;
}
