// The host's functions. AssemblyScript imports each from the module that its file is named after.

export declare function emit(records: usize, size: usize): void;
export declare function reject(index: u32, reason: ArrayBuffer, size: i32): void;
export declare function log(level: i32, text: ArrayBuffer, size: i32): void;
export declare function fail(reason: ArrayBuffer, size: i32): void;
export declare function meta(origin: u32, name: ArrayBuffer, size: i32, buffer: usize, room: i32): i32;
export declare function use_meta(name: ArrayBuffer, size: i32): void;
