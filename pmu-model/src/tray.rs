//! Where compiled code leaves the legs that a sink wants to see, if they have no extras, with no call of the sink.

use crate::record::{Exit, Extras, Leg, Progress};
use crate::{Cycle, Cycles, PatternId, Patterns, PipelineCounts, VirtualAddress};

pub(crate) const TRAY_LEGS: usize = 2048;

/// What all legs of a pattern have in common, but for their charges.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct LegOutline {
    pub pc: VirtualAddress,
    /// From there to where it leads, once a sink has seen it, unless it `is_indirect`.
    pub next_offset: i32,
    /// From there to its end, and to its last instruction.
    pub bytes: u16,
    pub last_offset: u8,
    pub instructions: u8,
    pub cycles: u16,
    pub exit: Exit,
    /// It ends in a branch to a register, or an exception return.
    pub is_indirect: bool,
    /// Its counts do not fit in its transition.
    pub is_large: bool,
}

impl LegOutline {
    /// `target` matters only if it `is_indirect`.
    #[inline(always)]
    pub fn leg<'a>(
        &self,
        (id, patterns): (PatternId, &'a Patterns),
        target: VirtualAddress,
        end: Progress<'a>,
        [before, after]: [&'a Extras; 2],
    ) -> Leg<'a> {
        let &LegOutline { pc, next_offset, bytes, last_offset, instructions, cycles, exit, is_indirect, .. } = self;
        Leg {
            id,
            patterns,
            pc,
            last_pc: pc.offset(last_offset.into()),
            end_pc: pc.offset(bytes.into()),
            instructions,
            exit,
            next_pc: if is_indirect { target } else { pc.offset(i64::from(next_offset) as u64) },
            is_indirect,
            repeats: false,
            start: end.cycle - Cycles(cycles.into()) - before.cycles - after.cycles,
            end,
            before,
            after,
        }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct TrayLeg {
    pub counts: PipelineCounts,
    pub outline: LegOutline,
    pub id: PatternId,
    pub end: Cycle,
    pub stack_pointer: u64,
    pub target: VirtualAddress,
}

/// The legs in it come before whatever the sink is told next. It has been shown one of each pattern already.
pub struct Tray {
    pub(crate) legs: Box<[TrayLeg; TRAY_LEGS]>,
    pub(crate) length: u32,
}

impl Default for Tray {
    fn default() -> Tray {
        let legs = vec![TrayLeg::default(); TRAY_LEGS].try_into().ok().expect("the length is right");
        Tray { legs, length: 0 }
    }
}

impl Tray {
    /// Where the next leg will go.
    #[inline]
    pub fn end(&self) -> u32 {
        self.length
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.length as usize == TRAY_LEGS
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }

    #[inline(always)]
    pub fn leg<'a>(&'a self, place: u32, patterns: &'a Patterns) -> Leg<'a> {
        let &TrayLeg { ref counts, ref outline, id, end, stack_pointer, target } = &self.legs[place as usize];
        outline.leg((id, patterns), target, Progress { cycle: end, counts, stack_pointer }, [Extras::NONE; 2])
    }
}
