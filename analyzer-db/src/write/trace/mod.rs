//! The trace: every leg, bus transaction and call. The schema's `trace.sql` describes its form, and unpacks it.
//!
//! The recorder feeds short entries in batches to a thread that packs them.

mod dictionary;
mod feed;
mod packer;
mod spans;
mod summaries;

#[cfg(test)]
pub use dictionary::character;
pub use feed::TraceFeed;
