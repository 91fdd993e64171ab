//! The folder that holds a sweep's points. A sweep deletes files in it, so it must be one that a sweep made.

use super::{DATABASE, GUEST_FOLDER};
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

const MARK: &str = ".pmusim-sweep";

pub struct PointsFolder {
    pub path: PathBuf,
    pub canonical: PathBuf,
    /// Locked while the sweep runs.
    _mark: File,
}

impl PointsFolder {
    pub fn claim(path: PathBuf) -> Result<PointsFolder> {
        let name = path.display();
        let cannot_write = || format!("cannot write in {name} (choose another place with -o)");
        fs::create_dir_all(&path).with_context(cannot_write)?;
        ensure!(
            path.join(MARK).is_file() || holds_only_points(&path).with_context(cannot_write)?,
            "{name} holds files that no sweep made, so it will not be used: move it, or choose another name with -o"
        );
        let mark = File::options().append(true).create(true).open(path.join(MARK)).with_context(cannot_write)?;
        if matches!(mark.try_lock(), Err(TryLockError::WouldBlock)) {
            bail!("another pmusim is writing in {name}: wait for it, or choose another name with -o");
        }
        Ok(PointsFolder { canonical: path.canonicalize().with_context(cannot_write)?, path, _mark: mark })
    }

    pub fn of_point(&self, number: u32) -> PathBuf {
        self.path.join(format!("{number:06}"))
    }
}

/// Format 1 has no mark, and a copy may have lost it.
fn holds_only_points(folder: &Path) -> io::Result<bool> {
    let entries: Vec<PathBuf> = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    let has_begun = |point: &PathBuf| ["stdout", "stderr", GUEST_FOLDER].iter().all(|name| point.join(name).exists());
    let has_ended = |point: &PathBuf| pmusim_db::Database::open(point.join(DATABASE)).is_ok();
    Ok(entries.is_empty() || (entries.iter().all(has_begun) && entries.iter().any(has_ended)))
}
