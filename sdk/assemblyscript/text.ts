// Escapes in strings, and the writing of strings and numbers. Operators use field.ts instead.

import { Char, escapeSize, unescape } from "./scan";

/** Decodes the inside of a valid string. */
export function decode(start: usize, end: usize): string {
  let pieces: string[] | null = null;
  for (let at = start; at < end; ) {
    if (load<u8>(at) != Char.Backslash) {
      at++;
      continue;
    }
    if (!pieces) pieces = [];
    pieces.push(String.UTF8.decodeUnsafe(start, at - start));
    pieces.push(String.fromCharCode(unescape(at, end)));
    start = at += escapeSize(at);
  }
  const last = String.UTF8.decodeUnsafe(start, end - start);
  return pieces ? pieces.join("") + last : last;
}

/** Whether the inside of a valid string is text. It allocates only past an escape or a letter beyond ASCII. */
export function spells(start: usize, end: usize, text: string): bool {
  const size = i32(end - start);
  if (size < text.length) return false; // no unit takes less than a byte
  for (let i = 0; i < size; i++) {
    const byte = i32(load<u8>(start + i));
    if (byte == Char.Backslash || byte >= 0x80) return decode(start, end) == text;
    if (byte != text.charCodeAt(i)) return false;
  }
  return true;
}

/** Returns text as a JSON string. */
export function quote(text: string): string {
  const pieces = ['"'];
  let start = 0;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit >= Char.Space && unit != Char.Quote && unit != Char.Backslash) continue;
    pieces.push(text.slice(start, i));
    if (unit >= Char.Space) pieces.push("\\" + text.charAt(i));
    else if (unit == 0x0a) pieces.push("\\n");
    else if (unit == 0x09) pieces.push("\\t");
    else pieces.push("\\u" + unit.toString(16).padStart(4, "0"));
    start = i + 1;
  }
  pieces.push(text.slice(start));
  pieces.push('"');
  return pieces.join("");
}

/** Returns a number as JSON, or null if it is not finite. */
export function formatFloat(number: f64): string {
  if (!isFinite(number)) return "null";
  const text = number.toString();
  return text.endsWith(".0") ? text.slice(0, -2) : text;
}
