// Checks JSON. Each function takes an address and returns a later one, or INVALID.
// Operators use field.ts instead.

export const INVALID: usize = 0;

/** How deeply arrays and objects may nest. */
const MAX_DEPTH = 10000;

const ONES: u64 = 0x0101010101010101;
const HIGHS: u64 = 0x8080808080808080;

export const enum Char {
  Space = 0x20,
  Quote = 0x22,
  Plus = 0x2b,
  Comma = 0x2c,
  Minus = 0x2d,
  Point = 0x2e,
  Zero = 0x30,
  Colon = 0x3a,
  OpenArray = 0x5b,
  Backslash = 0x5c,
  CloseArray = 0x5d,
  A = 0x61,
  E = 0x65,
  F = 0x66,
  N = 0x6e,
  T = 0x74,
  U = 0x75,
  OpenObject = 0x7b,
  CloseObject = 0x7d,
}

/** Setting this bit makes a letter lower case. */
const LOWER = 0x20;

/** Past the end it is 0, which is nowhere valid. */
@inline
export function peek(at: usize, end: usize): i32 {
  return at < end ? load<u8>(at) : 0;
}

@inline
export function isDigit(byte: i32): bool {
  return u32(byte - Char.Zero) <= 9;
}

@inline
export function skipSpace(at: usize, end: usize): usize {
  return at < end && load<u8>(at) <= 0x20 ? skipMoreSpace(at, end) : at;
}

function skipMoreSpace(at: usize, end: usize): usize {
  let byte = peek(at, end);
  while (byte == Char.Space || byte == 0x09 || byte == 0x0a || byte == 0x0d) byte = peek(++at, end);
  return at;
}

/** Passes a value that is inside depth arrays and objects. */
export function skipValue(at: usize, end: usize, depth: i32): usize {
  const first = peek(at, end);
  if (first == Char.Quote) return skipString(at, end);
  return first == Char.Minus || isDigit(first) ? skipNumber(at, end) : skipOther(at, end, depth);
}

function skipOther(at: usize, end: usize, depth: i32): usize {
  // The words, as little-endian numbers.
  const TRUE = 0x65757274;
  const NULL = 0x6c6c756e;
  const FALS = 0x736c6166;
  const word = end - at >= 4 ? load<i32>(at) : 0;
  if (word == TRUE || word == NULL) return at + 4;
  if (word == FALS && peek(at + 4, end) == Char.E) return at + 5;
  const object = peek(at, end) == Char.OpenObject;
  if ((!object && peek(at, end) != Char.OpenArray) || depth >= MAX_DEPTH) return INVALID;
  const closer = object ? Char.CloseObject : Char.CloseArray;
  at = skipSpace(at + 1, end);
  while (at && peek(at, end) != closer) {
    if (object) at = skipColon(skipName(at, end), end);
    if (at) at = advance(skipValue(at, end, depth + 1), end, closer);
  }
  return at ? at + 1 : INVALID;
}

/** Goes from the end of an element, or INVALID, to the next element or to the closer. */
@inline
export function advance(at: usize, end: usize, closer: i32): usize {
  if (!at) return INVALID;
  at = skipSpace(at, end);
  if (peek(at, end) != Char.Comma) return peek(at, end) == closer ? at : INVALID;
  at = skipSpace(at + 1, end);
  return peek(at, end) != closer ? at : INVALID;
}

@inline
export function skipName(at: usize, end: usize): usize {
  return peek(at, end) == Char.Quote ? skipString(at, end) : INVALID;
}

/** Goes from the end of a name, or INVALID, to its value. */
@inline
export function skipColon(at: usize, end: usize): usize {
  if (!at) return INVALID;
  at = skipSpace(at, end);
  return peek(at, end) == Char.Colon ? skipSpace(at + 1, end) : INVALID;
}

@inline
function skipString(at: usize, end: usize): usize {
  at++;
  while (true) {
    if (end - at >= 8) {
      const word = load<u64>(at);
      // Flipping bit 1 puts the quote just above the control characters.
      const special = ((word ^ (2 * ONES)) - 0x21 * ONES) | ((word ^ (u64(Char.Backslash) * ONES)) - ONES);
      at += usize(ctz(special & ~word & HIGHS) >> 3);
    }
    const byte = peek(at, end);
    if (byte == Char.Quote) return at + 1;
    if (byte < Char.Space || (byte == Char.Backslash && unescape(at, end) < 0)) return INVALID;
    at += byte == Char.Backslash ? escapeSize(at) : 1;
  }
}

@inline
function skipNumber(at: usize, end: usize): usize {
  if (peek(at, end) == Char.Minus) at++;
  at = peek(at, end) == Char.Zero ? at + 1 : skipDigits(at, end);
  if (at && peek(at, end) == Char.Point) at = skipDigits(at + 1, end);
  if (at && (peek(at, end) | LOWER) == Char.E) {
    const sign = peek(++at, end);
    at = skipDigits(sign == Char.Plus || sign == Char.Minus ? at + 1 : at, end);
  }
  return at;
}

/** Passes one digit or more. */
@inline
function skipDigits(start: usize, end: usize): usize {
  let at = start;
  if (end - at >= 8) {
    const word = load<u64>(at) ^ (u64(Char.Zero) * ONES);
    at += usize(ctz(((word + 0x76 * ONES) | word) & HIGHS) >> 3);
  }
  while (isDigit(peek(at, end))) at++;
  return at > start ? at : INVALID;
}

/** Returns the UTF-16 unit that the escape at at stands for, or -1 if it is not valid. */
export function unescape(at: usize, end: usize): i32 {
  const letter = peek(at + 1, end);
  if (letter != Char.U) {
    for (let i = 0; i < 8; i++) {
      if ('"\\/bfnrt'.charCodeAt(i) == letter) return '"\\/\b\f\n\r\t'.charCodeAt(i);
    }
    return -1;
  }
  let unit = 0;
  for (let i: usize = 2; i < 6; i++) {
    const byte = peek(at + i, end);
    const alpha = (byte | LOWER) - Char.A;
    if (!isDigit(byte) && u32(alpha) > 5) return -1;
    unit = (unit << 4) | (isDigit(byte) ? byte - Char.Zero : alpha + 10);
  }
  return unit;
}

/** The size of a valid escape. */
export function escapeSize(at: usize): usize {
  return load<u8>(at, 1) == Char.U ? 6 : 2;
}
