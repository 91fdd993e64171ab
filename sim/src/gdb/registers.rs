//! The registers, by the numbers and sizes that the target description gives them.
//!
//! Only the description is `gdbstub_arch`'s: its own types put FPCR before FPSR, and make both 64 bits wide.

use gdbstub::arch::{self, Arch, RegId};
use pmusim_isa::{Cpu, Sys, SysReg};
use std::num::NonZeroUsize;

/// How many registers there are before the system registers.
const COUNT: usize = 68;
const PC: usize = 32;
/// The bits of PSTATE that a debugger may change: NZCV and DAIF.
const FLAGS_AND_MASKS: u64 = 0xf000_03c0;

pub enum AArch64 {}

impl Arch for AArch64 {
    type Usize = u64;
    type Registers = Registers;
    type RegId = Register;
    type BreakpointKind = usize;

    fn target_description_xml() -> Option<&'static str> {
        gdbstub_arch::aarch64::AArch64::target_description_xml()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    X(u8),
    Sp,
    Pc,
    Pstate,
    V(u8),
    /// FPSR or FPCR, as gdb itself knows them.
    FloatingPoint(Sys),
    System(SysReg),
}

impl Register {
    fn numbered(number: usize) -> Option<Register> {
        Some(match number {
            0..=30 => Register::X(number as u8),
            31 => Register::Sp,
            PC => Register::Pc,
            33 => Register::Pstate,
            34..=65 => Register::V(number as u8 - 34),
            66 => Register::FloatingPoint(Sys::FPSR),
            67 => Register::FloatingPoint(Sys::FPCR),
            0x8000..=0xffff => Register::System(SysReg(number as u16)),
            _ => return None,
        })
    }

    fn bytes(self) -> usize {
        match self {
            Register::Pstate | Register::FloatingPoint(_) => 4,
            Register::V(_) => 16,
            _ => 8,
        }
    }

    /// Gives `None` for a system register that the core itself does not hold.
    pub fn read(self, cpu: &Cpu) -> Option<u128> {
        Some(match self {
            Register::X(number) => cpu.x(number).into(),
            Register::Sp => cpu.sp().into(),
            Register::Pc => cpu.pc.into(),
            Register::Pstate => cpu.pstate().into(),
            Register::V(number) => cpu.v(number).into(),
            Register::FloatingPoint(sys) => cpu.read(sys).into(),
            Register::System(encoding) => cpu.read(Sys::find(encoding)?).into(),
        })
    }

    /// Gives `None` if it cannot be done, as with a change of level.
    pub fn write(self, cpu: &mut Cpu, value: u128) -> Option<()> {
        let word = value as u64;
        match self {
            Register::X(number) => cpu.set_x(number, word),
            Register::Sp => cpu.set_sp(word),
            Register::Pc => cpu.pc = word,
            Register::Pstate if (word ^ cpu.pstate()) & !FLAGS_AND_MASKS != 0 => return None,
            Register::Pstate => [Sys::NZCV, Sys::DAIF].into_iter().for_each(|sys| cpu.write(sys, word)),
            Register::V(number) => cpu.set_v(number, value.into()),
            Register::FloatingPoint(sys) => cpu.write(sys, word),
            Register::System(encoding) => cpu.write(Sys::find(encoding)?, word),
        }
        Some(())
    }
}

impl RegId for Register {
    fn from_raw_id(number: usize) -> Option<(Register, Option<NonZeroUsize>)> {
        Register::numbered(number).map(|register| (register, NonZeroUsize::new(register.bytes())))
    }
}

/// The values of all but the system registers, by number, as the `g` packet has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registers(Vec<u128>);

fn in_order() -> impl Iterator<Item = Register> {
    (0..COUNT).filter_map(Register::numbered)
}

impl Registers {
    pub fn read(cpu: &Cpu) -> Registers {
        Registers(in_order().filter_map(|register| register.read(cpu)).collect())
    }

    pub fn write(&self, cpu: &mut Cpu) -> Option<()> {
        in_order().zip(&self.0).try_for_each(|(register, &value)| register.write(cpu, value))
    }
}

impl arch::Registers for Registers {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.0.get(PC).map_or(0, |&pc| pc as u64)
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        let values = in_order().zip(&self.0);
        let bytes = values.flat_map(|(register, value)| value.to_le_bytes().into_iter().take(register.bytes()));
        bytes.map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, mut bytes: &[u8]) -> Result<(), ()> {
        let values = in_order().map(|register| bytes.split_off(..register.bytes()).map(little_endian));
        self.0 = values.collect::<Option<_>>().ok_or(())?;
        Ok(())
    }
}

pub fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_register_has_the_name_and_size_that_the_description_gives_its_number() {
        let (mut number, mut held) = (0, 0);
        for element in AArch64::target_description_xml().unwrap().split("<reg ").skip(1) {
            let element = element.split('>').next().unwrap();
            let attribute = |name: &str| element.split_once(&format!("{name}=\""))?.1.split('"').next();
            number = attribute("regnum").map_or(number, |given| given.parse().unwrap());
            let (name, register) = (attribute("name").unwrap(), Register::numbered(number).unwrap());
            let ours = match register {
                Register::X(number) => Some(format!("x{number}")),
                Register::V(number) => Some(format!("v{number}")),
                Register::Pstate => Some("cpsr".into()),
                Register::Sp | Register::Pc => Some(format!("{register:?}")),
                Register::FloatingPoint(sys) => Some(format!("{sys:?}")),
                Register::System(encoding) => {
                    Sys::find(encoding).filter(|&sys| sys != Sys::ID_RESERVED_EL1).map(|sys| format!("{sys:?}"))
                }
            };
            // These two share an encoding: one is read, and the other written.
            let name = name.replace("DBGDTRTX", "DBGDTRRX");
            assert!(ours.as_ref().is_none_or(|ours| ours.eq_ignore_ascii_case(&name)), "{name} is {ours:?}");
            assert_eq!(attribute("bitsize").unwrap().parse(), Ok(8 * register.bytes()), "{name}");
            (number, held) = (number + 1, held + usize::from(ours.is_some()));
        }
        assert!(held > COUNT + 100, "{held}");
    }
}
