// Counts the records with each value of a text field. It is stateful: at the
// end of the input it emits the counts, in order of first appearance.
//
//   config: {by: sensor}

import { Operator, Output, registerStateful, reject } from "../../../../sdk/assemblyscript";
import { get, NOT_JSON, quote, Reader } from "../../../../sdk/assemblyscript/field";

export * from "../../../../sdk/assemblyscript/exports";

class Count extends Operator {
  private counts: Map<string, u64> = new Map();

  constructor(private reader: Reader) {
    super();
  }

  record(record: Uint8Array, _out: Output): void {
    if (!this.reader.read(record)) return reject(NOT_JSON);
    const key = this.reader.value(0).text();
    if (key === null) return reject("the key is missing or is not text");
    this.counts.set(key, this.counts.has(key) ? this.counts.get(key) + 1 : 1);
  }

  endInput(out: Output): void {
    const keys = this.counts.keys();
    for (let i = 0; i < keys.length; i++) {
      out.emitString(`{"key":${quote(keys[i])},"count":${this.counts.get(keys[i])}}`);
    }
  }
}

registerStateful((config: Uint8Array): Operator | null => {
  const by = get(config, ["by"]).text();
  if (by !== null) return new Count(new Reader([[by]]));
  reject("the config needs by, the name of a field");
  return null;
});
