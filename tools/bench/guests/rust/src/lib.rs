//! The benchmark's filter as a Rust guest for Bento. It reads fields as Weir's guest
//! does, and reuses one buffer so that Bento has nothing to free.

// The whole crate would import Weir's host functions, which Bento lacks.
#[path = "../../../../../sdk/rust/src/field/mod.rs"]
#[allow(dead_code, unused_imports)]
mod field;

use field::Reader;
use std::cell::RefCell;

thread_local! {
    static READER: Reader<1> = Reader::new([&["value"]]);
    static MESSAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[link(wasm_import_module = "bento_wasm")]
extern "C" {
    fn v0_msg_as_bytes() -> u64;
    fn v0_msg_set_bytes(data: *const u8, size: usize);
}

/// Returns where Bento is to write the message.
#[no_mangle]
pub extern "C" fn allocate(size: usize) -> *mut u8 {
    MESSAGE.with_borrow_mut(|message| {
        message.resize(size, 0);
        message.as_mut_ptr()
    })
}

/// Empties the message unless its value is above 900.
#[no_mangle]
pub extern "C" fn process() {
    // SAFETY: Bento writes only the bytes that `allocate` gave it.
    unsafe { v0_msg_as_bytes() };
    let passes = MESSAGE.with_borrow(|message| {
        let fields = READER.with(|reader| reader.read(message));
        fields.is_ok_and(|[value]| value.as_f64().is_some_and(|value| value > 900.0))
    });
    if !passes {
        // SAFETY: nothing is read from an empty range.
        unsafe { v0_msg_set_bytes(std::ptr::null(), 0) };
    }
}
