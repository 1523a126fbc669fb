// The host's side of Wasm ABI 1. Operators use index.ts instead.

export const VERSION = 1;
