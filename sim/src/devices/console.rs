//! The guest's standard output and input.
//!
//! A file or a pipe is read as though all of it were there from the start, so a run repeats exactly.
//! A terminal, or a pipe that falls silent without closing, is interactive: bytes arrive when they do.

use super::terminal::Terminal;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How long a pipe may keep a guest waiting that has other things to do.
const PATIENCE: Duration = Duration::from_secs(1);
/// Keeps a guest that only waits for a key from using a whole host core.
const SHORTEST_IDLE_POLL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsoleInput {
    Byte(u8),
    NotYet,
    Ended,
}

pub struct Console {
    /// It reads what the guest prints, even once the output is lost.
    pub lookout: super::Lookout,
    output: Box<dyn Write + Send>,
    output_error: Option<io::Error>,
    source: InputSource,
    received: VecDeque<u8>,
}

enum InputSource {
    /// Standard input is left alone until the guest listens.
    Unopened,
    Open(OpenInput),
    Ended,
}

struct OpenInput {
    chunks: Receiver<Vec<u8>>,
    terminal: Option<Terminal>,
    interactive: bool,
    last_idle_poll: Instant,
}

impl Default for Console {
    fn default() -> Console {
        Console::new(Vec::new(), Box::new(io::sink()))
    }
}

impl Console {
    /// With this process's standard input.
    pub fn on_stdin(output: Box<dyn Write + Send>) -> Console {
        Console { source: InputSource::Unopened, ..Console::new(Vec::new(), output) }
    }

    pub fn new(input: Vec<u8>, output: Box<dyn Write + Send>) -> Console {
        Console {
            lookout: Default::default(),
            output,
            output_error: None,
            source: InputSource::Ended,
            received: input.into(),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.lookout.read_output(bytes);
        if self.output_error.is_none() {
            self.output_error = self.output.write_all(bytes).err();
        }
    }

    /// Reports output that was lost, unless its reader simply left.
    pub fn flush(&mut self) -> io::Result<()> {
        self.show_prompt();
        match &self.output_error {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(io::Error::new(error.kind(), error.to_string()))
            }
            _ => Ok(()),
        }
    }

    /// Also gives a terminal its usual settings back.
    pub fn close_input(&mut self) {
        self.source = InputSource::Ended;
    }

    /// Whether someone is working at the guest's console, who would not want anything drawn over it.
    pub fn is_attended(&self) -> bool {
        let InputSource::Open(input) = &self.source else { return false };
        input.terminal.as_ref().is_some_and(Terminal::has_been_typed_at)
    }

    pub fn has_ended(&self) -> bool {
        self.received.is_empty() && matches!(self.source, InputSource::Ended)
    }

    /// The next byte for a UART. `idle` says that the guest is not spinning for it.
    pub fn poll(&mut self, idle: bool) -> ConsoleInput {
        if self.received.is_empty() {
            self.open(true);
            if let InputSource::Open(stream) = &mut self.source {
                let wait = match (stream.interactive, idle) {
                    (false, _) => PATIENCE,
                    (true, true) => SHORTEST_IDLE_POLL.saturating_sub(stream.last_idle_poll.elapsed()),
                    (true, false) => Duration::ZERO,
                };
                self.receive(wait);
            }
        }
        self.received
            .pop_front()
            .map_or(if self.has_ended() { ConsoleInput::Ended } else { ConsoleInput::NotYet }, ConsoleInput::Byte)
    }

    /// Waits for a whole line, or as much of it as `limit` allows. Gives up once `cancelled` says so.
    pub fn read_line(&mut self, limit: usize, cancelled: &dyn Fn() -> bool) -> Vec<u8> {
        self.open(false);
        let mut line = Vec::new();
        while line.len() < limit && line.last() != Some(&b'\n') && !self.has_ended() {
            match self.received.pop_front() {
                Some(byte) => line.push(byte),
                None if cancelled() => break,
                None => self.receive(Duration::from_millis(50)),
            }
        }
        line
    }

    fn show_prompt(&mut self) {
        if self.output_error.is_none() {
            self.output_error = self.output.flush().err();
        }
    }

    fn open(&mut self, raw: bool) {
        if !matches!(self.source, InputSource::Unopened) {
            return;
        }
        let interactive = io::stdin().is_terminal();
        if interactive && !Terminal::is_ours() {
            return self.close_input();
        }
        let terminal = (interactive && raw).then(Terminal::raw).flatten();
        let (sender, chunks) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
                if sender.send(buffer[..length].to_vec()).is_err() {
                    break;
                }
            }
        });
        self.source = InputSource::Open(OpenInput { chunks, terminal, interactive, last_idle_poll: Instant::now() });
    }

    fn receive(&mut self, wait: Duration) {
        self.show_prompt();
        let InputSource::Open(stream) = &mut self.source else { return };
        let outcome = stream.chunks.recv_timeout(wait);
        stream.last_idle_poll = Instant::now();
        match outcome {
            Ok(chunk) => {
                stream.terminal.iter_mut().for_each(Terminal::pass_control_keys);
                self.received.extend(chunk);
            }
            Err(RecvTimeoutError::Timeout) => stream.interactive = true,
            Err(RecvTimeoutError::Disconnected) => self.close_input(),
        }
    }
}
