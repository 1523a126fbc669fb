// Reads fields of JSON records without allocating:
//
//   const reader = new Reader([["station"], ["air", "CO"]]);
//
//   if (!reader.read(record)) reject(NOT_JSON);
//   else if (reader.value(1).float() > 1000) out.emit(reader.value(0).raw());
//
// The whole record is checked, not only the fields asked for. Of two members
// with one name the last counts.

import { advance, Char, INVALID, isDigit, peek, skipColon, skipName, skipSpace, skipValue } from "./scan";
import { decode, spells } from "./text";

export { formatFloat, quote } from "./text";

/** The usual reason to reject a record that a Reader refused. */
export const NOT_JSON = "the record is not valid JSON";

export enum Kind {
  Missing,
  Null,
  Bool,
  Number,
  String,
  Array,
  Object,
}

/** The JSON text of a value, inside its record, and valid for as long as the record is. */
@final
export class Value {
  /** The addresses of the text, which are equal if the field is missing. */
  start: usize = 0;
  end: usize = 0;
  /** Keeps the text from being collected. */
  owner: ArrayBuffer | null = null;

  get kind(): Kind {
    const first = peek(this.start, this.end);
    if (first == Char.Minus || isDigit(first)) return Kind.Number;
    if (first == Char.Quote) return Kind.String;
    if (first == Char.OpenArray) return Kind.Array;
    if (first == Char.OpenObject) return Kind.Object;
    if (first == Char.N) return Kind.Null;
    return first ? Kind.Bool : Kind.Missing;
  }

  /** A view of the JSON text. */
  raw(): Uint8Array {
    const owner = this.owner;
    if (!owner || this.start == this.end) return new Uint8Array(0);
    return Uint8Array.wrap(owner, i32(this.start - changetype<usize>(owner)), i32(this.end - this.start));
  }

  /** The JSON text, or "null" if the field is missing. */
  toString(): string {
    return this.start < this.end ? String.UTF8.decodeUnsafe(this.start, this.end - this.start) : "null";
  }

  /** The value of true or false, or else the fallback. */
  bool(fallback: bool = false): bool {
    return this.kind == Kind.Bool ? load<u8>(this.start) == Char.T : fallback;
  }

  /** A number that is written with no point or exponent and fits, or else the fallback. */
  int(fallback: i64 = 0): i64 {
    const MAX_DIGITS: usize = 19; // which cannot overflow a u64
    if (this.kind != Kind.Number) return fallback;
    const minus = load<u8>(this.start) == Char.Minus;
    let at = this.start + usize(minus);
    if (this.end - at > MAX_DIGITS) return fallback;
    let size: u64 = 0;
    for (; at < this.end; at++) {
      if (!isDigit(load<u8>(at))) return fallback;
      size = size * 10 + load<u8>(at) - Char.Zero;
    }
    if (size > u64(i64.MAX_VALUE) + u64(minus)) return fallback;
    return minus ? -i64(size) : i64(size);
  }

  /** A number, or else NaN, with which every comparison is false. */
  float(): f64 {
    // Up to 15 digits and their power of ten are both exact, so one division rounds correctly.
    const MAX_EXACT: usize = 15;
    if (this.kind != Kind.Number) return NaN;
    const end = this.end;
    const minus = load<u8>(this.start) == Char.Minus;
    let at = this.start + usize(minus);
    if (end - at > MAX_EXACT) return parseFloat(this.toString());
    let digits: i64 = 0;
    let power: i64 = 0;
    for (; at < end; at++) {
      const byte = i32(load<u8>(at));
      if (byte == Char.Point) {
        power = 1;
        continue;
      }
      if (!isDigit(byte)) return parseFloat(this.toString());
      digits = digits * 10 + byte - Char.Zero;
      power *= 10;
    }
    const size = f64(digits) / f64(max(power, 1));
    return minus ? -size : size;
  }

  /** A string without its quotes and escapes, or else null. */
  text(): string | null {
    return this.kind == Kind.String ? decode(this.start + 1, this.end - 1) : null;
  }

  /** Whether the value is this string. */
  is(text: string): bool {
    return this.kind == Kind.String && spells(this.start + 1, this.end - 1, text);
  }

  /** The members of an object, in order. */
  members(): Member[] {
    const members: Member[] = [];
    const end = this.end;
    if (this.kind != Kind.Object) return members;
    for (let at = skipSpace(this.start + 1, end); at < end - 1; ) {
      const name = this.part(at, skipName(at, end));
      at = skipColon(name.end, end);
      const value = this.part(at, skipValue(at, end, 0));
      members.push(new Member(name, value));
      at = advance(value.end, end, Char.CloseObject);
    }
    return members;
  }

  /** The elements of an array. */
  elements(): Value[] {
    const elements: Value[] = [];
    const end = this.end;
    if (this.kind != Kind.Array) return elements;
    for (let at = skipSpace(this.start + 1, end); at < end - 1; ) {
      const element = this.part(at, skipValue(at, end, 0));
      elements.push(element);
      at = advance(element.end, end, Char.CloseArray);
    }
    return elements;
  }

  private part(start: usize, end: usize): Value {
    const part = new Value();
    part.start = start;
    part.end = end;
    part.owner = this.owner;
    return part;
  }
}

export class Member {
  constructor(
    readonly name: Value,
    readonly value: Value,
  ) {}
}

/** A name in a Reader's tree of paths. */
@final
class Node {
  readonly value: Value = new Value();
  child: Node | null = null;
  sibling: Node | null = null;

  constructor(readonly name: string) {}

  /** Returns the child of that name, which it adds if need be. */
  ensure(name: string): Node {
    let child = this.child;
    while (child && child.name != name) child = child.sibling;
    if (child) return child;
    const added = new Node(name);
    added.sibling = this.child;
    return (this.child = added);
  }

  /** Makes this value and all below it missing. */
  forget(): void {
    this.value.end = this.value.start;
    let child = this.child;
    while (child) {
      child.forget();
      child = child.sibling;
    }
  }

  /** Passes the value at start, which is this node's. */
  find(start: usize, end: usize, depth: i32): usize {
    const parent = this.child !== null;
    if (parent) this.forget(); // the last record, or an earlier member with the same name, left values
    const object = parent && peek(start, end) == Char.OpenObject;
    const after = object ? this.findMembers(start, end, depth + 1) : skipValue(start, end, depth);
    this.value.start = start;
    this.value.end = after;
    return after;
  }

  private findMembers(at: usize, end: usize, depth: i32): usize {
    at = skipSpace(at + 1, end);
    while (at && peek(at, end) != Char.CloseObject) {
      const nameEnd = skipName(at, end);
      const start = skipColon(nameEnd, end);
      if (!start) return INVALID;
      let child = this.child;
      while (child && !child.isNamed(at + 1, nameEnd - 1)) child = child.sibling;
      at = advance(child ? child.find(start, end, depth) : skipValue(start, end, depth), end, Char.CloseObject);
    }
    return at ? at + 1 : INVALID;
  }

  /** Most names differ in their first letter, which is cheaper to compare here. */
  @inline
  private isNamed(start: usize, end: usize): bool {
    const first = i32(load<u8>(start));
    const plain = start < end && first != Char.Backslash && first < 0x80;
    return (!plain || first == this.name.charCodeAt(0)) && spells(start, end, this.name);
  }
}

/** Finds a fixed set of fields in one pass over a record. */
@final
export class Reader {
  private root: Node = new Node("");
  private values: Value[] = [];
  private owner: ArrayBuffer | null = null;

  /** Each path names a member of the record, then a member of that, and so on. An empty path is the record itself. */
  constructor(paths: string[][]) {
    for (let i = 0; i < paths.length; i++) {
      const node = paths[i].reduce((parent: Node, name: string): Node => parent.ensure(name), this.root);
      this.values.push(node.value);
    }
  }

  /** Checks that record is JSON and finds its fields. If it is not, they are all missing. */
  read(record: Uint8Array): bool {
    if (this.owner !== record.buffer) {
      this.owner = record.buffer;
      for (let i = 0; i < this.values.length; i++) this.values[i].owner = record.buffer;
    }
    const end = record.dataStart + record.byteLength;
    const after = this.root.find(skipSpace(record.dataStart, end), end, 0);
    if (after && skipSpace(after, end) == end) return true;
    this.root.forget();
    return false;
  }

  /** The field at the i-th path. The next read changes it. */
  value(i: i32): Value {
    return this.values[i];
  }
}

/** Returns one field, which is missing if record is not JSON. It suits a config; a Reader is faster. */
export function get(record: Uint8Array, path: string[] = []): Value {
  const reader = new Reader([path]);
  reader.read(record);
  return reader.value(0);
}
