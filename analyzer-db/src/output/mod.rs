//! The one way in which pmusim writes a file that the user has named.
//!
//! The contents go into a [`Draft`], which takes the name only when it is whole and on the disk. What had the name
//! becomes `NAME.old`, and a file of another [`OutputKind`] is never replaced.

mod database;
mod export;
mod scratch;
mod sqlite_file;
mod stream;
mod target;

pub use database::DatabaseDraft;
pub use export::EXPORT;
pub use stream::{INTERRUPTED, InterruptibleWriter};
pub use target::{is_stream, overlap};

use crate::database::head;
use anyhow::{Context, Result, bail};
use scratch::Scratch;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use target::{OutputTarget, old};

/// What sets one kind of output apart.
pub struct OutputKind {
    /// The option that names it.
    pub option: &'static str,
    /// Why the file that starts with `head` may not be replaced, to follow the word "is".
    pub objection: fn(path: &Path, head: &[u8]) -> Option<&'static str>,
    /// Whether a file of this kind holds no result, and so should not push one out of `NAME.old`.
    pub is_blank: fn(&Path) -> bool,
}

/// An output in the making. Dropping it leaves the folder as it was.
pub struct Draft {
    /// As the user gave it.
    name: PathBuf,
    kind: &'static OutputKind,
    home: DraftHome,
}

enum DraftHome {
    File {
        path: PathBuf,
        scratch: Scratch,
    },
    /// A pipe or a device gets a copy at the end, since the contents are not written in order.
    Stream {
        stream: InterruptibleWriter<File>,
        spool: File,
    },
}

impl Draft {
    /// Fails now, before any work is done, if the file may not be replaced or another process is writing it.
    pub fn create(name: &Path, kind: &'static OutputKind) -> Result<Draft> {
        let OutputKind { option, .. } = kind;
        let cannot_write = || format!("cannot write {} (choose another place with {option})", name.display());
        let home = match OutputTarget::of(name).with_context(cannot_write)? {
            OutputTarget::File(path) => {
                check_replaceable(&path, kind)?;
                let Some(scratch) = Scratch::claim(&path).with_context(cannot_write)? else {
                    let name = name.display();
                    bail!("another pmusim is writing {name}: wait for it, or choose another name with {option}");
                };
                inherit_access(scratch.file(), &path);
                DraftHome::File { path, scratch }
            }
            OutputTarget::Stream { descriptor } => DraftHome::Stream {
                stream: InterruptibleWriter::open(name, descriptor).with_context(cannot_write)?,
                spool: tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?,
            },
        };
        Ok(Draft { name: name.into(), kind, home })
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Empty at first, and open for reading and writing.
    pub fn file(&self) -> &File {
        match &self.home {
            DraftHome::File { scratch, .. } => scratch.file(),
            DraftHome::Stream { spool, .. } => spool,
        }
    }

    /// Puts the contents in place.
    pub fn commit(self) -> Result<()> {
        match self.home {
            DraftHome::File { path, scratch } => replace(&path, &scratch, self.kind),
            DraftHome::Stream { mut stream, mut spool } => {
                spool.rewind()?;
                io::copy(&mut spool, &mut stream)?;
                Ok(stream.flush()?)
            }
        }
    }
}

fn replace(path: &Path, scratch: &Scratch, kind: &OutputKind) -> Result<()> {
    inherit_access(scratch.file(), path);
    scratch.file().sync_all()?;
    check_replaceable(path, kind)?;
    let old = old(path);
    let holds_result = |path: &Path| has_contents(path) && !(kind.is_blank)(path);
    let is_kept = holds_result(path) || (has_contents(path) && !holds_result(&old));
    if is_kept {
        fs::rename(path, &old)?;
    }
    if let Err(error) = scratch.rename(path) {
        if is_kept {
            fs::rename(&old, path).with_context(|| format!("{error}; the earlier file is {}", old.display()))?;
        }
        return Err(error.into());
    }
    // Some file systems cannot sync a folder, and some folders cannot be read. The file is whole all the same.
    let _ = File::open(target::folder_of(path)).and_then(|folder| folder.sync_all());
    Ok(())
}

fn has_contents(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

/// Gives `file` the owner, group and mode of the one that it will replace, as far as the host lets us.
fn inherit_access(file: &File, earlier: &Path) {
    let Ok(earlier) = earlier.metadata() else { return };
    let _ = fchown(file, None, Some(earlier.gid()));
    let _ = file.set_permissions(earlier.permissions());
    let _ = fchown(file, Some(earlier.uid()), None);
}

/// Looks at the file, and at the `.old` that it would push out.
fn check_replaceable(path: &Path, kind: &OutputKind) -> Result<()> {
    for path in [path, &old(path)] {
        let metadata = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other.with_context(|| format!("cannot write {}", path.display()))?,
        };
        let objection = match () {
            () if metadata.is_dir() => Some("a folder"),
            () if !metadata.is_file() => Some("not an ordinary file"),
            () if metadata.len() == 0 => return Ok(()),
            () => (kind.objection)(path, &head(path)?),
        };
        if let Some(objection) = objection {
            let (name, option) = (path.display(), kind.option);
            bail!("{name} is {objection}, so it will not be replaced: move it, or choose another name with {option}");
        }
    }
    Ok(())
}
