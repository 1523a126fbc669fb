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

// The rest is for a keyed module.

export const SLOTS: i32 = 256;
export const NEVER: i64 = i64.MIN_VALUE;
export const NO_TIMER: i64 = i64.MAX_VALUE;
export const MARK_ORIGIN: u32 = u32.MAX_VALUE - 1;
export const MARK_HEAD: usize = 16;

/** Follows the Header, and is as long. */
@unmanaged
export class KeyedHeader {
  now: i64;
  ttl: i64;
  hurry: i64;
  eventTime: bool;
  split: bool;
}

export const SLOTS_OFFSET: usize = 32;

/** Starts a record, and precedes its key, extra bytes and data. */
@unmanaged
export class RecordHead {
  time: i64;
  now: i64;
  ordinal: u64;
  keySize: u16;
  slot: u8;
  flags: u8;
  extraSize: u32;
}

export const RECORD_HEAD: usize = 32;
export const LEADS: u8 = 1;

/** Starts an entry of saved state, and precedes its key and state. */
@unmanaged
export class EntryHead {
  touched: i64;
  timer: i64;
  keySize: u16;
  slot: u8;
  flags: u8;
}

export const ENTRY_HEAD: usize = 20;
export const DELETED: u8 = 1;

/** Starts the input of weir_state, and is as long as a Header. */
@unmanaged
export class Task {
  action: u32;
  count: u32;
  slot: u32;
  limit: u32;
  ttl: i64;
  more: u32;
  keys: u32;
  unused: u32;
  cursor: u32;
}

export const CHANGES: u32 = 1;
export const DROP: u32 = 2;
