import { fd_close, fd_pread, fd_seek, path_open } from "./wasi_snapshot_preview1";

const ROOT: u32 = 3;
const RIGHTS_TO_READ: u64 = 6;
const FROM_END: u32 = 2;

// The host's answer, and then the buffer of a read.
const answer = memory.data(16, 8);

/** One of the stage's files, open for reading. */
export class File {
  private constructor(
    private fd: u32,
    readonly size: i32,
  ) {}

  /** Opens /NAME, or returns null if the stage has no such file. */
  static open(path: string): File | null {
    const name = String.UTF8.encode(path);
    if (path_open(ROOT, 0, name, name.byteLength, 0, RIGHTS_TO_READ, 0, 0, answer) != 0) return null;
    const fd = load<u32>(answer);
    fd_seek(fd, 0, FROM_END, answer);
    return new File(fd, load<i32>(answer));
  }

  /** Fills buffer from an offset on, and returns the number of bytes, which is less at the end of the file. */
  readAt(buffer: Uint8Array, offset: i32): i32 {
    store<usize>(answer, buffer.dataStart, 8);
    store<i32>(answer, buffer.length, 12);
    assert(fd_pread(this.fd, answer + 8, 1, offset, answer) == 0, "the file is closed, or the offset negative");
    return load<i32>(answer);
  }

  close(): void {
    fd_close(this.fd);
  }
}

/** Returns all of /NAME, or null if the stage has no such file. */
export function readFile(path: string): Uint8Array | null {
  const file = File.open(path);
  if (file === null) return null;
  const content = new Uint8Array(file.size);
  file.readAt(content, 0);
  file.close();
  return content;
}
