//! What `poll` and `epoll` say of a file, and whom a change in it concerns.

use super::{FileId, FileKind, FileTable, Pipe, PipeId, StandardStream};
use crate::checkpoint::{stored, stored_as};
use std::collections::{BTreeMap, BTreeSet};

pub const POLLIN: u32 = 0x1;
pub const POLLOUT: u32 = 0x4;
pub const POLLERR: u32 = 0x8;
pub const POLLHUP: u32 = 0x10;
pub const POLLNVAL: u32 = 0x20;
const POLLRDNORM: u32 = 0x40;
const POLLWRNORM: u32 = 0x100;
const POLLWRBAND: u32 = 0x200;
const POLLRDHUP: u32 = 0x2000;
const READABLE: u32 = POLLIN | POLLRDNORM;
const WRITABLE: u32 = POLLOUT | POLLWRNORM;
const EPOLLET: u32 = 1 << 31;

/// Something whose changes can be waited for: a [`PipeId`], the [`FileId`] of a counter or of an epoll instance, or
/// [`LOCKS`].
pub type Channel = u64;
pub const LOCKS: Channel = 0;

/// One descriptor that an epoll instance watches.
#[derive(Clone, Debug)]
pub struct Interest {
    pub file: FileId,
    pub events: u32,
    pub data: u64,
    /// The file's count of changes when it was last reported, for edge triggering.
    pub reported: Option<u64>,
}

stored_as!(struct Interest => stored::Interest { file, events, data, reported });

/// Some `poll` bits, and a count that grows whenever one of them may have been raised anew.
pub type Readiness = (u32, u64);

fn when(condition: bool, bits: u32) -> u32 {
    if condition { bits } else { 0 }
}

impl FileTable {
    pub fn channels(&self, file: FileId) -> Vec<Channel> {
        match self.open.get(&file).map(|file| &file.kind) {
            Some(&FileKind::Pipe { from, to }) => from.into_iter().chain(to).collect(),
            Some(FileKind::Counter { .. } | FileKind::Epoll(_)) => vec![file],
            _ => Vec::new(),
        }
    }

    pub fn watch(&mut self, epoll: FileId, file: FileId) {
        for channel in self.channels(file) {
            self.watchers.entry(channel).or_default().insert(epoll);
        }
    }

    /// `channel`, and the epoll instances that may be watching it or one another.
    pub fn with_watchers(&self, channel: Channel) -> BTreeSet<Channel> {
        let (mut found, mut fresh) = (BTreeSet::new(), vec![channel]);
        while let Some(channel) = fresh.pop() {
            if found.insert(channel) {
                fresh.extend(self.watchers.get(&channel).into_iter().flatten());
            }
        }
        found
    }

    pub fn note_change(&mut self, channel: Channel) {
        self.changed.extend(self.with_watchers(channel));
    }

    pub fn next_change(&mut self) -> Option<Channel> {
        self.changed.pop_first()
    }

    /// Of the `wanted` bits.
    pub fn readiness(&self, file: FileId, wanted: u32) -> u32 {
        self.look_at(file, wanted, &mut BTreeMap::new()).0
    }

    /// What `epoll_wait` would report, by descriptor.
    pub fn news(&self, epoll: FileId) -> Vec<(u32, Readiness)> {
        self.news_with(epoll, &mut BTreeMap::new())
    }

    /// `nested` holds the epoll instances that have been looked at, since many paths may lead to one.
    fn news_with(&self, epoll: FileId, nested: &mut BTreeMap<FileId, Readiness>) -> Vec<(u32, Readiness)> {
        let Some(FileKind::Epoll(interests)) = self.open.get(&epoll).map(|file| &file.kind) else { return Vec::new() };
        let report = |(&number, interest): (&u32, &Interest)| {
            let (ready, changes) = self.look_at(interest.file, interest.events, nested);
            let is_new = interest.events & EPOLLET == 0 || interest.reported != Some(changes);
            (ready != 0 && is_new).then_some((number, (ready, changes)))
        };
        interests.iter().filter_map(report).collect()
    }

    fn look_at(&self, file: FileId, wanted: u32, nested: &mut BTreeMap<FileId, Readiness>) -> Readiness {
        let (bits, changes) = match self.open.get(&file).map(|file| &file.kind) {
            None => (0, 0),
            Some(&FileKind::Pipe { from, to }) => self.look_at_pipes(from, to, wanted),
            Some(&FileKind::Counter { count, changes, reads, is_timer, .. }) => (
                when(count > 0, POLLIN) | when(count < u64::MAX - 1 && !is_timer, POLLOUT),
                if wanted & POLLOUT == 0 { changes - reads } else { changes },
            ),
            Some(FileKind::Epoll(interests)) => nested.get(&file).copied().unwrap_or_else(|| {
                let bits = when(!self.news_with(file, nested).is_empty(), READABLE);
                let each = interests.values().map(|interest| self.look_at(interest.file, interest.events, nested).1);
                let changes = each.fold(interests.len() as u64, u64::wrapping_add);
                *nested.entry(file).or_insert((bits, changes))
            }),
            Some(FileKind::Stream(StandardStream::Input)) => (READABLE, 0),
            Some(FileKind::Stream(_)) => (WRITABLE, 0),
            Some(_) => (READABLE | WRITABLE, 0),
        };
        (bits & wanted, changes)
    }

    fn look_at_pipes(&self, from: Option<PipeId>, to: Option<PipeId>, wanted: u32) -> Readiness {
        let [incoming, outgoing] = [from, to].map(|id| self.pipes.get(&id?));
        let (ended, broken) = (incoming.is_none_or(Pipe::has_ended), outgoing.is_none_or(Pipe::has_ended));
        let has_data = when(incoming.is_some_and(|pipe| !pipe.bytes.is_empty()), READABLE);
        let bits = match (from, to) {
            (_, None) => has_data | when(ended, POLLHUP),
            (None, _) => when(outgoing.is_none_or(Pipe::has_room), WRITABLE) | when(broken, POLLERR),
            _ => {
                has_data
                    | when(ended, READABLE | POLLRDHUP)
                    | when(outgoing.is_none_or(|pipe| pipe.bytes.len() <= pipe.capacity / 4), WRITABLE | POLLWRBAND)
                    | when(ended && broken, POLLHUP)
                    | when(incoming.is_some_and(|pipe| pipe.is_reset), POLLERR)
            }
        };
        let arrivals = |pipe: &Pipe| pipe.changes - pipe.reads - if wanted & READABLE == 0 { pipe.writes } else { 0 };
        let departures = |pipe: &Pipe| pipe.changes - pipe.writes - if wanted & WRITABLE == 0 { pipe.reads } else { 0 };
        (bits, incoming.map_or(0, arrivals) + outgoing.map_or(0, departures))
    }
}
