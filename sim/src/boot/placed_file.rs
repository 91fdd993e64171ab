//! `FILE[@NUMBER]`, as `--load` and `--symbols` take it.

use crate::board::Hex;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A file, with its address for `--load` or its offset for `--symbols`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacedFile {
    pub path: PathBuf,
    /// A negative offset wraps round.
    pub at: Option<u64>,
}

impl PlacedFile {
    /// An `@` belongs to the file's name unless something like a number follows it.
    pub(crate) fn parse(word: OsString) -> Result<PlacedFile, String> {
        let bytes = word.as_bytes();
        let split = bytes.iter().rposition(|byte| *byte == b'@').map(|at| (&bytes[..at], &bytes[at + 1..]));
        let (path, at) = match split {
            Some((path, number @ ([] | [b'0'..=b'9', ..] | [b'+' | b'-', b'0'..=b'9', ..])))
                if !number.iter().any(|byte| b"./".contains(byte)) =>
            {
                let text = String::from_utf8_lossy(number);
                // A count may end in `k` or `G`, which here is a slip of the finger.
                if !text.ends_with(|last: char| last.is_ascii_hexdigit()) {
                    return Err(format!("expected a number such as 0x40000000 after the `@`, not `{text}`"));
                }
                let size = text.strip_prefix(['+', '-']).unwrap_or(&text).parse().map(|Hex(size)| size)?;
                (path, Some(if text.starts_with('-') { size.wrapping_neg() } else { size }))
            }
            _ => (bytes, None),
        };
        if path.is_empty() {
            Err("expected a file".into())
        } else {
            Ok(PlacedFile { path: OsStr::from_bytes(path).into(), at })
        }
    }

    pub(crate) fn word(&self) -> OsString {
        let mut word = OsString::from(&self.path);
        word.extend(self.at.map(|at| OsString::from(format!("@{at:#x}"))));
        word
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_told_from_the_rest_of_a_name() {
        for (word, path, at) in [
            ("a.bin", "a.bin", None),
            ("a.bin@0x4100_0000", "a.bin", Some(0x4100_0000)),
            ("a@b@4096", "a@b", Some(4096)),
            ("a.elf@-0x10", "a.elf", Some(u64::MAX - 15)),
            ("job@2/a", "job@2/a", None),
            ("logo@2x.bmp", "logo@2x.bmp", None),
        ] {
            let file = PlacedFile::parse(word.into()).unwrap();
            assert_eq!(file, PlacedFile { path: path.into(), at });
            assert_eq!(PlacedFile::parse(file.word()), Ok(file));
        }
        for word in ["", "@0", "a@", "a@0x", "a@0x4g", "a@1M", "a@0x1_0000_0000_0000_0000"] {
            assert!(PlacedFile::parse(word.into()).is_err(), "{word}");
        }
    }
}
