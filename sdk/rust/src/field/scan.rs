//! Checks JSON. Each method takes a position and returns a later one, or `None`.

use super::{text::unescape, Value};

/// How deeply arrays and objects may nest.
const MAX_DEPTH: usize = 10_000;

const ONES: u64 = 0x0101_0101_0101_0101;
const HIGHS: u64 = 0x80 * ONES;

/// What follows an opening bracket or an element.
#[derive(Clone, Copy)]
pub enum Step {
    Element(usize),
    End(usize),
}

pub struct Scanner<'a> {
    text: &'a [u8],
    /// Whether any string so far had an escape.
    escaped: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let escaped = false;
        Self { text, escaped }
    }

    /// Past the end it is 0, which is nowhere valid.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    /// Eight bytes, with zeros past the end.
    #[inline(always)]
    pub fn word(&self, at: usize) -> u64 {
        let rest = self.text.get(at..).unwrap_or_default();
        if let Some(word) = rest.first_chunk() {
            return u64::from_le_bytes(*word);
        }
        match self.text.last_chunk() {
            Some(last) => u64::from_le_bytes(*last) >> 8 >> (56 - 8 * rest.len()),
            None => short_word(rest),
        }
    }

    #[inline(always)]
    pub fn slice(&self, start: usize, end: usize) -> Value<'a> {
        Value(&self.text[start..end])
    }

    /// Whether a string that this scanner has passed is `text`.
    #[inline(always)]
    pub fn is(&self, string: Value, text: &str) -> bool {
        if self.escaped {
            return string.is(text);
        }
        string.0.len() == text.len() + 2 && text.bytes().zip(&string.0[1..]).all(|(a, &b)| a == b)
    }

    #[inline(always)]
    pub fn space(&self, at: usize) -> usize {
        match self.byte(at) {
            1..=b' ' => more_space(self.text, at),
            _ => at,
        }
    }

    /// Passes a value that is inside `depth` arrays and objects.
    #[inline(always)]
    pub fn value(&mut self, at: usize, depth: usize) -> Option<usize> {
        match self.byte(at) {
            b'"' => self.string(at),
            b'-' => self.number(at + 1),
            b'0'..=b'9' => self.number(at),
            _ => self.other(at, depth),
        }
    }

    /// Passes a value that is not an array or an object.
    #[inline(always)]
    pub fn scalar(&mut self, at: usize) -> Option<usize> {
        let word = self.word(at);
        let is = |text: &[u8; 4]| word as u32 == u32::from_le_bytes(*text);
        match word as u8 {
            b'"' => self.string(at),
            b'1'..=b'9' => self.fraction(self.more_digits(at, word)),
            b'0' => self.number(at),
            b'-' => self.number(at + 1),
            _ if is(b"true") || is(b"null") => Some(at + 4),
            _ => (is(b"fals") && (word >> 32) as u8 == b'e').then_some(at + 5),
        }
    }

    #[inline(never)]
    fn other(&mut self, at: usize, depth: usize) -> Option<usize> {
        let closer = match self.text.get(at..)? {
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => return Some(at + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => return Some(at + 5),
            [b'{', ..] if depth < MAX_DEPTH => b'}',
            [b'[', ..] if depth < MAX_DEPTH => b']',
            _ => return None,
        };
        let mut step = self.enter(at, closer);
        loop {
            let start = match step {
                Step::Element(at) if closer == b'}' => self.name(at)?.1,
                Step::Element(at) => at,
                Step::End(end) => return Some(end),
            };
            let end = self.value(start, depth + 1)?;
            step = self.advance(end, closer)?;
        }
    }

    /// Passes an opening bracket.
    #[inline(always)]
    pub fn enter(&self, at: usize, closer: u8) -> Step {
        match self.space(at + 1) {
            at if self.byte(at) == closer => Step::End(at + 1),
            at => Step::Element(at),
        }
    }

    /// Passes the comma or the closer after an element.
    #[inline(always)]
    pub fn advance(&self, at: usize, closer: u8) -> Option<Step> {
        let at = self.space(at);
        match self.byte(at) {
            b',' => Some(Step::Element(self.space(at + 1))),
            byte => (byte == closer).then_some(Step::End(at + 1)),
        }
    }

    /// Returns a member's name, and where its value starts.
    #[inline(always)]
    pub fn name(&mut self, at: usize) -> Option<(Value<'a>, usize)> {
        if self.byte(at) != b'"' {
            return None;
        }
        let end = self.string(at)?;
        let colon = self.space(end);
        (self.byte(colon) == b':').then(|| (self.slice(at, end), self.space(colon + 1)))
    }

    #[inline(always)]
    fn string(&mut self, mut at: usize) -> Option<usize> {
        at += 1;
        loop {
            let word = self.word(at);
            // Flipping bit 1 puts the quote just above the control characters.
            let low = (word ^ (2 * ONES)).wrapping_sub(0x21 * ONES);
            let backslash = (word ^ (u64::from(b'\\') * ONES)).wrapping_sub(ONES);
            let plain = ((low | backslash) & !word & HIGHS).trailing_zeros() / 8;
            at += plain as usize;
            if plain == 8 {
                continue;
            }
            if (word >> (8 * plain)) as u8 == b'"' {
                return Some(at + 1);
            }
            self.escaped = true;
            at += unescape(&self.text[at..])?.1;
        }
    }

    #[inline(always)]
    fn number(&self, at: usize) -> Option<usize> {
        self.fraction(match self.byte(at) {
            b'0' => at + 1,
            _ => self.digits(at)?,
        })
    }

    /// Passes what follows the whole part of a number.
    #[inline(always)]
    fn fraction(&self, mut at: usize) -> Option<usize> {
        let mut next = self.byte(at);
        if next == b'.' {
            at = self.digits(at + 1)?;
            next = self.byte(at);
        }
        if next | 0x20 == b'e' {
            let sign = matches!(self.byte(at + 1), b'+' | b'-');
            at = self.digits(at + 1 + usize::from(sign))?;
        }
        Some(at)
    }

    /// Passes one digit or more.
    #[inline(always)]
    fn digits(&self, start: usize) -> Option<usize> {
        let at = self.more_digits(start, self.word(start));
        (at > start).then_some(at)
    }

    /// Passes any digits, given the word at `at`.
    #[inline(always)]
    fn more_digits(&self, mut at: usize, mut word: u64) -> usize {
        loop {
            word ^= u64::from(b'0') * ONES;
            let digits = ((word.wrapping_add(0x76 * ONES) | word) & HIGHS).trailing_zeros() / 8;
            at += digits as usize;
            if digits < 8 {
                return at;
            }
            word = self.word(at);
        }
    }
}

#[cold]
#[inline(never)]
fn short_word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &b| word << 8 | u64::from(b))
}

#[cold]
#[inline(never)]
fn more_space(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\n' | b'\r') = text.get(at) {
        at += 1;
    }
    at
}
