//! Reads fields of JSON records without allocating.
//!
//! ```
//! use weir::field::Reader;
//!
//! let reader = Reader::new([&["station"], &["air", "CO"]]);
//! let [station, co] = reader.read(br#"{"station":"Wanliu","air":{"CO":1200}}"#)?;
//! assert_eq!(station.as_text().as_deref(), Some("Wanliu"));
//! assert_eq!(co.as_f64(), Some(1200.0));
//! # Ok::<(), weir::Error>(())
//! ```
//!
//! The whole record is checked, not only the fields asked for. Of two members
//! with one name the last counts.

mod scan;
mod shape;
mod text;
mod value;

use scan::{Scanner, Step};
use shape::Shape;
use std::{fmt, sync::Mutex};

pub use text::{Number, Quoted};
pub use value::{Kind, Value};

/// The error for a record that is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invalid;

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the record is not valid JSON")
    }
}

impl std::error::Error for Invalid {}

/// Finds `N` fields, at most 64, in one pass over a record. It remembers how
/// the last was laid out, which makes it fastest on the records of one writer.
#[derive(Debug)]
pub struct Reader<const N: usize> {
    paths: [Vec<String>; N],
    /// The lock, which is only a flag in Wasm, lets a reader be a static.
    shape: Mutex<Shape>,
}

impl<const N: usize> Clone for Reader<N> {
    fn clone(&self) -> Self {
        Self {
            paths: self.paths.clone(),
            shape: Mutex::default(),
        }
    }
}

impl<const N: usize> Reader<N> {
    /// Each path names a member of the record, then a member of that, and so
    /// on. An empty path is the record itself.
    pub fn new(paths: [&[&str]; N]) -> Self {
        const { assert!(N >= 1 && N <= 64, "a Reader has 1 to 64 paths") };
        Self {
            paths: paths.map(|path| path.iter().map(|&name| name.into()).collect()),
            shape: Mutex::default(),
        }
    }

    /// Checks that `record` is JSON and returns its fields, in the order of the paths.
    #[inline]
    pub fn read<'a>(&self, record: &'a [u8]) -> Result<[Value<'a>; N], Invalid> {
        let Ok(mut shape) = self.shape.try_lock() else {
            return self.parse(record);
        };
        if let Some(found) = shape.find(record) {
            return Ok(found);
        }
        let found = self.parse(record)?;
        shape.learn(record, &found);
        Ok(found)
    }

    #[inline(never)]
    fn parse<'a>(&self, record: &'a [u8]) -> Result<[Value<'a>; N], Invalid> {
        let mut found = [Value::MISSING; N];
        let mut scan = Scanner::new(record);
        let all = u64::MAX >> (64 - N);
        let start = scan.space(0);
        match self.value(&mut scan, start, all, 0, &mut found) {
            Some(end) if scan.space(end) == record.len() => Ok(found),
            _ => Err(Invalid),
        }
    }

    /// Passes a value. `live` has a bit for each path whose first `depth` names lead to it.
    #[inline(always)]
    fn value<'a>(
        &self,
        scan: &mut Scanner<'a>,
        start: usize,
        live: u64,
        depth: usize,
        found: &mut [Value<'a>; N],
    ) -> Option<usize> {
        let deeper = self.select(live, |path| path.len() > depth);
        // An earlier member with the same name may have left values.
        assign(found, deeper, Value::MISSING);
        let end = if deeper != 0 && scan.byte(start) == b'{' {
            self.object(scan, start, deeper, depth, found)?
        } else {
            scan.value(start, depth)?
        };
        assign(found, live & !deeper, scan.slice(start, end));
        Some(end)
    }

    fn object<'a>(
        &self,
        scan: &mut Scanner<'a>,
        start: usize,
        live: u64,
        depth: usize,
        found: &mut [Value<'a>; N],
    ) -> Option<usize> {
        let mut step = scan.enter(start, b'}');
        loop {
            let at = match step {
                Step::Element(at) => at,
                Step::End(end) => return Some(end),
            };
            let (name, start) = scan.name(at)?;
            let named = self.select(live, |path| scan.is(name, &path[depth]));
            let end = match named {
                0 => scan.value(start, depth + 1)?,
                _ => self.value(scan, start, named, depth + 1, found)?,
            };
            step = scan.advance(end, b'}')?;
        }
    }

    #[inline(always)]
    fn select(&self, live: u64, test: impl Fn(&[String]) -> bool) -> u64 {
        let chosen = |&i: &usize| live >> i & 1 != 0 && test(&self.paths[i]);
        (0..N).filter(chosen).fold(0, |bits, i| bits | 1 << i)
    }
}

#[inline(always)]
fn assign<'a>(found: &mut [Value<'a>], bits: u64, value: Value<'a>) {
    for (i, slot) in found.iter_mut().enumerate() {
        if bits >> i & 1 != 0 {
            *slot = value;
        }
    }
}

/// Returns `text` as a value, which is missing if it is not JSON.
pub fn parse(text: &[u8]) -> Value<'_> {
    let mut scan = Scanner::new(text);
    let start = scan.space(0);
    match scan.value(start, 0) {
        Some(end) if scan.space(end) == text.len() => scan.slice(start, end),
        _ => Value::MISSING,
    }
}

/// Returns one field of `record`, which is missing if the record is not JSON.
/// It suits a config; a [`Reader`] is faster.
pub fn get<'a>(record: &'a [u8], path: &[&str]) -> Value<'a> {
    path.iter().fold(parse(record), |value, name| {
        let last = value.members().filter(|(key, _)| key.is(name)).last();
        last.map_or(Value::MISSING, |(_, member)| member)
    })
}
