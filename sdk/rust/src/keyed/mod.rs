//! Operators that keep a state for each key.

pub(crate) mod layout;
pub(crate) mod table;
mod timers;

use crate::{Output, Result, State};
use layout::NO_TIMER;
use std::{borrow::Cow, rc::Rc};

/// What a stage does with its records, if it keeps a state for each key.
///
/// Weir may spread the keys over hosts, move them while records flow, and give
/// them to new code, so the operator must remember nothing else.
///
/// ```
/// weir::state! {
///     struct Tally { n: u64 }
/// }
///
/// struct Counter;
///
/// impl weir::Keyed for Counter {
///     type State = Tally;
///
///     fn configure(_config: &[u8]) -> weir::Result<Self> {
///         Ok(Counter)
///     }
///
///     fn record(&self, _record: &[u8], state: &mut Tally, out: &mut weir::Output) -> weir::Result {
///         state.n += 1;
///         out.emit(format!("{} {}", out.key(), state.n));
///         Ok(())
///     }
/// }
///
/// weir::register!(keyed Counter);
/// ```
pub trait Keyed: Sized + 'static {
    /// A key's state, which starts as the default.
    type State: State;

    /// Whether the state is cloned before each record, so that an error can
    /// restore it. Turn that off for a large state, and check a record first.
    const RESTORES: bool = true;

    /// As [`Operator::configure`](crate::Operator::configure).
    fn configure(config: &[u8]) -> Result<Self>;

    /// Handles one record. An error sets it aside with that reason, takes back
    /// what this call emitted, and restores the key's state and timer.
    fn record(&self, record: &[u8], state: &mut Self::State, out: &mut Output) -> Result;

    /// Runs when the time given to [`Output::set_timer`] has come. An error
    /// fails the application.
    fn timer(&self, _state: &mut Self::State, _out: &mut Output) -> Result {
        Ok(())
    }

    /// Runs for each key at the end of the input, after any timers. An error
    /// fails the application.
    fn end(&self, _state: &mut Self::State, _out: &mut Output) -> Result {
        Ok(())
    }
}

pub(crate) type Key = Rc<[u8]>;

/// What a method of a [`Keyed`] is told, and what it has asked for.
#[derive(Default)]
pub(crate) struct Hand {
    key: Key,
    time: i64,
    now: i64,
    timer: i64,
    forget: bool,
    ending: bool,
}

/// These are for a [`Keyed`] operator. Times are in nanoseconds since the Unix epoch.
impl Output {
    /// The key in hand as JSON: `"s-17"` with its quotes, an array if the
    /// stage's key has several fields, or `null` if it has none.
    pub fn key(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.hand.key)
    }

    /// The time of the record in hand, or the one that the timer in hand was set for.
    /// A record's is in the stage's time field or, if it has none, the batch's clock.
    pub fn time(&self) -> i64 {
        self.hand.time
    }

    /// How far time has come for the key in hand. A record whose time is earlier is out of order.
    pub fn now(&self) -> i64 {
        self.hand.now
    }

    /// Replaces the key's one timer. It fires once `now` has reached that time, at once if it has already.
    pub fn set_timer(&mut self, time: i64) {
        self.hand.timer = time;
    }

    /// Leaves the key with no timer.
    pub fn cancel_timer(&mut self) {
        self.hand.timer = NO_TIMER;
    }

    /// When the key's timer is due, if it has one.
    pub fn timer(&self) -> Option<i64> {
        Some(self.hand.timer).filter(|&time| time != NO_TIMER)
    }

    /// Drops the key's state and timer when the call returns.
    pub fn forget(&mut self) {
        self.hand.forget = true;
    }

    /// Whether the input has ended. By event time, each timer that is left
    /// then fires early, and for the last time.
    pub fn ending(&self) -> bool {
        self.hand.ending
    }
}
