//! The state in a checkpoint, as it is stored, and the migrations from earlier formats.
//!
//! The types in `state/` are the format: the name of every field and variant is in the file. They are plain data, with
//! no defaults. The live types in `pmusim` bear the same names, say what the fields mean, and convert themselves.
//! Once a format is released, any change to it needs a new [`FORMAT_VERSION`], and a migration like `format_1/`.

#![allow(clippy::large_enum_variant, reason = "these exist only while a file is written or read")]

mod format_1;
mod state;

pub use state::*;

use anyhow::Result;
use std::io::Write;

pub const FORMAT_VERSION: u32 = 2;

/// As CBOR.
pub fn encode(state: &Snapshot, output: &mut dyn Write) -> Result<()> {
    Ok(ciborium::into_writer(state, output)?)
}

/// `version` is from 1 to [`FORMAT_VERSION`].
pub fn decode(version: u32, mut bytes: Vec<u8>) -> Result<Snapshot> {
    if version == 1 {
        bytes = format_1::migrate(&bytes)?;
    }
    Ok(ciborium::from_reader(&bytes[..])?)
}
