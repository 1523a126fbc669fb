//! Counts the records with each value of a text field. It is stateful: at the
//! end of the input it emits the counts, in order of first appearance.
//!
//! `config: {by: sensor}`

use std::collections::HashMap;
use weir::field::{self, Quoted, Reader};
use weir::{Operator, Output, Result};

struct Count {
    reader: Reader<1>,
    /// Where each key is in `counts`.
    places: HashMap<String, usize>,
    counts: Vec<(String, u64)>,
}

impl Operator for Count {
    const STATEFUL: bool = true;

    fn configure(config: &[u8]) -> Result<Self> {
        let by = field::get(config, &["by"]).as_text();
        let by = by.ok_or("the config needs by, the name of a field")?;
        Ok(Self {
            reader: Reader::new([&[&by]]),
            places: HashMap::new(),
            counts: Vec::new(),
        })
    }

    fn record(&mut self, record: &[u8], _out: &mut Output) -> Result {
        let [key] = self.reader.read(record)?;
        let key = key.as_text().ok_or("the key is missing or is not text")?;
        if let Some(&place) = self.places.get(&*key) {
            self.counts[place].1 += 1;
        } else {
            self.places.insert(key.to_string(), self.counts.len());
            self.counts.push((key.into_owned(), 1));
        }
        Ok(())
    }

    fn end_input(&mut self, out: &mut Output) -> Result {
        for (key, count) in &self.counts {
            out.emit_fmt(format_args!(r#"{{"key":{},"count":{count}}}"#, Quoted(key)));
        }
        Ok(())
    }
}

weir::register!(Count);
