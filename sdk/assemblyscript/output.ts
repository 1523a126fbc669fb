import { FINITE, Header, MAX_RECORD, RECORD_OVERHEAD, SAMPLED, STOPPED, WHOLE_WINDOWS } from "./abi";
import { reject } from "./report";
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

let capacity: usize = 1024;
let buffer = heap.alloc(capacity);

export function flush(): void {
  if (call.size > 0) host.emit(buffer, call.size);
  call.size = 0;
}

export function flushIfFull(): void {
  if (call.size >= FLUSH_SIZE) flush();
}

/** Adds a record and returns where its bytes go, or 0 if it is too large. */
function append(size: usize): usize {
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
}
