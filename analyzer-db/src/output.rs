//! Replacing a database without ever losing one.

use crate::schema::{APPLICATION_ID, FORMAT_VERSION};
use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const PARTIAL_SUFFIX: &str = ".pmusim-partial";

/// A database in the making, beside its target. Dropping it leaves the folder as it was.
pub struct Output {
    target: PathBuf,
    partial: PathBuf,
    /// Locked, which tells a writer at work from what a killed one left.
    file: File,
}

impl Output {
    /// Refuses a target that holds anything but a pmusim database, or that another process is writing.
    pub fn create(target: &Path) -> Result<Output> {
        let target = if target.is_symlink() { target.canonicalize().unwrap_or(target.into()) } else { target.into() };
        check_replaceable(&target)?;
        let partial = with_suffix(&target, PARTIAL_SUFFIX);
        let cannot_write = || format!("cannot write {} (choose another place with -o)", target.display());
        let Some(file) = claim(&partial).with_context(cannot_write)? else {
            bail!("another pmusim is writing {}: wait for it, or choose another name with -o", target.display());
        };
        Ok(Output { target, partial, file })
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Opens the empty database, inside a transaction that [`Output::commit`] ends.
    pub fn connect(&self) -> Result<Connection> {
        // SQLite's own locks would clash with ours on NFS, and nobody else opens this file.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags_and_vfs(plain_path(&self.partial), flags, c"unix-none")?;
        connection.execute_batch(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
             PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY; BEGIN",
        )?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(connection)
    }

    /// Marks the database complete and puts it in place. What was there becomes `TARGET.old`.
    pub fn commit(self, connection: Connection) -> Result<()> {
        connection.execute_batch(&format!(
            "COMMIT; PRAGMA user_version = {FORMAT_VERSION}; PRAGMA application_id = {APPLICATION_ID}"
        ))?;
        connection.close().map_err(|(_, error)| error)?;
        check_replaceable(&self.target)?;
        if self.target.metadata().is_ok_and(|earlier| earlier.len() > 0) {
            fs::rename(&self.target, with_suffix(&self.target, ".old"))?;
        }
        Ok(fs::rename(&self.partial, &self.target)?)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if names(&self.partial, &self.file) {
            // The next run reuses what cannot be removed.
            let _ = fs::remove_file(&self.partial);
        }
    }
}

/// Opens, locks and empties `path`, unless another process has it.
fn claim(path: &Path) -> io::Result<Option<File>> {
    if path.is_symlink() {
        fs::remove_file(path)?;
    }
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    // Some network file systems have no locks at all; that is no reason to refuse.
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !names(path, &file) {
        return Ok(None);
    }
    file.set_len(0)?;
    Ok(Some(file))
}

/// Whether `path` still names `file`, which its last holder may have renamed.
fn names(path: &Path, file: &File) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    path.symlink_metadata().map(identity).is_ok_and(|named| file.metadata().map(identity).ok() == Some(named))
}

fn check_replaceable(target: &Path) -> Result<()> {
    for path in [target, &with_suffix(target, ".old")] {
        let metadata = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other.with_context(|| format!("cannot write {}", path.display()))?,
        };
        if !metadata.is_file() || (metadata.len() > 0 && !is_database(path)?) {
            bail!(
                "{} is not a pmusim database, so it will not be replaced: move it, or choose another name with -o",
                path.display()
            );
        }
    }
    Ok(())
}

/// Whether the file's header is that of a complete pmusim database.
pub(crate) fn is_database(path: &Path) -> Result<bool> {
    let mut header = Vec::new();
    File::open(path)
        .and_then(|file| file.take(72).read_to_end(&mut header))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(header.starts_with(b"SQLite format 3\0") && header.get(68..) == Some(&APPLICATION_ID.to_be_bytes()))
}

/// SQLite gives names such as `file:a` and `:memory:` a meaning of their own.
pub(crate) fn plain_path(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
