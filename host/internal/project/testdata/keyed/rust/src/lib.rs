//! The keyed probe that keyed_test.go describes.

use weir::{Keyed, Output, Result};

weir::state! {
    struct State { n: i64, period: i64, mean: f64 }
}

struct Probe;

impl Keyed for Probe {
    type State = State;

    fn configure(_config: &[u8]) -> Result<Self> {
        Ok(Probe)
    }

    fn record(&self, record: &[u8], state: &mut State, out: &mut Output) -> Result {
        let number = std::str::from_utf8(&record[1..])?.parse().unwrap_or(0);
        state.n += 1;
        state.mean = (state.mean + state.n as f64) / 3.0;
        match record[0] {
            b'c' => {
                let due = out.timer().unwrap_or(-1);
                out.emit(format!(
                    "{} {} {} {} {due}",
                    out.key(),
                    state.n,
                    out.time(),
                    out.now()
                ));
            }
            b't' => out.set_timer(number),
            b'x' => out.cancel_timer(),
            b'e' => state.period = number,
            b'f' => out.forget(),
            b'r' => {
                out.set_timer(number);
                out.emit("rejected");
                return Err("rejected".into());
            }
            _ => panic!("panicked"),
        }
        Ok(())
    }

    fn timer(&self, state: &mut State, out: &mut Output) -> Result {
        out.emit(format!(
            "timer {} {} {} {}",
            out.key(),
            state.n,
            out.time(),
            out.ending()
        ));
        match state.period {
            1.. => out.set_timer(out.now() + state.period),
            -1 => out.forget(),
            -2 => return Err("broken".into()),
            _ => {}
        }
        Ok(())
    }

    fn end(&self, state: &mut State, out: &mut Output) -> Result {
        out.emit(format!(
            "end {} {} {}",
            out.key(),
            state.n,
            state.mean.to_bits()
        ));
        Ok(())
    }
}

weir::register!(keyed Probe);

#[cfg(test)]
mod tests {
    use super::*;
    use weir::testing::{Batch, KeyedHarness};

    #[test]
    fn the_harness_drives_timers() -> Result {
        let mut harness = KeyedHarness::<Probe>::new("{}")?;
        let outcome = harness.process(Batch::of(["t5", "c"]), &["1", "2"], &[3, 7])?;
        assert_eq!(outcome.lines(), ["timer 1 1 5 false", "2 1 7 7 -1"]);
        Ok(())
    }
}
