//! The routines that end a leg: they predict its branch, follow its link and count it.

use super::code::If;
use super::routines::{RETURN_ADDRESS_BYTES, RoutineWriter};
use super::{CONTEXT, PC, slot_offset};
use crate::cache::Tempo;
use dynasmrt::DynasmApi;
use pmusim_isa::Reg;
use pmusim_model::inline::{BranchLink, RETURN_ENTRIES, STRONGLY_TAKEN, WEAKLY_NOT_TAKEN, core, transition, tray};

impl RoutineWriter {
    /// It runs on into the routine after it, as do the next three.
    pub fn conditional(&mut self) -> u32 {
        let start = self.code.here();
        x64!(self.code
            ; add dil, r14b
            ; lea r14d, [r14 + r14 + 1]
            ; movzx ecx, BYTE [r15 + rdi + core::COUNTERS as i32]
            ; cmp cl, STRONGLY_TAKEN as i8
            ; adc BYTE [r15 + rdi + core::COUNTERS as i32], 0
        );
        self.note_taken();
        x64!(self.code; mov edx, BranchLink::TakenMispredicted as i32; cmp cl, WEAKLY_NOT_TAKEN as i8; cmovbe edi, edx; add eax, edi);
        start
    }

    pub fn jump(&mut self) -> u32 {
        let start = self.code.here();
        self.note_taken();
        x64!(self.code; add eax, edi);
        start
    }

    pub fn call(&mut self) -> u32 {
        let start = self.code.here();
        x64!(self.code
            ; mov edi, [r15 + core::TOP_RETURN as i32]
            ; inc edi
            ; and edi, RETURN_ENTRIES as i32 - 1
            ; mov [r15 + core::TOP_RETURN as i32], rdi
            ; mov [r15 + rdi * 8 + core::RETURNS as i32], rcx
        );
        self.jump();
        start
    }

    pub fn go_back(&mut self) -> u32 {
        let start = self.code.here();
        self.note_taken();
        x64!(self.code
            ; mov ecx, [r15 + core::TOP_RETURN as i32]
            ; and ecx, RETURN_ENTRIES as i32 - 1
            ; mov rdx, [r15 + rcx * 8 + core::RETURNS as i32]
            ; dec ecx
            ; and ecx, RETURN_ENTRIES as i32 - 1
            ; mov [r15 + core::TOP_RETURN as i32], rcx
            ; mov ecx, BranchLink::TakenMispredicted as i32
            ; cmp rdx, [rbx + PC]
            ; cmovne edi, ecx
            ; add eax, edi
        );
        start
    }

    /// edi = the link of the branch at rdx, if it was predicted.
    fn note_taken(&mut self) {
        const { assert!(BranchLink::Taken as u8 == 0 && BranchLink::TakenAgain as u8 == 1) };
        x64!(self.code; xor edi, edi; cmp rdx, [r15 + core::LAST_TAKEN as i32]; mov [r15 + core::LAST_TAKEN as i32], rdx; sete dil);
    }

    /// The runtime has a `look` at any leg whose cell or end asks for it. A link that is 0 has such a cell.
    pub fn commit(&mut self, look: u32, bus_divider: u32) -> u32 {
        let start = self.code.here();
        if self.tempo != Tempo::Timed {
            x64!(self.code; ret);
            return start;
        }
        // The phase is found with a mask.
        if !bus_divider.is_power_of_two() {
            self.code.jump(look);
            return start;
        }
        x64!(self.code
            ; lea edi, [rax + r12]
            ; mov edi, [r8 + rdi * 4]
            ; mov [r15 + core::VIA as i32], edi
            ; imul ecx, edi, bus_divider as i32
            ; mov edx, r13d
            ; and edx, bus_divider as i32 - 1
            ; add ecx, edx
            ; shl edi, transition::BYTES.ilog2() as i8
        );
        self.find_end();
        x64!(self.code; cmp rdx, [r15 + core::ATTENTION as i32]);
        self.code.jump_if(If::BELOW.not(), look);
        x64!(self.code; cmp DWORD [r10 + rcx * 4], -1);
        let is_wanted = self.code.forward_if(If::LESS.not());
        self.count();
        x64!(self.code; ret);
        self.code.land(is_wanted);
        self.leave_in_tray(look);
        start
    }

    /// rdx = the cycle at which the transition at offset rdi ends.
    fn find_end(&mut self) {
        x64!(self.code; movzx edx, WORD [BYTE r9 + rdi + transition::CYCLES as i8]; add rdx, r13);
    }

    /// Takes that transition, whose cell is rcx.
    fn count(&mut self) {
        x64!(self.code
            ; inc DWORD [r10 + rcx * 4]
            ; mov r13, rdx
            ; mov r12d, [BYTE r9 + rdi + transition::NEXT as i8]
            ; vpmovzxbw ymm0, [BYTE r9 + rdi + transition::COUNTS as i8]
            ; vpmovzxbw ymm1, [BYTE r9 + rdi + transition::COUNTS as i8 + 16]
            ; vpaddw ymm14, ymm14, ymm0
            ; vpaddw ymm15, ymm15, ymm1
        );
    }

    /// The same for a leg that the sink wants. Each time that its count doubles, the sink can say that it no longer does.
    fn leave_in_tray(&mut self, look: u32) {
        let code = &mut self.code;
        x64!(code; blsr edx, [r10 + rcx * 4]);
        code.jump_if(If::GREATER.not(), look);
        x64!(code; cmp BYTE [BYTE r9 + rdi + transition::IS_LARGE as i8], 0);
        code.jump_if(If::EQUAL.not(), look);
        x64!(code; mov rdx, [rsp + CONTEXT + RETURN_ADDRESS_BYTES]; mov rdx, [rdx + field!(model.tray)]; test rdx, rdx);
        code.jump_if(If::ZERO, look);
        x64!(code; cmp DWORD [BYTE rdx + tray::LENGTH as i8], tray::CAPACITY as i32);
        code.jump_if(If::BELOW.not(), look);
        x64!(code
            ; mov eax, [BYTE rdx + tray::LENGTH as i8]
            ; inc DWORD [BYTE rdx + tray::LENGTH as i8]
            ; imul eax, eax, tray::LEG_BYTES as i32
            ; add rax, [BYTE rdx + tray::LEGS as i8]
        );
        self.find_end();
        self.count();
        x64!(self.code
            ; vmovdqa [rax + tray::COUNTS as i32], ymm14
            ; vmovdqa [rax + tray::COUNTS as i32 + 32], ymm15
            ; vmovdqa ymm0, [BYTE r9 + rdi + transition::OUTLINE as i8]
            ; vmovdqa [BYTE rax + tray::OUTLINE as i8], ymm0
            ; shr edi, transition::BYTES.ilog2() as i8
            ; mov [BYTE rax + tray::ID as i8], edi
            ; mov [BYTE rax + tray::END as i8], r13
            ; mov rcx, [rbx + slot_offset(Reg::SP.index() as u8)]
            ; mov [BYTE rax + tray::STACK_POINTER as i8], rcx
            ; mov rcx, [rbx + PC]
            ; mov [BYTE rax + tray::TARGET as i8], rcx
            ; ret
        );
    }
}
