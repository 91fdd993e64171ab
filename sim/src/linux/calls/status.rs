//! Files' sizes, permissions and times. Of the host's record only the type, size and permissions show.

use super::names::AT_FDCWD;
use crate::linux::clock::{SECOND, START_OF_DAY, Source};
use crate::linux::errno::{Answer, EACCES, EBADF, EINVAL, EOPNOTSUPP, EPERM, require};
use crate::linux::files::synthetic::{Node, S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFREG, S_IFSOCK};
use crate::linux::files::{HostFile, Kind, O_WRONLY, Place};
use crate::linux::memory::PAGE;
use crate::linux::{Process, UID};
use rustix::fs::Access;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const S_IFMT: u32 = 0o170000;
const AT_SYMLINK_NOFOLLOW: u32 = 0x100;
const AT_EMPTY_PATH: u32 = 0x1000;
/// When every file that the guest has not changed was last modified: a day before the run.
const UNCHANGED_SINCE: u64 = START_OF_DAY - 86_400 * SECOND;
const OWNER: u64 = (UID as u64) << 32 | UID as u64;

pub struct Status {
    inode: u64,
    mode: u32,
    links: u64,
    size: u64,
    modified: u64,
}

impl Status {
    fn made_up(inode: u64, mode: u32) -> Status {
        Status { inode, mode, links: 1, size: 0, modified: UNCHANGED_SINCE }
    }

    pub fn is_folder(&self) -> bool {
        self.mode & S_IFMT == S_IFDIR
    }

    fn blocks(&self) -> u64 {
        self.size.div_ceil(PAGE) * (PAGE / 512)
    }

    fn as_stat(&self) -> [u64; 16] {
        let (seconds, rest) = (self.modified / SECOND, self.modified % SECOND);
        let mut words = [0; 16];
        words[..4].copy_from_slice(&[1, self.inode, self.links << 32 | u64::from(self.mode), OWNER]);
        words[6..15].copy_from_slice(&[self.size, PAGE, self.blocks(), seconds, rest, seconds, rest, seconds, rest]);
        words
    }

    fn as_statx(&self) -> [u64; 32] {
        const STATX_BASIC_STATS: u64 = 0x7ff;
        let (uid, time) = (u64::from(UID), [self.modified / SECOND, self.modified % SECOND]);
        let mut words = [0; 32];
        words[0] = PAGE << 32 | STATX_BASIC_STATS;
        words[2..4].copy_from_slice(&[uid << 32 | self.links, u64::from(self.mode) << 32 | uid]);
        words[4..7].copy_from_slice(&[self.inode, self.size, self.blocks()]);
        words[8..16].copy_from_slice([time; 4].as_flattened());
        words[17] = 1 << 32;
        words
    }
}

/// The guest owns every file and may not give one away.
pub fn change_owner(user: u64, group: u64) -> Answer {
    require([user, group].iter().all(|&id| matches!(id as u32, UID | u32::MAX)), EPERM).and(Ok(0))
}

impl Process {
    fn host_status(&self, inode: u64, found: &Metadata) -> Status {
        let attributes = self.inodes.attributes(inode);
        Status {
            inode,
            mode: found.mode() & S_IFMT | attributes.mode.unwrap_or(found.mode() & 0o777),
            links: found.nlink().min(1),
            size: if found.is_dir() { PAGE } else { found.len() },
            modified: attributes.modified.unwrap_or(UNCHANGED_SINCE),
        }
    }

    pub(super) fn status_of(&mut self, place: &Place) -> Answer<Status> {
        match place {
            Place::Host(path) => {
                let found = path.symlink_metadata()?;
                let inode = self.inodes.number(path);
                Ok(self.host_status(inode, &found))
            }
            Place::Synthetic(path) => {
                let format = self.synthetic(path)?.format();
                let permissions = match format {
                    S_IFREG => 0o444,
                    S_IFCHR => 0o666,
                    _ => 0o555,
                };
                Ok(Status::made_up(self.inodes.number(path), format | permissions))
            }
        }
    }

    fn status_of_descriptor(&mut self, descriptor: u64) -> Answer<Status> {
        let id = self.files.id(descriptor)?;
        let mode = match &self.files.open[&id].kind {
            Kind::Host(file) => return Ok(self.host_status(file.inode, &file.handle()?.metadata()?)),
            Kind::Folder { path, .. } => return self.status_of(&self.paths.resolve_again(path)?),
            Kind::Pipe { from: Some(_), to: Some(_) } => S_IFSOCK | 0o777,
            Kind::Stream(_) | Kind::Pipe { .. } => S_IFIFO | 0o600,
            Kind::Device(_) => S_IFCHR | 0o666,
            Kind::Text(_) => S_IFREG | 0o444,
            Kind::Counter { .. } | Kind::Epoll(_) => 0o600,
        };
        Ok(Status::made_up(1 << 31 | id, mode))
    }

    fn status_at(&mut self, folder: u64, address: u64, flags: u32) -> Answer<Status> {
        let mut path = self.read_path(address)?;
        if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 {
            if folder as u32 != AT_FDCWD as u32 {
                return self.status_of_descriptor(folder);
            }
            path = ".".into();
        }
        let follow = flags & AT_SYMLINK_NOFOLLOW == 0;
        let place = self.locate(folder, &path, follow)?;
        if let (Place::Synthetic(path), true) = (&place, follow)
            && let Node::Descriptor(number) = self.synthetic(path)?
        {
            return self.status_of_descriptor(number.into());
        }
        self.status_of(&place)
    }

    pub(super) fn fstat(&mut self, descriptor: u64, result: u64) -> Answer {
        let status = self.status_of_descriptor(descriptor)?;
        self.memory.write_words(result, &status.as_stat()).and(Ok(0))
    }

    pub(super) fn fstatat(&mut self, folder: u64, address: u64, result: u64, flags: u32) -> Answer {
        let status = self.status_at(folder, address, flags)?;
        self.memory.write_words(result, &status.as_stat()).and(Ok(0))
    }

    pub(super) fn statx(&mut self, folder: u64, address: u64, flags: u32, result: u64) -> Answer {
        let status = self.status_at(folder, address, flags)?;
        self.memory.write_words(result, &status.as_statx()).and(Ok(0))
    }

    pub(super) fn statfs(&mut self, address: u64, result: u64) -> Answer {
        self.status_at(AT_FDCWD, address, 0)?;
        self.describe_file_system(result)
    }

    pub(super) fn fstatfs(&mut self, descriptor: u64, result: u64) -> Answer {
        self.files.id(descriptor)?;
        self.describe_file_system(result)
    }

    /// A half-empty ext4 of 256 GiB.
    fn describe_file_system(&mut self, result: u64) -> Answer {
        let words = [0xef53, PAGE, 1 << 26, 1 << 25, 1 << 25, 1 << 24, 1 << 23, 1, 255, PAGE, 0, 0, 0, 0, 0];
        self.memory.write_words(result, &words).and(Ok(0))
    }

    pub(super) fn faccessat(&mut self, folder: u64, address: u64, wanted: u32, flags: u32) -> Answer {
        require(wanted < 8, EINVAL)?;
        let mode = self.status_at(folder, address, flags)?.mode;
        match self.locate_at(folder, address, true) {
            Ok(Place::Host(path)) if mode & S_IFMT != S_IFLNK => {
                rustix::fs::access(&path, Access::from_bits_truncate(wanted as _))?;
            }
            _ => require(mode >> 6 & wanted == wanted, EACCES)?,
        }
        Ok(0)
    }

    pub(super) fn fchmod(&mut self, descriptor: u64, mode: u32) -> Answer {
        let id = self.files.id(descriptor)?;
        match &self.files.open[&id].kind {
            Kind::Host(file) => {
                file.handle()?.set_permissions(Permissions::from_mode(mode & 0o777))?;
                self.inodes.attributes_mut(file.inode).mode = Some(mode & 0o777);
                Ok(0)
            }
            Kind::Folder { path, .. } => match self.paths.resolve_again(path)? {
                Place::Host(path) => self.change_mode(&path, mode),
                Place::Synthetic(_) => Err(EPERM),
            },
            _ => Ok(0),
        }
    }

    pub(super) fn fchmodat(&mut self, folder: u64, address: u64, mode: u32) -> Answer {
        let path = self.changeable(folder, address, true)?;
        self.change_mode(&path, mode)
    }

    fn change_mode(&mut self, path: &Path, mode: u32) -> Answer {
        fs::set_permissions(path, Permissions::from_mode(mode & 0o777))?;
        let inode = self.inodes.number(path);
        self.inodes.attributes_mut(inode).mode = Some(mode & 0o777);
        Ok(0)
    }

    /// Changes the time that the guest sees. The host's stays true, so that `make` is not misled.
    pub(super) fn utimensat(&mut self, folder: u64, address: u64, times: u64, flags: u32) -> Answer {
        const UTIME_NOW: u64 = (1 << 30) - 1;
        const UTIME_OMIT: u64 = (1 << 30) - 2;
        let status =
            if address == 0 { self.status_of_descriptor(folder) } else { self.status_at(folder, address, flags) }?;
        let [_, _, seconds, rest] = if times == 0 { [UTIME_NOW; 4] } else { self.memory.read_words(times)? };
        self.inodes.attributes_mut(status.inode).modified = Some(match rest {
            UTIME_NOW => self.read_clock(Source::TimeOfDay),
            UTIME_OMIT => status.modified,
            0..SECOND => seconds.saturating_mul(SECOND).saturating_add(rest),
            _ => return Err(EINVAL),
        });
        Ok(0)
    }

    fn writable_file(&mut self, descriptor: u64) -> Answer<HostFile> {
        match &self.files.get(descriptor)?.kind {
            Kind::Host(file) if file.writable => Ok(file.clone()),
            Kind::Host(_) => Err(EBADF),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn truncate(&mut self, address: u64, length: u64) -> Answer {
        let path = self.changeable(AT_FDCWD, address, true)?;
        require(path.metadata()?.is_file(), EINVAL)?;
        let file = self.open_host(&path, O_WRONLY, 0)?;
        self.resize(&file, length)
    }

    pub(super) fn ftruncate(&mut self, descriptor: u64, length: u64) -> Answer {
        let file = self.writable_file(descriptor)?;
        self.resize(&file, length)
    }

    pub(super) fn fallocate(&mut self, descriptor: u64, mode: u32, offset: u64, length: u64) -> Answer {
        let file = self.writable_file(descriptor)?;
        require(mode == 0, EOPNOTSUPP)?;
        self.resize(&file, offset.saturating_add(length).max(file.length()?))
    }

    fn resize(&mut self, file: &HostFile, length: u64) -> Answer {
        let kept = file.length()?.min(length);
        file.handle()?.set_len(length)?;
        self.truncated(file.inode, kept);
        Ok(0)
    }

    pub(super) fn truncated(&mut self, inode: u64, length: u64) {
        self.memory.after_truncation(inode, length);
        self.inodes.attributes_mut(inode).modified = Some(self.read_clock(Source::TimeOfDay));
    }
}
