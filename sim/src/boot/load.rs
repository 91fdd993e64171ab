//! Loads the files that a run names, gives them a device tree, and says how each core starts.

use super::device_tree::{self, Chosen};
use super::elf::Executable;
use super::image::Image;
use super::layout::{KERNEL_ALIGNMENT, MIB, MemoryLayout, replaces_firmware, start_cores};
use super::{
    BootOptions, LoadedKernel, LoadedProgram, PlacedFile, Program, ProgramKind, Psci, Semihosting, StartState,
};
use super::{identity_map, read_file, symbol_notes};
use crate::board::Board;
use crate::devices::Devices;
use crate::doctor::Symptom;
use anyhow::{Context, Result, anyhow, bail, ensure};
use pmusim_db::Note;
use pmusim_isa::{PAGE_BYTES, Ram};
use pmusim_notation::units::Size;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

const LONGEST_KERNEL_ARGUMENTS: usize = 2047;
const LARGEST_TREE: usize = 2 << 20;
const TREE: &str = "the device tree";

/// The files in memory.
struct LoadedImages {
    /// Where the first core starts.
    entry: u64,
    /// No firmware runs before the program, which gets every core as reset leaves it.
    starts_at_reset: bool,
    spin_loop: Option<u64>,
    /// Of the program and the firmware, in main memory.
    end: u64,
    notes: Vec<Note>,
    warnings: Vec<String>,
    kernel: Option<LoadedKernel>,
}

/// For any program but a Linux one.
pub fn load(
    program: &Program,
    options: &BootOptions,
    board: &Board,
    ram: &Ram,
    devices: &mut Devices,
) -> Result<LoadedProgram> {
    let (is_kernel, has_firmware) = (program.kind == ProgramKind::Kernel, options.bios.is_some());
    ensure!(is_kernel || options.vmlinux.is_none(), "--vmlinux applies only to a kernel Image");
    if is_kernel {
        ensure!(!options.caches_on, "a kernel turns the caches on itself; leave out --caches-on");
        ensure!(options.arguments.is_empty(), "a kernel takes its arguments from --append, as in --append '-- ls'");
    }
    let mut layout = MemoryLayout::new(board, ram);
    let images = put_images(program, options, board, &mut layout)?;
    let highest = board.entry.highest_el();
    let mut entry = match () {
        () if is_kernel && !has_firmware => {
            devices.prepare_for_kernel();
            StartState::new(board.entry.el.min(2), false)
        }
        () if images.starts_at_reset => StartState::new(highest, highest == 3),
        () => StartState::new(board.entry.el, board.entry.secure()),
    };
    entry.pc = images.entry;
    if options.caches_on {
        entry.system_registers.extend(identity_map::registers(entry.el, layout.put_identity_map()?));
    }
    let free = layout.largest_gap(images.end);
    let psci = Psci::new(board, &entry);
    let initrd = options.initrd.as_deref().map(read_file).transpose()?;
    let own_tree = options.dtb.as_deref().map(|path| read_file(path).map(|bytes| (path, bytes))).transpose()?;
    let in_tree = own_tree.as_ref().and_then(|(_, bytes)| device_tree::amend(bytes, &Chosen::default())?.arguments);
    let given = options.append.clone().or(in_tree.filter(|_| is_kernel));
    let mut chosen = Chosen { arguments: kernel_arguments(given, is_kernel)?, initrd: None };
    if let Some(bytes) = &initrd {
        chosen.initrd = Some(layout.put_above("the initrd", bytes)?);
    }
    let tree = match &own_tree {
        Some((path, bytes)) => Some(supplied_tree(path, bytes, &chosen, board, devices)?),
        None if board.gic().is_some() && (psci.is_some() || is_kernel || has_firmware) => {
            let no_pmu = (!board.pmu.device_tree).then_some(Symptom::NoPmuNode { supplied: false });
            let tree = device_tree::generate(board, psci.as_ref().map(|psci| psci.conduit), &chosen, is_kernel);
            Some((tree.context("cannot describe the board in a device tree")?, no_pmu))
        }
        None if initrd.is_some() || options.append.is_some() => {
            bail!("board {} has no device tree of its own to carry --initrd or --append; add --dtb", board.name)
        }
        None => None,
    };
    if let Some((bytes, _)) = &tree {
        let memory = board.main_memory();
        let has_room = layout.is_free(&(memory.start..memory.start + bytes.len() as u64));
        let is_elf = program.kind == ProgramKind::BareMetal && board.entry.spin_table.is_none();
        // Firmware finds it at the start of RAM, and so does an ELF file that leaves room.
        entry.x[0] = match () {
            () if has_firmware || is_elf && has_room => layout.put_low(TREE, bytes)? * u64::from(options.dtb.is_some()),
            () if is_elf && options.dtb.is_none() => 0,
            () => layout.put_above(TREE, bytes)?.start,
        };
    }
    // Firmware that has no PSCI above it holds back the other cores itself.
    let starts_all = images.starts_at_reset || has_firmware && psci.is_none();
    let arguments = if options.arguments.is_empty() { options.append.as_slice() } else { &options.arguments };
    // Its folder would make the counts depend on where it lies.
    let name = program.path.file_name().unwrap_or_default().to_string_lossy().replace(' ', "_");
    Ok(LoadedProgram {
        entries: start_cores(board, &entry, images.spin_loop, starts_all),
        psci,
        semihosting: Semihosting::new(arguments.join(" ").into_bytes(), free).for_program(name),
        notes: images.notes,
        warnings: images.warnings,
        pmu_symptom: tree.and_then(|(_, symptom)| symptom),
        kernel: images.kernel.map(|kernel| LoadedKernel { initrd: initrd.unwrap_or_default(), ..kernel }),
    })
}

fn put_images(
    program: &Program,
    options: &BootOptions,
    board: &Board,
    layout: &mut MemoryLayout,
) -> Result<LoadedImages> {
    let (mut notes, mut warnings, mut entry, mut starts_at_reset) = (Vec::new(), Vec::new(), 0, false);
    let mut name_code = |image: Image| {
        notes.extend(image.notes);
        warnings.extend(image.guessed_start.map(|start| {
            let name = image.path.display();
            format!(
                "{name} states no physical address, so it is loaded at {start:#x}; AT() in its linker script sets one"
            )
        }));
    };
    let kernel = (program.kind == ProgramKind::Kernel).then(|| place_kernel(program, board)).transpose()?;
    if program.kind != ProgramKind::Firmware {
        let image = match &kernel {
            Some(kernel) => Image::raw(&program.path, kernel.addresses.clone(), &kernel.image),
            None => Image::new(program, board, None)?,
        };
        layout.put_program(&image)?;
        (entry, starts_at_reset) = (image.entry, replaces_firmware(&image, board));
        name_code(image);
    }
    if let Some(path) = &options.bios {
        let opened = (program.kind != ProgramKind::Firmware).then(|| Program::open_firmware(path)).transpose()?;
        let image = firmware_image(opened.as_ref().unwrap_or(program), board)?;
        layout.put_image(&image)?;
        entry = image.entry;
        name_code(image);
    }
    let end = layout.end();
    let spin_loop = layout.put_spin_loop();
    for PlacedFile { path, at } in &options.images {
        let (file, name) = (Program::open_image(path)?, path.display());
        ensure!(
            file.is_elf() || at.is_some(),
            "{name} is not an ELF file, so say where it goes: --load {name}@ADDRESS"
        );
        let image = Image::new(&file, board, *at)?;
        layout.put_image(&image)?;
        name_code(image);
    }
    for file in &options.symbols {
        notes.extend(symbol_notes(file, board, &notes)?);
    }
    Ok(LoadedImages { entry, starts_at_reset, spin_loop, end, notes, warnings, kernel })
}

fn firmware_image<'a>(firmware: &'a Program, board: &Board) -> Result<Image<'a>> {
    let name = firmware.path.display();
    let bank = board.flash_banks().min_by_key(|bank| bank.start);
    let bank =
        bank.with_context(|| format!("board {} has no flash for --bios; give {name} as the program", board.name))?;
    let image = Image::new(firmware, board, (!firmware.is_elf()).then_some(bank.start))?;
    let (size, room) = (Size(firmware.bytes.len() as u64), Size(bank.end - bank.start));
    ensure!(firmware.is_elf() || size <= room, "{name} has {size}, but the flash of board {} holds {room}", board.name);
    ensure!(bank.contains(&image.entry), "{name} starts at {:#x}, not in flash; give it as the program", image.entry);
    Ok(image)
}

/// Follows the arm64 boot protocol.
fn place_kernel(program: &Program, board: &Board) -> Result<LoadedKernel> {
    let image = kernel_image(program)?;
    let [_, offset, size] = [0, 1, 2].map(|index| u64::from_le_bytes(image.as_chunks().0[index]));
    ensure!(!is_cut_short(&image), "{} is truncated; build or copy it again", program.path.display());
    // The first page is the firmware's.
    let offset = if offset < PAGE_BYTES { offset + KERNEL_ALIGNMENT } else { offset };
    let start = board.main_memory().start.next_multiple_of(KERNEL_ALIGNMENT).saturating_add(offset);
    let addresses = start..start.saturating_add(size.max(image.len() as u64));
    Ok(LoadedKernel { image, addresses, initrd: Vec::new(), is_vmlinux: program.is_elf() })
}

fn kernel_image(program: &Program) -> Result<Arc<[u8]>> {
    if !program.is_elf() {
        return Ok(program.bytes.clone());
    }
    let file = Executable::parse(&program.bytes)?;
    let mut image = Vec::new();
    for segment in &file.segments {
        let offset = segment.addresses.start.wrapping_sub(file.segments[0].addresses.start);
        let in_order = (image.len() as u64..512 * MIB).contains(&offset);
        ensure!(in_order, "{} is not laid out as a vmlinux is; run the Image instead", program.path.display());
        image.resize(offset as usize, 0);
        image.extend(segment.bytes);
    }
    Ok(image.into())
}

/// A panic must end the run, where on a board it would wait for someone to notice.
fn kernel_arguments(given: Option<String>, is_kernel: bool) -> Result<Option<String>> {
    let arguments = match given {
        None if !is_kernel => return Ok(None),
        Some(given) if !is_kernel => given,
        _ => format!("panic=-1 {}", given.unwrap_or_default()),
    };
    ensure!(
        arguments.len() <= LONGEST_KERNEL_ARGUMENTS,
        "--append is longer than a kernel takes; use a script in the initrd"
    );
    Ok(Some(arguments))
}

/// With what is wrong with its PMU node.
fn supplied_tree(
    path: &Path,
    bytes: &[u8],
    chosen: &Chosen,
    board: &Board,
    devices: &mut Devices,
) -> Result<(Vec<u8>, Option<Symptom>)> {
    let name = path.display();
    let tree = device_tree::amend(bytes, chosen)
        .ok_or_else(|| anyhow!("{name} is not a whole device tree blob; compile a .dts with `dtc -O dtb`"))?;
    ensure!(tree.bytes.len() <= LARGEST_TREE, "{name} is over the limit of {}", Size(LARGEST_TREE as u64));
    if let Some(range) = tree.memory.iter().find(|range| !range.is_empty() && !board.holds(range)) {
        let Range { start, end } = range;
        bail!("{name} has memory at {start:#x}-{end:#x} that board {} lacks; change memory.ram with --set", board.name);
    }
    // A driver that reads zeros finds no device, where a fault would end the boot.
    tree.devices.into_iter().for_each(|range| devices.add_blank(range));
    Ok((tree.bytes, device_tree::pmu_symptom(&tree.pmu_nodes, tree.cpu_nodes, board)))
}

/// Only a kernel with an EFI header says how long its file is.
fn is_cut_short(image: &[u8]) -> bool {
    let word = |offset: usize| Some(u32::from_le_bytes(*image.get(offset..)?.first_chunk()?) as usize);
    let stated_length = || {
        let header = word(60)?;
        let (sections, table) = (word(header + 4)? >> 16, header + 24 + (word(header + 20)? & 0xffff));
        let last = table + 40 * sections.checked_sub(1)?;
        Some(word(last + 16)? + word(last + 20)?)
    };
    // A kernel cut from a vmlinux lacks the padding that rounds the last section up.
    image.starts_with(b"MZ") && stated_length().is_none_or(|length| image.len() + 0x1000 < length)
}
