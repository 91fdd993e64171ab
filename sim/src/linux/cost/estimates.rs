//! What the kernel's work costs, fitted to Debian's Linux 6.1 on the model. docs/accuracy.md has the method.

use serde::{Deserialize, Serialize};

/// The cost of work whose code and data the kernel has used a moment ago.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub cycles: u64,
    /// How often it waits for the board's DRAM.
    pub misses: u64,
    /// The bytes for which it waits while DRAM is written.
    pub written: u64,
}

macro_rules! work {
    ($($(#[$note:meta])* $name:ident = $cycles:literal $(, $part:ident: $amount:expr)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Work {
            $($(#[$note])* $name,)*
            /// The part of a system call that does not depend on its size, by its number.
            Call(u32),
        }

        impl Work {
            pub fn estimate(self) -> Estimate {
                match self {
                    $(Work::$name => Estimate { cycles: $cycles, $($part: $amount,)* ..Estimate::default() },)*
                    Work::Call(number) => Estimate { cycles: call_cycles(number), ..Estimate::default() },
                }
            }
        }
    };
}

work! {
    /// Entering and leaving the kernel for an exception other than a call.
    Trap = 450;
    /// Finding the area and the entry for a page that is absent.
    Fault = 750;
    NewPage = 2150, written: 3000;
    /// Debian clears it twice: as it is allocated, and as it is mapped.
    NewHugePage = 60_000, written: 4 << 20;
    CopyPage = 1850, misses: 31, written: 6500;
    MapFilePage = 800, misses: 1;
    FreePage = 1300;
    FreeHugePage = 40_000;
    UnmapFilePage = 620;
    ChangeEntry = 70;
    ReadEntry = 22;
    /// Emptying the TLBs and the lists of pages, once some have been unmapped.
    Flush = 3000;
    Map = 7800;
    MapFile = 10_000;
    Unmap = 10_500;
    SplitOrJoin = 7000;
    SplitToUnmap = 4000;
    Exit = 100_000;
    AreaAtExit = 5000;

    PathComponent = 325;
    CreateFile = 9000;
    /// A failed look-up, which on tmpfs is not remembered.
    MissingName = 3000;
    NewFilePage = 4400, written: 4096;
    FreeFilePage = 2000, misses: 2;
    /// An entry of a folder takes 32 bytes or so.
    ListedByte = 19;
    RandomByte = 14;
    ReadFile = 1050;
    WriteFile = 1800;
    UsePipe = 800;
    UseSocket = 2900;
    UseCounter = 200;
    LockFile = 2300;
    /// Freeing an open file, as its last descriptor is closed.
    ReleaseFile = 2000;
    PolledDescriptor = 135;
    ReadyEvent = 220;

    /// The clocks that the vDSO reads with no system call.
    ReadClock = 35;
    Signal = 4500;
    Wake = 2000;
    /// A core's change to another thread.
    Switch = 3000;
    /// What it adds that the core was idle.
    LeaveIdle = 4000;
    /// A thread that waited for a descriptor looks at it again.
    Recheck = 2000;
}

/// Copies, for each line of 64 bytes: in L1, and what it adds when one side is further off.
pub const LINE_CYCLES: u64 = 15;
pub const LINE_FROM_L2_CYCLES: u64 = 9;
/// In percent of DRAM's latency, most of which the prefetcher hides.
pub const FILE_LINE_FROM_DRAM: u64 = 24;
pub const BUFFER_LINE_FROM_DRAM: u64 = 16;

/// Work that has left L1 takes this many percent longer, and work that has left L2 misses once in so many cycles.
pub const COLD_L1_PERCENT: u64 = 40;
pub const CYCLES_PER_COLD_MISS: u64 = 130;
/// The code and data that work brings into the caches, for each of its cycles. Longer work is made of loops.
pub const FOOTPRINT_BYTES_PER_CYCLE: u64 = 2;
pub const LONGEST_STRAIGHT_CYCLES: u64 = 100_000;
/// How fast a program pushes the kernel out of the caches. Guesses: 16 and 1 refills in 1000 instructions.
pub const INSTRUCTIONS_PER_L1_BYTE: u64 = 1;
pub const INSTRUCTIONS_PER_L2_BYTE: u64 = 16;

/// A call that is not listed is taken to be as short as `getpid`. Those marked `~` were not measured, and are
/// guessed from calls like them.
fn call_cycles(number: u32) -> u64 {
    match number {
        5..=16 => 4500,                                    // ~ extended attributes
        17 => 2300,                                        // getcwd
        19 | 20 | 85 => 5200,                              // eventfd2, ~ epoll_create1, ~ timerfd_create
        21 => 2000,                                        // epoll_ctl
        22 | 441 => 640,                                   // epoll_pwait, epoll_pwait2
        23..=25 => 660,                                    // dup, dup3, fcntl
        29 => 900,                                         // ioctl
        32 => 3000,                                        // ~ flock
        33 | 34 | 36 | 37 => 10_500,                       // ~ mknodat, mkdirat, symlinkat, ~ linkat
        35 | 38 | 276 => 11_500,                           // unlinkat, renameat, renameat2
        43 | 44 | 49 => 3400,                              // ~ statfs, ~ fstatfs, chdir
        45 | 48 | 53 | 54 | 439 => 5500,                   // ~ truncate, faccessat, fchmodat, ~ fchownat, faccessat2
        46 | 47 | 52 | 55 => 2750,                         // ftruncate, ~ fallocate, ~ fchmod, ~ fchown
        56 | 437 => 6900,                                  // openat, ~ openat2
        57 | 436 => 620,                                   // close, ~ close_range
        59 => 11_000,                                      // pipe2
        61 => 2000,                                        // getdents64
        62 | 82 | 83 => 500,                               // lseek, fsync, fdatasync
        63 | 64 | 67 | 68 | 206 | 207 => 820,              // read, write, pread64, pwrite64, ~ sendto, ~ recvfrom
        65 | 66 | 69 | 70 | 211 | 212 | 286 | 287 => 2300, // the same with vectors
        71 | 76 | 285 => 4000,                             // sendfile, ~ splice, ~ copy_file_range
        72 => 1300,                                        // pselect6
        73 => 1100,                                        // ppoll
        78 => 3900,                                        // readlinkat
        79 | 88 | 291 => 4600,                             // newfstatat, utimensat, ~ statx
        80 => 1500,                                        // ~ fstat
        86 | 103 | 110 => 1500,                            // timerfd_settime, setitimer, ~ timer_settime
        93 => 22_000,                                      // exit
        98 => 700,                                         // futex
        101 | 115 => 2000,                                 // ~ nanosleep, ~ clock_nanosleep
        113 | 153 => 1220,                                 // clock_gettime of a CPU clock, times
        122 | 124 => 1150,                                 // ~ sched_setaffinity, sched_yield
        123 | 134 => 720,                                  // sched_getaffinity, rt_sigaction
        129..=131 | 138 | 240 => 1280, // kill, tkill, tgkill, ~ rt_sigqueueinfo, ~ rt_tgsigqueueinfo
        132 | 133 | 135..=137 | 163 | 164 | 261 => 560, // masks and stacks of signals, limits
        139 => 2400,                   // rt_sigreturn
        160 | 179 | 227..=233 | 284 => 950, // uname, sysinfo, ~ msync, mlock and its kin, mincore, madvise
        165 => 1640,                   // getrusage
        198 | 279 => 11_000,           // ~ socket, ~ memfd_create
        199 => 22_000,                 // socketpair
        216 | 226 => 2800,             // mremap, mprotect
        220 | 435 => 33_000,           // clone, clone3
        278 => 1480,                   // getrandom
        _ => 400,
    }
}
