//! Runs an operator natively, for tests. There is no sandbox: a panic is the test's.

use crate::instance::{self, Header, Instance, Process};
use crate::keyed::layout::{HEADER_SIZE, NEVER, RECORD_HEAD};
use crate::keyed::table::Table;
use crate::{Keyed, Level, Operator, Result};
use std::{cell::RefCell, collections::BTreeMap};

/// The input of a [`Harness`]. Its fields are what the methods of
/// [`Output`](crate::Output) with the same names return.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Batch {
    pub records: Vec<Vec<u8>>,
    pub clock: i64,
    pub seed: u64,
    pub sampled: bool,
    pub weight: f64,
    pub sample: u32,
    pub whole_windows: bool,
    pub finite: bool,
    pub stopped: bool,
    /// The metadata of each record. Those past its end have none.
    pub meta: Vec<BTreeMap<String, Vec<u8>>>,
    /// Ends the input.
    pub last: bool,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            clock: 0,
            seed: 0,
            sampled: false,
            weight: 1.0,
            sample: 0,
            whole_windows: false,
            finite: false,
            stopped: false,
            meta: Vec::new(),
            last: false,
        }
    }
}

impl Batch {
    /// A batch of these records, with nothing shed.
    pub fn of(records: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self {
            records: records.into_iter().map(|r| r.as_ref().to_vec()).collect(),
            ..Self::default()
        }
    }

    fn header(&self) -> Header {
        Header {
            flags: instance::END_OF_BATCH
                | (u32::from(self.last) * instance::END_OF_INPUT)
                | (u32::from(self.finite) * instance::FINITE)
                | (u32::from(self.stopped) * instance::STOPPED)
                | (u32::from(self.sampled) * instance::SAMPLED)
                | (u32::from(self.whole_windows) * instance::WHOLE_WINDOWS),
            count: self.records.len() as u32,
            clock: self.clock,
            seed: self.seed,
            weight: self.weight,
            sample: self.sample,
            ..Header::default()
        }
    }
}

/// What an operator made of a batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// What the next stage would get.
    pub batch: Batch,
    /// The index and reason of each record set aside.
    pub rejected: Vec<(u32, String)>,
    /// The lines logged since the last outcome.
    pub logs: Vec<(Level, String)>,
    /// The records counted by `add_late`.
    pub late: u32,
}

impl Outcome {
    /// The emitted records, as text.
    pub fn lines(&self) -> Vec<String> {
        let records = self.batch.records.iter();
        records.map(|r| String::from_utf8_lossy(r).into()).collect()
    }
}

/// One instance of an operator.
pub struct Harness<O>(Instance<O>);

impl<O: Operator> Harness<O> {
    /// Starts the operator with a JSON config.
    pub fn new(config: &str) -> Result<Self> {
        OUTCOME.take();
        Instance::start(config.as_bytes()).map(Self)
    }

    /// Processes records as the last batch of a finite input.
    pub fn run(&mut self, records: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Outcome> {
        self.process(Batch {
            finite: true,
            last: true,
            ..Batch::of(records)
        })
    }

    /// Processes one batch. An error comes from `end_batch` or `end_input`.
    pub fn process(&mut self, batch: Batch) -> Result<Outcome> {
        let records = framed(&batch.records);
        feed(&mut self.0, batch, &records)
    }
}

/// One instance of a keyed operator.
pub struct KeyedHarness<K: Keyed> {
    table: Table<K>,
    /// The stage's `ttl`, in nanoseconds.
    pub ttl: i64,
    event_time: bool,
    now: i64,
}

impl<K: Keyed> KeyedHarness<K> {
    /// Starts the operator with a JSON config.
    pub fn new(config: &str) -> Result<Self> {
        OUTCOME.take();
        Ok(Self {
            table: Table::start(config.as_bytes())?,
            ttl: 0,
            event_time: false,
            now: NEVER,
        })
    }

    /// Processes one batch, whose records have these keys, as compact JSON, and these
    /// times. With no times the operator follows the batch's clock. An error comes
    /// from `timer` or `end`.
    pub fn process(
        &mut self,
        batch: Batch,
        keys: &[impl AsRef<[u8]>],
        times: &[i64],
    ) -> Result<Outcome> {
        self.event_time |= !times.is_empty();
        if !self.event_time {
            self.now = self.now.max(batch.clock);
        }
        let mut records = Vec::new();
        for (index, data) in batch.records.iter().enumerate() {
            let key = keys.get(index).map_or(&b"null"[..], AsRef::as_ref);
            let time = times.get(index).copied().unwrap_or(self.now);
            self.now = self.now.max(time);
            let mut head = [0; RECORD_HEAD];
            head[..8].copy_from_slice(&time.to_le_bytes());
            head[8..16].copy_from_slice(&self.now.to_le_bytes());
            head[24..26].copy_from_slice(&u16::try_from(key.len())?.to_le_bytes());
            records.push([&head[..], key, data].concat());
        }
        let mut header = [0; HEADER_SIZE];
        header[..8].copy_from_slice(&self.now.to_le_bytes());
        header[8..16].copy_from_slice(&self.ttl.to_le_bytes());
        header[24] = self.event_time.into();
        header[32] = 1; // Here every key is in the first slot.
        feed(
            &mut self.table,
            batch,
            &[&header[..], &framed(&records)].concat(),
        )
    }
}

fn framed(records: &[Vec<u8>]) -> Vec<u8> {
    let mut run = Vec::new();
    for (origin, record) in (0u64..).zip(records) {
        run.extend((origin << 32 | record.len() as u64).to_le_bytes());
        run.extend(record);
    }
    run
}

fn feed(instance: &mut impl Process, batch: Batch, input: &[u8]) -> Result<Outcome> {
    let mut header = batch.header();
    GIVEN.set(batch.clone());
    let result = instance.process(&mut header, input);
    let mut outcome = OUTCOME.take();
    outcome.late = header.late;
    outcome.batch = Batch {
        records: outcome.batch.records,
        meta: outcome.batch.meta,
        sampled: header.flags & instance::SAMPLED != 0,
        whole_windows: header.flags & instance::WHOLE_WINDOWS != 0,
        weight: header.weight,
        ..batch
    };
    result.map(|()| outcome)
}

thread_local! {
    static OUTCOME: RefCell<Outcome> = RefCell::default();
    /// The batch in hand, whose seed moves on as it is drawn from.
    static GIVEN: RefCell<Batch> = RefCell::default();
}

pub(crate) mod host {
    use super::{instance::next_record, Level, GIVEN, OUTCOME};
    use std::hash::{DefaultHasher, Hasher};

    pub fn emit(mut records: &[u8]) {
        while let Some((origin, record)) = next_record(&mut records) {
            GIVEN.with_borrow(|given| {
                if !given.meta.is_empty() {
                    let meta = given.meta.get(origin as usize).cloned().unwrap_or_default();
                    OUTCOME.with_borrow_mut(|o| o.batch.meta.push(meta));
                }
            });
            OUTCOME.with_borrow_mut(|o| o.batch.records.push(record.to_vec()));
        }
    }

    pub fn reject(index: u32, reason: &str) {
        OUTCOME.with_borrow_mut(|o| o.rejected.push((index, reason.into())));
    }

    pub fn meta(origin: u32, name: &str) -> Option<Vec<u8>> {
        GIVEN.with_borrow(|given| given.meta.get(origin as usize)?.get(name).cloned())
    }

    pub fn use_meta(_name: &str) {}

    pub fn random(bytes: &mut [u8]) {
        GIVEN.with_borrow_mut(|given| {
            for byte in bytes {
                let mut hasher = DefaultHasher::new();
                hasher.write_u64(given.seed);
                given.seed = hasher.finish();
                *byte = given.seed as u8;
            }
        });
    }

    pub fn log(level: Level, text: &str) {
        OUTCOME.with_borrow_mut(|o| o.logs.push((level, text.into())));
    }
}
