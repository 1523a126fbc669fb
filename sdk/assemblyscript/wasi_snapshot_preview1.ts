// The one function of WASI that the SDK uses. As in weir.ts, the file's name is that of its module.

export declare function random_get(buffer: usize, size: usize): u16;
