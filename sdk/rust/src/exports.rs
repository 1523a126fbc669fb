//! Wasm ABI 1. `register!` adds the exports that depend on the operator's type.

use crate::instance::{Header, Instance, Process};
use crate::keyed::{layout::Task, table::Table};
use crate::{Keyed, Operator, Result};
use std::{cell::RefCell, panic, slice};

thread_local! {
    // Words, so that it is 8-aligned.
    static INPUT: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
    static RUNNING: RefCell<Option<Box<dyn Process>>> = const { RefCell::new(None) };
}

#[no_mangle]
extern "C" fn weir_abi() -> u32 {
    1
}

#[no_mangle]
extern "C" fn weir_buffer(size: usize) -> *mut u64 {
    INPUT.with_borrow_mut(|input| {
        let words = size / 8 + 1;
        if words > input.capacity() {
            *input = Vec::new(); // its space may serve for the new one
            input.reserve_exact(words + words / 4);
        }
        input.as_mut_ptr()
    })
}

/// # Safety
/// `config` must point to `size` bytes.
pub unsafe fn configure<O: Operator>(config: *const u8, size: usize) -> u32 {
    start(Instance::<O>::start, slice::from_raw_parts(config, size))
}

/// # Safety
/// `config` must point to `size` bytes.
pub unsafe fn configure_keyed<K: Keyed>(config: *const u8, size: usize) -> u32 {
    start(Table::<K>::start, slice::from_raw_parts(config, size))
}

fn start<P: Process + 'static>(start: fn(&[u8]) -> Result<P>, config: &[u8]) -> u32 {
    panic::set_hook(Box::new(|panic| {
        host::fail(&panic.to_string().replacen(":\n", ": ", 1));
    }));
    status(start(config).map(|instance| RUNNING.set(Some(Box::new(instance)))))
}

#[no_mangle]
unsafe extern "C" fn weir_process(call: *mut Header, size: usize) -> u32 {
    let records = slice::from_raw_parts(call.add(1).cast(), size - size_of::<Header>());
    status(RUNNING.with_borrow_mut(|running| match running {
        Some(instance) => instance.process(&mut *call, records),
        None => Err("weir_process was called before weir_configure".into()),
    }))
}

#[no_mangle]
unsafe extern "C" fn weir_state(call: *mut Task, size: usize) -> u32 {
    let entries = slice::from_raw_parts(call.add(1).cast(), size - size_of::<Task>());
    status(RUNNING.with_borrow_mut(|running| match running {
        Some(instance) => instance.perform(&mut *call, entries),
        None => Err("weir_state was called before weir_configure".into()),
    }))
}

fn status(result: Result) -> u32 {
    let Err(reason) = result else { return 0 };
    host::fail(&reason.to_string());
    1
}

// SAFETY, throughout: the host keeps within the sizes given, and only during the call.
pub(crate) mod host {
    mod imports {
        #[link(wasm_import_module = "weir")]
        extern "C" {
            pub fn emit(records: *const u8, size: usize);
            pub fn reject(index: u32, reason: *const u8, size: usize);
            pub fn log(level: u32, text: *const u8, size: usize);
            pub fn fail(reason: *const u8, size: usize);
            pub fn meta(origin: u32, name: *const u8, size: usize, to: *mut u8, room: usize)
                -> i32;
            pub fn use_meta(name: *const u8, size: usize);
        }

        #[link(wasm_import_module = "wasi_snapshot_preview1")]
        extern "C" {
            pub fn random_get(to: *mut u8, size: usize) -> u32;
        }
    }

    pub fn emit(records: &[u8]) {
        unsafe { imports::emit(records.as_ptr(), records.len()) }
    }

    pub fn reject(index: u32, reason: &str) {
        unsafe { imports::reject(index, reason.as_ptr(), reason.len()) }
    }

    pub fn log(level: crate::Level, text: &str) {
        unsafe { imports::log(level as u32, text.as_ptr(), text.len()) }
    }

    pub fn meta(origin: u32, name: &str) -> Option<Vec<u8>> {
        let fetch = |to: &mut [u8]| unsafe {
            imports::meta(origin, name.as_ptr(), name.len(), to.as_mut_ptr(), to.len())
        };
        let mut value = vec![0; usize::try_from(fetch(&mut [])).ok()?];
        fetch(&mut value);
        Some(value)
    }

    pub fn use_meta(name: &str) {
        unsafe { imports::use_meta(name.as_ptr(), name.len()) }
    }

    pub fn random(bytes: &mut [u8]) {
        unsafe { imports::random_get(bytes.as_mut_ptr(), bytes.len()) };
    }

    pub fn fail(reason: &str) {
        unsafe { imports::fail(reason.as_ptr(), reason.len()) }
    }
}
