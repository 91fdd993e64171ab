//! Builds small guests with Debian's cross compilers.

use crate::{Scratch, repository, succeed};
use std::process::Command;

/// `quit CODE` ends a bare-metal program through semihosting.
const PRELUDE: &str = r"
    .macro quit code
    mov x2, \code
    ldr x1, =0x40500000
    ldr x3, =0x20026
    stp x3, x2, [x1]
    mov w0, #0x18
    hlt #0xf000
    .endm
    .global _start
_start:
";

impl Scratch {
    /// Makes `program` for the `virt` board, from assembly that starts at its entry point.
    pub fn assemble(&self, source: &str) {
        let source = self.write("program.S", format!("{PRELUDE}{source}\n"));
        let flags = "-nostdlib -static -Wl,-Ttext=0x40200000,-N,--no-warn-rwx-segments -o program";
        succeed(Command::new("aarch64-linux-gnu-gcc").args(flags.split(' ')).arg(source).current_dir(self.path("")));
    }

    /// Makes the static Linux program `program` from a C or C++ file under `tests/guests`.
    pub fn compile(&self, source: &str, flags: &str) {
        let mut compiler =
            Command::new(format!("aarch64-linux-gnu-{}", if source.ends_with(".c") { "gcc" } else { "g++" }));
        compiler
            .args("-O2 -g -static -pthread -mno-outline-atomics -o program".split(' '))
            .args(flags.split_whitespace());
        succeed(compiler.arg(repository().join("tests/guests").join(source)).current_dir(self.path("")));
    }
}
