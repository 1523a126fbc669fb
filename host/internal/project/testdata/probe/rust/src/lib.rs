//! The probe of the conformance suite. conformance_test.go lists its commands.

use std::io::Read;
use weir::field::{self, Number, Quoted, Reader, Value};
use weir::fs::{self, File};
use weir::{Level, Operator, Output, Result};

struct Probe {
    reader: Reader<5>,
    memory: Vec<u8>,
    pending: Option<String>,
    salt: u64,
    side: Option<File>,
}

fn draw() -> u64 {
    let mut bytes = [0; 8];
    weir::random(&mut bytes);
    u64::from_le_bytes(bytes)
}

impl Operator for Probe {
    const STATEFUL: bool = true;

    fn configure(config: &[u8]) -> Result<Self> {
        if let Some(reason) = field::get(config, &["refuse"]).as_text() {
            return Err(reason.into());
        }
        weir::use_meta("key");
        Ok(Self {
            reader: Reader::new([&["a"], &["b", "c"], &["b"], &["é"], &[""]]),
            memory: config.to_vec(),
            pending: None,
            salt: draw(),
            side: File::open("/side").ok(),
        })
    }

    fn record(&mut self, record: &[u8], out: &mut Output) -> Result {
        let rest = &record[1..];
        let text = || String::from_utf8_lossy(rest);
        match record[0] {
            b'e' => out.emit(rest),
            b'r' => {
                out.emit(rest);
                return Err(text().into());
            }
            b'k' => {
                self.memory.extend(rest);
                out.emit(&self.memory);
            }
            b'p' => {
                self.memory.extend(rest);
                panic!("{}", text());
            }
            b'l' => {
                weir::log(Level::Debug, &text());
                weir::log!(Info, "{}", text());
                weir::log!(Warn, "{}", text());
                weir::log!(Error, "{}", text());
            }
            b'b' => {
                let sampling = format!("{} {} {}", out.weight(), out.sample(), out.sampled());
                let (clock, seed, whole) = (out.clock(), out.seed(), out.whole_windows());
                out.emit_fmt(format_args!("{clock} {seed} {sampling} {whole}"));
            }
            b'o' => {
                let value = out.meta(&text());
                let (found, finite, stopped) = (value.is_some(), out.finite(), out.stopped());
                let value = String::from_utf8(value.unwrap_or_default())?;
                out.emit_fmt(format_args!("{found} {value} {finite} {stopped}"));
            }
            b'd' => out.emit_fmt(format_args!("{} {}", self.salt, draw())),
            b's' => {
                let mut next = [0; 3];
                self.side.as_mut().ok_or("no file")?.read_exact(&mut next)?;
                out.emit(next);
            }
            b'w' => out.emit(fs::read_to_string(&*text()).unwrap_or("none".into())),
            b'm' => {
                out.mark_estimated();
                out.mark_whole_windows();
                out.add_late(3);
            }
            b'z' => out.emit(vec![0; text().parse()?]),
            b'f' => self.pending = Some(text().into()),
            b'q' => out.emit_fmt(format_args!("{}", Quoted(rest))),
            b'j' => {
                for value in self.reader.read(rest)? {
                    describe(value, out);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end_batch(&mut self, out: &mut Output) -> Result {
        out.emit("batch");
        self.pending.take().map_or(Ok(()), |text| Err(text.into()))
    }

    fn end_input(&mut self, out: &mut Output) -> Result {
        out.emit("end");
        Ok(())
    }
}

fn describe(value: Value, out: &mut Output) {
    out.emit(format!("kind {} {}", value.kind() as u8, value.is("é\n😀")));
    out.emit(value);
    if let Some(truth) = value.as_bool() {
        out.emit(truth.to_string());
    }
    if let Some(number) = value.as_i64() {
        out.emit(format!("int {number}"));
    }
    if let Some(number) = value.as_f64() {
        out.emit(format!("float {}", Number(number)));
    }
    if let Some(text) = value.as_text() {
        out.emit(&*text);
    }
    for (name, member) in value.members() {
        out.emit(name);
        out.emit(member);
    }
    value.elements().for_each(|element| out.emit(element));
}

weir::register!(Probe);
