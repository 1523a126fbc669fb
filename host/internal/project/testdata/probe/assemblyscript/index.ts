// The probe of the conformance suite. conformance_test.go lists its commands.

import { File, Level, log, Operator, Output, readFile, registerStateful, reject, useMeta } from "../../../../../../sdk/assemblyscript";
import { formatFloat, get, Kind, NOT_JSON, quote, Reader, Value } from "../../../../../../sdk/assemblyscript/field";

export * from "../../../../../../sdk/assemblyscript/exports";

const reader = new Reader([["a"], ["b", "c"], ["b"], ["é"], [""]]);

const salt = Math.random();

function decode(bytes: Uint8Array): string {
  return String.UTF8.decodeUnsafe(bytes.dataStart, bytes.length);
}

function describe(value: Value, out: Output): void {
  out.emitString(`kind ${value.kind} ${value.is("é\n😀")}`);
  out.emit(value.raw());
  if (value.kind == Kind.Bool) out.emitString(value.bool().toString());
  if (value.int(0) == value.int(1)) out.emitString(`int ${value.int()}`);
  if (!isNaN(value.float())) out.emitString("float " + formatFloat(value.float()));
  const text = value.text();
  if (text !== null) out.emitString(text);
  const members = value.members();
  for (let i = 0; i < members.length; i++) {
    out.emit(members[i].name.raw());
    out.emit(members[i].value.raw());
  }
  const elements = value.elements();
  for (let i = 0; i < elements.length; i++) out.emit(elements[i].raw());
}

class Probe extends Operator {
  private pending: string = "";
  private side: File | null = File.open("/side");
  private offset: i32 = 0;

  constructor(private memory: string) {
    super();
    useMeta("key");
  }

  record(record: Uint8Array, out: Output): void {
    const command = String.fromCharCode(record[0]);
    const rest = record.subarray(1);
    if ("er".includes(command)) out.emit(rest);
    if ("kp".includes(command)) this.memory += decode(rest);
    if (command == "r") reject(decode(rest));
    else if (command == "k") out.emitString(this.memory);
    else if (command == "p") throw new Error(decode(rest));
    else if (command == "z") out.emit(new Uint8Array(i32(get(rest).int())));
    else if (command == "f") this.pending = decode(rest);
    else if (command == "q") out.emitString(quote(decode(rest)));
    else if (command == "l") {
      trace(decode(rest));
      console.log(decode(rest));
      console.warn(decode(rest));
      log(Level.Error, decode(rest));
    } else if (command == "b") {
      out.emitString(`${out.clock} ${out.seed} ${out.weight} ${out.sample} ${out.sampled} ${out.wholeWindows}`);
    } else if (command == "o") {
      const value = out.meta(decode(rest));
      out.emitString(`${value !== null} ${value !== null ? value : ""} ${out.finite} ${out.stopped}`);
    } else if (command == "d") {
      out.emitString(`${salt} ${Math.random()}`);
    } else if (command == "s") {
      const next = new Uint8Array(3);
      this.offset += this.side!.readAt(next, this.offset);
      out.emit(next);
    } else if (command == "w") {
      const content = readFile(decode(rest));
      out.emitString(content !== null ? decode(content) : "none");
    } else if (command == "m") {
      out.markEstimated();
      out.markWholeWindows();
      out.addLate(3);
    } else if (command == "j") {
      if (!reader.read(rest)) reject(NOT_JSON);
      for (let i = 0; i < 5; i++) describe(reader.value(i), out);
    }
  }

  endBatch(out: Output): void {
    out.emitString("batch");
    if (this.pending != "") reject(this.pending);
  }

  endInput(out: Output): void {
    out.emitString("end");
  }
}

registerStateful((config: Uint8Array): Operator | null => {
  const reason = get(config, ["refuse"]).text();
  if (reason === null) return new Probe(decode(config));
  reject(reason);
  return null;
});
