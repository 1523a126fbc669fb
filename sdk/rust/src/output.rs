use crate::instance::{Header, FINITE, SAMPLED, STOPPED, WHOLE_WINDOWS};
use crate::keyed::{layout::MARK_ORIGIN, Hand};
use crate::{host, Result};
use std::{fmt, io::Write, mem, ops::Range};

/// The size of the largest record.
const MAX_RECORD: usize = 16 << 20;
/// How much output is gathered for one call to the host.
const FLUSH_SIZE: usize = 64 << 10;
/// The size of the length and origin that precede a record.
pub(crate) const RECORD_OVERHEAD: usize = 8;
const NO_ORIGIN: u32 = u32::MAX;
const OVERSIZE: &str = "the operator emitted a record larger than 16 MiB";

/// Takes what an operator emits, and describes the batch in hand.
#[derive(Default)]
pub struct Output {
    pub(crate) header: Header,
    /// Records not yet given to the host.
    pub(crate) buffer: Vec<u8>,
    pub(crate) origin: u32,
    pub(crate) in_hook: bool,
    pub(crate) oversize: bool,
    promised_whole_windows: bool,
    pub(crate) hand: Hand,
    /// Where the last mark lies in the buffer.
    mark: Range<usize>,
}

impl Output {
    /// Passes a copy of `record` to the next stage. A record may have any
    /// bytes, up to 16 MiB.
    #[inline]
    pub fn emit(&mut self, record: impl AsRef<[u8]>) {
        let record = record.as_ref();
        if record.len() > MAX_RECORD {
            self.oversize = true;
            return;
        }
        self.buffer.reserve(RECORD_OVERHEAD + record.len());
        self.buffer.extend_from_slice(&self.head(record.len()));
        self.buffer.extend_from_slice(record);
        if self.in_hook {
            self.flush_if_full();
        }
    }

    /// Formats a record in place: `out.emit_fmt(format_args!("{n}"))`.
    ///
    /// # Panics
    /// If a formatting trait fails, as `format!` does.
    pub fn emit_fmt(&mut self, record: fmt::Arguments) {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(&[0; RECORD_OVERHEAD]);
        self.buffer.write_fmt(record).expect("formatting failed");
        let size = self.buffer.len() - start - RECORD_OVERHEAD;
        if size > MAX_RECORD {
            self.oversize = true;
            return self.buffer.truncate(start);
        }
        let head = self.head(size);
        self.buffer[start..][..RECORD_OVERHEAD].copy_from_slice(&head);
        if self.in_hook {
            self.flush_if_full();
        }
    }

    /// The `source`, `file`, `topic`, `key`, `time` or `header.NAME` of the
    /// record in hand, if it has one. It is text, unless its sender chose otherwise.
    pub fn meta(&self, name: &str) -> Option<Vec<u8>> {
        host::meta(self.origin, name)
    }

    /// Whether the input is regular files, read to their end at full speed.
    pub fn finite(&self) -> bool {
        self.header.flags & FINITE != 0
    }

    /// In the last batch, whether a stop has ended the input early.
    pub fn stopped(&self) -> bool {
        self.header.flags & STOPPED != 0
    }

    /// When the ingress cut the batch, in nanoseconds since the Unix epoch.
    pub fn clock(&self) -> i64 {
        self.header.clock
    }

    /// The batch's random number. A batch that is sent again keeps it.
    pub fn seed(&self) -> u64 {
        self.header.seed
    }

    /// Whether the application may shed.
    pub fn sampled(&self) -> bool {
        self.header.flags & SAMPLED != 0
    }

    /// The number of arrivals that each record stands for: 1 unless some were shed.
    pub fn weight(&self) -> f64 {
        self.header.weight
    }

    /// The number of records that the ingress put in the batch, or 0 when
    /// records were kept independently of each other.
    pub fn sample(&self) -> u32 {
        self.header.sample
    }

    /// Says that this batch's outputs already allow for shedding, so later
    /// stages see a weight of 1. Call it in `end_batch`, for every batch.
    pub fn mark_estimated(&mut self) {
        self.header.flags &= !SAMPLED;
        self.header.weight = 1.0;
    }

    /// Whether an earlier stage promised that no later batch has more rows of
    /// the windows in this one.
    pub fn whole_windows(&self) -> bool {
        self.header.flags & WHOLE_WINDOWS != 0
    }

    /// Makes the promise of `whole_windows` to later stages. Call it in
    /// `end_batch`, for every batch. A stateless operator passes on the promise
    /// it was given; a stateful one has to renew it.
    pub fn mark_whole_windows(&mut self) {
        self.promised_whole_windows = true;
    }

    /// Counts records that came after their window had closed.
    pub fn add_late(&mut self, records: u32) {
        self.header.late = self.header.late.wrapping_add(records);
    }

    /// Sets a record aside, and takes back all but the bytes that were kept before it.
    #[cold]
    pub(crate) fn reject(&mut self, index: u32, kept: usize, result: Result) {
        self.buffer.truncate(kept);
        self.oversize = false;
        match result {
            Err(reason) => host::reject(index, &reason.to_string()),
            Ok(()) => host::reject(index, OVERSIZE),
        }
    }

    pub(crate) fn begin_hook(&mut self) {
        self.origin = NO_ORIGIN;
        self.in_hook = true;
    }

    pub(crate) fn check_size(&mut self) -> Result {
        if mem::take(&mut self.oversize) {
            return Err(OVERSIZE.into());
        }
        Ok(())
    }

    pub(crate) fn renew_promise(&mut self, stateful: bool) {
        if mem::take(&mut self.promised_whole_windows) {
            self.header.flags |= WHOLE_WINDOWS;
        } else if stateful {
            self.header.flags &= !WHOLE_WINDOWS;
        }
    }

    /// Emits a mark, in place of the last one if that had no outputs.
    pub(crate) fn mark(&mut self, time: i64, ordinal: u64, order: &[u8]) {
        if self.mark.end == self.buffer.len() {
            self.buffer.truncate(self.mark.start);
        }
        let start = self.buffer.len();
        self.origin = MARK_ORIGIN;
        self.buffer.extend(self.head(16 + order.len()));
        self.buffer.extend(time.to_le_bytes());
        self.buffer.extend(ordinal.to_le_bytes());
        self.buffer.extend(order);
        self.mark = start..self.buffer.len();
    }

    #[inline]
    fn head(&self, size: usize) -> [u8; RECORD_OVERHEAD] {
        (u64::from(self.origin) << 32 | size as u64).to_le_bytes()
    }

    #[inline]
    pub(crate) fn flush_if_full(&mut self) {
        if self.buffer.len() >= FLUSH_SIZE {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        if !self.buffer.is_empty() {
            host::emit(&self.buffer);
            self.buffer.clear();
            self.mark = 0..0;
        }
    }
}
