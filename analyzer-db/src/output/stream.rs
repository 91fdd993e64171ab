//! Writing to a pipe or a terminal whose reader may have stopped.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// Set when a signal has asked this process to end.
pub static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long in all a slow reader is waited for after that.
const GRACE: Duration = Duration::from_millis(300);

/// Waits for its reader as any writer does, but fails with `ECANCELED` soon after [`INTERRUPTED`] is set.
pub struct InterruptibleWriter<Descriptor> {
    descriptor: Descriptor,
    grace: Duration,
}

impl InterruptibleWriter<File> {
    /// `descriptor` is the open one that `name` stands for, whose position and `O_APPEND` must hold.
    #[allow(unsafe_code)]
    pub(super) fn open(name: &Path, descriptor: Option<RawFd>) -> io::Result<InterruptibleWriter<File>> {
        if let Some(descriptor) = descriptor {
            // SAFETY: it is open, and is borrowed only to be duplicated.
            return Ok(InterruptibleWriter::new(
                unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into(),
            ));
        }
        let is_pipe = name.metadata()?.file_type().is_fifo();
        loop {
            match File::options().write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(name) {
                Err(error) if is_pipe && error.raw_os_error() == Some(libc::ENXIO) => {}
                other => return other.map(InterruptibleWriter::new),
            }
            if INTERRUPTED.load(Ordering::Relaxed) {
                return Err(Errno::CANCELED.into());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl<Descriptor: AsFd> InterruptibleWriter<Descriptor> {
    pub fn new(descriptor: Descriptor) -> InterruptibleWriter<Descriptor> {
        InterruptibleWriter { descriptor, grace: GRACE }
    }

    /// Returns when a short write would not block.
    pub fn wait_for_room(&mut self) -> io::Result<()> {
        loop {
            let (started, is_interrupted) = (Instant::now(), INTERRUPTED.load(Ordering::Relaxed));
            let timeout = Timespec::try_from(self.grace.min(POLL_INTERVAL)).map_err(io::Error::other)?;
            let ready = poll(&mut [PollFd::new(&self.descriptor, PollFlags::OUT)], Some(&timeout));
            if is_interrupted {
                self.grace = self.grace.saturating_sub(started.elapsed());
            }
            match ready {
                Ok(0) if self.grace.is_zero() => return Err(Errno::CANCELED.into()),
                Ok(0) | Err(Errno::INTR) => {}
                other => return Ok(other.map(drop)?),
            }
        }
    }
}

impl<Descriptor: AsFd> Write for InterruptibleWriter<Descriptor> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            self.wait_for_room()?;
            // A pipe that has any room has this much.
            match rustix::io::write(&self.descriptor, &bytes[..bytes.len().min(libc::PIPE_BUF)]) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                other => return Ok(other?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
