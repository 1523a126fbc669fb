// Stands in for what AssemblyScript would ask of JavaScript. "weir build" names these with --use.

import { Level, log as writeLog } from "./report";
import { random_get } from "./wasi_snapshot_preview1";
import * as host from "./weir";

// An abort may mean that memory has run out, so its message is built in static space.
// They are lazy because abort may be compiled before this file's statements are.
@lazy const MAX_MESSAGE = 1024;
@lazy const message = memory.data(MAX_MESSAGE);
@lazy let messageSize: usize = 0;

function say(text: string): void {
  const MAX_BYTES_PER_UNIT = 3;
  const units = min(text.length, (MAX_MESSAGE - i32(messageSize)) / MAX_BYTES_PER_UNIT);
  messageSize += String.UTF8.encodeUnsafe(changetype<usize>(text), units, message + messageSize);
}

function sayNumber(n: u32): void {
  if (n >= 10) sayNumber(n / 10);
  if (i32(messageSize) < MAX_MESSAGE) store<u8>(message + messageSize++, 0x30 + (n % 10));
}

/** Reached by throw, a failed assert and an index out of range. */
@global
export function weirAbort(text: string | null = null, file: string | null = null, line: u32 = 0, _column: u32 = 0): void {
  messageSize = 0;
  say(text ? text : "aborted");
  if (file) {
    say(" at ");
    say(file);
    say(":");
    sayNumber(line);
  }
  host.fail(changetype<ArrayBuffer>(message), i32(messageSize));
  unreachable();
}

@global
export function weirTrace(text: string, n: i32 = 0, a: f64 = 0, b: f64 = 0, c: f64 = 0, d: f64 = 0, e: f64 = 0): void {
  writeLog(Level.Debug, n > 0 ? text + " " + [a, b, c, d, e].slice(0, n).join(", ") : text);
}

/** Draws from the host's generator, which starts anew with each batch. */
export function randomWord(): i64 {
  const word = memory.data(8, 8);
  random_get(word, 8);
  return load<i64>(word);
}

/** Seeds Math.random if it is used before the first batch. */
@global
export function weirSeed(): f64 {
  return reinterpret<f64>(randomWord());
}

@global
export namespace weirConsole {
  export function debug(text: string = ""): void {
    writeLog(Level.Debug, text);
  }

  export function log(text: string = ""): void {
    writeLog(Level.Info, text);
  }

  export function info(text: string = ""): void {
    writeLog(Level.Info, text);
  }

  export function warn(text: string = ""): void {
    writeLog(Level.Warn, text);
  }

  export function error(text: string = ""): void {
    writeLog(Level.Error, text);
  }
}
