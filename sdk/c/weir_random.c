/* The C library seeds its generators once, so every instance of a module would draw the same numbers. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it declares the generators of POSIX */
#include <stdlib.h>
#include <wasi/api.h>

#include "weir_abi.h"

/* These take the place of the library's, and keep no state. The host's generator starts anew with each batch. */

__attribute__((weak)) void arc4random_buf(void *buffer, size_t size) { (void)__wasi_random_get(buffer, size); }

__attribute__((weak)) uint32_t arc4random(void) {
    uint32_t value = 0;
    arc4random_buf(&value, sizeof value);
    return value;
}

__attribute__((weak)) uint32_t arc4random_uniform(uint32_t bound) {
    uint32_t biased = bound > 0 ? -bound % bound : 0; /* the values below this would favour small results */
    uint32_t value = arc4random();
    while (value < biased) {
        value = arc4random();
    }
    return bound > 0 ? value % bound : 0;
}

void weir_reseed(void) {
    struct {
        unsigned rand, random;
        unsigned short rand48[3];
    } seeds = {0};
    (void)__wasi_random_get((uint8_t *)&seeds, sizeof seeds);
    srand(seeds.rand);
    srandom(seeds.random);
    seed48(seeds.rand48);
}
