//! Instructions as text.

use super::SymbolTable;
use pmusim_model::pmu::Register;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

/// The disassembler knows the PMU's registers only by their encodings.
fn with_pmu_register(text: String, word: u32) -> String {
    let [op0, op1, crn, crm, op2] =
        [(19, 3), (16, 7), (12, 15), (8, 15), (5, 7)].map(|(at, mask)| (word >> at) as u8 & mask);
    match Register::decode((op0, op1, crn, crm, op2)) {
        Some(register) => {
            text.replace(&format!("s{op0}_{op1}_c{crn}_c{crm}_{op2}"), &register.to_string().to_lowercase())
        }
        None => text,
    }
}

/// Writes a PC-relative operand as its address and, if that is code, its name: `bl 0x4005d0 <main>`.
pub fn disassemble(pc: u64, word: u32, symbols: &SymbolTable) -> String {
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())) else {
        return format!(".inst {word:#010x}");
    };
    let text = with_pmu_register(instruction.to_string(), word);
    let offset = instruction.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(offset) => Some(*offset),
        _ => None,
    });
    let (Some(offset), Some((head, _))) = (offset, text.split_once('$')) else { return text };
    if instruction.opcode == Opcode::ADRP {
        return format!("{head}{:#x}", (pc & !0xfff).wrapping_add_signed(offset));
    }
    let target = pc.wrapping_add_signed(offset);
    match symbols.place(target) {
        Some(place) => format!("{head}{target:#x} <{place}>"),
        None => format!("{head}{target:#x}"),
    }
}
