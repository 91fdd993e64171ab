//! The routines that all blocks of a flavour share: the way in and out, the calls of the runtime, and the end of a leg.

use super::code::{Code, If};
use super::{CONTEXT, CPU_BIAS, LAST_STORE, PC, slot_offset};
use crate::cache::{Flavour, KnownTarget, TARGET_SLOTS, Tempo};
use crate::native::{self, Helper};
use crate::runtime::Registers;
use dynasmrt::DynasmApi;
use pmusim_isa::Reg;
use pmusim_model::inline::{
    BranchLink, RECENT_NODES, RETURN_ENTRIES, SLOTS_PER_STATE, STRONGLY_TAKEN, WEAKLY_NOT_TAKEN, core, recent_node,
    transition, tray,
};
use std::mem::offset_of;

/// The bytes of stack under the saved registers. They leave a block's rsp aligned for a call.
const LOCAL_BYTES: i8 = 24;
const RETURN_ADDRESS_BYTES: i32 = 8;

/// The offset of a field of the context's [`Registers`].
macro_rules! field {
    ($($field:tt)*) => { offset_of!(Registers, $($field)*) as i32 };
}

/// Offsets in the code. Those that are called take the number of a step or an exit in esi, and keep it.
#[derive(Default)]
pub(crate) struct Routines {
    /// A C function of the context and the address of a block.
    pub enter: u32,
    /// A block jumps here.
    pub leave: u32,
    /// It does not return if the instruction has left a stop.
    pub(super) step: u32,
    pub(super) fetch: u32,
    pub(super) interpret: u32,
    /// For the access at rsi, whose site is in eax. It returns in rax the offset of the page's entry, or a negative number.
    pub(super) access: u32,
    /// For the `br` or `blr` at rsi, with the length of the latter in eax. It returns its [`BranchLink`] in eax.
    pub(super) predict: u32,
    /// It returns in rax where the block at the PC is, and has its node ready. If it knows of none, it does not return.
    pub(super) find_target: u32,
    /// It ends a leg by the link in eax.
    pub(super) commit: u32,
    /// The same for the taken branch at rdx, whose first link is in eax.
    pub(super) jump: u32,
    /// The same for a call, which has its return address in rcx.
    pub(super) call: u32,
    /// The same for a return, which has set the PC.
    pub(super) go_back: u32,
    /// The same for a conditional one, with its counters' row and column in edi.
    pub(super) conditional: u32,
    /// It does not return if the core has crossed the frame's edge. It keeps rax.
    pub(super) watch_frame: u32,
}

pub(super) const IS_FP_ENABLED: i32 = field!(is_fp_enabled);

struct RoutineWriter {
    code: Code,
    tempo: Tempo,
}

/// The code to put at offset `start`.
pub(crate) fn routines(start: u32, Flavour { tempo, .. }: Flavour, bus_divider: u32) -> (Vec<u8>, Routines) {
    let mut writer = RoutineWriter { code: Code::new(start), tempo };
    let (enter, (abandon, leave)) = (writer.enter(), writer.leave());
    let mut routines = Routines { enter, leave, ..Routines::default() };
    routines.step = writer.call_out(native::step, Some(abandon));
    routines.fetch = writer.call_out(native::fetch, None);
    routines.access = writer.call_out(native::access, None);
    routines.interpret = writer.call_out(native::interpret, None);
    routines.predict = writer.call_out(native::predict, None);
    let jump_to = writer.call_out(native::jump_to, None);
    routines.find_target = writer.find_target(abandon, jump_to);
    routines.watch_frame = writer.watch_frame(abandon);
    let look = writer.call_out(native::branch, None);
    routines.conditional = writer.conditional();
    routines.commit = writer.commit(look, bus_divider);
    // Each has its own copy, since the host predicts the copies' branches apart.
    routines.jump = writer.jump();
    writer.commit(look, bus_divider);
    routines.call = writer.call();
    writer.commit(look, bus_divider);
    routines.go_back = writer.go_back();
    writer.commit(look, bus_divider);
    (writer.code.bytes.finalize(), routines)
}

impl RoutineWriter {
    /// Puts what is in the host's registers where the runtime expects it. rdi is the context.
    fn save(&mut self) {
        let code = &mut self.code;
        x64!(code; mov [rdi + field!(flags)], r11d);
        if self.tempo != Tempo::Untimed {
            x64!(code; mov [r15 + core::HISTORY as i32], r14b);
        }
        match self.tempo {
            Tempo::Timed => x64!(code
                ; mov [r15 + core::CYCLE as i32], r13
                ; mov [r15 + core::NODE as i32], r12d
                ; vmovdqa [r15 + core::COUNTS as i32], ymm14
                ; vmovdqa [r15 + core::COUNTS as i32 + 32], ymm15
                ; vzeroupper
            ),
            _ => x64!(code; mov [rdi + field!(budget)], r13),
        }
    }

    /// The reverse.
    fn restore(&mut self) {
        let code = &mut self.code;
        x64!(code; mov r11d, [rdi + field!(flags)]);
        match self.tempo {
            Tempo::Timed => x64!(code
                ; mov r13, [r15 + core::CYCLE as i32]
                ; mov r12d, [r15 + core::NODE as i32]
                ; vmovdqa ymm14, [r15 + core::COUNTS as i32]
                ; vmovdqa ymm15, [r15 + core::COUNTS as i32 + 32]
                ; mov r8, [rdi + field!(model.nodes)]
                ; mov r9, [rdi + field!(model.transitions)]
                ; mov r10, [rdi + field!(model.cells)]
            ),
            _ => {
                x64!(code; mov r13, [rdi + field!(budget)]; mov r8, [rdi + field!(targets)]; mov r9, [rdi + field!(code)])
            }
        }
    }

    fn enter(&mut self) -> u32 {
        let (start, code) = (self.code.here(), &mut self.code);
        x64!(code
            ; push rbx; push rbp; push r12; push r13; push r14; push r15
            ; sub rsp, BYTE LOCAL_BYTES
            ; mov [rsp + CONTEXT], rdi
            ; mov rax, [rdi + field!(model.last_store)]
            ; mov [rsp + LAST_STORE], rax
            ; mov rbx, [rdi + field!(cpu)]
            ; add rbx, CPU_BIAS
            ; mov rbp, [rdi + field!(bank)]
            ; mov r15, [rdi + field!(model.core)]
        );
        if self.tempo != Tempo::Untimed {
            x64!(code; movzx r14d, BYTE [r15 + core::HISTORY as i32]);
        }
        self.restore();
        x64!(self.code; jmp rsi);
        start
    }

    /// For a routine, and for a block.
    fn leave(&mut self) -> (u32, u32) {
        let abandon = self.code.here();
        x64!(self.code; pop rax);
        let leave = self.code.here();
        x64!(self.code; mov rdi, [rsp + CONTEXT]; mov [rdi + field!(exit)], esi);
        self.save();
        x64!(self.code; add rsp, BYTE LOCAL_BYTES; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret);
        (abandon, leave)
    }

    /// Passes eax on too. With somewhere to `abandon` the block, it goes there unless the helper returns 0.
    fn call_out(&mut self, helper: Helper, abandon: Option<u32>) -> u32 {
        let (start, context) = (self.code.here(), CONTEXT + 2 * RETURN_ADDRESS_BYTES);
        x64!(self.code; push rsi; mov edx, eax; mov rdi, [rsp + context]);
        self.save();
        x64!(self.code; mov rax, QWORD helper as usize as i64; call rax; mov rdi, [rsp + context]);
        self.restore();
        x64!(self.code; pop rsi);
        if let Some(abandon) = abandon {
            x64!(self.code; test eax, eax);
            self.code.jump_if(If::ZERO.not(), abandon);
        }
        x64!(self.code; ret);
        start
    }

    fn watch_frame(&mut self, abandon: u32) -> u32 {
        let start = self.code.here();
        // With the lost link as a borrow, the comparison borrows if the stack pointer is too high for it.
        x64!(self.code
            ; mov rdi, [rsp + CONTEXT + RETURN_ADDRESS_BYTES]
            ; mov rcx, [rbx + slot_offset(Reg::LINK.index() as u8)]
            ; cmp rcx, [rdi + field!(frame.link)]
            ; setne cl
            ; and cl, [rdi + field!(frame.needs_link)]
            ; mov rdx, [rdi + field!(frame.stack_pointer)]
            ; neg cl
            ; sbb rdx, [rbx + slot_offset(Reg::SP.index() as u8)]
            ; setc cl
            ; cmp cl, [rdi + field!(frame.is_left)]
        );
        self.code.jump_if(If::EQUAL.not(), abandon);
        x64!(self.code; ret);
        start
    }

    /// It runs on into the routine after it, as do the next three.
    fn conditional(&mut self) -> u32 {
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

    fn jump(&mut self) -> u32 {
        let start = self.code.here();
        self.note_taken();
        x64!(self.code; add eax, edi);
        start
    }

    fn call(&mut self) -> u32 {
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

    fn go_back(&mut self) -> u32 {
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

    /// `jump_to` finds a node that is not a recent one. The search then starts again.
    fn find_target(&mut self, abandon: u32, jump_to: u32) -> u32 {
        const { assert!(size_of::<KnownTarget>() == 4 * 4) };
        let (start, code) = (self.code.here(), &mut self.code);
        x64!(code
            ; mov rdi, [rsp + CONTEXT + RETURN_ADDRESS_BYTES]
            ; mov rax, [rbx + PC]
            ; mov ecx, eax
            ; and ecx, 4 * (TARGET_SLOTS as i32 - 1)
            ; mov rdx, [rdi + field!(targets)]
            ; lea rdx, [rdx + rcx * 4]
            ; cmp rax, [rdx]
        );
        code.jump_if(If::EQUAL.not(), abandon);
        let mut unknown = None;
        if self.tempo == Tempo::Timed {
            x64!(code; cmp r13, [r15 + core::ATTENTION as i32]);
            code.jump_if(If::BELOW.not(), abandon);
            x64!(code
                ; mov ecx, [r15 + core::VIA as i32]
                ; shl ecx, transition::BYTES.ilog2() as i8
                ; mov ecx, [BYTE r9 + rcx + transition::STATE as i8]
                ; mov eax, [BYTE rdx + offset_of!(KnownTarget, block) as i8]
                ; imul r12d, ecx, SLOTS_PER_STATE as i32
                ; add r12d, eax
                ; and r12d, RECENT_NODES as i32 - 1
                ; shl r12d, recent_node::BYTES.ilog2() as i8
                ; add r12, [rdi + field!(model.recent_nodes)]
                ; shl rcx, 32
                ; or rcx, rax
                ; cmp rcx, [BYTE r12 + recent_node::KEY as i8]
                ; mov r12d, [BYTE r12 + recent_node::NODE as i8]
            );
            unknown = Some(code.forward_if(If::EQUAL.not()));
        }
        x64!(code; mov eax, [BYTE rdx + offset_of!(KnownTarget, entry) as i8]; add rax, [rdi + field!(code)]; ret);
        if let Some(unknown) = unknown {
            code.land(unknown);
            // A routine expects a block's frame, with the context on top.
            x64!(code; push rdi);
            code.call(jump_to);
            x64!(code; pop rdi);
            code.jump(start);
        }
        start
    }

    /// edi = the link of the branch at rdx, if it was predicted.
    fn note_taken(&mut self) {
        const { assert!(BranchLink::Taken as u8 == 0 && BranchLink::TakenAgain as u8 == 1) };
        x64!(self.code; xor edi, edi; cmp rdx, [r15 + core::LAST_TAKEN as i32]; mov [r15 + core::LAST_TAKEN as i32], rdx; sete dil);
    }

    /// The runtime has a `look` at any leg whose cell or end asks for it. A link that is 0 has such a cell.
    fn commit(&mut self, look: u32, bus_divider: u32) -> u32 {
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
