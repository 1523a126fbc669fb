/* As the one in Go. */
#include "weir.h"

__attribute__((noinline)) static uint64_t planted(uint64_t n) {
    for (uint64_t i = 0; i < 3000; i++) {
        n = ~n / (i | 3) * 0x9e3779b97f4a7c15 % (n | 1ULL << 40);
    }
    return n;
}

__attribute__((noinline)) static uint64_t busy(uint64_t n) {
    for (uint64_t i = 0; i < 1000; i++) {
        n ^= (n << 1) + i;
    }
    return n;
}

static weir_error process(weir_bytes record) {
    weir_emitf("%llu", (unsigned long long)busy(planted(record.size)));
    return NULL;
}

const weir_operator weir_main = {.record = process};
