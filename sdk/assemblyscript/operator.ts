import { Output } from "./output";

/** What a stage does with its records. */
export abstract class Operator {
  /** Handles a record, which is valid only during the call. */
  abstract record(record: Uint8Array, out: Output): void;

  /** Runs after the last record of each batch, empty ones included. */
  endBatch(_out: Output): void {}

  /**
   * Runs once, after the last endBatch. Of the many instances of a stateless
   * operator, only one gets it.
   */
  endInput(_out: Output): void {}
}

/**
 * Makes an operator from the stage's config, which is JSON: "{}" if the stage has none.
 * To refuse the config, call reject and return null.
 */
export type Setup = (config: Uint8Array) => Operator | null;

export type Process = (record: Uint8Array, out: Output) => void;

/** Runs a keyed operator. view is over the input, and may be pointed at parts of it. */
export abstract class KeyedModule {
  abstract configure(config: Uint8Array): bool;
  abstract process(view: Uint8Array, start: usize, end: usize): void;
  abstract perform(view: Uint8Array, start: usize, end: usize): void;
}

/** What the module registered: a setup, a plain function or a keyed operator. */
export namespace registered {
  export let setup: Setup | null = null;
  export let process: Process | null = null;
  export let keyed: KeyedModule | null = null;
  export let stateful = false;
}

/** Makes the module a stateless operator that needs no config. */
export function register(process: Process): void {
  checkFirst();
  registered.process = process;
}

/**
 * Makes the module an operator whose output for a batch does not depend on
 * earlier batches. Weir runs many instances, and gives each batch to one of them.
 */
export function registerStateless(setup: Setup): void {
  checkFirst();
  registered.setup = setup;
}

/**
 * Makes the module an operator that remembers. Weir runs one instance, gives it
 * every batch in order, and checkpoints its memory.
 */
export function registerStateful(setup: Setup): void {
  registerStateless(setup);
  registered.stateful = true;
}

export function checkFirst(): void {
  if (registered.setup || registered.process || registered.keyed) {
    throw new Error("a module registers one operator, and this is the second");
  }
}

export class FunctionOperator extends Operator {
  constructor(private process: Process) {
    super();
  }

  record(record: Uint8Array, out: Output): void {
    this.process(record, out);
  }
}
