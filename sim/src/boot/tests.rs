use super::device_tree::{Chosen, amend, generate};
use super::*;
use crate::board::Board;
use crate::checkpoint::StoredAs;
use crate::devices::{Console, Devices};
use crate::fuzzing::{SEEDED, damage, damaged};
use pmusim_isa::{Cpu, CpuConfig, Ram};
use proptest::prelude::*;
use std::io::Write;

const SYSTEM_CALL: u32 = 0xd400_0001;
const EXCEPTION_RETURN: u32 = 0xd69f_03e0;
const NOP: u32 = 0xd503_201f;

/// An executable with one segment and no sections.
fn elf(address: u64, code: &[u32]) -> Vec<u8> {
    let length = 4 * code.len() as u64;
    let header = [0x0001_0102_464c_457f, 0, 0x1_00b7_0002, address, 64, 0, 0x0038_0040_0000_0000, 0x40_0001];
    let segment = [0x5_0000_0001, 120, address, address, length, length, 4];
    let words = header.into_iter().chain(segment).flat_map(u64::to_le_bytes);
    words.chain(code.iter().flat_map(|word| word.to_le_bytes())).collect()
}

fn image() -> Vec<u8> {
    [0, 0, 0x10_0000, 0, 0, 0, 0, 0x644d_5241].map(u64::to_le_bytes).concat()
}

fn open(name: &str, bytes: &[u8]) -> anyhow::Result<Program> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Program::open(&folder.path().join(name), None)
}

fn boot(program: &Program, board: &str, options: &BootOptions) -> anyhow::Result<(LoadedProgram, Cpu)> {
    let board = Board::load(board, &[("memory.ram.size".into(), "64MiB".into())])?;
    let ram = Ram::new(&Vec::from_iter(board.all_memory().map(|range| (range.start, range.end - range.start))));
    let loaded = load(program, options, &board, &ram, &mut Devices::new(&board, Console::default()))?;
    let mut cpu = Cpu::new(CpuConfig::default(), ram);
    loaded.entries[0].as_ref().unwrap().start(&mut cpu);
    Ok((loaded, cpu))
}

#[test]
fn programs_are_told_apart() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&image()).unwrap();
    for (name, bytes, kind) in [
        ("a", elf(0x4000_0000, &[NOP]), ProgramKind::BareMetal),
        ("a", elf(0x4000_0000, &[SYSTEM_CALL, EXCEPTION_RETURN]), ProgramKind::BareMetal),
        ("a", elf(0x21_0000, &[SYSTEM_CALL]), ProgramKind::LinuxProgram),
        ("Image", image(), ProgramKind::Kernel),
        ("Image.gz", gzip.finish().unwrap(), ProgramKind::Kernel),
        ("kernel8.img", NOP.to_le_bytes().to_vec(), ProgramKind::Flat),
    ] {
        assert_eq!(open(name, &bytes).unwrap().kind, kind);
    }
}

#[test]
fn what_cannot_run_gets_one_line_with_the_way_out() {
    let changed = |offset: usize, value: u8| {
        let mut bytes = elf(0x4000_0000, &[NOP]);
        bytes[offset] = value;
        bytes
    };
    for (name, bytes, words) in [
        ("a.c", b"int main() {}\n".to_vec(), "compile it first"),
        ("a", Vec::new(), "is empty"),
        ("a", elf(0x4000_0000, &[NOP])[..122].to_vec(), "truncated"),
        ("a", b"\x7fEL".to_vec(), "truncated"),
        ("a", changed(18, 40), "32-bit Arm"),
        ("a", changed(18, 62), "x86-64"),
        ("a", changed(16, 1), "link it"),
        ("a", vec![0, 1, 2, 3], "--mode bare-metal"),
        ("a", elf(0x8_0000, &[NOP]), "--board rpi3"),
        ("a", elf(0, &[NOP]), "--board zynqmp"),
        ("a", elf(0xfffc_0000, &[NOP]), "--board zynqmp"),
        ("a", elf(0x43ff_fffc, &[NOP, NOP]), "memory.ram.size=65MiB"),
    ] {
        let error =
            open(name, &bytes).and_then(|program| boot(&program, "virt", &BootOptions::default())).err().unwrap();
        let message = format!("{error:#}");
        assert!(message.contains(words) && !message.contains('\n'), "{message}");
    }
    let virt = Board::load("virt", &[]).unwrap();
    assert!(advice_for_address(&virt, 0x3f20_1018).contains("--board rpi3"));
    assert!(advice_for_address(&virt, 0xff00_002c).contains("--board zynqmp"));
}

#[test]
fn caches_on_maps_every_address_to_itself() {
    for (board, address) in [("virt", 0x4000_0000), ("rpi3", 0x8_0000), ("zynqmp", 0xfffc_0000)] {
        let options = BootOptions { caches_on: true, ..BootOptions::default() };
        let (_, cpu) = boot(&open("a", &elf(address, &[NOP])).unwrap(), board, &options).unwrap();
        assert!(cpu.address_space().translated);
        for address in [address, 0x900_0000, 0xfffb_f000, (1 << 40) - 8] {
            assert_eq!(cpu.physical_address(address).ok(), Some(address), "{board}");
        }
    }
}

#[test]
fn a_kernel_gets_its_tree_in_x0_and_non_secure_state() {
    let (loaded, cpu) = boot(&open("Image", &image()).unwrap(), "zynqmp", &BootOptions::default()).unwrap();
    assert_eq!((cpu.pc, cpu.el(), cpu.secure()), (0x20_0000, 2, false));
    assert_eq!(cpu.ram().read_u64(cpu.x(0)).map(|magic| (magic as u32).swap_bytes()), Some(0xd00d_feed));
    assert_eq!((loaded.pmu_symptom, loaded.entries[1].is_none()), (None, true));
}

fn tree(has_pmu: bool, arguments: &str) -> Vec<u8> {
    let board = Board::load("virt", &[("pmu.device_tree".into(), has_pmu.to_string())]).unwrap();
    generate(&board, board.psci, &Chosen { arguments: Some(arguments.into()), initrd: None }, true).unwrap()
}

#[test]
fn a_supplied_tree_gets_our_arguments_and_shows_what_it_has() {
    let holds = |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
    for has_pmu in [false, true] {
        let amended =
            amend(&tree(has_pmu, "older"), &Chosen { arguments: Some("newer".into()), initrd: None }).unwrap();
        assert!(holds(&amended.bytes, b"newer\0") && !holds(&amended.bytes, b"older"));
        let again = amend(&amended.bytes, &Chosen::default()).unwrap();
        assert_eq!((!again.pmu_nodes.is_empty(), again.memory.first()), (has_pmu, Some(&(0x4000_0000..0x8000_0000))));
        assert_eq!(again.bytes, amended.bytes);
    }
}

const BLOCK: u64 = 0x1000;
const BUFFER: u64 = 0x2000;

fn semihost(host: &mut Semihosting, cpu: &mut Cpu, operation: u64, fields: &[u64]) -> SemihostingAction {
    cpu.ram().write(BLOCK, &fields.iter().flat_map(|field| field.to_le_bytes()).collect::<Vec<_>>());
    cpu.set_x(0, operation);
    cpu.set_x(1, BLOCK);
    host.call(&mut SemihostingCaller { cpu, console: &mut Console::default(), nanoseconds: 2_500_000_000 })
}

#[test]
fn semihosting_keeps_a_file_open_across_a_checkpoint_and_runs_no_command() {
    use SemihostingAction::{Exit, Return};
    let folder = tempfile::tempdir().unwrap();
    let mut cpu = Cpu::new(CpuConfig::default(), Ram::new(&[(0, 1 << 16)]));
    let mut host = Semihosting::new(Vec::new(), 0..0);
    host.folder = folder.path().into();
    cpu.ram().write(BUFFER, b"name");
    assert_eq!(semihost(&mut host, &mut cpu, 0x01, &[BUFFER, 0, 4]), Return(u64::MAX));
    assert_eq!(semihost(&mut host, &mut cpu, 0x13, &[]), Return(2));
    assert_eq!(semihost(&mut host, &mut cpu, 0x01, &[BUFFER, 6, 4]), Return(1));
    assert_eq!(semihost(&mut host, &mut cpu, 0x05, &[1, BUFFER, 4]), Return(0));
    let mut host = Semihosting::from_stored(host.to_stored()).unwrap();
    assert_eq!(semihost(&mut host, &mut cpu, 0x05, &[1, BUFFER, 2]), Return(0));
    assert_eq!(std::fs::read(folder.path().join("name")).unwrap(), b"namena");
    assert_eq!(semihost(&mut host, &mut cpu, 0x0a, &[1, 1]), Return(0));
    assert_eq!(semihost(&mut host, &mut cpu, 0x06, &[1, BUFFER, 8]), Return(3));
    assert_eq!(semihost(&mut host, &mut cpu, 0x10, &[]), Return(250));
    assert_eq!(semihost(&mut host, &mut cpu, 0x12, &[BUFFER, 4]), Return(u64::MAX));
    assert_eq!(semihost(&mut host, &mut cpu, 0x20, &[0x2_0026, 42]), Exit(42));
}

proptest! {
    #![proptest_config(SEEDED.clone())]

    #[test]
    fn no_damaged_file_panics_the_loader(damage in damage(), caches_on: bool) {
        for bytes in [elf(0x4000_0000, &[NOP]), image()] {
            if let Ok(program) = open("a", &damaged(bytes, &damage)) {
                let _ = boot(&program, "virt", &BootOptions { caches_on, ..BootOptions::default() });
            }
        }
        amend(&damaged(tree(true, ""), &damage), &Chosen { arguments: Some("a".into()), initrd: Some(1..2) });
    }

    /// Memory holds no text, so no call can name a host file.
    #[test]
    fn no_semihosting_call_panics(calls in prop::collection::vec((0..0x32u64, any::<[(u64, u8); 4]>()), 20)) {
        let mut cpu = Cpu::new(CpuConfig::default(), Ram::new(&[(0, 1 << 16)]));
        let mut host = Semihosting::new(b"one two".to_vec(), 0..0);
        let folder = tempfile::tempdir().unwrap();
        host.folder = folder.path().into();
        for (operation, fields) in calls {
            let mut fields = fields.map(|(value, shift)| value >> (shift % 64));
            if matches!(operation, 0x01 | 0x0e | 0x0f) {
                cpu.ram().write(0, &[0; 1 << 16]);
                (fields[0], fields[2]) = (fields[0] | BUFFER, fields[2] | BUFFER);
            }
            semihost(&mut host, &mut cpu, operation, &fields);
        }
    }
}
