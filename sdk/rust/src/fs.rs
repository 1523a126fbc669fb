//! Read the stage's `files`, each at `/NAME`.
//!
//! `std::fs` reaches nothing from an operator, so this stands in for the part
//! of it that reads. In a native build it is that part.

#[cfg(not(target_arch = "wasm32"))]
pub use std::fs::{read, read_to_string, File};
#[cfg(target_arch = "wasm32")]
pub use wasi::{read, read_to_string, File};

// SAFETY, throughout: the host keeps within the sizes given, and only during the call.
#[cfg(target_arch = "wasm32")]
mod wasi {
    use std::io::{Error, ErrorKind, Read, Result, Seek, SeekFrom};
    use std::path::Path;

    const ROOT: u32 = 3;
    const RIGHTS_TO_READ: u64 = 0b110;
    const BAD_FILE: u32 = 8;
    const NO_ENTRY: u32 = 44;

    #[repr(C)]
    struct Buffer(*mut u8, usize);

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn path_open(
            folder: u32,
            lookup: u32,
            path: *const u8,
            size: usize,
            how: u32,
            rights: u64,
            inherited: u64,
            flags: u32,
            fd: &mut u32,
        ) -> u32;
        fn fd_read(fd: u32, buffers: &Buffer, count: usize, size: &mut usize) -> u32;
        fn fd_seek(fd: u32, offset: i64, whence: u32, position: &mut u64) -> u32;
        fn fd_close(fd: u32) -> u32;
    }

    fn check(errno: u32) -> Result<()> {
        match errno {
            0 => Ok(()),
            _ => Err(Error::other(format!("WASI error {errno}"))),
        }
    }

    /// An open file.
    pub struct File(u32);

    impl File {
        /// Opens a file for reading.
        pub fn open(path: impl AsRef<Path>) -> Result<Self> {
            let path = path.as_ref().to_string_lossy();
            let (start, size, mut fd) = (path.as_ptr(), path.len(), 0);
            match unsafe { path_open(ROOT, 0, start, size, 0, RIGHTS_TO_READ, 0, 0, &mut fd) } {
                BAD_FILE | NO_ENTRY => {
                    let reason = format!("the stage has no file {path}");
                    Err(Error::new(ErrorKind::NotFound, reason))
                }
                errno => check(errno).map(|()| Self(fd)),
            }
        }
    }

    impl Read for File {
        fn read(&mut self, to: &mut [u8]) -> Result<usize> {
            let (buffer, mut size) = (Buffer(to.as_mut_ptr(), to.len()), 0);
            check(unsafe { fd_read(self.0, &buffer, 1, &mut size) })?;
            Ok(size)
        }
    }

    impl Seek for File {
        fn seek(&mut self, to: SeekFrom) -> Result<u64> {
            let (offset, whence) = match to {
                SeekFrom::Start(offset) => (offset as i64, 0),
                SeekFrom::Current(offset) => (offset, 1),
                SeekFrom::End(offset) => (offset, 2),
            };
            let mut position = 0;
            check(unsafe { fd_seek(self.0, offset, whence, &mut position) })?;
            Ok(position)
        }
    }

    impl Drop for File {
        fn drop(&mut self) {
            unsafe { fd_close(self.0) };
        }
    }

    /// Returns all of a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let mut file = File::open(path)?;
        let mut content = vec![0; file.seek(SeekFrom::End(0))? as usize];
        file.rewind()?;
        file.read_exact(&mut content)?;
        Ok(content)
    }

    /// Returns all of a file that is UTF-8.
    pub fn read_to_string(path: impl AsRef<Path>) -> Result<String> {
        String::from_utf8(read(path)?).map_err(|cause| Error::new(ErrorKind::InvalidData, cause))
    }
}
