//! The schema's text, and the marks that tell a pmusim database from any other file.

use rusqlite::Connection;

/// `PRAGMA application_id`: "PMUS". It is set last, so only a complete file has it.
pub const APPLICATION_ID: i32 = 0x504d_5553;
/// `PRAGMA user_version`.
pub const FORMAT_VERSION: i32 = 2;

pub(crate) const FILES: [&str; 7] = [
    include_str!("../schema/run.sql"),
    include_str!("../schema/exceptions.sql"),
    include_str!("../schema/metrics.sql"),
    include_str!("../schema/code.sql"),
    include_str!("../schema/profile.sql"),
    include_str!("../schema/threads.sql"),
    include_str!("../schema/trace.sql"),
];

pub(crate) const SWEEP_FILES: [&str; 2] = [include_str!("../schema/sweep.sql"), include_str!("../schema/mix.sql")];

pub(crate) const INDEXES: &str = include_str!("../schema/indexes.sql");

/// `_summaries` has intervals of 2 to the power of each of these cycles.
pub(crate) const SUMMARY_LEVELS: [u32; 7] = [14, 17, 20, 23, 26, 29, 32];
/// The levels that are also kept by function.
pub(crate) const FUNCTION_SUMMARY_LEVELS: &[u32] = SUMMARY_LEVELS.split_at(2).1;
/// The pid of the first pool of processes, which is above any that Linux gives.
pub(crate) const FIRST_POOL: u32 = 1_000_000_000;
/// The tid of the first pool of threads.
pub(crate) const FIRST_THREAD_POOL: u32 = 2_000_000_000;
/// `sources` has so many lines on each side of one that ran.
pub(crate) const CONTEXT_LINES: u32 = 3;
/// The number of addresses that one row of `_transfers` can stand for.
pub(crate) const TRANSFER_PLACES: u64 = 1 << 15;

/// Whether a file that starts with `head` is a complete pmusim database.
pub(crate) fn starts_database(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0") && head.get(68..72) == Some(&APPLICATION_ID.to_be_bytes())
}

/// 0 while the database is being written.
pub(crate) fn stored_format(connection: &Connection) -> rusqlite::Result<i32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}
