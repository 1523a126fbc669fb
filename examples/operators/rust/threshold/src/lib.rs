//! Keeps the records in which a field is above a limit. It is stateless.
//!
//! `config: {field: celsius, above: 30}`

use weir::field::{self, Reader};
use weir::{Operator, Output, Result};

struct Threshold {
    reader: Reader<1>,
    limit: f64,
}

impl Operator for Threshold {
    fn configure(config: &[u8]) -> Result<Self> {
        let name = field::get(config, &["field"]).as_text();
        let limit = field::get(config, &["above"]).as_f64();
        let (name, limit) = name
            .zip(limit)
            .ok_or("the config needs field, a name, and above, a number")?;
        let reader = Reader::new([&[&name]]);
        Ok(Self { reader, limit })
    }

    fn record(&mut self, record: &[u8], out: &mut Output) -> Result {
        let [value] = self.reader.read(record)?;
        if value.as_f64().is_some_and(|value| value > self.limit) {
            out.emit(record);
        }
        Ok(())
    }
}

weir::register!(Threshold);

#[cfg(test)]
mod tests {
    use super::*;
    use weir::testing::Harness;

    #[test]
    fn keeps_what_is_above_the_limit() -> Result {
        let mut harness = Harness::<Threshold>::new(r#"{"field": "v", "above": 3}"#)?;
        let outcome = harness.run([r#"{"v":3}"#, r#"{"v":3.5}"#, "{"])?;
        assert_eq!(outcome.lines(), [r#"{"v":3.5}"#]);
        assert_eq!(outcome.rejected, [(2, field::Invalid.to_string())]);
        Ok(())
    }
}
