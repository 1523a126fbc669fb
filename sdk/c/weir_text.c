/* Escapes in strings, and the writing of strings and numbers. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "weir_scan.h"

enum { REPLACEMENT = 0xfffd, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, UNIT_SIZE = 6 };

/* Decodes \uXXXX, or returns -1. */
static int32_t code_unit(const char *at, const char *end) {
    if (end - at < UNIT_SIZE || at[0] != '\\' || at[1] != 'u') {
        return -1;
    }
    int32_t unit = 0;
    for (int i = 2; i < UNIT_SIZE; i++) {
        int letter = at[i] | 0x20;
        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f')) {
            return -1;
        }
        unit = unit << 4 | (is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

static bool is_surrogate(int32_t unit, int32_t half) { return unit >> SURROGATE_BITS == half >> SURROGATE_BITS; }

int32_t weir_unescape(const char **at, const char *end) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = peek(*at, end) == '\\' ? memchr(letters, peek(*at + 1, end), sizeof letters - 1) : NULL;
    if (letter != NULL) {
        *at += 2;
        return meanings[letter - letters];
    }
    int32_t unit = code_unit(*at, end);
    if (unit < 0) {
        return -1;
    }
    *at += UNIT_SIZE;
    int32_t low = code_unit(*at, end);
    if (is_surrogate(unit, HIGH_SURROGATE) && is_surrogate(low, LOW_SURROGATE)) {
        *at += UNIT_SIZE;
        return 0x10000 + ((unit - HIGH_SURROGATE) << SURROGATE_BITS) + (low - LOW_SURROGATE);
    }
    return is_surrogate(unit, HIGH_SURROGATE) || is_surrogate(unit, LOW_SURROGATE) ? REPLACEMENT : unit;
}

/* Takes one byte or one escape from the inside of a string, as UTF-8, and returns its size. */
static size_t take_char(const char **at, const char *end, char bytes[4]) {
    int32_t code = **at == '\\' ? weir_unescape(at, end) : -1;
    if (code < 0x80) {
        bytes[0] = (char)(code < 0 ? *(*at)++ : code);
        return 1;
    }
    size_t size = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6) {
        bytes[i] = (char)(0x80 | (code & 0x3f));
    }
    bytes[0] = (char)(0xff00 >> size | code);
    return size;
}

bool weir_is(weir_value value, const char *text) {
    if (value.size < 2 || value.data[0] != '"') {
        return false;
    }
    const char *at = value.data + 1, *end = value.data + value.size - 1;
    for (; at < end && *at != '\\'; at++, text++) {
        if (*at != *text) {
            return false;
        }
    }
    while (at < end) {
        char bytes[4];
        size_t size = take_char(&at, end, bytes);
        if (bytes[0] == 0 || strncmp(text, bytes, size) != 0) {
            return false;
        }
        text += size;
    }
    return *text == 0;
}

void weir_append(weir_builder *builder, weir_bytes bytes) {
    size_t size = builder->size + bytes.size;
    if (size >= builder->capacity) {
        builder->capacity = size + size / 2 + 1;
        builder->data = weir_realloc(builder->data, builder->capacity);
    }
    if (bytes.size > 0) {
        memcpy(builder->data + builder->size, bytes.data, bytes.size);
    }
    builder->data[size] = 0;
    builder->size = size;
}

bool weir_append_text(weir_builder *builder, weir_value value) {
    if (weir_type_of(value) != WEIR_STRING) {
        return false;
    }
    for (const char *at = value.data + 1, *end = value.data + value.size - 1;;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        weir_append(builder, (weir_bytes){at, (size_t)((escape != NULL ? escape : end) - at)});
        if (escape == NULL) {
            return true;
        }
        char bytes[4];
        at = escape;
        weir_append(builder, (weir_bytes){bytes, take_char(&at, end, bytes)});
    }
}

/* Returns the size of the character at at if a JSON string can hold it as it is, or else 0. */
static size_t plain_char(const char *at, const char *end) {
    int first = peek(at, end), second = peek(at + 1, end);
    if (first < 0x80) {
        return first >= ' ' && first != '"' && first != '\\';
    }
    /* These bounds rule out overlong forms, surrogates and what lies beyond U+10FFFF. */
    int least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    int most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    if (first < 0xc2 || first > 0xf4 || second < least || second > most) {
        return 0;
    }
    size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < size; i++) {
        if ((peek(at + i, end) & 0xc0) != 0x80) {
            return 0;
        }
    }
    return size;
}

static void append_escaped(weir_builder *builder, char byte) {
    static const char hex[] = "0123456789abcdef";
    if (byte & 0x80) {
        weir_append(builder, WEIR_LITERAL("\xef\xbf\xbd"));
    } else if (byte >= ' ' || byte == '\n' || byte == '\t') {
        char letter = (char)(byte == '\n' ? 'n' : byte == '\t' ? 't' : byte);
        weir_append(builder, (weir_bytes){(char[]){'\\', letter}, 2});
    } else {
        weir_append(builder, (weir_bytes){(char[]){'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, UNIT_SIZE});
    }
}

void weir_append_string(weir_builder *builder, weir_bytes text) {
    weir_append(builder, WEIR_LITERAL("\""));
    for (const char *at = text.data, *end = text.data + text.size; at < end;) {
        const char *start = at;
        for (size_t size; (size = plain_char(at, end)) > 0;) {
            at += size;
        }
        weir_append(builder, (weir_bytes){start, (size_t)(at - start)});
        if (at < end) {
            append_escaped(builder, *at++);
        }
    }
    weir_append(builder, WEIR_LITERAL("\""));
}

void weir_append_float(weir_builder *builder, double number) {
    char text[32] = "null";
    /* Seventeen digits always read back exactly. */
    for (int digits = 15; isfinite(number) && digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) {
            break;
        }
    }
    weir_append(builder, (weir_bytes){text, strlen(text)});
}
