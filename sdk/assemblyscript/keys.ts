// The keys of a keyed operator, and their timers. Operators use keyed.ts instead.

import { NEVER, NO_TIMER, SLOTS } from "./abi";
import { randomWord } from "./environment";
import { State } from "./state";

@final
export class Entry {
  /** Null for a key that is forgotten, and kept only until the host learns that what it has stored is gone. */
  state: State | null = null;
  /** The next in its bucket. */
  next: Entry | null = null;
  touched: i64 = NEVER;
  timer: i64 = NO_TIMER;
  /** Its place among the timers: no later than it is due, or NO_TIMER. */
  wake: i64 = NO_TIMER;
  /** An index in its slot's heap. */
  timerAt: i32 = 0;
  /** One more than its index in its slot's changes, or 0. */
  changedAt: i32 = 0;
  stored: bool = false;

  constructor(
    public key: ArrayBuffer,
    public hash: u32,
    public slot: i32,
  ) {}
}

export function compareKeys(a: Entry, b: Entry): i32 {
  const shared = min(a.key.byteLength, b.key.byteLength);
  const order = memory.compare(changetype<usize>(a.key), changetype<usize>(b.key), shared);
  return order ? order : a.key.byteLength - b.key.byteLength;
}

function before(a: Entry, b: Entry): bool {
  return a.wake != b.wake ? a.wake < b.wake : compareKeys(a, b) < 0;
}

/** Each stands alone, so that saving it, dropping it or growing it takes time by the slot. */
@final
export class Slot {
  buckets: StaticArray<Entry | null> = new StaticArray<Entry | null>(1);
  size: i32 = 0;
  live: i32 = 0;
  /** What has yet to be saved. */
  changed: Entry[] = [];
  heap: Entry[] = [];

  insert(e: Entry): void {
    const bucket = e.hash & (this.buckets.length - 1);
    e.next = this.buckets[bucket];
    this.buckets[bucket] = e;
  }

  grow(): void {
    const old = this.buckets;
    this.buckets = new StaticArray<Entry | null>(2 * old.length);
    for (let i = 0; i < old.length; i++) {
      let e = old[i];
      while (e) {
        const next = e.next;
        this.insert(e);
        e = next;
      }
    }
  }

  /** Puts e into a hole in the heap, and returns where it comes to lie. */
  sift(hole: i32, e: Entry): i32 {
    const heap = this.heap;
    while (true) {
      let next = 2 * hole + 1;
      if (next + 1 < heap.length && before(heap[next + 1], heap[next])) next++;
      if (hole > 0 && before(e, heap[(hole - 1) / 2])) next = (hole - 1) / 2;
      else if (next >= heap.length || !before(heap[next], e)) break;
      heap[hole] = heap[next];
      heap[hole].timerAt = hole;
      hole = next;
    }
    heap[hole] = e;
    e.timerAt = hole;
    return hole;
  }
}

@final
export class Keys {
  slots: Slot[] = [];
  /** The tops of the heaps play a tournament: 1 is the first of all, and i that of 2i and 2i+1. */
  private winners: StaticArray<Entry | null> = new StaticArray<Entry | null>(2 * SLOTS);
  private held: Uint8Array = new Uint8Array(SLOTS / 8);
  private ttl: i64 = 0;
  /** Keeps a sender from choosing keys that collide. */
  private salt: u64 = randomWord();

  constructor() {
    for (let i = 0; i < SLOTS; i++) this.slots.push(new Slot());
  }

  /** Finds a key, or adds it with no state. */
  entry(slot: i32, key: usize, size: i32): Entry {
    let mixed = this.salt;
    for (let i = 0; i < size; i++) mixed = (mixed ^ (mixed >> 29) ^ load<u8>(key + i)) * 0x1f3779b97f4a7d;
    const hash = u32(mixed >> 32);
    const s = this.slots[slot];
    for (let e = s.buckets[hash & (s.buckets.length - 1)]; e; e = e!.next) {
      if (e.hash == hash && e.key.byteLength == size && !memory.compare(changetype<usize>(e.key), key, size)) return e;
    }
    const added = new Entry(new ArrayBuffer(size), hash, slot);
    memory.copy(changetype<usize>(added.key), key, size);
    if (s.size == s.buckets.length) s.grow();
    s.insert(added);
    s.size++;
    return added;
  }

  /** Gives a key its state, or with null forgets it. */
  change(e: Entry, state: State | null): void {
    const s = this.slots[e.slot];
    s.live += i32(state != null) - i32(e.state != null);
    e.state = state;
    if (!e.changedAt) e.changedAt = s.changed.push(e);
    if (state) return;
    e.touched = NEVER;
    e.timer = NO_TIMER;
    this.setWake(e, NO_TIMER);
  }

  clearChange(e: Entry): void {
    if (!e.changedAt) return;
    const changed = this.slots[e.slot].changed;
    const last = changed.pop();
    if (last != e) changed[e.changedAt - 1] = last;
    last.changedAt = e.changedAt;
    e.changedAt = 0;
  }

  /** Removes an entry of which nothing is left to keep or to tell. */
  tidy(e: Entry): void {
    if (e.state || e.stored) return;
    this.clearChange(e);
    const s = this.slots[e.slot];
    const bucket = e.hash & (s.buckets.length - 1);
    if (s.buckets[bucket] == e) s.buckets[bucket] = e.next;
    for (let other = s.buckets[bucket]; other; other = other!.next) {
      if (other.next == e) other.next = e.next;
    }
    s.size--;
  }

  drop(slot: i32): void {
    this.slots[slot] = new Slot();
    this.replay(slot);
  }

  /** The entries that have a state, of all slots or of those that are held. */
  list(heldOnly: bool): Entry[] {
    const all: Entry[] = [];
    for (let slot = 0; slot < SLOTS; slot++) {
      if (heldOnly && !this.holds(slot)) continue;
      const buckets = this.slots[slot].buckets;
      for (let i = 0; i < buckets.length; i++) {
        for (let e = buckets[i]; e; e = e!.next) if (e.state) all.push(e);
      }
    }
    return all;
  }

  /** When a key's timer fires or it is forgotten, whichever comes first. */
  due(e: Entry): i64 {
    const expires = e.state != null && this.ttl > 0 && e.touched < NO_TIMER - this.ttl;
    return expires ? min(e.timer, e.touched + this.ttl) : e.timer;
  }

  setTTL(ttl: i64): void {
    if (ttl == this.ttl) return;
    this.ttl = ttl;
    const all = this.list(false);
    for (let i = 0; i < all.length; i++) this.setWake(all[i], this.due(all[i]));
  }

  /** Takes the address of a bit for each slot. */
  hold(slots: usize): void {
    if (!memory.compare(this.held.dataStart, slots, SLOTS / 8)) return;
    memory.copy(this.held.dataStart, slots, SLOTS / 8);
    for (let slot = 0; slot < SLOTS; slot++) this.replay(slot);
  }

  /** The entry with the earliest wake, and then key, in the slots that are held. */
  get first(): Entry | null {
    return this.winners[1];
  }

  setWake(e: Entry, wake: i64): void {
    if (wake == e.wake) return;
    const s = this.slots[e.slot];
    if (e.wake == NO_TIMER) e.timerAt = s.heap.push(e) - 1;
    e.wake = wake;
    const from = e.timerAt;
    const moved = wake == NO_TIMER ? s.heap.pop() : e;
    const to = from < s.heap.length ? s.sift(from, moved) : from;
    if (from == 0 || to == 0) this.replay(e.slot);
  }

  private holds(slot: i32): bool {
    return ((i32(this.held[slot / 8]) >> slot % 8) & 1) != 0;
  }

  /** Brings the tournament up to date with a slot. */
  private replay(slot: i32): void {
    const heap = this.slots[slot].heap;
    let winner: Entry | null = heap.length > 0 && this.holds(slot) ? heap[0] : null;
    for (let i = SLOTS + slot; i > 0; i /= 2) {
      this.winners[i] = winner;
      const other = this.winners[i ^ 1];
      if (other && (!winner || before(other, winner))) winner = other;
    }
  }
}
