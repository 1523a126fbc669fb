//! Escapes in strings, and the writing of strings and numbers.

use std::fmt::{self, Write};
use std::iter;

/// Decodes the escape that `text` starts with, and returns its size too.
#[inline(never)]
pub fn unescape(text: &[u8]) -> Option<(char, usize)> {
    let simple = match text.strip_prefix(b"\\")?.first()? {
        &byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let units = iter::once(code_unit(text)?).chain(code_unit(&text[6..]));
            let decoded = char::decode_utf16(units).next()?;
            let c = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, 6 * c.len_utf16()));
        }
    };
    Some((simple, 2))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

/// Cuts the inside of a string into plain runs, each with the character escaped after it.
pub fn pieces(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], Option<char>)> {
    iter::from_fn(move || {
        rest.first()?;
        let plain = rest.iter().take_while(|&&byte| byte != b'\\').count();
        let (plain, tail) = rest.split_at(plain);
        let escape = unescape(tail);
        rest = escape.map_or(&[], |(_, size)| &tail[size..]);
        Some((plain, escape.map(|(c, _)| c)))
    })
}

/// Displays text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<T>(pub T);

impl<T: AsRef<[u8]>> fmt::Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for c in String::from_utf8_lossy(self.0.as_ref()).chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}"),
                '\n' => f.write_str("\\n"),
                '\t' => f.write_str("\\t"),
                '\0'..='\x1f' => write!(f, "\\u{:04x}", u32::from(c)),
                _ => f.write_char(c),
            }?;
        }
        f.write_char('"')
    }
}

/// Displays a number as JSON, or `null` if it is not finite.
#[derive(Clone, Copy, Debug)]
pub struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            n if !n.is_finite() => f.write_str("null"),
            n if n == 0.0 || (1e-6..1e21).contains(&n.abs()) => write!(f, "{n}"),
            n => write!(f, "{n:e}"),
        }
    }
}
