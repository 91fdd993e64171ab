//! System calls: the table, and what it takes to wait in one.

mod descriptors;
mod futex;
mod memory;
mod names;
mod poll;
mod process;
mod signals;
mod status;
mod time;
mod transfer;

use super::errno::{Answer, BLOCKED, EAFNOSUPPORT, ECHILD, EINTR, ENOSYS, ENOTSOCK, EOPNOTSUPP, EPERM, Errno, RESTART};
use super::threads::{Awaited, PID, Wait};
use super::{Process, Streams, UID};
use transfer::Buffers;

impl Process {
    /// Makes, or tries again, the call in the current thread's registers.
    pub(super) fn system_call(&mut self, streams: &mut Streams) {
        let id = self.threads.current;
        let x = self.thread().registers.x;
        let call = self.before_call();
        let mut answer = self.dispatch(x[8] as u32, [x[0], x[1], x[2], x[3], x[4], x[5]], streams);
        self.charge_call(call, answer);
        if !self.threads.all.contains_key(&id) {
            return;
        }
        match answer {
            Err(BLOCKED) => {
                self.threads.vacate(id);
                return;
            }
            Err(RESTART) if self.restarts_calls() => {
                let registers = &mut self.thread().registers;
                registers.pc = registers.pc.wrapping_sub(4);
                answer = Ok(x[0]);
            }
            Err(RESTART | EINTR) => answer = Err(EINTR),
            _ => {
                let thread = self.thread();
                thread.blocked_signals = thread.saved_mask.take().unwrap_or(thread.blocked_signals);
            }
        }
        self.threads.finish_call(id, answer.unwrap_or_else(Errno::negated));
    }

    /// Waits, unless a signal's handler is due, in which case the call ends with `interrupted`.
    fn block(&mut self, on: Awaited, deadline: Option<u64>, interrupted: Errno) -> Errno {
        if self.deliverable() != 0 {
            return interrupted;
        }
        self.thread().wait = Some(Wait { on, deadline, progress: 0 });
        BLOCKED
    }

    /// When a call that may wait for `timeout` from its first try must give up.
    fn deadline(&mut self, timeout: Option<u64>) -> Option<u64> {
        let now = self.clock.now();
        self.thread().wait.map_or(timeout.map(|timeout| now.saturating_add(timeout)), |wait| wait.deadline)
    }

    fn has_passed(&self, deadline: Option<u64>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.clock.now())
    }

    /// The numbers are those of Linux's `asm-generic/unistd.h`.
    fn dispatch(&mut self, number: u32, arguments: [u64; 6], streams: &mut Streams) -> Answer {
        let [a, b, c, d, e, f] = arguments;
        match number {
            5..=16 => Err(EOPNOTSUPP), // extended attributes
            17 => self.getcwd(a, b),
            19 => self.eventfd2(a, b as u32),
            20 => self.epoll_create1(a as u32),
            21 => self.epoll_ctl(a, b as u32, c, d),
            22 => self.epoll_pwait(a, b, c as i32, time::milliseconds(d as i32), e),
            23 => self.dup(a),
            24 => self.dup3(a, b as u32, c as u32),
            25 => self.fcntl(a, b as u32, c),
            29 => self.ioctl(a, b as u32, c),
            32 | 82..=84 | 213 | 223 | 267 => self.files.id(a).and(Ok(0)), // flock, the syncs, readahead, fadvise64
            33 => Err(EPERM),                                              // mknodat
            34 => self.mkdirat(a, b, c as u32),
            35 => self.unlinkat(a, b, c as u32),
            36 => self.symlinkat(a, b, c),
            37 => self.linkat(a, b, c, d, e as u32),
            38 => self.renameat2(a, b, c, d, 0),
            43 => self.statfs(a, b),
            44 => self.fstatfs(a, b),
            45 => self.truncate(a, b),
            46 => self.ftruncate(a, b),
            47 => self.fallocate(a, b as u32, c, d),
            48 | 439 => self.faccessat(a, b, c as u32, if number == 48 { 0 } else { d as u32 }),
            49 => self.chdir(a),
            50 => self.fchdir(a),
            52 => self.fchmod(a, b as u32),
            53 => self.fchmodat(a, b, c as u32),
            54 => self.faccessat(a, b, 0, e as u32).and(status::change_owner(c, d)),
            55 => self.files.id(a).and(status::change_owner(b, c)),
            56 => self.openat(a, b, c as u32, d as u32),
            57 => self.files.close(a as u32).and(Ok(0)),
            59 => self.pipe2(a, b as u32),
            61 => self.getdents64(a, b, c as u32),
            62 => self.lseek(a, b as i64, c as u32),
            63 => self.read(a, Buffers::One(b, c), None, streams),
            64 => self.write(a, Buffers::One(b, c), None, streams),
            65 => self.read(a, Buffers::Vector(b, c), None, streams),
            66 => self.write(a, Buffers::Vector(b, c), None, streams),
            67 => self.read(a, Buffers::One(b, c), Some(d), streams),
            68 => self.write(a, Buffers::One(b, c), Some(d), streams),
            69 => self.read(a, Buffers::Vector(b, c), Some(d), streams),
            70 => self.write(a, Buffers::Vector(b, c), Some(d), streams),
            71 => self.sendfile(a, b, c, d, streams),
            72 => self.pselect6(a as u32, [b, c, d], e, f),
            73 => self.ppoll(a, b as u32, c, d),
            78 => self.readlinkat(a, b, c, d as i32),
            79 => self.fstatat(a, b, c, d as u32),
            80 => self.fstat(a, b),
            81 => Ok(0), // sync
            85 => self.timerfd_create(a as i32, b as u32),
            86 => self.timerfd_settime(a, b as u32, c, d),
            87 => self.timerfd_gettime(a, b),
            88 => self.utimensat(a, b, c, d as u32),
            92 => Ok(0), // personality
            93 => self.exit(a as u8),
            94 => self.exit_group(a as u8),
            95 | 260 => Err(ECHILD), // waitid, wait4
            96 => self.set_tid_address(a),
            98 => self.futex(a, b as u32, c as u32, d, e, f as u32),
            99 => self.set_robust_list(a),
            101 => self.clock_nanosleep(time::CLOCK_MONOTONIC, 0, a, b),
            102 => self.getitimer(a as u32, b),
            103 => self.setitimer(a as u32, b, c),
            107 => self.timer_create(a as i32, b, c),
            108 => self.timer_gettime(a as u32, b),
            109 => self.timer_getoverrun(a as u32),
            110 => self.timer_settime(a as u32, b as u32, c, d),
            111 => self.timer_delete(a as u32),
            112 | 170 => Err(EPERM), // clock_settime, settimeofday
            113 => self.clock_gettime(a as i32, b),
            114 => self.clock_getres(a as i32, b),
            115 => self.clock_nanosleep(a as i32, b as u32, c, d),
            118..=120 | 140 | 154 => Ok(0), // sched_setparam, sched_[gs]etscheduler, setpriority, setpgid
            121 => self.memory.write_u32(b, 0).and(Ok(0)), // sched_getparam
            122 => self.sched_setaffinity(a as u32, b as u32, c),
            123 => self.sched_getaffinity(a as u32, b as u32, c),
            124 => self.sched_yield(),
            125 => Ok(if matches!(a, 1 | 2) { 99 } else { 0 }), // sched_get_priority_max
            126 => Ok(matches!(a, 1 | 2).into()),               // sched_get_priority_min
            129 => self.kill_call(a as i32, b as u32),
            130 => self.tgkill(PID, a as u32, b as u32),
            131 => self.tgkill(a as u32, b as u32, c as u32),
            132 => self.sigaltstack(a, b),
            133 => self.rt_sigsuspend(a),
            134 => self.rt_sigaction(a as u32, b, c),
            135 => self.rt_sigprocmask(a as u32, b, c),
            136 => self.rt_sigpending(a),
            137 => self.rt_sigtimedwait(a, b, c),
            138 => self.rt_sigqueueinfo(a as u32, None, b as u32, c),
            139 => self.rt_sigreturn(),
            141 => Ok(20),                             // getpriority, which returns 20 less the niceness
            143 | 145 => process::set_ids(&[a, b]),    // setregid, setreuid
            144 | 146 => process::set_ids(&[a]),       // setgid, setuid
            147 | 149 => process::set_ids(&[a, b, c]), // setresuid, setresgid
            148 | 150 => self.get_ids([a, b, c]),      // getresuid, getresgid
            153 => self.times(a),
            155..=157 | 172 => Ok(PID.into()), // getpgid, getsid, setsid, getpid
            158 => Ok(0),                      // getgroups
            160 => self.uname(a),
            163 => self.prlimit64(a as u32, 0, b),
            164 => self.prlimit64(a as u32, b, 0),
            165 => self.getrusage(a as i32, b),
            166 => Ok(std::mem::replace(&mut self.umask, a as u32 & 0o777).into()),
            167 => self.prctl(a as u32, b),
            168 => self.getcpu(a, b),
            169 => self.gettimeofday(a, b),
            173 => Ok(1),                // getppid
            174..=177 => Ok(UID.into()), // getuid, geteuid, getgid, getegid
            178 => Ok(self.threads.current.into()),
            179 => self.sysinfo(a),
            198 => self.socket(a as u32),
            199 => self.socketpair(a as u32, b as u32, d),
            204 | 205 => self.getsockname(a, b, c),
            206 => self.sendto(a, Buffers::One(b, c), d as u32, streams),
            207 => self.recvfrom(a, Buffers::One(b, c), d as u32, streams),
            210 => self.shutdown(a, b as u32),
            200..=203 | 208 | 209 | 211 | 212 | 242 => self.files.id(a).and(Err(ENOTSOCK)),
            214 => self.brk(a),
            215 => self.munmap(a, b),
            216 => self.mremap(a, b, c, d as u32, e),
            220 => self.clone_thread(a, b, c, d, e),
            221 | 281 => self.refuse("start another program", ENOSYS), // execve, execveat
            222 => self.mmap(a, b, c, d as u32, e, f),
            226 => self.mprotect(a, b, c),
            227 => self.msync(a, b, c as u32),
            228 => self.mlock2(a, b, 0),
            229 => self.munlock(a, b),
            230 => self.mlockall(a as u32),
            231 => self.munlockall(),
            232 => self.mincore(a, b, c),
            233 => self.madvise(a, b, c as u32),
            240 => self.rt_sigqueueinfo(a as u32, Some(b as u32), c as u32, d),
            261 => self.prlimit64(b as u32, c, d),
            276 => self.renameat2(a, b, c, d, e as u32),
            278 => self.getrandom(a, b),
            279 => self.memfd_create(b as u32),
            283 => Ok(if a == 0 { 0x7f } else { 0 }), // membarrier: memory here is sequentially consistent
            284 => self.mlock2(a, b, c as u32),
            291 => self.statx(a, b, c as u32, e),
            436 => self.close_range(a as u32, b as u32, c as u32),
            441 => self.read_timeout(d).and_then(|timeout| self.epoll_pwait(a, b, c as i32, timeout, e)),
            // NUMA policy, copy_file_range, rseq and clone3: libraries try these and do without them.
            235..=237 | 285 | 293 | 435 => Err(ENOSYS),
            _ => {
                self.warn_once(format!("system call {number} is not emulated, so it returns ENOSYS"));
                Err(ENOSYS)
            }
        }
    }

    fn refuse(&mut self, deed: &str, error: Errno) -> Answer {
        self.warn_once(format!("the program tried to {deed}, which fails; for that, boot Linux and run it there"));
        Err(error)
    }

    fn socket(&mut self, family: u32) -> Answer {
        // glibc looks for its name service cache on a Unix socket, which is not worth a warning.
        if family != descriptors::AF_UNIX {
            self.warn_once("the program tried to use the network, which it cannot reach".to_owned());
        }
        Err(EAFNOSUPPORT)
    }
}
