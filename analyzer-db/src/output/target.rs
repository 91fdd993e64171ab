//! What the name of an output stands for.

use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) enum OutputTarget {
    /// The path's last name is no link, and need not exist.
    File(PathBuf),
    /// A pipe or a device, or whatever a descriptor of this process is open on, as with `/dev/stdout`.
    Stream { descriptor: Option<RawFd> },
}

impl OutputTarget {
    pub(super) fn of(name: &Path) -> io::Result<OutputTarget> {
        // The host follows the links first, so that it refuses a loop, or a link that it would not trust.
        let is_special = match name.metadata() {
            Ok(found) => !found.is_file() && !found.is_dir(),
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            Err(error) => return Err(error),
        };
        let mut path = name.to_owned();
        loop {
            if let Some(descriptor) = own_descriptor(&path) {
                return Ok(OutputTarget::Stream { descriptor: Some(descriptor) });
            }
            let Ok(next) = path.read_link() else { break };
            path = path.with_file_name(next);
        }
        let names_folder = path.file_name().is_none_or(|last| !path.as_os_str().as_bytes().ends_with(last.as_bytes()));
        match () {
            () if is_special => Ok(OutputTarget::Stream { descriptor: None }),
            () if names_folder && !path.exists() => Err(io::Error::from_raw_os_error(libc::ENOENT)),
            () => Ok(OutputTarget::File(path)),
        }
    }
}

/// N, if `path` is some spelling of `/dev/fd/N` and that is open.
fn own_descriptor(path: &Path) -> Option<RawFd> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    let folder = folder_of(path).canonicalize().ok()?;
    let is_folder = |name: &&str| Path::new(name).canonicalize().is_ok_and(|own| own == folder);
    (["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"].iter().any(is_folder) && path.exists()).then_some(number)
}

/// Whether output to `name` goes through something, and makes no file of that name.
pub fn is_stream(name: &Path) -> bool {
    matches!(OutputTarget::of(name), Ok(OutputTarget::Stream { .. }))
}

/// Whether two outputs are one file, or one is the other's `.old`.
pub fn overlap(first: &Path, second: &Path) -> bool {
    let resolve = |name: &Path| match OutputTarget::of(name) {
        Ok(OutputTarget::File(path)) => Some(folder_of(&path).canonicalize().ok()?.join(path.file_name()?)),
        _ => None,
    };
    let by_name = resolve(first).zip(resolve(second)).is_some_and(|(a, b)| a == b || old(&a) == b || a == old(&b));
    let [first, second] = [first, second].map(|name| name.metadata().ok().map(|found| (found.dev(), found.ino())));
    by_name || (first.is_some() && first == second)
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn old(path: &Path) -> PathBuf {
    path.with_added_extension("old")
}
