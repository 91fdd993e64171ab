//! From options to a machine that is ready to run.

use super::RunOptions;
use crate::boot::{self, Kind, Program};
use crate::linux::Launch;
use crate::machine::{Machine, Surroundings};
use anyhow::{Result, bail};

pub fn start(options: &RunOptions, program: &Program, outside: Surroundings) -> Result<Machine> {
    refuse_stray_options(options, program)?;
    let board = options.load_board()?;
    if program.kind != Kind::LinuxProgram {
        let boot = boot::Options {
            arguments: options.arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect(),
            caches_on: options.caches_on,
            initrd: options.initrd.clone(),
            append: options.append.clone(),
            dtb: options.dtb.clone(),
            vmlinux: options.vmlinux.clone(),
        };
        return Machine::boot(board, program, &boot, outside);
    }
    let mut launch = Launch::new(&program.path);
    launch.arguments.extend(options.arguments.iter().cloned());
    launch.environment = options.env.iter().map(|(key, value)| format!("{key}={value}").into()).collect();
    launch.sysroot = options.sysroot.clone().or(launch.sysroot);
    (launch.working_folder, launch.seed) = (outside.folder.clone(), board.timing.seed);
    Machine::launch(board, &launch, outside)
}

/// An option that would do nothing means that the program is not what the user thinks it is.
fn refuse_stray_options(options: &RunOptions, program: &Program) -> Result<()> {
    let (kind, stray) = match program.kind {
        Kind::LinuxProgram => (
            "a Linux program",
            vec![
                ("--initrd", options.initrd.is_some()),
                ("--append", options.append.is_some()),
                ("--dtb", options.dtb.is_some()),
                ("--vmlinux", options.vmlinux.is_some()),
            ],
        ),
        kind => (
            if kind == Kind::Kernel { "a Linux kernel" } else { "a bare-metal program" },
            vec![("--sysroot", options.sysroot.is_some()), ("--env", !options.env.is_empty())],
        ),
    };
    if let Some((option, _)) = stray.into_iter().find(|(_, given)| *given) {
        bail!(
            "{option} does not apply to {}, which is {kind}; if it is not, say so with --mode",
            program.path.display()
        );
    }
    Ok(())
}
