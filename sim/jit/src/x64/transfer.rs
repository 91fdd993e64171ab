//! The template for a load or store that hits. It changes nothing until it knows that it does.

use super::code::{Code, Forward, If, RAX, RCX, RSI};
use super::stamps::Stamping;
use super::{LINE_BITS, MEMORY, PAGE_BITS, vector_offset};
use dynasmrt::DynasmApi;
use pmusim_isa::micro::{Addressing, DataMove, IndexWidth, Slots};
use pmusim_isa::{PAGE_BYTES, PageEntry, Pages};
use pmusim_model::inline::{Node, memory};

const ENTRY_BITS: i8 = size_of::<PageEntry>().ilog2() as i8;
const STACK_ALIGNMENT: i8 = 16;

/// A [`MicroOp::Transfer`](pmusim_isa::micro::MicroOp::Transfer) with its registers.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub data: DataMove,
    pub bytes: u8,
    pub is_pair: bool,
    pub addressing: Addressing,
    pub slots: Slots,
}

/// What an access must satisfy, beyond being translated.
#[derive(Clone, Copy)]
pub(super) enum Scrutiny {
    None,
    Hit,
    /// It hits, has none of these address bits set, and keeps clear of any store that it may follow closely.
    Usual {
        alignment: u8,
        earlier_store: EarlierStore,
    },
}

#[derive(Clone, Copy)]
pub(super) enum EarlierStore {
    None,
    InBlock,
    /// If the node says so.
    BeforeBlock,
}

/// The jumps that a template takes with the address in rsi and the entry's offset in rax, and where it can go on with those.
pub(super) struct Misses {
    pub jumps: Vec<Forward>,
    pub resume: u32,
    /// Where a store goes on if the checker has not followed it.
    pub stamp_at: Option<u32>,
    /// Taken for uncached memory, which the checker follows in another way.
    pub uncached: Option<Forward>,
}

impl Transfer {
    pub fn whole_bytes(self) -> u8 {
        self.bytes << u8::from(self.is_pair)
    }
}

impl Code {
    /// Adds the jumps that it takes when the base is misaligned to `faults`.
    pub fn transfer(
        &mut self,
        transfer: Transfer,
        (scrutiny, stamping): (Scrutiny, Option<Stamping>),
        is_noted: bool,
        faults: &mut Vec<Forward>,
    ) -> Misses {
        self.has_flags = false;
        self.address(transfer, faults);
        let mut jumps = Vec::new();
        self.look_up(transfer, scrutiny, &mut jumps);
        if let Scrutiny::Usual { earlier_store, .. } = scrutiny {
            self.keep_clear(transfer, earlier_store, &mut jumps);
        }
        let stamp_at = stamping.filter(|_| transfer.data.is_store()).map(|_| self.here());
        // Only cached memory hits.
        let uncached = (stamping.is_some() && matches!(scrutiny, Scrutiny::None)).then(|| self.forward_if_uncached());
        if let Some(stamping) = stamping {
            self.mind_stamps(transfer, stamping, &mut jumps);
        }
        let misses = Misses { jumps, resume: self.here(), stamp_at, uncached };
        if is_noted {
            x64!(self
                ; mov rcx, [rsp + MEMORY]
                ; mov [rcx + memory::LAST_STORE as i32], rsi
                ; mov BYTE [rcx + memory::LAST_STORE_BYTES as i32], transfer.whole_bytes() as i8
            );
        }
        x64!(self; mov rdx, [BYTE rbp + rax + PageEntry::TO_HOST as i8]);
        self.move_data(transfer);
        match transfer.addressing {
            Addressing::PreIndex(_) => self.store(transfer.slots.n, RSI),
            Addressing::PostIndex(offset) => {
                self.offset(offset);
                self.store(transfer.slots.n, RSI);
            }
            _ => {}
        }
        misses
    }

    /// The jumps that it takes unless the access is sure to leave no stop. It makes none.
    pub fn foresee(&mut self, transfer: Transfer, stamping: Option<Stamping>) -> Vec<Forward> {
        let mut doubts = Vec::new();
        self.has_checked_stack = false;
        self.address(transfer, &mut doubts);
        self.look_up(transfer, Scrutiny::None, &mut doubts);
        if let Some(stamping) = stamping {
            doubts.push(self.forward_if_uncached());
            if !transfer.data.is_store() {
                self.mind_stamps(transfer, stamping, &mut doubts);
            }
        }
        doubts
    }

    /// Adds to rsi.
    fn offset(&mut self, offset: u64) {
        match (i8::try_from(offset as i64), i32::try_from(offset as i64)) {
            (Ok(0), _) => {}
            (Ok(offset), _) => x64!(self; add rsi, BYTE offset),
            (_, Ok(offset)) => x64!(self; add rsi, offset),
            _ => {
                self.constant(RAX, offset);
                x64!(self; add rsi, rax);
            }
        }
    }

    /// rsi = the virtual address.
    fn address(&mut self, Transfer { addressing, slots, .. }: Transfer, misses: &mut Vec<Forward>) {
        self.load(RSI, slots.n, true);
        if slots.n == Slots::SP && !std::mem::replace(&mut self.has_checked_stack, true) {
            x64!(self; test sil, STACK_ALIGNMENT - 1);
            misses.push(self.forward_if(If::ZERO.not()));
        }
        match addressing {
            Addressing::Offset(offset) | Addressing::PreIndex(offset) | Addressing::Unprivileged(offset) => {
                self.offset(offset)
            }
            Addressing::PostIndex(_) => {}
            Addressing::Index { width, shift } => {
                self.load(RAX, slots.m, width == IndexWidth::Doubleword);
                if width == IndexWidth::SignedWord {
                    x64!(self; movsxd rax, eax);
                }
                match shift {
                    0 => x64!(self; add rsi, rax),
                    1 => x64!(self; lea rsi, [rsi + rax * 2]),
                    2 => x64!(self; lea rsi, [rsi + rax * 4]),
                    3 => x64!(self; lea rsi, [rsi + rax * 8]),
                    _ => x64!(self; shl rax, shift as i8; add rsi, rax),
                }
            }
        }
    }

    /// rax = the offset of the entry for the first byte. Its tag is compared with the last's, so a crossing never hits.
    fn look_up(&mut self, transfer: Transfer, scrutiny: Scrutiny, misses: &mut Vec<Forward>) {
        const { assert!(LINE_BITS == PAGE_BITS - ENTRY_BITS, "one shift gives the line and the entry") };
        let alignment = if let Scrutiny::Usual { alignment, .. } = scrutiny { alignment } else { 0 };
        let (direction, reach) =
            (8 * i8::from(transfer.data.is_store()), (transfer.whole_bytes() - 1 - alignment) as i8);
        x64!(self
            ; rorx rcx, rsi, LINE_BITS
            ; mov eax, esi
            ; shr eax, LINE_BITS + Pages::DATA_SLOT_BITS as i8
            ; xor eax, ecx
            ; and eax, ((1 << Pages::DATA_SLOT_BITS) - 1) << ENTRY_BITS
            ; lea rdx, [BYTE rsi + reach]
        );
        let (must_hit, key) = (!matches!(scrutiny, Scrutiny::None), -(PAGE_BYTES as i32) | i32::from(alignment));
        if must_hit && reach > 0 {
            x64!(self; rorx rdi, rdx, LINE_BITS);
        }
        let tag = if must_hit { PageEntry::RESIDENT } else { PageEntry::TAGS };
        x64!(self; and rdx, key; cmp rdx, [BYTE rbp + rax + tag as i8 + direction]);
        misses.push(self.forward_if(If::EQUAL.not()));
        if must_hit {
            x64!(self; mov rdx, [BYTE rbp + rax + PageEntry::HITS as i8 + direction]; bt rdx, rcx);
            misses.push(self.forward_if(If::CARRY.not()));
        }
        if must_hit && reach > 0 {
            x64!(self; bt rdx, rdi);
            misses.push(self.forward_if(If::CARRY.not()));
        }
    }

    /// Leaves a load that overlaps the last store to the model.
    fn keep_clear(&mut self, transfer: Transfer, earlier_store: EarlierStore, misses: &mut Vec<Forward>) {
        let clear = match earlier_store {
            EarlierStore::None => return,
            EarlierStore::InBlock => None,
            EarlierStore::BeforeBlock => {
                x64!(self; bt r12, Node::FOLLOWS_STORE_BIT as i8);
                Some(self.forward_if(If::CARRY.not()))
            }
        };
        // They overlap if the load's last byte is less than their two lengths beyond the store's first.
        let reach = transfer.whole_bytes() as i8 - 1;
        x64!(self
            ; mov rcx, [rsp + MEMORY]
            ; lea rdx, [BYTE rsi + reach]
            ; sub rdx, [rcx + memory::LAST_STORE as i32]
            ; movzx ecx, BYTE [rcx + memory::LAST_STORE_BYTES as i32]
            ; add ecx, BYTE reach
            ; cmp rdx, rcx
        );
        misses.push(self.forward_if(If::BELOW));
        clear.into_iter().for_each(|clear| self.land(clear));
    }

    /// At rsi + rdx. Where a pair loads one register twice, the first wins.
    fn move_data(&mut self, Transfer { data, bytes, is_pair, slots, .. }: Transfer) {
        let (first, second) = if data.is_store() { (slots.a, slots.m) } else { (slots.d, slots.a) };
        for (slot, offset) in [(second, bytes as i8), (first, 0)].into_iter().skip((!is_pair).into()) {
            match data {
                DataMove::Store => self.store_general(slot, bytes, offset),
                DataMove::StoreVector => self.store_vector(vector_offset(slot), bytes, offset),
                DataMove::LoadVector => self.load_vector(vector_offset(slot), bytes, offset),
                _ => self.load_general(data, slot, bytes, offset),
            }
        }
    }

    fn load_general(&mut self, data: DataMove, slot: u8, bytes: u8, at: i8) {
        let wide = data == DataMove::LoadSignedToX;
        match (data != DataMove::Load, bytes) {
            (false, 1) => x64!(self; movzx eax, BYTE [BYTE rsi + rdx + at]),
            (false, 2) => x64!(self; movzx eax, WORD [BYTE rsi + rdx + at]),
            (false, 4) => x64!(self; mov eax, [BYTE rsi + rdx + at]),
            (true, 1) => sized!(self, wide; movsx a, BYTE [BYTE rsi + rdx + at]),
            (true, 2) => sized!(self, wide; movsx a, WORD [BYTE rsi + rdx + at]),
            (true, 4) => x64!(self; movsxd rax, DWORD [BYTE rsi + rdx + at]),
            _ => x64!(self; mov rax, [BYTE rsi + rdx + at]),
        }
        self.store(slot, RAX);
    }

    fn store_general(&mut self, slot: u8, bytes: u8, at: i8) {
        self.load(RCX, slot, bytes == 8);
        self.store_rcx(bytes, at);
    }

    fn store_rcx(&mut self, bytes: u8, at: i8) {
        match bytes {
            1 => x64!(self; mov [BYTE rsi + rdx + at], cl),
            2 => x64!(self; mov [BYTE rsi + rdx + at], cx),
            4 => x64!(self; mov [BYTE rsi + rdx + at], ecx),
            _ => x64!(self; mov [BYTE rsi + rdx + at], rcx),
        }
    }

    fn load_vector(&mut self, register: i32, bytes: u8, at: i8) {
        match bytes {
            16 => x64!(self; vmovdqu xmm0, [BYTE rsi + rdx + at]),
            _ => {
                self.load_general(DataMove::Load, Slots::DISCARD, bytes, at);
                x64!(self; vmovq xmm0, rax);
            }
        }
        x64!(self; vmovdqu [rbx + register], xmm0);
    }

    fn store_vector(&mut self, register: i32, bytes: u8, at: i8) {
        if bytes == 16 {
            return x64!(self; vmovdqu xmm0, [rbx + register]; vmovdqu [BYTE rsi + rdx + at], xmm0);
        }
        x64!(self; mov rcx, [rbx + register]);
        self.store_rcx(bytes, at);
    }
}
