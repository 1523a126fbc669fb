//! Records from one writer mostly differ only in their scalars. A shape is a valid record with those
//! cut out. Whatever has the same text round other scalars is valid too, and has its fields in the same gaps.

use super::{assign, scan::Scanner, Value};

/// The most fixed text in one step.
const STEP_TEXT: usize = 16;
/// The longest record whose shape is learnt.
const MAX_RECORD: usize = 16 << 10;
/// The most records that are passed over after shapes have failed to match.
const MAX_REST: u32 = 255;

#[derive(Debug, Default)]
pub struct Shape {
    steps: Vec<Step>,
    /// Counts down the records to pass over, from `pause`, which doubles while nothing matches.
    rest: u32,
    pause: u32,
}

/// Some fixed text, perhaps followed by any scalar.
#[derive(Debug)]
struct Step {
    text: [u64; 2],
    mask: [u64; 2],
    size: usize,
    gap: bool,
    /// A bit for each path that leads to the gap.
    paths: u64,
}

impl Shape {
    /// Returns the fields of a record that has this shape.
    #[inline(always)]
    pub fn find<'a, const N: usize>(&mut self, record: &'a [u8]) -> Option<[Value<'a>; N]> {
        let mut found = [Value::MISSING; N];
        let mut scan = Scanner::new(record);
        let mut at = 0;
        for step in &self.steps {
            if (scan.word(at) ^ step.text[0]) & step.mask[0] != 0
                || step.size > 8 && (scan.word(at + 8) ^ step.text[1]) & step.mask[1] != 0
            {
                return None;
            }
            at += step.size;
            if step.gap {
                let start = at;
                at = scan.scalar(start)?;
                if step.paths != 0 {
                    assign(&mut found, step.paths, scan.slice(start, at));
                }
            }
        }
        if at != record.len() || at == 0 {
            return None;
        }
        self.pause /= 2;
        Some(found)
    }

    /// Adopts the shape of a valid record, in which `found` lie, unless shapes have not been paying.
    pub fn learn(&mut self, record: &[u8], found: &[Value]) {
        self.steps.clear();
        if self.rest > 0 {
            self.rest -= 1;
            return;
        }
        (self.rest, self.pause) = (self.pause, MAX_REST.min(2 * self.pause + 1));
        let is_scalar = |value: &Value| !matches!(value.0.first(), Some(b'{' | b'['));
        if record.len() > MAX_RECORD || !found.iter().all(is_scalar) {
            return;
        }
        let mut scan = Scanner::new(record);
        let (mut fixed, mut at) = (0, 0);
        while at < record.len() {
            let Some(end) = scan.scalar(at) else {
                at += 1;
                continue;
            };
            if scan.byte(scan.space(end)) != b':' {
                let is_here = |&i: &usize| std::ptr::eq(found[i].0, &record[at..end]);
                let paths = (0..found.len()).filter(is_here).map(|i| 1 << i).sum();
                self.add(&record[fixed..at], true, paths);
                fixed = end;
            }
            at = end;
        }
        self.add(&record[fixed..], false, 0);
    }

    fn add(&mut self, mut fixed: &[u8], gap: bool, paths: u64) {
        while fixed.len() > STEP_TEXT {
            self.add(&fixed[..STEP_TEXT], false, 0);
            fixed = &fixed[STEP_TEXT..];
        }
        let words = |bytes| [0, 8].map(|at| Scanner::new(bytes).word(at));
        self.steps.push(Step {
            text: words(fixed),
            mask: words(&[0xff; STEP_TEXT][..fixed.len()]),
            size: fixed.len(),
            gap,
            paths,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::super::Reader;
    use super::*;

    const RECORDS: [&str; 5] = [
        r#"{"id":1234567,"a":512.5,"sensor":"dev-042","b":{"c":true}}"#,
        r#" {"a name longer than one step": [1, -2.5e3, null], "b": {"c": "x\n", "d": false}} "#,
        r#"{"a":1,"b":{"c":2},"\u0061":3,"b":4}"#,
        r#"{"a":[1],"b":{"c":0}}"#,
        "0.25",
    ];

    #[test]
    fn agrees_with_a_full_parse() {
        let reader = Reader::new([&["a"], &["b", "c"], &["a"], &["absent"]]);
        let mut matched = 0;
        for record in RECORDS.map(str::as_bytes) {
            let mut shape = Shape::default();
            shape.learn(record, &reader.parse(record).unwrap());
            for (at, cut) in (0..record.len()).flat_map(|at| (0..3).map(move |cut| (at, cut))) {
                let rest = record.get(at + cut..).unwrap_or_default();
                let bytes = b"019.eE-+\"\\,:{}[] tn\n\0\xff".chunks(1);
                for put in bytes.chain([&b""[..], b"{}", b"\"\""]) {
                    let changed = [&record[..at], put, rest].concat();
                    if let Some(found) = shape.find(&changed) {
                        assert_eq!(Ok(found), reader.parse(&changed));
                        matched += 1;
                    }
                }
            }
        }
        assert!(matched > 500, "only {matched} records had their shape");
    }
}
