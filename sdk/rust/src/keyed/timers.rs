use super::layout::{SlotSet, NO_TIMER, SLOTS};
use super::Key;
use std::collections::BTreeSet;

/// Finds the key with the earliest time in the slots that are held. Each slot
/// has a set of its own, so that it joins or leaves at once whatever its size.
pub struct Timers {
    slots: Vec<BTreeSet<(i64, Key)>>,
    /// The first of each slot that is held.
    firsts: BTreeSet<(i64, Key, usize)>,
    held: SlotSet,
}

impl Timers {
    pub fn new() -> Self {
        Self {
            slots: vec![BTreeSet::new(); SLOTS],
            firsts: BTreeSet::new(),
            held: SlotSet::default(),
        }
    }

    /// The time, key and slot of the first, if it is no later than `now`.
    #[inline]
    pub fn due(&self, now: i64) -> Option<(i64, Key, usize)> {
        self.firsts.first().filter(|first| first.0 <= now).cloned()
    }

    pub fn hold(&mut self, slots: SlotSet) {
        if slots != self.held {
            self.held = slots;
            self.firsts = (0..SLOTS).filter_map(|slot| self.first(slot)).collect();
        }
    }

    /// Moves a key from one time to another, either of which may be `NO_TIMER`.
    pub fn change(&mut self, slot: usize, key: &Key, from: i64, to: i64) {
        self.edit(slot, |set| {
            set.remove(&(from, key.clone()));
            if to != NO_TIMER {
                set.insert((to, key.clone()));
            }
        });
    }

    pub fn clear(&mut self, slot: usize) {
        self.edit(slot, BTreeSet::clear);
    }

    fn edit(&mut self, slot: usize, edit: impl FnOnce(&mut BTreeSet<(i64, Key)>)) {
        let before = self.first(slot);
        edit(&mut self.slots[slot]);
        let after = self.first(slot);
        if after != before {
            if let Some(before) = before {
                self.firsts.remove(&before);
            }
            self.firsts.extend(after);
        }
    }

    fn first(&self, slot: usize) -> Option<(i64, Key, usize)> {
        let (time, key) = self.slots[slot].first()?;
        self.held.has(slot).then(|| (*time, key.clone(), slot))
    }
}
