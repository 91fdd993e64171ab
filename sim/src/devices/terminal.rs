//! Hands the user's terminal to the guest, key by key, and takes it back.

use libc::{STDIN_FILENO, termios};
use std::io::Write;

const CTRL_RIGHT_BRACKET: u8 = 0x1d;

pub struct Terminal {
    original: termios,
    current: termios,
}

impl Terminal {
    /// False for a background job, which reading would stop.
    #[allow(unsafe_code)]
    pub fn is_ours() -> bool {
        // SAFETY: neither call touches memory.
        unsafe { libc::tcgetpgrp(STDIN_FILENO) == libc::getpgrp() }
    }

    /// Ctrl-C still ends the run.
    #[allow(unsafe_code)]
    pub fn raw() -> Option<Terminal> {
        // SAFETY: a termios is plain integers, and the call writes only to the one that it is given.
        let original = unsafe {
            let mut settings = std::mem::zeroed();
            (libc::tcgetattr(STDIN_FILENO, &mut settings) == 0).then_some(settings)?
        };
        let mut current: termios = original;
        current.c_lflag &= !(libc::ICANON | libc::ECHO | libc::IEXTEN);
        current.c_iflag &= !(libc::ICRNL | libc::IXON);
        (current.c_cc[libc::VMIN], current.c_cc[libc::VTIME]) = (1, 0);
        (current.c_cc[libc::VQUIT], current.c_cc[libc::VSUSP]) = (libc::_POSIX_VDISABLE, libc::_POSIX_VDISABLE);
        apply(&current);
        Some(Terminal { original, current })
    }

    pub fn has_been_typed_at(&self) -> bool {
        self.current.c_cc[libc::VINTR] == CTRL_RIGHT_BRACKET
    }

    /// Someone who types at the guest means Ctrl-C for it too.
    pub fn pass_control_keys(&mut self) {
        if std::mem::replace(&mut self.current.c_cc[libc::VINTR], CTRL_RIGHT_BRACKET) != CTRL_RIGHT_BRACKET {
            apply(&self.current);
            let _ = writeln!(std::io::stderr(), "\npmusim: Ctrl-C now goes to the guest; Ctrl-] ends the run");
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        apply(&self.original);
    }
}

#[allow(unsafe_code)]
fn apply(settings: &termios) {
    // SAFETY: the call only reads the settings.
    unsafe { libc::tcsetattr(STDIN_FILENO, libc::TCSANOW, settings) };
}
