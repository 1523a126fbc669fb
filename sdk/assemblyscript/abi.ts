// Wasm ABI 1. Operators use index.ts instead.

export const VERSION: u32 = 1;
export const HEADER_SIZE: usize = 64;
export const MAX_RECORD: usize = 16 << 20;
export const RECORD_OVERHEAD: usize = 8;
export const NO_ORIGIN: u32 = u32.MAX_VALUE;

export const END_OF_BATCH: u32 = 1;
export const END_OF_INPUT: u32 = 2;
export const SAMPLED: u32 = 4;
export const WHOLE_WINDOWS: u32 = 8;
export const FINITE: u32 = 16;
export const STOPPED: u32 = 32;

/** Lies over the start of a call's input. */
@unmanaged
export class Header {
  flags: u32;
  count: u32;
  clock: i64;
  seed: u64;
  weight: f64;
  sample: u32;
  cursor: u32;
  late: u32;
}
