import * as host from "./weir";

/** The importance of a log line. */
export enum Level {
  Debug,
  Info,
  Warn,
  Error,
}

/** Writes a line to the application's log. So do console.log and trace. */
export function log(level: Level, text: string): void {
  const bytes = String.UTF8.encode(text);
  host.log(level, bytes, bytes.byteLength);
}

let pending: string | null = null;

/**
 * Makes the current call an error, once it returns. In a setup that refuses the
 * config. For a record it sets the record aside and takes back what the call
 * emitted, but not changes to state. In endBatch or endInput it fails the application.
 */
export function reject(reason: string): void {
  if (pending === null) pending = reason;
}

export function isRejected(): bool {
  return changetype<usize>(pending) != 0;
}

export function prefixReason(prefix: string): void {
  pending = prefix + pending!;
}

/** Returns and forgets the reason given to reject. */
export function takeReason(): ArrayBuffer {
  const reason = String.UTF8.encode(pending!);
  pending = null;
  return reason;
}
