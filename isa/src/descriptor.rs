//! What a timing model may know about an instruction before it runs. The decoder fills this in
//! beside the semantics, so nothing downstream looks at opcode bits.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

/// A register as the scoreboard sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(u8);

impl Reg {
    pub const SP: Reg = Reg(31);
    pub const LINK: Reg = Reg(30);
    /// The NZCV flags.
    pub const FLAGS: Reg = Reg(64);
    /// The zero register. It never appears in a descriptor.
    pub(crate) const ZERO: Reg = Reg(65);
    /// One more than the largest [`Reg::index`] in a descriptor.
    pub const COUNT: usize = 65;

    /// X0 to X30, or SP for 31.
    pub const fn general(number: u32) -> Reg {
        Reg(number as u8 & 31)
    }

    /// V0 to V31. Larger numbers wrap, as register lists do.
    pub const fn vector(number: u32) -> Reg {
        Reg(32 + (number as u8 & 31))
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn is_vector(self) -> bool {
        self.0 >= 32 && self.0 < 64
    }
}

/// What an instruction does with a register that it reads, which decides how late it may arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Shifted by a non-zero amount before the operation proper.
    Shifted,
    /// Zero- or sign-extended before the operation proper.
    Extended,
    /// The base of an address.
    Base,
    /// The index of an address.
    Index,
    /// The register added to a base after the access.
    Increment,
    StoreData,
    /// What a multiply-add, a shift-and-add or a checksum adds to.
    Accumulator,
    /// The destination's old value, part of which survives (`movk`, `bfi`, `ins`, `xtn2`, a lane load).
    Merged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub reg: Reg,
    pub role: Role,
}

/// A family of instructions that hardware is likely to time alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// `nop` and hints with no effect.
    Nop,
    /// `movz`, `movn`, `adr`, `adrp`, and `mov` of a bitmask immediate.
    MoveImmediate,
    /// `movk`.
    MoveKeep,
    /// `mov` between general registers.
    Move,
    AddSub,
    AddSubCarry,
    Logical,
    ConditionalSelect,
    ConditionalCompare,
    CountLeading,
    /// `lsl`, `lsr` and `asr` by an immediate.
    ShiftImmediate,
    /// `sxt*`, `uxt*`.
    Extend,
    /// The other forms of `ubfm` and `sbfm`.
    Bitfield,
    /// `bfm`.
    BitfieldInsert,
    /// `ror` by an immediate.
    Rotate,
    /// `extr` from two different registers.
    Extract,
    /// `rev*`, `rbit`.
    Reverse,
    ShiftRegister,
    Crc,
    /// Multiplies of 32-bit operands, the long forms included.
    Multiply32,
    /// See [`Observation::operands`](crate::Observation::operands).
    Multiply64,
    MultiplyHigh,
    /// See [`Observation::operands`](crate::Observation::operands).
    DivideUnsigned,
    DivideSigned,

    /// See [`Descriptor::branch`].
    Branch,
    /// See [`Descriptor::access`].
    Memory,

    /// `mrs`.
    SystemRead,
    /// `msr` of a register that controls nothing in flight: a thread pointer, a saved state, a mask, a counter.
    SystemWrite,
    /// `msr` of a register that changes how later instructions run.
    ControlWrite,
    /// `isb`.
    InstructionBarrier,
    /// `dmb`.
    MemoryBarrier,
    /// `dsb`.
    SyncBarrier,
    /// `tlbi`, `at`, `ic iallu*`, set/way operations, `clrex`, `wfi`, `wfe`, `sev`, `sevl`.
    SystemOperation,
    /// `svc`, `hvc`, `smc`, `hlt`, and whatever can only raise an exception.
    ExceptionCall,

    /// `and`, `orr`, `eor`, `bic`, `orn`, `mvn`, vector `mov`.
    VectorLogical,
    /// `movi`, `mvni`, `fmov` of an immediate, `orr` and `bic` of an immediate.
    VectorImmediate,
    /// `add`, `sub`, `neg`, halving add and subtract.
    VectorAdd,
    /// Integer minimum and maximum, pairwise too.
    VectorMinMax,
    /// Integer and floating-point compares that give a mask, except `cmtst`.
    VectorCompare,
    /// `cmtst`.
    VectorTest,
    /// `bsl`, `bit`, `bif`.
    VectorSelect,
    /// Plain shifts by an immediate or a register, `sli`, `sri`.
    VectorShift,
    /// `shll`, `sshll`, `ushll`, `*xtl`.
    VectorShiftLong,
    /// Rounding shifts that keep the width.
    VectorShiftRounding,
    /// Saturating shifts that keep the width.
    VectorShiftSaturating,
    /// `ssra`, `usra`.
    VectorShiftAccumulate,
    /// `srsra`, `ursra`.
    VectorShiftRoundingAccumulate,
    /// `xtn`, `shrn`.
    VectorNarrow,
    /// `rshrn`.
    VectorNarrowRounding,
    /// `*qxt*n`, `*q*shr*n`.
    VectorNarrowSaturating,
    /// `addhn`, `subhn`.
    VectorAddNarrow,
    /// `raddhn`, `rsubhn`.
    VectorAddNarrowRounding,
    /// `ext`, `trn`, `zip`, `uzp`, `rev*`, and `dup` of an element.
    VectorPermute,
    /// `ins` of an element, and scalar `dup` of one.
    VectorInsert,
    /// `rbit`, `clz`, `cnt`.
    VectorBits,
    /// `cls`.
    VectorCountSign,
    /// Saturating add, subtract and negate.
    VectorAddSaturating,
    /// `abs`, `*abd`, `*abdl`.
    VectorAbsolute,
    /// `sqabs`.
    VectorAbsoluteSaturating,
    /// `*aba`, `*abal`.
    VectorAbsoluteAccumulate,
    /// `*addl`, `*subl`, `*addw`, `*subw`.
    VectorAddLong,
    /// `addp`, `*addlp`.
    VectorAddPairwise,
    /// `*adalp`.
    VectorPairwiseAccumulate,
    /// `addv`, `*addlv`.
    VectorAddAcross,
    /// `*maxv`, `*minv`.
    VectorMinMaxAcross,
    /// Integer multiplies that do not accumulate, `urecpe`, `ursqrte`.
    VectorMultiply,
    /// `mla`, `mls`, `*mlal`, `*mlsl`.
    VectorMultiplyAccumulate,
    /// `sqdmlal`, `sqdmlsl`.
    VectorMultiplyAccumulateSaturating,
    /// `pmul` and 8-bit `pmull`.
    PolynomialMultiply,
    /// 64-bit `pmull`.
    PolynomialMultiply64,
    /// `tbl` with this many table registers.
    TableLookup(u8),
    /// `tbx` with this many table registers.
    TableLookupExtend(u8),

    /// `fmov` from a general register.
    MoveToVector,
    /// `ins` and `dup` from a general register.
    InsertFromGeneral,
    /// `fmov` to a general register.
    MoveFromVector,
    /// `umov`, `smov`.
    ExtractToGeneral,
    /// `scvtf` and `ucvtf` from a general register.
    ConvertFromGeneral,
    /// `fcvt*` to a general register.
    ConvertToGeneral,

    /// Scalar `fmov` between floating-point registers.
    FloatMove,
    /// `fabs`, `fneg`.
    FloatSign,
    /// `fadd`, `fsub`, `fabd`, `faddp`.
    FloatAdd,
    FloatMinMax,
    /// Scalar `fmaxp` and its kin, and `fmaxv` and its kin.
    FloatMinMaxAcross,
    FloatMultiply,
    FloatMultiplyAdd,
    /// `frint*` and conversions within the vector registers.
    FloatConvert,
    /// `frecpe`, `frsqrte`, `frecpx`.
    FloatEstimate,
    /// `frecps`, `frsqrts`.
    FloatStep,
    /// `fcmp`, `fccmp`.
    FloatCompare,
    FloatSelect,
    FloatDivideSingle,
    FloatDivideDouble,
    FloatRootSingle,
    FloatRootDouble,

    /// `aese`.
    AesEncrypt,
    /// `aesd`.
    AesDecrypt,
    /// `aesmc`.
    AesMix,
    /// `aesimc`.
    AesInverseMix,
    /// `sha1h`.
    Sha1Rotate,
    Sha1Schedule0,
    Sha1Schedule1,
    /// `sha1c`, `sha1p`, `sha1m`.
    Sha1Rounds,
    Sha256Schedule0,
    Sha256Schedule1,
    /// `sha256h`, `sha256h2`.
    Sha256Rounds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    /// `b.cond`, `cbz`, `cbnz`, `tbz`, `tbnz`.
    Conditional { target: u64 },
    /// `b`.
    Jump,
    /// `bl`.
    Call,
    /// `br`.
    IndirectJump,
    /// `blr`.
    IndirectCall,
    /// `ret`.
    Return,
    /// `eret`.
    ExceptionReturn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AccessKind {
    Load,
    Store,
    /// `prfm`. `level` is 1 to 3, or 0 for a hint that names no data cache.
    Prefetch {
        level: u8,
        for_store: bool,
    },
    /// `dc zva`.
    ZeroLine,
    /// `dc cvac`, `dc cvau`.
    Clean,
    /// `dc ivac`.
    Invalidate,
    /// `dc civac`.
    CleanInvalidate,
    /// `ic ivau`.
    InvalidateInstruction,
    /// `dc csw`, `dc isw`, `dc cisw`. The register's value stands in for the address.
    SetWay {
        clean: bool,
        invalidate: bool,
    },
}

/// How the bytes of an access map to registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Single,
    Pair,
    /// `ld1` and `st1` of whole registers.
    Consecutive,
    /// `ld2` to `ld4` and `st2` to `st4` of whole registers.
    Interleaved,
    /// One lane of each register.
    Lane,
    /// `ld1r` to `ld4r`.
    Replicate,
}

/// The one contiguous stretch of memory that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: AccessKind,
    pub shape: Shape,
    /// The whole length: 1 to 64.
    pub bytes: u8,
    /// The size that an alignment check would use.
    pub element_bytes: u8,
    /// How many registers the data moves to or from.
    pub registers: u8,
    /// `ldnp`, `stnp` and the streaming `prfm` hints.
    pub non_temporal: bool,
    pub exclusive: bool,
    /// Load-acquire or store-release.
    pub ordered: bool,
}

impl Access {
    /// A plain access to one register.
    pub const fn single(kind: AccessKind, bytes: u8) -> Access {
        Access {
            kind,
            shape: Shape::Single,
            bytes,
            element_bytes: bytes,
            registers: 1,
            non_temporal: false,
            exclusive: false,
            ordered: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub class: Class,
    pub reads: ArrayVec<Source, 6>,
    /// Results in the order in which they are produced, without the written-back base.
    pub writes: ArrayVec<Reg, 4>,
    /// The base register that a load or store updates.
    pub writeback: Option<Reg>,
    /// It reads or writes a 128-bit operand as a whole.
    pub quad: bool,
    pub access: Option<Access>,
    pub branch: Option<Branch>,
}

impl Descriptor {
    /// Whether it names a floating-point or vector register.
    pub fn uses_vectors(&self) -> bool {
        self.reads.iter().any(|source| source.reg.is_vector()) || self.writes.iter().any(|reg| reg.is_vector())
    }
}
