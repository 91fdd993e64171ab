//! Hands the user's terminal to the guest, key by key, and takes it back.

use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use std::io::{Write, stdin};

const CTRL_RIGHT_BRACKET: u8 = 0x1d;

pub struct Terminal {
    original: Termios,
    current: Termios,
}

impl Terminal {
    /// False for a background job, which reading would stop.
    pub fn is_ours() -> bool {
        termios::tcgetpgrp(stdin()) == Ok(rustix::process::getpgrp())
    }

    /// Ctrl-C still ends the run.
    pub fn raw() -> Option<Terminal> {
        let original = termios::tcgetattr(stdin()).ok()?;
        let mut current = original.clone();
        current.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::IEXTEN;
        current.input_modes -= InputModes::ICRNL | InputModes::IXON;
        let codes = &mut current.special_codes;
        (codes[SpecialCodeIndex::VMIN], codes[SpecialCodeIndex::VTIME]) = (1, 0);
        codes[SpecialCodeIndex::VQUIT] = libc::_POSIX_VDISABLE;
        codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
        apply(&current);
        Some(Terminal { original, current })
    }

    pub fn has_been_typed_at(&self) -> bool {
        self.current.special_codes[SpecialCodeIndex::VINTR] == CTRL_RIGHT_BRACKET
    }

    /// Someone who types at the guest means Ctrl-C for it too.
    pub fn pass_control_keys(&mut self) {
        if !self.has_been_typed_at() {
            self.current.special_codes[SpecialCodeIndex::VINTR] = CTRL_RIGHT_BRACKET;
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

/// A terminal that has hung up needs no settings.
fn apply(settings: &Termios) {
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, settings);
}
