//! An earlier release of pmusim, built from the git history, for making files that cannot be stored.

use crate::{binary, cache, repository, succeed};
use std::path::PathBuf;
use std::process::Command;

const FORMAT_1_COMMIT: &str = "f2485a3e13f8d38db9cf4b8826371007a53a509c";

/// The last build that wrote format 1. A run that finds it in [`cache`] does not build it again.
pub fn format_1() -> PathBuf {
    let built = cache().join(format!("pmusim-{FORMAT_1_COMMIT}"));
    if built.exists() {
        return built;
    }
    std::fs::create_dir_all(cache()).expect("the cache is writable");
    let folder = tempfile::tempdir_in(cache()).expect("the cache is writable");
    let tool = |name: &str| {
        let mut command = Command::new(name);
        command.current_dir(folder.path());
        command
    };
    let archive = folder.path().join("source.tar");
    succeed(tool("git").arg("-C").arg(repository()).args(["archive", FORMAT_1_COMMIT, "-o"]).arg(&archive));
    succeed(tool("tar").arg("-xf").arg(&archive));
    // It only has to boot without timing. Levels unlike the workspace's also keep its files apart from ours, in the
    // build folder that we share with it for the sake of the dependencies.
    let levels = [("pmusim-isa", 1), ("pmusim-model", 0), ("pmusim-db", 0), ("pmusim", 1)];
    let mut cargo = tool("cargo");
    for (package, level) in levels {
        cargo.args(["--config", &format!("profile.dev.package.{package}.opt-level={level}")]);
    }
    cargo.env("CARGO_BUILD_BUILD_DIR", binary().ancestors().nth(2).expect("pmusim is in target/PROFILE"));
    // Asking for a test gives the dependencies the features that they were built with here.
    succeed(cargo.args(["build", "--locked", "--workspace", "--test", "api", "--target-dir", "target"]));
    std::fs::rename(folder.path().join("target/debug/pmusim"), &built).expect("cargo built it");
    built
}
