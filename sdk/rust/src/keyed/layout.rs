//! What the ABI adds for a keyed module.

pub const SLOTS: usize = 256;
pub const NEVER: i64 = i64::MIN;
pub const NO_TIMER: i64 = i64::MAX;
pub const MARK_ORIGIN: u32 = u32::MAX - 1;

pub const HEADER_SIZE: usize = 64;
pub const RECORD_HEAD: usize = 32;
pub const ENTRY_HEAD: usize = 20;

fn number<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("it has N bytes")
}

fn time(bytes: &[u8], at: usize) -> i64 {
    i64::from_le_bytes(number(bytes, at))
}

fn key_size(bytes: &[u8], at: usize) -> usize {
    u16::from_le_bytes(number(bytes, at)).into()
}

/// A bit for each slot.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SlotSet([u8; SLOTS / 8]);

impl SlotSet {
    pub fn has(&self, slot: usize) -> bool {
        self.0[slot / 8] >> (slot % 8) & 1 != 0
    }
}

/// What lies between a batch's header and its records.
#[derive(Default)]
pub struct KeyedHeader {
    pub now: i64,
    pub ttl: i64,
    pub event_time: bool,
    pub split: bool,
    pub slots: SlotSet,
}

impl KeyedHeader {
    pub fn read(bytes: &[u8]) -> Self {
        Self {
            now: time(bytes, 0),
            ttl: time(bytes, 8),
            event_time: bytes[24] != 0,
            split: bytes[25] != 0,
            slots: SlotSet(number(bytes, 32)),
        }
    }
}

/// A record with its key and times.
pub struct Record<'a> {
    pub time: i64,
    pub now: i64,
    pub ordinal: u64,
    pub slot: usize,
    pub leads: bool,
    pub key: &'a [u8],
    pub data: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Self {
        let (key, rest) = bytes[RECORD_HEAD..].split_at(key_size(bytes, 24));
        Self {
            time: time(bytes, 0),
            now: time(bytes, 8),
            ordinal: u64::from_le_bytes(number(bytes, 16)),
            slot: bytes[26].into(),
            leads: bytes[27] & 1 != 0,
            key,
            data: &rest[u32::from_le_bytes(number(bytes, 28)) as usize..],
        }
    }
}

/// A key's saved state, or the news that it has gone.
pub struct Saved<'a> {
    pub touched: i64,
    pub timer: i64,
    pub slot: u8,
    pub deleted: bool,
    pub key: &'a [u8],
    pub state: &'a [u8],
}

impl<'a> Saved<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        let (key, state) = bytes[ENTRY_HEAD..].split_at(key_size(bytes, 16));
        Self {
            touched: time(bytes, 0),
            timer: time(bytes, 8),
            slot: bytes[18],
            deleted: bytes[19] & 1 != 0,
            key,
            state,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [
            &self.touched.to_le_bytes()[..],
            &self.timer.to_le_bytes(),
            &(self.key.len() as u16).to_le_bytes(),
            &[self.slot, self.deleted.into()],
            self.key,
            self.state,
        ]
        .concat()
    }
}

pub const LOAD: u32 = 0;
pub const CHANGES: u32 = 1;

/// The 64 bytes that start the input of `weir_state`.
#[repr(C)]
#[derive(Default)]
pub struct Task {
    pub action: u32,
    pub count: u32,
    pub slot: u32,
    pub limit: u32,
    pub ttl: i64,
    pub more: u32,
    pub keys: u32,
    pub unused: u32,
    pub cursor: u32,
    pub reserved: [u32; 6],
}
