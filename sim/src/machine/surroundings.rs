//! The guest's ties to the world outside.

use crate::devices::{Console, Lookout};
use crate::emulated_kernel::Streams;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Surroundings {
    /// `None` for this process's standard input.
    pub input: Option<Vec<u8>>,
    pub output: Box<dyn Write + Send>,
    pub errors: Box<dyn Write + Send>,
    /// Where the guest's relative paths start.
    pub folder: PathBuf,
    /// Other runs start from the same checkpoint, so files that it has open for writing are copied into `folder`.
    pub shares_checkpoint: bool,
    /// Ends the run, and any wait for input.
    pub interrupted: Arc<AtomicBool>,
    /// It is shown the output and the errors.
    pub lookout: Lookout,
}

impl Surroundings {
    pub fn of_this_process() -> Surroundings {
        Surroundings::with_output(Box::new(io::stdout()), Box::new(io::stderr()))
    }

    /// With this process's standard input and folder.
    pub fn with_output(output: Box<dyn Write + Send>, errors: Box<dyn Write + Send>) -> Surroundings {
        Surroundings {
            input: None,
            output,
            errors,
            folder: ".".into(),
            shares_checkpoint: false,
            interrupted: Arc::default(),
            lookout: Lookout::default(),
        }
    }

    pub(super) fn into_console(self) -> Console {
        let mut console = match self.input {
            Some(input) => Console::new(input, self.output),
            None => Console::on_stdin(self.output),
        };
        console.lookout = self.lookout;
        console
    }

    pub(super) fn into_streams(self) -> Streams {
        Streams { lookout: self.lookout, ..Streams::new(self.input, self.output, self.errors, self.interrupted) }
    }
}
