//! Advisory file locks. The table decides among the program's own; each is also taken on the host, against other
//! processes there.

use super::{FileId, HostFile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::ops::Range;
use std::os::fd::AsRawFd;

/// The end of a lock that covers the file however far it grows.
pub const END: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    /// By `F_SETLK`.
    Process,
    /// By `F_OFD_SETLK`.
    OpenFile(FileId),
    /// By `flock`, whose locks take no notice of the others.
    Flock(FileId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    Shared,
    Exclusive,
    Released,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lock {
    pub owner: Owner,
    pub hold: Hold,
    pub bytes: Range<u64>,
}

/// By inode, in the order of their starts.
#[derive(Default, Serialize, Deserialize)]
pub struct Locks(BTreeMap<u64, Vec<Lock>>);

impl Locks {
    pub fn on(&self, inode: u64) -> &[Lock] {
        self.0.get(&inode).map_or(&[], Vec::as_slice)
    }

    pub fn in_the_way(&self, inode: u64, wanted: &Lock) -> Option<&Lock> {
        let is_flock = |lock: &Lock| matches!(lock.owner, Owner::Flock(_));
        self.on(inode).iter().find(|held| {
            let clashes = wanted.hold == Hold::Exclusive || wanted.hold == Hold::Shared && held.hold == Hold::Exclusive;
            let overlaps = held.bytes.start < wanted.bytes.end && wanted.bytes.start < held.bytes.end;
            clashes && overlaps && held.owner != wanted.owner && is_flock(held) == is_flock(wanted)
        })
    }

    /// Replaces what the owner holds of those bytes, and joins like neighbours.
    pub fn set(&mut self, inode: u64, mut new: Lock) {
        let mut locks = Vec::new();
        for held in self.0.remove(&inode).unwrap_or_default() {
            if held.owner != new.owner || held.bytes.end < new.bytes.start || new.bytes.end < held.bytes.start {
                locks.push(held);
            } else if held.hold == new.hold {
                new.bytes = new.bytes.start.min(held.bytes.start)..new.bytes.end.max(held.bytes.end);
            } else {
                let rest = [held.bytes.start..new.bytes.start, new.bytes.end..held.bytes.end];
                locks.extend(rest.into_iter().filter(|bytes| !bytes.is_empty()).map(|bytes| Lock { bytes, ..held }));
            }
        }
        locks.extend(Some(new).filter(|new| new.hold != Hold::Released));
        locks.sort_by_key(|lock| lock.bytes.start);
        if !locks.is_empty() {
            self.0.insert(inode, locks);
        }
    }

    /// Releases all that `owner` holds on a file, and says whether there was anything.
    pub fn release(&mut self, inode: u64, owner: Owner, host: Option<&HostFile>) -> bool {
        let holds = self.on(inode).iter().any(|lock| lock.owner == owner);
        if holds {
            let release = Lock { owner, hold: Hold::Released, bytes: 0..END };
            host.map(|host| release.take_on_host(host));
            self.set(inode, release);
        }
        holds
    }
}

impl Lock {
    /// False if another process of the host is in the way. A file system without locks has nobody in the way.
    pub fn take_on_host(&self, file: &HostFile) -> bool {
        let Ok(handle) = file.handle() else { return true };
        let outcome = match (self.owner, self.hold) {
            (Owner::Flock(_), Hold::Shared) => handle.try_lock_shared(),
            (Owner::Flock(_), Hold::Exclusive) => handle.try_lock(),
            (Owner::Flock(_), Hold::Released) => handle.unlock().map_err(TryLockError::Error),
            _ => {
                let command = if self.owner == Owner::Process { libc::F_SETLK } else { libc::F_OFD_SETLK };
                let error = self.ask_host(handle, command).err().and_then(|error| error.raw_os_error());
                return !matches!(error, Some(libc::EAGAIN | libc::EACCES));
            }
        };
        !matches!(outcome, Err(TryLockError::WouldBlock))
    }

    /// How another process of the host holds which bytes, if it is in the way of this lock on a range.
    pub fn in_the_way_on_host(&self, file: &HostFile) -> Option<(Hold, Range<u64>)> {
        let command = if self.owner == Owner::Process { libc::F_GETLK } else { libc::F_OFD_GETLK };
        let found = self.ask_host(file.handle().ok()?, command).ok()?;
        let hold = [Hold::Shared, Hold::Exclusive].into_iter().find(|&hold| host_type(hold) == found.l_type)?;
        let start = found.l_start as u64;
        Some((hold, start..if found.l_len == 0 { END } else { start + found.l_len as u64 }))
    }

    #[allow(unsafe_code)]
    fn ask_host(&self, handle: &File, command: i32) -> std::io::Result<libc::flock> {
        // SAFETY: a flock is plain integers.
        let mut request: libc::flock = unsafe { std::mem::zeroed() };
        (request.l_type, request.l_start) = (host_type(self.hold), self.bytes.start as _);
        request.l_len = if self.bytes.end == END { 0 } else { (self.bytes.end - self.bytes.start) as _ };
        // SAFETY: the lock commands read and write only the one flock that they are given.
        let result = unsafe { libc::fcntl(handle.as_raw_fd(), command, &raw mut request) };
        if result == 0 { Ok(request) } else { Err(std::io::Error::last_os_error()) }
    }
}

fn host_type(hold: Hold) -> i16 {
    (match hold {
        Hold::Shared => libc::F_RDLCK,
        Hold::Exclusive => libc::F_WRLCK,
        Hold::Released => libc::F_UNLCK,
    }) as i16
}
