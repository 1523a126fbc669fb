/* The probe of the conformance suite. conformance_test.go lists its commands. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it declares the generators of POSIX */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weir_field.h"

static const weir_path paths[] = {WEIR_PATH("a"), WEIR_PATH("b", "c"), WEIR_PATH("b"), WEIR_PATH("é"), WEIR_PATH("")};
static weir_builder memory, pending, scratch;
static long salt;
static FILE *side;

static const char *word(bool truth) { return truth ? "true" : "false"; }

static weir_error configure(weir_bytes config) {
    weir_append(&memory, config);
    weir_use_meta("key");
    salt = random();
    return weir_append_text(&scratch, weir_get(config, WEIR_PATH("refuse"))) ? scratch.data : NULL;
}

static void describe(weir_value value) {
    bool truth;
    int64_t whole;
    double number;
    scratch.size = 0;
    weir_emitf("kind %d %s", (int)weir_type_of(value), word(weir_is(value, "é\n😀")));
    weir_emit(value);
    if (weir_bool(value, &truth)) {
        weir_emitf("%s", word(truth));
    }
    if (weir_int(value, &whole)) {
        weir_emitf("int %" PRId64, whole);
    }
    if (weir_float(value, &number)) {
        weir_append_float(&scratch, number);
        weir_emitf("float %s", scratch.data);
    }
    if (weir_append_text(&scratch, value)) {
        weir_emit(weir_built(&scratch));
    }
    for (weir_child child = {0}; weir_next(value, &child);) {
        if (weir_type_of(child.name) != WEIR_MISSING) {
            weir_emit(child.name);
        }
        weir_emit(child.value);
    }
}

static weir_error read_fields(weir_bytes record) {
    weir_value found[5];
    weir_error invalid = weir_read(record, paths, 5, found);
    for (size_t i = 0; i < 5; i++) {
        describe(found[i]);
    }
    return invalid;
}

static void emit_zeros(weir_bytes text) {
    int64_t size = 0;
    weir_int(weir_parse(text), &size);
    char *zeros = memset(weir_realloc(NULL, (size_t)size), 0, (size_t)size);
    weir_emit((weir_bytes){zeros, (size_t)size});
    free(zeros);
}

static void emit_next(FILE *file, size_t most) {
    char text[64];
    weir_emit((weir_bytes){text, fread(text, 1, most, file)});
}

static void emit_file(weir_bytes path) {
    scratch.size = 0;
    weir_append(&scratch, path);
    FILE *file = fopen(scratch.data, "r");
    if (file == NULL) {
        weir_emitf("%s", errno != 0 ? "none" : "no reason");
        return;
    }
    emit_next(file, 64);
    (void)fclose(file);
}

static weir_error process(weir_bytes record) {
    weir_bytes rest = {record.data + 1, record.size - 1};
    switch (record.data[0]) {
    case 'e':
        weir_emit(rest);
        break;
    case 'r':
        weir_emit(rest);
        return weir_errorf("%.*s", WEIR_SHOW(rest));
    case 'k':
        weir_append(&memory, rest);
        weir_emitf("%s", memory.data);
        break;
    case 'p':
        weir_append(&memory, rest);
        weir_panic("%.*s", WEIR_SHOW(rest));
    case 'l':
        for (weir_level level = WEIR_DEBUG; level <= WEIR_ERROR; level++) {
            weir_log(level, "%.*s", WEIR_SHOW(rest));
        }
        break;
    case 'b':
        weir_emitf("%" PRId64 " %" PRIu64 " %g %" PRIu32 " %s %s", weir_clock(), weir_seed(), weir_weight(),
                   weir_sample(), word(weir_sampled()), word(weir_whole_windows()));
        break;
    case 'o': {
        weir_append(&scratch, rest);
        weir_bytes value = weir_meta(scratch.data + scratch.size - rest.size);
        weir_emitf("%s %.*s %s %s", word(value.data != NULL), WEIR_SHOW(value), word(weir_finite()), word(weir_stopped()));
        break;
    }
    case 'd':
        /* NOLINTNEXTLINE(cert-msc30-c,cert-msc50-cpp): rand is what is tested */
        weir_emitf("%ld %d %ld %ld %" PRIu32, salt, rand(), random(), lrand48(), arc4random_uniform(UINT32_MAX));
        break;
    case 's':
        if (side == NULL) {
            side = fopen("/side", "r");
            (void)setvbuf(side, NULL, _IONBF, 0);
        }
        emit_next(side, 3);
        break;
    case 'w':
        emit_file(rest);
        break;
    case 'm':
        weir_mark_estimated();
        weir_mark_whole_windows();
        weir_add_late(3);
        break;
    case 'z':
        emit_zeros(rest);
        break;
    case 'f':
        weir_append(&pending, rest);
        break;
    case 'q':
        scratch.size = 0;
        weir_append_string(&scratch, rest);
        weir_emit(weir_built(&scratch));
        break;
    case 'j':
        return read_fields(rest);
    }
    return NULL;
}

static weir_error end_batch(void) {
    weir_emit(WEIR_LITERAL("batch"));
    return pending.data;
}

static weir_error end_input(void) {
    weir_emit(WEIR_LITERAL("end"));
    return NULL;
}

const weir_operator weir_main = {.stateful = true, .configure = configure, .record = process, .end_batch = end_batch, .end_input = end_input};
