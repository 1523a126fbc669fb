// Calls a keyed operator for its records and timers, and saves its states. Operators use keyed.ts instead.

import * as abi from "./abi";
import { compareKeys, Entry, Keys } from "./keys";
import { KeyedModule } from "./operator";
import { append, beginHook, call, flushIfFull, hand, mark, Output, pointAt, settle } from "./output";
import { isRejected, prefixReason, reject } from "./report";
import { State } from "./state";

export abstract class Table extends KeyedModule {
  private out: Output = new Output();
  private header: abi.KeyedHeader = changetype<abi.KeyedHeader>(0);
  private keys: Keys = new Keys();

  abstract create(): State;
  /** Copies a state's fields, but not what they refer to. */
  abstract copy(state: State): State;
  abstract record(record: Uint8Array, state: State, out: Output): void;
  /** Calls end if it is the last, and otherwise timer. */
  abstract hook(last: bool, state: State, out: Output): void;

  process(view: Uint8Array, at: usize, end: usize): void {
    this.header = changetype<abi.KeyedHeader>(at);
    this.keys.setTTL(this.header.ttl);
    this.keys.hold(at + abi.SLOTS_OFFSET);
    at += abi.HEADER_SIZE;
    for (let index: u32 = 0; at < end && !isRejected(); index++) {
      call.header.cursor = index + 1;
      this.processRecord(view, index, at);
      at += abi.RECORD_OVERHEAD + load<u32>(at);
      flushIfFull();
    }
    call.header.cursor = 0;
    this.advance(this.header.now);
    if (call.header.flags & abi.END_OF_INPUT) this.endInput();
  }

  private processRecord(view: Uint8Array, index: u32, at: usize): void {
    const start = at + abi.RECORD_OVERHEAD;
    const head = changetype<abi.RecordHead>(start);
    this.advance(head.now);
    if (this.header.split) mark(head.now, head.ordinal, null);
    const now = head.flags & abi.LEADS ? head.time : head.now;
    const e = this.keys.entry(head.slot, start + abi.RECORD_HEAD, head.keySize);
    this.catchUp(e, now);
    if (isRejected()) return;

    const skipped = abi.RECORD_HEAD + head.keySize + head.extraSize;
    pointAt(view, start + skipped, usize(load<u32>(at)) - skipped);
    const kept = e.state;
    const state = kept ? this.copy(kept) : this.create();
    hold(e, head.time, now);
    call.origin = load<u32>(at, 4);
    call.inHook = false;
    const size = call.size;
    this.record(view, state, this.out);
    if (settle(index, size)) {
      e.touched = max(e.touched, max(head.time, now));
      this.commit(e, state);
      this.catchUp(e, now);
    } else {
      this.keys.change(e, kept); // What its fields refer to may have changed.
    }
    this.keys.tidy(e);
  }

  /** Does what a call has asked for. */
  private commit(e: Entry, state: State): void {
    e.timer = hand.timer;
    this.keys.change(e, hand.forget ? null : state);
    // A timer that is put off, as most are by each record, stays where it is until that time comes.
    this.keys.setWake(e, min(e.wake, this.keys.due(e)));
  }

  /** Does what is due by now, in order of time and then key. */
  private advance(now: i64): void {
    const keys = this.keys;
    for (let e = keys.first; e && e.wake <= now && !isRejected(); e = keys.first) {
      if (keys.due(e) == e.wake) {
        if (this.header.split) mark(e.wake, 0, e.key);
        this.fire(e);
      }
      keys.setWake(e, keys.due(e));
      keys.tidy(e);
    }
  }

  /** Is advance for one key, as a part of the record in hand. */
  private catchUp(e: Entry, now: i64): void {
    while (this.keys.due(e) <= min(now, abi.NO_TIMER - 1) && !isRejected()) this.fire(e);
  }

  /** Does what is next due for a key. */
  private fire(e: Entry): void {
    const time = e.timer;
    if (this.keys.due(e) < time) {
      this.keys.change(e, null);
      return;
    }
    e.timer = abi.NO_TIMER;
    this.callHook(false, e, time);
  }

  /** A timer that a hook sets is later than its own time, so that time moves on. */
  private callHook(last: bool, e: Entry, time: i64): void {
    hold(e, time, time);
    beginHook();
    this.hook(last, e.state!, this.out);
    if (isRejected()) prefixReason(`key ${show(e)}: `);
    hand.timer = max(hand.timer, time + 1);
    this.commit(e, e.state!);
  }

  /** Fires the timers that event time has left, once each, and then ends each key. */
  private endInput(): void {
    hand.ending = true;
    const all = this.keys.list(true);
    all.sort((a: Entry, b: Entry): i32 => (a.timer != b.timer ? (a.timer < b.timer ? -1 : 1) : compareKeys(a, b)));
    for (let i = 0; i < all.length && this.header.eventTime && !isRejected(); i++) {
      const e = all[i];
      if (e.timer == abi.NO_TIMER || this.keys.due(e) < e.timer) continue;
      if (this.header.split) mark(e.timer, 0, e.key);
      this.fire(e);
    }
    all.sort(compareKeys);
    for (let i = 0; i < all.length && !isRejected(); i++) {
      const e = all[i];
      if (this.header.split) mark(abi.NO_TIMER, 0, e.key);
      if (e.state) this.callHook(true, e, this.header.now);
      this.keys.tidy(e);
    }
  }

  perform(view: Uint8Array, start: usize, end: usize): void {
    const task = changetype<abi.Task>(start);
    this.keys.setTTL(task.ttl);
    if (task.action == abi.CHANGES) this.save(task);
    if (task.action == abi.DROP) this.keys.drop(task.slot);
    for (let at = start + abi.HEADER_SIZE; at < end && !isRejected(); at += abi.RECORD_OVERHEAD + load<u32>(at)) {
      task.cursor++;
      this.loadEntry(view, at + abi.RECORD_OVERHEAD, load<u32>(at));
    }
  }

  private loadEntry(view: Uint8Array, start: usize, size: usize): void {
    const keys = this.keys;
    const head = changetype<abi.EntryHead>(start);
    const e = keys.entry(head.slot, start + abi.ENTRY_HEAD, head.keySize);
    e.stored = !(head.flags & abi.DELETED);
    let state: State | null = null;
    if (e.stored) {
      const skipped = abi.ENTRY_HEAD + head.keySize;
      pointAt(view, start + skipped, size - skipped);
      state = this.create();
      state.load(view);
      e.touched = head.touched;
      e.timer = head.timer;
    }
    keys.change(e, state);
    keys.clearChange(e);
    keys.setWake(e, keys.due(e));
    keys.tidy(e);
  }

  private save(task: abi.Task): void {
    const slot = this.keys.slots[task.slot];
    beginHook();
    for (let saved: usize = 0; slot.changed.length > 0 && saved < task.limit && !isRejected(); ) {
      const e = slot.changed[slot.changed.length - 1];
      saved += this.saveEntry(e);
      this.keys.clearChange(e);
      e.stored = e.state != null;
      this.keys.tidy(e);
    }
    task.more = u32(slot.changed.length > 0);
    task.keys = slot.live;
  }

  /** Returns the entry's size. */
  private saveEntry(e: Entry): usize {
    const state = e.state;
    const bytes = state ? state.save() : new Uint8Array(0);
    const keySize = usize(e.key.byteLength);
    const size = abi.ENTRY_HEAD + keySize + bytes.byteLength;
    if (size > abi.MAX_RECORD) {
      reject(`the state of key ${show(e)} is larger than the limit of 16 MiB; keep less, or use a finer key`);
      return size;
    }
    const start = append(size);
    const head = changetype<abi.EntryHead>(start);
    head.touched = e.touched;
    head.timer = e.timer;
    head.keySize = u16(keySize);
    head.slot = u8(e.slot);
    head.flags = state ? 0 : abi.DELETED;
    memory.copy(start + abi.ENTRY_HEAD, changetype<usize>(e.key), keySize);
    memory.copy(start + abi.ENTRY_HEAD + keySize, bytes.dataStart, bytes.byteLength);
    return size;
  }
}

function hold(e: Entry, time: i64, now: i64): void {
  hand.key = e.key;
  hand.time = time;
  hand.now = now;
  hand.timer = e.timer;
  hand.forget = false;
}

function show(e: Entry): string {
  return String.UTF8.decode(e.key).slice(0, 200);
}
