import { FINITE, Header, MARK_HEAD, MARK_ORIGIN, MAX_RECORD, NO_ORIGIN, NO_TIMER, RECORD_OVERHEAD, SAMPLED, STOPPED, WHOLE_WINDOWS } from "./abi";
import { isRejected, reject, takeReason } from "./report";
import * as host from "./weir";

/** How much output is gathered for one call to the host. */
const FLUSH_SIZE: usize = 64 << 10;

/** The call in progress. */
export namespace call {
  export let header = changetype<Header>(0);
  /** The origin of the record in hand. */
  export let origin: u32 = 0;
  export let inHook = false;
  export let wholeWindows = false;
  /** The bytes of records not yet given to the host. */
  export let size: usize = 0;
}

/** What a keyed operator is told, and what it has asked for. */
export namespace hand {
  export let key: ArrayBuffer | null = null;
  export let time: i64 = 0;
  export let now: i64 = 0;
  export let timer: i64 = 0;
  export let forget = false;
  export let ending = false;
}

// Where the last mark lies.
let markStart: usize = 0;
let markEnd: usize = 0;

let capacity: usize = 1024;
let buffer = heap.alloc(capacity);

export function flush(): void {
  if (call.size > 0) host.emit(buffer, call.size);
  call.size = 0;
  markStart = 0;
  markEnd = 0;
}

export function flushIfFull(): void {
  if (call.size >= FLUSH_SIZE) flush();
}

/** Adds a record and returns where its bytes go, or 0 if it is too large. */
export function append(size: usize): usize {
  if (size > MAX_RECORD) {
    reject("the operator emitted a record larger than 16 MiB");
    return 0;
  }
  if (call.inHook) flushIfFull();
  const start = call.size;
  call.size += RECORD_OVERHEAD + size;
  if (call.size > capacity) {
    capacity = call.size + call.size / 2;
    buffer = heap.realloc(buffer, capacity);
  }
  store<u64>(buffer + start, (u64(call.origin) << 32) | size);
  return buffer + start + RECORD_OVERHEAD;
}

/** Says where the outputs that follow belong among those of other instances. */
export function mark(time: i64, ordinal: u64, order: ArrayBuffer | null): void {
  if (markEnd == call.size) call.size = markStart; // The last mark had no outputs.
  const size = order ? order.byteLength : 0;
  call.origin = MARK_ORIGIN;
  call.inHook = false;
  markStart = call.size;
  const place = append(MARK_HEAD + size);
  markEnd = call.size;
  store<i64>(place, time);
  store<u64>(place, ordinal, 8);
  memory.copy(place + MARK_HEAD, changetype<usize>(order), size);
}

export function beginHook(): void {
  call.origin = NO_ORIGIN;
  call.inHook = true;
}

/** Ends a record, before which there were kept bytes of output. Returns false if it is set aside. */
export function settle(index: u32, kept: usize): bool {
  if (!isRejected()) return true;
  const reason = takeReason();
  call.size = kept;
  host.reject(index, reason, reason.byteLength);
  return false;
}

/** Moves a view, so that a loop over records allocates nothing. */
export function pointAt(view: Uint8Array, start: usize, size: usize): void {
  store<usize>(changetype<usize>(view), start, offsetof<Uint8Array>("dataStart"));
  store<u32>(changetype<usize>(view), size, offsetof<Uint8Array>("byteLength"));
}

/**
 * In a setup, names something that the operator will ask of Output.meta. Batches then carry only
 * what was named. For an operator that calls meta and names nothing, they carry all that there is.
 */
export function useMeta(name: string): void {
  const bytes = String.UTF8.encode(name);
  host.use_meta(bytes, bytes.byteLength);
}

/** Takes what an operator emits, and describes the batch in hand. */
@final
@unmanaged
export class Output {
  /** Passes a copy of record to the next stage. It may have any bytes, up to 16 MiB. */
  emit(record: Uint8Array): void {
    const place = append(record.byteLength);
    if (place) memory.copy(place, record.dataStart, record.byteLength);
  }

  /** Emits text as UTF-8. */
  emitString(record: string): void {
    const place = append(String.UTF8.byteLength(record));
    if (place) String.UTF8.encodeUnsafe(changetype<usize>(record), record.length, place);
  }

  /** The "source", "file", "topic", "key", "time" or "header.NAME" of the record in hand, if it has one. */
  meta(name: string): string | null {
    const bytes = String.UTF8.encode(name);
    const size = host.meta(call.origin, bytes, bytes.byteLength, 0, 0);
    if (size < 0) return null;
    const value = new ArrayBuffer(size);
    host.meta(call.origin, bytes, bytes.byteLength, changetype<usize>(value), size);
    return String.UTF8.decode(value);
  }

  /** Whether the input is regular files, read to their end at full speed. */
  get finite(): bool {
    return (call.header.flags & FINITE) != 0;
  }

  /** In the last batch, whether a stop has ended the input early. */
  get stopped(): bool {
    return (call.header.flags & STOPPED) != 0;
  }

  /** When the ingress cut the batch, in nanoseconds since the Unix epoch. */
  get clock(): i64 {
    return call.header.clock;
  }

  /** The batch's random number. A batch that is sent again keeps it. */
  get seed(): u64 {
    return call.header.seed;
  }

  /** Whether the application may shed. */
  get sampled(): bool {
    return (call.header.flags & SAMPLED) != 0;
  }

  /** The number of arrivals that each record stands for: 1 unless some were shed. */
  get weight(): f64 {
    return call.header.weight;
  }

  /**
   * The number of records that the ingress put in the batch, or 0 when records
   * were kept independently of each other.
   */
  get sample(): u32 {
    return call.header.sample;
  }

  /**
   * Says that this batch's outputs already allow for shedding, so later stages
   * see a weight of 1. Call it in endBatch, for every batch.
   */
  markEstimated(): void {
    call.header.flags &= ~SAMPLED;
    call.header.weight = 1;
  }

  /** Whether an earlier stage promised that no later batch has more rows of the windows in this one. */
  get wholeWindows(): bool {
    return (call.header.flags & WHOLE_WINDOWS) != 0;
  }

  /**
   * Makes that promise to later stages. Call it in endBatch, for every batch. A stateless
   * operator passes on the promise it was given; a stateful one has to renew it.
   */
  markWholeWindows(): void {
    call.wholeWindows = true;
  }

  /** Counts records that came after their window had closed. */
  addLate(records: u32): void {
    call.header.late += records;
  }

  // The rest is for a keyed operator. Times are in nanoseconds since the Unix epoch.

  /** The key in hand as JSON: "s-17" with its quotes, an array if the stage's key has several fields, or null if it has none. */
  get key(): string {
    return String.UTF8.decode(hand.key!);
  }

  /**
   * The time of the record in hand, or the one that the timer in hand was set for.
   * A record's is in the stage's time field or, if it has none, the batch's clock.
   */
  get time(): i64 {
    return hand.time;
  }

  /** How far time has come for the key in hand. A record whose time is earlier is out of order. */
  get now(): i64 {
    return hand.now;
  }

  /** Replaces the key's one timer. It fires once now has reached that time, at once if it has already. */
  setTimer(time: i64): void {
    hand.timer = time;
  }

  cancelTimer(): void {
    hand.timer = NO_TIMER;
  }

  /** When the key's timer is due, or i64.MAX_VALUE if it has none. */
  get timer(): i64 {
    return hand.timer;
  }

  /** Drops the key's state and timer when the call returns. */
  forget(): void {
    hand.forget = true;
  }

  /** Whether the input has ended. By event time, each timer that is left then fires early, and for the last time. */
  get ending(): bool {
    return hand.ending;
  }
}
