import { checkFirst, registered } from "./operator";
import { Output } from "./output";
import { State } from "./state";
import { Table } from "./table";

/**
 * What a stage does with its records, if it keeps a state for each key. Weir may spread the keys over
 * hosts, move them while records flow, and give them to new code, so the operator must remember nothing else.
 */
export abstract class Keyed<S extends State> {
  /**
   * Handles a record, which is valid only during the call. To reject it takes back what the call emitted, and
   * restores the key's timer and the fields of its state. So check a record before changing what a field refers to.
   */
  abstract record(record: Uint8Array, state: S, out: Output): void;

  /** Runs when the time given to Output.setTimer has come. To reject fails the application. */
  timer(_state: S, _out: Output): void {}

  /** Runs for each key at the end of the input, after any timers. To reject fails the application. */
  end(_state: S, _out: Output): void {}
}

/** Makes the module a keyed operator. To refuse the config, call reject and return null. */
export function registerKeyed<S extends State>(setup: (config: Uint8Array) => Keyed<S> | null): void {
  checkFirst();
  registered.stateful = true;
  registered.keyed = new TypedTable<S>(setup);
}

/** Is the part of a Table that knows the type of its states. */
class TypedTable<S extends State> extends Table {
  private operator: Keyed<S> | null = null;

  constructor(private setup: (config: Uint8Array) => Keyed<S> | null) {
    super();
  }

  configure(config: Uint8Array): bool {
    this.operator = this.setup(config);
    return this.operator != null;
  }

  create(): State {
    return instantiate<S>();
  }

  copy(state: State): State {
    const copy = __new(offsetof<S>(), idof<S>());
    memory.copy(copy, changetype<usize>(state), offsetof<S>());
    return changetype<State>(copy);
  }

  record(record: Uint8Array, state: State, out: Output): void {
    this.operator!.record(record, changetype<S>(state), out);
  }

  hook(last: bool, state: State, out: Output): void {
    if (last) this.operator!.end(changetype<S>(state), out);
    else this.operator!.timer(changetype<S>(state), out);
  }
}
