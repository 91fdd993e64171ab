//! Waiting for files: `poll`, `select` and `epoll`.

use super::time::timespec;
use crate::linux::Process;
use crate::linux::errno::{Answer, EEXIST, EINTR, EINVAL, ELOOP, ENOENT, EPERM, require};
use crate::linux::files::{
    Interest, Kind, MOST_DESCRIPTORS, O_CLOEXEC, O_RDWR, POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT,
};
use crate::linux::memory::{bytes_of, words_of};
use crate::linux::threads::Awaited;
use std::collections::BTreeMap;

const EPOLL_CTL_ADD: u32 = 1;
const EPOLL_CTL_DEL: u32 = 2;
const EPOLL_CTL_MOD: u32 = 3;
const EPOLLONESHOT: u32 = 1 << 30;

impl Process {
    /// Passes if the call is to return now. Otherwise it waits under the signal mask at `mask`.
    fn wait_for_files(&mut self, any_ready: bool, timeout: Option<u64>, mask: u64) -> Answer<()> {
        let deadline = self.deadline(timeout);
        if any_ready || self.has_passed(deadline) {
            return Ok(());
        }
        self.mask_while_waiting(mask)?;
        Err(self.block(Awaited::Files, deadline, EINTR))
    }

    /// `ppoll` and `pselect6` leave the time that remains where they found the timeout.
    fn wait_and_count_down(&mut self, any_ready: bool, timeout: u64, mask: u64) -> Answer<()> {
        let duration = self.read_timeout(timeout)?;
        if let Some(deadline) = self.thread().wait.and_then(|wait| wait.deadline) {
            self.memory.write_words(timeout, &timespec(deadline.saturating_sub(self.clock.now()))).ok();
        }
        self.wait_for_files(any_ready, duration, mask)
    }

    pub(super) fn ppoll(&mut self, list: u64, count: u32, timeout: u64, mask: u64) -> Answer {
        require(count <= MOST_DESCRIPTORS, EINVAL)?;
        let mut entries: Vec<u64> = words_of(&self.memory.read_bytes(list, 8 * count as usize)?).collect();
        for entry in &mut entries {
            let wanted = u32::from((*entry >> 32) as u16) | POLLERR | POLLHUP;
            let found = match self.files.id(*entry) {
                Ok(file) => self.files.readiness(file).0 & wanted,
                Err(_) if (*entry as i32) < 0 => 0,
                Err(_) => POLLNVAL,
            };
            *entry = *entry << 16 >> 16 | u64::from(found) << 48;
        }
        let ready = entries.iter().filter(|&entry| entry >> 48 != 0).count();
        self.wait_and_count_down(ready > 0, timeout, mask)?;
        self.memory.write_words(list, &entries).and(Ok(ready as u64))
    }

    pub(super) fn pselect6(&mut self, count: u32, sets: [u64; 3], timeout: u64, mask_and_size: u64) -> Answer {
        require(count as i32 >= 0, EINVAL)?;
        let count = count.min(MOST_DESCRIPTORS) as usize;
        let [mask] = if mask_and_size == 0 { [0] } else { self.memory.read_words(mask_and_size)? };
        let (mut results, mut ready) = (Vec::new(), 0);
        let conditions = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, 0];
        for (set, wanted) in sets.into_iter().zip(conditions).filter(|&(set, _)| set != 0) {
            let asked = self.memory.read_bytes(set, count.div_ceil(64) * 8)?;
            let mut found = vec![0; asked.len()];
            for number in (0..count).filter(|number| asked[number / 8] >> (number % 8) & 1 != 0) {
                if self.files.readiness(self.files.id(number as u64)?).0 & wanted != 0 {
                    found[number / 8] |= 1 << (number % 8);
                    ready += 1;
                }
            }
            results.push((set, found));
        }
        self.wait_and_count_down(ready > 0, timeout, mask)?;
        results.iter().try_for_each(|(set, found)| self.memory.write(*set, found)).and(Ok(ready))
    }

    pub(super) fn epoll_create1(&mut self, flags: u32) -> Answer {
        require(flags & !O_CLOEXEC == 0, EINVAL)?;
        self.files.add(Kind::Epoll(BTreeMap::new()), flags | O_RDWR)
    }

    fn interests(&mut self, epoll: u64) -> Answer<&mut BTreeMap<u32, Interest>> {
        match &mut self.files.get(epoll)?.kind {
            Kind::Epoll(interests) => Ok(interests),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn epoll_ctl(&mut self, epoll: u64, operation: u32, descriptor: u64, event: u64) -> Answer {
        let file = self.files.id(descriptor)?;
        match self.files.get(descriptor)?.kind {
            Kind::Stream(_) | Kind::Pipe { .. } | Kind::Counter { .. } => {}
            Kind::Epoll(_) => return Err(ELOOP),
            _ => return Err(EPERM),
        }
        let [events, data] = if operation == EPOLL_CTL_DEL { [0; 2] } else { self.memory.read_words(event)? };
        let interest = Interest { file, events: events as u32 | POLLERR | POLLHUP, data, reported: None };
        let (interests, number) = (self.interests(epoll)?, descriptor as u32);
        let present = interests.get(&number).is_some_and(|old| old.file == file);
        match operation {
            EPOLL_CTL_ADD if present => return Err(EEXIST),
            EPOLL_CTL_MOD | EPOLL_CTL_DEL if !present => return Err(ENOENT),
            EPOLL_CTL_ADD | EPOLL_CTL_MOD => interests.insert(number, interest),
            EPOLL_CTL_DEL => interests.remove(&number),
            _ => return Err(EINVAL),
        };
        self.files.changed = true;
        Ok(0)
    }

    pub(super) fn epoll_pwait(&mut self, epoll: u64, list: u64, room: i32, timeout: Option<u64>, mask: u64) -> Answer {
        require(room > 0, EINVAL)?;
        let interests = self.interests(epoll)?.clone();
        let news = interests.iter().filter_map(|(&number, interest)| Some((number, self.files.news_for(interest)?)));
        // An instance's offset is where it left off, so that a short list starves no descriptor.
        let mut news: Vec<_> = news.collect();
        let resume = self.files.get(epoll)?.offset;
        news.sort_by_key(|&(number, _)| u64::from(number) < resume);
        news.truncate(room as usize);
        self.wait_for_files(!news.is_empty(), timeout, mask)?;
        let mut events = Vec::new();
        for &(number, (ready, changes)) in &news {
            self.files.get(epoll)?.offset = u64::from(number) + 1;
            self.interests(epoll)?.entry(number).and_modify(|interest| {
                events.extend([ready.into(), interest.data]);
                interest.reported = Some(changes);
                if interest.events & EPOLLONESHOT != 0 {
                    interest.events = 0;
                }
            });
        }
        self.memory.write(list, &bytes_of(&events)).and(Ok(news.len() as u64))
    }
}
