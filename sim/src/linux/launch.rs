//! What a process is given by whoever starts it.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

/// Where Debian's and Ubuntu's cross toolchain keeps its C library.
const CROSS_SYSROOT: &str = "/usr/aarch64-linux-gnu";

#[derive(Clone, Debug)]
pub struct Launch {
    /// As the host finds it.
    pub program: PathBuf,
    /// Starting with the program's name.
    pub arguments: Vec<OsString>,
    /// `KEY=VALUE`. Nothing of the host's is added.
    pub environment: Vec<OsString>,
    pub sysroot: Option<PathBuf>,
    /// Where the guest's relative paths start.
    pub working_folder: PathBuf,
    /// Varies where pages lie in RAM.
    pub seed: u64,
}

impl Launch {
    /// With no arguments or environment, in the current folder, under the cross toolchain's sysroot if it exists.
    pub fn new(program: &Path) -> Launch {
        Launch {
            program: program.to_owned(),
            arguments: vec![program.into()],
            environment: Vec::new(),
            sysroot: Some(PathBuf::from(CROSS_SYSROOT)).filter(|folder| folder.is_dir()),
            working_folder: ".".into(),
            seed: 0,
        }
    }
}

/// The guest's standard input, output and error.
pub struct Streams {
    pub input: Box<dyn Read + Send>,
    pub output: Box<dyn Write + Send>,
    pub errors: Box<dyn Write + Send>,
    /// A person types the input, so a read returns as soon as it has anything.
    pub interactive: bool,
}

impl Streams {
    pub fn stdio() -> Streams {
        Streams {
            input: Box::new(io::stdin()),
            output: Box::new(io::stdout()),
            errors: Box::new(io::stderr()),
            interactive: io::stdin().is_terminal(),
        }
    }
}

/// No input, and output that goes nowhere.
impl Default for Streams {
    fn default() -> Streams {
        let (output, errors) = (Box::new(io::sink()), Box::new(io::sink()));
        Streams { input: Box::new(io::empty()), output, errors, interactive: false }
    }
}
