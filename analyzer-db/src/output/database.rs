//! A database as an output.

use super::{Draft, Kind, head};
use crate::Database;
use crate::schema::{APPLICATION_ID, FORMAT_VERSION};
use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags, ffi};
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const DATABASE: Kind = Kind {
    option: "-o",
    objection: |_, head| (!starts_database(head)).then_some("not a pmusim database"),
    is_blank: |path| {
        let cycles = |run: Database| run.connection().query_row("SELECT cycles FROM run", [], |row| row.get(0)).ok();
        Database::open(path).ok().and_then(cycles) == Some(0u64)
    },
};

/// SQLite's own locks would clash with ours on NFS, and nobody else opens a draft.
const FILE_SYSTEM: &CStr = c"unix-none";
/// With a number after it, this name makes SQLite open that descriptor.
const DESCRIPTOR_PREFIX: &str = "/pmusim-descriptor-";

/// A database in the making. Dropping it leaves the folder as it was.
pub struct Output(Draft);

impl Output {
    pub fn create(target: &Path) -> Result<Output> {
        Draft::create(target, &DATABASE).map(Output)
    }

    pub fn target(&self) -> &Path {
        self.0.name()
    }

    /// Opens the empty database, inside a transaction that [`Output::commit`] ends.
    pub fn connect(&self) -> Result<Connection> {
        static OPENS_DESCRIPTORS: LazyLock<bool> = LazyLock::new(let_sqlite_open_descriptors);
        ensure!(*OPENS_DESCRIPTORS, "this build of SQLite cannot write to a file that has no name");
        let name = format!("{DESCRIPTOR_PREFIX}{}", self.0.file().as_raw_fd());
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags_and_vfs(name, flags, FILE_SYSTEM)?;
        connection.execute_batch(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
             PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY; BEGIN",
        )?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(connection)
    }

    /// Marks the database complete and puts it in place.
    pub fn commit(self, connection: Connection) -> Result<()> {
        connection.execute_batch(&format!(
            "COMMIT; PRAGMA user_version = {FORMAT_VERSION}; PRAGMA application_id = {APPLICATION_ID}"
        ))?;
        connection.close().map_err(|(_, error)| error)?;
        self.0.commit()
    }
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

/// Whether the file's header is that of a complete pmusim database.
pub(crate) fn is_database(path: &Path) -> Result<bool> {
    Ok(starts_database(&head(path)?))
}

pub(super) fn starts_database(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0") && head.get(68..72) == Some(&APPLICATION_ID.to_be_bytes())
}

/// SQLite gives names such as `file:a` and `:memory:` a meaning of their own.
pub(crate) fn plain_path(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}
