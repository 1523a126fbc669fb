// What the host calls. An operator's index.ts exports all of it.

import * as abi from "./abi";
import { randomWord } from "./environment";
import { FunctionOperator, Operator, registered } from "./operator";
import { call, flush, flushIfFull, Output } from "./output";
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
  return u32(registered.stateful);
}

export function weir_buffer(size: i32): usize {
  if (size > input.byteLength) input = new ArrayBuffer(size + size / 4);
  return changetype<usize>(input);
}

export function weir_configure(config: usize, size: i32): u32 {
  const kept = new Uint8Array(size);
  memory.copy(kept.dataStart, config, size);
  const setup = registered.setup;
  const process = registered.process;
  if (setup) running = setup(kept);
  else if (process) running = new FunctionOperator(process);
  else reject("no operator is registered: call register at the top level of index.ts");
  if (!running) reject("the setup returned no operator");
  return status();
}

export function weir_process(start: usize, size: usize): u32 {
  const operator = running!;
  call.header = changetype<abi.Header>(start);
  call.size = 0;
  if (!midBatch) NativeMath.seedRandom(randomWord());
  midBatch = !(call.header.flags & abi.END_OF_BATCH);
  processRecords(operator, start + abi.HEADER_SIZE, start + size);
  if (call.header.flags & abi.END_OF_BATCH) endBatch(operator);
  if (!isRejected()) flush();
  return status();
}

function processRecords(operator: Operator, at: usize, end: usize): void {
  // One view moves from record to record, so that the loop allocates nothing.
  const record = Uint8Array.wrap(input);
  const view = changetype<usize>(record);
  call.inHook = false;
  for (let index: u32 = 0; at < end; index++) {
    const size = load<u32>(at);
    call.origin = load<u32>(at, 4);
    at += abi.RECORD_OVERHEAD;
    store<usize>(view, at, offsetof<Uint8Array>("dataStart"));
    store<u32>(view, size, offsetof<Uint8Array>("byteLength"));
    at += size;
    call.header.cursor = index + 1;
    const mark = call.size;
    operator.record(record, out);
    if (isRejected()) {
      const reason = takeReason();
      call.size = mark;
      host.reject(index, reason, reason.byteLength);
    }
    flushIfFull();
  }
  call.header.cursor = 0;
}

function endBatch(operator: Operator): void {
  const header = call.header;
  call.origin = abi.NO_ORIGIN;
  call.inHook = true;
  operator.endBatch(out);
  if (!isRejected() && header.flags & abi.END_OF_INPUT) operator.endInput(out);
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
