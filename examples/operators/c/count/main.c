/* Counts the records with each value of a text field. It is stateful: at the
 * end of the input it emits the counts, in order of first appearance.
 *
 *     config: {by: sensor}
 */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "weir_field.h"

typedef struct tally {
    weir_builder key;
    uint64_t count;
    struct tally *next;
} tally;

static weir_builder by;
static void *tree;
static tally *first, **last = &first;

static weir_error configure(weir_bytes config) {
    bool named = weir_append_text(&by, weir_get(config, WEIR_PATH("by")));
    return named ? NULL : "the config needs by, the name of a field";
}

static int compare(const void *left, const void *right) {
    const weir_builder *a = &((const tally *)left)->key, *b = &((const tally *)right)->key;
    return a->size == b->size ? memcmp(a->data, b->data, a->size) : a->size < b->size ? -1 : 1;
}

static weir_error process(weir_bytes record) {
    static tally *spare; /* holds the key in hand, and joins the tree if that is new */
    weir_path path = WEIR_PATH(by.data);
    weir_value key;
    weir_error invalid = weir_read(record, &path, 1, &key);
    if (invalid != NULL) {
        return invalid;
    }
    if (spare == NULL) {
        spare = weir_realloc(NULL, sizeof *spare);
        *spare = (tally){0};
    }
    spare->key.size = 0;
    if (!weir_append_text(&spare->key, key)) {
        return "the key is missing or is not text";
    }
    tally **found = tsearch(spare, &tree, compare);
    if (found == NULL) {
        weir_panic("out of memory");
    }
    (*found)->count++;
    if (*found == spare) {
        *last = spare;
        last = &spare->next;
        spare = NULL;
    }
    return NULL;
}

static weir_error report(void) {
    weir_builder quoted = {0};
    for (const tally *t = first; t != NULL; t = t->next) {
        quoted.size = 0;
        weir_append_string(&quoted, weir_built(&t->key));
        weir_emitf("{\"key\":%s,\"count\":%" PRIu64 "}", quoted.data, t->count);
    }
    free(quoted.data);
    return NULL;
}

const weir_operator weir_main = {.stateful = true, .configure = configure, .record = process, .end_input = report};
