// What the host calls. An operator's index.ts exports all of it.

import * as abi from "./abi";
import { randomWord } from "./environment";
import { FunctionOperator, Operator, registered } from "./operator";
import { beginHook, call, flush, flushIfFull, Output, pointAt, settle } from "./output";
import { isRejected, reject, takeReason } from "./report";
import * as host from "./weir";

const out = new Output();
let running: Operator | null = null;
let midBatch = false;
let input = new ArrayBuffer(0);

export function weir_abi(): u32 {
  return abi.VERSION;
}

export function weir_kind(): u32 {
  return registered.keyed ? 2 : u32(registered.stateful);
}

export function weir_buffer(size: i32): usize {
  if (size > input.byteLength) input = new ArrayBuffer(size + size / 4);
  return changetype<usize>(input);
}

export function weir_configure(config: usize, size: i32): u32 {
  const kept = new Uint8Array(size);
  memory.copy(kept.dataStart, config, size);
  const keyed = registered.keyed;
  if (keyed) {
    if (!keyed.configure(kept)) reject("the setup returned no operator");
    return status();
  }
  const setup = registered.setup;
  const process = registered.process;
  if (setup) running = setup(kept);
  else if (process) running = new FunctionOperator(process);
  else reject("no operator is registered: call register at the top level of index.ts");
  if (!running) reject("the setup returned no operator");
  return status();
}

export function weir_process(start: usize, size: usize): u32 {
  call.header = changetype<abi.Header>(start);
  call.size = 0;
  if (!midBatch) NativeMath.seedRandom(randomWord());
  midBatch = !(call.header.flags & abi.END_OF_BATCH);
  const keyed = registered.keyed;
  if (keyed) keyed.process(Uint8Array.wrap(input), start + abi.HEADER_SIZE, start + size);
  else processRecords(running!, start + abi.HEADER_SIZE, start + size);
  if (call.header.flags & abi.END_OF_BATCH) endBatch(running);
  if (!isRejected()) flush();
  return status();
}

export function weir_state(start: usize, size: usize): u32 {
  registered.keyed!.perform(Uint8Array.wrap(input), start, start + size);
  flush();
  return status();
}

function processRecords(operator: Operator, at: usize, end: usize): void {
  const record = Uint8Array.wrap(input);
  call.inHook = false;
  for (let index: u32 = 0; at < end; index++) {
    const size = load<u32>(at);
    call.origin = load<u32>(at, 4);
    at += abi.RECORD_OVERHEAD;
    pointAt(record, at, size);
    at += size;
    call.header.cursor = index + 1;
    const mark = call.size;
    operator.record(record, out);
    settle(index, mark);
    flushIfFull();
  }
  call.header.cursor = 0;
}

function endBatch(operator: Operator | null): void {
  const header = call.header;
  beginHook();
  if (operator) operator.endBatch(out);
  if (operator && !isRejected() && header.flags & abi.END_OF_INPUT) operator.endInput(out);
  if (call.wholeWindows) header.flags |= abi.WHOLE_WINDOWS;
  else if (registered.stateful) header.flags &= ~abi.WHOLE_WINDOWS;
  call.wholeWindows = false;
}

function status(): u32 {
  if (!isRejected()) return 0;
  const reason = takeReason();
  host.fail(reason, reason.byteLength);
  return 1;
}
