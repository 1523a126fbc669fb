use crate::keyed::layout::Task;
use crate::output::RECORD_OVERHEAD;
use crate::{Operator, Output, Result};
use std::ptr;

pub const END_OF_BATCH: u32 = 1;
pub const END_OF_INPUT: u32 = 2;
pub const SAMPLED: u32 = 4;
pub const WHOLE_WINDOWS: u32 = 8;
pub const FINITE: u32 = 16;
pub const STOPPED: u32 = 32;

/// The 64 bytes that precede a call's records.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub flags: u32,
    pub count: u32,
    pub clock: i64,
    pub seed: u64,
    pub weight: f64,
    pub sample: u32,
    pub cursor: u32,
    pub late: u32,
    pub reserved: [u32; 5],
}

/// Splits off the first of a run of records, with its origin.
#[inline]
pub fn next_record<'a>(records: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (head, rest) = records.split_first_chunk::<RECORD_OVERHEAD>()?;
    let head = u64::from_le_bytes(*head);
    let (record, rest) = rest.split_at(head as u32 as usize);
    *records = rest;
    Some(((head >> 32) as u32, record))
}

/// An instance of any operator. Only this call is dynamic, not the one for each record.
pub trait Process {
    /// Handles a batch, or a part of one.
    fn process(&mut self, header: &mut Header, records: &[u8]) -> Result;

    /// Loads, saves or drops a keyed operator's state.
    #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
    fn perform(&mut self, _task: &mut Task, _entries: &[u8]) -> Result {
        Err("the operator is not keyed".into())
    }
}

/// A configured operator.
pub struct Instance<O> {
    operator: O,
    out: Output,
}

impl<O: Operator> Process for Instance<O> {
    fn process(&mut self, header: &mut Header, records: &[u8]) -> Result {
        self.out.header = *header;
        self.out.buffer.clear();
        self.records(&mut header.cursor, records);
        if header.flags & END_OF_BATCH != 0 {
            self.end_batch()?;
        }
        self.out.flush();
        *header = self.out.header;
        Ok(())
    }
}

impl<O: Operator> Instance<O> {
    pub fn start(config: &[u8]) -> Result<Self> {
        Ok(Self {
            operator: O::configure(config)?,
            out: Output::default(),
        })
    }

    fn records(&mut self, cursor: &mut u32, mut records: &[u8]) {
        self.out.in_hook = false;
        let mut index = 0;
        while let Some((origin, record)) = next_record(&mut records) {
            publish(cursor, index + 1);
            self.out.origin = origin;
            let mark = self.out.buffer.len();
            let result = self.operator.record(record, &mut self.out);
            if result.is_err() || self.out.oversize {
                self.out.reject(index, mark, result);
            }
            self.out.flush_if_full();
            index += 1;
        }
        publish(cursor, 0);
    }

    fn end_batch(&mut self) -> Result {
        let out = &mut self.out;
        out.begin_hook();
        self.operator.end_batch(out)?;
        if out.header.flags & END_OF_INPUT != 0 {
            self.operator.end_input(out)?;
        }
        out.check_size()?;
        out.renew_promise(O::STATEFUL);
        Ok(())
    }
}

/// The host reads the cursor during the call, so the write must not be optimised away.
#[inline]
pub fn publish(cursor: &mut u32, value: u32) {
    // SAFETY: a reference is valid and aligned.
    unsafe { ptr::write_volatile(cursor, value) }
}
