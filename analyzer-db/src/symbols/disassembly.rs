//! Instructions as text.

use super::SymbolTable;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

/// Writes a PC-relative operand as its address and, if that is code, its name: `bl 0x4005d0 <main>`.
pub fn disassemble(pc: u64, word: u32, symbols: &SymbolTable) -> String {
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())) else {
        return format!(".inst {word:#010x}");
    };
    let text = instruction.to_string();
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
