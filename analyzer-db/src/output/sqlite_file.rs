//! Letting SQLite write to a file that is open and may have no name.

use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags, ffi};
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

/// SQLite's own locks would clash with ours on NFS, and nobody else opens a draft.
const FILE_SYSTEM: &CStr = c"unix-none";
/// With a number after it, this name makes SQLite open that descriptor.
const DESCRIPTOR_PREFIX: &str = "/pmusim-descriptor-";

pub(super) fn connect_to(file: &File) -> Result<Connection> {
    static OPENS_DESCRIPTORS: LazyLock<bool> = LazyLock::new(let_sqlite_open_descriptors);
    ensure!(*OPENS_DESCRIPTORS, "this build of SQLite cannot write to a file that has no name");
    let name = format!("{DESCRIPTOR_PREFIX}{}", file.as_raw_fd());
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags_and_vfs(name, flags, FILE_SYSTEM)?)
}

/// SQLite opens files only by name, and refuses `/proc/self/fd/N` as a link. But it lets us replace its `open`.
#[allow(unsafe_code)]
fn let_sqlite_open_descriptors() -> bool {
    type Open = unsafe extern "C" fn(*const c_char, c_int, c_int) -> c_int;
    unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
        // SAFETY: SQLite passes a C string. Neither call touches any other memory.
        unsafe {
            let number = CStr::from_ptr(path).to_str().ok().and_then(|path| path.strip_prefix(DESCRIPTOR_PREFIX));
            match number.and_then(|number| number.parse().ok()) {
                Some(descriptor) => libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3),
                None => libc::open(path, flags, mode as c_uint),
            }
        }
    }
    // SAFETY: a VFS lives as long as the process, and SQLite casts its `open` back to `Open` before it calls it.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(FILE_SYSTEM.as_ptr());
        let Some(set) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) else { return false };
        set(vfs, c"open".as_ptr(), Some(std::mem::transmute::<Open, unsafe extern "C" fn()>(open))) == ffi::SQLITE_OK
    }
}
