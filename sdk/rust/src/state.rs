//! How a key's state is stored.

use crate::field::{self, Kind, Number, Quoted, Value};
use crate::Result;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{fmt::Display, io::Write, str::FromStr};

/// A key's state. [`state!`](crate::state!) makes a struct one, as JSON. So are
/// numbers, `bool`, `String`, and options and collections of states. A type of
/// your own may use any bytes, unless it is a part of another.
pub trait State: Default + Clone {
    /// Appends all that `load` needs.
    fn save(&self, to: &mut Vec<u8>);

    /// Reads what this or an earlier version saved. An error refuses the deploy.
    fn load(stored: &[u8]) -> Result<Self>;
}

/// Declares a struct that is a [`State`]. New code may add fields, which start
/// as their defaults, or drop them, but not both at once: that would silently
/// reset a field that has been renamed.
#[macro_export]
macro_rules! state {
    ($(#[$outer:meta])* $visibility:vis struct $name:ident {
        $($(#[$inner:meta])* $access:vis $field:ident: $type:ty),+ $(,)?
    }) => {
        $(#[$outer])*
        #[derive(Default)]
        $visibility struct $name {
            $($(#[$inner])* $access $field: $type),+
        }

        impl ::std::clone::Clone for $name {
            fn clone(&self) -> Self {
                let mut copy = Self::default();
                copy.clone_from(self);
                copy
            }

            fn clone_from(&mut self, source: &Self) {
                $(::std::clone::Clone::clone_from(&mut self.$field, &source.$field);)+
            }
        }

        impl $crate::State for $name {
            fn save(&self, to: &mut ::std::vec::Vec<u8>) {
                let start = to.len();
                $(
                    to.extend(::std::concat!(",\"", ::std::stringify!($field), "\":").bytes());
                    $crate::State::save(&self.$field, to);
                )+
                to[start] = b'{';
                to.push(b'}');
            }

            fn load(stored: &[u8]) -> $crate::Result<Self> {
                let [$($field),+] = $crate::state::members(stored, [$(::std::stringify!($field)),+])?;
                Ok(Self { $($field: $crate::state::member(::std::stringify!($field), $field)?),+ })
            }
        }
    };
}

/// Finds a struct's fields in a stored object.
pub fn members<'a, const N: usize>(stored: &'a [u8], names: [&str; N]) -> Result<[Value<'a>; N]> {
    let mut found = [Value::MISSING; N];
    let mut dropped = None;
    for (name, value) in expect(stored, Kind::Object, "an object")?.members() {
        match names.iter().position(|known| name.is(known)) {
            Some(index) => found[index] = value,
            None => dropped = name.as_text(),
        }
    }
    let added = found.iter().position(|value| value.kind() == Kind::Missing);
    match (dropped, added.map(|index| names[index])) {
        (Some(was), Some(is)) => Err(format!(
            "it has {was:?}, which the new type lacks, and not {is:?}; \
             keep the name, or drop the one and add the other in two deploys"
        )
        .into()),
        _ => Ok(found),
    }
}

/// Loads one of what `members` has found.
pub fn member<S: State>(name: &str, value: Value) -> Result<S> {
    if value.kind() == Kind::Missing {
        return Ok(S::default());
    }
    S::load(value.raw()).map_err(|reason| format!("{name}: {reason}").into())
}

fn mismatch(stored: &[u8], wanted: &str) -> crate::Error {
    format!("{:.60} is not {wanted}", String::from_utf8_lossy(stored)).into()
}

fn expect<'a>(stored: &'a [u8], kind: Kind, wanted: &str) -> Result<Value<'a>> {
    let value = Some(field::parse(stored)).filter(|value| value.kind() == kind);
    value.ok_or_else(|| mismatch(stored, wanted))
}

fn show(value: impl Display, to: &mut Vec<u8>) {
    write!(to, "{value}").expect("a Vec takes any bytes");
}

fn parse<T: FromStr>(stored: &[u8], wanted: &str) -> Result<T> {
    let parsed = String::from_utf8_lossy(stored).parse();
    parsed.map_err(|_| mismatch(stored, wanted))
}

macro_rules! plain {
    ($($type:ty)+) => {$(
        impl State for $type {
            fn save(&self, to: &mut Vec<u8>) {
                show(self, to);
            }

            fn load(stored: &[u8]) -> Result<Self> {
                parse(stored, concat!("a ", stringify!($type)))
            }
        }
    )+};
}

plain!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

/// JSON has no number that is not finite, so that is stored as a string.
impl State for f64 {
    fn save(&self, to: &mut Vec<u8>) {
        if self.is_finite() {
            show(Number(*self), to);
        } else {
            show(Quoted(self.to_string()), to);
        }
    }

    fn load(stored: &[u8]) -> Result<Self> {
        match stored {
            br#""NaN""# => Ok(f64::NAN),
            br#""inf""# => Ok(f64::INFINITY),
            br#""-inf""# => Ok(f64::NEG_INFINITY),
            _ => parse(stored, "a number"),
        }
    }
}

impl State for f32 {
    fn save(&self, to: &mut Vec<u8>) {
        f64::from(*self).save(to);
    }

    fn load(stored: &[u8]) -> Result<Self> {
        f64::load(stored).map(|number| number as f32)
    }
}

impl State for String {
    fn save(&self, to: &mut Vec<u8>) {
        show(Quoted(self), to);
    }

    fn load(stored: &[u8]) -> Result<Self> {
        let text = field::parse(stored).as_text().map(String::from);
        text.ok_or_else(|| mismatch(stored, "a string"))
    }
}

impl<S: State> State for Option<S> {
    fn save(&self, to: &mut Vec<u8>) {
        match self {
            Some(state) => state.save(to),
            None => to.extend(b"null"),
        }
    }

    fn load(stored: &[u8]) -> Result<Self> {
        (stored != b"null").then(|| S::load(stored)).transpose()
    }
}

macro_rules! list {
    ($($type:ident $(: $bound:ident)?),+) => {$(
        impl<S: State $(+ $bound)?> State for $type<S> {
            fn save(&self, to: &mut Vec<u8>) {
                to.push(b'[');
                for (index, element) in self.iter().enumerate() {
                    to.extend((index > 0).then_some(b','));
                    element.save(to);
                }
                to.push(b']');
            }

            fn load(stored: &[u8]) -> Result<Self> {
                let elements = expect(stored, Kind::Array, "an array")?.elements();
                elements.map(|element| S::load(element.raw())).collect()
            }
        }
    )+};
}

list!(Vec, VecDeque, BTreeSet: Ord);

impl<S: State> State for BTreeMap<String, S> {
    fn save(&self, to: &mut Vec<u8>) {
        to.push(b'{');
        for (index, (name, value)) in self.iter().enumerate() {
            to.extend((index > 0).then_some(b','));
            name.save(to);
            to.push(b':');
            value.save(to);
        }
        to.push(b'}');
    }

    fn load(stored: &[u8]) -> Result<Self> {
        let members = expect(stored, Kind::Object, "an object")?.members();
        members
            .map(|(name, value)| Ok((String::load(name.raw())?, S::load(value.raw())?)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    state! {
        #[derive(Debug, PartialEq)]
        struct Inner { seen: BTreeSet<String>, last: Option<u64> }
    }

    state! {
        #[derive(Debug, PartialEq)]
        struct Outer { recent: VecDeque<f64>, by_name: BTreeMap<String, Inner> }
    }

    #[test]
    fn nested_state_comes_back() -> Result {
        let stored = r#"{"recent":[0.1,"-inf",1e300],"by_name":{"a\"":{"seen":["x","y"],"last":18446744073709551615},"b":{"seen":[],"last":null}}}"#;
        let mut saved = Vec::new();
        Outer::load(stored.as_bytes())?.save(&mut saved);
        assert_eq!(String::from_utf8(saved)?, stored);
        Ok(())
    }

    #[test]
    fn a_mismatch_names_its_field() {
        let error = Outer::load(br#"{"by_name":{"a":{"last":-1}}}"#).unwrap_err();
        assert_eq!(error.to_string(), "by_name: last: -1 is not a u64");
    }
}
