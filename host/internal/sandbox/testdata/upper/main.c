/* Puts lines in upper case: as an operator if ON_SDK is defined, and otherwise as a command. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

static char line[4096];

static void raise_case(const char *from, size_t size) {
    for (size_t i = 0; i < size && i < sizeof line; i++) {
        line[i] = (char)toupper((unsigned char)from[i]);
    }
}

#ifdef ON_SDK
#include "weir.h"

static weir_error process(weir_bytes record) {
    raise_case(record.data, record.size);
    weir_emit((weir_bytes){line, record.size});
    return NULL;
}

const weir_operator weir_main = {.record = process};
#else
int main(void) {
    while (fgets(line, sizeof line, stdin) != NULL) {
        size_t size = strlen(line);
        raise_case(line, size);
        (void)fwrite(line, 1, size, stdout);
    }
    return 0;
}
#endif
