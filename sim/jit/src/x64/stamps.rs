//! What a cached load or store that hits does for the checker. rsi is its address, and rax the offset of its page's entry.

use super::code::{Code, Forward, If, RCX};
use super::transfer::Transfer;
use dynasmrt::DynasmApi;
use pmusim_isa::{Location, MemoryType, PageEntry, Stamp};
use std::num::NonZeroU64;

const WORD: i8 = Stamp::BYTES as i8;
/// The sign of a stamp's last byte says whether it is readable.
pub(super) const LAST_BYTE: i8 = WORD - 1;
const _: () = assert!(Stamp::READABLE == 1 << 31);

#[derive(Clone, Copy)]
pub(super) struct Stamping {
    pub distance: NonZeroU64,
    pub stamp: Stamp,
}

impl Code {
    pub fn require_cached(&mut self, misses: &mut Vec<Forward>) {
        const { assert!(MemoryType::Cached as u8 == 0) };
        x64!(self; mov rcx, [BYTE rbp + rax + PageEntry::TO_LOCATION as i8]; add rcx, rsi; shr rcx, Location::TYPE_SHIFT as i8);
        misses.push(self.forward_if(If::ZERO.not()));
    }

    /// A store stamps its words. A load misses unless its first and last are readable.
    pub fn mind_stamps(
        &mut self,
        transfer: Transfer,
        Stamping { distance, stamp }: Stamping,
        misses: &mut Vec<Forward>,
    ) {
        let (reach, Stamp(stamp)) = (transfer.whole_bytes() as i8 - 1, stamp);
        self.constant(RCX, distance.get());
        x64!(self; add rcx, [BYTE rbp + rax + PageEntry::TO_HOST as i8]; add rcx, rsi);
        if reach > 0 {
            x64!(self; lea rdx, [BYTE rcx + reach]);
        }
        if !transfer.data.is_store() {
            x64!(self; or rcx, BYTE LAST_BYTE; movzx ecx, BYTE [rcx]);
            match reach {
                0 => x64!(self; test cl, cl),
                _ => x64!(self; or rdx, BYTE LAST_BYTE; test cl, [rdx]),
            }
            return misses.push(self.forward_if(If::SIGN.not()));
        }
        if reach > 0 {
            x64!(self; and rdx, BYTE -WORD; mov DWORD [rdx], stamp as i32);
        }
        x64!(self; and rcx, BYTE -WORD);
        if reach < WORD {
            return x64!(self; mov DWORD [rcx], stamp as i32);
        }
        x64!(self; mov rdx, QWORD (u64::from(stamp) << u32::BITS | u64::from(stamp)) as i64);
        for offset in (0..reach).step_by(2 * WORD as usize) {
            x64!(self; mov [BYTE rcx + offset], rdx);
        }
    }
}
