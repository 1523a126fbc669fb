import { formatFloat, get, Kind, Member, quote, Value } from "./field";
import { reject } from "./report";

/**
 * A key's state, which starts as a new object of its class. It is stored as JSON by one method:
 *
 *     class Tally extends State {
 *       n: i64 = 0;
 *
 *       store(s: Store): void {
 *         this.n = s.int("n", this.n);
 *       }
 *     }
 *
 * New code may add fields or drop them, but not both at once. For other bytes, override save and load instead.
 */
export abstract class State {
  /** Passes every field through the store. */
  store(_s: Store): void {
    reject("a state needs a store method, or save and load");
  }

  /** Returns all that load needs. */
  save(): Uint8Array {
    const store = new Store(null);
    this.store(store);
    return Uint8Array.wrap(String.UTF8.encode(store.written()));
  }

  /** Reads what this or an earlier version saved, which is valid only during the call. To reject refuses the deploy. */
  load(stored: Uint8Array): void {
    const object = get(stored);
    if (object.kind != Kind.Object) {
      reject("it is not a JSON object");
      return;
    }
    const store = new Store(object.members());
    this.store(store);
    store.checkNames();
  }
}

/** Each method saves a field and returns it or, when a state is loaded, returns what was saved. */
@final
export class Store {
  private pieces: string[] = [];
  /** A field that the stored state lacks. */
  private added: string | null = null;

  /** stored has the members that are yet to be loaded, or is null if the state is being saved. */
  constructor(private stored: Member[] | null) {}

  int(name: string, value: i64): i64 {
    return this.one<i64>(name, value);
  }

  float(name: string, value: f64): f64 {
    return this.one<f64>(name, value);
  }

  bool(name: string, value: bool): bool {
    return this.one<bool>(name, value);
  }

  text(name: string, value: string): string {
    return this.one<string>(name, value);
  }

  ints(name: string, values: i64[]): i64[] {
    return this.list<i64>(name, values);
  }

  floats(name: string, values: f64[]): f64[] {
    return this.list<f64>(name, values);
  }

  texts(name: string, values: string[]): string[] {
    return this.list<string>(name, values);
  }

  /** The JSON of what has been saved. */
  written(): string {
    return "{" + this.pieces.join(",") + "}";
  }

  /** Refuses a state of which a field may have been renamed, and would silently be reset. */
  checkNames(): void {
    const left = this.stored!;
    const added = this.added;
    if (left.length > 0 && added) {
      reject(`it has ${left[0].name.toString()}, which the new type lacks, and not ${quote(added)}; ` +
        "keep the name, or drop the one and add the other in two deploys");
    }
  }

  private one<T>(name: string, value: T): T {
    if (!this.stored) this.pieces.push(quote(name) + ":" + write<T>(value));
    const found = this.take(name);
    return found ? read<T>(name, found) : value;
  }

  private list<T>(name: string, values: T[]): T[] {
    if (!this.stored) {
      const written: string[] = [];
      for (let i = 0; i < values.length; i++) written.push(write<T>(values[i]));
      this.pieces.push(quote(name) + ":[" + written.join(",") + "]");
    }
    const found = this.take(name);
    if (!found) return values;
    expect(found.kind == Kind.Array, name, found);
    const elements = found.elements();
    const loaded: T[] = [];
    for (let i = 0; i < elements.length; i++) loaded.push(read<T>(name, elements[i]));
    return loaded;
  }

  private take(name: string): Value | null {
    const stored = this.stored;
    if (!stored) return null;
    for (let i = 0; i < stored.length; i++) {
      if (stored[i].name.is(name)) return stored.splice(i, 1)[0].value;
    }
    this.added = name;
    return null;
  }
}

function expect(fits: bool, name: string, value: Value): void {
  if (!fits) reject(`${name} cannot hold ${value.toString().slice(0, 60)}`);
}

function write<T>(value: T): string {
  if (isString<T>()) return quote(changetype<string>(value));
  else if (isFloat<T>()) return writeFloat(f64(value));
  else if (isBoolean<T>()) return value ? "true" : "false";
  else return i64(value).toString();
}

function read<T>(name: string, value: Value): T {
  if (isString<T>()) {
    const text = value.text();
    expect(text != null, name, value);
    return changetype<T>(text ? text : "");
  } else if (isFloat<T>()) {
    return readFloat(name, value) as T;
  } else if (isBoolean<T>()) {
    expect(value.kind == Kind.Bool, name, value);
    return value.bool() as T;
  } else {
    expect(value.int(0) == value.int(1), name, value);
    return value.int() as T;
  }
}

/** JSON has no number that is not finite, so that is stored as a string. */
function writeFloat(number: f64): string {
  if (isFinite(number)) return formatFloat(number);
  return isNaN(number) ? '"NaN"' : number > 0 ? '"inf"' : '"-inf"';
}

/** The library may read a long number a few bits off, so this looks nearby for the one that is written so. */
function readFloat(name: string, value: Value): f64 {
  const REACH: i64 = 16;
  if (value.is("NaN")) return NaN;
  if (value.is("inf")) return Infinity;
  if (value.is("-inf")) return -Infinity;
  expect(value.kind == Kind.Number, name, value);
  const text = value.toString();
  const near = value.float();
  for (let step: i64 = 0; step <= REACH; step = step > 0 ? -step : 1 - step) {
    const candidate = reinterpret<f64>(reinterpret<i64>(near) + step);
    if (formatFloat(candidate) == text) return candidate;
  }
  return near;
}
