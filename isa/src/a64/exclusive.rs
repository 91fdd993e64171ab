//! Exclusive, load-acquire and store-release accesses, which must be aligned.

use crate::decode::{Fields, Form, Instruction, MovedRegister};
use crate::interpreter::op::{Flow, Op};
use crate::memory::{Miss, WantedAddress};
use crate::micro::DataMove;
use crate::{
    Access, AccessKind, Cpu, ExceptionKind, Fault, FaultKind, Intent, Location, MemoryType, RegisterLayout, Role,
};

#[rustfmt::skip]
pub(super) static FORMS: &[Form] = &[
    Form::new("ldxr/ldaxr", "ss 001000 0 1 0 ----- o ----- nnnnn ttttt", |f| load(f, access(f, AccessKind::Load, 1, true))),
    Form::new("ldxp/ldaxp", "1s 001000 0 1 1 ----- o uuuuu nnnnn ttttt", |f| load(f, access(f, AccessKind::Load, 2, true))),
    Form::new("ldar",       "ss 001000 1 1 0 ----- 1 ----- nnnnn ttttt", |f| load(f, access(f, AccessKind::Load, 1, false))),
    Form::new("stxr/stlxr", "ss 001000 0 0 0 ddddd o ----- nnnnn ttttt", |f| store(f, access(f, AccessKind::Store, 1, true))),
    Form::new("stxp/stlxp", "1s 001000 0 0 1 ddddd o uuuuu nnnnn ttttt", |f| store(f, access(f, AccessKind::Store, 2, true))),
    Form::new("stlr",       "ss 001000 1 0 0 ----- 1 ----- nnnnn ttttt", |f| store(f, access(f, AccessKind::Store, 1, false))),
];

fn access(f: &Fields, kind: AccessKind, registers: u8, exclusive: bool) -> Access {
    let (shape, element_bytes) = if registers == 2 {
        (RegisterLayout::Pair, 4 << f.get('s'))
    } else {
        (RegisterLayout::Single, 1 << f.get('s'))
    };
    let ordered = !exclusive || f.flag('o');
    Access {
        shape,
        bytes: registers * element_bytes,
        registers,
        exclusive,
        ordered,
        ..Access::single(kind, element_bytes)
    }
}

/// Keeps the size of a register in `short[0]` and the whole size in `imm`.
fn declare(f: &Fields, access: Access) -> Instruction {
    let moved = MovedRegister { number: f.get('t'), sign_extends: false, wide: access.bytes == 8 };
    Instruction::memory(access, f.x_or_sp('n'))
        .moves((!access.exclusive).then_some(moved))
        .short(0, access.element_bytes.into())
        .imm(access.bytes.into())
}

fn place(cpu: &Cpu, op: &Op) -> WantedAddress {
    WantedAddress::new(op, cpu.x(op.n), 0).aligned_to(op.imm as usize)
}

fn load(f: &Fields, access: Access) -> Option<Instruction> {
    let instruction = declare(f, access).d(f.x('t'));
    let instruction = if access.registers == 2 { instruction.second_d(f.x('u')) } else { instruction };
    specialise!(EXCLUSIVE: bool = access.exclusive => instruction.run(|cpu, op| {
        let (place, bytes) = (place(cpu, op), &mut [0; 16][..op.imm as usize]);
        if EXCLUSIVE && !cpu.config.has_global_monitor && is_uncached(cpu, place) {
            return cpu.raise(ExceptionKind::DataAbort(Fault::new(FaultKind::Exclusive, place.address, Intent::Read)));
        }
        if cpu.load(op, place, bytes).is_err() {
            return Flow::Miss;
        }
        for (slot, bytes) in [op.d, op.a].into_iter().zip(bytes.chunks(op.short[0].into())) {
            DataMove::Load.set(cpu, slot, bytes);
        }
        if EXCLUSIVE {
            let location = cpu.journal.access_slot(op.index).location;
            cpu.set_monitor(place.address, location, op.imm as u8);
        }
        Flow::Next
    }))
}

/// Any other fault comes first.
fn is_uncached(cpu: &mut Cpu, place: WantedAddress) -> bool {
    !place.lacks_required_alignment()
        && cpu.locate(place.address, false, false).is_ok_and(|location| location.memory_type() != MemoryType::Cached)
}

fn store(f: &Fields, access: Access) -> Option<Instruction> {
    let instruction = declare(f, access).a_as(f.x('t'), Role::StoreData);
    let instruction = if access.registers == 2 { instruction.m_as(f.x('u'), Role::StoreData) } else { instruction };
    if !access.exclusive {
        return instruction.run(store_registers);
    }
    instruction.d(f.x('d')).run(|cpu, op| -> Result<(), Miss> {
        let address = cpu.x(op.n);
        // A misaligned one goes ahead, to its fault.
        let passes = cpu.monitor_passes(address) || !address.is_multiple_of(op.imm);
        if passes {
            store_registers(cpu, op)?;
        } else {
            cpu.note_access(op, address, Location::default());
        }
        cpu.journal.note_abandoned(op.index, !passes);
        cpu.clear_monitor();
        cpu.store_exclusive_failed = !passes;
        cpu.set_x(op.d, u64::from(!passes));
        Ok(())
    })
}

fn store_registers(cpu: &mut Cpu, op: &Op) -> Result<(), Miss> {
    let bytes = &mut [0; 16][..op.imm as usize];
    for (slot, bytes) in [op.a, op.m].into_iter().zip(bytes.chunks_mut(op.short[0].into())) {
        DataMove::Store.get(cpu, slot, bytes);
    }
    cpu.store(op, place(cpu, op), bytes)
}
