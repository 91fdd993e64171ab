//! Loads and stores of one register or a pair, and prefetches.

use super::word::{extend, fit};
use crate::decode::{Fields, Form, Instruction, MovedRegister};
use crate::interpreter::op::Op;
use crate::memory::{Miss, WantedAddress};
use crate::{Access, AccessKind, Cpu, Reg, RegisterLayout, Role, Vector, VirtualAddress};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("load literal",               "oo 011 v 00 iiiiiiiiiiiiiiiiiii ttttt", literal),
    Form::new("load/store unsigned offset", "ss 111 v 01 oo iiiiiiiiiiii nnnnn ttttt", unsigned_offset),
    Form::new("load/store signed offset",   "ss 111 v 00 oo 0 iiiiiiiii kk nnnnn ttttt", signed_offset),
    Form::new("load/store register offset", "ss 111 v 00 oo 1 mmmmm eee h 10 nnnnn ttttt", register_offset),
    Form::new("load/store pair",            "oo 101 v 0 kk l iiiiiii uuuuu nnnnn ttttt", pair),
];

/// How the address is made from the base in slot `n`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Addressing {
    Offset,
    PreIndex,
    PostIndex,
    Unprivileged,
    Index,
    UnsignedWordIndex,
    SignedWordIndex,
}
use Addressing::*;

impl Addressing {
    fn writeback(self, base: Reg) -> Option<Reg> {
        matches!(self, PreIndex | PostIndex).then_some(base)
    }

    /// Makes the access, and then updates the base.
    #[inline(always)]
    fn access(
        self,
        cpu: &mut Cpu,
        op: &Op,
        transfer: impl FnOnce(&mut Cpu, WantedAddress) -> Result<(), Miss>,
    ) -> Result<(), Miss> {
        let index = |option: u32| extend(option, cpu.x(op.m)).wrapping_shl(op.short[0].into());
        let offset = match self {
            Offset | PreIndex | Unprivileged => op.imm,
            PostIndex => 0,
            Index => index(0b011),
            UnsignedWordIndex => index(0b010),
            SignedWordIndex => index(0b110),
        };
        let base = cpu.x(op.n);
        let place = WantedAddress::new(op, base, offset);
        transfer(cpu, if self == Unprivileged { place.unprivileged() } else { place })?;
        if matches!(self, PreIndex | PostIndex) {
            cpu.set_x(op.n, base.wrapping_add(op.imm));
        }
        Ok(())
    }
}

/// What happens to each register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DataMove {
    Load,
    LoadSignedToW,
    LoadSignedToX,
    LoadVector,
    Store,
    StoreVector,
    Prefetch,
}
use DataMove::*;

impl DataMove {
    /// The transfer and its size in bytes, from the usual `size`, `V` and `opc` fields.
    fn decode(f: &Fields) -> Option<(DataMove, u8)> {
        let bytes = 1 << f.get('s');
        Some(match (f.flag('v'), f.get('o'), bytes) {
            (false, 0, _) => (Store, bytes),
            (false, 1, _) => (Load, bytes),
            (false, 2, 8) => (Prefetch, 8),
            (false, 2, _) => (LoadSignedToX, bytes),
            (false, 3, 1 | 2) => (LoadSignedToW, bytes),
            (true, 0, _) => (StoreVector, bytes),
            (true, 1, _) => (LoadVector, bytes),
            (true, 2, 1) => (StoreVector, 16),
            (true, 3, 1) => (LoadVector, 16),
            _ => return None,
        })
    }

    #[inline(always)]
    fn is_store(self) -> bool {
        matches!(self, Store | StoreVector)
    }

    fn kind(self) -> AccessKind {
        if self.is_store() { AccessKind::Store } else { AccessKind::Load }
    }

    fn register(self, f: &Fields, letter: char) -> Reg {
        if matches!(self, LoadVector | StoreVector) { f.v(letter) } else { f.x(letter) }
    }

    #[inline(always)]
    pub(super) fn set(self, cpu: &mut Cpu, slot: u8, bytes: &[u8]) {
        if self == LoadVector && bytes.len() == 16 {
            return cpu.set_v(slot, Vector::from_lanes::<[u8; 16]>(std::array::from_fn(|index| bytes[index])));
        }
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        let value = u64::from_le_bytes(padded);
        match self {
            LoadVector => cpu.set_v(slot, Vector::from_low(value)),
            LoadSignedToW | LoadSignedToX => {
                cpu.set_x(slot, fit(self == LoadSignedToX, extend(4 | bytes.len().ilog2(), value)))
            }
            _ => cpu.set_x(slot, value),
        }
    }

    #[inline(always)]
    pub(super) fn get(self, cpu: &Cpu, slot: u8, bytes: &mut [u8]) {
        match self {
            StoreVector => bytes.copy_from_slice(&cpu.v(slot).bytes()[..bytes.len()]),
            _ => bytes.copy_from_slice(&cpu.x(slot).to_le_bytes()[..bytes.len()]),
        }
    }
}

/// Like `specialise!`, over the listed sizes of each transfer.
macro_rules! each_transfer {
    ($value:expr, {$($transfer:ident: [$($bytes:literal),+]),+} as ($kind:ident, $size:ident) => $body:expr) => {
        match $value {
            $($(($transfer, $bytes) => {
                const $kind: DataMove = $transfer;
                const $size: usize = $bytes;
                $body
            })+)+
            _ => None,
        }
    };
}

/// Finishes an access to one register, once `address` has declared the rest of the address.
fn single(
    f: &Fields,
    (transfer, bytes): (DataMove, u8),
    (mode, base): (Addressing, Reg),
    address: impl FnOnce(Instruction) -> Instruction,
) -> Option<Instruction> {
    if transfer == Prefetch {
        return prefetch(address(Instruction::memory(prefetch_access(f.get('t')), base)), mode);
    }
    let instruction = address(Instruction::memory(Access::single(transfer.kind(), bytes), base));
    let instruction = instruction.writeback(mode.writeback(base)).quad(bytes == 16);
    let sign_extends = matches!(transfer, LoadSignedToW | LoadSignedToX);
    let moved = MovedRegister { number: f.get('t'), sign_extends, wide: transfer == LoadSignedToX || bytes == 8 };
    let register = transfer.register(f, 't');
    let instruction = instruction.moves((!register.is_vector()).then_some(moved));
    let instruction =
        if transfer.is_store() { instruction.a_as(register, Role::StoreData) } else { instruction.d(register) };
    single_semantics(instruction, (transfer, bytes), mode)
}

fn single_semantics(instruction: Instruction, transfer: (DataMove, u8), mode: Addressing) -> Option<Instruction> {
    each_transfer!(transfer, {
        Load: [1, 2, 4, 8], LoadSignedToW: [1, 2], LoadSignedToX: [1, 2, 4], LoadVector: [1, 2, 4, 8, 16],
        Store: [1, 2, 4, 8], StoreVector: [1, 2, 4, 8, 16]
    } as (TRANSFER, BYTES) =>
    specialise!(MODE: Addressing = mode, [Offset, PreIndex, PostIndex, Unprivileged, Index, UnsignedWordIndex, SignedWordIndex] =>
        instruction.run(|cpu, op| MODE.access(cpu, op, |cpu, place| {
            let mut bytes = [0; BYTES];
            if TRANSFER.is_store() {
                TRANSFER.get(cpu, op.a, &mut bytes);
                return cpu.store(op, place, &bytes);
            }
            cpu.load(op, place, &mut bytes)?;
            TRANSFER.set(cpu, op.d, &bytes);
            Ok(())
        }))))
}

fn prefetch_access(operation: u32) -> Access {
    let (kind, target) = (operation >> 3, (operation >> 1 & 3) as u8);
    let level = if matches!(kind, 0 | 2) && target < 3 { target + 1 } else { 0 };
    Access {
        non_temporal: operation & 1 != 0,
        ..Access::single(AccessKind::Prefetch { level, for_store: kind == 2 }, 1)
    }
}

fn prefetch(instruction: Instruction, mode: Addressing) -> Option<Instruction> {
    specialise!(MODE: Addressing = mode, [Offset, Index, UnsignedWordIndex, SignedWordIndex] =>
    instruction.run(|cpu, op| MODE.access(cpu, op, |cpu, place| {
        let location = cpu.locate(place.address, false, false);
        cpu.journal.note_access(op.index, VirtualAddress(place.address), location.unwrap_or_default());
        cpu.journal.note_abandoned(op.index, location.is_err());
        Ok(())
    })))
}

fn literal(f: &Fields) -> Option<Instruction> {
    let transfer = match (f.flag('v'), f.get('o')) {
        (false, size @ (0 | 1)) => (Load, 4 << size),
        (false, 2) => (LoadSignedToX, 4),
        (false, _) => (Prefetch, 8),
        (true, 3) => return None,
        (true, size) => (LoadVector, 4 << size),
    };
    single(f, transfer, (Offset, Reg::ZERO), |instruction| instruction.imm(f.target('i')))
}

fn unsigned_offset(f: &Fields) -> Option<Instruction> {
    let transfer = DataMove::decode(f)?;
    let offset = f.get('i') * u32::from(transfer.1);
    single(f, transfer, (Offset, f.x_or_sp('n')), |instruction| instruction.imm(offset.into()))
}

fn signed_offset(f: &Fields) -> Option<Instruction> {
    let mode = [Offset, PostIndex, Unprivileged, PreIndex][f.get('k') as usize];
    let transfer = DataMove::decode(f).filter(|_| mode != Unprivileged || !f.flag('v'))?;
    single(f, transfer, (mode, f.x_or_sp('n')), |instruction| instruction.imm(f.signed('i') as u64))
}

fn register_offset(f: &Fields) -> Option<Instruction> {
    let mode = match f.get('e') {
        0b010 => UnsignedWordIndex,
        0b110 => SignedWordIndex,
        0b011 | 0b111 => Index,
        _ => return None,
    };
    let transfer = DataMove::decode(f)?;
    let scale = f.get('h') * transfer.1.ilog2();
    single(f, transfer, (mode, f.x_or_sp('n')), |instruction| instruction.m_as(f.x('m'), Role::Index).short(0, scale))
}

fn pair(f: &Fields) -> Option<Instruction> {
    let (mode, base) = ([Offset, PostIndex, Offset, PreIndex][f.get('k') as usize], f.x_or_sp('n'));
    let non_temporal = f.get('k') == 0;
    let (transfer, bytes): (DataMove, u8) = match (f.flag('v'), f.get('o'), f.flag('l')) {
        (false, size @ (0 | 2), load) => (if load { Load } else { Store }, 4 << (size / 2)),
        (false, 1, true) if !non_temporal => (LoadSignedToX, 4),
        (true, size @ 0..=2, load) => (if load { LoadVector } else { StoreVector }, 4 << size),
        _ => return None,
    };
    let access = Access {
        shape: RegisterLayout::Pair,
        bytes: 2 * bytes,
        registers: 2,
        non_temporal,
        ..Access::single(transfer.kind(), bytes)
    };
    let instruction = Instruction::memory(access, base).writeback(mode.writeback(base)).quad(bytes == 16);
    let instruction = instruction.imm((f.signed('i') * i64::from(bytes)) as u64);
    let (first, second) = (transfer.register(f, 't'), transfer.register(f, 'u'));
    let instruction = match transfer.is_store() {
        true => instruction.a_as(first, Role::StoreData).m_as(second, Role::StoreData),
        false => instruction.d(first).second_d(second),
    };
    each_transfer!((transfer, bytes), {
        Load: [4, 8], LoadSignedToX: [4], LoadVector: [4, 8, 16], Store: [4, 8], StoreVector: [4, 8, 16]
    } as (TRANSFER, BYTES) =>
    specialise!(MODE: Addressing = mode, [Offset, PreIndex, PostIndex] =>
        instruction.run(|cpu, op| MODE.access(cpu, op, |cpu, place| {
            let mut bytes = [[0; BYTES]; 2];
            if TRANSFER.is_store() {
                TRANSFER.get(cpu, op.a, &mut bytes[0]);
                TRANSFER.get(cpu, op.m, &mut bytes[1]);
                return cpu.store(op, place, bytes.as_flattened());
            }
            cpu.load(op, place, bytes.as_flattened_mut())?;
            TRANSFER.set(cpu, op.a, &bytes[1]);
            TRANSFER.set(cpu, op.d, &bytes[0]);
            Ok(())
        }))))
}
