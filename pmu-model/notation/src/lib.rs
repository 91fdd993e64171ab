//! Quantities and names as users type and read them. It knows nothing of the simulator.
//!
//! Internal to pmusim: this API may change in any release.

mod nearest;
mod printing;
pub mod units;

pub use nearest::{canonical, nearest, suggestion};
pub use printing::{escape, relative_change, thousands};

use std::borrow::Cow;

/// The text of a UTF-8 file that a user saved, without its byte order mark.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}
