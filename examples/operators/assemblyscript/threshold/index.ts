// Keeps the records in which a field is above a limit. It is stateless.
//
//   config: {field: celsius, above: 30}

import { Operator, Output, registerStateless, reject } from "../../../../sdk/assemblyscript";
import { get, NOT_JSON, Reader } from "../../../../sdk/assemblyscript/field";

export * from "../../../../sdk/assemblyscript/exports";

class Threshold extends Operator {
  constructor(
    private reader: Reader,
    private limit: f64,
  ) {
    super();
  }

  record(record: Uint8Array, out: Output): void {
    if (!this.reader.read(record)) reject(NOT_JSON);
    else if (this.reader.value(0).float() > this.limit) out.emit(record);
  }
}

registerStateless((config: Uint8Array): Operator | null => {
  const name = get(config, ["field"]).text();
  const limit = get(config, ["above"]).float();
  if (name !== null && !isNaN(limit)) return new Threshold(new Reader([[name]]), limit);
  reject("the config needs field, a name, and above, a number");
  return null;
});
