use super::layout::{self, KeyedHeader, Record, Saved, Task, NEVER, NO_TIMER, SLOTS};
use super::timers::Timers;
use super::{Hand, Key, Keyed};
use crate::instance::{self, next_record, publish, Header, Process};
use crate::{Output, Result, State};
use std::collections::{BTreeSet, HashMap};
use std::mem;

/// A configured keyed operator, with the states of its keys.
pub struct Table<K: Keyed> {
    operator: K,
    out: Output,
    header: KeyedHeader,
    slots: Vec<Slot<K::State>>,
    timers: Timers,
    ttl: i64,
    /// The state in hand as it was before its record.
    before: K::State,
}

#[derive(Default)]
struct Slot<S> {
    keys: HashMap<Key, Entry<S>>,
    /// What has yet to be saved. One that is not among the keys has gone.
    changed: BTreeSet<Key>,
}

struct Entry<S> {
    state: S,
    key: Key,
    touched: i64,
    timer: i64,
    /// Its place among the timers: no later than it is due.
    wake: i64,
    changed: bool,
    /// Whether the host has stored some state of the key.
    stored: bool,
}

impl<S: State> Entry<S> {
    fn new(key: &[u8], stored: bool) -> Self {
        Self {
            state: S::default(),
            key: key.into(),
            touched: NEVER,
            timer: NO_TIMER,
            wake: NO_TIMER,
            changed: false,
            stored,
        }
    }

    /// When its timer fires or it is forgotten, whichever comes first.
    fn due(&self, ttl: i64) -> i64 {
        match ttl {
            0 => self.timer,
            _ => self.timer.min(self.touched.saturating_add(ttl)),
        }
    }

    fn hand(&self, time: i64, now: i64, ending: bool) -> Hand {
        Hand {
            key: self.key.clone(),
            time,
            now,
            timer: self.timer,
            forget: false,
            ending,
        }
    }

    fn note_change(&mut self, changed: &mut BTreeSet<Key>) {
        if !mem::replace(&mut self.changed, true) {
            changed.insert(self.key.clone());
        }
    }

    fn wake_at(&mut self, wake: i64, slot: usize, timers: &mut Timers) {
        if wake != self.wake {
            timers.change(slot, &self.key, self.wake, wake);
            self.wake = wake;
        }
    }
}

type Hook<K> = fn(&K, &mut <K as Keyed>::State, &mut Output) -> Result;

impl<K: Keyed> Process for Table<K> {
    fn process(&mut self, header: &mut Header, input: &[u8]) -> Result {
        self.out.header = *header;
        self.header = KeyedHeader::read(input);
        self.set_ttl(self.header.ttl);
        self.timers.hold(self.header.slots);
        let mut records = &input[layout::HEADER_SIZE..];
        let mut index = 0;
        while let Some((origin, record)) = next_record(&mut records) {
            publish(&mut header.cursor, index + 1);
            self.record(index, origin, &Record::read(record))?;
            self.out.flush_if_full();
            index += 1;
        }
        publish(&mut header.cursor, 0);
        self.advance(self.header.now)?;
        if header.flags & instance::END_OF_INPUT != 0 {
            self.end()?;
        }
        if header.flags & instance::END_OF_BATCH != 0 {
            self.out.renew_promise(true);
        }
        self.out.flush();
        *header = self.out.header;
        Ok(())
    }

    fn perform(&mut self, task: &mut Task, mut entries: &[u8]) -> Result {
        self.set_ttl(task.ttl);
        let slot = task.slot as usize;
        match task.action {
            layout::LOAD => {
                while let Some((_, entry)) = next_record(&mut entries) {
                    let next = task.cursor + 1;
                    publish(&mut task.cursor, next);
                    self.load(&Saved::read(entry))?;
                }
            }
            layout::CHANGES => {
                self.save(slot, task.limit as usize)?;
                task.more = (!self.slots[slot].changed.is_empty()).into();
                task.keys = self.slots[slot].keys.len() as u32;
            }
            _ => {
                self.slots[slot] = Slot::default();
                self.timers.clear(slot);
            }
        }
        Ok(())
    }
}

impl<K: Keyed> Table<K> {
    pub fn start(config: &[u8]) -> Result<Self> {
        Ok(Self {
            operator: K::configure(config)?,
            out: Output::default(),
            header: KeyedHeader::default(),
            slots: (0..SLOTS).map(|_| Slot::default()).collect(),
            timers: Timers::new(),
            ttl: 0,
            before: K::State::default(),
        })
    }

    fn record(&mut self, index: u32, origin: u32, record: &Record) -> Result {
        self.advance(record.now)?;
        self.mark(record.now, record.ordinal, &[]);
        let mut now = record.now;
        if record.leads {
            now = record.time;
            self.catch_up(record.slot, record.key, now)?;
        }
        let Slot { keys, changed } = &mut self.slots[record.slot];
        let mut fresh = None;
        let entry = match keys.get_mut(record.key) {
            Some(entry) => entry,
            None => fresh.insert(Entry::new(record.key, changed.contains(record.key))),
        };
        if K::RESTORES {
            self.before.clone_from(&entry.state);
        }
        let out = &mut self.out;
        out.hand = entry.hand(record.time, now, false);
        out.origin = origin;
        out.in_hook = false;
        let kept = out.buffer.len();
        let result = self.operator.record(record.data, &mut entry.state, out);
        if result.is_err() || out.oversize {
            if K::RESTORES {
                mem::swap(&mut entry.state, &mut self.before);
            } else if fresh.is_none() {
                keys.entry(out.hand.key.clone())
                    .and_modify(|entry| entry.note_change(changed));
            }
            out.reject(index, kept, result);
            return Ok(());
        }
        if out.hand.forget {
            self.forget(record.slot, record.key);
            return Ok(());
        }
        entry.touched = entry.touched.max(record.time).max(now);
        entry.timer = out.hand.timer;
        entry.note_change(changed);
        // A timer that is put off, as most are by each record, stays where it is until that time comes.
        let due = entry.due(self.ttl);
        entry.wake_at(due.min(entry.wake), record.slot, &mut self.timers);
        if let Some(entry) = fresh {
            keys.insert(entry.key.clone(), entry);
        }
        if due <= now {
            self.catch_up(record.slot, record.key, now)?;
        }
        Ok(())
    }

    /// Says where the outputs that follow belong among those of other instances.
    #[inline]
    fn mark(&mut self, time: i64, ordinal: u64, order: &[u8]) {
        if self.header.split {
            self.out.mark(time, ordinal, order);
        }
    }

    fn forget(&mut self, slot: usize, key: &[u8]) {
        let Slot { keys, changed } = &mut self.slots[slot];
        if let Some(mut entry) = keys.remove(key) {
            entry.wake_at(NO_TIMER, slot, &mut self.timers);
            if entry.stored {
                changed.insert(entry.key);
            } else {
                changed.remove(key);
            }
        }
    }

    fn set_ttl(&mut self, ttl: i64) {
        if mem::replace(&mut self.ttl, ttl) != ttl {
            for (index, slot) in self.slots.iter_mut().enumerate() {
                for entry in slot.keys.values_mut() {
                    entry.wake_at(entry.due(ttl), index, &mut self.timers);
                }
            }
        }
    }

    fn due(&self, slot: usize, key: &[u8]) -> i64 {
        let entry = self.slots[slot].keys.get(key);
        entry.map_or(NO_TIMER, |entry| entry.due(self.ttl))
    }

    /// Does what is due by `now`, in order of time and then key.
    #[inline]
    fn advance(&mut self, now: i64) -> Result {
        while let Some((wake, key, slot)) = self.timers.due(now) {
            if self.due(slot, &key) == wake {
                self.mark(wake, 0, &key);
                self.fire(slot, &key, false)?;
            }
            if let Some(entry) = self.slots[slot].keys.get_mut(&key) {
                entry.wake_at(entry.due(self.ttl), slot, &mut self.timers);
            }
        }
        Ok(())
    }

    /// Is `advance` for one key, as a part of the record in hand.
    fn catch_up(&mut self, slot: usize, key: &[u8], now: i64) -> Result {
        while self.due(slot, key) <= now.min(NO_TIMER - 1) {
            self.fire(slot, key, false)?;
        }
        Ok(())
    }

    /// Does what is next due for a key.
    fn fire(&mut self, slot: usize, key: &[u8], ending: bool) -> Result {
        match self.slots[slot].keys.get_mut(key) {
            Some(entry) if entry.due(self.ttl) == entry.timer => {
                let time = mem::replace(&mut entry.timer, NO_TIMER);
                self.hook(K::timer, slot, key, time, ending)
            }
            _ => {
                self.forget(slot, key);
                Ok(())
            }
        }
    }

    /// Calls `timer` or `end`. A timer that it sets is later than its own time, so that time moves on.
    fn hook(&mut self, hook: Hook<K>, slot: usize, key: &[u8], time: i64, ending: bool) -> Result {
        let Slot { keys, changed } = &mut self.slots[slot];
        let Some(entry) = keys.get_mut(key) else {
            return Ok(());
        };
        let out = &mut self.out;
        out.hand = entry.hand(time, time, ending);
        out.begin_hook();
        hook(&self.operator, &mut entry.state, out)
            .and_then(|()| out.check_size())
            .map_err(|reason| format!("key {:.200}: {reason}", out.key()))?;
        entry.timer = out.hand.timer.max(time + 1);
        entry.note_change(changed);
        entry.wake_at(entry.due(self.ttl).min(entry.wake), slot, &mut self.timers);
        if out.hand.forget {
            self.forget(slot, key);
        }
        Ok(())
    }

    /// Fires the timers that event time has left, once each, and then ends each key.
    fn end(&mut self) -> Result {
        let ttl = self.ttl;
        if self.header.event_time {
            let left = |entry: &Entry<_>| entry.timer != NO_TIMER && entry.due(ttl) == entry.timer;
            for (time, key, slot) in self.sorted(|entry| left(entry).then_some(entry.timer)) {
                self.mark(time, 0, &key);
                self.fire(slot, &key, true)?;
            }
        }
        for (time, key, slot) in self.sorted(|_| Some(NO_TIMER)) {
            self.mark(time, 0, &key);
            self.hook(K::end, slot, &key, self.header.now, true)?;
        }
        Ok(())
    }

    /// The keys that are held and given a time, by that and then by key, with their slots.
    fn sorted(&self, time: impl Fn(&Entry<K::State>) -> Option<i64>) -> Vec<(i64, Key, usize)> {
        let mut all = Vec::new();
        for slot in (0..SLOTS).filter(|&slot| self.header.slots.has(slot)) {
            let entries = self.slots[slot].keys.values();
            all.extend(entries.filter_map(|entry| Some((time(entry)?, entry.key.clone(), slot))));
        }
        all.sort_unstable();
        all
    }

    fn load(&mut self, saved: &Saved) -> Result {
        let slot = usize::from(saved.slot);
        self.forget(slot, saved.key);
        self.slots[slot].changed.remove(saved.key);
        if !saved.deleted {
            let mut entry = Entry::new(saved.key, true);
            entry.state = K::State::load(saved.state)?;
            entry.touched = saved.touched;
            entry.timer = saved.timer;
            entry.wake_at(entry.due(self.ttl), slot, &mut self.timers);
            self.slots[slot].keys.insert(entry.key.clone(), entry);
        }
        Ok(())
    }

    fn save(&mut self, slot: usize, limit: usize) -> Result {
        let Slot { keys, changed } = &mut self.slots[slot];
        let mut state = Vec::new();
        let mut size = 0;
        self.out.begin_hook();
        while size < limit {
            let Some(key) = changed.pop_first() else {
                break;
            };
            let mut saved = Saved {
                touched: 0,
                timer: NO_TIMER,
                slot: slot as u8,
                deleted: true,
                key: &key,
                state: &[],
            };
            if let Some(entry) = keys.get_mut(&key) {
                entry.changed = false;
                entry.stored = true;
                state.clear();
                entry.state.save(&mut state);
                saved.touched = entry.touched;
                saved.timer = entry.timer;
                saved.deleted = false;
                saved.state = &state;
            }
            let bytes = saved.to_bytes();
            size += bytes.len();
            self.out.emit(bytes);
            if self.out.oversize {
                let key = String::from_utf8_lossy(&key);
                return Err(format!("the state of key {key:.200} is larger than the limit of 16 MiB; keep less, or use a finer key").into());
            }
        }
        self.out.flush();
        Ok(())
    }
}
