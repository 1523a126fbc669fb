//! Write Weir operators in Rust.
//!
//! ```
//! fn process(record: &[u8], out: &mut weir::Output) -> weir::Result {
//!     out.emit(record);
//!     Ok(())
//! }
//!
//! weir::register!(fn process);
//! ```
//!
//! For a config, state or hooks, implement [`Operator`], and for a state by key
//! [`Keyed`]. `weir build` compiles the crate to Wasm. It also compiles natively, where `testing::Harness` runs
//! it under `cargo test`.
#![warn(missing_docs)]

#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod exports;
pub mod field;
pub mod fs;
mod instance;
mod keyed;
mod output;
#[doc(hidden)]
pub mod state;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

#[cfg(target_arch = "wasm32")]
use exports::host;
#[cfg(not(target_arch = "wasm32"))]
use testing::host;

pub use keyed::Keyed;
pub use output::Output;
pub use state::State;

/// Any error converts to this one, and so does text: `Err("too cold".into())`.
pub type Error = Box<dyn std::error::Error>;

/// What an operator's methods return.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// What a stage does with its records.
pub trait Operator: Sized + 'static {
    /// Whether output depends on earlier batches. Weir runs many instances of a
    /// stateless operator, and gives each batch to one of them. It runs one
    /// instance of a stateful operator, in order, and checkpoints its memory.
    const STATEFUL: bool = false;

    /// Makes the operator from the stage's config, which is JSON: `{}` if the
    /// stage has none. An error refuses the config.
    fn configure(config: &[u8]) -> Result<Self>;

    /// Handles one record. An error sets the record aside with that reason, and
    /// takes back what this call emitted, but not its changes to `self`.
    fn record(&mut self, record: &[u8], out: &mut Output) -> Result;

    /// Runs after the last record of each batch, empty ones included. An error
    /// fails the application.
    fn end_batch(&mut self, _out: &mut Output) -> Result {
        Ok(())
    }

    /// Runs once, after the last `end_batch`. Of the many instances of a
    /// stateless operator, only one gets it. An error fails the application.
    fn end_input(&mut self, _out: &mut Output) -> Result {
        Ok(())
    }
}

/// Makes the module an operator.
///
/// `register!(Counter)` names a type that implements [`Operator`].
/// `register!(keyed Counter)` names one that implements [`Keyed`].
/// `register!(fn process)` names a function, and wraps it in a stateless
/// operator called `Registered`.
#[macro_export]
macro_rules! register {
    (fn $process:path) => {
        #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
        struct Registered;

        impl $crate::Operator for Registered {
            fn configure(_: &[u8]) -> $crate::Result<Self> {
                Ok(Self)
            }

            fn record(&mut self, record: &[u8], out: &mut $crate::Output) -> $crate::Result {
                $process(record, out)
            }
        }

        $crate::register!(Registered);
    };
    (keyed $operator:ty) => {
        const _: fn(&[u8]) -> $crate::Result<$operator> = $crate::Keyed::configure;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn weir_kind() -> u32 {
                2
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn weir_configure(config: *const u8, size: usize) -> u32 {
                unsafe { $crate::exports::configure_keyed::<$operator>(config, size) }
            }
        };
    };
    ($operator:ty) => {
        // A native build exports nothing, and would otherwise find the operator unused.
        const _: fn(&[u8]) -> $crate::Result<$operator> = $crate::Operator::configure;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn weir_kind() -> u32 {
                <$operator as $crate::Operator>::STATEFUL as u32
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn weir_configure(config: *const u8, size: usize) -> u32 {
                unsafe { $crate::exports::configure::<$operator>(config, size) }
            }
        };
    };
}

/// In `configure`, names something that the operator will ask of [`Output::meta`].
/// Batches then carry only what was named. For an operator that calls `meta` and
/// names nothing, they carry all that there is.
pub fn use_meta(name: &str) {
    host::use_meta(name);
}

/// Fills `bytes` at random, as Rust's own library cannot in a module. In `configure`
/// every instance gets the same, which is a secret of the application. Each batch gets
/// others, and the same again if it is sent again: seed a generator of your own in each.
pub fn random(bytes: &mut [u8]) {
    host::random(bytes);
}

/// The importance of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Detail for the operator's author.
    Debug,
    /// Normal progress.
    Info,
    /// Something to look into.
    Warn,
    /// Something that went wrong.
    Error,
}

/// Writes a line to the application's log. `println!` goes nowhere in a module.
pub fn log(level: Level, text: &str) {
    host::log(level, text);
}

/// Formats a line for the application's log: `weir::log!(Warn, "{n} gaps")`.
#[macro_export]
macro_rules! log {
    ($level:ident, $($format:tt)+) => {
        $crate::log($crate::Level::$level, &::std::format!($($format)+))
    };
}
