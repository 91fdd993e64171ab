//! The source text to store: only that around code which ran, from files that are what the program was built from.

use md5::{Digest, Md5};
use pmusim_symbols::{Checksum, Module};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// A checkout or a copy writes a program and its source within this time, in any order.
const CHECKOUT_TIME: Duration = Duration::from_secs(60);
const COMPILED: &str = "ada adb ads asm c c++ cc cl cp cpp cppm cu cuh cxx d def f f03 f08 f77 f90 f95 for go h h++ hh \
                        hpp hxx i ii inc inl ino ipp ispc ixx m mm odin pas rs s swift sx tcc tpp txx zig";
/// These are turned into C first, whose columns the debug information then gives.
const TRANSLATED: &str = "gperf l ll lpp nim pxd pyx re rl vala y ypp yy";

/// Why a file's text is not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingSource {
    LeftOut,
    NotFound,
    NotSource,
    Newer,
    Changed,
}

impl MissingSource {
    /// Completes a sentence that starts with the file's name.
    pub const fn reason(self) -> &'static str {
        match self {
            MissingSource::LeftOut => "was left out by --no-sources",
            MissingSource::NotFound => "was not found when the run ended",
            MissingSource::NotSource => "is not a source file",
            MissingSource::Newer => "is newer than the program, and may have changed since the build",
            MissingSource::Changed => "has changed since the program was built",
        }
    }
}

/// What one module's debug information says of a file.
pub struct SourceMention {
    pub checksum: Option<Checksum>,
    /// The line and column of each statement or expression that has code. Column 0 is unknown.
    pub places: BTreeSet<(u32, u32)>,
}

/// When a module's file was written, if that file is on the host. One from an initrd or a checkpoint need not be.
pub fn build_time(module: &Module) -> Option<SystemTime> {
    let metadata = fs::metadata(&module.path).ok().filter(|file| file.len() == module.bytes.len() as u64)?;
    // Package stores give all their files a time of 0 or 1.
    let time = metadata.modified().ok().filter(|time| *time > UNIX_EPOCH + Duration::from_secs(1))?;
    (metadata.is_file() && fs::read(&module.path).ok()? == *module.bytes).then_some(time)
}

pub struct SourceOnHost {
    /// Whether its path holds wherever the program and its source are copied to.
    is_relative: bool,
    /// After any links.
    path: PathBuf,
    modified: SystemTime,
    bytes: Vec<u8>,
}

impl SourceOnHost {
    /// A relative `path` is tried from each folder above the module, and from the current one.
    pub fn open(path: &Path, module: &Path) -> Option<SourceOnHost> {
        let module = std::path::absolute(module).unwrap_or_default();
        let mut candidates = module.ancestors().skip(1).map(|folder| folder.join(path)).chain([PathBuf::from(path)]);
        let found =
            candidates.find(|path| path.metadata().is_ok_and(|m| m.is_file() && m.len() <= MAX_SOURCE_BYTES))?;
        Some(SourceOnHost {
            is_relative: path.is_relative(),
            path: found.canonicalize().ok()?,
            modified: found.metadata().ok()?.modified().ok()?,
            bytes: fs::read(found).ok()?,
        })
    }

    pub fn lines(&self) -> Vec<&[u8]> {
        let lines = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes).split(|&byte| byte == b'\n');
        lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect()
    }

    fn has_extension_among(&self, known: &str) -> bool {
        self.path.extension().is_some_and(|own| known.split(' ').any(|known| own.eq_ignore_ascii_case(known)))
    }

    /// A `#line` directive can name any file.
    fn is_source(&self) -> bool {
        let is_header = self.path.extension().is_none() && self.path.iter().any(|folder| folder == "include");
        (is_header || self.has_extension_among(COMPILED) || self.has_extension_among(TRANSLATED))
            && !self.bytes.contains(&0)
    }

    /// Whether it is the source of a module that was built no later than `built`.
    pub fn check(&self, mention: &SourceMention, built: Option<SystemTime>) -> Result<(), MissingSource> {
        if let Some(checksum) = mention.checksum {
            // GNU as writes the sum backwards.
            let sum = Md5::digest(&self.bytes);
            return if sum[..] == checksum || sum.iter().rev().eq(&checksum) {
                Ok(())
            } else {
                Err(MissingSource::Changed)
            };
        }
        if !self.is_source() {
            return Err(MissingSource::NotSource);
        }
        let (lines, has_columns) = (self.lines(), !self.has_extension_among(TRANSLATED));
        let fits = |&&(line, column): &&(u32, u32)| {
            let text = lines.get((line as usize).wrapping_sub(1));
            text.is_some_and(|text| !has_columns || starts_token(text, column))
        };
        let misfits = mention.places.len() - mention.places.iter().filter(fits).count();
        match built.and_then(|built| self.modified.duration_since(built).ok()).filter(|later| !later.is_zero()) {
            Some(later) if self.is_relative && later < CHECKOUT_TIME && misfits == 0 => Ok(()),
            Some(_) => Err(MissingSource::Newer),
            // A program may have been copied or relinked since. A few misfits come from preprocessing on its own.
            None if misfits > 1 && 3 * misfits > mention.places.len() => Err(MissingSource::Changed),
            None => Ok(()),
        }
    }
}

/// Whether a compiler could have pointed at this column, which counts from 1.
fn starts_token(line: &[u8], column: u32) -> bool {
    // Compilers differ on whether they count bytes or characters.
    let Some(at) = (column as usize).checked_sub(1).filter(|_| line.is_ascii()) else {
        return !line.trim_ascii().is_empty();
    };
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let before = at.checked_sub(1).and_then(|before| line.get(before)).copied().unwrap_or(b' ');
    match line.get(at).filter(|byte| !byte.is_ascii_whitespace()) {
        Some(&byte) => !(is_in_word(before) && is_in_word(byte)),
        // rustc points past the end of a block.
        None => before == b'}',
    }
}
