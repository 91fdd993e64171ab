//! The reference: `qemu-aarch64`, running a batch of states in one process.

use super::state::{CODE, RETIRED, State};
use pmusim_isa::{Branch, RegisterLayout, describe};
use pmusim_tests::{Scratch, repository, succeed};
use std::fs::File;
use std::process::Command;

pub struct Qemu(Scratch);

impl Qemu {
    pub fn new() -> Qemu {
        let scratch = Scratch::default();
        let mut compile = Command::new("aarch64-linux-gnu-gcc");
        // The program lies where no likely operand points.
        compile.args(["-O2", "-static", "-Wl,-Ttext-segment=0x35a9c70000", "-o"]).arg(scratch.path("single_step"));
        succeed(compile.arg(repository().join("tests/guests/single_step.c")));
        Qemu(scratch)
    }

    pub fn step(&self, states: &[State]) -> Vec<State> {
        let bytes: Vec<_> = states.iter().map(|state| state.to_bytes()).collect();
        let input = File::open(self.0.write("states", bytes.concat())).unwrap();
        let mut qemu = Command::new("timeout");
        qemu.args(["300", "qemu-aarch64", "-cpu", "cortex-a53"]).arg(self.0.path("single_step"));
        let output = qemu.stdin(input).output().expect("QEMU starts");
        let results = output.stdout.chunks_exact(State::BYTES).map(State::from_bytes);
        let results: Vec<_> = results.map(normalise).collect();
        assert_eq!(results.len(), states.len(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        results
    }
}

fn normalise(state: State) -> State {
    // QEMU stores FPCR.Len and Stride, which have no function in AArch64 and may read as zero.
    const LEN_AND_STRIDE: u32 = 0x0037_0000;
    // A signal anywhere else came from what followed the instruction.
    let signal = if state.pc == CODE { state.signal } else { RETIRED };
    State { signal, fpcr: state.fpcr & !LEN_AND_STRIDE, ..state }
}

/// Why QEMU's user mode is no reference for a word, if it is not.
pub fn exclusion(word: u32) -> Option<&'static str> {
    const NZCV: u32 = 0xd51b_4200;
    const FPCR: u32 = 0xd51b_4400;
    const FPSR: u32 = 0xd51b_4420;
    const DC_ZVA: u32 = 0xd50b_7420;
    let is = |mask: u32, bits: u32| word & mask == bits;
    if is(0xffc0_0000, 0xd500_0000) && !is(0x0018_0000, 0) {
        let compared = [NZCV, FPCR, FPSR].contains(&(word & !0x20_001f)) || is(!31, DC_ZVA);
        return (!compared).then_some("it imitates Linux for system registers; the system comparison has them");
    }
    let descriptor = describe(word, CODE)?;
    let is_pair = descriptor.access.is_some_and(|access| access.shape == RegisterLayout::Pair);
    if is_pair && matches!(descriptor.writes[..], [first, second] if first == second) {
        Some("loading a pair into one register is CONSTRAINED UNPREDICTABLE")
    } else if is(0x7fff_ffff, 0x1400_0000) || descriptor.branch == Some(Branch::Conditional { target: CODE }) {
        Some("a branch to itself never ends")
    } else if is(0xffe0_001f, 0xd400_0001) || word == 0xd45e_0000 {
        Some("SVC and the semihosting HLT call the host; the system comparison has SVC")
    } else if word == 0xd503_207f || word == 0xd503_205f {
        Some("WFI and WFE wait")
    } else {
        None
    }
}
