//! The schema's text, and the marks that tell a pmusim database from any other file.

/// `PRAGMA application_id`: "PMUS". It is set last, so only a complete file has it.
pub const APPLICATION_ID: i32 = 0x504d_5553;
/// `PRAGMA user_version`.
pub const FORMAT_VERSION: i32 = 1;

pub(crate) const FILES: [&str; 5] = [
    include_str!("../schema/run.sql"),
    include_str!("../schema/metrics.sql"),
    include_str!("../schema/code.sql"),
    include_str!("../schema/profile.sql"),
    include_str!("../schema/trace.sql"),
];
