// The functions of WASI that the SDK uses. As in weir.ts, the file's name is that of its module.

export declare function random_get(buffer: usize, size: usize): u16;
export declare function path_open(
  folder: u32,
  lookup: u32,
  path: ArrayBuffer,
  size: i32,
  how: u32,
  rights: u64,
  inherited: u64,
  flags: u32,
  fd: usize,
): u16;
export declare function fd_seek(fd: u32, offset: i64, whence: u32, position: usize): u16;
export declare function fd_pread(fd: u32, buffers: usize, count: u32, offset: i64, size: usize): u16;
export declare function fd_close(fd: u32): u16;
