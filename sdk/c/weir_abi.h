/* The host's side of Wasm ABI 1. Operators use weir.h instead. */
#ifndef WEIR_ABI_H
#define WEIR_ABI_H

#define WEIR_ABI_VERSION 1

#endif
