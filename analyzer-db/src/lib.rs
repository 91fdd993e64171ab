//! The system analyzer database. Internal to pmusim: this API may change in any release.
