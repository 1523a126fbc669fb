/* Reads fields of JSON records without allocating, and writes JSON.
 *
 *     const weir_path paths[] = {WEIR_PATH("station"), WEIR_PATH("air", "CO")};
 *     weir_value found[2];
 *     double co;
 *     weir_error invalid = weir_read(record, paths, 2, found);
 *     if (invalid == NULL && weir_float(found[1], &co) && co > 1000) {
 *         weir_emit(found[0]);
 *     }
 *     return invalid;
 *
 * The whole record is checked, not only the fields asked for. Of two members
 * with one name the last counts.
 */
#ifndef WEIR_FIELD_H
#define WEIR_FIELD_H

#include "weir.h"

/* The JSON text of a value, inside its record, or no bytes if the field is missing. */
typedef weir_bytes weir_value;

/* A member of the record, then a member of that, and so on, then NULL. */
typedef const char *const *weir_path;

#define WEIR_PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Checks that record is JSON and finds up to 64 fields in one pass. After an error they are all missing. */
weir_error weir_read(weir_bytes record, const weir_path *paths, size_t count, weir_value *found);

/* Returns one field, which is missing if record is not JSON. */
weir_value weir_get(weir_bytes record, weir_path path);

/* Returns text as a value, which is missing if it is not JSON. */
weir_value weir_parse(weir_bytes text);

typedef enum { WEIR_MISSING, WEIR_NULL, WEIR_BOOL, WEIR_NUMBER, WEIR_STRING, WEIR_ARRAY, WEIR_OBJECT } weir_type;

weir_type weir_type_of(weir_value value);

/* Each of these returns false, and leaves result alone, for a value of another type. */

bool weir_bool(weir_value value, bool *result);

/* A number that is written with no point or exponent, and fits. */
bool weir_int(weir_value value, int64_t *result);

/* The double nearest to a number: infinite if it is too large. */
bool weir_float(weir_value value, double *result);

/* Whether value is this string. */
bool weir_is(weir_value value, const char *text);

/* Steps through an object's members or an array's elements, whose names are missing:
 *
 *     for (weir_child child = {0}; weir_next(value, &child);) { ... }
 */
typedef struct {
    weir_value name, value;
} weir_child;

bool weir_next(weir_value parent, weir_child *child);

/* Bytes that grow, with a zero after them once anything is appended. Start from
 * {0}; set size to 0 to reuse it, and free data when done. */
typedef struct {
    char *data;
    size_t size, capacity;
} weir_builder;

static inline weir_bytes weir_built(const weir_builder *builder) { return (weir_bytes){builder->data, builder->size}; }

void weir_append(weir_builder *builder, weir_bytes bytes);

/* Appends a string value without its quotes and escapes. It returns false for another type. */
bool weir_append_text(weir_builder *builder, weir_value value);

/* Appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void weir_append_string(weir_builder *builder, weir_bytes text);

/* Appends a number that reads back exactly, or null if it is not finite. */
void weir_append_float(weir_builder *builder, double number);

#endif
