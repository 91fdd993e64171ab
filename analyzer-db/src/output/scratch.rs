//! The file that holds a draft, and the lock that keeps a second writer from its target.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) enum Scratch {
    /// It has no name until it is whole, so nothing is left however the process ends.
    #[cfg(target_os = "linux")]
    Nameless { file: File, _lock: File },
    /// For file systems that have no nameless files, such as NFS. The file is locked, which tells a writer at work
    /// from what a killed one left for the next to reuse.
    Named { file: File, path: PathBuf },
}

impl Scratch {
    /// Gives `None` if another writer has `target`.
    pub(super) fn claim(target: &Path) -> io::Result<Option<Scratch>> {
        #[cfg(target_os = "linux")]
        if let Ok(claimed) = nameless::claim(target) {
            return Ok(claimed);
        }
        Scratch::claim_named(target)
    }

    fn claim_named(target: &Path) -> io::Result<Option<Scratch>> {
        let path = target.with_added_extension("pmusim-partial");
        if path.is_symlink() {
            fs::remove_file(&path)?;
        }
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        // Some network file systems have no locks at all; that is no reason to refuse.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !names(&path, &file) {
            return Ok(None);
        }
        file.set_len(0)?;
        Ok(Some(Scratch::Named { file, path }))
    }

    pub(super) fn file(&self) -> &File {
        match self {
            #[cfg(target_os = "linux")]
            Scratch::Nameless { file, .. } => file,
            Scratch::Named { file, .. } => file,
        }
    }

    /// Takes the place of whatever is called `target`.
    pub(super) fn rename(&self, target: &Path) -> io::Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Scratch::Nameless { file, .. } => match nameless::link(file, target) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    fs::remove_file(target).and_then(|()| nameless::link(file, target))
                }
                other => other,
            },
            Scratch::Named { path, .. } => fs::rename(path, target),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Scratch::Named { file, path } = self
            && names(path, file)
        {
            // The next writer reuses what cannot be removed.
            let _ = fs::remove_file(path);
        }
    }
}

/// Whether `path` still names `file`, which its last holder may have renamed.
fn names(path: &Path, file: &File) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    path.symlink_metadata().map(identity).is_ok_and(|named| file.metadata().map(identity).ok() == Some(named))
}

#[cfg(target_os = "linux")]
mod nameless {
    use super::{File, Path, PathBuf, Scratch, io};
    use crate::output::target::folder_of;
    use rustix::fs::{AtFlags, CWD, Mode, OFlags};
    use sha2::{Digest, Sha256};
    use std::os::fd::AsRawFd;

    pub(super) fn claim(target: &Path) -> io::Result<Option<Scratch>> {
        let folder = File::open(folder_of(target))?;
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(&folder, ".", flags, Mode::from_raw_mode(0o666))?);
        // Without /proc it could never be given a name.
        in_proc(&file).metadata()?;
        let hash = Sha256::digest(target.file_name().unwrap_or_default().as_encoded_bytes());
        let byte = hash.iter().take(7).fold(0, |number: libc::off_t, &byte| number << 8 | libc::off_t::from(byte));
        Ok(lock(&folder, byte)?.then_some(Scratch::Nameless { file, _lock: folder }))
    }

    /// A lock file would be left behind, so each name has one byte of its folder to lock. A folder can only be locked
    /// for reading, which excludes nobody: we lock it, and then ask whether anyone else has too.
    #[allow(unsafe_code)]
    fn lock(folder: &File, byte: libc::off_t) -> io::Result<bool> {
        let ask = |command: libc::c_int, kind: libc::c_int| {
            let (l_type, l_whence) = (kind as libc::c_short, libc::SEEK_SET as libc::c_short);
            let mut lock = libc::flock { l_type, l_whence, l_start: byte, l_len: 1, l_pid: 0 };
            // SAFETY: the descriptor is open, and the call touches only the structure that it is given.
            match unsafe { libc::fcntl(folder.as_raw_fd(), command, &raw mut lock) } {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(libc::c_int::from(lock.l_type)),
            }
        };
        ask(libc::F_OFD_SETLK, libc::F_RDLCK)?;
        Ok(ask(libc::F_OFD_GETLK, libc::F_WRLCK)? == libc::F_UNLCK)
    }

    pub(super) fn link(file: &File, target: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, in_proc(file), CWD, target, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn in_proc(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_named_scratch_file_excludes_a_second_and_goes_away() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("out");
        fs::write(folder.path().join("out.pmusim-partial"), "what a killed writer left").unwrap();
        let first = Scratch::claim_named(&target).unwrap().unwrap();
        assert!(Scratch::claim_named(&target).unwrap().is_none());
        first.file().write_all(b"whole").unwrap();
        first.rename(&target).unwrap();
        drop((first, Scratch::claim_named(&target).unwrap().unwrap()));
        assert_eq!(fs::read(&target).unwrap(), b"whole");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
