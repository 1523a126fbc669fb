use super::scan::{Scanner, Step};
use super::text::pieces;
use std::{borrow::Cow, fmt, iter, str};

/// The JSON text of a value, exactly as the record has it, or nothing if the field is missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value<'a>(pub(super) &'a [u8]);

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Missing,
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Value<'a> {
    /// The value of a field that is not there.
    pub const MISSING: Self = Self(&[]);

    /// The JSON text.
    pub fn raw(self) -> &'a [u8] {
        self.0
    }

    /// The type of the value.
    #[inline]
    pub fn kind(self) -> Kind {
        match self.0.first() {
            None => Kind::Missing,
            Some(b'-' | b'0'..=b'9') => Kind::Number,
            Some(b'"') => Kind::String,
            Some(b'n') => Kind::Null,
            Some(b'[') => Kind::Array,
            Some(b'{') => Kind::Object,
            Some(_) => Kind::Bool,
        }
    }

    /// The value of `true` or `false`.
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.0[0] == b't')
    }

    /// A number that is written with no point or exponent, and fits.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        self.number_text()?.parse().ok()
    }

    /// The `f64` nearest to a number: infinite if it is too large.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        let text = self.number_text()?;
        short_decimal(self.0).or_else(|| text.parse().ok())
    }

    #[inline]
    fn number_text(self) -> Option<&'a str> {
        // SAFETY: only the scanner makes values, and the numbers it passes are ASCII.
        (self.kind() == Kind::Number).then(|| unsafe { str::from_utf8_unchecked(self.0) })
    }

    /// A string without its quotes and escapes. It is allocated only if it had
    /// escapes, or bytes that are not UTF-8, which become U+FFFD.
    pub fn as_text(self) -> Option<Cow<'a, str>> {
        let inside = self.inside()?;
        if !inside.contains(&b'\\') {
            return Some(String::from_utf8_lossy(inside));
        }
        let mut text = String::with_capacity(inside.len());
        for (plain, escaped) in pieces(inside) {
            text.push_str(&String::from_utf8_lossy(plain));
            text.extend(escaped);
        }
        Some(text.into())
    }

    /// Whether the value is this string.
    pub fn is(self, text: &str) -> bool {
        let Some(inside) = self.inside() else {
            return false;
        };
        let rest = pieces(inside).try_fold(text.as_bytes(), |rest, (plain, escaped)| {
            let rest = rest.strip_prefix(plain)?;
            match escaped {
                Some(c) => rest.strip_prefix(c.encode_utf8(&mut [0; 4]).as_bytes()),
                None => Some(rest),
            }
        });
        rest.is_some_and(<[u8]>::is_empty)
    }

    fn inside(self) -> Option<&'a [u8]> {
        self.0.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    /// The name and value of each member of an object, in order.
    pub fn members(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        self.children(Kind::Object, b'}')
    }

    /// Each element of an array.
    pub fn elements(self) -> impl Iterator<Item = Value<'a>> {
        self.children(Kind::Array, b']').map(|(_, element)| element)
    }

    fn children(self, kind: Kind, closer: u8) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let mut scan = Scanner::new(self.0);
        let mut step = (self.kind() == kind).then(|| scan.enter(0, closer));
        iter::from_fn(move || {
            let (name, start) = match step? {
                Step::Element(at) if kind == Kind::Object => scan.name(at)?,
                Step::Element(at) => (Value::MISSING, at),
                Step::End(_) => return None,
            };
            let end = scan.value(start, 0)?;
            step = scan.advance(end, closer);
            Some((name, scan.slice(start, end)))
        })
    }
}

/// Up to 15 digits and their power of ten are both exact, so one division rounds correctly.
#[inline]
fn short_decimal(number: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14,
    ];
    let (sign, text) = number
        .strip_prefix(b"-")
        .map_or((1.0, number), |t| (-1.0, t));
    if text.len() > POWERS.len() {
        return None;
    }
    let (mut digits, mut scale) = (0, 0);
    for (i, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' => scale = text.len() - i - 1,
            _ => return None,
        }
    }
    Some(sign * digits as f64 / POWERS[scale])
}

impl AsRef<[u8]> for Value<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0
    }
}

/// Writes the JSON text, or `null` for a missing value.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [] => f.write_str("null"),
            text => f.write_str(&String::from_utf8_lossy(text)),
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Value({})", String::from_utf8_lossy(self.0))
    }
}
