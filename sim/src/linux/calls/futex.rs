//! Futexes.

use crate::linux::Process;
use crate::linux::clock::Source;
use crate::linux::errno::{Answer, EAGAIN, EDEADLK, EINTR, EINVAL, ENOSYS, EPERM, ETIMEDOUT, RESTART, require};
use crate::linux::memory::untagged;
use crate::linux::threads::{Awaited, Wait};

const WAIT: u32 = 0;
const WAKE: u32 = 1;
const REQUEUE: u32 = 3;
const CMP_REQUEUE: u32 = 4;
const WAKE_OP: u32 = 5;
const LOCK_PI: u32 = 6;
const UNLOCK_PI: u32 = 7;
const TRYLOCK_PI: u32 = 8;
const WAIT_BITSET: u32 = 9;
const WAKE_BITSET: u32 = 10;
const PRIVATE: u32 = 128;
const CLOCK_REALTIME: u32 = 256;

pub const ANY_WAITER: u32 = u32::MAX;
/// The fields of a robust or priority-inheriting lock.
const HAS_WAITERS: u32 = 1 << 31;
const OWNER_DIED: u32 = 1 << 30;
const OWNER: u32 = OWNER_DIED - 1;
const ROBUST_LIST_LIMIT: usize = 2048;

impl Process {
    pub(super) fn futex(
        &mut self,
        address: u64,
        operation: u32,
        value: u32,
        timeout: u64,
        other: u64,
        extra: u32,
    ) -> Answer {
        let (address, other, second_count) = (untagged(address), untagged(other), timeout as u32);
        require(address.is_multiple_of(4), EINVAL)?;
        let clock = if operation & CLOCK_REALTIME == 0 { Source::Uptime } else { Source::TimeOfDay };
        match operation & !(PRIVATE | CLOCK_REALTIME) {
            WAIT | WAIT_BITSET | LOCK_PI if self.thread().wait.is_some() => self.futex_wait_again(),
            WAIT_BITSET | WAKE_BITSET if extra == 0 => Err(EINVAL),
            WAIT => {
                let timeout = self.read_timeout(timeout)?;
                self.futex_wait(address, value, ANY_WAITER, timeout)
            }
            WAIT_BITSET => {
                let timeout = self.time_until(timeout, clock)?;
                self.futex_wait(address, value, extra, timeout)
            }
            WAKE => Ok(self.futex_wake(address, ANY_WAITER, value.max(1))),
            WAKE_BITSET => Ok(self.futex_wake(address, extra, value.max(1))),
            CMP_REQUEUE if self.memory.read_u32(address)? != extra => Err(EAGAIN),
            REQUEUE | CMP_REQUEUE => {
                Ok(self.futex_wake(address, ANY_WAITER, value) + self.futex_requeue(address, other, second_count))
            }
            WAKE_OP => {
                let second_count = if self.futex_operate(other, extra)? { second_count } else { 0 };
                Ok(self.futex_wake(address, ANY_WAITER, value) + self.futex_wake(other, ANY_WAITER, second_count))
            }
            LOCK_PI => match self.try_lock(address) {
                Err(EAGAIN) => {
                    let held = self.memory.read_u32(address)? | HAS_WAITERS;
                    let timeout = self.time_until(timeout, Source::TimeOfDay)?;
                    self.memory.write_u32(address, held)?;
                    self.futex_wait(address, held, ANY_WAITER, timeout)
                }
                result => result,
            },
            TRYLOCK_PI => self.try_lock(address),
            UNLOCK_PI => {
                require(self.memory.read_u32(address)? & OWNER == self.threads.current, EPERM)?;
                self.hand_over(address, 0)
            }
            _ => Err(ENOSYS),
        }
    }

    fn time_until(&mut self, timeout: u64, clock: Source) -> Answer<Option<u64>> {
        Ok(self.read_timeout(timeout)?.map(|time| time.saturating_sub(self.read_clock(clock))))
    }

    fn futex_wait(&mut self, address: u64, expected: u32, bitset: u32, timeout: Option<u64>) -> Answer {
        require(self.memory.read_u32(address)? == expected, EAGAIN)?;
        self.threads.futex_tickets += 1;
        let deadline = self.deadline(timeout);
        self.futex_block(Awaited::Futex { address, bitset, ticket: self.threads.futex_tickets }, deadline)
    }

    fn futex_wait_again(&mut self) -> Answer {
        let wait = self.thread().wait.ok_or(EAGAIN)?;
        self.futex_block(wait.on, wait.deadline)
    }

    fn futex_block(&mut self, on: Awaited, deadline: Option<u64>) -> Answer {
        require(!self.has_passed(deadline), ETIMEDOUT)?;
        Err(self.block(on, deadline, if deadline.is_some() { EINTR } else { RESTART }))
    }

    /// Longest waiting first.
    fn futex_waiters(&self, futex: u64, wanted: u32, most: u32) -> Vec<u32> {
        let waiters = self.threads.all.iter().filter_map(|(&id, thread)| match thread.wait?.on {
            Awaited::Futex { address, bitset, ticket } if address == futex && bitset & wanted != 0 => {
                Some((ticket, id))
            }
            _ => None,
        });
        let mut waiters: Vec<_> = waiters.collect();
        waiters.sort_unstable();
        waiters.into_iter().map(|(_, id)| id).take(most as usize).collect()
    }

    pub(super) fn futex_wake(&mut self, address: u64, bitset: u32, most: u32) -> u64 {
        let woken = self.futex_waiters(address, bitset, most);
        for &id in &woken {
            self.threads.finish_call(id, 0);
        }
        woken.len() as u64
    }

    fn futex_requeue(&mut self, from: u64, to: u64, most: u32) -> u64 {
        let moved = self.futex_waiters(from, ANY_WAITER, most);
        for id in &moved {
            if let Some(Wait { on: Awaited::Futex { address, .. }, .. }) =
                self.threads.all.get_mut(id).and_then(|thread| thread.wait.as_mut())
            {
                *address = to;
            }
        }
        moved.len() as u64
    }

    /// Applies `FUTEX_WAKE_OP`'s encoded operation, and compares the old value as it says.
    fn futex_operate(&mut self, address: u64, encoded: u32) -> Answer<bool> {
        let (operand, limit) = ((encoded << 8) as i32 >> 20, (encoded << 20) as i32 >> 20);
        let operand = if encoded >> 31 == 0 { operand } else { 1 << (operand & 31) };
        let old = self.memory.read_u32(address)? as i32;
        let results = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
        self.memory.write_u32(address, *results.get(encoded as usize >> 28 & 7).ok_or(ENOSYS)? as u32)?;
        let tests = [old == limit, old != limit, old < limit, old <= limit, old > limit, old >= limit];
        tests.get(encoded as usize >> 24 & 15).copied().ok_or(ENOSYS)
    }

    fn try_lock(&mut self, address: u64) -> Answer {
        let word = self.memory.read_u32(address)?;
        require(word & OWNER != self.threads.current, EDEADLK)?;
        require(word & OWNER == 0, EAGAIN)?;
        self.memory.write_u32(address, word | self.threads.current).and(Ok(0))
    }

    /// Gives a priority-inheriting lock to its first waiter, or frees it.
    fn hand_over(&mut self, address: u64, flags: u32) -> Answer {
        let heir = self.futex_waiters(address, ANY_WAITER, 1).first().map_or(0, |id| id | HAS_WAITERS);
        self.memory.write_u32(address, heir | flags)?;
        self.futex_wake(address, ANY_WAITER, 1);
        Ok(0)
    }

    pub(super) fn set_robust_list(&mut self, head: u64) -> Answer {
        self.thread().robust_list = head;
        Ok(0)
    }

    /// Marks the robust locks that the exiting thread holds, and wakes a waiter on each.
    pub(super) fn abandon_locks(&mut self) -> Answer<()> {
        let head = self.thread().robust_list;
        let [mut entry, distance] = self.memory.read_words(head)?;
        for _ in 0..ROBUST_LIST_LIMIT {
            let (link, inherits_priority) = (entry & !1, entry & 1 != 0);
            if link == head {
                break;
            }
            let address = link.wrapping_add(distance);
            let word = self.memory.read_u32(address)?;
            if word & OWNER == self.threads.current && inherits_priority {
                self.hand_over(address, OWNER_DIED)?;
            } else if word & OWNER == self.threads.current {
                self.memory.write_u32(address, word & HAS_WAITERS | OWNER_DIED)?;
                self.futex_wake(address, ANY_WAITER, 1);
            }
            [entry] = self.memory.read_words(link)?;
        }
        Ok(())
    }
}
