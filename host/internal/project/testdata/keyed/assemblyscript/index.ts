// The keyed probe that keyed_test.go describes.
import { Keyed, Output, registerKeyed, reject, State, Store } from "../../../../../../sdk/assemblyscript";

export * from "../../../../../../sdk/assemblyscript/exports";

class Counts extends State {
  n: i64 = 0;
  period: i64 = 0;
  mean: f64 = 0;
  // These only show that each kind of field comes back.
  seen: bool = false;
  texts: string[] = [];

  store(s: Store): void {
    this.n = s.int("n", this.n);
    this.period = s.int("period", this.period);
    this.mean = s.float("mean", this.mean);
    this.seen = s.bool("seen", this.seen);
    this.texts = s.texts("texts", this.texts);
  }
}

class Probe extends Keyed<Counts> {
  record(record: Uint8Array, state: Counts, out: Output): void {
    const text = String.UTF8.decodeUnsafe(record.dataStart, record.byteLength);
    const command = text.charAt(0);
    const number = text.length > 1 ? i64.parse(text.slice(1)) : 0;
    if (state.seen && state.texts[0] != '"\n' + state.n.toString()) reject("a field was lost");
    state.n++;
    state.seen = true;
    state.texts = ['"\n' + state.n.toString()];
    state.mean = (state.mean + f64(state.n)) / 3;
    if (command == "c") out.emitString(`${out.key} ${state.n} ${out.time} ${out.now} ${out.timer == i64.MAX_VALUE ? i64(-1) : out.timer}`);
    if (command == "t" || command == "r") out.setTimer(number);
    if (command == "x") out.cancelTimer();
    if (command == "e") state.period = number;
    if (command == "f") out.forget();
    if (command == "p") throw new Error("panicked");
    if (command == "r") {
      out.emitString("rejected");
      reject("rejected");
    }
  }

  timer(state: Counts, out: Output): void {
    out.emitString(`timer ${out.key} ${state.n} ${out.time} ${out.ending}`);
    if (state.period > 0) out.setTimer(out.now + state.period);
    if (state.period == -1) out.forget();
    if (state.period == -2) reject("broken");
  }

  end(state: Counts, out: Output): void {
    out.emitString(`end ${out.key} ${state.n} ${reinterpret<u64>(state.mean)}`);
  }
}

registerKeyed<Counts>((_config: Uint8Array): Keyed<Counts> | null => new Probe());
